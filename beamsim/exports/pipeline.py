"""`beamsim.export`."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..frames.record import SYNTHETIC
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import PathLike, as_paths, stamp
from ..plumbing.pool import Progress, worker_count
from ..plumbing.wording import counted
from ..recordings.options import SourceOptions
from ..recordings.recording import Recording
from ..recordings.search import search, source_paths
from ..shards.cast import RayCounts
from ..shards.manifest import MANIFEST, Manifest
from ..shards.reader import Shards
from ..sweeps.labelling import check_method
from ..variants import Variant, as_simulated, parse_variant
from ..variants.simulating import renaming_remarks
from . import arrays
from .depth_tree import depth_jobs, describe_too_far
from .record import FORMAT_VERSION, fingerprint, unobserved_shares, variant_record
from .scan_tree import cast_companion_files, companion_files, scan_jobs
from .selected_scans import ScanFormat
from .trees import Outcome, Run, write_trees

FORMATS = ("kitti", "hdf5", "scans", "pcd")
_LAYOUT = 2  # Rises when an export of the same shards would hold other files.


@dataclass(frozen=True)
class ExportSummary(Outcome):
    """What `export` did. `paths` are each variant's folder, or the HDF5 file; `skipped` says why frames are missing."""

    format: str
    method: str
    synthetic: bool  # Whether any frame is.
    seconds: float


def export(
    sources: PathLike | Sequence[PathLike] | None,
    out: PathLike,
    variants: str | Sequence[str] | None = None,
    format: str | None = None,
    method: str | None = None,
    *,
    ring: bool = False,
    images: bool = True,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **source_options: Any,
) -> ExportSummary:
    """Write variants in a form that other tools read. Run again, it does only what is left.

    Args:
        sources: a folder of shards for "kitti" and "hdf5"; a dataset's folders for "scans" and "pcd".
            None means `shards`, or for scans `KITTI_ROOT`, else the current folder.
        out: gets a folder for each variant; for "hdf5" it is the file, or gets `depth.h5`.
        variants: for shards, by default those that were built, among which a cast variant must be. A sensor that
            selection can't give is cast, under its name with "+cast".
        format: "kitti" (depth-completion folders), "hdf5" (dense arrays), "scans" (whole scans in the source's
            layout) or "pcd" (the same as PCD files). By default the name of `out` and the source decide.
        method: by default the build's, and "laser" for scans.
        ring: add each point's channel to a scan that has no ring field.
        images: bring the images along.
        workers: cores to use; by default, all that the process is allowed.
        overwrite: replace earlier exports of these variants.
        progress: called with the frames done and their total.
        source_options: for scans, what their files can't tell, such as `lasers`; see `open_recordings`.

    >>> summary = beamsim.export("demo-shards", "depth-maps", ["sparse16"])
    >>> summary.frames, [path.name for path in summary.paths]
    (9, ['sparse16'])
    """
    started, out, given = time.perf_counter(), Path(out).expanduser(), as_paths(sources)
    names = [variants] if isinstance(variants, str) else list(variants or ())
    stated = {name: value for name, value in source_options.items() if value is not None}
    format = _chosen_format(format, given, out, "ring" if ring else next(iter(stated), None))
    if method:
        check_method(method)
    run = Run(worker_count(workers), overwrite, progress)
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "format": format,
        "ring": bool(ring),
        "images": bool(images),
    }
    if format in ("scans", "pcd"):
        outcome = _export_scans(given, out, names, method or "laser", SourceOptions.of(**stated), record, run)
    else:
        outcome = _export_shards(Shards(given[0] if given else "shards"), out, names, method, record, run)
    if outcome.skipped:
        logging.getLogger("beamsim").warning(
            "Skipped %s. %s", counted(len(outcome.skipped), "frame"), min(outcome.skipped.values())
        )
    return ExportSummary(
        **vars(outcome),
        **{name: record[name] for name in ("format", "method", "synthetic")},
        seconds=time.perf_counter() - started,
    )


def _chosen_format(format: str | None, sources: list[Path], out: Path, scan_option: str | None) -> str:
    shards = [source for source in sources if (source / MANIFEST).is_file()]
    is_file = out.suffix.lower() in arrays.SUFFIXES
    format = format or (
        "hdf5" if is_file else "scans" if scan_option or (sources and not shards) else "kitti"
    )
    if format not in FORMATS:
        raise BeamsimError(f"Unknown export format {format!r}. Use one of {', '.join(FORMATS)}.")
    if format in ("scans", "pcd"):
        if shards:
            raise BeamsimError(
                f"{shards[0]}: shards keep only the camera's view. For whole scans, name the dataset itself: "
                + " ".join(Manifest.read(shards[0]).sources)
            )
    elif scan_option:
        raise BeamsimError(f"{option(scan_option)} is for scans, not for the format {format}. Leave it out.")
    elif len(sources) > 1:
        raise BeamsimError(
            f"The format {format} takes one folder of shards. Join the sources with `beamsim build`."
        )
    if ((out.exists() and not out.is_dir()) or is_file) and not (is_file and format == "hdf5"):
        raise BeamsimError(f"{out} names a file. Choose a folder for {option('out')}.")
    return format


def _export_shards(
    shards: Shards, out: Path, names: list[str], method: str | None, record: dict[str, Any], run: Run
) -> Outcome:
    method, names = method or shards.method, names or list(shards.variants)
    asked = [parse_variant(name, shards.variants) for name in names]
    variants, remarks = _once_each(asked, [shards.variant(name, method) for name in names])
    sensors = {shard.lasers for shard in shards.files if shard.lasers}
    for variant in variants:
        for lasers in sensors:
            variant.check_in_view(method, lasers)
    record |= {"method": method, "synthetic": any(frame.synthetic for frame in shards.records)}
    record["fingerprint"] = fingerprint(
        record, [(shard.entry.file, stamp(shard.path)) for shard in shards.files], _LAYOUT
    )
    _check_apart(out, variants, [shards.path])
    records = {variant: record | variant_record(variant, method, sensors) for variant in variants}
    for variant in variants:
        if variant.is_cast:
            rays = RayCounts.total(shard.entry.rays[variant.name] for shard in shards.files)
            records[variant]["rays"] = rays._asdict()
    if record["format"] == "kitti":
        _check_apart(out, variants, map(Path, shards.manifest.sources), may_be_inside=True)
        jobs, finish = depth_jobs(shards, method, record["images"])
        outcome = write_trees(out, records, jobs, run, finish)
        return replace(outcome, remarks=[*remarks, *outcome.remarks, *describe_too_far(shards)])
    path = out if out.suffix.lower() in arrays.SUFFIXES else out / "depth.h5"
    labelled = record | {"variants": [variant.label for variant in variants]}
    outcome = arrays.write_arrays(path, shards, variants, labelled, run)
    return replace(outcome, remarks=remarks, unobserved=unobserved_shares(records))


def _export_scans(
    sources: list[Path],
    out: Path,
    names: list[str],
    method: str,
    options: SourceOptions,
    record: dict[str, Any],
    run: Run,
) -> Outcome:
    if not (asked := list(map(parse_variant, names))):
        raise BeamsimError(f"Name the {option('variants')} to export, such as sparse16 or vlp16.")
    sources = source_paths(sources)
    _check_apart(out, asked, sources)
    found = search(sources, options)
    if not (recordings := [recording for recording in found.recordings if recording.scans]):
        raise BeamsimError(
            f"No scans in {', '.join(map(str, sources))}. For depth maps, export the shards of a `beamsim build`."
        )
    sensors = {recording.lasers for recording in recordings if recording.lasers}
    variants, remarks = _once_each(asked, [as_simulated(variant, method, sensors) for variant in asked])
    _check_apart(out, variants, sources)
    if not any(source.is_file() for source in sources):  # A link may lead out of a source.
        scans = (
            scan for recording in recordings for scan in recording.scans.values() if isinstance(scan, str)
        )
        _check_apart(out, variants, {Path(scan).parent for scan in scans})
    for dataset in dict.fromkeys(type(recording) for recording in recordings):
        dataset.prepare_scan_export([recording for recording in recordings if type(recording) is dataset])
    along = companion_files(recordings, sources, record["images"])
    record |= {"method": method, "synthetic": any(each.collection == SYNTHETIC for each in recordings)}
    stamps = [_stamps(recording) for recording in recordings]
    record["fingerprint"] = fingerprint(record, stamps, [(name, stamp(path)) for name, path in along.items()])
    records = {variant: record | variant_record(variant, method, sensors) for variant in variants}
    along_cast = {}
    if cast := [variant for variant in variants if variant.is_cast]:
        along_cast = cast_companion_files(recordings, record["images"])
        # A cast scan also depends on files that are not copied, such as a plain folder's poses.
        shared = [[(part, each.stamp(file)) for part, file in each.shared.items()] for each in recordings]
        carried = [(name, stamp(path)) for name, path in along_cast.items()]
        for variant in cast:
            records[variant]["fingerprint"] = fingerprint(record["fingerprint"], shared, carried)
    form = ScanFormat(method, record["format"] == "pcd", record["ring"])
    jobs, finish = scan_jobs(recordings, along, along_cast, variants, form)
    outcome = write_trees(out, records, jobs, run, finish)
    return replace(outcome, remarks=[*remarks, *outcome.remarks, *found.passed_over])


def _stamps(recording: Recording) -> object:
    parts = [recording.parts.get((part, None), {}) for part in ("scan", "labels")]
    stamps = [
        [(number, recording.stamp(source)) for number, source in sorted(part.items())] for part in parts
    ]
    stamps += [
        [(number, stamp(path)) for path in files.values()]
        for number in sorted(recording.scans)
        if (files := recording.label_files(number))
    ]
    return recording.drive, recording.lasers and recording.lasers.key, recording.reading(), stamps


def _once_each(asked: Sequence[Variant], simulated: Sequence[Variant]) -> tuple[list[Variant], list[str]]:
    """The variants to export, and a remark on each whose name is not the one that was asked for."""
    return list({variant.name: variant for variant in simulated}.values()), renaming_remarks(asked, simulated)


def _check_apart(
    out: Path, variants: Sequence[Variant], sources: Iterable[Path], may_be_inside: bool = False
) -> None:
    """An export never writes into what it reads, nor replaces what that was built from."""
    real = out.resolve()
    for source in sources:
        if real.is_relative_to(source.resolve()) and not may_be_inside:
            raise BeamsimError(
                f"{out} lies inside the source {source}. Choose an {option('out')} outside it."
            )
        if any(source.resolve().is_relative_to(real / variant.label) for variant in variants):
            raise BeamsimError(
                f"The export would replace its own source, {source}. Choose another {option('out')}."
            )
