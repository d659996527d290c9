"""Library calls on one thread."""

from functools import partial

import numpy as np

import beamsim

from . import plain
from .harness import per_item


def rows(data, _):
    maps = [beamsim.read_depth(path) for path in sorted(data.glob("kitti_depth/*/*/*/velodyne_raw/*/*.png"))]
    metres = [np.float32(depth / 256) for depth in maps]
    crops = [np.ascontiguousarray(depth[:256, :400]) for depth in maps]
    for task, inputs, method, find in (
        ("`filter_depth`, `laser`", maps, "laser", np.nonzero),
        ("`filter_depth`, `paper`", maps, "paper", np.nonzero),
        ("`filter_depth`, `laser`, float metres", metres, "laser", np.nonzero),
        ("`filter_depth`, `laser`, 400x256 crop", crops, "laser", np.nonzero),
        ("`filter_depth`, `laser`, against `flatnonzero`", maps, "laser", plain.flat_nonzero),
    ):
        ours = partial(beamsim.filter_depth, intrinsics=plain.INTRINSICS, variant="sparse16", method=method)
        yield task, *per_item(inputs, ours, partial(plain.filter_depth, find=find), np.copy, rounds=31)

    raw = [
        beamsim.read_scan(path)[0] for path in sorted(data.glob("kitti_raw/*/*0009*/velodyne_points/data/*"))
    ]
    odometry = [beamsim.read_scan(path)[0] for path in sorted(data.glob("kitti_odometry/*/*/velodyne/*"))]
    for task, scans, method, rival in (
        ("`filter_scan`, raw", raw, "laser", plain.filter_scan),
        ("`filter_scan`, odometry", odometry, "laser", plain.filter_scan),
        ("`filter_scan`, shuffled", list(map(np.random.default_rng(0).permutation, raw)), "laser", None),
        ("`filter_scan`, `paper`", raw, "paper", plain.filter_scan_by_elevation),
    ):
        ours = partial(beamsim.filter_scan, variant="sparse16", method=method)
        yield task, *per_item(scans, ours, rival, np.copy, rounds=31)
