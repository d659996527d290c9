"""The calibration files in a user's own folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...formats.camera_files import CameraFile, NotACameraFile, read_camera_file
from ...formats.text import parse_numbers, read_text
from ...geometry.camera import LIDAR_AT_CAMERA, Matrix, heading_of
from ...geometry.extrinsics import check_mounting, checked_extrinsics
from ...plumbing.errors import BeamsimError
from ..folders import Folder
from ..options import SourceOptions, chosen_camera, stated_cameras

_MATRIX_FILES = ("lidar_to_camera.txt", "camera_to_lidar.txt")
_CAMERA_FILE = re.compile(r".*\.(ya?ml|xml)|.*(intrinsic|calib|cam).*\.(txt|json)")
_CALIBRATION_FOLDERS = ("calib", "calibration")
_MAX_CANDIDATES = 32


class Calibration(NamedTuple):
    camera: CameraFile | None  # One that has intrinsics.
    lidar_to_camera: Matrix | None  # Not yet checked.
    files: dict[str, str]  # Those that it was read from, as "intrinsics" and "extrinsics".


def has_matrix_file(folder: Folder) -> bool:
    return any(name.lower() in _MATRIX_FILES for name in folder.files)


def find_calibration(folder: Folder, options: SourceOptions) -> Calibration:
    """`intrinsics.txt` comes first, then what the user states, then any camera's file that the folder holds."""
    within = [
        Folder.at(folder.path / name) for name in folder.folders if name.lower() in _CALIBRATION_FOLDERS
    ]
    # Of two files with one name, the recording's own comes last, and wins.
    paths = {name.lower(): home.path / name for home in (*within, folder) for name in sorted(home.files)}
    described: dict[tuple[Path, str], CameraFile] = {}
    if "intrinsics.txt" in paths:
        candidates = [paths["intrinsics.txt"]]
        described = {(candidates[0], name): camera for name, camera in stated_cameras(candidates[0]).items()}
    is_stated = bool(described or options.calibration)
    others = [
        path for name, path in paths.items() if _CAMERA_FILE.fullmatch(name) and name not in _MATRIX_FILES
    ]
    for path in others[:_MAX_CANDIDATES]:
        with suppress(BeamsimError if is_stated else NotACameraFile):
            for name, each in read_camera_file(path).items():
                if each.intrinsics is None or not is_stated:
                    described[path, name] = each

    camera, files = options.calibration, {}
    if cameras := {key: each for key, each in described.items() if each.intrinsics is not None}:
        names = {f"{path.name} {name}".strip(): each for (path, name), each in cameras.items()}
        camera = chosen_camera(names, options.camera, folder.path)
        files["intrinsics"] = next(str(path) for (path, _), each in cameras.items() if each is camera)

    if name := next((name for name in _MATRIX_FILES if name in paths), ""):
        return Calibration(camera, None, files | {"extrinsics": str(paths[name])})
    if camera and camera.lidar_to_camera is not None:
        return Calibration(camera, camera.lidar_to_camera, files)
    transforms = {str(path): each for (path, _), each in described.items() if each.intrinsics is None}
    if not transforms:
        return Calibration(camera, None, files)
    chosen = chosen_camera(transforms, options.camera, folder.path)
    path_used = next(path for path, each in transforms.items() if each is chosen)
    return Calibration(camera, chosen.lidar_to_camera, files | {"extrinsics": path_used})


def placed_lidar(calibration: Calibration) -> Matrix | None:
    """Its checked transform from the LiDAR to the camera."""
    path = calibration.files.get("extrinsics") or calibration.files.get("intrinsics")
    text, matrix = read_text(path) if path else "", calibration.lidar_to_camera
    if matrix is None and "extrinsics" in calibration.files:
        matrix = parse_numbers(re.sub("#.*", "", text), (16, 12), path).reshape(-1, 4)
    if matrix is None:
        return None
    what = f"{path}: the matrix" if path else "The transform in the camera's file"
    transform = checked_extrinsics(matrix, what)
    if path and Path(path).name.lower() == "camera_to_lidar.txt":
        transform = np.linalg.inv(transform)
    home = (
        "that file" if path and Path(path).name.lower() in _MATRIX_FILES else "a lidar_to_camera.txt with it"
    )
    check_mounting(transform, what, text, home)
    return transform


def heading_by_camera(lidar_to_camera: Matrix | None) -> float:
    """The LiDAR's x axis, unless the one camera looks another way: many LiDARs are mounted turned round."""
    if lidar_to_camera is None or abs(lidar_to_camera[2, 2]) > 0.7:  # It looks up or down.
        return 0.0
    heading = heading_of(LIDAR_AT_CAMERA.T @ lidar_to_camera)
    return heading if abs(heading) > 45 else 0.0
