"""Time and memory as a build grows, and opening a set of 100,000 frames."""

import sys
from statistics import median

import numpy as np

import beamsim

from . import trees
from .harness import BEAMSIM, emptied, peak_megabytes, per_item, process


def rows(data, scratch):
    out = scratch / "out"

    def build(source, *options):
        return BEAMSIM, "build", source, "--out", emptied(out), *options

    for count in (1000, 10_000):
        source = trees.like_projected(data, scratch / str(count), count)
        megabytes = peak_megabytes(*build(source))
        runs = [[process(*build(source), cores=cores) for cores in (1, 2)] for _ in range(3)]
        one, two = map(median, zip(*runs, strict=True))
        remarks = f"peak {megabytes:.0f} MB; {one / two:.2f}x slower on one core"
        yield f"`beamsim build`, {count:,} frames ({remarks})", two, None, None
    # Opening reads no pixels, so empty maps make a set of the same shape in a fraction of the space.
    beamsim.write_depth(empty := scratch / "empty.png", np.zeros((375, 1242)))
    source = trees.kitti_tree(scratch / "many", 100_000, maps=[empty], per_drive=640)
    megabytes = peak_megabytes(*build(source, "--no-images"))
    seconds = process(*build(source, "--no-images"))
    yield f"`beamsim build`, 100,000 empty maps (peak {megabytes:.0f} MB)", seconds, None, None
    opened, listed = per_item(
        [out], beamsim.open_shards, lambda path: beamsim.open_shards(path).records, rounds=3
    )
    yield "`open_shards`, 100,000 frames", opened, None, None
    yield "the same, and list every record", listed, None, None
    code = f"import beamsim; beamsim.open_shards({str(out)!r})[-1].id"
    yield "the same in a new process, imports included", process(sys.executable, "-c", code), None, None
