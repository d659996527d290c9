import json
import sys

import pytest
import torch
from safetensors import safe_open

from tests.support.trees import DRIVE, one_drive
from tools.bundled import __main__ as recipe
from tools.bundled import training


def test_the_recipe_resumes_and_writes_weights_of_the_bundled_shape(demo_tree, tmp_path, monkeypatch, capsys):
    source, out = one_drive(demo_tree, tmp_path / "kitti"), tmp_path / "weights.safetensors"
    monkeypatch.setattr(training, "BATCHES", [(64, 128, 2)])
    monkeypatch.setattr(training, "SAVE_EVERY", 1)
    for steps in ("1", "2"):
        options = ["--work", str(tmp_path / "work"), "--steps", steps, "--out", str(out)]
        monkeypatch.setattr(sys, "argv", ["bundled", str(source), *options])
        recipe.main()
        assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()] == [f"step {steps}"]

    with safe_open(out, "pt") as ours, safe_open(recipe.WEIGHTS, "pt") as bundled:
        assert json.loads(ours.metadata()["beamsim"])["drives"] == [f"synthetic/{DRIVE}"]
        for name in set(bundled.keys()) - {"drive_marks"}:
            assert ours.get_tensor(name).shape == bundled.get_tensor(name).shape
            assert ours.get_tensor(name).isfinite().all()


pytestmark = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="the recipe needs PyTorch 2.9")
