"""Scoring, predicting and drawing with cast variants."""

import csv
import io
import json
import shlex

import numpy as np
import pytest

import beamsim
from tests.support.trees import RAW, one_drive, put, run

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
