"""Library calls on one thread."""

from functools import partial

import numpy as np

import beamsim

from . import plain
from .data import Skipped
from .harness import per_item


def depth_maps(data):
    """Two dozen of the official maps, from both cameras, and as many that are spread over three other drives."""
    official, projected = (
        sorted(data.glob(f"{name}/*/*/*/velodyne_raw/*/*.png")) for name in ("kitti_depth", "kitti_projected")
    )
    projected = projected[:: max(len(projected) // 24, 1)]
    return [[beamsim.read_depth(path) for path in paths] for paths in (official, projected)]


def in_metres(maps):
    return [np.float32(depth / 256) for depth in maps]


def rows(data, _):
    official, projected = depth_maps(data)
    for task, maps, (left, top, width, height), method, find in (
        ("official maps, uint16", official, (0, 0, 1242, 375), "laser", np.nonzero),
        ("official maps, float32", in_metres(official), (0, 0, 1242, 375), "laser", np.nonzero),
        ("other drives, uint16", projected, (0, 0, 1242, 375), "laser", np.nonzero),
        ("other drives, float32", in_metres(projected), (0, 0, 1242, 375), "laser", np.nonzero),
        ("float32, cropped to 1216x352", in_metres(projected), (13, 23, 1216, 352), "laser", np.nonzero),
        ("float32, cropped to 1216x240", in_metres(projected), (13, 135, 1216, 240), "laser", np.nonzero),
        ("uint16, cropped to 400x256", official, (0, 0, 400, 256), "laser", np.nonzero),
        ("uint16, against `flatnonzero`", official, (0, 0, 1242, 375), "laser", plain.flat_nonzero),
        ("uint16, method `paper`", official, (0, 0, 1242, 375), "paper", np.nonzero),
    ):
        crops = [np.ascontiguousarray(depth[top : top + height, left : left + width]) for depth in maps]
        intrinsics = plain.INTRINSICS - np.array([[0, 0, left], [0, 0, top], [0, 0, 0]])
        ours = partial(beamsim.filter_depth, intrinsics=intrinsics, variant="sparse16", method=method)
        rival = partial(plain.filter_depth, find=find, intrinsics=intrinsics)
        yield f"`filter_depth`, {task}", *per_item(crops, ours, rival, np.copy, rounds=31)

    raw, odometry = (
        [beamsim.read_scan(path)[0] for path in sorted(data.glob(pattern))]
        for pattern in ("kitti_raw/*/*0009*/velodyne_points/data/*", "kitti_odometry/*/*/velodyne/*")
    )
    for task, scans, method, rival in (
        ("raw", raw, "laser", plain.filter_scan),
        ("odometry", odometry, "laser", plain.filter_scan),
        ("shuffled", list(map(np.random.default_rng(0).permutation, raw)), "laser", None),
        ("method `paper`", raw, "paper", plain.filter_scan_by_elevation),
    ):
        if not scans:
            yield Skipped(f"`filter_scan`, {task}, which needs real scans.")
            continue
        ours = partial(beamsim.filter_scan, variant="sparse16", method=method)
        yield f"`filter_scan`, {task}", *per_item(scans, ours, rival, np.copy, rounds=31)
