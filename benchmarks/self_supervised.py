"""The trials of self-supervision: FlowNet's error, the pose against OXTS, and depth beyond the sensor's range.

    python -m benchmarks.self_supervised flow --out trials
    python -m benchmarks.self_supervised pose --out trials --train kitti_projected
    python -m benchmarks.self_supervised depth --out trials --train kitti_projected --test kitti_raw kitti_depth

`--train` must not hold drive 0001, whose frames 5-16 (left camera) are the test. Each run is scored as it
stands after its last epoch, and FlowNet's also before the joint stage: nothing is selected. Runs that are
finished are not trained again. After `depth`, `pose` measures that trial's FlowNet too.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch

import beamsim
import reslan_models
from reslan_models.checkpoint import MODEL_FILE
from reslan_models.self_supervised.dis import dis_flow
from reslan_models.self_supervised.flownet import FlowNet, load_flownet
from reslan_models.self_supervised.pair_geometry import PairGeometry
from reslan_models.self_supervised.pairs import PairDataset
from reslan_models.self_supervised.warping import in_view, length
from reslan_models.training import resolve_settings, train
from reslan_models.training.objectives.self_supervised import WEIGHTS
from tests.support.motion import dense_depth, pose_errors, true_flow, true_pose

from .trial import official_frames, training_shards

VARIANT, LIMIT = "range20", 20
DEPTH_RECIPES: dict[str, dict[str, Any]] = {
    "dis": {"flow": "dis"},
    "flownet": {"flow": "flownet"},
    "sensor-alone": {"flow": "dis", "loss_weights": dict.fromkeys(WEIGHTS, 0) | {"sensor": 1}},
}


def fit(shards: Path, name: str, options: argparse.Namespace, **changes: Any) -> Path:
    settings = resolve_settings("small", **{"model": "dcnet", "seed": options.seed} | changes | options.set)
    run = options.out / f"{name}-{options.seed}"
    last_before_joint = sum(count for stage, count in settings.epochs.items() if stage != "joint")

    def report(line: str) -> None:
        print(line, flush=True)
        if "joint" in settings.epochs and line.startswith(f"epoch {last_before_joint}/"):
            shutil.copyfile(run / MODEL_FILE, before_joint(run))

    return train(shards, settings, run, resume=True, report=report)


def before_joint(run: Path) -> Path:
    """A copy of the run's checkpoint as the joint stage found it, which shows what that stage does."""
    return run.with_name(f"{run.name}-before-joint.safetensors")


@torch.no_grad()
def flow_errors(run: Path, frames: beamsim.Selection) -> None:
    flownet, pairs, errors = load_flownet(run), PairDataset(frames, size=frames.shards.image_size), []
    for position, indices in enumerate(pairs.following.items()):
        sample, (a, b) = pairs[position], (frames.shards[index] for index in indices)
        flows = [true_flow(dense_depth(x), x.intrinsics, true_pose(x, y)) for x, y in ((a, b), (b, a))]
        true = torch.from_numpy(np.stack(flows))
        known = torch.from_numpy(np.stack([a.target, b.target]))[:, None] > 0
        guesses = 0 * true, flownet(sample["image"], sample["depth"]), dis_flow(sample["image"])
        masks = known, known & in_view(true)
        errors.append([[length(guess - true)[mask].mean().item() for mask in masks] for guess in guesses])
    print(
        f"End-point error in pixels, both ways, on {frames} held out: all pixels, and those that stay in view"
    )
    for name, (everywhere, inside) in zip(("zero", "FlowNet", "DIS"), np.mean(errors, axis=0), strict=True):
        print(f"{name:8}{everywhere:8.2f}{inside:8.2f}")


def flow_trial(options: argparse.Namespace) -> None:
    if not (options.out / "demo").exists():
        beamsim.write_demo(options.out / "demo", drives=12, frames=8)
    shards = beamsim.build(
        [options.out / "demo"], options.out / "demo-shards", [VARIANT], image_size=options.size
    ).path
    run = fit(shards, "demo-flow", options, flow="flownet", epochs={"flow": 8}, pretrained=False)
    flow_errors(run, reslan_models.select_frames(beamsim.open_shards(shards), subset="val"))


@torch.no_grad()
def pose_trial(options: argparse.Namespace) -> None:
    pairs = PairDataset(training_shards(options, [VARIANT], options.size), [VARIANT], size=options.size)
    shards, sources = pairs.frames.shards, {"DIS": lambda image, depth: dis_flow(image)}
    if (run := options.out / f"flownet-{options.seed}").exists():
        flownet = load_flownet(run)
        sources |= {
            "FlowNet": flownet,
            "FlowNet before the joint stage": load_flownet(before_joint(run)),
            "FlowNet without its refinement": lambda image, depth: flownet.coarse_flows(image, depth)[-1],
            "FlowNet untrained": FlowNet(0.25),
        }
    print(f"Median error against OXTS over {len(pairs)} pairs; one without a pose counts as infinitely wrong")
    for name, source in sources.items():
        torch.manual_seed(options.seed)
        errors = np.full((len(pairs), 2), np.inf)
        for position, (first, second) in enumerate(pairs.following.items()):
            sample = pairs[position]
            flow = source(sample["image"], sample["depth"])
            found = PairGeometry.from_flow(flow, sample["depth"], sample["intrinsics"])
            if found.posed[0]:
                errors[position] = pose_errors(
                    found.pose[0].numpy(), true_pose(shards[first], shards[second])
                )
        (degrees, share), posed = np.median(errors, axis=0), np.isfinite(errors[:, 0]).sum()
        print(f"{name:32} rotation {degrees:.3f} degrees, translation {share:.1%}, {posed} pairs with a pose")


def depth_trial(options: argparse.Namespace) -> None:
    shards = training_shards(options, [VARIANT], options.size)
    runs = [fit(shards, name, options, hold_out=False, **DEPTH_RECIPES[name]) for name in options.only]
    runs += [before_joint(run) for run in runs if before_joint(run).exists()]
    test = official_frames(options, [VARIANT])
    evaluation = reslan_models.evaluate(test, [*runs, "nearest"], distances=range(10, 90, 10))
    reslan_models.plot_by_distance(evaluation, options.out / f"distance-{options.seed}.png", overwrite=True)
    print(evaluation)
    beyond = {score.model: score.beyond(LIMIT).metrics["rmse"] for score in evaluation.scores}
    baselines = [name for name in beyond if Path(name).name in ("nearest", f"sensor-alone-{options.seed}")]
    for name in (name for name in beyond if name not in baselines):
        gains = ", ".join(f"{1 - beyond[name] / beyond[other]:.0%} below {other}" for other in baselines)
        print(f"{name}: RMSE beyond {LIMIT} m is {gains}")


def main() -> None:
    trials = {"flow": flow_trial, "pose": pose_trial, "depth": depth_trial}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--train", nargs="+", type=Path, help="KITTI folders with consecutive frames and OXTS"
    )
    parser.add_argument("--test", nargs="+", type=Path, help="KITTI folders with drive 0001")
    parser.add_argument("--only", nargs="+", choices=DEPTH_RECIPES, default=list(DEPTH_RECIPES))
    parser.add_argument("--set", type=json.loads, default={}, help="changes to the small preset, in JSON")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.size = resolve_settings("small", **{"model": "dcnet"} | options.set).size
    if (options.trial != "flow" and not options.train) or (options.trial == "depth" and not options.test):
        parser.error("pose needs --train, and depth needs --train and --test.")
    trials[options.trial](options)


if __name__ == "__main__":
    main()
