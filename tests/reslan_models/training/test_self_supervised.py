"""Self-supervision through the trainer, on a generated RGB-D folder."""

import json

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner

import beamsim
from beamsim import BeamsimError
from beamsim_cli.main import main
from reslan_models import create_model, evaluate, load_checkpoint
from reslan_models.self_supervised.flownet import load_flownet
from reslan_models.self_supervised.pairs import PairDataset
from reslan_models.training import resolve_settings, train
from reslan_models.training.objectives import OBJECTIVES
from tests.support.motion import dense_depth

SIZE = (192, 64)
THREE_STAGES = {"flow": "flownet", "epochs": {"flow": 1, "depth": 1, "joint": 2}}


def settings(**changes):
    tiny = {
        "model": "dcnet",
        "network": {"encoder": "resnet10t", "width": 0.1},
        "pretrained": False,
        "size": SIZE,
        "epochs": 1,
        "steps": 2,
        "batch_size": 1,
        "device": "cpu",
    }
    return resolve_settings("small", **tiny | changes)


@pytest.fixture
def room(demo_shards, tmp_path):
    """Builds shards of an RGB-D folder in millimetres: a demo street at a fifth of its size."""
    shards = beamsim.open_shards(demo_shards)

    def build(name, edit=lambda depth: depth):
        folder = tmp_path / name / "room"
        (folder / "rgb").mkdir(parents=True), (folder / "depth").mkdir()
        for number in range(3):
            frame = shards[number].resized(SIZE)
            beamsim.write_image(folder / f"rgb/{number}.png", frame.image)
            millimetres = 1000 * edit(dense_depth(frame, sky=100) / 5)
            cv2.imwrite(str(folder / f"depth/{number}.png"), millimetres.astype(np.uint16))
        np.savetxt(folder / "intrinsics.txt", frame.intrinsics)
        return beamsim.build([folder], tmp_path / name / "shards", ["range3"], depth_unit="mm").path

    return build


def weights(run):
    checkpoint = load_checkpoint(run)
    return checkpoint.model.state_dict() | checkpoint.helpers


def same(first, second):
    return all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize("changes", [{"flow": "dis"}, THREE_STAGES], ids=["dis", "flownet"])
def test_no_depth_past_the_limit_reaches_training(room, changes):
    """Rewriting all that lies beyond 3 m changes no bit of any weight, whereas 2 cm within it does."""
    edits = {
        "true": lambda depth: depth,
        "far": lambda depth: np.where(depth > 3.01, 9, depth),
        "near": lambda depth: np.where(depth < 2, depth + 0.02, depth),
    }
    true, far, near = (
        weights(train(shards := room(name, edit), settings(**changes), shards.parent / "run"))
        for name, edit in edits.items()
    )
    assert same(true, far) and not same(true, near)


def test_training_reads_no_target_and_no_pose(demo_shards, tmp_path, monkeypatch):
    for name in "target", "pose":
        monkeypatch.setattr(beamsim.Frame, name, property(lambda _, name=name: pytest.fail(f"read a {name}")))
    lines = []
    train(
        demo_shards,
        settings(variants=["range20"], validation_frames=0),
        tmp_path / "run",
        report=lines.append,
    )
    assert "6 frames (6 synthetic) of 2 drives, as 4 consecutive pairs" in lines[1]
    assert "a pose for" in lines[-1]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_stage_trains_its_networks_alone(demo_shards, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    chosen = settings(**THREE_STAGES)
    objective = OBJECTIVES[chosen.objective](create_model("dcnet", **chosen.network), chosen).to(device)
    sample = PairDataset(demo_shards, ["range20"], size=SIZE)[0]
    for stage, trained in {"flow": {"helpers"}, "depth": {"model"}, "joint": {"model", "helpers"}}.items():
        objective.zero_grad()
        objective.set_stage(stage)
        with torch.autocast(device, torch.bfloat16):
            figures = objective({name: value[None].to(device) for name, value in sample.items()})
        figures["loss"].backward()
        for name, parameter in objective.named_parameters():
            assert parameter.requires_grad == (parameter.grad is not None) == (name.split(".")[0] in trained)
            assert parameter.grad is None or parameter.grad.isfinite().all()


@pytest.mark.parametrize("stop", ["epoch 1/4", "epoch 3/4"])
def test_a_resumed_run_ends_like_an_unbroken_one(room, tmp_path, stop):
    def interrupt(line):
        if line.startswith(stop):
            raise KeyboardInterrupt

    shards, chosen = room("room"), settings(**THREE_STAGES)
    with pytest.raises(KeyboardInterrupt):
        train(shards, chosen, tmp_path / "broken", report=interrupt)
    resumed = train(shards, chosen, tmp_path / "broken", resume=True)
    assert same(weights(train(shards, chosen, tmp_path / "whole")), weights(resumed))
    assert load_flownet(resumed).context[-1].weight.any()  # It starts at zero.


@pytest.mark.parametrize("preset", ["full", "small"])
def test_dis_teaches_by_default_and_a_saved_run_keeps_its_flownet(preset, tmp_path):
    default = resolve_settings(preset, model="dcnet")
    assert default.flow == "dis" and list(default.epochs) == ["depth"]
    chosen = resolve_settings(preset, model="dcnet", flow="flownet")
    (tmp_path / "settings.json").write_text(json.dumps(chosen.as_json()))
    resumed = resolve_settings(config=tmp_path / "settings.json", model="dcnet")
    assert resumed == chosen and list(resumed.epochs) == ["flow", "depth", "joint"]


def test_the_joint_stage_only_fine_tunes(room, tmp_path):
    """Adam's first step moves a weight by the learning rate."""
    shards, snapshots = room("room"), []
    one_step_each = {"flow": "flownet", "epochs": {"flow": 1, "depth": 1, "joint": 1}, "steps": 1}

    def keep(line):
        if line.startswith("epoch"):
            snapshots.append(weights(tmp_path / "run"))

    train(
        shards, settings(**one_step_each, schedule="constant", weight_decay=0), tmp_path / "run", report=keep
    )
    flow, depth, joint = snapshots
    assert (depth["heads.0.bias"] - flow["heads.0.bias"]).abs().max() == pytest.approx(1e-3, rel=0.01)
    for key in "heads.0.bias", "flownet.context.6.bias":
        assert (joint[key] - depth[key]).abs().max() == pytest.approx(1e-5, rel=0.01)


def test_dis_only_guides_flownets_training(room, tmp_path, monkeypatch):
    """With the guide's weight at 0, every stage runs without it."""
    monkeypatch.setattr(cv2, "DISOpticalFlow", None)
    chosen = settings(**THREE_STAGES, loss_weights={"flow_distillation": 0})
    assert load_flownet(train(room("room"), chosen, tmp_path / "run")).context[-1].weight.any()


def test_it_learns_what_lies_beyond_the_sensor(room, tmp_path):
    shards, errors = room("room"), {}
    two_views = ["triangulation", "photometric", "flow_reprojection", "depth_reprojection"]
    for name, changes in {"motion": {}, "sensor": {"loss_weights": dict.fromkeys(two_views, 0)}}.items():
        run = train(shards, settings(steps=60, learning_rate=3e-3, flip=False, **changes), tmp_path / name)
        (score,) = evaluate(shards, run, include_trained=True, distances=[3]).scores
        errors[name] = score.beyond(3).metrics["imae"]
    assert errors["motion"] < 0.5 * errors["sensor"], errors


def test_the_commands_train_evaluate_and_predict(room, tmp_path):
    shards, run = room("room"), tmp_path / "run"
    (tmp_path / "tiny.json").write_text(json.dumps({"network": {"encoder": "resnet10t", "width": 0.1}}))
    tiny = f"--config {tmp_path}/tiny.json --pretrained none --size 192x64 --epochs 1 --batch-size 1"
    for command in (
        f"train {shards} --model dcnet --variants range3 --flow dis {tiny} --out {run}",
        f"evaluate {shards} --model {run} --include-trained --plot {tmp_path}/plot.png",
        f"predict {shards} --model {run} --out {tmp_path}/depth",
    ):
        result = CliRunner().invoke(main, command.split())
        assert result.exit_code == 0, result.output
    assert load_checkpoint(run).provenance.settings["epochs"] == {"depth": 1}
    assert beamsim.read_image(tmp_path / "plot.png").std() > 10
    assert len(list((tmp_path / "depth").rglob("*[0-9].png"))) == 3
    with pytest.raises(BeamsimError, match="has no FlowNet"):
        load_flownet(run)


@pytest.mark.parametrize(("model", "objective"), [("ressan", "self-supervised"), ("dcnet", "supervised")])
def test_any_model_takes_either_objective(room, tmp_path, model, objective):
    lines = []
    train(
        room("room"),
        settings(model=model, objective=objective, crop=SIZE),
        tmp_path / "run",
        report=lines.append,
    )
    assert ("consecutive pairs" in lines[1]) == (objective == "self-supervised")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": ["none"]}, "takes its scale from the sensor"),
        ({"loss_weights": {"ssim": 1}}, "no loss 'ssim'"),
        ({"loss_weights": {"sensor": -1}}, "each 0 or more"),
        ({"flow": "flownet", "epochs": {"depth": 1}}, "untrained FlowNet"),
        ({"flow": "flownet", "epochs": {"rgb": 1}}, "no stage 'rgb'"),
        ({"model": "ressan", "flow": "dis", "crop": SIZE}, "apply to self-supervised training"),
    ],
)
def test_bad_settings_are_explained_before_anything_is_written(demo_shards, tmp_path, changes, message):
    with pytest.raises(BeamsimError, match=message):
        train(demo_shards, settings(**changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()
