"""Checking shards against their checksums, and decoding everything in them."""

from ..plumbing.checksums import file_crc32
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike
from ..plumbing.pool import Progress, in_order, worker_count
from .format import damaged_shard
from .frame import Frame
from .reader import open_shards
from .shard import Shard


def verify(path: PathLike, progress: Progress | None = None) -> list[str]:
    """Check the shards at `path` against their checksums, decode them, and return a message for each fault.

    >>> beamsim.verify("demo-shards")
    []
    """
    shards, faults, done = open_shards(path), [], 0
    with in_order(_faults, shards.files, worker_count()) as results:
        for shard, found in zip(shards.files, results, strict=True):
            faults += found
            done += shard.entry.frames
            if progress:
                progress(done, len(shards))
    return faults


def _faults(shard: Shard) -> list[str]:
    if not shard.path.is_file():
        return [str(damaged_shard(shard.path, "missing"))]
    if file_crc32(shard.path) != shard.entry.crc32:
        return [str(damaged_shard(shard.path, "damaged (its checksum is wrong)"))]
    faults = []
    for index in range(shard.entry.frames):
        try:
            frame = Frame(shard, index, None)
            _ = frame.image, frame.target, frame.returns
            for name in shard.settings.cast_variants.values():
                frame.cast(name)
        except BeamsimError as error:
            faults.append(str(error))
    return faults
