"""Casts. `python -m benchmarks.casting [KITTI_RAW...]` prints their accuracy on the demo and drives 0009 and 0013."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import beamsim
from beamsim.scenes.gathering import Scenes
from beamsim.variants import parse_variant
from beamsim.variants.rays import rays_of
from tests.support.casting import against_the_demo, agreement, own_rays

from . import plain_fusing
from .harness import per_item

LEFT_OUT = {"0009": (10, 30, 45), "0013": (20, 60, 110, 130)}
DEMO_SENSORS = ("xt32+height0.6+forward2", "at128+cast", "avia+cast")
DEMO_DRIVES, DEMO_FRAMES = 3, 8


def rows(data, _):
    (recording,) = beamsim.open_recordings(next(data.glob("kitti_raw/*/*0005*")))
    for name in ("hdl64e+cast", "hdl64e+height0.6+forward2"):
        alone, along, plain = scan_seconds(recording, name)
        yield f"`{name}`, one frame on its own", alone, plain, None
        yield f"`{name}`, each frame along a drive", along, plain, None


def scan_seconds(recording, name):
    """From the files to a scan: ours on its own, ours along the drive, and the plain version on its own."""
    variant = parse_variant(name)
    directions = rays_of(variant, variant.cast_sensor(recording.lasers, 0), 0).directions
    origin = recording.scene(10).scan(name).casting.to_scene[:3, 3]
    alone, plain = per_item(
        [10],
        lambda number: recording.scene(number).scan(name),
        lambda number: plain_fusing.cast(recording, number, origin, directions),
        rounds=5,
    )
    scenes = None

    def begin_drive():
        nonlocal scenes
        scenes = Scenes(recording)
        scenes.around(4).scan(name)

    (along,) = per_item(
        range(5, 15), lambda number: scenes.around(number).scan(name), rounds=2, before=begin_drive
    )
    return alone, along, plain


def left_out_scores(recording, number):
    """Of the plain version and of ours; then of both again, with each laser's constant offset taken out."""
    sweep = recording.sweep(number)
    origins, directions, recorded = own_rays(sweep)
    casts = (
        plain_fusing.cast(recording, number, origins, directions, leave_out=True),
        recording.scene(number, leave_out=True).cast(origins, directions),
    )
    scores = [agreement(origins, directions, recorded, ranges) for ranges in casts]
    for ranges in casts:
        offsets = np.array(
            [np.nanmedian((recorded - ranges)[sweep.channels == laser]) for laser in range(64)]
        )
        scores.append(agreement(origins, directions, recorded - offsets[sweep.channels], ranges))
    return scores


def print_real(sources):
    scores = [
        left_out_scores(recording, number)
        for recording in beamsim.open_recordings(sources)
        for drive, numbers in LEFT_OUT.items()
        if f"_drive_{drive}_" in recording.drive
        for number in numbers
    ]
    print(f"\n| {len(scores)} scans | rays that hit | within 10 cm | median error, cm | F-score |")
    print("| --- |" + " ---: |" * 4)
    names = "plain", "beamsim", "plain, less the lasers' offsets", "beamsim, less the lasers' offsets"
    for name, (hit, within, median, f_score) in zip(names, np.mean(scores, axis=0), strict=True):
        print(f"| {name} | {hit:.1%} | {within:.1%} | {100 * median:.2f} | {f_score:.3f} |")


def print_demo():
    print("| sensor | within 10 cm | worst frame | RMSE, mm: cast | true | ratio |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        recordings = beamsim.open_recordings(
            [beamsim.write_demo(Path(scratch) / "demo", DEMO_DRIVES, DEMO_FRAMES)]
        )
        for name in DEMO_SENSORS:
            scores = np.array(
                [
                    against_the_demo(recording, drive, DEMO_FRAMES, number, name)
                    for drive, recording in enumerate(recordings)
                    for number in range(0, DEMO_FRAMES, 3)
                ]
            )
            within, cast, true = scores.mean(axis=0)
            worst = scores[:, 0].min()
            print(f"| `{name}` | {within:.1%} | {worst:.1%} | {cast:.0f} | {true:.0f} | {cast / true:.2f} |")


if __name__ == "__main__":
    print_demo()
    if sys.argv[1:]:
        print_real(sys.argv[1:])
