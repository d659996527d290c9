"""A sweep as a picture, with a row for each laser, and which neighbouring returns lie on one surface.

A direction is a column and the sine of its elevation. A distance is kept as nearness, the inverse of the range,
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

NOT_LOOKED = f32(-1)  # In place of a nearness. Where a laser fired and nothing came back, it is 0.
# The most that a sweep is taken to have seen past its top and bottom lasers, in sine: a degree. Some LiDARs have ten
# degrees between their outer lasers.
PAST_THE_EDGE = f32(0.0175)

# Two returns are of one surface if the line through them is steep to the ray, or if it goes on as the line to the
# next return does, or if it is level and well below the LiDAR, as a road is.
_GRAZING_COTANGENT = f32(2)
_NOISE_METRES = f32(0.02)
_WIDEST_RADIANS = f32(0.012)  # Lasers that are farther apart get no more leeway.
_BEND_SHARE = f32(0.3)
_ROAD_SLOPE, _ROAD_BELOW_METRES = f32(0.05), f32(0.9)
_NO_LINE = f32(1e9)
_LEDGE_METRES = f32(0.5)  # A step back by more than this is a silhouette.
_ROOF_METRES = f32(0.15), f32(5)
_ROOF_SHARE = f32(0.1)  # Of the gap to the next laser.
# No surface changes its range by more than these ratios, from firing to firing and from laser to laser.
_MOST_SIDEWAYS, _MOST_VERTICAL = f32(1.15), f32(2)


class RangeImage(NamedTuple):
    nearness: Picture  # At the middle of its column.
    sines: Picture
    # How the nearness changes along its surface: by column, and by sine above and below the return.
    sideways: Picture
    upwards: Picture
    downwards: Picture
    # The metres to a neighbouring firing of another surface: positive if that lies behind it, else negative or 0.
    ledges: Picture
    over: Picture  # How far its surface reaches above the return, in sine.
    under: Picture
    points: NDArray[np.int32]  # Which of the sweep's points each cell holds, or is next to.


def range_image(
    points: Points, rows: NDArray[np.int16], row_sines: NDArray[np.float32], eye_height: float, firing: float
) -> RangeImage:
    """Of (3, N) points, each in one of `rows` or in none (-1), as seen from `eye_height` above their origin.

    `firing` is the radians between two returns in a row.
    """
    columns = int(2 * np.pi / firing / 16) * 16  # A little wider than a firing, so that few are empty.
    nearness, sines, offsets, chosen = _cells(points, rows, len(row_sines), columns, f32(eye_height))
    sideways, ledges = _centre_in_columns(nearness, sines, offsets, chosen)
    _mark_gaps(nearness, sines, row_sines)
    upwards, downwards, joined = _vertical_slopes(nearness, sines)
    over, under = _reaches(nearness, sines, joined)
    return RangeImage(nearness, sines, sideways, upwards, downwards, ledges, over, under, chosen)


@inlined
def column_of(x: Any, y: Any, columns: int) -> Any:
    """From 0 to `columns`. Column c reaches from c to c + 1."""
    return min(max(azimuth(x, y, FINE, columns / 2) + f32(columns / 2), f32(0)), f32(columns) - f32(1e-3))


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
def _are_within(first: Any, second: Any, ratio: Any) -> Any:
    return (min(first, second) > 0) & (max(first, second) < ratio * min(first, second))


@inlined
def _is_steep(first: Any, second: Any, radians: Any) -> Any:
    allowed = radians * _GRAZING_COTANGENT * max(first, second) + _NOISE_METRES * first * second
    return (min(first, second) > 0) & (abs(first - second) < allowed)


@inlined
def _goes_on(slope: Any, next_slope: Any) -> Any:
    return (slope < _NO_LINE) & (abs(slope - next_slope) < _BEND_SHARE * abs(slope))


@inlined
def _wrapped(row: Any, margin: int, into: Any) -> None:
    for column in range(len(row)):
        into[u32(column + margin)] = row[column]
    for column in range(margin):
        into[column], into[len(row) + margin + column] = row[len(row) - margin + column], row[column]


@kernel
def _centre_in_columns(
    nearness: Picture, sines: Picture, offsets: Picture, chosen: Any
) -> tuple[Picture, Picture]:
    """Fill in missing firings, slide each return along its surface to its column's middle, and give the slope."""
    height, columns = nearness.shape
    sideways, ledges, radians = np.empty_like(nearness), np.empty_like(nearness), f32(2 * np.pi / columns)
    near, shift, slopes = np.empty(columns + 4, f32), np.empty(columns + 4, f32), np.empty(columns + 3, f32)
    for row in range(height):
        _fill_gaps(nearness[row], sines[row], offsets[row], chosen[row], radians)
        _wrapped(nearness[row], 2, near)
        _wrapped(offsets[row], 2, shift)
        for i in range(columns + 3):
            apart = max(f32(1) + shift[i + 1] - shift[i], f32(0.5))
            slopes[i] = (
                (near[i + 1] - near[i]) / apart
                if _are_within(near[i], near[i + 1], _MOST_SIDEWAYS)
                else _NO_LINE
            )
        centred, leaning, ledge = nearness[row], sideways[row], ledges[row]
        for i in range(columns):
            own, before, after = near[i + 2], slopes[i + 1], slopes[i + 2]
            is_straight = _goes_on(before, after)
            joins_before = ((before < _NO_LINE) & _is_steep(near[i + 1], own, radians)) | is_straight
            joins_after = ((after < _NO_LINE) & _is_steep(near[i + 3], own, radians)) | is_straight
            joins_before |= _goes_on(before, slopes[i])
            joins_after |= _goes_on(after, slopes[i + 3])
            total = (before if joins_before else f32(0)) + (after if joins_after else f32(0))
            slope = total * f32(0.5) if joins_before & joins_after else total
            # So that it meets the neighbours halfway, whatever the noise.
            bend = (after - before) * f32(0.25) if joins_before & joins_after else f32(0)
            leaning[i], centred[i] = slope, max(own + bend - slope * shift[i + 2], own * f32(0.5))
            to_before = f32(0) if joins_before else f32(1) / near[i + 1] - f32(1) / own
            to_after = f32(0) if joins_after else f32(1) / near[i + 3] - f32(1) / own
            behind = max(to_before, to_after)
            ledge[i] = behind if behind > _LEDGE_METRES else -max(abs(to_before), abs(to_after))
    return sideways, ledges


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
def _vertical_slopes(nearness: Picture, sines: Picture) -> tuple[Picture, Picture, NDArray[np.bool_]]:
    """Upwards and downwards; and whether each row is joined to the one below it, with a last row for the top."""
    height, columns = nearness.shape
    # Entry r + 2 is of the line from row r to row r + 1.
    slopes, joined = np.empty((height + 3, columns), f32), np.zeros((height + 3, columns), np.bool_)
    slopes[:2], slopes[height + 1 :] = _NO_LINE, _NO_LINE
    for row in range(height - 1):
        lows, highs, low_sines, high_sines = nearness[row], nearness[row + 1], sines[row], sines[row + 1]
        line, joins = slopes[row + 2], joined[row + 2]
        for i in range(columns):
            low, high, apart = lows[i], highs[i], high_sines[i] - low_sines[i]
            is_line = _are_within(low, high, _MOST_VERTICAL) & (apart > f32(5e-4))
            low_z, high_z, run = low_sines[i] / low, high_sines[i] / high, f32(1) / high - f32(1) / low
            # Two lasers put one road at slightly different heights, and a bumper's ray would slip under the step.
            is_level = abs(high_z - low_z) < _ROAD_SLOPE * run + _NOISE_METRES
            is_road = is_level & (max(low_z, high_z) < -_ROAD_BELOW_METRES)
            line[i] = (high - low) / apart if is_line else _NO_LINE
            joins[i] = is_line & (_is_steep(low, high, min(apart, _WIDEST_RADIANS)) | is_road)
    for row in range(2, height + 1):
        below, line, above, joins = slopes[row - 1], slopes[row], slopes[row + 1], joined[row]
        for i in range(columns):
            joins[i] |= _goes_on(line[i], below[i]) | _goes_on(line[i], above[i])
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
    return upwards, downwards, joined[1 : height + 2]


@kernel
def _reaches(nearness: Picture, sines: Picture, joined: NDArray[np.bool_]) -> tuple[Picture, Picture]:
    """Over and under each return. Two neighbours share the gap between them, equally but above a roof."""
    height, columns = nearness.shape
    over, under = np.empty_like(nearness), np.empty_like(nearness)
    for row in range(height - 1):
        belows, lows, highs = nearness[max(row - 1, 0)], nearness[row], nearness[row + 1]
        below_sines, low_sines, high_sines = sines[max(row - 1, 0)], sines[row], sines[row + 1]
        joins_below, joins, up, down = joined[row], joined[row + 1], over[row], under[row + 1]
        for i in range(columns):
            gap, metres = abs(high_sines[i] - low_sines[i]), f32(1) / lows[i]
            hides = ~joins[i] & (highs[i] * (metres + _LEDGE_METRES) < 1)
            # If the laser below met the same thing's front, this one skimmed its top, which is no higher.
            step, climb = metres - f32(1) / belows[i], low_sines[i] * metres - below_sines[i] / belows[i]
            is_roof = (
                ~joins_below[i] & (step > _ROOF_METRES[0]) & (step < _ROOF_METRES[1]) & (climb < gap * metres)
            )
            share = _ROOF_SHARE if hides & is_roof else f32(0.5)
            up[i], down[i] = gap * share, gap * (f32(1) - share)
    for i in range(columns):
        over[-1, i], under[0, i] = min(under[-1, i], PAST_THE_EDGE), min(over[0, i], PAST_THE_EDGE)
    return over, under
