"""The returns on the labelled objects that some frames of shards show, for the table of an evaluation."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ..builder.drive_ids import keep_drive_ids
from ..frames.selection import Selection
from ..geometry.boxes import Boxes
from ..plumbing.errors import BeamsimError, naming, option
from ..plumbing.progress import progress_meter
from ..recordings.recording import Recording
from ..recordings.search import open_recordings
from ..scoring.score import MissedObjects
from ..shards.frame import Frame
from ..shards.lookup import source_folders
from ..variants import parse_variant
from ..variants.names import variant_titles
from .counting import DISTANCES, MIN_RETURNS, count_in_frames, one_lidar_each


def missed_objects(
    frames: Selection, variants: Sequence[str], method: str, distances: Sequence[float], progress: bool
) -> tuple[dict[str, list[MissedObjects]], list[str]]:
    """For each variant, its misses in each span of distance; and notes for the result."""
    if not (labelled := _objects_in_view(frames)):
        raise BeamsimError(
            f"{frames.shards.path}: no frame to score has both a scan and a labelled object in view. Build the "
            f"shards from a dataset that has 3D boxes, or leave out {option('objects', True)}."
        )
    chosen = [parse_variant(name) for name in variants]
    with progress_meter("Counting objects", shown=progress) as meter:
        counts = count_in_frames(labelled, chosen, distances or DISTANCES, MIN_RETURNS, method, None, meter)
    missed = {
        name: [
            MissedObjects(
                near, far if far < np.inf else None, MIN_RETURNS, *counts.misses(name, near, far)[:2]
            )
            for near, far in counts.spans
        ]
        for name in variants
    }
    notes = []
    if left_out := counts.misses(variants[0]).left_out:
        notes.append(
            f"Objects left out, as the recording itself has under {MIN_RETURNS} returns on them: {left_out:,}"
        )
    titles = variant_titles(variants)
    if doubts := [
        f"{count:,} for {titles[name]}" for name in variants if (count := counts.misses(name).uncertain)
    ]:
        notes.append(f"Objects counted as missed, though unobserved rays point at them: {', '.join(doubts)}")
    if counts.skipped:
        notes.append(
            f"Frames whose objects can't be counted: {len(counts.skipped):,}. {min(counts.skipped.values())}"
        )
    return missed, notes


def _objects_in_view(frames: Selection) -> list[tuple[Recording, int, Boxes]]:
    """An object counts once at each moment, however many of the cameras see it."""
    recordings, labelled = _recordings(frames), []
    moments = sorted(
        zip(((record.drive, record.number) for record in frames.records), frames.indices, strict=True)
    )
    for (drive, number), group in groupby(moments, lambda moment: moment[0]):
        recording = recordings.get(drive)
        if recording and number in recording.scans and (boxes := recording.boxes(number)):
            seen = np.any([_in_view(boxes, frames.shards[index]) for _, index in group], axis=0)
            if seen.any():
                labelled.append((recording, number, boxes.take(np.flatnonzero(seen))))
    return labelled


def _recordings(frames: Selection) -> dict[str, Recording]:
    """By drive. Shards hold neither whole scans nor boxes."""
    shards, drives = frames.shards, set(frames.drives)
    with naming(f"Objects are counted in the sources of {shards.path}"):
        sources = source_folders(shards.manifest, shards.path)
        recordings = open_recordings(sources, **shards.manifest.source_options or {})
    keep_drive_ids(recordings, shards.path, shards.manifest)
    return {
        each.drive: each for each in one_lidar_each([each for each in recordings if each.drive in drives])
    }


def _in_view(boxes: Boxes, frame: Frame) -> NDArray[np.bool_]:
    """Whether each box's centre lies between the picture's left and right edges."""
    if frame.lidar_to_camera is None:
        return np.zeros(len(boxes), bool)
    column_times_depth, _, depth = frame.intrinsics @ boxes.transformed(frame.lidar_to_camera).centres.T
    return np.asarray((column_times_depth > 0) & (column_times_depth < frame.size[0] * depth))
