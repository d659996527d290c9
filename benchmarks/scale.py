"""Commands at one and at ten times a usual size. Time should grow in proportion, and memory not at all."""

import numpy as np

import beamsim

from . import trees
from .data import sized
from .features import CAST
from .harness import BEAMSIM, emptied, per_item, seconds_and_megabytes
from .tables import duration

HEADINGS = ("task", "frames", "time", "peak memory")


def measured(task, frames, *command):
    seconds, megabytes = seconds_and_megabytes(BEAMSIM, *command)
    return task, f"{frames:,}", duration(seconds), f"{megabytes:.0f} MB"


def rows(data, scratch):
    out = scratch / "out"

    def sizes(real, demo):
        usual = sized(data, real, demo)
        return usual, 10 * usual

    for count in sizes(1000, 100):
        source = trees.like_projected(data, scratch / f"maps-{count}", count)
        yield measured("`beamsim build`, depth maps", count, "build", source, "--out", emptied(out))
    # The shortest drive is one shard, and so one worker. A third size shows memory once both workers are busy.
    counts = sized(data, (40, 400, 1200), (6, 60))
    drives = {count: trees.long_drive(data, scratch / f"drive-{count}", count) for count in counts}
    for task, options in (("with `--fuse`", ["--fuse"]), ("a cast sensor", ["--variants", CAST])):
        for count, drive in drives.items():
            yield measured(f"`beamsim build`, {task}", count, "build", drive, *options, "--out", emptied(out))
    for count in sizes(100, 12):
        source = trees.like_official(data, scratch / f"official-{count}", count)
        beamsim.build(source, emptied(out), images=False)
        command = "evaluate", out, "--model", "nearest", "--variants", "sparse16"
        yield measured("`beamsim evaluate`, `nearest`", count, *command)

    # Opening reads no pixels, so empty maps make a set of the same shape in a fraction of the space.
    beamsim.write_depth(empty := scratch / "empty.png", np.zeros((375, 1242)))
    count = sized(data, 100_000, 5000)
    source = trees.kitti_tree(scratch / "many", count, maps=[empty], per_drive=640)
    yield measured(
        "`beamsim build`, empty maps", count, "build", source, "--no-images", "--out", emptied(out)
    )
    times = per_item([out], beamsim.open_shards, lambda path: beamsim.open_shards(path).records, rounds=3)
    for task, seconds in zip(
        ("`open_shards` on them", "the same, and list every record"), times, strict=True
    ):
        yield task, f"{count:,}", duration(seconds), ""
