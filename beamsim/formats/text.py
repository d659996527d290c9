"""The small text files beside the data: calibration and navigation records."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, checked_intrinsics
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike, read_bytes

_MAX_BYTES = 32 << 20


def read_text(path: PathLike) -> str:
    try:
        return read_bytes(path, _MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BeamsimError(
            f"{Path(path)}: the file is not UTF-8 text. Restore it, or save it as UTF-8."
        ) from None


def parse_numbers(text: str, count: int | tuple[int, ...], where: object) -> NDArray[np.float64]:
    """`count` finite numbers (or one of several counts), separated by white space, commas or semicolons."""
    counts = count if isinstance(count, tuple) else (count,)
    try:
        numbers = np.array(text.replace(",", " ").replace(";", " ").split(maxsplit=max(counts)), np.float64)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) not in counts or not (abs(numbers) < 1e12).all():
        expected = " or ".join(map(str, counts))
        raise BeamsimError(
            f"{where}: expected {expected} numbers, found {text.strip()[:40]!r}. Restore or correct the file."
        )
    return numbers


def read_intrinsics(source: Any) -> Matrix:
    """3x3 intrinsics from a matrix or `fx fy cx cy`, given as numbers or as the path of a text file."""
    is_file = isinstance(source, str | os.PathLike)
    numbers = parse_numbers(read_text(source), (9, 4), source) if is_file else np.ravel(source)
    if len(numbers) == 4:
        fx, fy, cx, cy = numbers
        numbers = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    return checked_intrinsics(
        numbers.reshape(3, 3) if len(numbers) == 9 else numbers,
        f"{source}: intrinsics" if is_file else "intrinsics",
    )
