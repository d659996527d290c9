import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import beamsim
from reslan_models import evaluate, list_models, load_checkpoint, load_model, select_frames
from reslan_models.training import train
from reslan_models.training.hardware import create_fabric

TWO_STAGES = {"epochs": {"rgb": 2, "depth": 2}, "validation_frames": 0}


def train_until(epoch, *arguments):
    def interrupt(line):
        if line.startswith(f"epoch {epoch}/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*arguments, resume=True, report=interrupt)


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_run_leaves_its_model_settings_curves_and_pictures(tiny_run):
    assert {path.name for path in tiny_run.iterdir()} == {"model.safetensors", "settings.json", "tensorboard"}
    provenance = load_checkpoint(tiny_run).provenance
    assert provenance.settings == json.loads((tiny_run / "settings.json").read_text())
    assert (provenance.settings["method"], len(provenance.drives), provenance.synthetic) == ("laser", 2, True)
    tags = EventAccumulator(str(tiny_run / "tensorboard")).Reload().Tags()
    assert {"train/loss", "validation_rmse/sparse16"} <= set(tags["scalars"])
    assert "validation_synthetic/sparse16" in tags["images"]


def test_a_run_resumed_in_and_between_stages_equals_an_unbroken_one(demo_shards, tiny_settings, tmp_path):
    settings = tiny_settings(**TWO_STAGES)
    unbroken = load_model(train(demo_shards, settings, tmp_path / "unbroken"))
    snapshots = []
    for epoch in (1, 2, 3):
        train_until(epoch, demo_shards, replace(settings, workers=epoch % 2), tmp_path / "broken")
        snapshots.append(load_model(tmp_path / "broken"))
    assert_same(load_model(train(demo_shards, settings, tmp_path / "broken", resume=True)), unbroken)

    first, after_rgb, _ = snapshots
    assert after_rgb.stage == "rgb"
    assert_same(first.depth_encoder, after_rgb.depth_encoder)
    assert_same(after_rgb.rgb_encoder, unbroken.rgb_encoder)  # frozen, batch-norm statistics too
    with pytest.raises(AssertionError):
        assert_same(after_rgb.depth_encoder, unbroken.depth_encoder)


def test_an_earlier_run_is_never_overwritten(demo_shards, scan_shards, tiny_settings, tiny_run):
    before = (tiny_run / "model.safetensors").stat().st_mtime_ns
    with pytest.raises(beamsim.BeamsimError, match="Add resume=True"):
        train(demo_shards, tiny_settings(), tiny_run)
    with pytest.raises(beamsim.BeamsimError, match="started with seed = 0, not 1"):
        train(demo_shards, tiny_settings(seed=1), tiny_run, resume=True)
    with pytest.raises(beamsim.BeamsimError, match="other frames"):
        train(scan_shards, tiny_settings(), tiny_run, resume=True)
    with pytest.raises(beamsim.BeamsimError, match="Choose an empty or new `out`"):
        train(demo_shards, tiny_settings(), tiny_run.parent, resume=True)
    assert train(demo_shards, tiny_settings(), tiny_run, resume=True) == tiny_run
    assert (tiny_run / "model.safetensors").stat().st_mtime_ns == before


def test_stages_in_another_order_are_another_recipe(tiny_settings):
    saved = tiny_settings(epochs={"rgb": 1, "depth": 1}).as_json()
    assert tiny_settings(epochs={"depth": 1, "rgb": 1}).first_change(saved).startswith("epochs = ")


def test_it_learns(demo_shards, tiny_settings, tmp_path):
    rmse = []
    for steps in (1, 50):
        run = train(demo_shards, tiny_settings(steps=steps, variants=["fov32"]), tmp_path / str(steps))
        rmse.append(evaluate(demo_shards, run, ["fov32"]).scores[0].metrics["rmse"])
    assert rmse[1] < 0.9 * rmse[0]


@pytest.mark.parametrize("model", list_models())
def test_every_model_trains_on_one_drive_with_empty_and_full_depth(
    model, scan_shards, tiny_settings, tmp_path
):
    drive = select_frames(beamsim.open_shards(scan_shards), drives=["9001"])
    settings = tiny_settings(
        model=model, objective="supervised", variants=["none", "sparse64"], loss="scale-invariant", steps=1
    )
    lines = []
    trained = load_model(train(drive, settings, tmp_path, report=lines.append))
    assert "held out  nothing" in lines[1]
    assert all(tensor.isfinite().all() for tensor in trained.state_dict().values())


def test_a_diverged_run_saves_nothing(demo_shards, tiny_settings, tmp_path):
    with pytest.raises(beamsim.BeamsimError, match="lower `learning_rate`"):
        train(demo_shards, tiny_settings(learning_rate=1e30, steps=3), tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


def test_mixed_precision_leaves_the_depth_exact(tiny_settings):
    depth = torch.tensor([70.123])
    assert create_fabric(tiny_settings(precision="bf16-mixed")).setup(torch.nn.Identity())(depth) == depth


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("precision", ["auto", "16-mixed"])
def test_resuming_on_a_gpu(precision, demo_shards, tiny_settings, tmp_path):
    settings = tiny_settings(**TWO_STAGES, steps=12, device="cuda", precision=precision, workers=2)
    train_until(3, demo_shards, settings, tmp_path)
    state = load_checkpoint(tmp_path / "resume.safetensors")
    assert state.optimizer[0]["exp_avg"].any()
    assert ("scale" in state.provenance.resume["precision"]) == (precision == "16-mixed")
    train(demo_shards, settings, tmp_path, resume=True)
    assert evaluate(demo_shards, tmp_path, ["sparse64"]).scores[0].metrics["delta1"] > 60


DDP_SCRIPT = """
import sys, torch
from safetensors.torch import save_file
from torch.optim.optimizer import register_optimizer_step_post_hook
from reslan_models.training import resolve_settings, train

def record(optimizer, *_):
    weights = torch.cat([p.detach().flatten() for p in optimizer.param_groups[0]["params"]])
    save_file({"weights": weights}, f"rank{torch.distributed.get_rank()}.safetensors")

register_optimizer_step_post_hook(record)
train(sys.argv[1], resolve_settings(config="config.json"))
"""


def test_two_processes_train_one_model_on_the_cpu(demo_shards, tiny_settings, tmp_path):
    settings = tiny_settings(epochs={"rgb": 1, "depth": 1}, devices=2)
    (tmp_path / "config.json").write_text(json.dumps(settings.as_json()))
    (tmp_path / "script.py").write_text(DDP_SCRIPT)
    result = subprocess.run(
        [sys.executable, "script.py", demo_shards], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Training reslan on 2 x cpu") == result.stdout.count("epoch 2/2 depth") == 1
    # Each saw other samples, so equal weights mean that gradients were shared.
    assert (tmp_path / "rank0.safetensors").read_bytes() == (tmp_path / "rank1.safetensors").read_bytes()
    (run,) = (tmp_path / "runs").iterdir()
    assert load_checkpoint(run).provenance.epoch == 2
