import shutil

import numpy as np
import pytest
import torch

import beamsim
import reslan_models
from reslan_models import complete_depth
from reslan_models.bundled.candidates import CANDIDATES, lay_out
from reslan_models.bundled.model import WEIGHTS
from tests.support.nuscenes import write_real_scene


@pytest.fixture(scope="module")
def frame(demo_shards):
    return beamsim.open_shards(demo_shards)[0]


def rmse(frames, variants, **options):
    scores = reslan_models.evaluate(frames, ["bundled", "nearest"], variants, **options).scores
    return np.array([score.metrics["rmse"] for score in scores]).reshape(2, -1)


def relative_error(depth, target):
    return np.median(np.abs(depth[target > 0] / target[target > 0] - 1))


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size <= 5_000_000


def test_candidates_are_exact_on_a_level_road():
    rows, columns = np.meshgrid(np.arange(20.3, 60, 6), np.arange(0.2, 64), indexing="ij")
    returns = np.float32([columns.ravel(), rows.ravel(), 360 * 1.6 / rows.ravel()])
    base, inputs = lay_out(returns, None, np.array([[360, 0, 32], [0, 360, 0], [0, 0, 1]]), (64, 64))
    truth = 360 * 1.6 / np.arange(64).clip(1)[:, None] * np.ones(64)
    candidates = np.exp(base + inputs[:CANDIDATES])
    np.testing.assert_allclose(np.exp(base)[21:56], truth[21:56], rtol=1e-4)
    np.testing.assert_allclose(candidates[:2, 23, 30], [360 * 1.6 / 20.3, 360 * 1.6 / 26.3], rtol=1e-4)
    for continued in candidates[4:6]:
        np.testing.assert_allclose(continued[10:20], truth[10:20], rtol=1e-3)


def test_it_beats_nearest_with_and_without_images(demo_shards, imageless_shards):
    for shards in (demo_shards, imageless_shards):
        frames = beamsim.select_frames(shards, subset="val", numbers=[0])
        ours, nearest = rmse(frames, ["sparse64", "sparse16", "fov32"])
        assert (ours < 0.85 * nearest).all()


def test_the_top_is_guessed_and_guesses_are_worse(frame):
    dense = complete_depth(frame.depth("sparse16"), frame.image, frame.intrinsics)
    errors, known = np.abs(dense.depth - frame.target), frame.target > 0
    assert dense.guessed[:80].all() and dense.guessed[260:].mean() < 0.03
    assert errors[known & dense.guessed].mean() > 5 * errors[known & ~dense.guessed].mean()


def test_a_wide_hole_among_the_returns_is_guessed():
    wall = np.zeros((375, 1242), np.float32)
    wall[150::6, ::3] = 10
    wall[160:360, 500:700] = 0
    guessed = complete_depth(wall).guessed
    assert guessed[215:305, 555:645].all() and not guessed[200:350, 100:450].any()


@pytest.mark.parametrize("size", [(320, 96), (701, 333), (2484, 750)])
def test_any_resolution(frame, size):
    resized = frame.resized(size)
    dense = complete_depth(resized.depth("sparse32"), resized.image, resized.intrinsics)
    assert dense.depth.shape == dense.uncertainty.shape == size[::-1] and dense.depth.dtype == np.float32
    assert relative_error(dense.depth, resized.target * ~dense.guessed) < 0.04


def test_a_room_sized_scene_without_intrinsics(frame):
    dense = complete_depth(frame.depth("sparse32") / 10)
    assert relative_error(dense.depth * 10, frame.target * ~dense.guessed) < 0.03


@pytest.mark.parametrize("seed", range(12))
def test_any_returns_give_finite_positive_depth(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 90, 2)
    depth = np.zeros((height, width), np.float32)
    depth.flat[rng.integers(depth.size, size=rng.choice([1, 2, 500]))] = 10 ** rng.uniform(-1, 2.4)
    focal_length = 10 ** rng.uniform(1, 4)
    intrinsics = [
        [focal_length, 0, rng.uniform(-50, 150)],
        [0, focal_length, rng.uniform(-50, 150)],
        [0, 0, 1],
    ]
    dense = complete_depth(depth, rng.integers(256, size=(height, width, 3), dtype=np.uint8), intrinsics)
    assert dense.depth.shape == depth.shape
    assert ((dense.depth > 0) & (dense.depth < 256) & (dense.uncertainty > 0)).all()


def test_units_tensors_and_invalid_values(frame):
    depth = frame.depth("sparse16")
    expected = complete_depth(depth).depth
    for same in (
        np.rint(depth * 256).astype(np.uint16),
        torch.from_numpy(depth),
        np.where(depth, depth, np.nan),
    ):
        np.testing.assert_array_equal(complete_depth(same).depth, expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([np.zeros((8, 8))], "at least one return"),
        ([np.ones((2, 8, 8))], r"\(H, W\) metres"),
        ([np.ones((8, 8)), np.ones((8, 8, 3))], "uint8 RGB"),
        ([np.ones((8, 8)), None, np.zeros((3, 3))], "intrinsics must be"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(beamsim.BeamsimError, match=cause):
        complete_depth(*arguments)


def test_a_variant_without_returns_is_not_scored(demo_shards):
    frames = beamsim.select_frames(demo_shards, subset="val", numbers=[0])
    assert reslan_models.evaluate(frames, "bundled", ["sparse16", "none"]).unscored == [("bundled", "none")]


def test_real_frames_that_it_never_saw(real_data, samples, tmp_path):
    shards = beamsim.build([real_data / "kitti_raw", real_data / "kitti_depth"], tmp_path / "kitti").path
    frames = beamsim.select_frames(shards, drives=["0001"], camera="image_02", numbers=range(5, 17))
    assert (rmse(frames, ["sparse64", "sparse16", "fov32"])[0] < [900, 1400, 4050]).all()

    write_real_scene(real_data, tmp_path / "nuscenes")
    for number, source in enumerate([tmp_path / "nuscenes", samples / "pandar64/with_camera"]):
        ours, nearest = rmse(beamsim.build(source, tmp_path / str(number)).path, ["sparse32", "sparse16"])
        assert (ours < nearest).all()


def test_its_training_drives_are_left_out_under_any_name(real_data, tmp_path):
    day = real_data / "kitti_raw/2011_09_26"
    shutil.copytree(day, tmp_path / "raw/2011_09_26", ignore=shutil.ignore_patterns("*_0001_*", "*_0005_*"))
    (drive,) = tmp_path.glob("raw/*/*_sync")
    for name in (drive.name, "2011_09_26_drive_7777_sync"):
        drive = drive.rename(drive.with_name(name))
        shards = beamsim.build(tmp_path / "raw", tmp_path / name).path
        with pytest.raises(beamsim.BeamsimError, match="was trained on"):
            reslan_models.evaluate(shards, "bundled", ["sparse16"])
