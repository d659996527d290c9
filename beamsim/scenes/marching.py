"""Following rays through one sweep's range image.

Seen from the sweep, a ray is a line across the image along which the nearness changes. It strides over tiles that it
is wholly in front of or behind, and otherwise goes from patch to patch.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, Points
from ..plumbing.jit import inlined, kernel
from .range_image import LEVELS, NO_RETURN, TILE_COLUMNS, RangeImage, column_of, row_edges

f32, u32 = np.float32, np.uint32
Metres = NDArray[np.float32]

# A patch is as thick as this, so that no ray slips between two that noise has set apart.
_THICKNESS_METRES, _THICKNESS_SHARE = f32(0.08), f32(0.004)
_AGREEMENT_METRES, _AGREEMENT_SHARE = f32(0.12), f32(0.008)
_NEAREST_METRES = f32(0.2)  # To the sweep's eye, where directions lose their meaning.
_MOST_STEPS = 4000
_FAR = f32(1e9)


class Rays(NamedTuple):
    origins: Points  # (3, N)
    directions: Points  # (3, N), of length 1.


class Marched(NamedTuple):
    ends: Metres  # Where each ray met a patch; infinite if it met none.
    points: NDArray[np.int32]  # That patch's return; -1 if it met none, or met it from behind.
    clear: Metres  # Up to here the sweep saw that the ray's way is empty.


@inlined
def _ray(image: RangeImage, m: Any, rays: Rays, i: Any) -> tuple[Any, ...]:
    """Ray i's origin and direction, as seen from the image's eye."""
    x, y, z = rays.origins[0, i], rays.origins[1, i], rays.origins[2, i]
    a, b, c = rays.directions[0, i], rays.directions[1, i], rays.directions[2, i]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] - image.eye_height,
        m[0, 0] * a + m[0, 1] * b + m[0, 2] * c,
        m[1, 0] * a + m[1, 1] * b + m[1, 2] * c,
        m[2, 0] * a + m[2, 1] * b + m[2, 2] * c,
    )


@inlined
def _place(ray: tuple[Any, ...], metres: Any, columns: int) -> tuple[Any, ...]:
    """The column, sine and nearness of the ray's point at `metres`, how each changes with a stride, and `receding`.

    A stride is a length along the ray, foreshortened so that all three change evenly: see `_length`.
    """
    x, y, z = ray[0] + metres * ray[3], ray[1] + metres * ray[4], ray[2] + metres * ray[5]
    flat = max(x * x + y * y, f32(1e-6))
    nearness = f32(1) / np.sqrt(flat + z * z)
    sine, receding = z * nearness, (x * ray[3] + y * ray[4] + z * ray[5]) * nearness * nearness
    turning = (x * ray[4] - y * ray[3]) / flat * f32(columns / (2 * np.pi))
    rising = ray[5] * nearness - sine * receding
    return column_of(x, y, columns), sine, nearness, turning, rising, receding


@inlined
def _length(stride: Any, receding: Any) -> Any:
    left = f32(1) - stride * receding
    return stride / left if left > f32(1e-6) else _FAR


@inlined
def _row_at(image: RangeImage, sine: Any, column: Any) -> tuple[Any, Any, Any]:
    """The row of a direction between `bottom` and `top`, and the sines of its edges."""
    guesses, last = image.row_guesses, len(image.sines) - 1
    row = np.int64(
        guesses[
            min(
                u32((sine - image.bottom) / (image.top - image.bottom) * f32(len(guesses))),
                u32(len(guesses) - 1),
            )
        ]
    )
    low, high = row_edges(image.sines, row, column)
    while sine > high and row < last:
        row += 1
        low, high = row_edges(image.sines, row, column)
    while sine < low and row > 0:
        row -= 1
        low, high = row_edges(image.sines, row, column)
    return u32(row), low, high


@inlined
def _patch(image: RangeImage, row: Any, column: Any, place: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    """How much nearer than a patch a place is, how fast a stride closes that lead, and how much the patch leans."""
    across, sine, nearness, turning, rising, receding = place
    rise, sideways = sine - image.sines[row, column], image.sideways[row, column]
    vertical = image.upwards[row, column] if rise > 0 else image.downwards[row, column]
    surface = image.nearness[row, column] + sideways * (across - f32(column) - f32(0.5)) + vertical * rise
    closing = nearness * receding + sideways * turning + vertical * rising
    return nearness - surface, closing, abs(sideways) + abs(vertical) * image.gap


@inlined
def _strides_out(value: Any, rate: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The strides, back and on, at which `value` leaves the span from `low` to `high`."""
    per_unit = f32(1) / (rate if abs(rate) > f32(1e-12) else f32(1e-12))
    first, second = (low - value) * per_unit, (high - value) * per_unit
    return min(first, second), max(first, second)


@kernel
def march(
    image: RangeImage, to_image: Matrix, rays: Rays, starts: Metres, stops: Metres, from_vehicle: bool
) -> Marched:
    """Follow each ray from its start to its stop. `to_image` takes rays into the sweep's frame.

    A ray `from_vehicle` may begin outside the sweep's view, and counts as clear if it enters the view in the open.
    """
    count, m, columns = len(starts), to_image.astype(f32), image.nearness.shape[1]
    ends, points, clear = (
        np.full(count, np.inf, f32),
        np.full(count, -1, np.int32),
        np.full(count, np.inf, f32),
    )
    tiles, bottom, top, gap = image.tiles, image.bottom, image.top, image.gap
    for i in range(count):
        ray, metres, stop = _ray(image, m, rays, i), starts[i], stops[i]
        doubt, before, was_open, has_entered = f32(np.inf), metres, False, not from_vehicle
        for _ in range(_MOST_STEPS):
            place = _place(ray, min(metres, stop), columns)
            across, sine, nearness, turning, rising, receding = place
            per_tile = f32(1) / max(abs(turning) * f32(1 / TILE_COLUMNS), abs(rising) / gap, f32(1e-9))
            longest = (
                f32(0.4) / nearness if receding < f32(0.7) * nearness else _FAR
            )  # Strides hold for a small turn.
            is_open, is_seen = False, False

            if nearness * _NEAREST_METRES > 1:
                receding, longest, stride, is_open, is_seen = f32(0), _FAR, _NEAREST_METRES, True, True
            elif sine >= top or sine <= bottom:
                if (sine >= top and ray[5] >= top >= 0) or (sine <= bottom and ray[5] <= bottom <= 0):
                    doubt = min(doubt, before)
                    break
                stride = (max(sine - top, bottom - sine) + f32(0.2) * gap) / max(abs(rising), f32(1e-9))
            else:
                band, tile = u32((sine - bottom) / gap), u32(across) // u32(TILE_COLUMNS)
                stride = f32(0)
                for level in range(LEVELS):
                    most, least = (
                        tiles[level, band >> level, tile >> level, 0],
                        tiles[level, band >> level, tile >> level, 1],
                    )
                    if level == 0:
                        is_open = is_seen = nearness > most and least < np.inf
                    lead = nearness - most if nearness > most else least * f32(0.93) - nearness
                    if lead <= 0:
                        break
                    closing = nearness * (receding if nearness > most else -receding)
                    stride = max(
                        stride, min(per_tile * f32(1 << level), lead / closing if closing > 0 else _FAR)
                    )
                if stride < f32(0.25) * per_tile:
                    column = u32(across)
                    row, low, high = _row_at(image, sine, column)
                    back, stride = _strides_out(across, turning, f32(column), f32(column + 1))
                    if low <= sine <= high:
                        back_up, on_up = _strides_out(sine, rising, low, high)
                        back, stride = max(back, back_up), min(stride, on_up)
                    else:
                        stride = min(stride, f32(0.3) * per_tile)
                    surface = image.nearness[row, column] if low <= sine <= high else f32(-1)
                    is_open = is_seen = surface >= NO_RETURN
                    if surface > 0:
                        lead, closing, lean = _patch(image, row, column, place)
                        thickness = (
                            surface * (surface * _THICKNESS_METRES + _THICKNESS_SHARE) + f32(0.25) * lean
                        )
                        meeting = lead / closing if closing != 0 else _FAR
                        is_open = lead > 0
                        if lead > 0 and closing > 0 and meeting <= min(stride, longest):
                            ends[i], points[i] = (
                                metres + _length(meeting, receding),
                                image.points[row, column],
                            )
                            break
                        if -thickness < lead <= 0 and (was_open or closing > 0):
                            retreat = max(meeting, back - f32(0.25) * per_tile) if closing > 0 else f32(0)
                            ends[i], points[i] = (
                                metres + _length(retreat, receding),
                                image.points[row, column],
                            )
                            break
                        if lead <= 0 and closing < 0 and meeting <= min(stride, longest):
                            ends[i], doubt = metres + _length(meeting, receding), min(doubt, before)
                            break
                    stride += f32(0.005) * per_tile

            if not is_open:
                doubt = min(doubt, before)
            if is_seen and not has_entered and nearness * _NEAREST_METRES <= 1:
                has_entered, doubt = True, f32(np.inf) if is_open else doubt
            has_entered |= bool(bottom < sine < top and not is_seen and least_is_surface(image, sine, across))
            if metres >= stop:
                break
            before, was_open = metres, is_open
            metres = min(metres + max(_length(min(stride, longest), receding), f32(1e-4)), stop)
        if not starts[i] - f32(0.5) < ends[i] <= stop or ends[i] <= 0:
            ends[i], points[i] = np.inf, -1
        clear[i] = min(doubt, ends[i], stop)
    return Marched(ends, points, clear)


@inlined
def least_is_surface(image: RangeImage, sine: Any, across: Any) -> Any:
    return image.tiles[0, u32((sine - image.bottom) / image.gap), u32(across) // u32(TILE_COLUMNS), 0] > 0


@kernel
def probe(
    image: RangeImage, to_image: Matrix, rays: Rays, ranges: Metres
) -> tuple[Metres, NDArray[np.bool_]]:
    """Of each ray's point at its range: where a sweep puts that surface, or NaN, and whether it saw through it."""
    count, m, (height, columns) = len(ranges), to_image.astype(f32), image.nearness.shape
    found, seen_through = np.full(count, np.nan, f32), np.zeros(count, np.bool_)
    for i in range(count):
        place = _place(_ray(image, m, rays, i), ranges[i], columns)
        across, sine, nearness, _, _, receding = place
        if not image.bottom < sine < image.top:
            continue
        column = u32(across)
        row, low, high = _row_at(image, sine, column)
        if image.nearness[row, column] <= 0 or not low <= sine <= high:
            continue
        lead, closing, lean = _patch(image, row, column, place)
        tolerance = nearness * (nearness * _AGREEMENT_METRES + _AGREEMENT_SHARE) + f32(0.5) * lean
        if abs(lead) < tolerance:
            shift = _length(lead / closing, receding) if closing > 0 else _FAR
            found[i] = ranges[i] + (shift if abs(shift) < f32(0.3) + f32(0.05) * ranges[i] else f32(0))
        elif lead > 0:
            # Beside an edge, the neighbouring return may be of the very surface.
            other = u32(min(row + 1, height - 1) if sine > image.sines[row, column] else max(row - 1, 0))
            left, right = u32((column + columns - 1) % columns), u32((column + 1) % columns)
            around = max(image.nearness[other, column], image.nearness[row, left], image.nearness[row, right])
            seen_through[i] = nearness - around > tolerance
    return found, seen_through
