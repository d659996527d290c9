"""A scene as a camera's dense depth map: measured points only, without ghosts and without what is hidden."""

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, Points, project
from ..geometry.pixels import Size, depth_from_pixels, write_at
from .grid import IN_FRONT, ON_EDGE, ON_SURFACE, UNSEEN, compare
from .scene import PlacedSweep, Scene
from .silhouettes import clear_of_silhouettes

_WITNESSES, _VOTES = 4, 2


def fused_depth(
    scene: Scene,
    intrinsics: Matrix,
    lidar_to_camera: Matrix,
    size: Size,
    own_depth: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """(H, W) metres, 0 where unknown. `lidar_to_camera` is for the moment of the frame's `pose`.

    `own_depth` is the frame's own sweep as a map, where the dataset has projected it already.
    """
    own, *others = scene.sweeps
    to_camera = lidar_to_camera @ scene.to_stamp
    if own_depth is None:
        own_depth = depth_from_pixels(project(own.xyz, intrinsics, to_camera, size)[0], None, size, size)
    depth = np.zeros_like(own_depth)
    # Where two share a pixel, the one nearer in time wins. The nearer in depth would bias every slope.
    for sweep in reversed(others):
        pixels, seen, _ = project(sweep.xyz, intrinsics, to_camera @ sweep.to_scene, size)
        there = _is_there(sweep.xyz.take(seen, axis=1), sweep, scene)
        write_at(depth, pixels.rows[there], pixels.columns[there], pixels.metres[there])
    np.copyto(depth, own_depth, where=own_depth > 0)
    return depth * clear_of_silhouettes(depth, own_depth, own.returns.spacing, float(intrinsics[1, 1]))


def _is_there(points: Points, sweep: PlacedSweep, scene: Scene) -> NDArray[np.bool_]:
    """Whether each of a neighbour's (3, N) points was in its place at the frame's moment too."""
    own, *others = scene.sweeps
    verdicts = compare(own.returns.grid, points, sweep.to_scene)
    there = (verdicts == ON_SURFACE) | (verdicts == ON_EDGE)
    # Where the frame's own sweep has no returns, the nearest others decide.
    unseen = np.flatnonzero(verdicts == UNSEEN)
    points = points.take(unseen, axis=1)
    votes, seen_through = np.zeros(len(unseen), int), np.zeros(len(unseen), bool)
    for witness in others[:_WITNESSES]:
        if witness is not sweep:
            verdicts = compare(
                witness.returns.grid, points, np.linalg.solve(witness.to_scene, sweep.to_scene)
            )
            votes += (verdicts == ON_SURFACE) | (verdicts == ON_EDGE)
            seen_through |= verdicts == IN_FRONT
    there[unseen] = (votes >= _VOTES) & ~seen_through
    return there
