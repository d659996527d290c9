"""What every scan format's reader gives, and the limits that they share."""

import io
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..geometry.scans import MAX_POINTS
from ..plumbing.errors import BeamsimError, damaged
from ..plumbing.files import PathLike, opened
from .fields import Rows

MAX_SCAN_BYTES = 512 << 20
MAX_VALUES = 256  # For each point.


class ScanFile(NamedTuple):
    rows: Rows  # Every field and value, as the file holds them.
    viewpoint: Matrix | None  # The sensor's pose in the rows' frame; None if they are in its own.
    encode: Callable[[Rows], list[Any]]  # The bytes, in parts, of a file like this one that holds other rows.
    places: NDArray[np.intp] | None = None  # Of the rows in a file that holds other LiDARs' returns too.


def check_size(points: int, values: int, row_bytes: int) -> None:
    if points > MAX_POINTS or values > MAX_VALUES or points * row_bytes > MAX_SCAN_BYTES:
        raise BeamsimError(
            f"the scan is past the limit of {MAX_POINTS:,} points, {MAX_VALUES} values for each, or "
            f"{MAX_SCAN_BYTES >> 20} MiB. Save each sweep in a file of its own."
        )


def scan_bytes(path: PathLike, count: int = MAX_SCAN_BYTES) -> NDArray[np.uint8]:
    """A file's first `count` bytes, in memory that its rows can share."""
    with opened(path, MAX_SCAN_BYTES) as raw, io.BufferedReader(raw) as file:
        data = np.empty(min(count, os.fstat(file.fileno()).st_size), np.uint8)
        data = data[: file.readinto(data.data)]
    if not len(data):
        raise damaged(path, "empty file")
    return data
