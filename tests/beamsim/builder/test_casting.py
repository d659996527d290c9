"""Cast variants, from the build to the frame that is read."""

import json
import shlex
import shutil

import numpy as np
import pytest

import beamsim
from beamsim.builder import casting
from beamsim.scenes.gathering import Scenes
from beamsim.variants.rays import rays_of
from tests.docs.test_pages import run_python_blocks
from tests.support.trees import (
    RAW,
    RIG,
    contents,
    demo_file,
    many_frames,
    one_drive,
    put,
    run,
    spinning_scan,
    write_rig,
    write_split,
)

BUMPER = "xt32+height0.6+forward2"


@pytest.fixture
def tree(demo_tree, tmp_path):
    return one_drive(demo_tree, tmp_path / "kitti")


def projected(points, to_camera):
    """Plain NumPy: every point through the extrinsics, the nearest winning its pixel."""
    x, y, z = RIG.intrinsics @ (to_camera[:3, :3] @ points.T + to_camera[:3, 3:])
    columns, rows, (width, height) = np.rint(x / z).astype(int), np.rint(y / z).astype(int), RIG.size
    seen = (z > 0) & (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    depth = np.full((height, width), np.inf)
    np.minimum.at(depth, (rows[seen], columns[seen]), z[seen])
    return np.nan_to_num(depth, posinf=0), seen


@pytest.mark.parametrize("variant", [BUMPER, "at128+cast", "avia+height1+left1+yaw-20+pitch-5+noise2"])
def test_a_frame_holds_the_whole_scan_as_a_real_rig_would_project_it(demo_tree, cast_shards, variant):
    scene, frame = beamsim.open_recordings(demo_tree)[0].scene(1), beamsim.open_shards(cast_shards)[1]
    sweep = scene.scan(variant)
    expected, seen = projected(sweep.points, frame.lidar_to_camera @ scene.to_stamp @ sweep.casting.to_scene)
    assert np.count_nonzero(abs(frame.depth(variant) - expected) > 0.003) <= 4  # Ties in rounding.
    assert len(frame.points(variant)) == pytest.approx(seen.sum(), abs=2) and seen.sum() > 2000
    assert set(frame.channels(variant)) == set(sweep.channels[seen])
    assert np.allclose(
        projected(frame.points(variant), frame.lidar_to_camera)[0], frame.depth(variant), atol=1e-3
    )


def test_returns_that_the_camera_cannot_see_are_kept(cast_shards):
    def behind_the_truth(variant):
        depth = frame.depth(variant)
        return np.count_nonzero((depth > frame.target + 2) & (frame.target > 0)) / np.count_nonzero(depth)

    frame = beamsim.open_shards(cast_shards)[1]
    assert behind_the_truth("avia+height1+left1+yaw-20+pitch-5+noise2") > 0.01


def test_the_rays_that_point_into_the_picture_are_counted(demo_tree, cast_shards):

    variant, frame = beamsim.parse_variant(BUMPER), beamsim.open_shards(cast_shards)[1]
    scene = beamsim.open_recordings(demo_tree)[0].scene(1)
    to_scene = scene.scan(variant).casting.to_scene
    directions = rays_of(variant, variant.sensor, 1).directions @ to_scene[:3, :3].T
    directions = directions[projected(directions * 1e6, frame.lidar_to_camera @ scene.to_stamp)[1]]
    _, empty, unobserved = np.bincount(
        scene.trace(to_scene[:3, 3], directions, variant.max_range).outcomes, minlength=3
    )
    assert frame.cast(BUMPER).rays == pytest.approx(
        (len(directions), unobserved, empty), abs=0.005 * len(directions)
    )
    assert unobserved > 0.2 * len(directions)  # Half of its beams point up, where the source has none.


def test_rays_are_cast_exactly_if_they_can_land_in_view():
    random = np.random.default_rng(0)
    sides = casting._sides_of_view(RIG.intrinsics, RIG.size) @ RIG.lidar_to_camera[:3]
    for origin in random.uniform(-3, 3, (6, 3)):
        directions = random.normal(size=(300, 3))
        steps = origin + np.geomspace(1e-3, 1e5, 3000)[:, None, None] * directions
        lands = projected(steps.reshape(-1, 3), RIG.lidar_to_camera)[1].reshape(3000, -1).any(axis=0)
        enters = casting._enters(directions, origin, sides)
        assert enters[lands].all() and enters.sum() <= lands.sum() + 3


def test_a_sensor_that_selection_cannot_give_goes_by_its_cast_name(cast_shards, tmp_path):
    shards = beamsim.open_shards(cast_shards)
    assert "at128+cast" in shards.variants and "at128" not in shards.variants
    assert beamsim.resolve_variants(shards, ["AT128", "xt32+forward2+height0.6", "vlp16"]) == [
        "at128+cast",
        BUMPER,
        "vlp16",
    ]
    assert np.array_equal(shards[0].depth("at128"), shards[0].depth("at128+cast"))
    output = run("info", cast_shards).output
    assert "at128 can't be selected from the recorded returns, so it is cast, as at128+cast." in output
    rays = np.sum([frame.cast("at128").rays for frame in shards], axis=0)
    row = next(line.split() for line in output.splitlines() if line.startswith("  at128+cast"))
    assert row[-2:] == [f"{count / rays[0]:.1%}" for count in rays[1:]]


def test_resizing_moves_cast_returns_like_any_others(cast_shards):
    frame = beamsim.open_shards(cast_shards)[0]
    assert np.array_equal(
        frame.resized((320, 96)).depth(BUMPER), beamsim.resize_depth(frame.depth(BUMPER), (320, 96))
    )


def test_the_command_for_a_variant_that_was_not_built_builds_it(tree, tmp_path):
    out, split = tmp_path / "my shards", write_split(tmp_path / "list.txt", {9001: [1]})
    beamsim.build(
        tree, out, "fov32", "paper", image_size=(64, 32), images=False, split=split, lasers="hdl64e"
    )
    before = beamsim.open_shards(out).manifest
    with pytest.raises(beamsim.BeamsimError, match=r"lacks 'm1\+cast'") as refusal:
        beamsim.open_shards(out)[0].depth("m1")
    assert run(*shlex.split(str(refusal.value).partition("Run: beamsim ")[2])).exit_code == 0
    (frame,) = shards = beamsim.open_shards(out)
    assert frame.depth("m1").shape == (32, 64) and frame.depth("m1").any()
    assert shards.variants == ["fov32", "m1+cast"]
    assert [getattr(shards.manifest.settings, name) for name in ("method", "images", "lasers")] == [
        "paper",
        False,
        before.settings.lasers,
    ]


def test_cast_shards_have_a_format_of_their_own_and_verify_reads_them(cast_shards, tmp_path):
    assert json.loads((cast_shards / "manifest.json").read_text())["format_version"] == 3
    assert beamsim.verify(cast_shards) == []
    shard = beamsim.open_shards(shutil.copytree(cast_shards, tmp_path / "copy")).files[0]
    data = bytearray(shard.path.read_bytes())
    data[shard.table["returns_1_at"][0, 0]] ^= 1
    shard.path.write_bytes(data)
    with pytest.raises(beamsim.BeamsimError, match="checksum"):
        beamsim.open_shards(tmp_path / "copy")[0].depth(BUMPER)


def test_a_changed_neighbour_rebuilds_the_frames_that_were_cast_from_it(tree, tmp_path):
    def build():
        return beamsim.build(
            tree, tmp_path / "out", BUMPER, split=write_split(tmp_path / "list.txt", {9001: [0]})
        )

    before = beamsim.select_frames(build().path)
    fingerprints = before.fingerprint, before.fingerprint_under([BUMPER])
    assert build().reused == 1
    put(demo_file(tree, "scan", 1), "lost")
    summary = build()
    assert summary.replaced == 1 and "cast without a neighbouring sweep" in summary.problems[0].cause
    after = beamsim.select_frames(summary.path)
    assert after.fingerprint == fingerprints[0] and after.fingerprint_under([BUMPER]) != fingerprints[1]


def test_one_scene_serves_the_target_and_every_variant(tree, tmp_path, monkeypatch):
    made, around = [], Scenes.around
    monkeypatch.setattr(Scenes, "around", lambda self, number: made.append(number) or around(self, number))
    beamsim.build(tree / RAW.parent, tmp_path / "out", [BUMPER, "vlp16+cast"], fuse=True, workers=1)
    assert made == [0, 1, 2]


def test_the_bytes_do_not_depend_on_the_workers(demo_tree, tmp_path):
    distributed = pytest.importorskip("distributed")
    source, variants = many_frames(demo_tree, tmp_path / "maps", 2, 1), ["sparse8", "vlp16+noise2"]
    one = beamsim.build(source, tmp_path / "one", variants, workers=1).path
    assert contents(beamsim.build(source, tmp_path / "two", variants, workers=2).path) == contents(one)
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        built = beamsim.build(source, tmp_path / "dask", variants, scheduler=cluster.scheduler_address)
    assert contents(built.path) == contents(one)


def test_a_single_depth_map_is_cast_too(demo_tree, tmp_path):
    out = beamsim.build(many_frames(demo_tree, tmp_path / "maps", 1, 1), tmp_path / "out", "vlp16+cast").path
    depth = beamsim.open_shards(out)[0].depth("vlp16+cast")
    truth = beamsim.read_depth(demo_file(demo_tree, "target")) / 256
    assert np.count_nonzero(depth) > 1500
    assert np.median(abs(depth - truth)[depth > 0]) < 0.1


def test_a_cast_sensor_agrees_with_kittis_ground_truth(real_data, tmp_path):
    sources = [real_data / "kitti_raw", real_data / "kitti_depth"]
    split = write_split(tmp_path / "list.txt", {1: [5, 9]})  # The first has a scan, and the second only maps.
    for frame in beamsim.open_shards(beamsim.build(sources, tmp_path / "out", BUMPER, split=split).path):
        depth = frame.depth(BUMPER)
        both = (depth > 0) & (frame.target > 0)
        assert both.sum() > 500 and np.median(abs(depth - frame.target)[both]) < 0.15


def test_the_h5py_reader_of_the_docs_reads_cast_variants(pytestconfig, cast_shards):
    read_depth = run_python_blocks(pytestconfig.rootpath / "docs/shards.md")["read_depth"]
    for variant in ("sparse16", BUMPER):
        for (_, depth), frame in zip(
            read_depth(cast_shards, variant), beamsim.open_shards(cast_shards), strict=True
        ):
            assert np.array_equal(depth, frame.depth(variant))


def test_a_far_sweep_that_the_road_is_measured_on_rebuilds_a_mount_above_it(tree, tmp_path):
    def replaced():
        split = write_split(tmp_path / "list.txt", {9001: [0]})
        names = BUMPER, "vlp16+cast"
        return [beamsim.build(tree, tmp_path / name, name, split=split).replaced for name in names]

    replaced()
    put(demo_file(tree, "scan", 50), demo_file(tree, "scan", 2))
    assert replaced() == [1, 0]


def test_a_sparser_lidar_in_the_same_shards_does_not_stop_selection_from_the_denser(tree, tmp_path):
    points, rings, _ = spinning_scan(np.linspace(-15, 15, 16), np.zeros(16), range(16))
    out = beamsim.build([tree, write_rig(tmp_path / "rig", points, rings)], tmp_path / "out", "sparse8").path
    sparser, denser, *_ = beamsim.open_shards(out)
    assert np.count_nonzero(denser.depth("os1-64")) > 5000
    with pytest.raises(beamsim.BeamsimError, match=r"os1-64\+cast"):
        sparser.depth("os1-64")
