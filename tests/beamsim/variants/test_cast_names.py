"""The terms that cast, and what refuses them."""

import numpy as np
import pytest

import beamsim
from beamsim import BeamsimError, as_simulated, parse_variant
from beamsim.builder import settings
from beamsim.channels.lasers import HDL64E, laser_table
from tests.support.trees import RAW, RIG, run


@pytest.mark.parametrize("term", ["cast", "height1", "forward0", "left-1", "yaw90", "noise2"])
def test_each_term_casts(term):
    assert parse_variant(term).is_cast and parse_variant(f"vlp16+{term}+cast").is_cast
    assert not parse_variant("vlp16+pitch-2").is_cast


def test_the_terms_values():
    variant = parse_variant("XT32 + Height0.6+forward2+left-0.5+yaw-45+pitch3+noise1.5+seed4")
    assert variant.mount == (0.6, 2, -0.5, -45, 3) and (variant.noise, variant.seed) == (0.015, 4)
    assert parse_variant("cast+pitch-5").mount == (None, 0, 0, 0, -5)


def test_channels_are_the_cast_sensors_own():
    assert parse_variant("xt32+cast+sparse8").channels() == list(range(0, 32, 4))
    assert parse_variant("sparse8+height1").channels(laser_table("vlp16")) == list(range(0, 16, 2))
    assert len(parse_variant("at128+dead3+cast").channels()) == 125


def test_only_a_cast_sensor_can_fire_faster_than_its_own_step():
    assert [parse_variant(f"os1-64+step0.176{cast}").step for cast in ("", "+cast")] == [360 / 1024, 0.176]
    assert parse_variant("os1-64+range500+cast").max_range == 120


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("height0", "above the road"),
        ("height-1", "above the road"),
        ("height60", "up to 30"),
        ("forward200", "-30 to 30 metres"),
        ("left-31", "-30 to 30 metres"),
        ("yaw400", "-360 to 360"),
        ("noise0.02", "centimetres"),
        ("noise-1", "centimetres"),
        ("height1+height2", "height twice"),
        ("cast+seed1", "nothing to chance"),
        ("xt32+cast+ch40", "channels 0 to 31"),
        ("avia+step0.2", "no fixed step"),
        ("beams-10to10x512+step0.02+cast", "9,216,000 rays a frame, past the limit"),
        ("mid36", "Did you mean mid360"),
    ],
)
def test_mistakes(name, message):
    with pytest.raises(BeamsimError, match=message):
        parse_variant(name)


@pytest.mark.parametrize(
    ("name", "sources", "simulated"),
    [
        ("os1-64", ["hdl64e"], "os1-64"),
        ("os1-64", ["hdl64e", "hdl32e"], "os1-64+cast"),
        ("hdl64e", ["hdl64e"], "hdl64e"),
        ("at128+drop10", ["hdl64e"], "at128+drop10+cast"),
        ("at128+yaw5", ["hdl64e"], "at128+yaw5"),
        ("m1", ["ot128"], "m1+cast"),
        ("avia", [], "avia+cast"),
        ("sparse16", ["hdl32e"], "sparse16"),
        ("os0-32", ["hdl64e"], "os0-32+step0.3516+range55"),
        ("os0-32+step0.3516+range55", ["hdl64e"], "os0-32+step0.3516+range55"),
        ("os0-32+range20", ["hdl64e"], "os0-32+range20+step0.3516"),
        ("pandar64", ["pandar128"], "pandar64+step0.2+range200"),
        ("pandar64", ["pandar64"], "pandar64"),
        ("at128", ["at128"], "at128"),
    ],
)
def test_what_selection_cannot_give_is_cast(name, sources, simulated):
    assert as_simulated(parse_variant(name), "laser", map(laser_table, sources)).name == simulated


def test_a_forward_sensor_is_never_selected_from_a_dense_one_that_sees_all_round():
    dense = beamsim.LaserTable("dense", tuple(np.arange(-15, 15, 0.1).tolist()), (0.0,) * 300)
    assert as_simulated(parse_variant("at128"), "laser", [dense]).name == "at128+cast"


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("range20+height1", "range20+height1"),
        ("avia", "avia+cast"),
        ("m1", "m1+cast"),
        ("at128", "at128+cast"),
    ],
)
def test_selecting_refuses_and_shows_the_way(scan, depth, name, way):
    for select in (
        lambda: beamsim.filter_scan(scan, name),
        lambda: beamsim.filter_depth(depth, RIG.intrinsics, name),
        lambda: beamsim.Sweep(scan, lasers=HDL64E).select(name),
    ):
        with pytest.raises(BeamsimError) as refusal:
            select()
        assert f".scan('{way}')" in str(refusal.value)


def test_a_name_that_stands_for_beams_alone_is_built_with_its_step_and_range(
    demo_tree, tmp_path, monkeypatch
):
    name, whole = "os0-32", "os0-32+step0.3516+range55"
    with monkeypatch.context() as patch:  # As release 0.2.0 built it.
        patch.setattr(settings, "as_simulated", lambda variant, *_: variant)
        beamsim.build(demo_tree / RAW, tmp_path / "old", [name], images=False)
    assert beamsim.build(demo_tree / RAW, tmp_path / "old", [name], images=False).reused == 3
    output = run("build", demo_tree / RAW, "--out", tmp_path / "new", "--sensor", name, "--no-images").output
    old, new = (beamsim.open_shards(tmp_path / folder) for folder in ("old", "new"))
    assert (old.variants, new.variants) == ([name], [whole]) and f"step and range, as {whole}" in output
    assert np.array_equal(new[0].depth(name), old[0].depth(whole))
    beams_alone, sensor = (np.linalg.norm(shards[0].points(name), axis=1) for shards in (old, new))
    assert sensor.max() <= 55 < beams_alone.max() and len(sensor) < 0.6 * len(beams_alone)
    counts = beamsim.count_object_returns(demo_tree / RAW, name, sample=1)
    assert counts.variants == [whole] and counts.share(name, near=60) == 1
    assert "add +cast to each" in str(counts)
