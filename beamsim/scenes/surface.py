"""What a sweep saw, as a small flat patch for each cell of its range image, and where it looked.

A patch reaches halfway to the neighbouring firings and lasers. It leans towards those that lie on its own surface
and ignores the others, so nothing ever spans the gap between an object and its background.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, Points
from ..plumbing.jit import inlined, kernel
from .range_image import RangeImage, column_of, range_image

f32, u32 = np.float32, np.uint32

# Patches are made a block at a time, in scratch space that stays in the fastest cache. It has a row of BLOCK values
# for each of a patch's numbers, so that loops over a block vectorise: the centre, half of each side, and the bulge,
# which is how far the return itself lies off the flat patch, times the normal's length.
BLOCK = 128
CENTRE, SIDE, UP, BULGE, PATCH_END = (row * BLOCK for row in (0, 3, 6, 9, 10))

# Patches overlap a little, so that no ray slips between two that noise has set apart.
_WIDER, _TALLER = f32(1.25), f32(1.12)
# A patch at a ledge, as in foliage, is given a depth. Seen from the side, a mere sheet would let rays through.
_DEEPEST_METRES = f32(0.08)
_FULL_DEPTH_RADIANS = f32(0.1)  # Between the sweep's line of sight and the ray's.
_FARTHEST_EDGE = f32(0.7)  # As a share of the return's nearness.
_ROW_GUESSES = 2048


class Surface(NamedTuple):
    image: RangeImage
    headings: NDArray[np.float32]  # (2, columns): the cosine and sine of each column's azimuth.
    row_edges: NDArray[np.float32]  # The usual sines between the rows, and at the bottom and the top.
    eye_height: np.float32


def surface_of(
    points: Points, rows: NDArray[Any], row_sines: NDArray[np.float64], eye_height: float, firing: float
) -> Surface:
    """The arguments are those of `range_image`."""
    image = range_image(points, rows.astype(np.int16), row_sines.astype(f32), eye_height, firing)
    columns = image.nearness.shape[1]
    azimuths = (np.arange(columns, dtype=f32) + f32(0.5)) * f32(2 * np.pi / columns) - f32(np.pi)
    padded = np.concatenate([2 * row_sines[:1] - row_sines[1], row_sines, 2 * row_sines[-1:] - row_sines[-2]])
    edges = ((padded[1:] + padded[:-1]) / 2).astype(f32)
    return Surface(image, np.array([np.cos(azimuths), np.sin(azimuths)]), edges, f32(eye_height))


@inlined
def make_patches(surface: Surface, cells: NDArray[np.uint32], m: Any, scratch: Any) -> None:
    """Those of up to BLOCK rising `cells`, moved by the 4x4 `m`. The first side leads left, and the second up."""
    image, (cosines, sines_of_heading) = surface.image, surface.headings
    nearness, sines, sideways = image.nearness.ravel(), image.sines.ravel(), image.sideways.ravel()
    upwards, downwards, columns = image.upwards.ravel(), image.downwards.ravel(), u32(len(cosines))
    ledges = image.ledges.ravel()
    for i in range(len(cells)):
        cell = cells[i]
        scratch[BULGE + i] = ledges[cell]
        below = u32(cell - columns) if cell >= columns else u32(cell + columns)
        above = u32(cell + columns) if cell + columns < len(sines) else below
        scratch[i], scratch[BLOCK + i], scratch[2 * BLOCK + i] = nearness[cell], sines[cell], sideways[cell]
        scratch[3 * BLOCK + i], scratch[4 * BLOCK + i] = sines[below], sines[above]
        scratch[5 * BLOCK + i], scratch[6 * BLOCK + i] = downwards[cell], upwards[cell]
        scratch[7 * BLOCK + i], scratch[8 * BLOCK + i] = (
            cosines[cell % columns],
            sines_of_heading[cell % columns],
        )

    half_column, eye_height = f32(np.pi / columns), surface.eye_height
    turn = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])
    shift = m[0, 3], m[1, 3], m[2, 3]
    for i in range(BLOCK):
        near, sine, lean = scratch[i], scratch[BLOCK + i], f32(-0.5) * scratch[2 * BLOCK + i] / scratch[i]
        under, over = (
            abs(sine - scratch[3 * BLOCK + i]) * f32(0.5),
            abs(scratch[4 * BLOCK + i] - sine) * f32(0.5),
        )
        low_out, low_up = _edge(near - scratch[5 * BLOCK + i] * under, near, sine - under)
        high_out, high_up = _edge(near + scratch[6 * BLOCK + i] * over, near, sine + over)
        out, up = (high_out + low_out) * f32(0.5), (high_up + low_up) * f32(0.5)
        rise_out, rise_up = (high_out - out) * _TALLER, (high_up - up) * _TALLER
        x, y, wide = scratch[7 * BLOCK + i], scratch[8 * BLOCK + i], out * _WIDER
        centre = _turned(turn, (out * x, out * y, up + eye_height))
        side = _turned(
            turn,
            (wide * (lean * x - half_column * y), wide * (lean * y + half_column * x), up * lean * _WIDER),
        )
        rise = _turned(turn, (rise_out * x, rise_out * y, rise_up))
        seen = centre[0] + shift[0], centre[1] + shift[1], centre[2] + shift[2]
        # It gets its depth by shearing along the sweep's line of sight, whichever way shows the rays more of it.
        per_metre = f32(1) / np.sqrt(dot(seen, seen))
        sight, left = (
            _turned(turn, (out * near * x, out * near * y, up * near)),
            _turned(turn, (-y, x, f32(0))),
        )
        aside = -dot(seen, left) * per_metre / _FULL_DEPTH_RADIANS
        shear = min(scratch[BULGE + i], _DEEPEST_METRES) * f32(0.5) * min(max(aside, f32(-1)), f32(1))
        seen, side = _plus(seen, sight, abs(shear)), _plus(side, sight, shear)
        own_out, own_up = _edge(near, near, sine)
        bulge = _turned(turn, ((own_out - out) * x, (own_out - out) * y, own_up - up))
        scratch[BULGE + i] = dot(bulge, cross(side, rise))
        scratch[CENTRE + i], scratch[CENTRE + BLOCK + i], scratch[CENTRE + 2 * BLOCK + i] = seen
        scratch[SIDE + i], scratch[SIDE + BLOCK + i], scratch[SIDE + 2 * BLOCK + i] = side
        scratch[UP + i], scratch[UP + BLOCK + i], scratch[UP + 2 * BLOCK + i] = rise


@inlined
def _plus(a: tuple[Any, ...], b: tuple[Any, ...], times: Any) -> tuple[Any, Any, Any]:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@inlined
def _edge(nearness: Any, own_nearness: Any, sine: Any) -> tuple[Any, Any]:
    """The horizontal distance and the height of the middle of a patch's lower or upper edge."""
    metres = f32(1) / max(nearness, own_nearness * _FARTHEST_EDGE)
    return metres * np.sqrt(max(f32(1) - sine * sine, f32(0))), metres * sine


@inlined
def dot(a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _turned(rows: tuple[Any, ...], vector: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    return dot(rows[0], vector), dot(rows[1], vector), dot(rows[2], vector)


@kernel
def saw_empty(surface: Surface, points: Points, to_sweep: Matrix) -> NDArray[np.bool_]:
    """Whether the sweep fired towards each of (3, N) points, and met nothing before it."""
    m, edges, empty = to_sweep.astype(f32), surface.row_edges, np.zeros(points.shape[1], np.bool_)
    seen, per_sine = surface.image.nearness, f32(_ROW_GUESSES / (edges[-1] - edges[0]))
    rows = np.searchsorted(
        edges[1:-1], edges[0] + (np.arange(_ROW_GUESSES + 1).astype(f32) + f32(0.5)) / per_sine
    )
    for i in range(len(empty)):
        a, b, c = points[0, i], points[1, i], points[2, i]
        x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
        z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3] - surface.eye_height
        nearness = f32(1) / np.sqrt(x * x + y * y + z * z)
        if edges[0] <= z * nearness <= edges[-1]:
            row = rows[u32((z * nearness - edges[0]) * per_sine)]
            empty[i] = 0 <= seen[row, u32(column_of(x, y, seen.shape[1]))] < nearness
    return empty
