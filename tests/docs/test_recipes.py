"""The documents' own code blocks, run on the demo's drives."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import beamsim
from tests.support import oracles
from tests.support.trees import demo_file, put, run

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_scratch(demo_tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kitti").symlink_to(demo_tree)


def follow(page, heading=None):
    """Run the commands and the Python of a page, or of one section, and give back its variables and output."""
    text, variables = (DOCS / page).read_text("utf-8"), {"output": ""}
    if heading:
        text = text.split(f"\n## {heading}")[1].split("\n## ")[0]
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, variables)
        elif language == "sh":
            for line in code.splitlines():
                result = run(*shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, result.output
                variables["output"] += result.output
    return variables


def test_detection_data_for_another_sensor():
    Path("kitti").unlink()
    variables = follow("detection.md")
    missed = dict(
        re.findall(r"^(\S+) +(?:selection|casting) .* (\d+)% \S+ +\d+ +\d+$", variables["output"], re.M)
    )
    assert int(missed["at128+cast"]) < int(missed["vlp16+cast"]) and len(missed) == 4
    assert "never looked" in variables["output"]
    assert variables["in_boxes"].max() > 100 and variables["on_image"].sum() > 1000


def test_the_tutorial():
    pytest.importorskip("torch")
    variables = follow("tutorial.md")
    rmse = dict(re.findall(r"^nearest +(\w+) +8 +(\d+)", variables["output"], re.MULTILINE))
    assert int(rmse["sparse64"]) < int(rmse["sparse16"]) < int(rmse["fov32"]) / 2
    assert 0 < variables["sparse"].max() <= 30
    assert oracles.read_png("overlay.png").shape == (375, 1242, 3)


def test_your_own_recording(demo_tree):
    drive = min(demo_tree.glob("2011_09_26/*_sync"))
    shutil.copytree(drive / "velodyne_points/data", "my_drive/scans")
    shutil.copytree(drive / "image_02/data", "my_drive/rgb")
    page = (DOCS / "own-recording.md").read_text("utf-8")
    Path("my_drive/camera.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert "HDL-64E (64 lasers)" in follow("own-recording.md")["output"]
    assert {record.target_kind for record in beamsim.open_shards("my-shards").records} == {"fused"}
    assert len(list(Path("my-scans/vlp16").rglob("*.bin"))) == 3


def test_exporting_folders(demo_tree):
    follow("low-beam-kitti.md", "Export folders")
    exported = oracles.read_png(
        Path("low-beam/sparse4", demo_file(demo_tree, "depth").relative_to(demo_tree))
    )
    lasers = oracles.read_png(demo_file(demo_tree, "channels")).astype(int) - 1
    assert np.count_nonzero((exported > 0) != np.isin(lasers, [0, 16, 32, 48])) < 10


def test_filtering_in_a_dataset(demo_tree):
    pytest.importorskip("torch")
    batch = follow("low-beam-kitti.md", "Filter on the fly")["batch"].numpy()
    lasers = oracles.read_png(demo_file(demo_tree, "channels")).astype(int) - 1
    expected = oracles.read_png(demo_file(demo_tree, "depth")) / 256 * (lasers % 4 == 0)
    assert batch.shape == (2, 1, 375, 1242) and np.count_nonzero(batch[0, 0] != expected) < 10


def test_another_sensor_for_each_sample():
    pytest.importorskip("torch")
    batch = follow("low-beam-kitti.md", "Build shards")["batch"]
    assert batch["depth"].shape[1:] == (1, 192, 640) and batch["depth"].any()
    assert "sparse64" not in batch["variant"]


def test_sixteen_lines_for_a_detector(demo_tree):
    scan = oracles.read_scan(
        put(Path("kitti_object/training/velodyne/000000.bin"), demo_file(demo_tree, "scan"))
    )
    put(Path("kitti_object/training/label_2/000000.txt"), "Car")
    follow("low-beam-kitti.md", "16-line KITTI")
    root = Path("kitti-lines/sparse16/training")
    expected = scan[oracles.channels_by_order(scan) % 4 == 0]
    assert np.array_equal(oracles.read_scan(root / "velodyne/000000.bin"), expected)
    assert (root / "label_2/000000.txt").read_text() == "Car"


def test_the_sensor_table_is_what_info_reports():
    page, listing = (DOCS / "sensors.md").read_text("utf-8"), run("info", "--list").output
    rows = re.findall(
        r"\| `([\w-]+)` \|.*?°.*?\| ([\d.]+)° \|.* to (\d+) \|.*(selected|cast)",
        page.replace("| to", "| 0 to"),
    )
    assert len(rows) > 10
    for name, width, farthest, way in rows:
        assert re.search(rf"^{name} .* {width} x .* {farthest} m .*{way}", listing, re.MULTILINE), name


def test_the_bundled_model_in_python(demo_tree, demo_shards):
    pytest.importorskip("torch")
    Path("demo-drives").symlink_to(demo_tree)
    Path("demo-shards").symlink_to(demo_shards)
    trusted = follow("bundled.md", "In Python")["trusted"]
    assert not trusted[0].any() and trusted[350, 500:700].all()
    assert len(list(Path("predictions").rglob("*.uncertainty.png"))) == 3
