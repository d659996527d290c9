"""Rays cast into scenes, against exact streets and against real scans."""

from dataclasses import replace

import numpy as np
import pytest

import beamsim
from beamsim.demo.rays import cast
from beamsim.demo.sensors import sweep
from beamsim.demo.street import LIDAR_HEIGHT, make_street
from beamsim.geometry.motion import SWEEP_SECONDS
from beamsim.scenes.casting import EMPTY, RETURNED, UNOBSERVED
from tests.support.casting import against_the_demo, agreement, own_rays, true_ranges
from tests.support.fusing import kitti_frame

FRAMES, NUMBER = 9, 4
GROUND, POLE, WALL = (-500, -500, -1, 500, 500, 0), (8, -0.1, 0, 8.2, 0.1, 5), (20, -10, 0, 21, 10, 9)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    tree = beamsim.write_demo(tmp_path_factory.mktemp("street") / "kitti", drives=1, frames=FRAMES)
    return beamsim.open_recordings([tree])[0]


@pytest.fixture(scope="module")
def scene(recording):
    return recording.scene(NUMBER)


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """One scan of a pole before a wall, by a LiDAR that stands at the origin and faces them."""
    boxes = np.array([GROUND, POLE, WALL], np.float32)
    street = replace(
        make_street(0, 1), boxes=boxes, velocities=np.zeros(3, np.float32), speed=0.0, phases=np.zeros(3)
    )
    folder = tmp_path_factory.mktemp("yard")
    sweep(street, 0, np.random.default_rng(0)).scan.tofile(folder / "000000.bin")
    return beamsim.open_recordings([folder])[0].scene(0), street.poses(np.zeros(1))[0], boxes


def towards(azimuths, elevations):
    across, up = (np.radians(each).ravel() for each in np.meshgrid(azimuths, elevations))
    return np.column_stack([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)])


@pytest.mark.parametrize(
    ("name", "ratio"), [("xt32+height0.6+forward2", 1.1), ("at128+cast", 1.35), ("avia+cast", 1.1)]
)
def test_other_sensors_against_their_true_scans(recording, name, ratio):
    within, cast_rmse, true_rmse = against_the_demo(recording, 0, FRAMES, NUMBER, name)
    assert within > 0.95
    assert 1 / ratio < cast_rmse / true_rmse < ratio


def test_a_left_out_real_scan(real_data, samples):
    recording, _, _ = kitti_frame(real_data, "0005", 14)
    origins, directions, recorded = (each[::3] for each in own_rays(recording.sweep(14)))
    score = agreement(
        origins, directions, recorded, recording.scene(14, leave_out=True).cast(origins, directions)
    )
    assert score.hit > 0.99 and score.within_10_cm > 0.8 and score.median_error < 0.04


@pytest.mark.parametrize(
    "source",
    [
        "data/kitti_object",
        "data/kitti_selection",
        "data/nuscenes",
        "samples/argoverse2",
        "samples/pandar64/open_sky",
        "samples/semantickitti",
    ],
)
def test_a_real_sweep_gives_its_own_returns_back(real_data, samples, source):
    recording = beamsim.open_recordings([real_data.parent / source])[0]
    scene = recording.scene(recording.numbers[0])
    eye = np.array([0, 0, scene.own.returns.surface.eye_height])
    offsets = scene.own.xyz.T[::5] - eye
    errors = scene.cast(eye, offsets) - np.linalg.norm(offsets, axis=1)
    assert np.isfinite(errors).mean() > 0.97 and np.mean(abs(errors) < 0.1) > 0.85
    assert np.nanmedian(abs(errors)) < 0.015


@pytest.mark.parametrize("origin", [(0, 0, 0), (1, 1.5, -1), (2, -2, 0.5)])
def test_nothing_floats_between_a_pole_and_its_wall(yard, origin):
    scene, pose, _ = yard
    directions = towards(np.arange(-25, 25, 0.03), np.arange(-4, 4, 0.1))
    points = origin + directions * scene.cast(origin, directions)[:, None]
    x, _, z = pose[:3, :3] @ points[np.isfinite(points[:, 0])].T + pose[:3, 3:]
    on_pole, on_wall = abs(x - 8.1) < 0.25, abs(x - 20) < 0.15
    assert on_pole.sum() > 200 and on_wall.sum() > 10000
    assert (on_pole | on_wall | (abs(z) < 0.1)).all()


def test_rays_that_met_nothing_are_told_from_those_that_went_unobserved(yard):
    scene, pose, _ = yard
    shadow = np.linalg.solve(pose, [20, 0, 1.5, 1])[:3] - [0, 3, 0]  # On the wall, behind the pole.
    outcomes = {
        (0, -10): RETURNED,
        (180, 1): EMPTY,
        (180, 10): UNOBSERVED,
        (0, 10): UNOBSERVED,  # The wall goes on up there, but no laser saw it.
        (90, -60): UNOBSERVED,
    }
    hits = scene.trace([0, 0, 0], np.concatenate([towards(*angles) for angles in outcomes]))
    assert hits.outcomes.tolist() == list(outcomes.values())
    assert np.isfinite(hits.ranges).tolist() == (hits.numbers >= 0).tolist() == [True] + [False] * 4
    assert scene.trace([0, 3, 0], [shadow]).outcomes.tolist() == [UNOBSERVED]
    assert scene.trace([30, 3, 0], [[-1, 0, 0]]).outcomes.tolist() == [UNOBSERVED]  # The wall's far side.
    assert scene.trace([0, 0, 0], towards(10, 0), max_range=15).outcomes.tolist() == [EMPTY]


def test_neighbours_show_what_the_own_sweep_hides(recording, scene):
    origin, directions = (
        np.array([2, 0, 0.6 - LIDAR_HEIGHT]),
        towards(np.arange(-180, 180, 0.5), np.arange(-16, 2)),
    )
    hits = scene.trace(origin, directions)
    errors = hits.ranges - true_ranges(0, FRAMES, NUMBER, origin, directions)
    from_neighbours = (hits.outcomes == RETURNED) & (hits.numbers != NUMBER)
    assert from_neighbours.mean() > 0.15 and np.mean(abs(errors[from_neighbours]) < 0.1) > 0.95


def test_moving_cars_are_where_the_frame_saw_them(recording, scene):
    street = make_street(0, FRAMES * SWEEP_SECONDS)
    second, directions = NUMBER * SWEEP_SECONDS, towards(np.arange(-15, 15, 0.1), np.arange(-8, 1, 0.2))
    pose = street.poses(np.array([second]))[0]
    ways = np.ascontiguousarray(pose[:3, :3] @ directions.T, np.float32)
    starts = np.repeat(pose[:3, 3:], len(directions), axis=1).astype(np.float32)
    truth, boxes = cast(
        starts, ways, np.full(len(directions), second, np.float32), street.boxes, street.velocities
    )
    hits = scene.trace([0, 0, 0], directions)
    errors, moves = hits.ranges - truth, street.velocities[boxes] != 0
    assert moves.sum() > 500 and np.mean(abs(errors[moves]) < 0.15) > 0.85
    is_ghost = (errors < -1) & (hits.numbers != NUMBER)
    assert is_ghost.mean() < 0.003


def test_a_hit_names_the_real_return_beside_it(recording, scene):
    origin, directions = np.array([2, 0, -1]), towards(np.arange(-180, 180, 3), np.arange(-16, -4))
    hits = scene.trace(origin, directions)
    for number in set(hits.numbers.tolist()) - {-1}:
        chosen, pose = hits.numbers == number, scene.poses[number]
        real = recording.sweep(number).deskewed().T[hits.indices[chosen]] @ pose[:3, :3].T + pose[:3, 3]
        apart = np.linalg.norm(origin + directions[chosen] * hits.ranges[chosen, None] - real, axis=1)
        assert np.median(apart) < 0.08 and np.quantile(apart, 0.95) < 0.3


def test_a_ray_does_not_depend_on_the_others(scene):
    random = np.random.default_rng(0)
    origins = random.uniform(-1, 1, (40, 3))[random.integers(40, size=2000)] * [4, 2, 1]
    directions = random.normal(size=(2000, 3)) * [5, 5, 1]
    together = scene.cast(origins, directions)
    same = (origins == origins[0]).all(axis=1)
    assert np.isfinite(together[same]).sum() > 10
    assert (
        np.isclose(scene.cast(origins[0], directions[same]), together[same], atol=0.05, equal_nan=True).mean()
        > 0.9
    )
    errors = together - true_ranges(
        0, FRAMES, NUMBER, origins, directions / np.linalg.norm(directions, axis=1)[:, None]
    )
    assert np.mean(abs(errors[np.isfinite(together)]) < 0.1) > 0.9


def test_bad_rays(scene):
    origins = [[0, 0, 0], [np.nan, 0, 0], [0, 0, 0], [0, 0, 0], [1e30, 0, 0]]
    directions = [[0, 1, -0.4], [0, 1, -0.4], [0, 0, 0], [np.inf, 0, 0], [-1, 0, 0]]
    assert np.isfinite(scene.cast(origins, directions)).tolist() == [True, False, False, False, False]
    assert scene.cast(np.empty((0, 3)), np.empty((0, 3))).shape == (0,)
    with pytest.raises(beamsim.BeamsimError, match=r"Give \(N, 3\) directions"):
        scene.cast(np.zeros((2, 3)), np.ones((3, 3)))


@pytest.mark.parametrize("count", [1, 30, 3000])
def test_a_scan_that_shows_no_lasers(tmp_path, count):
    random = np.random.default_rng(count)
    wall = np.column_stack([np.full(count, 10), random.uniform(-2, 2, (count, 2))]).astype(np.float32)
    np.save(tmp_path / "000000.npy", wall)
    scene = beamsim.open_recordings([tmp_path])[0].scene(0)
    ranges = scene.cast([0, 0, 0], [wall[0], [-1, 0, 0]])
    assert ranges[0] == pytest.approx(np.linalg.norm(wall[0]), abs=0.1) and np.isnan(ranges[1])
    with pytest.raises(beamsim.BeamsimError, match="no road"):
        scene.scan("vlp16+height1")


def test_the_road_level(scene, real_data):
    assert scene.road_level == pytest.approx(-LIDAR_HEIGHT, abs=0.002)
    for source, height in (("kitti_odometry", 1.73), ("kitti_depth", 1.73), ("nuscenes", 1.84)):
        recording = beamsim.open_recordings([real_data / source])[0]
        assert recording.scene(recording.numbers[0]).road_level == pytest.approx(-height, abs=0.08)
