"""Does ResLAN learn as published, in two stages from ImageNet's weights, and is it better than ResSAN?

    python -m benchmarks.published --train kitti_projected --test kitti_raw kitti_depth --out published --seeds 3

Both train with the `narrow` preset on fused targets. The two networks of a seed share their RGB stage, and see the
same samples. `--train` must not hold drive 0001, whose frames 5-16 (left camera) are the test. Each run is scored as
it stands after its last epoch, and runs that are finished are not trained again.
"""

import json
import time

import numpy as np
import torch
import torch.nn.functional as F

import beamsim
import reslan_models
from reslan_models.training import resolve_settings, train

from .trial import BASELINES, VARIANTS, official_frames, training_shards, trial_parser

NO_PRESERVE_INPUT = {"network": {"preserve_input": False}}


def two_stages(shards, name, out, precision, seed, model="reslan", **changes):
    common = {"seed": seed, "precision": precision, "hold_out": False} | changes
    settings = resolve_settings("narrow", model=model, **common)
    first = resolve_settings("narrow", epochs={"rgb": settings.epochs["rgb"]}, **common)
    rgb_stage = train(shards, first, out / f"rgb-{name if changes else seed}", resume=True)
    return train(shards, settings, out / f"{name}-{seed}", resume=True, rgb_stage=rgb_stage)


def rmse(test, model):
    evaluation = reslan_models.evaluate(test, model, VARIANTS)
    return [score.metrics["rmse"] for score in evaluation.scores]


def nearest_after_pooling(image, depth):
    """`nearest` on all that the depth encoder gets to see: the returns at 640x192, after its first max-pool."""
    resized = torch.from_numpy(beamsim.resize_depth(depth, (640, 192)))[None]
    pooled = F.max_pool2d(resized, 3, stride=2, padding=1) * (F.max_pool2d(resized, 2) > 0)
    filled = torch.from_numpy(beamsim.as_completer("nearest")(None, pooled[0].numpy()))
    return F.interpolate(filled[None, None], depth.shape, mode="bilinear")[0, 0].numpy()


def overfit(shards, out, precision):
    """The paper's own design and loss on one whole frame, without augmentation. It should learn that by heart."""
    frame = beamsim.select_frames(shards, drives=["drive_0005"], camera="image_02", numbers=[14])
    unchanging = {"crop": (640, 192), "jitter": 0.0, "flip": False, "batch_size": 1, "variants": ["sparse64"]}
    as_in_paper = NO_PRESERVE_INPUT | {"loss": "scale-invariant"}
    schedule = {"epochs": {"rgb": 2, "depth": 4}, "steps": 100}
    settings = resolve_settings("narrow", precision=precision, **unchanging, **as_in_paper, **schedule)
    run = train(frame, settings, out / "overfit", resume=True)
    print(reslan_models.evaluate(frame, [run, "nearest"], ["sparse64"], include_trained=True))


def print_table(results):
    print("\nRMSE in mm")
    print(f"{'':28}" + "".join(f"{variant:>10}" for variant in VARIANTS))
    for name, rows in results.items():
        for seed, row in enumerate(rows):
            label = f"{name}, seed {seed}" if len(rows) > 1 else name
            print(f"{label:28}" + "".join(f"{value:10.0f}" for value in row))
        if len(rows) > 1:
            print(f"{name + ', mean':28}" + "".join(f"{value:10.0f}" for value in np.mean(rows, axis=0)))


def main():
    parser = trial_parser(__doc__)
    parser.add_argument("--precision", default="32", help="bf16-mixed is quicker on a processor that has it")
    parser.add_argument("--ablation", action="store_true", help="also train one without preserve_input")
    parser.add_argument("--overfit", action="store_true", help="also fit frame 14 of drive 0005 alone")
    arguments = parser.parse_args()
    shards, test, out = training_shards(arguments, fuse=True), official_frames(arguments), arguments.out

    results = {name: [rmse(test, name)] for name in BASELINES}
    results["nearest after pooling"] = [rmse(test, nearest_after_pooling)]
    runs = [(name, seed, {"model": name}) for seed in range(arguments.seeds) for name in ("reslan", "ressan")]
    if arguments.ablation:
        runs.append(("reslan-no-preserve-input", 0, NO_PRESERVE_INPUT))
    for name, seed, changes in runs:
        run = two_stages(shards, name, out, arguments.precision, seed, **changes)
        results.setdefault(name, []).append(rmse(test, run))
        (out / "rmse.json").write_text(json.dumps(results, indent=1))
        print(f"{time.process_time():.0f} s of processor time so far", flush=True)
    print_table(results)
    if arguments.overfit:
        overfit(shards, out, arguments.precision)


if __name__ == "__main__":
    main()
