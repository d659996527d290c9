"""Cutting frames into shards. The cut depends on frame ids alone, so a new drive disturbs no old shard."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from ..frames.record import FrameRecord, frame_id
from ..plumbing.checksums import digest
from ..recordings.recording import Recording
from ..scenes.gathering import neighbours, road_samples
from ..shards.manifest import Problem, Settings
from ..variants import parse_variant

FRAMES_PER_SHARD = 128
SHARD_NAME = re.compile(r"[\w.-]+-\d{10}-[0-9a-f]{16}\.h5", re.ASCII)
# Raising this rebuilds every shard. A new format alone doesn't need that, since the old ones stay readable.
_REVISION = 1
_FUSING_REVISION = 1  # Raising this rebuilds those with fused targets.
_CASTING_REVISION = 2  # And this, those with cast variants.


@dataclass(frozen=True)
class Task:
    """All that a worker, here or on another machine, needs to write one shard, besides its recording."""

    key: str
    fingerprint: str
    frames: list[FrameRecord]
    parts: dict[str, int]  # For each source part, a bit set of the frames that have it.
    settings: Settings
    skip_cause: str | None  # Why none of its frames can be built.

    @property
    def drive(self) -> str:
        return self.frames[0].drive

    def has_returns(self, frame: FrameRecord) -> bool:
        return bool(self.parts.get("returns", 0) & bit_of(frame))

    def file(self, damage: Sequence[Problem] = ()) -> str:
        """A shard with damaged frames is tried again, so its name tells which: a retry must not replace it."""
        readable, _, first = self.key.rpartition("/")
        ending = digest(self.fingerprint, damage) if damage else self.fingerprint
        return f"{re.sub(r'[^A-Za-z0-9_]+', '-', readable)[-120:]}-{first}-{ending}.h5"


def plan(
    recording: Recording, frames: Iterable[FrameRecord], settings: Settings, skip_cause: str | None
) -> list[Task]:
    stamp_once, tasks = cache(recording.stamp), []
    stored_parts = {"depth", "target", "image"} if settings.images else {"depth", "target"}
    has_height = any(parse_variant(name).mount.height for name in settings.cast_variants.values())
    for_road = road_samples(recording) if has_height else []
    if settings.fuse:
        frames = (
            replace(each, target_kind="fused") if each.target_kind == "sparse" else each for each in frames
        )
    for (camera, block), group in groupby(
        frames, lambda frame: (frame.camera, frame.number // FRAMES_PER_SHARD)
    ):
        key, members = (
            frame_id(recording.collection, recording.name, camera, block * FRAMES_PER_SHARD),
            list(group),
        )
        listing: list[object] = []
        parts: dict[str, int] = {}
        for frame in members:
            sources = recording.sources(camera, frame.number)
            stamps = sorted((part, stamp_once(source)) for part, source in sources.items())
            listing.append((frame.number, frame.subset, stamps))
            present = sorted(stored_parts & sources.keys())
            if "depth" in sources or "scan" in sources:
                present.append("returns")
            for part in present:
                parts[part] = parts.get(part, 0) | bit_of(frame)
        for number in (*scene_sweeps(recording, members, settings), *for_road):
            sources = recording.sources(camera, number)
            if number in recording.scans:  # The scene takes it even where a sparse map is the input.
                sources["scan"] = recording.scans[number]
            listing.append(
                (
                    _FUSING_REVISION,
                    number,
                    sorted((part, stamp_once(source)) for part, source in sources.items()),
                )
            )
        if settings.cast_variants:
            listing.append(
                (_CASTING_REVISION, settings.fuse)
            )  # The sweeps listed are the same with fusing as without.
        listing += recording.reading().items()
        lasers = recording.lasers.key if recording.lasers else ""
        tasks.append(
            Task(key, digest(_REVISION, key, settings, lasers, listing), members, parts, settings, skip_cause)
        )
    return tasks


def scene_sweeps(recording: Recording, frames: list[FrameRecord], settings: Settings) -> list[int]:
    """The numbers of the sweeps that these frames are fused or cast from, which may be other shards' or in none."""
    with_scene = (frame for frame in frames if frame.target_kind == "fused" or settings.cast_variants)
    return sorted(
        {
            number
            for frame in with_scene
            for number in (frame.number, *neighbours(recording, frame.camera, frame.number))
        }
    )


def bit_of(frame: FrameRecord) -> int:
    return 1 << frame.number % FRAMES_PER_SHARD
