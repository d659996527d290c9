"""What a sweep saw, as a small flat patch for each cell of its range image, and where it looked.

A patch reaches halfway to the neighbouring firings and lasers. It leans towards those that lie on its own surface
and ignores the others, so nothing ever spans the gap between an object and its background.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, Points
from ..plumbing.jit import inlined, kernel
from .range_image import PAST_THE_EDGE, RangeImage, column_of, range_image

f32, u32 = np.float32, np.uint32
Vector = tuple[Any, Any, Any]

# Patches are made a block at a time, in scratch space that stays in the fastest cache. It has a row of BLOCK values
# for each of a patch's numbers, so that loops over a block vectorise: the centre, half of each side, and the bulge,
# which is how far the return itself lies off the flat patch, times the normal's length.
BLOCK = 128
CENTRE, SIDE, UP, BULGE, PATCH_END = (row * BLOCK for row in (0, 3, 6, 9, 10))
# Until then, the same rows hold what the range image says of each cell.
_NEARNESS, _SINE, _SIDEWAYS, _UNDER, _OVER, _DOWNWARDS, _UPWARDS, _X, _Y, _LEDGE = range(0, PATCH_END, BLOCK)

# Patches overlap a little, so that no ray slips between two that noise has set apart.
_WIDER, _TALLER = f32(1.25), f32(1.12)
_SILHOUETTE_WIDTH = f32(0.9)  # The nearer of two returns takes a cell, which has widened the thing already.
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
    half_gaps = np.diff(row_sines) / 2
    below, above = np.minimum(half_gaps[[0, -1]], PAST_THE_EDGE)
    edges = np.array([row_sines[0] - below, *(row_sines[:-1] + half_gaps), row_sines[-1] + above], f32)
    return Surface(image, np.array([np.cos(azimuths), np.sin(azimuths)]), edges, f32(eye_height))


@inlined
def make_patches(surface: Surface, cells: NDArray[np.uint32], m: Any, scratch: Any) -> None:
    """Those of up to BLOCK rising `cells`, moved by the 4x4 `m`. The first side leads left, and the second up."""
    image, (cosines, sines_of_heading) = surface.image, surface.headings
    nearness, sines, sideways = image.nearness.ravel(), image.sines.ravel(), image.sideways.ravel()
    upwards, downwards, ledges = image.upwards.ravel(), image.downwards.ravel(), image.ledges.ravel()
    overs, unders, columns = image.over.ravel(), image.under.ravel(), u32(len(cosines))
    for i in range(len(cells)):
        cell, column = cells[i], cells[i] % columns
        scratch[_NEARNESS + i], scratch[_SINE + i] = nearness[cell], sines[cell]
        scratch[_SIDEWAYS + i], scratch[_LEDGE + i] = sideways[cell], ledges[cell]
        scratch[_UNDER + i], scratch[_OVER + i] = unders[cell], overs[cell]
        scratch[_DOWNWARDS + i], scratch[_UPWARDS + i] = downwards[cell], upwards[cell]
        scratch[_X + i], scratch[_Y + i] = cosines[column], sines_of_heading[column]

    half_column, eye_height = f32(np.pi / columns), surface.eye_height
    turn = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])
    upward, shift = (m[0, 2], m[1, 2], m[2, 2]), (m[0, 3], m[1, 3], m[2, 3])
    for i in range(BLOCK):
        # Within the column's upright plane, "out" being the horizontal distance.
        near, sine = scratch[_NEARNESS + i], scratch[_SINE + i]
        under, over = scratch[_UNDER + i], scratch[_OVER + i]
        own_out, own_up = _place(near, near, sine)
        low_out, low_up = _place(near - scratch[_DOWNWARDS + i] * under, near, sine - under)
        high_out, high_up = _place(near + scratch[_UPWARDS + i] * over, near, sine + over)
        out, up = (high_out + low_out) * f32(0.5), (high_up + low_up) * f32(0.5)

        # In the rays' frame.
        x, y, ledge = scratch[_X + i], scratch[_Y + i], scratch[_LEDGE + i]
        outward, left = _turned(turn, (x, y, f32(0))), _turned(turn, (-y, x, f32(0)))
        sight = _mixed(outward, own_out * near, upward, own_up * near)
        centre = _mixed(_mixed(outward, out, upward, up + eye_height), f32(1), shift, f32(1))
        rise = _mixed(outward, (high_out - out) * _TALLER, upward, (high_up - up) * _TALLER)
        width = _SILHOUETTE_WIDTH if ledge > 0 else _WIDER
        lean = f32(-0.5) * scratch[_SIDEWAYS + i] / (near * near)

        # It gets its depth by shearing along the sweep's line of sight, whichever way shows the rays more of it.
        aside = -dot(centre, left) / (np.sqrt(dot(centre, centre)) * _FULL_DEPTH_RADIANS)
        shear = min(abs(ledge), _DEEPEST_METRES) * f32(0.5) * min(max(aside, f32(-1)), f32(1))
        centre = _mixed(centre, f32(1), sight, abs(shear))
        side = _mixed(left, out * half_column * width, sight, lean * width + shear)
        scratch[BULGE + i] = dot(_mixed(outward, own_out - out, upward, own_up - up), cross(side, rise))
        scratch[CENTRE + i], scratch[CENTRE + BLOCK + i], scratch[CENTRE + 2 * BLOCK + i] = centre
        scratch[SIDE + i], scratch[SIDE + BLOCK + i], scratch[SIDE + 2 * BLOCK + i] = side
        scratch[UP + i], scratch[UP + BLOCK + i], scratch[UP + 2 * BLOCK + i] = rise


@inlined
def _mixed(a: Vector, times_a: Any, b: Vector, times_b: Any) -> Vector:
    return a[0] * times_a + b[0] * times_b, a[1] * times_a + b[1] * times_b, a[2] * times_a + b[2] * times_b


@inlined
def _place(nearness: Any, own_nearness: Any, sine: Any) -> tuple[Any, Any]:
    """The horizontal distance and the height of a point of a return's surface."""
    metres = f32(1) / max(nearness, own_nearness * _FARTHEST_EDGE)
    return metres * np.sqrt(max(f32(1) - sine * sine, f32(0))), metres * sine


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _turned(rows: tuple[Vector, Vector, Vector], vector: Vector) -> Vector:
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
