"""Scoring, predicting and drawing with cast variants."""

import csv
import io
import json
import shlex

import numpy as np
import pytest

import beamsim
from beamsim.demo.rays import cast
from beamsim.demo.street import make_street
from beamsim.geometry.camera import project
from beamsim.geometry.pixels import depth_from_pixels
from beamsim.scoring.interpolation import interpolate_linear
from beamsim.scoring.targets import FrameTargets
from beamsim.variants.rays import rays_of
from tests.support.trees import RAW, many_frames, one_drive, put, run

BUMPER = "xt32+height0.6+forward2"


@pytest.fixture(scope="module")
def frames(cast_shards):
    return beamsim.select_frames(cast_shards, drives=["9001"], numbers=[1])


@pytest.fixture(scope="module")
def result(frames):
    return beamsim.evaluate(frames, "nearest", ["at128", BUMPER, "sparse16"])


def test_every_variant_is_scored_on_the_same_targets(frames, result):
    def ten_metres(image, depth):
        return np.full(depth.shape, 10.0)

    assert result.variants == ["at128+cast", BUMPER, "sparse16"]
    alike = beamsim.evaluate(frames, ten_metres, result.variants)
    assert len({score.metrics["rmse"] for score in alike.scores}) == 1
    shared = result.shared_pixels
    assert 0 < max(shared.unobserved.values()) <= shared.percent_left_out <= sum(shared.unobserved.values())
    assert "where a cast sensor's rays went unobserved" in str(result)
    whole = beamsim.evaluate(frames, "nearest", ["at128"], pixels="all")
    assert whole.scores[0].metrics["rmse"] > 2 * result.scores[0].metrics["rmse"]


def test_a_narrow_field_is_charged(demo_tree, tmp_path):
    tree, variants = one_drive(demo_tree, tmp_path / "kitti"), ["at128+cast+hfov30", "at128+cast"]
    frames = beamsim.select_frames(beamsim.build(tree, tmp_path / "out", variants).path, numbers=[1])
    result = beamsim.evaluate(frames, "nearest", variants)
    narrow, wide = (result.shared_pixels.unobserved[name] for name in variants)
    assert narrow < wide / 2
    assert result.scores[0].metrics["rmse"] > 2 * result.scores[1].metrics["rmse"]


def test_targets_past_the_sources_reach_are_excused_within_the_sensors_range(demo_tree, tmp_path):
    tree, variants = one_drive(demo_tree, tmp_path / "kitti"), ["at128+cast", "at128+cast+range30"]
    for path in (tree / RAW.parent).rglob("*.bin"):  # As if the recorded LiDAR had reached 30 m.
        scan = np.fromfile(path, "f4").reshape(-1, 4)
        put(path, scan[np.linalg.norm(scan[:, :3], axis=1) < 30].tobytes())
    for path in list(tree.rglob("velodyne_raw/*/*.png")):
        path.unlink()
    frame = beamsim.open_shards(beamsim.build(tree, tmp_path / "out", variants).path)[1]
    long, short = (FrameTargets(frame, "laser", [name]).scored(name) for name in variants)
    assert 25 < long.max() < 31 and short.max() > 60


def test_returns_and_unobserved_rays_are_in_every_form_of_the_result(frames, result):
    frame = frames.shards[frames.indices[0]]
    fired, unobserved, empty = frame.cast(BUMPER).rays
    expected = [len(frame.points(BUMPER)), 100 * unobserved / fired, 100 * empty / fired]
    assert list(json.loads(result.to_json())["scores"][1]["in_view"].values()) == expected
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert [
        float(rows[1][key]) for key in ("returns_in_view", "percent_unobserved", "percent_empty")
    ] == expected
    assert (float(rows[2]["returns_in_view"]), rows[2]["percent_unobserved"]) == (
        len(frame.points("sparse16")),
        "",
    )
    for text in (str(result), result.to_markdown(), result.to_latex()):
        assert f" {expected[0]} " in text and f" {expected[1]:.1f} " in text


def test_saved_predictions_score_as_their_model(frames, result, tmp_path):
    beamsim.predict_shards(frames, "nearest", tmp_path, ["at128", BUMPER, "sparse16"], format="npy")
    saved = beamsim.evaluate(frames, variants=["at128", BUMPER, "sparse16"], predictions=tmp_path)
    assert [score.metrics for score in saved.scores] == [pytest.approx(s.metrics) for s in result.scores]


def test_pictures_take_cast_variants(frames, result, tmp_path):
    frame = frames.shards[frames.indices[0]]
    for colour in ("depth", "laser"):
        picture = beamsim.draw_frame(frame, "at128", colour=colour)
        assert np.array_equal(picture, beamsim.draw_frame(frame, "at128+cast", colour=colour))
        assert not np.array_equal(picture, beamsim.draw_frame(frame, BUMPER, colour=colour))
    beamsim.draw_maps(result, tmp_path / "maps.png")
    assert (beamsim.read_image(tmp_path / "maps.png") == 128).all(axis=2).mean() > 0.02  # What is left out.


def test_a_scan_is_no_target_for_what_is_cast_from_it(demo_tree, tmp_path):
    raw = one_drive(demo_tree, tmp_path / "kitti") / RAW.parent
    out = beamsim.build(raw, tmp_path / "out", ["sparse16", "vlp16+cast"]).path
    assert beamsim.evaluate(beamsim.select_frames(out, numbers=[0]), "nearest", ["sparse16"]).scores
    with pytest.raises(beamsim.BeamsimError, match="give the answer away"):
        beamsim.predict_shards(out, "nearest", tmp_path / "predictions", hide_returns=True)
    with pytest.raises(beamsim.BeamsimError, match="give the answer away") as refusal:
        beamsim.evaluate(out, "nearest")
    assert run(*shlex.split(str(refusal.value).partition(": beamsim ")[2])).exit_code == 0
    assert beamsim.evaluate(out, "nearest").target_kind == "fused"


def test_a_fused_target_without_neighbours_is_left_out(demo_tree, tmp_path):
    raw = one_drive(demo_tree, tmp_path / "kitti") / RAW.parent
    for path in list(raw.rglob("0000000002.*")):
        put(path.with_stem("0000000050"), path)
    out = beamsim.build(raw, tmp_path / "out", "vlp16+cast", fuse=True).path
    result = beamsim.evaluate(out, "nearest")
    assert [id[-2:] for id in result.frame_ids] == ["00", "01", "02"]
    assert result.left_out == {"whose target is the scan that a cast variant is made from": 1}


def test_the_shared_pixels_give_the_error_that_the_real_sensor_would_have(cast_shards):
    """The demo's street is known exactly, so the real sensor can be ray-cast."""
    frame, variant = beamsim.open_shards(cast_shards)[4], beamsim.parse_variant(BUMPER)
    street, second, to_camera = make_street(1, 0.3), 0.1, frame.cast(BUMPER).sensor_to_camera
    to_world = street.poses(np.array([second]))[0] @ np.linalg.solve(frame.lidar_to_camera, to_camera)
    rays = rays_of(variant, variant.sensor, 1).directions.T
    origins, times = np.tile(to_world[:3, 3:], rays.shape[1]), np.full(rays.shape[1], second)
    arguments = (np.ascontiguousarray(values, "f4") for values in (origins, to_world[:3, :3] @ rays, times))
    ranges, _ = cast(*arguments, street.boxes, street.velocities)
    returned = ranges < variant.max_range
    points = np.ascontiguousarray(rays[:, returned] * ranges[returned])
    real = depth_from_pixels(
        project(points, frame.intrinsics, to_camera, frame.size)[0], None, frame.size, frame.size
    )

    def real_sensor(image, depth):
        return interpolate_linear(real)

    def ratio(pixels):
        frames = beamsim.select_frames(cast_shards, ids=[frame.id])
        simulated, true = beamsim.evaluate(frames, ["linear", real_sensor], [BUMPER], pixels=pixels).scores
        return simulated.metrics["rmse"] / true.metrics["rmse"]

    assert ratio("auto") == pytest.approx(1, abs=0.1) and ratio("all") > 1.2


def test_objects_in_view_are_counted_on_the_scored_frames(demo_tree, frames, tmp_path):
    variants = ["sparse4", BUMPER]
    result = beamsim.evaluate(frames, "nearest", variants, objects=True, distances=[30])
    counts = beamsim.count_object_returns(one_drive(demo_tree, tmp_path / "kitti"), variants)
    counted = [each for each in counts.objects if each.frame.endswith("1") and each.recorded >= 5]
    for score in result.scores:
        near, far = score.missed_objects
        assert (near.objects + far.objects, far.missed) == (
            len(counted),
            sum(each.distance >= 30 and each.returns[score.variant].inside < 5 for each in counted),
        )
    row = next(csv.DictReader(io.StringIO(result.to_csv())))
    assert float(row["percent_missed_30+m"]) == result.scores[0].missed_objects[1].percent > 0


def test_objects_need_labelled_sources(demo_tree, tmp_path):
    out = beamsim.build(many_frames(demo_tree, tmp_path / "maps", 1, 1), tmp_path / "out").path
    with pytest.raises(beamsim.BeamsimError, match="3D boxes"):
        beamsim.evaluate(out, "nearest", objects=True)
    (tmp_path / "maps").rename(tmp_path / "moved")
    with pytest.raises(beamsim.BeamsimError, match=r"Objects are counted in the sources.*maps"):
        beamsim.evaluate(out, "nearest", objects=True)
