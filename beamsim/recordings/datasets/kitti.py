"""What KITTI's datasets share: the HDL-64E's scans, two colour cameras, and archives that unpack side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...channels.lasers import HDL64E, LaserTable
from ...formats.scan_files import ScanFile
from ...geometry.camera import Rig
from ...geometry.scans import Scan
from ...plumbing.errors import BeamsimError, damaged
from ...sweeps.sweep import Sweep
from ..folders import IMAGE_SUFFIXES, Folder
from ..options import SourceOptions
from ..recording import Recording
from .kitti_calibration import CAMERAS, rig_in_files

DAY = r"\d{4}_\d\d_\d\d"
DRIVE = rf"{DAY}_drive_\d{{4}}_sync"


class KittiRecording(Recording):
    default_cameras: Sequence[str] = CAMERAS
    scans_folder: ClassVar[str] = "velodyne"  # Within a root.
    # Only these go along into an export. Files made from the full scans would bring the dropped lasers back.
    carried: ClassVar[tuple[str, ...]] = ()

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        super().__init__(name, path, options)
        self.roots: list[Path] = []  # Archives that were unpacked apart give a drive several.

    @classmethod
    def among(cls, found: dict[str, Self], name: str, root: Path, options: SourceOptions) -> Self:
        """The recording of this name in `found`, added if need be, with `root` as one of its folders."""
        if name not in found:
            found[name] = cls(name, root, options)
        if root not in found[name].roots:
            found[name].roots.append(root)
        return found[name]

    @classmethod
    def rig_in(cls, files: Sequence[Path], camera: str | None) -> Rig | None:
        return rig_in_files(files, camera)

    def add_sensor_folder(self, folder: Folder) -> None:
        """`image_2`, `image_3` and `velodyne`, as the object and odometry sets name them."""
        if folder.name.startswith("image_"):
            self.add("image", folder.numbered(IMAGE_SUFFIXES), f"image_0{folder.name[-1]}")
        elif folder.name.startswith("velodyne"):
            self.add("scan", folder.numbered((".bin",)))

    def drop_cameras_if_unknown(self) -> None:
        """With neither images nor a calibration, as SemanticKITTI comes, the scans get a virtual camera."""
        if "calib" not in self.shared and not any(part in ("image", "calib") for part, _ in self.parts):
            self.default_cameras = Recording.default_cameras

    def own_lasers(self) -> LaserTable:
        """Other datasets are often converted to KITTI's layouts."""
        try:
            return super().own_lasers()
        except BeamsimError:
            return HDL64E  # The part of a scan that a camera sees may still fit it.

    def has_usual_cameras(self) -> bool:
        return set(self.cameras) <= set(CAMERAS)

    def sweep_of(self, file: ScanFile, number: int) -> Sweep:
        sweep = super().sweep_of(file, number)
        if self.cast_sensor:
            return sweep
        assert sweep.scan is not None and sweep.lasers
        try:
            channels = sweep.channels
        except BeamsimError as error:
            channels, sweep.labelling_error = None, str(error)
        check_whole(self.scans[number], sweep.scan, channels, sweep.lasers)
        return sweep

    @property
    def export_root(self) -> str:
        return self.name

    def scan_place(self, number: int) -> str:
        return f"{self.export_root}/{self.scans_folder}/{Path(self.scans[number]).name}"

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        beside_scans = Path(next(iter(self.scans.values()))).parents[self.scans_folder.count("/") + 1]
        for root in dict.fromkeys([beside_scans, *self.roots]):
            yield from ((f"{self.export_root}/{name}", root / name) for name in self.carried)


def check_whole(path: str, scan: Scan, channels: NDArray[Any] | None, lasers: LaserTable) -> None:
    """Refuse a KITTI scan that an interrupted copy left short or padded with zeros: its length can't tell."""
    if not scan[-256:].any():
        raise damaged(path, "it ends in zeros")
    lowest_checked = HDL64E.lowest_in_view if lasers.key == HDL64E.key else 1
    if channels is None or channels[0] < len(lasers) - 8 or channels[-1] < lowest_checked:
        return  # Not top laser first, or whole as far as KITTI's cameras see.
    # In a whole scan, as in one that was thinned, the last laser gets as far round as the one before it.
    azimuth = np.arctan2(scan[-4096:, 1], scan[-4096:, 0]) % (2 * np.pi)
    own, before = azimuth[channels[-4096:] == channels[-1]], azimuth[channels[-4096:] == channels[-1] + 1]
    only_the_top = channels[0] == channels[-1] == len(lasers) - 1
    all_round = len(before) and (np.cos(before) < 0).any() and (np.diff(channels) <= 0).mean() > 0.999
    if (only_the_top and own.max() < 2 * np.pi - 1) or (all_round and own.max() < before.max() - 0.3):
        raise damaged(path, f"cut short, part of the way through laser {channels[-1]}")
