"""Arrow's Feather files: tables, and scans with a column for each field."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError, damaged, naming
from ..plumbing.extras import import_extra
from ..plumbing.files import PathLike
from .fields import Rows
from .scan_format import ScanFile, check_size, scan_bytes


def read_feather(path: PathLike) -> ScanFile:
    table, types = _table(path), _arrow().types
    for field in table.schema:
        if not (
            types.is_integer(field.type) or types.is_floating(field.type) or types.is_boolean(field.type)
        ):
            raise BeamsimError(f"{path}: its column {field.name!r} holds no numbers. Name a scan's file.")
    with naming(path):
        check_size(table.num_rows, table.num_columns, table.nbytes // max(table.num_rows, 1))
    columns = {name: _values(column) for name, column in zip(table.column_names, table.columns, strict=True)}
    rows = np.empty(table.num_rows, [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        rows[name] = values
    return ScanFile(rows, None, partial(_encode, metadata=table.schema.metadata))


def read_columns(path: PathLike, names: Sequence[str]) -> list[NDArray[Any]]:
    table = _table(path)
    if lacking := [name for name in names if name not in table.column_names]:
        raise damaged(path, f"it has no column {lacking[0]}")
    return [_values(table[name]) for name in names]


def with_columns(path: PathLike, columns: dict[str, NDArray[Any]]) -> bytes:
    """The bytes of the same table, with other values in these columns."""
    table, arrow = _table(path), _arrow()
    for name, values in columns.items():
        field = table.schema.field(name)
        table = table.set_column(table.column_names.index(name), field, arrow.array(values, field.type))
    return bytes(_encoded(table))


def _table(path: PathLike) -> Any:
    arrow = _arrow()
    data = arrow.py_buffer(scan_bytes(path))
    try:
        # Frames are read side by side already, and in forks, where a parent's threads are gone.
        return arrow.feather.read_table(arrow.BufferReader(data), use_threads=False)
    except (arrow.ArrowException, OSError) as error:
        raise damaged(path, "cut short, or not a Feather file") from error


def _values(column: Any) -> NDArray[Any]:
    return column.combine_chunks().to_numpy(zero_copy_only=False)


def _encode(rows: Rows, metadata: Any) -> list[Any]:
    columns = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
    return [_encoded(_arrow().table(columns, metadata=metadata))]


def _encoded(table: Any) -> Any:
    stream = _arrow().BufferOutputStream()
    _arrow().feather.write_feather(table, stream)
    return stream.getvalue()


def _arrow() -> Any:
    import_extra("pyarrow.feather", "argoverse", "Reading a Feather file")
    return import_extra("pyarrow", "argoverse", "Reading a Feather file")
