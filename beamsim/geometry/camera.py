"""The pinhole camera beside the LiDAR: back-projection (Eq. 7-9) and projection."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..plumbing.errors import BeamsimError
from ..plumbing.jit import inlined, kernel
from .pixels import KITTI_UNITS_PER_METRE, Pixels, Size

if TYPE_CHECKING:
    from .lens import Lens

Matrix = NDArray[np.floating[Any]]
Points = NDArray[np.float32]

# Stands in for a LiDAR that can't be placed: at the camera, with x forward, y left and z up.
LIDAR_AT_CAMERA = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
MAX_DEPTH = 1023.0  # Metres. No LiDAR on a vehicle reaches half as far.


@dataclass(frozen=True)
class Rig:
    """A camera, and where the LiDAR sits relative to it."""

    intrinsics: Matrix  # 3x3
    lidar_to_camera: Matrix | None  # 4x4; None where unknown
    size: Size | None = None
    lens: "Lens | None" = None  # Its distortion. A frame is the pinhole picture that undoing it gives.
    is_virtual: bool = False  # It stands in for a recording that has no camera.

    def has_camera(self, intrinsics: Matrix) -> bool:
        """Whether these are its intrinsics, as far as a calibration file's digits tell."""
        return bool(abs(self.intrinsics - intrinsics).max() < 0.01)


def checked_intrinsics(values: ArrayLike, what: str = "intrinsics") -> Matrix:
    matrix = np.array(values, np.float64, order="C")
    if matrix.shape == (3, 3):
        (fx, skew, cx), (zero, fy, cy), last = matrix.tolist()
        if fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy + skew) and [zero, *last] == [0, 0, 0, 1]:
            return matrix
    found = matrix.tolist() if matrix.shape == (3, 3) else f"shape {matrix.shape}"
    raise BeamsimError(f"{what} must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels, not {found}.")


def resize_intrinsics(intrinsics: Matrix, source: Size, size: Size) -> Matrix:
    """Return the 3x3 camera matrix of an image that was resized from `source` to `size`, both (width, height).

    Pixel centres are at whole numbers, hence the half-pixel terms.

    >>> intrinsics = np.array([[700, 0, 599.5], [0, 700, 199.5], [0, 0, 1]])
    >>> beamsim.resize_intrinsics(intrinsics, (1200, 400), (600, 200))[0].tolist()
    [350.0, 0.0, 299.5]
    """
    x, y = size[0] / source[0], size[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]) @ intrinsics


def rigid(rotation: Matrix, translation: Matrix) -> Matrix:
    """The 4x4 transform of nine rotation and three translation values."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation.reshape(3, 3), translation.ravel()
    return transform


def upright_turn(lidar_to_vehicle: Matrix) -> Matrix:
    """4x4: half a turn about its x axis for a LiDAR that hangs upside down, and none for any other.

    Channels, sensors' angles and windows all take z to be up, so such a LiDAR's sweeps are given in the turned frame.
    """
    return np.diag([1.0, -1, -1, 1]) if lidar_to_vehicle[2, 2] < 0 else np.eye(4)


def heading_of(lidar_to_vehicle: Matrix) -> float:
    """The vehicle's x axis, in degrees to the left of the LiDAR's. Rounded, so that recalibrating leaves it."""
    return float(round(math.degrees(math.atan2(lidar_to_vehicle[0, 1], lidar_to_vehicle[0, 0]))))


@kernel
def back_project(
    rows: NDArray[np.uint16],
    columns: NDArray[np.uint16],
    metres: NDArray[np.float32],
    intrinsics: Matrix,
    lidar_to_camera: Matrix,
) -> Points:
    """Pixels and their depth Z as (3, N) points in the LiDAR's frame."""
    f32 = np.float32
    fx, skew, cx = f32(intrinsics[0, 0]), f32(intrinsics[0, 1]), f32(intrinsics[0, 2])
    fy, cy = f32(intrinsics[1, 1]), f32(intrinsics[1, 2])
    points = np.empty((3, len(rows)), f32)
    xs, ys, zs = points[0], points[1], points[2]
    to_x, to_y, to_z = (
        _inverse_row(lidar_to_camera, 0),
        _inverse_row(lidar_to_camera, 1),
        _inverse_row(lidar_to_camera, 2),
    )
    for i in range(len(rows)):
        y = (f32(rows[i]) - cy) / fy
        x = (f32(columns[i]) - cx - skew * y) / fx
        depth = metres[i]
        xs[i], ys[i], zs[i] = _along(to_x, x, y, depth), _along(to_y, x, y, depth), _along(to_z, x, y, depth)
    return points


@inlined
def _inverse_row(transform: Matrix, axis: int) -> tuple[Any, ...]:
    """The inverse of a rigid transform is the transposed rotation, after taking away the translation."""
    a, b, c = transform[0, axis], transform[1, axis], transform[2, axis]
    shift = a * transform[0, 3] + b * transform[1, 3] + c * transform[2, 3]
    return np.float32(a), np.float32(b), np.float32(c), np.float32(shift)


@inlined
def _along(row: tuple[Any, ...], x: Any, y: Any, depth: Any) -> Any:
    a, b, c, shift = row
    return (a * x + b * y + c) * depth - shift


def project(
    points: Points, intrinsics: Matrix, lidar_to_camera: Matrix, size: Size
) -> tuple[Pixels, NDArray[np.intp], float]:
    """The (3, N) LiDAR points that the camera sees, row by row; the index of each; and their units in a metre.

    Pixels are rounded to nearest and depths to 16 bits, as in KITTI's own maps, whose units are halved as often as
    the farthest return needs. Hidden returns are kept.
    """
    projection, units_per_metre = intrinsics @ lidar_to_camera[:3], float(KITTI_UNITS_PER_METRE)
    while True:
        rows, columns, metres = _project(points, projection, *size, units_per_metre)
        if metres.max(initial=0) * units_per_metre <= 65535:
            break
        units_per_metre /= 2
    seen = _sorted_by(rows, size[1], _sorted_by(columns, size[0], np.flatnonzero(metres > 0)))
    return Pixels(rows.take(seen), columns.take(seen), metres.take(seen)), seen, units_per_metre


@kernel
def _sorted_by(keys: NDArray[np.uint16], limit: int, indices: NDArray[np.intp]) -> NDArray[np.intp]:
    """`indices` in the order of their keys, all below `limit`, by a stable counting sort."""
    places = np.zeros(limit + 1, np.uint32)
    for index in indices:
        places[np.uint32(keys[np.uint64(index)] + 1)] += 1
    for key in range(limit):
        places[key + 1] += places[key]
    ordered = np.empty(len(indices), np.intp)
    for index in indices:
        key = keys[np.uint64(index)]
        ordered[places[key]] = index
        places[key] += 1
    return ordered


@kernel
def _project(
    points: Points, projection: Matrix, width: int, height: int, scale: float
) -> tuple[NDArray[Any], ...]:
    count = points.shape[1]
    rows, columns, metres = (
        np.empty(count, np.uint16),
        np.empty(count, np.uint16),
        np.empty(count, np.float32),
    )
    (a, b, c, d), (e, f, g, h), (j, k, m, n) = projection[0], projection[1], projection[2]
    xs, ys, zs = points[0], points[1], points[2]
    for i in range(count):
        x, y, z = xs[i], ys[i], zs[i]
        depth = j * x + k * y + m * z + n
        column = np.rint((a * x + b * y + c * z + d) / depth)
        row = np.rint((e * x + f * y + g * z + h) / depth)
        units = np.rint(depth * scale)
        seen = (
            (units >= 1)
            & (depth <= MAX_DEPTH)
            & (column >= 0)
            & (column < width)
            & (row >= 0)
            & (row < height)
        )
        rows[i] = np.int32(row if seen else 0.0)
        columns[i] = np.int32(column if seen else 0.0)
        metres[i] = units / scale if seen else 0.0
    return rows, columns, metres
