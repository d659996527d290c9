"""Casting from recordings that are not a whole KITTI drive."""

import numpy as np
import pytest

import beamsim
from beamsim.scenes.casting import EMPTY, RETURNED, UNOBSERVED
from tests.beamsim.scenes.test_casting import towards
from tests.support.trees import RIG, demo_file, numbers, put, write_pcd, write_rig

AROUND = np.arange(-180, 180, 2.0)


@pytest.fixture(scope="module")
def sweep(demo_tree):
    return beamsim.open_recordings(demo_tree)[0].sweep(0)


def scene_of(scan, folder, **options):
    np.save(put(folder / "000000.npy", ""), scan)
    return beamsim.open_recordings([folder], **options)[0].scene(0)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_scan_without_returns_observed_nothing(tmp_path, value):
    cast = scene_of(np.full((1000, 4), value, np.float32), tmp_path).scan("vlp16")
    assert len(cast) == 0 and len(cast.casting.unobserved) == cast.casting.fired


@pytest.mark.parametrize("variant", ["sparse16", "dead20"])
def test_missing_lasers_leave_no_stripes_of_empty_rays(sweep, tmp_path, variant):
    directions = towards(AROUND, np.arange(-20, -6, 0.1))
    whole = scene_of(sweep.scan, tmp_path / "whole").cast([0, 0, 0], directions)
    hits = scene_of(sweep.select(variant).scan, tmp_path / "thin").trace([0, 0, 0], directions)
    assert (hits.outcomes == RETURNED).reshape(-1, len(AROUND)).mean(axis=1).min() > 0.9
    assert np.nanmedian(abs(hits.ranges - whole)) < 0.05


def test_top_lasers_that_were_filtered_out_saw_no_sky(sweep, tmp_path):
    scene = scene_of(sweep.scan[sweep.channels < 40], tmp_path)
    assert (scene.trace([0, 0, 0], towards(AROUND, [-3, 1])).outcomes == UNOBSERVED).all()


def test_top_lasers_without_returns_saw_the_sky(samples):
    recording = beamsim.open_recordings([samples / "pandar64/open_sky"])[0]
    hits = recording.scene(recording.numbers[0]).trace([0, 0, 0], towards(AROUND, [10]))
    assert (hits.outcomes == EMPTY).mean() > 0.95


def test_surfaces_end_a_degree_past_the_outer_lasers(tmp_path):
    """A VLP-32C's lowest laser, at -25 degrees, is nine below the next."""
    angles = beamsim.parse_variant("vlp32c").sensor.angles
    sphere = 10 * towards(np.arange(-180, 180, 0.2), angles).astype(np.float32)
    scene = scene_of(sphere, tmp_path, lasers="vlp32c")
    hits = scene.trace([0, 0, 0], towards([10], [-27, -25.5, 15.5, 17]))
    assert hits.outcomes.tolist() == [UNOBSERVED, RETURNED, RETURNED, UNOBSERVED]


def test_a_lidar_that_is_mounted_backwards_takes_its_heading_from_the_camera(sweep, tmp_path):
    def built(name, turn):
        rig = write_rig(tmp_path / name, sweep.scan * turn, sweep.channels, RIG.lidar_to_camera * turn)
        variants = ["m1+height0.6+forward2", "m1+yaw180"]
        summary = beamsim.build(rig, tmp_path / f"{name}-shards", variants)
        assert [each.cause for each in summary.problems] == [
            "m1+yaw180 faces away from the camera; a yaw term turns it"
        ]
        return beamsim.open_shards(summary.path)[0].depth(variants[0])

    usual, backwards = built("usual", np.ones(4, "f4")), built("backwards", np.array([-1, -1, 1, 1], "f4"))
    assert np.count_nonzero(usual) > 10000
    assert np.mean(abs(backwards - usual)[usual > 0] < 0.1) > 0.95


@pytest.fixture
def depth_camera(demo_tree, tmp_path):
    """The demo's exact depth, as a dense map."""
    put(tmp_path / "room/depth/0.png", demo_file(demo_tree, "target"))
    put(tmp_path / "room/intrinsics.txt", numbers(RIG.intrinsics))
    return tmp_path / "room"


def build(source, *variants):
    return beamsim.build(source, source.parent / "out", variants, depth_unit="kitti", overwrite=True).path


def test_sensors_that_are_cast_from_a_dense_map_are_scored_on_it(depth_camera):
    result = beamsim.evaluate(build(depth_camera, "os1-128+cast", "vlp16+cast"), "nearest")
    dense, sparse = (score.metrics["mae"] for score in result.scores)
    assert 0 < dense < sparse / 2


def test_a_depth_camera_has_no_lasers_to_select_or_to_cast(depth_camera):
    with pytest.raises(beamsim.BeamsimError, match=r"Or cast the sensor.*vlp16\+cast"):
        build(depth_camera, "vlp16")
    with pytest.raises(beamsim.BeamsimError, match="own lasers, which are unknown"):
        build(depth_camera, "cast")


def test_a_scan_without_extrinsics_gives_way_to_the_map_beside_it(depth_camera, sweep):
    alone = beamsim.open_shards(build(depth_camera, "vlp16+cast"))[0].depth("vlp16+cast")
    write_pcd(depth_camera / "scans/0.pcd", sweep.scan[:, [1, 0, 2, 3]], sweep.channels)
    assert np.array_equal(
        beamsim.open_shards(build(depth_camera, "vlp16+cast"))[0].depth("vlp16+cast"), alone
    )


def test_the_maps_in_a_folder_of_ones_own_are_neighbours(demo_tree, tmp_path):
    for number in range(3):
        put(tmp_path / f"depth/{number}.png", demo_file(demo_tree, "depth", number))
    put(tmp_path / "intrinsics.txt", numbers(RIG.intrinsics))
    poses = beamsim.open_recordings([tmp_path], depth_unit="kitti")[0].scene(1).poses
    from_scans = beamsim.open_recordings(demo_tree)[0].scene(1).poses
    assert sorted(poses) == [0, 1, 2]
    assert all(np.allclose(poses[number], from_scans[number], atol=0.1) for number in poses)


def test_a_depth_cameras_map_stands_alone(real_data, tmp_path):
    for number, path in enumerate(sorted(real_data.glob("nyu/depth/*.png"))):
        put(tmp_path / f"depth/{number}.png", path)
    put(tmp_path / "intrinsics.txt", "518.86 519.47 325.58 253.74")
    assert list(beamsim.open_recordings([tmp_path], depth_unit="mm")[0].scene(0).poses) == [0]


@pytest.mark.parametrize(("source", "number"), [("kitti_raw", 5), ("kitti_depth", 11)])
def test_no_beam_from_the_bumper_slips_through_a_real_road(real_data, source, number):
    scene, ahead = beamsim.open_recordings([real_data / source])[0].scene(number), np.arange(-10, 10, 0.2)
    ranges = scene.cast([2, 0, scene.road_level + 0.6], towards(ahead, np.arange(-10, -3, 0.05)))
    assert np.isfinite(ranges).reshape(-1, len(ahead)).mean(axis=1).min() > 0.6
