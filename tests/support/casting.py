"""Measuring casts: against a real scan that was left out, and against the demo's exact streets."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from beamsim.channels.lasers import HDL64E
from beamsim.demo.rays import cast
from beamsim.demo.street import LIDAR_HEIGHT, make_street
from beamsim.geometry.camera import project
from beamsim.geometry.motion import SWEEP_SECONDS
from beamsim.geometry.pixels import depth_from_pixels
from beamsim.scoring.interpolation import interpolate_linear
from beamsim.variants import parse_variant
from beamsim.variants.rays import rays_of
from tests.support.fusing import read_metres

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


def true_scan(drive, frames, number, name, seed=0):
    """(N, 3) in the LiDAR's frame: the returns of a real sensor of that name, above the source's view too."""
    variant = parse_variant(name)
    mount, rays = variant.mount, rays_of(variant, variant.cast_sensor(HDL64E, 0), number)
    assert not (mount.yaw or mount.pitch)
    origin = np.array([mount.forward, mount.left, mount.height - LIDAR_HEIGHT if mount.height else 0])
    ranges = true_ranges(drive, frames, number, origin, rays.directions, seed)
    near = ranges < variant.max_range
    return origin, origin + rays.directions[near] * ranges[near, None]


def against_the_demo(recording, drive, frames, number, name, seed=0):
    """The share of returns within 10 cm, and `linear`'s RMSE from the cast sensor and from the true one.

    Both are scored on the targets below +0.7 degrees, since the source saw nothing to bracket the higher ones with.
    """
    sweep, rig = recording.scene(number).scan(name), recording.rig("image_02", number)
    origin, true_points = true_scan(drive, frames, number, name, seed)
    ranges = np.linalg.norm(sweep.points, axis=1)
    errors = ranges - true_ranges(drive, frames, number, origin, sweep.points / ranges[:, None], seed)

    target = read_metres(recording.sources("image_02", number)["target"])
    rows, columns = np.nonzero(target)
    in_camera = np.linalg.inv(rig.intrinsics) @ [columns, rows, np.ones(len(rows))] * target[rows, columns]
    x, y, z, _ = np.linalg.inv(rig.lidar_to_camera) @ np.vstack([in_camera, np.ones(len(rows))])
    scored = np.zeros(target.shape, bool)
    scored[rows, columns] = np.degrees(np.arctan2(z, np.hypot(x, y))) < 0.7

    def rmse(points):
        pixels = project(
            np.ascontiguousarray(points.T, np.float32), rig.intrinsics, rig.lidar_to_camera, rig.size
        )[0]
        completed = interpolate_linear(depth_from_pixels(pixels, None, rig.size, rig.size), scored)
        return 1000 * np.sqrt(np.mean((completed - target)[scored] ** 2))

    return np.mean(abs(errors) < 0.1), rmse(sweep.points + sweep.casting.to_scene[:3, 3]), rmse(true_points)
