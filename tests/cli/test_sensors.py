import re

import numpy as np
import pytest

import beamsim
from tests.support.trees import RAW, put, run, write_room


def test_info_on_a_sensor():
    output = run("info", "VLP-16").output
    assert re.search(r"matched +9\n +outside +7,.*\n +worst error +0.20 degrees", output)
    assert run("info", "--sensor", "vlp16").output == output
    assert re.search(r"matched +14\n", run("info", "vlp16", "--pitch", "-10").output)
    assert re.search(r"matched +0\n", run("info", "line1+pitch30").output)


def test_info_explains_a_sensor_that_is_too_dense():
    output = run("info", "os1-64", "--lasers", "HDL-32E").output
    assert re.search(r"by casting .* as os1-64\+cast\n.*denser than its source: 22 of its 48 beams", output)


def test_info_fits_a_file_to_other_lasers(demo_shards, tmp_path):
    path = put(tmp_path / "mine.txt", "-1 -0.9 -0.8 4 6 8 10 12 20")
    beamsim.LaserTable("eight", tuple(range(-2, 14, 2)), (0.0,) * 8).save(tmp_path / "lasers.json")
    output = run("info", path, "--lasers", tmp_path / "lasers.json").output
    assert re.search(r"from the eight .*matched +7\n +outside +1,.*no laser +1,", output, re.DOTALL)
    assert "from the HDL-64E" in run("info", demo_shards, "--sensor", path).output


@pytest.mark.parametrize("option", ["--sensor=vlp16", "--list"])
def test_info_does_not_take_a_depth_camera_for_a_lidar(tmp_path, option):
    beamsim.build(write_room(tmp_path / "room", 0), tmp_path / "shards", ["range3"], depth_unit="mm")
    result = run("info", tmp_path / "shards", option)
    assert result.exit_code == 1 and "show no lasers" in result.output and "+cast" in result.output


def test_build_takes_names_files_and_angles(demo_tree, tmp_path):
    lists = [f"vlp16,{put(tmp_path / 'A.txt', '-3')}", put(tmp_path / "b,c.txt", "-4"), "0,-2.5"]
    run("build", demo_tree / RAW, "--out", tmp_path / "shards", *(f"--sensor={text}" for text in lists))
    assert beamsim.open_shards(tmp_path / "shards").variants == [
        "vlp16",
        "a.beams-3",
        "b-c.beams-4",
        "beams-2.5_0",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info vlp17", "hdl32e"),
        ("info --sensor sparse16", "no sensor"),
        ("build --pitch 2", "tilts a --sensor"),
    ],
)
def test_mistakes(arguments, message):
    result = run(*arguments.split())
    assert result.exit_code != 0 and message in result.output


def test_info_describes_a_cast_sensor():
    output = run("info", "livox-avia+height0.6+yaw90+noise2").output
    assert re.search(
        r"24,000 rays a frame.*a model .*by casting.*0.6 m above the road.*yaw 90.*2 cm", output, re.DOTALL
    )


def test_info_lists_how_each_sensor_is_simulated():
    kitti, nuscenes = run("info", "--list").output, run("info", "--list", "--lasers", "hdl32e").output
    assert re.search(r"^os1-64 .*65,536.* selected$.*^avia .* cast$", kitti, re.MULTILINE | re.DOTALL)
    assert re.search(r"^os1-64 .* cast$", nuscenes, re.MULTILINE)


def test_info_draws_patterns_and_claims_the_file(tmp_path):
    out = tmp_path / "new/patterns.png"
    assert run("info", "line4,avia", "--out", out).exit_code == 0
    picture = beamsim.read_image(out).astype(int)
    is_orange = picture[..., 0] - picture[..., 2] > 100  # The next frame, which only the Avia's row has.
    assert is_orange[len(picture) // 2 :].sum() > 500 and not is_orange[: len(picture) // 2].any()
    assert "--overwrite" in run("info", "line4", "--out", out).output
    assert np.array_equal(beamsim.read_image(out), picture)
    assert run("info", "line4", "--out", out, "--overwrite").exit_code == 0
