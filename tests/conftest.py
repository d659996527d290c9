import os
import shutil
from pathlib import Path

import pytest

import beamsim


@pytest.fixture(scope="session")
def real_data():
    """The folder of real samples, which the repository doesn't hold."""
    folder = os.environ.get("BEAMSIM_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set BEAMSIM_TEST_DATA to the folder of real sample data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def samples(real_data):
    """Files as other people saved them, in the folder `samples` beside the real data."""
    if not (folder := real_data.with_name("samples")).is_dir():
        pytest.skip("put the folder `samples` beside BEAMSIM_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def demo_tree(tmp_path_factory):
    return beamsim.write_demo(tmp_path_factory.mktemp("demo") / "kitti", drives=3, frames=3)


@pytest.fixture(scope="session")
def demo_shards(demo_tree, tmp_path_factory):
    return beamsim.build([demo_tree], tmp_path_factory.mktemp("built") / "shards").path


@pytest.fixture(scope="session")
def scan_shards(demo_tree, tmp_path_factory):
    """Raw drives alone: no subsets, and each frame's own scan as its target."""
    folder = tmp_path_factory.mktemp("scans")
    shutil.copytree(demo_tree, folder / "kitti", ignore=shutil.ignore_patterns("train", "val"))
    return beamsim.build([folder / "kitti"], folder / "shards").path


@pytest.fixture(scope="session")
def imageless_shards(demo_tree, tmp_path_factory):
    return beamsim.build([demo_tree], tmp_path_factory.mktemp("imageless") / "shards", images=False).path


@pytest.fixture(scope="session")
def cast_shards(demo_tree, tmp_path_factory):
    variants = ["sparse16", "xt32+height0.6+forward2", "at128", "avia+height1+left1+yaw-20+pitch-5+noise2"]
    return beamsim.build([demo_tree], tmp_path_factory.mktemp("cast") / "shards", variants).path
