"""A sweep as a picture, with a row for each laser, in which every return is a small plane patch.

A patch reaches halfway to the neighbouring firings and lasers. It leans towards those that lie on its own surface
and ignores the others, so nothing ever spans the gap between an object and its background.

Directions are a column and the sine of the elevation. Distances are kept as nearness, the inverse of the range,
which on a plane changes evenly from one direction to the next.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.angles import FINE, azimuth
from ..geometry.camera import Points
from ..plumbing.jit import inlined, kernel

f32, u32 = np.float32, np.uint32
Picture = NDArray[np.float32]  # (rows, columns)

NO_RETURN, NOT_LOOKED = f32(0), f32(-1)  # In place of a nearness.
LEVELS = 4  # Of tiles. Each level's are twice as wide and as tall as those of the one before.
TILE_COLUMNS = 4
_ROW_GUESSES = 1024

# Two returns are of one surface if the line through them is steep to the ray, or if it goes on as the line to the
# next return does, or if it is level and well below the LiDAR, as a road is.
_GRAZING_COTANGENT = f32(6)
_NOISE_METRES = f32(0.04)
_BEND_SHARE = f32(0.3)
_ROAD_SLOPE, _ROAD_BELOW_METRES = f32(0.08), f32(0.9)


class RangeImage(NamedTuple):
    nearness: Picture  # At the middle of its column.
    sines: Picture
    # How the nearness changes: by column, and by sine above and below the return.
    sideways: Picture
    upwards: Picture
    downwards: Picture
    points: NDArray[np.int32]  # Which of the sweep's points each cell holds, or is next to.
    row_guesses: NDArray[np.int16]  # For even steps of sine from `bottom` to `top`.
    # (LEVELS, tile rows, tile columns, 2): the greatest and least nearness in each tile and the eight around it.
    tiles: NDArray[np.float32]
    bottom: np.float32
    top: np.float32
    gap: np.float32  # Typical, between the sines of neighbouring lasers. The first level's tiles are as tall.
    eye_height: np.float32  # Of the place that it is seen from, above the LiDAR's origin.


def range_image(
    points: Points, rows: NDArray[Any], row_sines: NDArray[np.float64], eye_height: float, firing: float
) -> RangeImage:
    """Of (3, N) points, each in one of `rows` or in none (-1). `firing` is the radians between two in a row."""
    whole_tile = TILE_COLUMNS << (LEVELS - 1)
    columns = max(int(2 * np.pi / firing / whole_tile), 3) * whole_tile
    nominal = row_sines.astype(f32)
    gap = f32(np.median(np.diff(row_sines)))
    nearness, sines, offsets, chosen = _cells(
        points, rows.astype(np.int16), len(nominal), columns, f32(eye_height)
    )
    sideways = _centre_in_columns(nearness, sines, offsets, chosen)
    _mark_gaps(nearness, sines, nominal)
    upwards, downwards = _vertical_slopes(nearness, sines)

    bottom = min(1.5 * nominal[0] - 0.5 * nominal[1], np.quantile(sines[0, ::16], 0.02) - gap / 2)
    top = max(1.5 * nominal[-1] - 0.5 * nominal[-2], np.quantile(sines[-1, ::16], 0.98) + gap / 2)
    steps = bottom + (np.arange(_ROW_GUESSES) + 0.5) * (top - bottom) / _ROW_GUESSES
    guesses = np.searchsorted((nominal[1:] + nominal[:-1]) / 2, steps).astype(np.int16)
    tiles = _tiles(nearness, sines, sideways, upwards, downwards, f32(bottom), f32(top), gap)
    pictures = nearness, sines, sideways, upwards, downwards
    return RangeImage(*pictures, chosen, guesses, tiles, f32(bottom), f32(top), gap, f32(eye_height))


@inlined
def column_of(x: Any, y: Any, columns: int) -> Any:
    """From 0 to `columns`. Column c reaches from c to c + 1."""
    return min(max(azimuth(x, y, FINE, columns / 2) + f32(columns / 2), f32(0)), f32(columns) - f32(1e-3))


@inlined
def row_edges(sines: Picture, row: Any, column: Any) -> tuple[Any, Any]:
    """The sines between which a cell lies."""
    last, sine = u32(len(sines) - 1), sines[u32(row), column]
    below = sines[u32(row - 1), column] if row > 0 else f32(2) * sine - sines[1, column]
    above = sines[u32(row + 1), column] if row < last else f32(2) * sine - sines[u32(last - 1), column]
    return min((below + sine) * f32(0.5), sine), max((above + sine) * f32(0.5), sine)


@kernel
def _cells(
    points: Points, rows: Any, height: int, columns: int, eye_height: Any
) -> tuple[Any, Any, Any, Any]:
    """The nearest return of each cell: its nearness, sine, offset from the column's middle, and number."""
    count, xs, ys, zs = points.shape[1], points[0], points[1], points[2]
    places, inverses, rises = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    for i in range(count):
        z = zs[i] - eye_height
        inverses[i] = f32(1) / max(np.sqrt(xs[i] * xs[i] + ys[i] * ys[i] + z * z), f32(1e-3))
        places[i], rises[i] = column_of(xs[i], ys[i], columns), z * inverses[i]
    shape = (height, columns)
    nearness, sines, offsets = np.zeros(shape, f32), np.zeros(shape, f32), np.zeros(shape, f32)
    chosen = np.full(shape, -1, np.int32)
    for i in range(count):
        row, column = np.uint16(rows[i]), u32(places[i])
        if row < height and inverses[i] > nearness[row, column]:
            nearness[row, column], sines[row, column], chosen[row, column] = inverses[i], rises[i], i
            offsets[row, column] = places[i] - f32(column) - f32(0.5)
    return nearness, sines, offsets, chosen


@inlined
def _is_steep(first: Any, second: Any, radians: Any) -> Any:
    allowed = radians * _GRAZING_COTANGENT * max(first, second) + _NOISE_METRES * first * second
    return (min(first, second) > 0) & (abs(first - second) < allowed)


@inlined
def _goes_on(slope: Any, next_slope: Any) -> Any:
    return abs(slope - next_slope) < _BEND_SHARE * abs(slope)


@inlined
def _wrapped(row: Any, margin: int, into: Any) -> None:
    for column in range(len(row)):
        into[u32(column + margin)] = row[column]
    for column in range(margin):
        into[column], into[len(row) + margin + column] = row[len(row) - margin + column], row[column]


@kernel
def _centre_in_columns(nearness: Picture, sines: Picture, offsets: Picture, chosen: Any) -> Picture:
    """Fill in single missing firings, slide each return along its surface to its column's middle, and give the slope."""
    height, columns = nearness.shape
    sideways, radians = np.empty_like(nearness), f32(2 * np.pi / columns)
    near, shift, slopes = np.empty(columns + 4, f32), np.empty(columns + 4, f32), np.empty(columns + 3, f32)
    for row in range(height):
        _fill_gaps(nearness[row], sines[row], offsets[row], chosen[row], radians)
        _wrapped(nearness[row], 2, near)
        _wrapped(offsets[row], 2, shift)
        for i in range(columns + 3):
            apart = max(f32(1) + shift[i + 1] - shift[i], f32(0.5))
            slopes[i] = (
                (near[i + 1] - near[i]) / apart if min(near[i], near[i + 1]) > 0 else f32(1e9) * f32(i + 1)
            )
        centred, leaning = nearness[row], sideways[row]
        for i in range(columns):
            own, before, after = near[i + 2], slopes[i + 1], slopes[i + 2]
            is_straight = (own > 0) & (abs(before) < 1) & _goes_on(before, after)
            joins_before = _is_steep(near[i + 1], own, radians) | is_straight
            joins_after = _is_steep(near[i + 3], own, radians) | is_straight
            joins_before |= (abs(before) < 1) & _goes_on(before, slopes[i])
            joins_after |= (abs(after) < 1) & _goes_on(after, slopes[i + 3])
            total = (before if joins_before else f32(0)) + (after if joins_after else f32(0))
            slope = total * f32(0.5) if joins_before & joins_after else total
            leaning[i], centred[i] = slope, max(own - slope * shift[i + 2], own * f32(0.5))
    return sideways


@inlined
def _fill_gaps(near: Any, sines: Any, offsets: Any, chosen: Any, radians: Any) -> None:
    """A gap of a firing or two says little: lasers drop returns, and columns don't keep step with firings."""
    columns = len(near)
    for i in range(columns):
        if near[i] > 0:
            continue
        before = i - 1 if i else columns - 1
        if near[before] <= 0:
            continue
        after = (i + 1) % columns
        width = 1
        if near[after] <= 0:
            after, width = (i + 2) % columns, 2
        if near[after] <= 0:
            continue
        if _is_steep(near[before], near[after], f32(2 * (width + 1)) * radians):
            share = (f32(1) - offsets[before]) / (f32(width + 1) + offsets[after] - offsets[before])
            near[i] = near[before] + share * (near[after] - near[before])
            sines[i], chosen[i] = sines[before] + share * (sines[after] - sines[before]), chosen[before]


@kernel
def _mark_gaps(nearness: Picture, sines: Picture, nominal: Any) -> None:
    """Give empty cells a direction. Below a column's lowest return is the vehicle, or the edge of a camera's view."""
    height, columns = nearness.shape
    shifts, has_return = np.zeros(columns, f32), np.zeros(columns, np.bool_)
    for row in range(height):
        near, rises, usual = nearness[row], sines[row], nominal[row]
        for i in range(columns):
            is_return = near[i] > 0
            shifts[i] = rises[i] - usual if is_return else shifts[i] * f32(0.7)
            has_return[i] |= is_return
            rises[i] = usual + shifts[i]
            near[i] = near[i] if has_return[i] else NOT_LOOKED


@kernel
def _vertical_slopes(nearness: Picture, sines: Picture) -> tuple[Picture, Picture]:
    height, columns = nearness.shape
    # Entry r + 2 is of the line from row r to row r + 1.
    slopes, joined = np.empty((height + 3, columns), f32), np.zeros((height + 3, columns), np.bool_)
    slopes[:2], slopes[height + 1 :] = 1e9, 1e9
    for row in range(height - 1):
        lows, highs, low_sines, high_sines = nearness[row], nearness[row + 1], sines[row], sines[row + 1]
        line, joins = slopes[row + 2], joined[row + 2]
        for i in range(columns):
            low, high, apart = lows[i], highs[i], high_sines[i] - low_sines[i]
            is_line = (min(low, high) > 0) & (apart > f32(5e-4))
            low_z, high_z, run = low_sines[i] / low, high_sines[i] / high, f32(1) / high - f32(1) / low
            is_road = (abs(high_z - low_z) < _ROAD_SLOPE * run) & (max(low_z, high_z) < -_ROAD_BELOW_METRES)
            line[i] = (high - low) / apart if is_line else f32(1e9)
            joins[i] = is_line & (_is_steep(low, high, min(apart, f32(0.012))) | is_road)
    for row in range(2, height + 1):
        below, line, above, joins = slopes[row - 1], slopes[row], slopes[row + 1], joined[row]
        for i in range(columns):
            joins[i] |= (line[i] < f32(1e8)) & (_goes_on(line[i], below[i]) | _goes_on(line[i], above[i]))
    upwards, downwards = np.empty_like(nearness), np.empty_like(nearness)
    for row in range(height):
        below, above, joins_below, joins_above = (
            slopes[row + 1],
            slopes[row + 2],
            joined[row + 1],
            joined[row + 2],
        )
        up, down = upwards[row], downwards[row]
        for i in range(columns):
            up[i] = above[i] if joins_above[i] else (below[i] if joins_below[i] else f32(0))
            down[i] = below[i] if joins_below[i] else up[i]
    return upwards, downwards


@kernel
def _tiles(
    nearness: Picture,
    sines: Picture,
    sideways: Picture,
    upwards: Picture,
    downwards: Picture,
    bottom: Any,
    top: Any,
    gap: Any,
) -> NDArray[np.float32]:
    height, columns = nearness.shape
    tall, wide = int((top - bottom) / gap) + 1, columns // TILE_COLUMNS
    most, least = np.zeros((tall, wide), f32), np.full((tall, wide), np.inf, f32)
    cells = np.empty((4, columns), f32)
    lows, highs, nearest, farthest = cells[0], cells[1], cells[2], cells[3]
    for row in range(height):
        near, rises, up, down, side = nearness[row], sines[row], upwards[row], downwards[row], sideways[row]
        below, above = sines[row - 1 if row else 1], sines[row + 1 if row < height - 1 else row - 1]
        for i in range(columns):
            under, over = abs(rises[i] - below[i]) * f32(0.5), abs(above[i] - rises[i]) * f32(0.5)
            at_top, at_bottom, across = up[i] * over, -down[i] * under, abs(side[i]) * f32(0.5)
            lows[i], highs[i] = rises[i] - under, rises[i] + over
            nearest[i] = near[i] + max(at_top, at_bottom, f32(0)) + across
            farthest[i] = near[i] + min(at_top, at_bottom, f32(0)) - across if near[i] > 0 else f32(np.inf)
        for tile in range(wide):
            low, high, greatest, smallest = f32(2), f32(-2), f32(0), f32(np.inf)
            for i in range(TILE_COLUMNS):
                at = u32(tile * TILE_COLUMNS + i)
                low, high = min(low, lows[at]), max(high, highs[at])
                greatest, smallest = (
                    max(greatest, nearest[at]),
                    min(smallest, farthest[at] if near[at] else f32(0)),
                )
            for band in range(max(int((low - bottom) / gap), 0), min(int((high - bottom) / gap) + 1, tall)):
                most[u32(band), tile] = max(most[u32(band), tile], greatest)
                least[u32(band), tile] = min(least[u32(band), tile], smallest)

    tiles = np.empty((LEVELS, tall, wide, 2), f32)
    greatest_of_three, least_of_three = np.empty(wide + 2, f32), np.empty(wide + 2, f32)
    for level in range(LEVELS):
        for band in range(tall):
            under, over = max(band - 1, 0), min(band + 1, tall - 1)
            for tile in range(wide):
                greatest_of_three[tile + 1] = max(most[under, tile], most[band, tile], most[over, tile])
                least_of_three[tile + 1] = min(least[under, tile], least[band, tile], least[over, tile])
            for line in (greatest_of_three, least_of_three):
                line[0], line[wide + 1] = line[wide], line[1]
            out = tiles[level, band]
            for tile in range(wide):
                out[tile, 0] = max(
                    greatest_of_three[tile], greatest_of_three[tile + 1], greatest_of_three[tile + 2]
                )
                out[tile, 1] = min(least_of_three[tile], least_of_three[tile + 1], least_of_three[tile + 2])
        for band in range((tall + 1) // 2):
            under, over = 2 * band, min(2 * band + 1, tall - 1)
            for tile in range(wide // 2):
                left, right = u32(2 * tile), u32(2 * tile + 1)
                most[band, tile] = max(
                    most[under, left], most[under, right], most[over, left], most[over, right]
                )
                least[band, tile] = min(
                    least[under, left], least[under, right], least[over, left], least[over, right]
                )
        tall, wide = (tall + 1) // 2, wide // 2
    return tiles
