"""Shards as dense HDF5 arrays: `file["sparse16"][i]`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from imagecodecs import zlibng_encode
from numpy.typing import NDArray

from ..geometry.pixels import Size
from ..plumbing.files import atomic_path
from ..plumbing.outputs import claim_file
from ..plumbing.pool import in_order
from ..shards.frame import Frame
from ..shards.hdf5 import PatientFile
from ..shards.reader import Shards
from ..variants import Variant
from .record import is_done
from .trees import Outcome, Run

SUFFIXES = (".h5", ".hdf5")
_TARGET_ARRAYS = {"annotated": "target", "fused": "fused_target"}


def write_arrays(
    path: Path,
    shards: Shards,
    variants: Sequence[Variant],
    record: dict[str, Any],
    run: Run,
) -> Outcome:
    """The file appears whole or not at all. A frame that fails is an error, since a gap would shift the rest."""
    with claim_file(path, overwrite=True):  # What the file says of itself decides.
        if path.exists() and is_done(path, _read_record(path), record, run.overwrite):
            return Outcome([path], [path], len(shards), {}, [], {})
        with atomic_path(path) as partial_path, PatientFile(partial_path, "w+") as output:
            with h5py.File(output, "w") as file:
                _describe(file, shards, record)
                arrays, size = _create_arrays(file, shards, variants, record["images"])
                encode = partial(
                    _chunks, variants=variants, method=record["method"], names=set(arrays), size=size
                )
                with in_order(encode, shards, run.workers) as frames:
                    for index, chunks in enumerate(frames):
                        for name, chunk in chunks.items():
                            arrays[name].id.write_direct_chunk((index, 0, 0, 0)[: arrays[name].ndim], chunk)
                        output.check()
                        if run.progress:
                            run.progress(index + 1, len(shards))
            output.check()
    return Outcome([path], [], len(shards), {}, [], {})


def _describe(file: h5py.File, shards: Shards, record: dict[str, Any]) -> None:
    file.attrs["method"], file.attrs["beamsim_export"] = record["method"], json.dumps(record)
    records = shards.records
    for name in ("id", "subset", "target_kind"):
        texts = [getattr(record, name) or "" for record in records]
        file.create_dataset(name, data=texts, dtype=h5py.string_dtype())
    file["synthetic"] = [record.synthetic for record in records]
    file["size"] = [frame.size for frame in shards]
    file["intrinsics"] = [frame.intrinsics for frame in shards]


def _create_arrays(
    file: h5py.File, shards: Shards, variants: Sequence[Variant], images: bool
) -> tuple[dict[str, h5py.Dataset], Size]:
    width, height = file["size"][...].max(axis=0).tolist()

    def create(name: str, *extra: int, **options: Any) -> h5py.Dataset:
        shape = (height, width, *extra)
        return file.create_dataset(name, (len(shards), *shape), chunks=(1, *shape), **options)

    names = [variant.label for variant in variants]
    kinds = {record.target_kind for record in shards.records}
    names += [name for kind, name in _TARGET_ARRAYS.items() if kind in kinds]
    arrays = {name: create(name, dtype="<f4", compression="gzip", compression_opts=1) for name in names}
    for array in arrays.values():
        array.attrs["unit"] = "metres"
    for variant in variants:
        arrays[variant.label].attrs["variant"] = variant.name
    if images and any(record.has_image for record in shards.records):
        # gzip would save a seventh, and read seven times slower.
        arrays["image"] = create("image", 3, dtype="u1")
    return arrays, (width, height)


def _chunks(
    frame: Frame, variants: Sequence[Variant], method: str, names: set[str], size: Size
) -> dict[str, Any]:
    """Each array's chunk as the file stores it. HDF5 would compress under the GIL, and more slowly."""

    def compressed(depth: NDArray[Any]) -> Any:
        padded: Any = _padded(depth, size)
        return zlibng_encode(padded, level=2)

    chunks = {variant.label: compressed(frame.depth(variant.name, method)) for variant in variants}
    if frame.target_kind in _TARGET_ARRAYS and frame.target is not None:
        chunks[_TARGET_ARRAYS[frame.target_kind]] = compressed(frame.target)
    if "image" in names and frame.image is not None:
        chunks["image"] = _padded(frame.image, size)
    return chunks


def _padded(array: NDArray[Any], size: Size) -> NDArray[Any]:
    """Zeros below and to the right, which leaves the intrinsics as they are."""
    extra = [(0, size[1] - array.shape[0]), (0, size[0] - array.shape[1]), (0, 0)][: array.ndim]
    return array if array.shape[:2] == size[::-1] else np.pad(array, extra)


def _read_record(path: Path) -> dict[str, Any] | None:
    with (
        suppress(OSError, KeyError, ValueError, TypeError),
        path.open("rb") as raw,
        h5py.File(raw, "r") as file,
    ):
        return dict(json.loads(file.attrs["beamsim_export"]))
    return None
