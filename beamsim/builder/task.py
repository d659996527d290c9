"""Writing one shard."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from ..frames.record import FrameRecord
from ..plumbing.checksums import file_crc32
from ..plumbing.errors import BeamsimError
from ..plumbing.files import partial_beside, publish
from ..plumbing.pool import count_frame
from ..recordings.recording import Recording
from ..scenes.gathering import Scenes
from ..shards.cast import RayCounts
from ..shards.hdf5 import ShardWriter
from ..shards.manifest import Entry, Problem, merged
from .packing import pack
from .plan import Task, bit_of

NO_RETURNS = "no scan or sparse depth map"


def write_shard(task: Task, recording: Recording, folder: Path) -> Entry:
    """Write the task's good frames, and list the others. The file appears whole or not at all."""
    entry, lasers = Entry(task.key, task.fingerprint), recording.lasers
    with (
        partial_beside(folder / task.file()) as partial,
        closing(ShardWriter(partial, task.settings.cast_variants)) as writer,
    ):
        _write_frames(task, recording, writer, entry)
        if entry.frames:
            entry.file, entry.lasers = task.file(entry.damage), lasers.key if lasers else ""
            writer.finish(
                {
                    "settings": asdict(task.settings),
                    "lasers": lasers and asdict(lasers),
                    "entry": entry.as_json(),
                }
            )
            entry.size, entry.crc32 = partial.stat().st_size, file_crc32(partial)
            publish(partial, folder / entry.file)
    return entry


def warm_up(task: Task, recording: Recording) -> None:
    """Pack one frame and drop it."""
    if frame := next((frame for frame in task.frames if not _skip_cause(task, frame)), None):
        with suppress(BeamsimError):
            pack(recording, frame, task.settings, Scenes(recording, frame.camera))


def _skip_cause(task: Task, frame: FrameRecord) -> str | None:
    return task.skip_cause or (None if task.has_returns(frame) else NO_RETURNS)


def _write_frames(task: Task, recording: Recording, writer: ShardWriter, entry: Entry) -> None:
    counts: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    built, problems = 0, []
    scenes = Scenes(recording, task.frames[0].camera)
    for frame in task.frames:
        count_frame()
        if cause := _skip_cause(task, frame):
            problems.append(Problem("missing", cause, [frame.id]))
            continue
        try:
            packed = pack(recording, frame, task.settings, scenes)
        except BeamsimError as error:
            problems.append(Problem("damaged", str(error), [frame.id]))
            continue
        writer.add(packed.fields, packed.parts)
        built |= bit_of(frame)
        kept.update(packed.kept)
        for name, rays in packed.rays.items():
            entry.rays[name] = list(RayCounts.total([entry.rays.get(name, (0, 0, 0)), rays]))
        counts.update(
            frames=1,
            # An empty map fits any LiDAR, so it is no sign of one.
            with_lasers=packed.fields["has_laser"] and len(packed.parts["returns"]) > 0,
            images="image" in packed.parts,
            returns=len(packed.parts["returns"]),
        )
        counts[frame.target_kind or "no_target"] += 1
        problems += [Problem("incomplete", note, [frame.id]) for note in packed.notes]
    entry.counts, entry.kept = {name: int(count) for name, count in counts.items()}, dict(kept)
    entry.parts = {part: f"{bits & built:x}" for part, bits in task.parts.items() if bits & built}
    entry.problems = merged(problems)
