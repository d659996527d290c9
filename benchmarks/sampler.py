"""`filter_depth` beside CompletionFormer's `sample_lidar_lines`, which is loaded from a checkout of that project."""

import os
import runpy
from pathlib import Path

import numpy as np

import beamsim

from .calls import depth_maps, in_metres
from .data import Skipped
from .harness import per_item
from .plain import INTRINSICS
from .tables import duration, ratio

HEADINGS = ("16 of 64 lines", "beamsim", "CompletionFormer", "speed-up")


def rows(data, _):
    checkout = os.environ.get("COMPLETIONFORMER")
    if not checkout:
        raise Skipped("it needs --completionformer, a checkout of github.com/youmi-zym/CompletionFormer.")
    if not (source := Path(checkout) / "src/data/lidar.py").is_file():
        raise SystemExit(f"{source} is missing. Give --completionformer the top folder of the checkout.")
    sample_lidar_lines = runpy.run_path(str(source))["sample_lidar_lines"]

    def ours(depth):
        return beamsim.filter_depth(depth, INTRINSICS, "sparse16")

    def theirs(depth):
        return sample_lidar_lines(depth[:, :, np.newaxis], INTRINSICS, keep_ratio=0.25)

    for name, maps in zip(("official maps", "other drives"), depth_maps(data), strict=True):
        our_time, their_time = per_item(in_metres(maps), ours, theirs, rounds=15)
        yield f"{name}, float32", duration(our_time), duration(their_time), ratio(their_time, our_time)
