import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import beamsim
from tests.support import oracles
from tests.support.trees import RIG, demo_file, put

ROOT = Path(__file__).parents[2]


def code_under(heading):
    section = (ROOT / "docs/architecture.md").read_text("utf-8").split(f"## {heading}")[1]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def add_after(path, anchor, text):
    assert anchor in path.read_text()
    put(path, path.read_text().replace(anchor, anchor + text, 1))


def run_in_clone(script, folder):
    environment = os.environ | {"PYTHONPATH": str(folder / "clone")}
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment, text=True)


def test_a_dataset_is_one_file_and_one_line_and_a_sensor_one_line(demo_tree, tmp_path):
    package = shutil.copytree(ROOT / "beamsim", tmp_path / "clone/beamsim")
    put(package / "recordings/datasets/acme.py", code_under("Adding a dataset"))
    add_after(package / "recordings/datasets/__init__.py", "from . import (\n", "    acme,\n")
    add_after(package / "channels/known_sensors.json", "{\n", code_under("Adding a sensor"))

    scan, run = oracles.read_scan(demo_file(demo_tree, "scan")), tmp_path / "data/run7"
    np.save(put(run / "cloud/000001.npy", ""), scan)
    put(run / "front/000001.png", demo_file(demo_tree, "image"))
    put(
        run / "acme.json",
        json.dumps({"K": RIG.intrinsics.tolist(), "lidar_to_camera": RIG.lidar_to_camera.tolist()}),
    )
    script = "import beamsim; beamsim.build('data', 'shards'); beamsim.export('data', 'scans', 'sparse16')"
    beams = run_in_clone(script + "; print(len(beamsim.parse_variant('acme8').channels()))", tmp_path)
    assert beams.split() == ["8"]

    kept = oracles.channels_by_order(scan) % 4 == 0
    expected, _ = oracles.projected(scan[kept], np.zeros(kept.sum()), RIG)
    frame = beamsim.open_shards(tmp_path / "shards")["acme/run7/front/0000000001"]
    assert frame.has_image and np.count_nonzero(frame.depth("sparse16") * 256 != expected) < 10
    assert np.array_equal(np.load(tmp_path / "scans/sparse16/run7/scans/000001.npy"), scan[kept])


def test_a_network_is_one_file_and_an_entry(demo_shards, tmp_path):
    pytest.importorskip("torch")
    networks = shutil.copytree(ROOT / "reslan_models", tmp_path / "clone/reslan_models") / "networks"
    (tmp_path / "clone/beamsim").symlink_to(ROOT / "beamsim")
    put(networks / "tiny.py", code_under("Adding a network"))
    add_after(networks / "registry.py", "from .base import DepthModel\n", "from .tiny import Tiny\n")
    add_after(networks / "registry.py", '"reslan": ResLAN,\n', '    "tiny": Tiny,\n')
    script = f"""
from reslan_models import load_model
from reslan_models.training import resolve_settings, train
settings = resolve_settings(model="tiny", pretrained=False, size=(64, 32), batch_size=2, steps=1, epochs=1)
print(type(load_model(train({str(demo_shards)!r}, settings))).__name__)
"""
    assert run_in_clone(script, tmp_path).split()[-1] == "Tiny"
