"""Placing a neighbouring sweep in a frame's own, by small_gicp's generalised ICP, and checking the result."""

from typing import Any

import numpy as np

from ..geometry.camera import Matrix, Points, rigid
from ..plumbing.errors import BeamsimError
from .deskewed import Deskewed
from .grid import IN_FRONT, ON_EDGE, ON_SURFACE, compare
from .scene import PlacedSweep

# Lengths are in metres for a street, and shrink with the own sweep's scale.
_TARGET_POINTS, _TARGET_VOXEL = 20000, 0.5
# The adjacent sweeps count for most in a cast, and the others are placed from them.
_ADJACENT_POINTS, _SOURCE_POINTS, _SOURCE_VOXEL = 4000, 1400, 0.4
_PLANE_NEIGHBOURS = 6
_COARSE_REACH, _FINE_REACH = 1.5, 0.4
_FIRST_STEPS = (1.0, 0.0, 2.5, 4.0, -1.5)  # Forward, to try where nothing tells how far the vehicle went.

_FEWEST_POINTS = 100
# The least constrained direction's share of all that holds a sweep in place. Streets have 0.005, a bare tunnel 0.001.
_LEAST_CONSTRAINT = 0.003
_LEAST_AGREEMENT, _CLEAR_AGREEMENT = 0.7, 0.9
_LEAST_OVERLAP = 0.15


class Registration:
    """Registers sweeps to `own`. One that can't be trusted raises `BeamsimError`."""

    def __init__(self, own: PlacedSweep, forward: float) -> None:
        import small_gicp

        self._library, self._own = small_gicp, own
        self._ahead = np.array([np.cos(np.radians(forward)), np.sin(np.radians(forward)), 0])
        sample = _spread(own.xyz, _TARGET_POINTS)
        if len(sample) < _FEWEST_POINTS:
            raise BeamsimError("the frame has too few returns to register it to")
        self._scale = own.returns.scale
        self._target, self._tree = small_gicp.preprocess_points(
            sample, _TARGET_VOXEL * self._scale, _PLANE_NEIGHBOURS
        )

    def place(self, sweep: Deskewed, guesses: list[Matrix], is_adjacent: bool) -> Matrix:
        """From the frame of `sweep` to the own sweep's. `guesses` are tried until one clearly fits."""
        if sweep.xyz.shape[1] < _FEWEST_POINTS:
            raise BeamsimError("it has too few returns")
        source, judges = sweep.once(_source_of, _ADJACENT_POINTS if is_adjacent else _SOURCE_POINTS)
        fits = []
        for attempt, guess in enumerate([guesses[0], *guesses]):
            if attempt:
                guess = self._align(source, guess, _COARSE_REACH).T_target_source
            result = self._align(source, guess, _FINE_REACH)
            fits.append((self._agreement(judges, result.T_target_source), result))
            if fits[-1][0] > _CLEAR_AGREEMENT:
                break
        agreement, result = max(fits, key=lambda fit: fit[0])
        constraints = np.linalg.eigvalsh(result.H[3:, 3:])
        if agreement < _LEAST_AGREEMENT:
            raise BeamsimError("it doesn't fit the frame's own sweep")
        if constraints[0] < _LEAST_CONSTRAINT * constraints.sum():
            raise BeamsimError("nothing in view fixes its place, as in a tunnel")
        return np.array(result.T_target_source)

    def blind_guesses(self, steps: int) -> list[Matrix]:
        return [rigid(np.eye(3), self._ahead * metres * self._scale * steps) for metres in _FIRST_STEPS]

    def _align(self, source: Any, guess: Matrix, reach: float) -> Any:
        return self._library.align(
            self._target,
            source,
            self._tree,
            guess,
            registration_type="GICP",
            max_correspondence_distance=reach * self._scale,
            max_iterations=12,
            rotation_epsilon=5e-4,
            translation_epsilon=0.01 * self._scale,
        )

    def _agreement(self, points: Points, to_own: Matrix) -> float:
        """Of the points that the own sweep saw or saw through, the share that it saw."""
        if not np.isfinite(to_own).all():
            return 0
        counts = np.bincount(compare(self._own.returns.grid, points, to_own), minlength=IN_FRONT + 1)
        seen = counts[ON_SURFACE] + counts[ON_EDGE]
        return seen / (seen + counts[IN_FRONT]) if seen > _LEAST_OVERLAP * points.shape[1] else 0


def _source_of(sweep: Deskewed, count: int) -> tuple[Any, Points]:
    """The cloud to register, and the points that judge the fit."""
    import small_gicp

    cloud, _ = small_gicp.preprocess_points(
        _spread(sweep.xyz, count), _SOURCE_VOXEL * sweep.scale, _PLANE_NEIGHBOURS
    )
    # The road fits wherever along it a sweep is put, so the upper half of the points are the judges.
    sample = cloud.points()[:, :3]
    return cloud, np.ascontiguousarray(sample[sample[:, 2] >= np.median(sample[:, 2])].T, np.float32)


def _spread(points: Points, count: int) -> Matrix:
    """At most `count` of (3, N) points as (count, 3). A fixed stride could fall on a few lasers alone."""
    if points.shape[1] > count:
        stride = points.shape[1] / count
        steps = np.arange(count)
        jitter = steps * 0.6180339887
        points = points.take(((steps + jitter - np.floor(jitter)) * stride).astype(np.intp), axis=1)
    return points.T.astype(np.float64)
