"""Camera calibrations as ROS, OpenCV, ORB-SLAM, Kalibr and people's own scripts save them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..geometry.lens import Lens, lens_of
from ..geometry.pixels import Size
from ..geometry.trajectory import pose_from_quaternion
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike, read_bytes, stamp
from .documents import numbers_in, parse_document
from .text import read_intrinsics

_MAX_BYTES = 256 << 10
_UNNAMED = "camera"

# Keys are compared in lower case and without underscores.
_INTRINSICS = ("k", "cameramatrix", "cameramat", "intrinsicmatrix", "intrinsics", "intrinsic", "mtx", "m")
_DISTORTION = re.compile(r"d|\w*(dist|distortion|distcoef\w*|distortion(coef|param|vec|mat)\w*)")
_SIZE = ("resolution", "imagesize", "size")
_LIDAR_TO_CAMERA = ("lidartocamera", "tcamlidar", "tcameralidar")
_CAMERA_TO_LIDAR = ("cameratolidar", "tlidarcam", "tlidarcamera", "cameraextrinsicmat")
# Mappings whose keys count as the camera's own.
_GROUPS = ("projectionparameters", "distortionparameters", "mirrorparameters", "intrinsics", "distortion")
_PINHOLES = ("", "pinhole", "perspective", "rectified")
_TELLTALE = re.compile(
    r"""(camera_?mat\w*|distortion\w*|intrinsics|\bfx|cam_lidar|lidar_to_camera|^ *K|^M1|^\S+-\S*cam\S*)["']? *[:>]""",
    re.IGNORECASE | re.MULTILINE,
)
# `Camera.fx` and `LEFT.K` in ORB-SLAM; `M1` and `D2` in OpenCV's stereo calibrations.
_PREFIXED = re.compile(r"(?P<camera>camera\d?|left|right)\.(?P<key>\w+)")
_NUMBERED = re.compile(r"(?P<key>[mkd]|cameramatrix|distcoeffs)(?P<camera>\d)")
_LIDAR_FRAME = re.compile(r"lidar|velo|laser|cloud|ouster|hesai|pandar|\bos\d")

Entries = dict[str, Any]


class NotACameraFile(BeamsimError):
    """A file that could be read, and holds something else."""


class CameraFile(NamedTuple):
    """What a file states of one camera."""

    intrinsics: Matrix | None = None  # 3x3, of the image as recorded.
    lens: Lens | None = None
    size: Size | None = None
    lidar_to_camera: Matrix | None = None  # 3x4 or 4x4, unchecked.


def read_camera_file(path: PathLike) -> dict[str, CameraFile]:
    """The file's cameras by name. A lone camera that has none is called `camera`."""
    file_size, _ = stamp(path) or (0, 0)
    # Only keys and numbers matter, so a comment may be in any encoding.
    text = read_bytes(path, _MAX_BYTES).decode("utf-8-sig", "replace") if file_size <= _MAX_BYTES else ""
    try:
        cameras = _from_numbers(text, Path(path).name) or _from_document(parse_document(text))
    except BeamsimError as error:
        if _TELLTALE.search(text):
            raise BeamsimError(f"{path}: {error}") from error
        cameras = {}
    if not cameras:
        raise NotACameraFile(
            f"{path}: no camera calibration found. Give a file from ROS, OpenCV, ORB-SLAM or Kalibr, or the "
            f"numbers `fx fy cx cy`, in UTF-8 text of up to {_MAX_BYTES >> 10} KiB."
        )
    return cameras


def _from_numbers(text: str, file_name: str) -> dict[str, CameraFile]:
    """A bare matrix. Lists of times and poses are bare numbers too, so it has to look like a camera's."""
    numbers = numbers_in(re.sub(r"#.*", "", text))
    if len(numbers) in (12, 16):
        matrix = numbers.reshape(-1, 4)
        is_rotation = abs(matrix[:3, :3] @ matrix[:3, :3].T - np.eye(3)).max() < 0.1
        if is_rotation and not re.search("pose|traj|odom|imu", file_name.lower()):
            return {_UNNAMED: CameraFile(lidar_to_camera=matrix)}
        if not matrix[:3, 3].any():
            numbers = matrix[:3, :3].ravel()
    with suppress(BeamsimError):
        intrinsics = read_intrinsics(numbers)
        (fx, _, cx), (_, fy, cy), _ = intrinsics
        if len(numbers) == 9 or (min(fx, cx, cy) > 1 and max(fx, cx, cy) < 1e5 and 0.2 < fx / fy < 5):
            return {_UNNAMED: CameraFile(intrinsics)}
    return {}


def _from_document(document: Entries) -> dict[str, CameraFile]:
    top = _entries(document)
    name = _word(top, "cameraname") or _UNNAMED
    sections = {key: _entries(value) for key, value in document.items() if isinstance(value, dict)}
    inheriting = {key: top | entries for key, entries in sections.items()}
    for candidates in (_grouped(top, _PREFIXED), {name: top}, inheriting, _grouped(top, _NUMBERED)):
        cameras = {key: camera for key, entries in candidates.items() if (camera := _camera(entries))}
        if "left" in cameras:
            cameras.pop(_UNNAMED, None)  # Beside the two real cameras, ORB-SLAM lists a rectified one.
        if cameras:
            return cameras
    if (transform := _transform(top)) is not None:
        return {name: CameraFile(lidar_to_camera=transform)}
    return _from_transforms(sections)


def _entries(mapping: Any) -> Entries:
    if not isinstance(mapping, dict):
        return {}
    entries = {key.lower().replace("_", ""): value for key, value in mapping.items()}
    for group in _GROUPS:
        if isinstance(entries.get(group), dict) and not len(numbers_in(entries[group])):
            members = entries.pop(group)
            entries |= {key.lower().replace("_", ""): value for key, value in members.items()}
    return entries


def _grouped(entries: Entries, pattern: re.Pattern[str]) -> dict[str, Entries]:
    """Each camera's own keys, over those that all share."""
    groups: dict[str, Entries] = {}
    for key, value in entries.items():
        if match := pattern.fullmatch(key):
            name = f"camera{match['camera']}" if match["camera"].isdigit() else match["camera"]
            groups.setdefault(name, {})[match["key"]] = value
    others = {key: value for key, value in entries.items() if not pattern.fullmatch(key)}
    shared = {key: value for key, value in groups.get(_UNNAMED, others).items() if key not in ("t", "fx")}
    return {name: shared | own for name, own in groups.items()}


def _camera(entries: Entries) -> CameraFile | None:
    model = _word(entries, "cameramodel", "modeltype", "model", "type").lower()
    stated = _numbers(entries, *_INTRINSICS)
    if stated is None:
        stated = _scalars(entries, "fx fy cx cy", "gamma1 gamma2 u0 v0", "mu mv u0 v0")
    if stated is None:
        return None
    mirror = _scalars(entries, "xi")
    if model == "omni" and len(stated) == 5:
        mirror, stated = stated[:1], stated[1:]
    elif model in ("ds", "eucm"):
        raise BeamsimError(
            f"the camera model {model} is not read by beamsim. Calibrate with pinhole-equi or omni-radtan."
        )
    intrinsics = read_intrinsics(stated)
    # A bare T is a LiDAR's only beside a camera, and only as a matrix: a stereo rig's T is a translation.
    bare = numbers_in(entries.get("t"))
    transform = bare.reshape(-1, 4) if len(bare) in (12, 16) else _transform(entries)
    return CameraFile(intrinsics, _lens(entries, intrinsics, model, mirror), _size(entries), transform)


def _size(entries: Entries) -> Size | None:
    pairs = [entries.get(key) for key in _SIZE]
    pairs += [[entries.get(f"{prefix}width"), entries.get(f"{prefix}height")] for prefix in ("image", "")]
    for size in map(numbers_in, pairs):
        if len(size) == 2 and size.min() >= 1:
            return int(size[0]), int(size[1])
    return None


def _lens(entries: Entries, intrinsics: Matrix, camera_model: str, mirror: Any) -> Lens | None:
    implied = "radtan" if camera_model in _PINHOLES else camera_model
    model = _word(entries, "distortionmodel", "distmodel") or implied
    if _word(entries, "fisheyemodel") == "1":
        model = "fisheye"
    keys = [key for key in entries if _DISTORTION.fullmatch(key) and _word(entries, key).lower() != "none"]
    if re.match("kannala|fisheye|equi", model.lower()):
        names = "k2 k3 k4 k5" if "mu" in entries else "k1 k2 k3 k4"
    else:
        names = "k1 k2 p1 p2 k3 k4 k5 k6"
    coefficients: Any = _numbers(entries, *keys)
    if coefficients is None:
        coefficients = _scalars(dict.fromkeys(names.split(), "0") | entries, names)
    elif len(coefficients) < 4 and coefficients.any():
        raise BeamsimError(
            f"it has only {len(coefficients)} distortion coefficients. List four or more, in OpenCV's order."
        )
    if mirror is not None:
        return lens_of(intrinsics, "unified", np.append(mirror, coefficients))
    return lens_of(intrinsics, model, coefficients)


def _transform(entries: Entries) -> Matrix | None:
    for keys in (_LIDAR_TO_CAMERA, _CAMERA_TO_LIDAR):
        if (numbers := _numbers(entries, *keys)) is not None:
            if len(numbers) not in (12, 16):
                raise BeamsimError(f"the LiDAR's transform has {len(numbers)} numbers. Give 12 or 16.")
            matrix = numbers.reshape(-1, 4)
            return matrix if keys is _LIDAR_TO_CAMERA else _inverse(matrix)
    return None


def _from_transforms(sections: dict[str, Entries]) -> dict[str, CameraFile]:
    """Sections named `parent-child`, each with the child's pose as a quaternion `q` and a translation `t`."""
    cameras = {}
    for name, entries in sections.items():
        parent, _, child = name.partition("-")
        xyzw = _scalars(_entries(entries.get("q")), "x y z w")
        xyz = _scalars(_entries(entries.get("t")), "x y z")
        if xyzw is None or xyz is None:
            continue
        if _LIDAR_FRAME.search(parent.lower()) and "cam" in child.lower():
            cameras[child] = CameraFile(lidar_to_camera=_inverse(pose_from_quaternion(xyzw, xyz)))
        elif _LIDAR_FRAME.search(child.lower()) and "cam" in parent.lower():
            cameras[parent] = CameraFile(lidar_to_camera=pose_from_quaternion(xyzw, xyz))
    return {_UNNAMED: cameras.popitem()[1]} if len(cameras) == 1 else cameras


def _inverse(transform: Matrix) -> Matrix:
    """Exact even for a matrix that is not rigid, so that its fault can still be named."""
    return np.linalg.pinv(np.vstack([transform, [0, 0, 0, 1]])[:4])


def _word(entries: Entries, *keys: str) -> str:
    return next((entries[key] for key in keys if isinstance(entries.get(key), str)), "")


def _numbers(entries: Entries, *keys: str) -> NDArray[np.float64] | None:
    """The numbers under the first of `keys` that holds anything."""
    key = next((key for key in keys if entries.get(key)), None)
    if key is None:
        return None
    if not len(numbers := numbers_in(entries[key])):
        raise BeamsimError(f"`{key}` must be a list of finite numbers. Correct the file.")
    return numbers


def _scalars(entries: Entries, *spellings: str) -> NDArray[np.float64] | None:
    """One number for each key, in the first spelling whose keys are all there."""
    for keys in map(str.split, spellings):
        if all(key in entries for key in keys):
            values = [numbers_in(entries[key]) for key in keys]
            if wrong := [key for key, value in zip(keys, values, strict=True) if len(value) != 1]:
                raise BeamsimError(
                    f"`{wrong[0]}` must be one finite number, with a decimal point. Correct the file."
                )
            return np.concatenate(values)
    return None
