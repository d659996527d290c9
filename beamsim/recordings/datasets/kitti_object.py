"""KITTI's object-detection set. It has no OXTS, and its labels were drawn on scans as recorded: no deskewing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from ...formats.text import read_text
from ...geometry.boxes import Boxes
from ...geometry.camera import Matrix, Rig
from ...plumbing.errors import BeamsimError
from ..folders import Folder
from ..options import SourceOptions
from .kitti import KittiRecording
from .kitti_boxes import read_object_labels
from .kitti_calibration import CAMERAS, CalibrationFile, places_lidar, single_file_rig

_FOLDER = re.compile(
    r".*/(training|testing)/(image_[23]|velodyne|velodyne_reduced|calib|label_2)", re.IGNORECASE
)


class KittiObject(KittiRecording):
    collection = "kitti-object"
    description = "KITTI object detection (training/velodyne)"
    is_sequence = False
    unnoticed_overlaps = dict.fromkeys(
        ("kitti", "kitti-odometry", "kitti-selection"),
        "kitti-object is cut from KITTI's raw drives, and its frames do not say from which",
    )
    carried = ("calib", "label_2", "planes", "image_0", "image_1", "image_2", "image_3")

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        super().__init__(name, path, options)
        self.subset = "test" if name == "testing" else None
        self._label_paths: dict[int, str] = {}
        self._rigs: dict[tuple[str, str, bool], Rig] = {}  # Each frame has a file, but a day's are all alike.

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        return bool(_FOLDER.fullmatch(folder.path.as_posix()))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        found: dict[str, Self] = {}
        for folder in folders:
            root = folder.path.parent
            recording = cls.among(found, root.name.lower(), root, options)
            if folder.name == "label_2":
                recording._label_paths = folder.numbered((".txt",)) | recording._label_paths
            elif folder.name != "velodyne_reduced" or not (root / "velodyne").is_dir():
                recording.add_sensor_folder(folder)
        for recording in found.values():
            recording._add_calibrations()
            recording.drop_cameras_if_unknown()
        return found.values()

    def _add_calibrations(self) -> None:
        for root in filter(lambda root: (root / "calib").is_dir(), self.roots):
            files = Folder.at(root / "calib").numbered((".txt",))
            # Other KITTI benchmarks have a training/calib too, so the one beside a scan outranks the rest.
            beside = {
                n: path
                for n, path in files.items()
                if self.scans.get(n, "").startswith(f"{root.as_posix()}/")
            }
            if beside or places_lidar(min(files.values(), default=None)):
                self.add("calib", files)
                self.parts["calib", None] |= beside

    def rig(self, camera: str, number: int) -> Rig:
        if camera not in CAMERAS:
            return super().rig(camera, number)
        path, needs_size = self._calibration(number), "image" not in self.sources(camera, number)
        if (key := (read_text(path), camera, needs_size)) not in self._rigs:
            self._rigs[key] = single_file_rig(path, camera, needs_size)
        return self._rigs[key]

    def boxes(self, number: int) -> Boxes | None:
        if number not in self._label_paths:
            return None
        to_lidar = np.linalg.inv(CalibrationFile(self._calibration(number)).lidar_to_rectified())
        return read_object_labels(self._label_paths[number]).transformed(to_lidar)

    def _calibration(self, number: int) -> str:
        if not (path := self.parts.get(("calib", None), {}).get(number)):
            raise BeamsimError(
                f"{self.scans.get(number, self.path)}: no calibration. "
                "Unpack data_object_calib.zip among the sources."
            )
        return path

    @property
    def calibration_key(self) -> str:
        return self.collection  # A detector is tested on the mount that it was trained on.

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str]]:
        """The labels and road planes are in the camera's frame, so only the calibration changes."""
        for recording, mount in mounts.items():
            for number in recording._label_paths.keys() & recording.scans:
                recording._calibration(number)  # Else KITTI's own would be used, and miss every box.
            for path in recording.parts.get(("calib", None), {}).values():
                yield f"{recording.name}/calib/{Path(path).name}", CalibrationFile(path).remounted(mount)

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        yield from super().companions(sources)
        # An archive such as the road planes' holds nothing that the search claims.
        others = [
            root
            for source in sources
            for root in (source / self.name, *sorted(source.glob(f"*/{self.name}")))
        ]
        yield from ((f"{self.name}/{name}", root / name) for root in others for name in self.carried)
        yield from (
            ("ImageSets", root.parent / "ImageSets") for root in dict.fromkeys([*self.roots, *others])
        )
