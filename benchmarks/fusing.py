"""Fused targets. `python -m benchmarks.fusing DATA` prints their accuracy; `samples` must lie beside DATA."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import beamsim
from beamsim.scenes.target import fused_depth
from tests.support.fusing import FRAMES, against_kitti, kitti_frame, read_metres, share_wrong, without_oxts

from . import plain_fusing
from .data import is_demo
from .harness import per_item


def ours(recording, number, rig):
    return fused_depth(recording.scene(number), rig.intrinsics, rig.lidar_to_camera, rig.size)


def rows(data, scratch):
    if is_demo(data):
        (recording,) = beamsim.open_recordings(next(data.glob("kitti_raw/*/*0005*")))
        frames = {"the demo's frame 10": (recording, 10, recording.rig("image_02", 10))}
    else:
        frames = {}
        for drive, number in FRAMES:
            recording, rig, _ = kitti_frame(data, drive, number)
            frames[f"{drive}/{number}"] = recording, number, rig
    for name, frame in frames.items():
        times = per_item(
            [frame], lambda frame: ours(*frame), lambda frame: plain_fusing.fused_depth(*frame), rounds=3
        )
        yield f"fusing {name} on its own, from its eleven files", *times, None


def accuracy(data):
    for drive, number in FRAMES:
        recording, rig, truth = kitti_frame(data, drive, number)
        yield (
            f"{drive}/{number}, plain",
            against_kitti(plain_fusing.fused_depth(recording, number, rig), truth),
        )
        yield f"{drive}/{number}", against_kitti(ours(recording, number, rig), truth)
        yield f"{drive}/{number}, no OXTS", against_kitti(ours(without_oxts(recording), number, rig), truth)
    (recording,) = beamsim.open_recordings([data / "kitti_depth"])
    scores = []
    for number in recording.numbers:
        truth = read_metres(recording.sources("image_02", number)["target"])
        scores.append(against_kitti(ours(recording, number, recording.rig("image_02", number)), truth))
    yield f"0001, sparse maps alone, mean of {len(scores)}", np.mean(scores, axis=0)


def demo_shares():
    with tempfile.TemporaryDirectory() as scratch:
        for recording in beamsim.open_recordings([beamsim.write_demo(Path(scratch) / "demo")]):
            for number in recording.numbers:
                truth = read_metres(recording.sources("image_02", number)["target"])
                yield share_wrong(ours(recording, number, recording.rig("image_02", number)), truth)


if __name__ == "__main__":
    print("| frame | density | RMSE, mm | outliers | median error, mm |\n| --- |" + " ---: |" * 4)
    for name, (density, rmse, outliers, median) in accuracy(Path(sys.argv[1]).absolute()):
        print(f"| {name} | {density:.1%} | {rmse:.0f} | {outliers:.2%} | {median:.0f} |", flush=True)
    shares = list(demo_shares())
    print(
        f"\nDemo, {len(shares)} frames, off by over 5%: mean {np.mean(shares):.2%}, worst {max(shares):.2%}"
    )
