"""Measuring casts: against a real scan that was left out, and against the demo's exact streets."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from beamsim.demo.rays import cast
from beamsim.demo.street import make_street
from beamsim.geometry.motion import SWEEP_SECONDS

F_SCORE_METRES = 0.05**0.5  # LiDAR4D's threshold.


class Agreement(NamedTuple):
    hit: float  # Each a share of all the rays.
    within_10_cm: float
    median_error: float  # Metres, over the rays that hit.
    f_score: float


def own_rays(sweep):
    """The origin, direction and range of each of a real scan's returns, as its laser was when it fired."""
    points = sweep.deskewed().T.astype(float)
    origins = np.zeros_like(points)
    origins[:, 2] = np.array(sweep.lasers.heights)[sweep.channels]
    if sweep.motion is not None:
        origins += sweep.times[:, None] * sweep.motion[:3]
    ranges = np.linalg.norm(points - origins, axis=1)
    return origins, (points - origins) / ranges[:, None], ranges


def agreement(origins, directions, true_ranges, ranges):
    hit, errors = np.isfinite(ranges), abs(ranges - true_ranges)
    real, made = origins + directions * true_ranges[:, None], (origins + directions * ranges[:, None])[hit]
    precision, recall = (
        np.isfinite(cKDTree(one).query(other, distance_upper_bound=F_SCORE_METRES)[0]).mean()
        for one, other in ((real, made), (made, real))
    )
    return Agreement(
        hit.mean(),
        (errors < 0.1).mean(),
        np.median(errors[hit]),
        2 * precision * recall / (precision + recall),
    )


def true_ranges(drive, frames, number, origins, directions, seed=0):
    """What rays in the LiDAR's frame meet in `write_demo`'s street, at one frame's moment. Infinite for nothing."""
    street, second = make_street(seed * 1000 + drive, frames * SWEEP_SECONDS), number * SWEEP_SECONDS
    pose = street.poses(np.array([second]))[0]
    starts = np.broadcast_to(origins, directions.shape) @ pose[:3, :3].T + pose[:3, 3]
    starts, ways = (
        np.ascontiguousarray(each.T, np.float32) for each in (starts, directions @ pose[:3, :3].T)
    )
    return cast(starts, ways, np.full(len(directions), second, np.float32), street.boxes, street.velocities)[
        0
    ]
