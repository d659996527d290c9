"""Scans that `numpy.save` wrote: a structured array, or a table with a row or a column for each point."""

import io
import math
from functools import partial
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError, damaged, naming
from ..plumbing.files import PathLike
from .columns import rows_of_table, table_of_rows
from .fields import Rows
from .scan_format import ScanFile, check_size, scan_bytes

_COLUMNS = range(3, 33)  # A wider table is a depth map or a range image.


def read_npy(path: PathLike) -> ScanFile:
    array = read_array(path)
    if array.dtype.names:
        return ScanFile(array.reshape(-1), None, _encode)
    is_transposed = array.ndim == 2 and array.shape[1] not in _COLUMNS
    table = array.T if is_transposed else array
    if array.dtype.kind != "f" or table.ndim not in (2, 3) or table.shape[-1] not in _COLUMNS:
        raise BeamsimError(
            f"{path}: an array of {array.dtype} {array.shape} is not a scan. "
            "Save floats of shape (N, 3) or wider: x, y, z in metres, then intensity."
        )
    rows = rows_of_table(table.reshape(-1, table.shape[-1]))
    return ScanFile(rows, None, partial(_encode_table, dtype=array.dtype, is_transposed=is_transposed))


def read_array(path: PathLike) -> NDArray[Any]:
    """Any array of a .npy file, within the limits of a scan, and never unpickled."""
    data = scan_bytes(path)
    start = data[: 1 << 14].tobytes()
    if not start.startswith(npy.MAGIC_PREFIX):
        raise BeamsimError(f"{path}: the file is not in NumPy's .npy format. Save one array with numpy.save.")
    header = io.BytesIO(start)
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read(header)
    except (ValueError, SyntaxError, TypeError, TokenError) as error:
        raise damaged(path, "its header is unreadable") from error
    if dtype.hasobject:
        raise BeamsimError(
            f"{path}: it holds pickled objects, which could run code. Save an array of numbers."
        )
    size = math.prod(shape)
    with naming(path):
        check_size(max(shape, default=0), len(dtype.names or ()), dtype.itemsize)
    if min(shape, default=0) < 0 or len(data) < header.tell() + size * dtype.itemsize:
        raise damaged(path, "cut short")
    return np.ndarray(shape, dtype, data.data, header.tell(), order="F" if is_fortran else "C")


def _encode(array: NDArray[Any]) -> list[Any]:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return [file.getbuffer()]


def _encode_table(rows: Rows, dtype: Any, is_transposed: bool) -> list[Any]:
    table = table_of_rows(rows, dtype)
    return _encode(table.T if is_transposed else table)
