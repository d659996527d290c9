"""Between a depth map and the list of its returns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError
from ..plumbing.jit import inlined, kernel
from .bits import LANES, count_bits, prefetch, returns_mask, write_sums

Size = tuple[int, int]  # width, height

KITTI_UNITS_PER_METRE = 256
MAX_SIDE = 16_384
MAX_PIXELS = 32_000_000

_BLOCK = 16 * LANES  # Pixels
_SPARE = _BLOCK + LANES  # Room for one more block, and for the pixels after the last whole word.
_CACHE_LINE = 64  # Bytes
# For each byte, the places of its set bits, followed by those of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint32)


class Pixels(NamedTuple):
    """Returns in an image, each field (N,). Two returns may share a pixel."""

    rows: NDArray[np.uint16]
    columns: NDArray[np.uint16]
    metres: NDArray[np.float32]

    def take(self, indices: NDArray[np.intp]) -> "Pixels":
        return Pixels(self.rows.take(indices), self.columns.take(indices), self.metres.take(indices))


def check_size(size: Size, what: object) -> None:
    if isinstance(size, str) or len(size) != 2:
        raise BeamsimError(f"{what} must be (width, height), such as (640, 192), not {size!r}.")
    width, height = size
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise BeamsimError(
            f"{what}: {width}x{height} pixels is outside the limits (1 to {MAX_SIDE} a side, "
            f"{MAX_PIXELS // 10**6} megapixels). Use another size."
        )


def pixels_from_depth(depth: NDArray[Any], units_per_metre: float = KITTI_UNITS_PER_METRE) -> Pixels:
    """The positive, finite pixels of an (H, W) map, row by row. Floats are metres; integers are in units."""
    scale = 1.0 if depth.dtype.kind == "f" else 1 / units_per_metre
    values = np.ascontiguousarray(depth, np.uint16 if depth.dtype == np.uint16 else np.float32)
    return Pixels(*_find_returns(values.reshape(-1), depth.shape[1], scale))


def depth_from_pixels(
    pixels: Pixels, keep: NDArray[np.bool_] | None, source: Size, size: Size
) -> NDArray[np.float32]:
    """Draw the kept returns of a `source`-sized image at `size`, in metres. The nearest wins a pixel."""
    depth = np.zeros(size[::-1], np.float32)
    _draw(*pixels, np.ones(len(pixels.rows), bool) if keep is None else keep, *source, depth)
    return depth


def draw_units(pixels: Pixels, keep: NDArray[np.bool_] | None, size: Size) -> NDArray[np.uint16]:
    """`depth_from_pixels` in KITTI's units, without the returns that are too far for 16 bits."""
    units = np.maximum(np.rint(pixels.metres * np.float32(KITTI_UNITS_PER_METRE)), 1)
    depth, fits = np.zeros(size[::-1], np.uint16), units <= 65535
    _draw(pixels.rows, pixels.columns, units, fits if keep is None else keep & fits, *size, depth)
    return depth


def resize_depth(depth: NDArray[Any], size: Size) -> NDArray[Any]:
    """Resize a sparse (H, W) depth map to `size` (width, height), keeping its dtype.

    Returns are moved, never blended. Where several land on one pixel, the nearest wins.

    >>> beamsim.resize_depth(np.array([[0.0, 8.0], [5.0, 0.0]]), (1, 1)).tolist()
    [[5.0]]
    """
    check_size(size, "size")
    source = (depth.shape[1], depth.shape[0])
    return depth_from_pixels(pixels_from_depth(depth, 1), None, source, size).astype(depth.dtype, copy=False)


@kernel
def _find_returns(values: NDArray[Any], width: int, scale: float) -> tuple[NDArray[Any], ...]:
    """No branch depends on a single pixel, since those can't be predicted."""
    room = len(values) // 8 + _SPARE  # Enough for a LiDAR's returns.
    found, metres = np.empty(room, np.uint32), np.empty(room, np.float32)
    masks, starts = np.empty(_BLOCK // LANES, np.uint64), np.empty(_BLOCK // LANES, np.uint32)
    whole, count = len(values) // LANES * LANES, 0
    for block in range(0, whole, _BLOCK):
        if count + _SPARE > len(found):
            found, metres = _enlarged(found, len(values) + _SPARE), _enlarged(metres, len(values) + _SPARE)
        before, occupied = count, np.uint64(0)
        for start in range(block, min(block + _BLOCK, whole), LANES):
            for ahead in range(2 * _BLOCK, 2 * _BLOCK + LANES, _CACHE_LINE // values.itemsize):
                prefetch(values, start + ahead)
            mask = returns_mask(values, start)
            masks[occupied], starts[occupied] = mask, start
            occupied += np.uint64(mask != 0)
        for word in range(occupied):
            count = _append_set_bits(found, count, masks[word], starts[word])
        for i in range(before, count):  # While the block is still in the cache.
            metres[np.uint64(i)] = np.float32(values[found[np.uint64(i)]]) * np.float32(scale)
    for index in range(whole, len(values)):
        found[count], metres[count] = index, np.float32(values[index]) * np.float32(scale)
        count += 0 < values[index] < np.inf
    rows, columns = rows_and_columns(found[:count], width)
    return rows, columns, metres[:count]


@inlined
def _append_set_bits(indices: NDArray[np.uint32], count: int, mask: Any, start: int) -> int:
    """Write `start` plus the place of each set bit after the first `count` indices, and give the new count."""
    for shift in range(0, LANES, 8):  # Eight for each byte. The next byte overwrites the spare ones.
        byte = (mask >> np.uint64(shift)) & np.uint64(255)
        write_sums(indices, count, _SET_BITS[byte], np.uint32(start + shift))
        count += count_bits(byte)
    return count


@kernel
def _enlarged(values: NDArray[Any], length: int) -> NDArray[Any]:
    longer = np.empty(length, values.dtype)
    for i in range(len(values)):
        longer[i] = values[i]
    return longer


@kernel
def rows_and_columns(
    indices: NDArray[np.uint32], width: int
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """`divmod(indices, width)`, by a multiplication that vectorises."""
    rows, columns = np.empty(len(indices), np.uint16), np.empty(len(indices), np.uint16)
    for i in range(len(indices)):
        row = np.int32((np.int32(indices[i]) + 0.5) * (1.0 / width))
        rows[i] = row
        columns[i] = np.int32(indices[i]) - row * np.int32(width)
    return rows, columns


@kernel
def _draw(
    rows: NDArray[np.uint16],
    columns: NDArray[np.uint16],
    metres: NDArray[np.float32],
    keep: NDArray[np.bool_],
    source_width: int,
    source_height: int,
    depth: NDArray[Any],
) -> None:
    # A return moves to the pixel that holds its old pixel's centre.
    height, width = depth.shape
    new_row = (2 * np.arange(source_height) + 1) * height // (2 * source_height)
    new_column = (2 * np.arange(source_width) + 1) * width // (2 * source_width)
    for i in range(len(rows)):
        if keep[i]:
            row, column = new_row[rows[i]], new_column[columns[i]]
            held = np.float32(depth[row, column])
            depth[row, column] = min(metres[i], held if held > 0 else np.float32(np.inf))


@kernel
def write_at(
    image: NDArray[Any], rows: NDArray[np.uint16], columns: NDArray[np.uint16], values: NDArray[Any]
) -> None:
    for i in range(len(rows)):
        image[rows[i], columns[i]] = values[i]


@kernel
def copy_kept(
    source: NDArray[Any],
    rows: NDArray[np.uint16],
    columns: NDArray[np.uint16],
    keep: NDArray[np.bool_],
    out: NDArray[Any],
) -> None:
    # Listing the kept returns first takes no branch, and spares the memory traffic of the others.
    flags, whole = np.ascontiguousarray(keep).view(np.uint8), len(keep) // LANES * LANES
    kept, count = np.empty(len(keep) + 8, np.uint32), 0
    for start in range(0, whole, LANES):
        count = _append_set_bits(kept, count, returns_mask(flags, start), start)
    for i in range(whole, len(keep)):
        kept[count] = i
        count += keep[i]
    for index in kept[:count]:
        out[rows[index], columns[index]] = source[rows[index], columns[index]]
