"""The Point Cloud Library's PCD files, as leniently as PCL itself reads them."""

import re
import struct
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..geometry.trajectory import pose_from_quaternion, quaternion_of
from ..plumbing.errors import BeamsimError, damaged, naming
from ..plumbing.files import PathLike
from .fields import Rows
from .scan_format import ScanFile, check_size, scan_bytes

_PADDING = "_"
_NO_VIEWPOINT = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)  # x, y, z, then the quaternion with w first.
_DATA_LINE = re.compile(rb"(?<![^\r\n])[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r*\n|\r|\Z)", re.IGNORECASE)
_MAX_HEADER_BYTES = 1 << 16

_Fields = list[tuple[str, np.dtype[Any]]]


def read_pcd(path: PathLike) -> ScanFile:
    data = scan_bytes(path)
    start = data[:_MAX_HEADER_BYTES].tobytes()
    data_line = _DATA_LINE.search(start)
    text = start[: data_line.start() if data_line else None].decode("utf-8-sig", "replace")
    header = {
        words[0].upper(): words[1:] for line in text.splitlines() if (words := line.partition("#")[0].split())
    }
    if not header.keys() & {"VERSION", "FIELDS", "COLUMNS"}:
        raise BeamsimError(
            f"{path}: the file has no PCD header. If it is in another format, give it that format's suffix."
        )
    if not data_line:
        raise damaged(path, "cut short in its header")
    encoding, body = data_line[1].decode().lower(), data[data_line.end() :]
    if encoding not in ("ascii", "binary", "binary_compressed"):
        raise BeamsimError(
            f"{path}: the encoding DATA {encoding[:40]} is not read. Save the scan as ascii or binary."
        )
    with naming(path):
        fields, points, viewpoint = _parsed(header)
    try:
        if encoding == "ascii":
            rows = _from_ascii(path, len(start[: data_line.end()].splitlines()), fields)
        else:
            rows = (_from_binary if encoding == "binary" else _from_compressed)(body, fields, points)
    except (ValueError, RuntimeError, struct.error) as error:
        raise damaged(path, f"not a readable PCD file ({str(error).partition(';')[0][:100]})") from error
    if len(rows) != points:
        raise damaged(path, f"it holds {len(rows)} points, where its header says {points}")
    with naming(path):
        x, y, z, w, *axis = viewpoint
        pose = None if viewpoint == _NO_VIEWPOINT else pose_from_quaternion([*axis, w], [x, y, z])
    return ScanFile(rows, pose, partial(_encode, viewpoint=viewpoint))


def encode_pcd(rows: Rows, viewpoint: Matrix | None = None) -> list[Any]:
    """The bytes, in parts, of a binary PCD file with every field of `rows`."""
    if viewpoint is None:
        return _encode(rows, _NO_VIEWPOINT)
    *axis, w = quaternion_of(viewpoint)
    return _encode(rows, (*viewpoint[:3, 3], w, *axis))


def _encode(rows: Rows, viewpoint: tuple[float, ...]) -> list[Any]:
    names = rows.dtype.names or ()
    types = [_storable(rows.dtype[name].base) for name in names]
    shapes = [rows.dtype[name].shape for name in names]
    header: dict[str, Any] = {
        "VERSION": [0.7],
        "FIELDS": ["_".join(name.split()) for name in names],
        "SIZE": [type_.itemsize for type_ in types],
        "TYPE": [type_.kind.upper() for type_ in types],
        "COUNT": [np.prod(shape, dtype=int) for shape in shapes],
        "WIDTH": [len(rows)],
        "HEIGHT": [1],
        "VIEWPOINT": [np.format_float_positional(value, trim="-") for value in viewpoint],
        "POINTS": [len(rows)],
        "DATA": ["binary"],
    }
    text = "".join(f"{key} {' '.join(map(str, values))}\n" for key, values in header.items())
    packed = rows.astype(list(zip(names, types, shapes, strict=True)), order="C", copy=False)
    return [text.encode(), packed.view(np.uint8)]


def _storable(type_: np.dtype[Any]) -> np.dtype[Any]:
    """PCD is little-endian, and has neither booleans nor half floats."""
    if type_.kind not in "bfiu":
        raise BeamsimError(f"PCD has no type for fields of {type_}. Keep the scans in their own format.")
    return np.promote_types(type_, {"b": "u1", "f": "f4"}.get(type_.kind, type_)).newbyteorder("<")


def _parsed(header: dict[str, list[str]]) -> tuple[_Fields, int, tuple[float, ...]]:
    """The fields, the number of points and the viewpoint. What is left out takes PCL's default."""
    try:
        names = header.get("FIELDS") or header["COLUMNS"]
        sizes, kinds = header.get("SIZE", ["4"] * len(names)), header.get("TYPE", ["F"] * len(names))
        types = [np.dtype(f"<{kind.lower()}{int(size)}") for kind, size in zip(kinds, sizes, strict=True)]
        counts = [int(count) for count in header.get("COUNT", ["1"] * len(names))]
        if "POINTS" in header:
            points = int(header["POINTS"][0])
        else:
            points = int(header["WIDTH"][0]) * int(header.get("HEIGHT", ["1"])[0])
        viewpoint = tuple(map(float, header.get("VIEWPOINT", _NO_VIEWPOINT)))
        agrees = len(names) == len(types) == len(counts) and len(viewpoint) == 7
        is_valid = agrees and min(points, *counts) >= 0 and all(type_.kind in "fiu" for type_ in types)
    except (ValueError, TypeError, LookupError):
        is_valid = False
    if not is_valid:
        raise BeamsimError(
            "not a readable PCD header. Correct it: each of its FIELDS needs a SIZE, TYPE and COUNT, "
            "POINTS a number, and VIEWPOINT seven."
        )
    check_size(
        points, sum(counts), sum(type_.itemsize * count for type_, count in zip(types, counts, strict=True))
    )
    if repeated := [name for name in names if name != _PADDING and names.count(name) > 1]:
        raise BeamsimError(f"two of its FIELDS are named {repeated[0]}. Rename one.")
    fields = [
        (name, type_ if count == 1 else np.dtype((type_, (count,))))
        for name, type_, count in zip(names, types, counts, strict=True)
        if count
    ]
    return fields, points, viewpoint


def _without_padding(fields: _Fields) -> np.dtype[Any]:
    return np.dtype([field for field in fields if field[0] != _PADDING])


def _from_binary(body: NDArray[np.uint8], fields: _Fields, points: int) -> Rows:
    # Padding needs names that no field has. PCL fills the file's last page with zeros.
    stored = np.dtype(
        [(f" {i}" if name == _PADDING else name, type_) for i, (name, type_) in enumerate(fields)]
    )
    rows = np.frombuffer(body.data, stored, min(points, len(body) // stored.itemsize))
    return rows[list(_without_padding(fields).names or ())]


def _from_compressed(body: NDArray[np.uint8], fields: _Fields, points: int) -> Rows:
    from imagecodecs import lzf_decode

    rows = np.empty(points, _without_padding(fields))
    if not points:
        return rows
    packed_size, size = struct.unpack_from("<II", body.data)
    if size == rows.nbytes:  # PCL leaves the padding out, and other writers keep it.
        fields = [field for field in fields if field[0] != _PADDING]
    if size != points * sum(type_.itemsize for _, type_ in fields):
        raise ValueError("its size is not what its header says")
    if len(body) < 8 + packed_size:
        raise ValueError("cut short")
    packed: Any = body[8 : 8 + packed_size]
    columns, start = lzf_decode(packed, out=size), 0
    for name, type_ in fields:
        if name != _PADDING:
            rows[name] = np.frombuffer(columns, type_, points, start)
        start += points * type_.itemsize
    return rows


def _from_ascii(path: PathLike, header_lines: int, fields: _Fields) -> Rows:
    def parse(types: list[Any]) -> Rows:
        with warnings.catch_warnings(action="ignore"):  # Of blank lines.
            stored = [("", type_) for type_ in types]
            values = np.loadtxt(path, stored, skiprows=header_lines, ndmin=1, encoding="latin-1")
        return values[[f"f{i}" for i, (name, _) in enumerate(fields) if name != _PADDING]]

    dtype = _without_padding(fields)
    try:
        return parse([type_ for _, type_ in fields]).astype(dtype, copy=False)
    except ValueError:  # Scripts write whole numbers as 5.0, too.
        floats = parse([np.dtype((np.float64, type_.shape)) for _, type_ in fields])
    with np.errstate(all="ignore"):
        rows = floats.astype(dtype)
    for name, source in zip(dtype.names or (), floats.dtype.names or (), strict=True):
        if dtype[name].base.kind != "f" and (rows[name] != floats[source]).any():
            raise ValueError(f"a value of {name} doesn't fit its TYPE")
    return rows
