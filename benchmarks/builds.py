"""Whole builds beside the script that they replace."""

import sys

import numpy as np

from . import plain, trees
from .data import sized
from .harness import BEAMSIM, command_seconds, elapsed_on_two_cores, emptied, files_in


def rows(data, scratch):
    frames, out, pngs = sized(data, 3000, 300), scratch / "out", scratch / "pngs"
    source = trees.like_projected(data, scratch / "source", frames)
    command = BEAMSIM, "build", source, "--out", out, "--sparse", "64,32,16", "--fov", "48,32"
    decode = sys.executable, plain.__file__, "decode", source

    def build(timer, *options):
        emptied(out)
        return timer(*command, *options)

    runs = [
        (
            build(elapsed_on_two_cores),
            elapsed_on_two_cores(*decode),
            build(command_seconds),
            command_seconds(*decode),
            build(command_seconds, "--no-images"),
        )
        for _ in range(sized(data, 3, 1))
    ]
    two, decode_two, one, decode_one, depth_only = np.median(runs, axis=0)
    script = command_seconds(sys.executable, plain.__file__, "script", source, pngs)
    export = command_seconds(BEAMSIM, "export", out, "--out", scratch / "export")
    share = bytes_in(out) / bytes_in(pngs)
    yield f"{frames:,} frames to the same PNGs: `build`, then `export`", depth_only + export, script, None
    yield f"to shards instead, which take {share:.0%} of the PNGs' bytes", depth_only, script, decode_one
    yield "to shards that hold the images too", one, None, decode_one
    yield "the same in elapsed time, on two cores", two, None, decode_two
    yield "a build that has nothing left to do", command_seconds(*command, "--no-images"), None, None


def bytes_in(folder):
    return sum(path.stat().st_size for path in files_in(folder))
