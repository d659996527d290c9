"""The bundled model's figures: `python -m benchmarks.bundled DATA SAMPLES`. None of these frames trained it."""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch

import beamsim
import reslan_models
from reslan_models.training import resolve_settings, train
from tests.support.nuscenes import write_real_scene

VARIANTS = ["sparse64", "sparse32", "sparse16", "fov48", "fov32"]


def print_scores(title, frames, models, variants):
    scores = reslan_models.evaluate(frames, models, variants, device="cpu").scores
    print(f"\n{title}: RMSE / MAE in mm\n{'':16}" + "".join(f"{variant:>14}" for variant in variants))
    for model in dict.fromkeys(score.model for score in scores):
        cells = ["{rmse:.0f} / {mae:.0f}".format(**score.metrics) for score in scores if score.model == model]
        print(f"{model:16}" + "".join(f"{cell:>14}" for cell in cells))


def without_image(image, depth, intrinsics):
    return reslan_models.complete_depth(depth, None, intrinsics, "cpu").depth


def print_uncertainty(frames):
    print("\nThe share of targets that are marked as guessed; the MAE on those and on the others, in mm;")
    print("and the MAE over all targets as a multiple of their mean uncertainty")
    for variant in VARIANTS:
        columns = []
        for frame in frames:
            dense = reslan_models.complete_depth(frame.depth(variant), frame.image, frame.intrinsics, "cpu")
            maps = np.stack([np.abs(dense.depth - frame.target), dense.uncertainty, dense.guessed])
            columns.append(maps[:, frame.target > 0])
        errors, expected, guessed = np.concatenate(columns, axis=1)
        marked, others = (1000 * errors[guessed == flag].mean() for flag in (1, 0))
        print(
            f"{variant:10}{guessed.mean():7.1%}{marked:7.0f}{others:7.0f}{errors.mean() / expected.mean():7.2f}"
        )


def print_times(frames, small):
    """From arrays to dense depth at the source's resolution. The two take turns, so both meet the same load."""
    bundled, small = (reslan_models.load_completer(model, "cpu") for model in ("bundled", small))
    seconds = []
    for frame in frames * 2:
        image, depth, intrinsics = frame.image, frame.depth("sparse16"), frame.intrinsics
        start = time.process_time()
        bundled(image, depth, intrinsics)
        middle = time.process_time()
        small(image, depth)
        seconds.append([middle - start, time.process_time() - middle])
    ours, theirs = 1000 * np.median(seconds, axis=0)
    print(
        f"\nCPU time for a frame: bundled {ours:.0f} ms, the small ResLAN {theirs:.0f} ms, {theirs / ours:.1f}x"
    )


def main(data, samples, scratch):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    kitti = beamsim.build([data / "kitti_raw", data / "kitti_depth"], scratch / "kitti").path
    official = beamsim.select_frames(kitti, drives=["drive_0001"], camera="image_02", numbers=range(5, 17))
    print_scores("Drive 0001, frames 5-16", official, ["nearest", "bundled", without_image], VARIANTS)

    write_real_scene(data, scratch / "nuscenes")
    others = {"nuScenes": (scratch / "nuscenes", 32), "Pandar64": (samples / "pandar64/with_camera", 64)}
    for name, (source, lasers) in others.items():
        variants = [f"sparse{lasers // step}" for step in (1, 2, 4)]
        shards = beamsim.build(source, scratch / f"{name}-shards", variants).path
        print_scores(f"{name}, hidden returns", shards, ["nearest", "linear", "bundled"], variants)

    frames = [official.shards[index] for index in official.indices]
    print_uncertainty(frames)
    settings = resolve_settings("small", steps=1, epochs=1, hold_out=False, device="cpu")
    print_times(
        frames, train(beamsim.select_frames(kitti, drives=["0009"]), settings, scratch / "run", report=len)
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), Path(folder))
