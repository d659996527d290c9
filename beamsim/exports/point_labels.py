"""Files that hold one label for each point of a scan, and so must follow its points into an export."""

import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.scans import MAX_POINTS
from ..plumbing.errors import damaged
from ..plumbing.files import read_bytes
from ..recordings.recording import Recording

_MAX_BYTES = 16 * MAX_POINTS
Labels = dict[str, NDArray[Any]]  # A file's (N,) arrays. One that holds bare numbers has one, named "".


def label_paths(recording: Recording, number: int) -> dict[str, str]:
    """A scan's files of labels, by their place in an export."""
    paths = recording.label_files(number)
    if path := recording.parts.get(("labels", None), {}).get(number):
        folder = PurePosixPath(recording.scan_place(number)).parent.with_name("labels")
        return paths | {str(folder / Path(path).name): path}
    return paths


def kind_of(place: str) -> tuple[str, str]:
    """Equal for different scans' files that hold the same kind of label."""
    return str(PurePosixPath(place).parent), PurePosixPath(place).suffix.lower()


def read_labels(path: str, points: int) -> Labels:
    """An `.npz` of arrays, a `.label` of 32 bits for each point, or else a byte for each."""
    data = read_bytes(path, _MAX_BYTES)
    if path.lower().endswith(".npz"):
        labels = _unzipped(data, path)
    elif path.lower().endswith(".label"):
        if len(data) % 4:
            raise damaged(path, "cut short, part of the way through a label")
        labels = {"": np.frombuffer(data, np.uint32)}
    else:
        labels = {"": np.frombuffer(data, np.uint8)}
    for values in labels.values():
        if np.shape(values) != (points,):
            raise damaged(path, f"{np.size(values):,} labels for {points:,} points")
    return labels


def encode_labels(labels: Labels, choose: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray) -> Any:
    """The bytes of a file like the one that they were read from, with what `choose` leaves of each array."""
    chosen: dict[str, Any] = {name: choose(values) for name, values in labels.items()}
    if "" in chosen:
        return chosen[""]
    np.savez_compressed(output := io.BytesIO(), **chosen)
    return output.getvalue()


def _unzipped(data: bytes, path: str) -> Labels:
    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MAX_BYTES:
            raise ValueError("far more labels than any scan has points")
        return dict(np.load(io.BytesIO(data), allow_pickle=False))
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(path, str(error)) from error
