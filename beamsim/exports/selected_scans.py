"""What variants that select real returns keep of a scan."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.scan_format import ScanFile
from ..geometry.scans import take_rows
from ..plumbing.errors import naming
from ..recordings.recording import Recording
from ..variants import Variant
from .point_labels import encode_labels, label_paths, read_labels
from .tallies import Tally


class ScanFormat(NamedTuple):
    method: str
    pcd: bool
    ring: bool


class ExportedScan(NamedTuple):
    """One variant of one scan."""

    file: ScanFile
    label_files: dict[str, Any]  # Their bytes, by place.
    tally: Tally | None = None  # Of a cast scan.


def selected_scans(
    lidars: Sequence[Recording], number: int, variants: Sequence[Variant], form: ScanFormat
) -> Iterator[ExportedScan]:
    """One for each variant. `lidars` are those whose returns share the scan's file."""
    for first, *others in zip(*(_selected(lidar, number, variants, form) for lidar in lidars), strict=True):
        yield first._replace(file=_joined([scan.file for scan in (first, *others)]))


def with_ring(rows: NDArray[Any], channels: NDArray[Any]) -> NDArray[Any]:
    """Copying rows as bytes is several times as fast as field by field."""
    joined = np.empty(len(rows), [("row", f"V{rows.itemsize}"), ("ring", "<u2")])
    joined["row"], joined["ring"] = rows.view(f"V{rows.itemsize}"), channels
    fields: Any = rows.dtype.fields
    return joined.view(np.dtype(fields | {"ring": ("<u2", rows.itemsize)}))


def _selected(
    recording: Recording, number: int, variants: Sequence[Variant], form: ScanFormat
) -> Iterator[ExportedScan]:
    file = recording.read_scan(number)
    sweep = recording.sweep_of(file, number)
    labels = {place: read_labels(path, len(sweep)) for place, path in label_paths(recording, number).items()}
    adds_ring = sweep.rings is None and (form.ring or (form.pcd and recording.lasers))
    with naming(recording.scans[number]):
        kept = [sweep.kept(variant, form.method) for variant in variants]
        channels = sweep.labels(form.method).channels if adds_ring else None
    for keep in kept:
        take = partial(take_rows, keep=keep)
        rows = take(file.rows) if channels is None else with_ring(take(file.rows), take(channels))
        yield ExportedScan(
            file._replace(rows=rows, places=None if file.places is None else take(file.places)),
            {place: encode_labels(arrays, take) for place, arrays in labels.items()},
        )


def _joined(files: Sequence[ScanFile]) -> ScanFile:
    """Several LiDARs' rows in the order of the file that they share. No one viewpoint is true of them."""
    if len(files) == 1:
        return files[0]
    order = np.argsort(np.concatenate([file.places for file in files]), kind="stable")
    return ScanFile(np.concatenate([file.rows for file in files]).take(order), None, files[0].encode)
