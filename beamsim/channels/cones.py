"""The nearest cone of each point, and the vehicle motion that puts the points back on their cones."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Points
from ..geometry.motion import Motion, reskew, sweep_time
from ..geometry.scans import Scan
from ..plumbing.jit import inlined, kernel
from .lasers import Cones

f32 = np.float32

Channels = NDArray[np.int16]

MIN_RETURNS = 100
MAX_DOUBTFUL = 0.0003  # The share of a scan's points that may lie on no cone.
# Forward and upward speeds (m/s) to start from, in turn, until a fit holds. It reaches about 1 m/s up or down.
LEVEL_STARTS = tuple((speed, 0.0) for speed in (9.0, 22.0, 0.0, 34.0))
CLIMBING_STARTS = tuple(
    (speed, climb) for climb in (1.5, -1.5, 3.0, -3.0, 4.5, -4.5) for speed, _ in LEVEL_STARTS
)
# The three speeds, and the roll and pitch rates. Yaw only slides a point along its own cone.
_USUAL_SPREAD = (10.0, 0.3, 0.3, 0.15, 0.1)
_TERMS = len(_USUAL_SPREAD)
_MIN_STEPS, _STEPS = 2, 8


def is_return(scan: Scan) -> Any:
    """Drivers store a firing that hit nothing as NaN or as the origin."""
    x, y, z = scan.T[:3]
    return np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0))


def spread_sample(count: int, size: int = 512) -> NDArray[np.intp]:
    """Up to `size` indices below `count`, spread evenly but with no period for a scan pattern to match."""
    return np.arange(count) if count <= size else (_fractions(size) * count).astype(np.intp)


@lru_cache
def _fractions(size: int) -> NDArray[np.float64]:
    steps = np.arange(size)
    return (steps + steps * 0.6180339887 % 1) / size


def is_drivable(motion: Motion) -> bool:
    """Whether a car can move so. A mirrored map or a wrong rig can fit, but only by leaving these limits."""
    speed, _, climb, roll, pitch, _ = motion.tolist()
    return -8 < speed < 45 and abs(climb) < 5.5 and abs(roll) < 0.5 and abs(pitch) < 0.4


@inlined
def cell_of(x: Any, y: Any, z: Any, cones: Cones) -> Any:
    """A point's index in the flattened `cones.nearest`; in range whatever the point, NaN included."""
    rows, cells = cones.nearest.shape
    nearness = f32(1) / np.sqrt(x * x + y * y)
    row = nearness * f32(rows)
    cell = ((z - f32(cones.mean_height)) * nearness - f32(cones.lowest_slope)) * f32(cones.cells_per_slope)
    row = row if row < f32(rows - 1) else f32(rows - 1)
    cell = cell if cell < f32(cells - 1) else f32(cells - 1)
    cell = cell if cell > 0 else f32(0)
    return np.uint32(np.int32(row) * np.int32(cells) + np.int32(cell))


@kernel
def nearest_cones(points: Points, cones: Cones) -> NDArray[np.int16]:
    """The channel of each of (3, N) points, as measured (not motion-compensated)."""
    xs, ys, zs = points[0], points[1], points[2]
    cells = np.empty(len(xs), np.uint32)
    for i in range(len(xs)):
        cells[i] = cell_of(xs[i], ys[i], zs[i], cones)
    nearest, channels = cones.nearest.ravel(), np.empty(len(xs), np.int16)
    for i in range(len(xs)):
        channels[i] = nearest[cells[i]]
    return channels


@kernel
def cone_misses(points: Points, channels: NDArray[np.int16], cones: Cones) -> NDArray[np.float32]:
    """How far above its cone each point lies, as a slope (about radians)."""
    xs, ys, zs = points[0], points[1], points[2]
    misses, rises = np.empty(len(xs), f32), np.empty(len(xs), f32)
    for i in range(len(xs)):
        misses[i], rises[i] = cones.slopes[np.uint16(channels[i])], cones.heights[np.uint16(channels[i])]
    for i in range(len(xs)):
        misses[i] = (zs[i] - rises[i]) / np.sqrt(xs[i] * xs[i] + ys[i] * ys[i]) - misses[i]
    return misses


@kernel
def fit_motion(
    points: Points, cones: Cones, speed: float, climb: float, tolerance: float, settled: float
) -> tuple[Motion, float, float]:
    """The motion that (3, N) points were compensated for, by robust Gauss-Newton steps from these speeds.

    Also gives the share of points that end within `tolerance` of a cone, and their mean squared miss
    in tolerances, each miss capped at 1. It stops early once a step changes the misses by less than `settled`.
    """
    count = points.shape[1]
    start = np.zeros(6)
    start[0], start[2] = speed, climb
    motion = start.copy()
    gradient, leverage = _miss_gradient(points, cones)
    weighted, weights = np.empty(count, f32), np.empty(count, f32)
    system = np.empty((_TERMS, _TERMS + 1))
    misses = np.zeros(count, f32)
    for step in range(_STEPS + 1):
        measured = reskew(points, motion)
        before, misses = misses, cone_misses(measured, nearest_cones(measured, cones), cones)
        if step == _STEPS or (step >= _MIN_STEPS and _mean_change(before, misses) < settled):
            break
        # At first, trust the points that motion can barely move: they are on the right cone already.
        noise, doubt = f32(0.25 * tolerance**2), f32(0.2**step)
        for i in range(count):
            variance = noise + doubt * leverage[i]
            weights[i] = (
                f32(1)
                / (variance + f32(0.25) * misses[i] * misses[i])
                * noise
                / (noise + doubt * leverage[i])
            )
        for a in range(_TERMS):
            for i in range(count):
                weighted[i] = weights[i] * gradient[a, i]
            for b in range(a + 1):
                system[a, b] = system[b, a] = _dot(weighted, gradient[b])
            prior = 1 / _USUAL_SPREAD[a] ** 2
            system[a, a] += prior
            system[a, -1] = -_dot(weighted, misses) - prior * (motion[a] - start[a])
        _eliminate(system)
        for a in range(_TERMS):
            motion[a] += system[a, -1] / system[a, a]
    close, cost = 0, 0.0
    for i in range(count):
        miss = abs(misses[i]) / tolerance
        close += miss < 1
        cost += miss * miss if miss < 1 else 1.0
    return motion, close / count, cost / count


@inlined
def _miss_gradient(points: Points, cones: Cones) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """How each point's miss changes with each fitted term, and its variance under usual motion."""
    gradient, leverage = np.empty((_TERMS, points.shape[1]), f32), np.zeros(points.shape[1], f32)
    xs, ys, zs = points[0], points[1], points[2]
    by_speed, by_slip, by_climb = gradient[0], gradient[1], gradient[2]
    by_roll, by_pitch = gradient[3], gradient[4]
    for i in range(len(xs)):
        x, y, z = xs[i], ys[i], zs[i]
        nearness = f32(1) / np.sqrt(x * x + y * y)
        by_z = -sweep_time(x, y) * nearness
        radial = -(z - f32(cones.mean_height)) * nearness * nearness * by_z
        by_speed[i], by_slip[i], by_climb[i] = radial * x, radial * y, by_z
        by_roll[i], by_pitch[i] = (by_z - radial * z) * y, (radial * z - by_z) * x
    for a in range(_TERMS):
        for i in range(len(xs)):
            leverage[i] += f32(_USUAL_SPREAD[a] ** 2) * gradient[a, i] * gradient[a, i]
    return gradient, leverage


@inlined
def _mean_change(before: NDArray[np.float32], after: NDArray[np.float32]) -> Any:
    total = f32(0)
    for i in range(len(before)):
        total += abs(after[i] - before[i])
    return total / len(before)


@inlined
def _dot(a: NDArray[np.float32], b: NDArray[np.float32]) -> Any:
    total = f32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def _eliminate(system: NDArray[np.float64]) -> None:
    """Diagonalise a positive-definite [A | b] in place. Calling LAPACK would cost more than the whole step."""
    for pivot in range(len(system)):
        for row in range(len(system)):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(system.shape[1]):
                    system[row, column] -= factor * system[pivot, column]
