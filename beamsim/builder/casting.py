"""A cast variant as a frame's camera sees it."""

import numpy as np
from numpy.typing import NDArray

from ..geometry.angles import azimuths_and_elevations
from ..geometry.camera import Matrix, project
from ..geometry.pixels import Size
from ..plumbing.jit import kernel
from ..scenes.scene import Scene
from ..shards.cast import CastView, RayCounts


def cast_view(
    scene: Scene, variant: str, intrinsics: Matrix, scene_to_camera: Matrix, size: Size
) -> CastView:
    """Every return that lands in the picture, as on a real rig: also those that the camera itself cannot see."""
    normals = _sides_of_view(intrinsics, size)
    sides, fired = normals @ scene_to_camera[:3], 0

    def can_land(directions: NDArray[np.floating], origin: NDArray[np.floating]) -> NDArray[np.bool_]:
        nonlocal fired
        fired += _pointing_in(directions, sides)
        return _enters(directions, np.asarray(origin, float), sides)

    sweep = scene.scan(variant, within=can_land)
    casting = sweep.casting
    assert casting and sweep.lasers
    sensor_to_camera = scene_to_camera @ casting.to_scene
    from_lasers = sweep.points.copy()
    from_lasers[:, 2] -= np.take(sweep.lasers.heights, sweep.channels)
    returned, unobserved = (
        _pointing_in(directions, normals @ sensor_to_camera[:3])
        for directions in (from_lasers, casting.unobserved)
    )
    fired = max(fired, returned + unobserved)  # A protocol casts every ray, without asking `can_land`.
    pixels, seen, units_per_metre = project(sweep.xyz, intrinsics, sensor_to_camera, size)
    return CastView(
        pixels,
        sweep.channels.take(seen).astype(np.int16),
        units_per_metre,
        sensor_to_camera,
        np.column_stack(azimuths_and_elevations(casting.unobserved.T)),
        RayCounts(fired, unobserved, fired - returned - unobserved),
    )


def _pointing_in(directions: NDArray[np.floating], sides: Matrix) -> int:
    """How many rays point into the picture. Unlike those that can land there, they are as many from any place."""
    return int(np.count_nonzero(_enters(directions, np.zeros(3), sides * [1, 1, 1, 0])))


def _sides_of_view(intrinsics: Matrix, size: Size) -> Matrix:
    """(4, 3) inward normals of the planes through the camera and the picture's edges, with half a pixel to spare."""
    (width, height), (to_column, to_row, to_depth) = size, intrinsics
    return np.array(
        [to_column + to_depth, width * to_depth - to_column, to_row + to_depth, height * to_depth - to_row]
    )


@kernel
def _enters(
    directions: NDArray[np.floating], origin: NDArray[np.floating], sides: Matrix
) -> NDArray[np.bool_]:
    """Whether some stretch of each ray lies on the inner side of all four planes, which are (4, 4)."""
    enters = np.empty(len(directions), np.bool_)
    heights = sides[:, 0] * origin[0] + sides[:, 1] * origin[1] + sides[:, 2] * origin[2] + sides[:, 3]
    for ray in range(len(directions)):
        x, y, z = directions[ray]
        first, last = 0.0, np.inf
        for side in range(4):
            rise = sides[side, 0] * x + sides[side, 1] * y + sides[side, 2] * z
            if rise > 0:
                first = max(first, -heights[side] / rise)
            elif rise < 0:
                last = min(last, -heights[side] / rise)
            elif heights[side] < 0:
                last = 0.0
        enters[ray] = first < last
    return enters
