"""Keeping the ids that a folder of shards has given to users' own drives, whatever their folders are called now."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ..frames.drives import dataset_of, telling_marks
from ..plumbing.errors import BeamsimError
from ..recordings.loading import load_frame
from ..recordings.recording import Recording
from ..recordings.search import unused_name
from ..shards.format import image_mark, returns_mark
from ..shards.manifest import Manifest
from ..shards.shard import Shard
from .packing import returns_parts

_FRAMES_TRIED = 6


def keep_drive_ids(recordings: list[Recording], folder: Path, earlier: Manifest) -> None:
    """Name each recording after the built drive that it shares frames with, and no other recording so."""
    own = [recording for recording in recordings if recording.is_named_by_user]
    built = _built_marks(folder, earlier) if own else {}
    if not built:
        return
    first_numbers = {int(entry.key[-10:]) for entry in earlier.shards}
    matches = []
    for place, recording in enumerate(own):
        marks = _sample_marks(recording, first_numbers)
        for drive, held in built.items():
            if drive.startswith(f"{recording.collection}/") and (shared := len(marks & held)):
                matches.append((drive != recording.drive, -shared, place, drive))
    taken: dict[str, int] = {}
    for *_, place, drive in sorted(matches):
        if place not in taken.values():
            taken.setdefault(drive, place)
    for drive, place in taken.items():
        own[place].name = drive.partition("/")[2]
    for place, recording in enumerate(own):
        if place not in taken.values():
            # Where the drive was built from, other contents are its files changed. Elsewhere they are another drive.
            in_place = any(
                recording.path.is_relative_to(source) or Path(source).is_relative_to(recording.path)
                for source in earlier.sources
            )
            recording.name = unused_name(recording, taken.keys() if in_place else taken.keys() | built.keys())
            taken[recording.drive] = place


def _built_marks(folder: Path, earlier: Manifest) -> dict[str, frozenset[int]]:
    marks: dict[str, list[np.ndarray]] = {}
    for entry in earlier.shards:
        if entry.file and dataset_of(entry.key).is_named_by_user:
            with suppress(BeamsimError):  # A damaged shard is about to be built again.
                shard = Shard(folder, entry, earlier)
                found = shard.marks
                marks.setdefault(shard.records[0].drive, []).append(found)
    return {drive: telling_marks(np.concatenate(found)) for drive, found in marks.items()}


def _sample_marks(recording: Recording, first_numbers: set[int]) -> set[int]:
    """Of frames spread over it, and of those where a built drive may begin, in case it has grown since."""
    numbers, marks = recording.numbers, set()
    starts = sorted(first_numbers.intersection(numbers))[:_FRAMES_TRIED]
    for number in {*numbers[:: len(numbers) // _FRAMES_TRIED + 1], *numbers[-1:], *starts}:
        with suppress(BeamsimError):
            loaded = load_frame(recording, recording.cameras[0], number)
            marks.add(returns_mark(returns_parts(loaded, [])["returns"]))
            if loaded.recorded_image:
                marks.add(image_mark(loaded.recorded_image.data))
    return marks
