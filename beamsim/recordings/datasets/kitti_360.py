"""KITTI-360: KITTI's LiDAR, a rectified stereo pair, two fisheyes, and poses for the frames in which the car moved."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...channels.lasers import HDL64E, LaserTable
from ...formats.pose_files import read_pose_file
from ...formats.text import parse_numbers, read_text
from ...geometry.camera import Matrix, Rig, rigid
from ...geometry.extrinsics import checked_extrinsics
from ...geometry.motion import SWEEP_SECONDS, Motion, sweep_times
from ...geometry.trajectory import Trajectory
from ...plumbing.caching import cached
from ...plumbing.errors import BeamsimError, damaged
from ...sweeps.sweep import Sweep
from ..choices import Choice
from ..folders import IMAGE_SUFFIXES, Folder
from ..options import SourceOptions, chosen_camera, stated_cameras
from .kitti import KittiRecording
from .kitti_calibration import CalibrationFile, numbers_text, rectified_rig

_IN_DRIVE = re.compile(r"(?P<root>.*/2013_05_28_drive_\d{4}_sync)(/(?P<rest>.+))?", re.IGNORECASE)
_RECTIFIED, _FISHEYES = ("image_00", "image_01"), ("image_02", "image_03")
_CAMERA_FOLDERS = {
    **{f"{camera}/data_rect": camera for camera in _RECTIFIED},
    **{f"{camera}/data_rgb": camera for camera in _FISHEYES},
}
_CALIBRATIONS = (
    "perspective.txt",
    "calib_cam_to_velo.txt",
    "calib_cam_to_pose.txt",
    "image_02.yaml",
    "image_03.yaml",
)
_CARRIED = {  # Into an export, by the tree that holds them.
    "data_3d_raw": ["velodyne_points/timestamps.txt"],
    "data_2d_raw": [*_CAMERA_FOLDERS, *(f"{camera}/timestamps.txt" for camera in _CAMERA_FOLDERS.values())],
    "data_poses": ["poses.txt", "cam0_to_world.txt", "oxts"],
}
_LEVELS_ABOVE = 3  # From a drive to the dataset's root, as in data_3d_test_slam/test_0/<drive>.


class Kitti360(KittiRecording):
    collection = "kitti-360"
    description = "KITTI-360 (data_3d_raw/2013_05_28_drive_0000_sync/velodyne_points)"
    sweep_seconds = SWEEP_SECONDS
    default_cameras: Sequence[str] = _RECTIFIED
    scans_folder = "velodyne_points/data"

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        # Every folder of a drive, so that the SICK's scans and the labelled maps don't pass for a user's own.
        return "calib_cam_to_velo.txt" in folder.files or bool(_IN_DRIVE.fullmatch(folder.path.as_posix()))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        drives: dict[str, Self] = {}
        calibrations = []
        for folder in folders:
            if match := _IN_DRIVE.fullmatch(folder.path.as_posix()):
                root = Path(match["root"])
                cls.among(drives, root.name.lower(), root, options)._add_folder(match["rest"] or "", folder)
            else:
                calibrations.append(folder.path)
        for drive in drives.values():
            if drive.parts:
                drive._complete(calibrations)
                yield drive

    def _add_folder(self, within: str, folder: Folder) -> None:
        if within.lower() == self.scans_folder:
            self.add("scan", folder.numbered((".bin",)))
        elif camera := _CAMERA_FOLDERS.get(within.lower()):
            self.add("image", folder.numbered(IMAGE_SUFFIXES), camera)

    def _complete(self, calibrations: list[Path]) -> None:
        """The dataset keeps each kind of file in a tree of its own, so look in those that were not named too."""
        trees = [
            top / tree
            for top in self._folders_above()
            for tree in ("data_3d_raw", "data_2d_raw", "data_poses")
        ]
        self.roots += [
            root for tree in trees if (root := tree / self.name) not in self.roots and root.is_dir()
        ]
        if not self.scans and (scans := self._first(self.scans_folder)):
            self._add_folder(self.scans_folder, Folder.at(scans))
        if not any(part == "image" for part, _ in self.parts):
            for within, camera in _CAMERA_FOLDERS.items():
                if folder := self._first(within):
                    images = Folder.at(folder).numbered(IMAGE_SUFFIXES)
                    self.add(
                        "image", {number: images[number] for number in self.scans.keys() & images}, camera
                    )

        if poses := self._first("poses.txt"):
            self.shared["poses"] = str(poses)
        folders = [*calibrations, *(top / "calibration" for top in self._folders_above())]
        if found := next((each for each in folders if (each / "calib_cam_to_velo.txt").is_file()), None):
            self.shared |= {name: str(found / name) for name in _CALIBRATIONS if (found / name).is_file()}

    def _folders_above(self) -> list[Path]:
        return list(dict.fromkeys(top for root in self.roots for top in root.parents[:_LEVELS_ABOVE]))

    def _first(self, within: str) -> Path | None:
        return next((root / within for root in self.roots if (root / within).exists()), None)

    def own_lasers(self) -> LaserTable:
        return HDL64E

    def has_usual_cameras(self) -> bool:
        return False  # They look further down than KITTI's.

    def rig(self, camera: str, number: int) -> Rig:
        return self.once(self._fisheye_rig if camera in _FISHEYES else self._rectified_rig, camera)

    def _rectified_rig(self, camera: str) -> Rig:
        file = CalibrationFile(self._calibration("perspective.txt"))
        rectify = rigid(file.matrix("R_rect_00", 9), np.zeros(3))
        width, height = file.matrix(f"S_rect_{camera[-2:]}", 2)
        size = int(width), int(height)
        return rectified_rig(file, f"P_rect_{camera[-2:]}", rectify @ self._lidar_to_reference, size)

    def _fisheye_rig(self, camera: str) -> Rig:
        path = self._calibration(f"{camera}.yaml")
        fisheye = chosen_camera(stated_cameras(path), Choice("camera", camera), path)
        if fisheye.intrinsics is None:
            raise damaged(path, "it holds no intrinsics")
        lidar_to_camera = np.linalg.solve(self._to_imu(camera), self._lidar_to_imu)
        return Rig(fisheye.intrinsics, lidar_to_camera, fisheye.size, fisheye.lens)

    def pose(self, number: int, camera: str | None = None) -> Matrix | None:
        return self._imu_poses[number] @ self._lidar_to_imu if number in self._imu_poses else None

    def motion(self, number: int) -> Motion | None:
        """From the pose of the frame before, as the devkit takes it; failing that, from the next one's."""
        if not (pair := self._posed_pair(number)):
            return None
        poses = [self._imu_poses[each] @ self._lidar_to_imu for each in pair]
        return Trajectory(SWEEP_SECONDS * (np.array(pair) - number), poses).motion(0)

    def point_times(self, sweep: Sweep, number: int) -> NDArray[np.float32] | None:
        return None if self.cast_sensor else sweep_times(sweep.xyz)

    def notes(self, camera: str, number: int) -> list[str]:
        if self.cast_sensor or self._posed_pair(number):
            return []
        if "poses" not in self.shared:
            return ["no poses.txt, so the scan is not deskewed"]
        return [
            "no pose for it and a neighbour, as when the car creeps or stands, so the scan is not deskewed"
        ]

    def _posed_pair(self, number: int) -> tuple[int, int] | None:
        pairs = (number - 1, number), (number, number + 1)
        return next((pair for pair in pairs if all(each in self._imu_poses for each in pair)), None)

    @cached
    def _imu_poses(self) -> dict[int, Matrix]:
        """Empty unless the calibration is there to lead from them to the LiDAR."""
        if not {"poses", "calib_cam_to_velo.txt"} <= self.shared.keys():
            return {}
        file = read_pose_file(self.shared["poses"])
        if file.numbers is None:
            raise damaged(self.shared["poses"], "its lines don't begin with frame numbers")
        return dict(zip(file.numbers.tolist(), file.poses, strict=True))

    @cached
    def _lidar_to_reference(self) -> Matrix:
        """To the left camera, before it is rectified."""
        return np.linalg.inv(_read_transform(self._calibration("calib_cam_to_velo.txt")))

    @cached
    def _lidar_to_imu(self) -> Matrix:
        return self._to_imu("image_00") @ self._lidar_to_reference

    def _to_imu(self, camera: str) -> Matrix:
        path = self._calibration("calib_cam_to_pose.txt")
        return checked_extrinsics(CalibrationFile(path).matrix(camera, 3, 4), f"{path}: {camera}")

    def _calibration(self, name: str) -> str:
        if name not in self.shared:
            raise BeamsimError(
                f"{self.name} has no calibration/{name}. Unpack KITTI-360's calibration.zip among the sources."
            )
        return self.shared[name]

    @property
    def export_root(self) -> str:
        return f"data_3d_raw/{self.name}"

    @property
    def calibration_key(self) -> str:
        return self.collection

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str]]:
        """The poses are the IMU's and the boxes are in the world, so only what leads to the LiDAR changes."""
        for drive, mount in mounts.items():
            if placing := drive.shared.get("calib_cam_to_velo.txt"):
                for path in sorted(Path(placing).parent.glob("calib_*_to_velo.txt")):
                    to_sensor = np.linalg.solve(mount, _read_transform(str(path)))
                    yield f"calibration/{path.name}", f"{numbers_text(to_sensor[:3])}\n"

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        if placing := self.shared.get("calib_cam_to_velo.txt"):
            folder = Path(placing).parent
            yield from (
                (f"calibration/{name}", folder / name) for name in (*_CALIBRATIONS, "calib_sick_to_velo.txt")
            )
        for tree, names in _CARRIED.items():
            yield from ((f"{tree}/{self.name}/{name}", root / name) for root in self.roots for name in names)
        boxes = [f"data_3d_bboxes/{folder}/{self.name}.xml" for folder in ("train", "train_full")]
        yield from ((name, top / name) for top in self._folders_above() for name in boxes)


def _read_transform(path: str) -> Matrix:
    return checked_extrinsics(parse_numbers(read_text(path), 12, path).reshape(3, 4), f"{path}: the matrix")
