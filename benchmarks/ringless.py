"""Labelling a scan that has no ring field, beside ALICE-LRI. Both get x, y and z alone, in shuffled order."""

import multiprocessing
import signal
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib.util import find_spec

import numpy as np
from scipy.optimize import linear_sum_assignment

import beamsim
from tests.support import oracles

from .data import Skipped, samples_beside
from .harness import per_item
from .tables import duration

HEADINGS = ("scan", "points", "beamsim", "right", "ALICE-LRI", "right")
LIMIT_SECONDS = 60
RINGLESS = {"VLP-16": "sixteen", "VLP-32C": "vlp32", "XT32": "xt32", "QT128": "qt128", "OT128": "ot128"}


def scans(data):
    """A name, the returns, and each one's true laser."""
    points = oracles.read_scan(min(data.glob("kitti_raw/*/*0009*/velodyne_points/data/*")))
    yield "KITTI's HDL-64E", points[:, :3], oracles.channels_by_order(points)
    for name, folder in RINGLESS.items():
        for path in samples_beside(data).glob(f"ringless/{folder}/*.pcd"):
            points = beamsim.read_scan(path)[0][:, :3]
            points = points[np.isfinite(points).all(axis=1) & points[:, :2].any(axis=1)]
            yield name, points, elevation_clusters(points)


def elevation_clusters(points):
    """These drivers start every beam at the origin, so a laser's returns share one elevation."""
    x, y, z = points.T.astype(float)
    elevations = np.degrees(np.arctan2(z, np.hypot(x, y)))
    rising = np.sort(elevations)
    return np.searchsorted(rising[1:][np.diff(rising) > 0.04], elevations, side="right")


def share_right(labels, truth):
    """Under the best pairing of found lasers with true ones, so that their numbering doesn't count."""
    counts = np.zeros((int(labels.max()) + 1, truth.max() + 1))
    np.add.at(counts, (labels, truth), 1)
    return f"{counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth):.2%}"


def by_alice_lri(points):
    """The seconds that it takes to find the lasers, and each point's nearest one, which its API doesn't give."""
    import alice_lri

    signal.setitimer(signal.ITIMER_PROF, LIMIT_SECONDS)  # So much CPU time ends this process.
    coordinates, started = points.T.tolist(), time.process_time()
    lasers = alice_lri.estimate_intrinsics(*coordinates).scanlines
    seconds = time.process_time() - started
    ranges = np.linalg.norm(points, axis=1, keepdims=True)
    angles, offsets = np.array([(laser.vertical_angle, laser.vertical_offset) for laser in lasers]).T
    misses = np.arcsin(points[:, 2:] / ranges) - angles - np.arcsin((offsets / ranges).clip(-1, 1))
    return seconds, abs(misses).argmin(axis=1)


def peer_cells(points, truth):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            seconds, labels = pool.submit(by_alice_lri, points).result()
        except BrokenExecutor:
            return f"over {LIMIT_SECONDS} s", ""
    return duration(seconds), share_right(labels, truth)


def rows(data, _):
    if not (has_peer := find_spec("alice_lri")):
        yield Skipped("ALICE-LRI's columns, which need `pip install alice-lri`.")
    if not (samples_beside(data) / "ringless").is_dir():
        yield Skipped("the other sensors, which need real scans.")
    for name, points, truth in scans(data):
        order = np.random.default_rng(0).permutation(len(points))
        points, truth = points[order], truth[order]
        (seconds,) = per_item([points], beamsim.scan_channels)
        ours = duration(seconds), share_right(beamsim.scan_channels(points), truth)
        yield name, f"{len(points):,}", *ours, *(peer_cells(points, truth) if has_peer else ("", ""))
