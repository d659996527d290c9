"""Reading a scan in any format. A new format is a file with its reader, and a line in `_READERS`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..geometry.scans import Scan
from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike
from .bin import read_bin
from .feather import read_feather
from .fields import coordinate_fields, rings_of, scan_of
from .npy import read_npy
from .pcd import read_pcd
from .ply import read_ply
from .scan_format import ScanFile as ScanFile
from .scan_format import check_size

_READERS: dict[str, Callable[[PathLike], ScanFile]] = {
    ".pcd": read_pcd,
    ".pcd.bin": read_bin,
    ".bin": read_bin,
    ".ply": read_ply,
    ".npy": read_npy,
    ".feather": read_feather,
}
SCAN_SUFFIXES = tuple(_READERS)


def read_scan(path: PathLike, columns: int | None = None) -> tuple[Scan, NDArray[np.int16] | None]:
    """Read a scan as float32 (N, 4) x, y, z and intensity, and each point's ring, or None if the file has none.

    The name tells the format: `.pcd`, `.ply`, `.npy`, `.feather`, or rows of float32 in `.bin` or `.pcd.bin`.
    `columns` states the length of those rows, for a file whose values don't tell it. Points are in the file's frame,
    or in the sensor's own if the file states its pose.

    >>> points, rings = beamsim.read_scan(next(Path("demo-drives").glob("*/*/velodyne_points/data/*.bin")))
    >>> points.shape[1], rings
    (4, None)
    """
    file = read_scan_file(path, columns)
    with naming(path):
        return scan_of(file.rows, file.viewpoint), rings_of(file.rows)


def read_scan_file(path: PathLike, columns: int | None = None) -> ScanFile:
    """Every field of a scan. Only a `.bin` needs `columns`; the other formats state their own."""
    name = str(path).lower()
    reader = next((reader for suffix, reader in _READERS.items() if name.endswith(suffix)), None)
    if reader is None:
        kind = Path(path).suffix or "a name with no suffix"
        raise BeamsimError(
            f"{path}: scans are not read from {kind}. Save it as one of {', '.join(SCAN_SUFFIXES)}."
        )
    if reader is read_bin:
        return read_bin(path, columns)
    file = reader(path)
    with naming(path):
        check_size(len(file.rows), len(file.rows.dtype.names or ()), file.rows.itemsize)
        coordinate_fields(file.rows)
    if not len(file.rows):
        raise BeamsimError(f"{path}: it holds no points. Leave the file out.")
    return file
