"""Scans of bare float32 rows. Nothing in such a file states the length of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError, damaged, naming, option
from ..plumbing.files import PathLike
from ..plumbing.jit import inlined, kernel
from .columns import rows_of_table, table_of_rows
from .fields import Rows
from .scan_format import MAX_VALUES, ScanFile, check_size, scan_bytes

_COUNTS = range(3, 17)  # Those that are found unstated.
_PRIME_STEPS = (17, 67, 257, 1021, 4099, 16411)  # No count divides them, so a sample meets every column.
_NEAR_SLOPE = np.tan(np.radians(25))  # Lasers that fire together point up to 22 degrees apart.

Values = NDArray[np.float32]


def read_bin(path: PathLike, columns: int | None = None) -> ScanFile:
    if columns is not None and (not isinstance(columns, int | np.integer) or not 3 <= columns <= MAX_VALUES):
        raise BeamsimError(
            f"{option('columns')} must be a whole number from 3 to {MAX_VALUES}, not {columns!r}."
        )
    has_ring = str(path).lower().endswith(".pcd.bin")
    data = scan_bytes(path)
    values = data[: len(data) // 4 * 4].view(np.float32)
    count = columns or _count_columns(values, usual=5 if has_ring else 4)
    if columns and not _in_firing_order(values, columns):
        _check_stated(values, columns, path)
    if count is None:
        raise BeamsimError(
            f"{path}: its values don't tell how many float32 columns it has. State it with {option('columns')}, "
            "or save the scan as .npy if it holds another type."
        )
    if len(data) % (4 * count):
        if columns:
            raise BeamsimError(
                f"{path}: the file is cut short, or not {count} columns of float32. Check {option('columns')}."
            )
        raise damaged(path, f"cut short, part of the way through a point of {count} columns")
    with naming(path):
        check_size(len(values) // count, count, 4 * count)
    return ScanFile(rows_of_table(values.reshape(-1, count), has_ring and count == 5), None, _encode)


def _encode(rows: Rows) -> list[Any]:
    return [table_of_rows(rows, "<f4").reshape(-1).view(np.uint8)]


def _check_stated(values: Values, columns: int, path: PathLike) -> None:
    found = _count_by_order(values) or columns
    if columns % found and not _may_be_several_points(values, found):
        raise BeamsimError(f"{path}: it has {found} columns, not {columns}. Leave out {option('columns')}.")


def _count_columns(values: Values, usual: int) -> int | None:
    if _in_firing_order(values, usual):
        return usual
    by_order = _count_by_order(values)
    # Three columns may be half of a row, and many may be two rows, so those need the period to agree.
    count = by_order if by_order in range(4, 8) else _period(values)
    if by_order and by_order != count:
        return None
    if count is None:
        # Too few points to show a pattern. Rows of another length would put coordinates in this column.
        last = np.nan_to_num(values[usual - 1 :: usual])
        fits = (last >= 0) & (last <= 1) if usual == 4 else (last >= 0) & (last == np.rint(last))
        return usual if len(values) % usual == 0 and fits.all() else None
    if not by_order and count >= 10:  # It may be the period of the lasers, which take turns.
        return None
    if (len(values) % count and count != usual) or _may_be_several_points(values, count):
        return None
    # Other types, read as float32, give numbers of every size.
    sizes = abs(values[: len(values) // count * count].reshape(-1, count)[:4096, :2])
    return count if ((sizes > 1e7) | ((sizes > 0) & (sizes < 1e-20))).mean() < 0.02 else None


def _count_by_order(values: Values) -> int | None:
    return next((count for count in _COUNTS if _in_firing_order(values, count)), None)


def _may_be_several_points(values: Values, count: int) -> bool:
    """Where lasers that point far apart take turns, only every second or third point follows on from the last."""
    return any(
        all(_in_firing_order(values[start:], count) for start in range(part, count, part))
        for part in range(4, count)
        if count % part == 0
    )


@kernel
def _in_firing_order(values: Values, count: int) -> bool:
    """Whether rows of this length nearly all lie in about the direction of the next, as a recorded scan's do."""
    rows, step, pairs, near = len(values) // count, 1, 0, 0
    for prime in _PRIME_STEPS:
        if 64 * prime <= rows:
            step = prime
    for at in range(0, (rows - 1) * count, step * count):
        first = _next_number(values, at, count)
        second = _next_number(values, first + count, count)
        if second + count > len(values):
            break
        x, y, next_x, next_y = values[first], values[first + 1], values[second], values[second + 1]
        along, across = x * next_x + y * next_y, abs(x * next_y - y * next_x)
        if 0 < abs(along) + across < np.inf:  # Both are returns.
            pairs += 1
            near += y != 0 and across < _NEAR_SLOPE * along  # A column of zeros is no y.
    return pairs >= max(12, rows / step / 3) and near >= 0.9 * pairs


@inlined
def _next_number(values: Values, at: int, count: int) -> int:
    """The start of the row at `at`, or of one soon after it if that is a firing stored as NaN."""
    for _ in range(16):
        if at < len(values) and np.isnan(values[at]):
            at += count
    return at


@np.errstate(all="ignore")
def _period(values: Values) -> int | None:
    """For points in no order: the shortest row whose columns differ in their values as much as any row's do."""
    values = np.nan_to_num(values[: 1 << 16])
    if len(values) < 500:
        return None
    bins = np.searchsorted(np.quantile(values, np.arange(1, 16) / 16, method="lower"), values)
    scores = {}
    for count in _COUNTS:
        found = np.bincount(np.arange(len(bins)) % count * 16 + bins, minlength=16 * count).reshape(count, 16)
        expected = np.maximum(found.mean(axis=0), 1e-9)
        chi_squared, by_chance = ((found - expected) ** 2 / expected).sum(), 15 * (count - 1)
        scores[count] = chi_squared - by_chance
    best = max(scores.values())
    return next(count for count in _COUNTS if scores[count] > 0.85 * best) if best > 200 else None
