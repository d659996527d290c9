"""KITTI raw and the depth-completion folders: one collection, whichever parts of it a user has."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...channels.lasers import HDL64E, LaserTable
from ...channels.rigs import KITTI_RIGS
from ...formats.text import read_text
from ...frames.record import SYNTHETIC, SYNTHETIC_MARKER, FrameRecord
from ...geometry.boxes import NO_BOXES, Boxes
from ...geometry.camera import Matrix, Rig
from ...geometry.motion import SWEEP_SECONDS, Motion, sweep_times
from ...plumbing.caching import cached
from ...plumbing.errors import BeamsimError
from ...sweeps.sweep import Sweep
from ..exported import DescribeExtras
from ..folders import IMAGE_SUFFIXES, Folder, subset_of
from ..options import SourceOptions
from .kitti import DAY, DRIVE, KittiRecording
from .kitti_boxes import TRACKLETS, read_tracklets, transformed_tracklets
from .kitti_calibration import CAMERAS, CalibrationFile, raw_rig, transform_lines
from .kitti_loaders import calibration_files, loader_extras
from .kitti_oxts import KITTI_IMU_TO_LIDAR, World, lidar_motion, read_packet

_PART_FOLDERS = {
    "image": (r"(?P<camera>image_0[23])(/data)?", IMAGE_SUFFIXES),
    "depth": (r"proj_depth/velodyne_raw/(?P<camera>image_0[23])", (".png",)),
    "target": (r"proj_depth/groundtruth/(?P<camera>image_0[23])", (".png",)),
    "scan": (r"velodyne_points/data", (".bin",)),
    "oxts": (r"oxts/data", (".txt",)),
}
_IN_DRIVE = re.compile(rf"(?P<root>.*/{DRIVE})/(?P<rest>.+)", re.IGNORECASE)
_CALIBRATIONS = ("calib_cam_to_cam", "calib_velo_to_cam", "calib_imu_to_velo")
# The depth benchmark's validation drives. Raw drives don't say which they are, and must not leak into `train`.
_VALIDATION = {
    *(f"2011_09_26_drive_{number:04d}_sync" for number in (2, 5, 13, 20, 23, 36, 79, 95, 113)),
    *("2011_09_28_drive_0037_sync", "2011_09_29_drive_0026_sync"),
    *("2011_09_30_drive_0016_sync", "2011_10_03_drive_0047_sync"),
}


class KittiRaw(KittiRecording):
    collection = "kitti"
    description = (
        "KITTI raw (2011_09_26_drive_0001_sync/velodyne_points) and "
        "depth-completion folders (2011_09_26_drive_0001_sync/proj_depth/velodyne_raw)"
    )
    exports_png_only = True
    sweep_seconds = SWEEP_SECONDS
    scans_folder = "velodyne_points/data"
    carried = (
        *("oxts", "image_00", "image_01", "image_02", "image_03", TRACKLETS, SYNTHETIC_MARKER),
        *(f"velodyne_points/timestamps{end}.txt" for end in ("", "_start", "_end")),
    )

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        place = _place(folder)
        root = folder.path if "calib_cam_to_cam.txt" in folder.files else place and place[0]
        return root is not None and (root / SYNTHETIC_MARKER).exists() == (cls.collection == SYNTHETIC)

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        drives: dict[str, Self] = {}
        days: dict[str, Path] = {}  # Calibration folders, which also serve drives found elsewhere.
        for folder in folders:
            if not (place := _place(folder)):
                days.setdefault(folder.name, folder.path)
                continue
            root, part, camera = place
            drive = cls.among(drives, root.name.lower(), root, options)
            drive._join_subset(root, folder.source)
            if part != "oxts":
                drive.add(part, folder.numbered(_PART_FOLDERS[part][1]), camera)
        for drive in drives.values():
            drive._add_calibration(days.get(drive.day))
            drive._add_oxts()
        return drives.values()

    @property
    def day(self) -> str:
        return self.name[:10]

    def _join_subset(self, root: Path, source: Path) -> None:
        subset = subset_of(root, source)
        if subset in ("val", "test") or root.parent.name.lower() == "val":
            self.subset = subset or "val"
        elif root.parent.name.lower() == "train":
            self.subset = self.subset or "train"

    def _add_calibration(self, day_folder: Path | None) -> None:
        """From the nearest folder that has one, unless that is another day's."""
        nearby = [
            folder
            for root in self.roots
            for folder in (root, root.parent, root.resolve().parent, root.parent.parent / self.day)
        ]
        for folder in filter(None, [*nearby, day_folder]):
            if not (folder / "calib_cam_to_cam.txt").is_file():
                continue
            # Beside drives of several days, a calibration can't be told from another day's.
            if folder.name == self.day or not (
                re.fullmatch(DAY, folder.name)
                or len({path.name[:10] for path in folder.glob("*_drive_*_sync")}) > 1
            ):
                self.shared |= {
                    name: str(path) for name in _CALIBRATIONS if (path := folder / f"{name}.txt").is_file()
                }
                return

    def _add_oxts(self) -> None:
        """Even if only another folder of the drive was named."""
        for root in self.roots:
            if (root / "oxts/data").is_dir():
                self.add("oxts", Folder.at(root / "oxts/data").numbered((".txt",)))
        packets = self.parts.get(("oxts", None), {})
        for number in sorted(packets):
            with suppress(BeamsimError):  # A damaged record is reported with its own frame.
                read_packet(packets[number])
                self.shared["oxts_origin"] = packets[number]
                break
        # A tenth of a second changes the speed little, so a neighbour's record can stand in.
        for step in (-1, 1):
            lacking = self.scans.keys() - packets.keys()
            self.add("oxts_nearby", {n: packets[n + step] for n in lacking if n + step in packets})

    def sources(self, camera: str, number: int) -> dict[str, Any]:
        sources = super().sources(camera, number)
        if "scan" not in sources:
            sources.pop("oxts_nearby", None)
        return sources

    def rig(self, camera: str, number: int) -> Rig:
        cameras, lidar = self.shared.get("calib_cam_to_cam"), self.shared.get("calib_velo_to_cam")
        known = KITTI_RIGS.get((self.day, camera))
        if cameras and lidar:
            rig = self.once(raw_rig, cameras, lidar, camera)
            # A depth map's fit would tell by itself.
            is_checked = number not in self.parts.get(("depth", camera), ()) and not self.cast_sensor
            if known and is_checked and _is_mixed_up(rig, known):
                raise BeamsimError(f"{lidar}: not the one of {self.day}. Use that day's own.")
            return rig
        # Depth-completion folders come without calibration, or with the cameras' alone.
        if known and (
            not cameras
            or known.has_camera(
                self.once(CalibrationFile, cameras).matrix(f"P_rect_{camera[-2:]}", 3, 4)[:, :3]
            )
        ):
            return known
        raise BeamsimError(
            f"No calibration for {self.day}. Put calib_cam_to_cam.txt and calib_velo_to_cam.txt beside {self.name}."
        )

    def own_lasers(self) -> LaserTable:
        return HDL64E

    def point_times(self, sweep: Sweep, number: int) -> NDArray[np.float32] | None:
        return None if self.cast_sensor else sweep_times(sweep.xyz)

    def motion(self, number: int) -> Motion | None:
        path = self._oxts(number) or self.parts["oxts_nearby", None].get(number)
        return lidar_motion(read_packet(path), self._imu_to_lidar) if path else None

    def pose(self, number: int, camera: str | None = None) -> Matrix | None:
        if not (path := self._oxts(number)):
            return None
        packet = read_packet(path)
        return self.once(World, self.shared["oxts_origin"]).imu_pose(packet) @ self._lidar_to_imu

    def boxes(self, number: int) -> Boxes | None:
        return self.once(read_tracklets, self._tracklets).get(number, NO_BOXES) if self._tracklets else None

    @cached
    def _tracklets(self) -> str | None:
        return next((str(root / TRACKLETS) for root in self.roots if (root / TRACKLETS).is_file()), None)

    def notes(self, camera: str, number: int) -> list[str]:
        if (
            self.cast_sensor
            or self._oxts(number)
            or self.sources(camera, number).keys() & {"depth", "oxts_nearby"}
        ):
            return []
        return ["no OXTS record, so the scan is not deskewed"]

    def _oxts(self, number: int) -> str | None:
        return self.parts.get(("oxts", None), {}).get(number)

    @cached
    def _imu_to_lidar(self) -> Matrix:
        path = self.shared.get("calib_imu_to_velo")
        return CalibrationFile(path).transform() if path else KITTI_IMU_TO_LIDAR

    @cached
    def _lidar_to_imu(self) -> Matrix:
        return np.linalg.inv(self._imu_to_lidar)

    @property
    def export_root(self) -> str:
        return f"{self.day}/{self.name}"

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        yield from (
            (f"{self.day}/{name}.txt", Path(self.shared[name]))
            for name in _CALIBRATIONS
            if name in self.shared
        )
        yield from super().companions(sources)

    @property
    def calibration_key(self) -> str:
        return self.day

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str]]:
        for drive, mount in mounts.items():
            yield from ((f"{drive.day}/{name}", text) for name, text in drive._mounted_cameras(mount).items())
            to_sensor = np.linalg.inv(mount)
            yield f"{drive.day}/calib_imu_to_velo.txt", transform_lines(to_sensor @ drive._imu_to_lidar)
            if drive._tracklets:
                yield f"{drive.export_root}/{TRACKLETS}", transformed_tracklets(drive._tracklets, to_sensor)
            if (times := Path(drive.scans[min(drive.scans)]).parents[1] / "timestamps.txt").is_file():
                for end in ("start", "end"):  # A cast scan takes no time.
                    yield f"{drive.export_root}/velodyne_points/timestamps_{end}.txt", read_text(times)

    def _mounted_cameras(self, mount: Matrix) -> dict[str, str]:
        """Without files of its own, an export would be read with the day's usual calibration."""
        if (path := self.shared.get("calib_velo_to_cam")) and "calib_cam_to_cam" in self.shared:
            to_camera = (file := CalibrationFile(path)).transform() @ mount
            return {"calib_velo_to_cam.txt": file.with_lines({"R": to_camera[:3, :3], "T": to_camera[:3, 3]})}
        rigs = {}
        for camera in CAMERAS:
            with suppress(BeamsimError):
                rig = self.rig(camera, min(self.scans))
                rigs[camera] = replace(rig, lidar_to_camera=np.array(rig.lidar_to_camera) @ mount)
        return calibration_files(rigs) if rigs else {}

    @classmethod
    def depth_extras(cls) -> DescribeExtras:
        return loader_extras

    @classmethod
    def depth_layout(cls, records: Sequence[FrameRecord]) -> Callable[[FrameRecord], dict[str, str]]:
        raw = (f"{KittiRaw.collection}/", f"{SYNTHETIC}/")
        has_truth = any(
            record.target_kind == "annotated" and record.drive.startswith(raw) for record in records
        )
        has_images = any(record.has_image and record.drive.startswith(raw) for record in records)

        def places(record: FrameRecord) -> dict[str, str]:
            drive, file = record.drive.partition("/")[2], f"{record.number:010d}"
            subset = record.subset or ("val" if drive in _VALIDATION else "train")
            if has_truth and record.target_kind != "annotated":
                subset = "unannotated"  # Loaders pair maps with ground truth by position.
            elif has_truth and has_images and not record.has_image:
                subset = "without_image"  # They also expect an image for each.
            return {
                "root": f"{subset}/{drive}",
                "depth": f"{subset}/{drive}/proj_depth/velodyne_raw/{record.camera}/{file}",
                "target": f"{subset}/{drive}/proj_depth/groundtruth/{record.camera}/{file}",
                "image": f"{subset}/{drive}/{record.camera}/data/{file}",
            }

        return places


class Synthetic(KittiRaw):
    """The demo's drives, which a marker file keeps apart from real ones."""

    collection = SYNTHETIC


def _place(folder: Folder) -> tuple[Path, str, str | None] | None:
    """The drive's root, the part and the camera, if the folder holds a part."""
    if in_drive := _IN_DRIVE.fullmatch(folder.path.as_posix()):
        for part, (pattern, _) in _PART_FOLDERS.items():
            if match := re.fullmatch(pattern, in_drive["rest"].lower()):
                return Path(in_drive["root"]), part, match.groupdict().get("camera")
    return None


def _is_mixed_up(rig: Rig, known: Rig) -> bool:
    """Whether a rig has a day's own camera, but a LiDAR turned by more than a recalibration would turn it."""
    assert rig.lidar_to_camera is not None and known.lidar_to_camera is not None
    turn = abs(rig.lidar_to_camera - known.lidar_to_camera)[:3, :3].max()
    return known.has_camera(rig.intrinsics) and bool(turn > 0.005)
