"""How far below a LiDAR the road lies."""

from collections.abc import Iterable

import numpy as np

from ..geometry.camera import Points
from ..plumbing.errors import BeamsimError

_REACH_METRES = 20.0
_SECTORS, _RINGS = 36, 10
_FEWEST_CELLS = 12
_MARGINS_METRES = (0.5, 0.25, 0.12, 0.06, 0.04)
_STEEPEST_SLOPE = 0.2


def road_level(sweeps: Iterable[Points]) -> float:
    """The z of the road beneath the LiDAR: the median over (3, N) sweeps, so that a mount stays rigid."""
    levels = [level for points in sweeps if (level := _level(points)) is not None]
    if not levels:
        raise BeamsimError(
            "The scans show no road below the LiDAR, so a height above it has no meaning. "
            "Leave out the height term, and the sensor stays as high as the source."
        )
    return float(np.median(levels))


def _level(points: Points) -> float | None:
    """Fit a plane to the lowest return of each patch of ground, and then to all the returns that lie on it."""
    x, y, z = points[:, :: points.shape[1] // 20000 + 1].astype(np.float64)
    distances = np.hypot(x, y)
    near = (distances < _REACH_METRES) & (z < 0)
    x, y, z, distances = x[near], y[near], z[near], distances[near]
    sectors = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _SECTORS).astype(int)
    cells = sectors * _RINGS + (distances / _REACH_METRES * _RINGS).astype(int)
    rising = np.argsort(z)
    lowest = rising[np.unique(cells[rising], return_index=True)[1]]
    if len(lowest) < _FEWEST_CELLS:
        return None
    terms, plane = np.column_stack([x, y, np.ones_like(x)]), np.array([0, 0, np.median(z[lowest])])
    for step, margin in enumerate(_MARGINS_METRES):
        chosen = lowest if step < 2 else np.arange(len(z))
        chosen = chosen[abs(terms[chosen] @ plane - z[chosen]) < margin]
        if len(chosen) < _FEWEST_CELLS:
            return None
        plane = np.linalg.lstsq(terms[chosen], z[chosen], rcond=None)[0]
    return float(plane[2]) if np.hypot(*plane[:2]) < _STEEPEST_SLOPE and plane[2] < 0 else None
