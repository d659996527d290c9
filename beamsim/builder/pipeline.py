"""`beamsim.build`."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from ..channels.lasers import HDL64E
from ..frames.record import FrameRecord
from ..frames.splits import Split, listed, read_split
from ..geometry.pixels import Size
from ..plumbing.files import PathLike, as_paths
from ..plumbing.pool import Batches, Progress, in_order, worker_count
from ..plumbing.wording import counted
from ..recordings.options import SourceOptions
from ..recordings.recording import Recording
from ..recordings.search import Found, search, source_paths
from ..shards.manifest import Entry, Manifest, Problem, Settings
from .cluster import run_on_cluster
from .drive_ids import keep_drive_ids
from .output import claimed
from .plan import Task, plan, scene_sweeps
from .settings import (
    build_settings,
    recorded_options,
    unfit_sensors,
    variant_definitions,
    with_cast_sensors,
    with_default_variants,
)
from .task import warm_up, write_shard


@dataclass(frozen=True)
class BuildSummary:
    """What `build` did: the `path` of the shards, the number of `frames` in them, and the `seconds` it took."""

    path: Path
    manifest: Manifest
    frames: int
    reused: int  # Frames that an earlier run had finished.
    replaced: int  # Frames built again because their sources or settings changed.
    repeats: dict[str, int]  # Files passed over, by part, because an earlier source had them.
    seconds: float

    @property
    def problems(self) -> list[Problem]:
        """Frames that were skipped or lack a part, by cause."""
        return self.manifest.problems


def build(
    sources: PathLike | Sequence[PathLike] | None,
    out: PathLike,
    variants: str | Sequence[str] | None = None,
    method: str = "laser",
    *,
    image_size: Size | None = None,
    images: bool = True,
    fuse: bool = False,
    split: PathLike | Sequence[PathLike] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    demo: bool = False,
    progress: Progress | None = None,
    **source_options: Any,
) -> BuildSummary:
    """Label every frame in `sources` and write shards to `out`. Run again, it does only what is left.

    Args:
        sources: folders to search; None means `KITTI_ROOT`, else the current folder.
        variants: by default the paper's five. Any other that selects returns can still be read later, but a cast
            one must be named here. A sensor that selection can't give is cast, under its name with "+cast".
        image_size: (width, height) to read frames at; their pixels are then stored ready to use.
        fuse: give each frame without ground truth a dense target, made from its neighbouring sweeps.
        split: lists of KITTI frames; only those are built.
        workers: by default, the cores that the process is allowed.
        scheduler: the address of a Dask scheduler to run on instead.
        overwrite: replace shards in `out` that have other settings or other frames.
        demo: add synthetic drives, kept inside `out`; `sources` then has no default.
        progress: called with the frames done and their total.
        source_options: what the files can't tell, such as `depth_unit` or `lasers`; see `open_recordings`.

    >>> summary = beamsim.build("demo-drives", "shards", ["sparse16", "fov32"], image_size=(640, 192))
    >>> summary.frames, summary.problems
    (9, [])
    """
    started, folder, workers = time.perf_counter(), Path(out).expanduser(), worker_count(workers)
    options, splits = SourceOptions.of(**source_options), [read_split(path) for path in as_paths(split)]
    settings = build_settings(variants, method, image_size, images, fuse, options)
    paths = source_paths(sources) if sources or not demo else []

    with claimed(folder, overwrite) as output:
        if demo:
            # A variant that the demo can't give is refused before its drives are made.
            unfit_sensors(with_cast_sensors(with_default_variants(settings, [HDL64E]), [HDL64E])[0], [HDL64E])
            paths.append(output.demo_drives())
        found = search(paths, options)
        if output.earlier:
            keep_drive_ids(found.recordings, folder, output.earlier)
        recordings = {recording.drive: recording for recording in found.recordings}
        manifest, tasks = _planned(found, splits, settings, None if overwrite else output.earlier)
        manifest.splits = [str(path.absolute()) for path in as_paths(split)]
        manifest.source_options = recorded_options(source_options, options)
        output.begin(manifest.settings, tasks)
        finished = {task.key: entry for task in tasks if (entry := output.finished(task))}
        left = [task for task in tasks if task.key not in finished]
        if scheduler:
            written = run_on_cluster(left, recordings, folder, scheduler, progress)
        else:
            written = _run_locally(left, recordings, folder, workers, progress)
        manifest.shards = sorted([*finished.values(), *written], key=lambda entry: entry.key)
        output.commit(manifest)

    _warn_of_skipped(manifest, folder)
    return BuildSummary(
        folder,
        manifest,
        manifest.total("counts")["frames"],
        reused=sum(entry.frames for entry in finished.values()),
        replaced=sum(entry.frames for entry in written if output.replaces(entry)),
        repeats=found.repeats,
        seconds=time.perf_counter() - started,
    )


def _planned(
    found: Found, splits: list[Split], settings: Settings, earlier: Manifest | None
) -> tuple[Manifest, list[Task]]:
    """The manifest without its shards, and the task for each of those."""
    frames = _chosen_frames(found.recordings, splits)
    usable = [recording for recording in frames if not recording.unmet_need] or frames
    sensors = list(dict.fromkeys(recording.lasers for recording in usable if recording.lasers))
    of_frames = [lasers for recording in usable if (lasers := recording.lasers) for _ in frames[recording]]
    built = earlier.settings.variants if earlier else ()
    settings = with_default_variants(settings, of_frames, built)
    settings, cast_remarks = with_cast_sensors(settings, sensors, built)
    for remark in cast_remarks:
        logging.getLogger("beamsim").warning(remark)
    unfit = unfit_sensors(settings, sensors)
    tasks = []
    for recording, records in frames.items():
        skip_cause = recording.unmet_need or (unfit.get(recording.lasers) if recording.lasers else None)
        tasks += plan(recording, records, settings, skip_cause)
    remarks = [*cast_remarks, *found.passed_over, *found.describe_repeats()]
    with_returns = (
        [frame for task in tasks for frame in task.frames if task.has_returns(frame)] if splits else []
    )
    remarks += [split.report(with_returns) for split in splits]
    if splits and (unlisted := _unlisted_sweeps(found.recordings, tasks)):
        use = "Used for casting" if settings.cast_variants else "Fused into the targets"
        remarks.append(
            f"{use}: {counted(unlisted, 'sweep')} of frames that aren't listed. Test on other drives."
        )
    definitions = variant_definitions(settings, [lasers for lasers in sensors if lasers not in unfit])
    # Where one LiDAR sits beside different cameras, its table is kept for those that see the most.
    tables = {lasers.key: lasers for lasers in sorted(sensors, key=lambda lasers: -lasers.lowest_in_view)}
    sources = [str(source.absolute()) for source in found.sources]
    return Manifest(settings, True, sources, tables, definitions, [], remarks), tasks


def _unlisted_sweeps(recordings: list[Recording], tasks: list[Task]) -> int:
    """How many sweeps go into scenes without being among the frames to build."""
    by_drive = {recording.drive: recording for recording in recordings}
    built = {(task.drive, frame.number) for task in tasks for frame in task.frames}
    used = {
        (task.drive, number)
        for task in tasks
        for number in scene_sweeps(by_drive[task.drive], task.frames, task.settings)
    }
    return len(used - built)


def _chosen_frames(recordings: list[Recording], splits: list[Split]) -> dict[Recording, list[FrameRecord]]:
    frames = {recording: list(recording.records()) for recording in recordings}
    if splits:
        chosen = iter(
            listed([frame for records in frames.values() for frame in records], splits, "the sources")
        )
        frames = {recording: list(compress(records, chosen)) for recording, records in frames.items()}
    return {recording: records for recording, records in frames.items() if records}


def _run_locally(
    tasks: list[Task], recordings: dict[str, Recording], folder: Path, workers: int, progress: Progress | None
) -> list[Entry]:
    # The longest first, so that no core waits for one at the end.
    tasks = sorted(tasks, key=lambda task: -len(task.frames))
    frames = sum(len(task.frames) for task in tasks)
    batches = Batches(frames, progress, lambda: warm_up(tasks[0], recordings[tasks[0].drive]))
    with in_order(
        lambda task: write_shard(task, recordings[task.drive], folder), tasks, workers, batches
    ) as entries:
        return list(entries)


def _warn_of_skipped(manifest: Manifest, folder: Path) -> None:
    if skipped := [
        id for problem in manifest.problems if problem.kind != "incomplete" for id in problem.frames
    ]:
        logging.getLogger("beamsim").warning(
            "Skipped %s, such as %s; `beamsim info %s` gives the causes.",
            counted(len(skipped), "frame"),
            skipped[0],
            folder,
        )
