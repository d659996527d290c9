"""KITTI's calibration files: lines of `name: numbers`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...channels.rigs import KITTI_RIGS
from ...formats.text import parse_numbers, read_text
from ...geometry.camera import Matrix, Rig, checked_intrinsics, rigid
from ...geometry.extrinsics import check_mounting, checked_extrinsics
from ...plumbing.errors import BeamsimError
from ...plumbing.files import PathLike

CAMERAS = ("image_02", "image_03")


class CalibrationFile:
    # pykitti's reader raises on a blank line, and names neither the file nor a missing entry.
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.text = read_text(path)
        entries = (line.partition(":") for line in self.text.splitlines())
        self.entries = {name.strip().lower(): values for name, _, values in entries}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.entries

    def matrix(self, name: str, *shape: int) -> Matrix:
        if name not in self:
            raise BeamsimError(
                f"{self.path}: no '{name}:' line. Restore the file from KITTI's calibration archive."
            )
        return parse_numbers(self.entries[name.lower()], int(np.prod(shape)), f"{self.path}, {name}").reshape(
            shape
        )

    def transform(self) -> Matrix:
        return rigid(self.matrix("R", 9), self.matrix("T", 3))

    def lidar_to_rectified(self) -> Matrix:
        """Of an object-detection or odometry file: to the rectified reference camera."""
        if "R0_rect" not in self:
            return self.checked(self.rigid_matrix("Tr"))
        return self.checked(
            rigid(self.matrix("R0_rect", 9), np.zeros(3)) @ self.rigid_matrix("Tr_velo_to_cam")
        )

    def rigid_matrix(self, name: str) -> Matrix:
        """A line of 3x4 numbers as a 4x4."""
        return np.vstack([self.matrix(name, 3, 4), (0, 0, 0, 1)])

    def with_lines(self, matrices: dict[str, Matrix]) -> str:
        """Its text with other numbers on these lines. All keep their places, since some loaders go by those."""
        changed = {name.lower(): calibration_line(name, values) for name, values in matrices.items()}
        lines = self.text.splitlines()
        return "".join(changed.get(line.partition(":")[0].strip().lower(), f"{line}\n") for line in lines)

    def remounted(self, mount: Matrix) -> str:
        """The text of an object-detection or odometry file, for a sensor whose 4x4 `mount` leads to the LiDAR."""
        name = "Tr_velo_to_cam" if "R0_rect" in self else "Tr"
        matrices: dict[str, Matrix] = {name: (self.rigid_matrix(name) @ mount)[:3]}
        if "Tr_imu_to_velo" in self:
            matrices["Tr_imu_to_velo"] = np.linalg.solve(mount, self.rigid_matrix("Tr_imu_to_velo"))[:3]
        return self.with_lines(matrices)

    def checked(self, lidar_to_camera: Matrix) -> Matrix:
        """Users put their own rigs into KITTI's layouts, with their own slips."""
        what = f"{self.path}: the LiDAR's transform"
        check_mounting(checked_extrinsics(lidar_to_camera, what), what, self.text, "that file", far=True)
        return lidar_to_camera


def numbers_text(values: Matrix) -> str:
    return " ".join(f"{value:.12e}" for value in values.flat)


def calibration_line(name: str, values: Matrix) -> str:
    return f"{name}: {numbers_text(values)}\n"


def transform_lines(transform: Matrix) -> str:
    """A raw drive's calibration file for a 4x4."""
    return calibration_line("R", transform[:3, :3]) + calibration_line("T", transform[:3, 3])


def places_lidar(path: str | None) -> bool:
    """Whether an object or odometry file has the LiDAR's line; those that come with images alone don't."""
    with suppress(BeamsimError):
        return path is not None and bool(CalibrationFile(path).entries.keys() & {"tr", "tr_velo_to_cam"})
    return False


def raw_rig(cam_to_cam: PathLike, velo_to_cam: PathLike, camera: str) -> Rig:
    """A rectified camera from the two files of a raw recording day."""
    cameras = CalibrationFile(cam_to_cam)
    rectify = rigid(cameras.matrix("R_rect_00", 9), np.zeros(3))
    width, height = cameras.matrix(f"S_rect_{camera[-2:]}", 2)
    lidar = CalibrationFile(velo_to_cam)
    to_reference = lidar.checked(rectify @ lidar.transform())
    return rectified_rig(cameras, f"P_rect_{camera[-2:]}", to_reference, (int(width), int(height)))


def single_file_rig(path: PathLike, camera: str, sized: bool = False) -> Rig:
    """A rectified camera from an object-detection or odometry file.

    The file has no image size; `sized` asks for that of the KITTI camera with the same intrinsics.
    """
    file = CalibrationFile(path)
    rig = rectified_rig(file, f"P{camera[-1]}", file.lidar_to_rectified(), None)
    sizes = (known.size for known in KITTI_RIGS.values() if known.has_camera(rig.intrinsics))
    return replace(rig, size=next(sizes, None)) if sized else rig


def rectified_rig(
    file: CalibrationFile, name: str, lidar_to_reference: Matrix, size: tuple[int, int] | None
) -> Rig:
    # A projection is K [I | t]: its last column holds the camera's offset from the reference camera.
    projection = file.matrix(name, 3, 4)
    intrinsics = checked_intrinsics(projection[:, :3], f"{file.path}, {name}")
    offset = rigid(np.eye(3), np.linalg.solve(intrinsics, projection[:, 3]))
    return Rig(intrinsics, checked_extrinsics(offset @ lidar_to_reference, f"{file.path}, extrinsics"), size)


def rig_in_files(paths: Sequence[Path], camera: str | None) -> Rig | None:
    """Of a raw day's two files, or of one from the object or odometry set. None if they are not KITTI's."""
    files = []
    for path in paths:
        with suppress(BeamsimError):  # Whoever reads it next says what is wrong.
            files.append(CalibrationFile(path))
    whole = [file.path for file in files if "P2" in file]
    cameras = [file.path for file in files if "P_rect_02" in file]
    if not (whole or cameras):
        return None
    if (camera := camera or CAMERAS[0]) not in CAMERAS:
        raise BeamsimError(f"{[*whole, *cameras][0]} has no camera {camera}. Choose {' or '.join(CAMERAS)}.")
    if whole:
        return single_file_rig(whole[0], camera, sized=True)
    # The IMU's file has an R and a T too.
    lidars = [file for file in files if "R" in file and "imu" not in file.path.name.lower()]
    if not lidars:
        raise BeamsimError(f"{cameras[0]} doesn't place the LiDAR. Name calib_velo_to_cam.txt as well.")
    return raw_rig(cameras[0], lidars[0].path, camera)
