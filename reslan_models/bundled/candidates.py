"""The network's input: for each cell of a grid, the depths that it might have, and cues to choose by."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from beamsim.plumbing.jit import inlined, kernel

f32 = np.float32
Map = NDArray[np.float32]

FOCAL_LENGTH = 360  # Of the grid, in cells. So a cell spans 0.16 degrees, whatever the camera's resolution.
CANDIDATES, CUES = 11, 13
_SIDEWAYS_COST = f32(2)  # Of a step along a row. So the scan line straight above wins over one beside.
_FARTHEST = f32(80)  # Metres, to which a surface is continued.
_SLOPES = -0.06, 0.4  # Of the rays that training had many targets for, downwards.


class Planes(NamedTuple):
    base: Map  # (H, W) log metres, interpolated between the returns above and below.
    inputs: Map  # (CANDIDATES + CUES, H, W). The candidates come first, as log ratios to `base`.


def lay_out(returns: Map, image: np.ndarray | None, intrinsics: np.ndarray, shape: tuple[int, int]) -> Planes:
    """`returns` are (3, N) columns, rows and metres. They, the uint8 image and the intrinsics are the grid's.

    There must be a return inside the grid.
    """
    height, width = shape
    inputs = np.zeros((CANDIDATES + CUES, height, width), f32)
    candidates, cues = inputs[:CANDIDATES], inputs[CANDIDATES:]
    (above, to_above), (below, to_below) = (_nearest(returns, height, width, side) for side in (1, -1))
    above, below = np.where(above < 0, below, above), np.where(below < 0, above, below)

    base = np.empty(shape, f32)
    _along_columns(returns, above, below, float(intrinsics[1, 2]), base, candidates, cues[0])
    np.log(base, out=base)
    np.log(candidates[:6], out=candidates[:6])
    window = np.ones((5, 5), np.uint8)
    candidates[6], candidates[7] = cv2.erode(base, window), cv2.dilate(base, window)
    # The foreground with its gaps closed, through which the LiDAR saw what the camera can't.
    candidates[8] = cv2.morphologyEx(base, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    candidates[9], candidates[10] = cv2.blur(base, (9, 3)), cv2.blur(base, (49, 9))
    candidates -= base

    right = ((np.arange(width) - intrinsics[0, 2]) / intrinsics[0, 0]).astype(f32)
    down = ((np.arange(height) - intrinsics[1, 2]) / intrinsics[1, 1]).astype(f32)[:, None].clip(*_SLOPES)
    cues[1:3] = 1 - 12 / (np.stack([to_above, to_below]) + 6)
    cues[3], cues[4], cues[5] = (base - 3) * 1.5, right.clip(-1, 1), down * 10 - 0.5
    cues[6] = np.clip(np.exp(base) * down - 1, -2, 2)  # Metres below the camera, which tell the road.
    if image is not None:
        _colour_cues(image, returns, above, below, cues[7:])
    return Planes(base, inputs)


@kernel
def _nearest(returns: Map, height: int, width: int, side: int) -> tuple[NDArray[np.int32], Map]:
    """Each cell's nearest return above it (`side` 1) or below it (-1), or -1, and the distance to it."""
    nearest, distances = np.full((height, width), -1, np.int32), np.full((height, width), np.inf, f32)
    for i in range(returns.shape[1]):
        x, y = returns[0, i], returns[1, i]
        column = min(max(round(x), 0), width - 1)
        row = min(max(int(np.ceil(y) if side > 0 else np.floor(y)), 0), height - 1)
        _offer(nearest[row], distances[row], column, i, abs(row - y) + abs(column - x))
    first = 0 if side > 0 else height - 1
    for row in range(first, first + side * height, side):
        which, far = nearest[row], distances[row]
        for column in range(1, width):
            _offer(which, far, column, which[column - 1], far[column - 1] + _SIDEWAYS_COST)
        for column in range(width - 2, -1, -1):
            _offer(which, far, column, which[column + 1], far[column + 1] + _SIDEWAYS_COST)
        if row != first:
            for column in range(width):
                _offer(
                    which, far, column, nearest[row - side, column], distances[row - side, column] + f32(1)
                )
    return nearest, distances


@inlined
def _offer(nearest: NDArray[np.int32], distances: Map, column: int, index: int, distance: float) -> None:
    is_nearer = distance < distances[column]
    nearest[column] = index if is_nearer else nearest[column]
    distances[column] = distance if is_nearer else distances[column]


@kernel
def _along_columns(
    returns: Map,
    above: NDArray[np.int32],
    below: NDArray[np.int32],
    horizon: float,
    base: Map,
    candidates: Map,
    sideways: Map,
) -> None:
    """In metres: the two scan lines above and the two below, and the surface below continued in two ways."""
    height, width = base.shape
    xs, ys, metres = returns[0], returns[1], returns[2]
    for row in range(height):
        for column in range(width):
            upper, lower = above[row, column], below[row, column]
            second_upper = above[min(max(int(ys[upper] - f32(0.8)), 0), height - 1), column]
            second_lower = below[min(max(int(ys[lower] + f32(1.8)), 0), height - 1), column]
            off_upper, off_lower = abs(xs[upper] - f32(column)), abs(xs[lower] - f32(column))
            rise = ys[lower] - f32(row)
            to_upper = abs(ys[upper] - f32(row)) + _SIDEWAYS_COST * max(off_upper - f32(1.5), f32(0))
            to_lower = abs(rise) + _SIDEWAYS_COST * max(off_lower - f32(1.5), f32(0))
            # In inverse depth, a plane changes by as much from each row to the next.
            nearness = f32(1) / metres[lower]
            share = to_lower / (to_upper + to_lower + f32(1e-6))
            base[row, column] = f32(1) / (nearness + share * (f32(1) / metres[upper] - nearness))
            slope = (f32(1) / metres[second_lower] - nearness) / max(ys[second_lower] - ys[lower], f32(1))
            level_slope = nearness / max(ys[lower] - f32(horizon), f32(4))
            least = min(nearness, f32(1) / _FARTHEST)

            candidates[0, row, column], candidates[1, row, column] = metres[upper], metres[lower]
            candidates[2, row, column] = metres[second_upper]
            candidates[3, row, column] = metres[second_lower]
            candidates[4, row, column] = f32(1) / min(max(nearness - slope * rise, least), f32(2) * nearness)
            candidates[5, row, column] = f32(1) / max(nearness - level_slope * rise, least)
            sideways[row, column] = f32(1) - f32(4) / (min(off_upper, off_lower) + f32(3))


@kernel
def _colour_cues(
    image: NDArray[np.uint8], returns: Map, above: NDArray[np.int32], below: NDArray[np.int32], cues: Map
) -> None:
    """That there is an image, its colours, and how far each is from those at the returns above and below."""
    height, width = above.shape
    at_returns = np.empty((returns.shape[1], 3), f32)
    for i in range(len(at_returns)):
        row, column = (
            min(max(round(returns[1, i]), 0), height - 1),
            min(max(round(returns[0, i]), 0), width - 1),
        )
        for channel in range(3):
            at_returns[i, channel] = image[row, column, channel]
    for row in range(height):
        for column in range(width):
            red, green, blue = (
                f32(image[row, column, 0]),
                f32(image[row, column, 1]),
                f32(image[row, column, 2]),
            )
            cues[0, row, column] = 1
            cues[1, row, column] = np.sqrt(red + green + blue) * f32(0.2) - f32(3)
            cues[2, row, column] = (red - green) * f32(0.03)
            cues[3, row, column] = (blue - green) * f32(0.03)
            for cue, i in ((4, above[row, column]), (5, below[row, column])):
                change = (
                    abs(red - at_returns[i, 0]) + abs(green - at_returns[i, 1]) + abs(blue - at_returns[i, 2])
                )
                cues[cue, row, column] = f32(3) * change / (change + f32(80))
