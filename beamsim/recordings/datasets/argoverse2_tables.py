"""An Argoverse 2 log's tables of poses and of boxes, and what an export changes in them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...formats.feather import read_columns, with_columns
from ...geometry.boxes import Boxes
from ...geometry.camera import Matrix
from ...geometry.trajectory import pose_from_quaternion, quaternion_of
from ...plumbing.errors import naming

LIDARS = ("up_lidar", "down_lidar")
_POSE_COLUMNS = ("qx", "qy", "qz", "qw", "tx_m", "ty_m", "tz_m")


def read_poses(path: str, key: str) -> tuple[NDArray[Any], Matrix]:
    keys, *values = read_columns(path, (key, *_POSE_COLUMNS))
    with naming(path):
        return keys, pose_from_quaternion(np.column_stack(values[:4]), np.column_stack(values[4:]))


def read_boxes(path: str) -> tuple[NDArray[Any], Boxes]:
    """The time of each box's sweep, and the boxes in the vehicle's frame."""
    nanoseconds, poses = read_poses(path, "timestamp_ns")
    categories, *sizes = read_columns(path, ("category", "length_m", "width_m", "height_m"))
    return nanoseconds, Boxes(poses, np.column_stack(sizes), categories.tolist())


def remounted_table(path: str, sensor_to_vehicle: Matrix) -> bytes:
    """The mounts, with both LiDARs at the one sensor's: a loader picks between them by a point's laser."""
    names, *columns = read_columns(path, ("sensor_name", *_POSE_COLUMNS))
    table = np.column_stack(columns)
    table[np.isin(names, LIDARS)] = [*quaternion_of(sensor_to_vehicle), *sensor_to_vehicle[:3, 3]]
    return with_columns(path, dict(zip(_POSE_COLUMNS, table.T, strict=True)))


def recounted_table(path: str, counts: list[tuple[int, list[int]]]) -> bytes:
    """The annotations, given for each cast sweep its time and the points in each of its boxes."""
    nanoseconds, stated = read_columns(path, ("timestamp_ns", "num_interior_pts"))
    points = stated.copy()
    for time, of_sweep in counts:
        points[nanoseconds == time] = of_sweep
    return with_columns(path, {"num_interior_pts": points})
