"""Rays that start close together, sorted by direction, so that a patch finds the few that may meet it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Points
from ..plumbing.jit import kernel
from .range_image import column_of

f32, u32 = np.float32, np.uint32

_FINEST_RADIANS = 0.003
_CELLS_PER_RAY = 1.5
# A bundle is split while more rays than this might meet a patch ten metres off, given how far apart they start.
_MOST_RIVALS = 2.0


class Rays(NamedTuple):
    origins: Points  # (3, N), or (3, 1) if they share one.
    directions: Points  # (3, N), of length 1.


class Bundle(NamedTuple):
    """The cells are rows of sine and columns of azimuth. Only the rows that hold rays exist."""

    centre: NDArray[np.float32]  # Of the origins.
    radius: np.float32
    which: NDArray[np.uint32]  # Each ray's number among all the rays.
    directions: NDArray[np.float32]  # (n, 3)
    offsets: NDArray[np.float32]  # (n, 3) from the centre to the origin; none if the radius is 0.
    starts: NDArray[np.uint32]  # Of each cell's rays, row after row.
    taken: NDArray[np.uint32]  # How many rays the columns before each one hold.
    rows: int
    columns: int
    lowest_sine: np.float32
    rows_per_sine: np.float32

    def points(self, rays: NDArray[np.intp], ranges: NDArray[np.float32]) -> Points:
        """(3, n) where some of its rays are at these ranges."""
        return _points(self.centre, self.offsets, self.directions, rays, ranges)


def bundles_of(rays: Rays, which: NDArray[np.intp]) -> Iterator[Bundle]:
    """Split the rays numbered `which` into bundles."""
    if not len(which):
        return
    origins = rays.origins if rays.origins.shape[1] == 1 else rays.origins.take(which, axis=1)
    low, high = origins.min(axis=1), origins.max(axis=1)
    centre, radius = (low + high) / 2, f32(np.linalg.norm(high - low) / 2)
    if len(which) * (float(radius) / 10) ** 2 < _MOST_RIVALS or len(which) == 1:
        yield _bundle(rays, which, centre, radius)
        return
    axis = np.argmax(high - low)
    is_low = origins[axis] <= min(centre[axis], np.nextafter(high[axis], -np.inf))
    yield from bundles_of(rays, which[is_low])
    yield from bundles_of(rays, which[~is_low])


@kernel
def _bundle(rays: Rays, which: NDArray[np.intp], centre: Any, radius: Any) -> Bundle:
    count = len(which)
    xs, ys, zs = rays.directions[0][which], rays.directions[1][which], rays.directions[2][which]
    lowest, highest = f32(1), f32(-1)
    for z in zs:
        lowest, highest = min(lowest, z), max(highest, z)
    # Cells are twice as tall as wide, as patches are.
    width = max(np.sqrt(np.pi * (highest - lowest + 0.01) / (_CELLS_PER_RAY * count)), _FINEST_RADIANS)
    columns, rows_per_sine = int(2 * np.pi / width) + 1, f32(0.5 / width)
    rows = int((highest - lowest) * rows_per_sine) + 1
    cells, places = np.empty(count, u32), np.empty(count, u32)
    for i in range(count):
        places[i] = u32(column_of(xs[i], ys[i], columns))
        cells[i] = min(u32((zs[i] - lowest) * rows_per_sine), u32(rows - 1)) * u32(columns) + places[i]
    starts, taken = np.zeros(rows * columns + 1, u32), np.zeros(columns + 1, u32)
    for i in range(count):
        starts[cells[i]] += u32(1)
        taken[places[i] + u32(1)] += u32(1)
    for counts in (starts, taken):
        total = u32(0)
        for cell in range(len(counts)):
            total += counts[cell]
            counts[cell] = total
    numbers, directions = np.empty(count, u32), np.empty((count, 3), f32)
    offsets = np.empty((count if radius > 0 else 0, 3), f32)
    for i in range(count):
        starts[cells[i]] -= u32(1)
        at = starts[cells[i]]
        numbers[at], directions[at, 0], directions[at, 1], directions[at, 2] = which[i], xs[i], ys[i], zs[i]
        for axis in range(3 if radius > 0 else 0):
            offsets[at, axis] = rays.origins[axis, which[i]] - centre[axis]
    return Bundle(
        centre, radius, numbers, directions, offsets, starts, taken, rows, columns, lowest, rows_per_sine
    )


@kernel
def _points(centre: Any, offsets: Any, directions: Any, rays: Any, ranges: Any) -> Points:
    points = np.empty((3, len(rays)), f32)
    for i in range(len(rays)):
        ray = np.uint64(rays[i])
        for axis in range(3):
            offset = offsets[ray, axis] if len(offsets) else f32(0)
            points[axis, i] = centre[axis] + offset + ranges[i] * directions[ray, axis]
    return points
