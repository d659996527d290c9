"""Scans as files hold them: one row of x, y, z and reflectance for each point."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError
from ..plumbing.jit import inlined, kernel
from .camera import Points

Scan = NDArray[np.float32]  # contiguous (N, 4)

MAX_POINTS = 10_000_000
_USUAL_REACH = 250.0  # Metres.


def as_scan(points: NDArray[Any]) -> Scan:
    """(N, 3+) points in the form that kernels take, copied only if need be."""
    if points.shape[1] == 4:
        return np.ascontiguousarray(points, np.float32)
    scan = np.zeros((len(points), 4), np.float32)
    for axis in range(3):
        scan[:, axis] = points[:, axis]
    return scan


@inlined
def point_at(values: NDArray[np.float32], index: int) -> tuple[Any, Any, Any]:
    """x, y and z of one point of a flattened scan."""
    at = np.uint64(4 * index)
    z, spare = values[at + np.uint64(2)], values[at + np.uint64(3)]
    # This swaps only one NaN for another. By using all four columns it lets the compiler load whole rows,
    # which is four times as fast as picking three values out of each.
    return values[at], values[at + np.uint64(1)], spare if np.isnan(z) & np.isnan(spare) else z


@kernel
def points_from_scan(scan: Scan) -> Points:
    values, points = scan.ravel(), np.empty((3, len(scan)), np.float32)
    xs, ys, zs = points[0], points[1], points[2]
    for i in range(len(scan)):
        xs[i], ys[i], zs[i] = point_at(values, i)
    return points


def typical_distance(points: NDArray[np.float32]) -> float:
    """The median over a sample of the returns among (N, 3) points; 0 if it holds none."""
    distances = np.linalg.norm(points[:: len(points) // 64 + 1].astype(np.float64), axis=1)
    distances = np.sort(distances[(distances > 0) & (distances < np.inf)])
    return float(distances[len(distances) // 2]) if len(distances) else 0.0


def check_metres(typical: float, reach: float = 0.0) -> None:
    """Refuse returns whose `typical` distance is farther than any LiDAR sees, and far beyond `reach`."""
    if typical > max(_USUAL_REACH, 3 * reach):
        raise BeamsimError(
            f"The typical return is {typical:,.0f} away, so the values are not in metres, or are in a map's "
            "frame. Give "
            "metres from the sensor: divide KITTI's depth units by 256, or millimetres by 1000."
        )


def take_rows(values: NDArray[Any], keep: NDArray[np.bool_]) -> NDArray[Any]:
    """`values[keep]`, by copying whole runs where the points come one laser after another."""
    if len(values) and values.flags.c_contiguous:
        in_runs, data = _copy_runs(values.reshape(-1).view(np.uint8), values[0].nbytes, keep.view(np.uint8))
        if in_runs:
            return data.view(values.dtype).reshape(-1, *values.shape[1:])
    return values.take(np.flatnonzero(keep), axis=0)


@kernel
def _copy_runs(
    data: NDArray[np.uint8], row_bytes: int, keep: NDArray[np.uint8]
) -> tuple[bool, NDArray[np.uint8]]:
    """False if the runs are too short to be worth it."""
    edges, runs = np.zeros(len(keep) // 128 + 130, np.intp), 0
    for start in range(1, len(keep), 128):
        count, changes = min(128, len(keep) - start), np.uint8(0)
        for i in range(count):
            changes = np.uint8(changes | (keep[np.uint64(start + i)] ^ keep[np.uint64(start + i - 1)]))
        if changes:
            for i in range(start, start + count):
                edges[runs + 1] = i
                runs += keep[np.uint64(i)] != keep[np.uint64(i - 1)]
            if runs > len(keep) // 128:
                return False, np.empty(0, np.uint8)
    edges[runs + 1], size = len(keep), 0
    for run in range(1 - keep[0], runs + 1, 2):
        size += (edges[run + 1] - edges[run]) * row_bytes
    copied, at = np.empty(size, np.uint8), 0
    for run in range(1 - keep[0], runs + 1, 2):
        source, target = data[edges[run] * row_bytes : edges[run + 1] * row_bytes], copied[at:]
        for i in range(len(source)):
            target[i] = source[i]
        at += len(source)
    return True, copied
