"""One shard file. HDF5 sees only Python file objects, so it takes no locks and needs none."""

import io
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ..plumbing.checksums import crc32
from ..plumbing.errors import BeamsimError
from ..plumbing.files import write_behind
from .format import check_version, damaged_shard, format_version, frame_type

_WRITE_BEHIND = 4 << 20


class PatientFile(io.FileIO):
    """Keeps a write error for later: HDF5 can crash when one reaches it while it closes a file."""

    error: OSError | None = None
    _on_its_way = 0

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0

    def check(self) -> None:
        """To be called after each frame."""
        if self.error:
            raise self.error
        if (size := os.fstat(self.fileno()).st_size) >= self._on_its_way + _WRITE_BEHIND:
            write_behind(self.fileno(), self._on_its_way)
            self._on_its_way = size


class ShardWriter:
    """Streams frames into a file, so that memory doesn't grow with the shard."""

    def __init__(self, path: Path, cast_places: Collection[int]) -> None:
        self._row_type, self._version = frame_type(cast_places), format_version(cast_places)
        self._output = PatientFile(path, "w+")
        self._file = h5py.File(self._output, "w", libver=("v108", "v108"))
        parts = [name.removesuffix("_at") for name in self._row_type.names or () if name.endswith("_at")]
        self._groups = {part: self._file.create_group(part) for part in parts}
        self._rows: list[NDArray[Any]] = []
        self._types: dict[np.dtype[Any], Any] = {}
        self._undated = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        self._undated.set_obj_track_times(False)

    def add(self, fields: dict[str, Any], parts: dict[str, NDArray[Any]]) -> None:
        row = np.zeros(1, self._row_type)
        for name, value in fields.items():
            row[name] = value
        for part, array in parts.items():
            if array.dtype not in self._types:
                self._types[array.dtype] = h5py.h5t.py_create(array.dtype)
            # The low-level calls take a fifth of the time of create_dataset, all of it under the GIL.
            kind, space = self._types[array.dtype], h5py.h5s.create_simple(array.shape)
            dataset = h5py.h5d.create(
                self._groups[part].id, b"%010d" % fields["number"], kind, space, self._undated
            )
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, array, kind)
            row[f"{part}_at"] = (
                dataset.get_offset() or 0,
                array.nbytes,
                crc32(array.reshape(-1).view(np.uint8)),
            )
        self._rows.append(row)
        self._output.check()

    def finish(self, header: dict[str, Any]) -> None:
        tables = {
            "frames": np.concatenate(self._rows, dtype=self._row_type),
            "header": np.array([json.dumps(header).encode()]),
        }
        for name, data in tables.items():
            self._file.create_dataset(name, data=data).attrs["crc32"] = crc32(data.view(np.uint8))
        self._file.attrs["format_version"] = self._version
        self._file.close()
        self._output.check()
        self._output.close()

    def close(self) -> None:
        self._file.close()
        self._output.close()


def read_dataset(path: Path, name: str) -> NDArray[Any]:
    """The shard's `frames` table or its `header`."""
    try:
        with path.open("rb", buffering=0) as raw, h5py.File(raw, "r") as file:
            check_version(file.attrs["format_version"], path)
            data, checksum = file[name][...], file[name].attrs["crc32"]
    except BeamsimError:
        raise
    except FileNotFoundError:
        raise damaged_shard(path, "missing") from None
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise damaged_shard(path, f"unreadable ({error})") from error
    if crc32(data.view(np.uint8)) != checksum:
        raise damaged_shard(path, "damaged (a checksum is wrong)")
    return data


def read_part(path: Path, place: NDArray[np.int64]) -> NDArray[np.uint8]:
    """The bytes at one of a frame's `_at` columns, checked against their checksum."""
    offset, length, checksum = place.tolist()
    data = np.empty(length, np.uint8)
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            whole = file.readinto(data.data) == length
    except FileNotFoundError:
        raise damaged_shard(path, "missing") from None
    if not whole or crc32(data) != checksum:
        raise damaged_shard(path, "damaged (a checksum is wrong)")
    return data
