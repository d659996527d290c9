"""A sensor's scan of a scene, against the demo street's exact answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import beamsim
from beamsim.demo.rays import cast
from beamsim.demo.street import LIDAR_HEIGHT, make_street
from beamsim.formats.fields import moved_to
from beamsim.geometry.motion import SWEEP_SECONDS

FRAMES = 3
STREET = make_street(0, FRAMES * SWEEP_SECONDS)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    tree = beamsim.write_demo(tmp_path_factory.mktemp("street") / "kitti", drives=1, frames=FRAMES)
    return beamsim.open_recordings([tree])[0]


@pytest.fixture(scope="module")
def scene(recording):
    return recording.scene(1)


def angles(points):
    x, y, z = points.T.astype(float)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def ranges(sweep):
    return np.linalg.norm(sweep.points, axis=1)


def rows(sweep):
    return {row.tobytes() for row in sweep.scan}


@pytest.mark.parametrize(
    ("name", "place", "yaw", "pitch"),
    [
        ("xt32+height0.6+forward2", (2, 0, 0.6 - LIDAR_HEIGHT), 0, 0),
        ("vlp16+left-0.8+yaw-70+pitch-12", (0, -0.8, 0), -70, -12),
        ("avia+yaw180+pitch5+height1.2", (0, 0, 1.2 - LIDAR_HEIGHT), 180, 5),
    ],
)
def test_a_mounted_sensor_measures_the_street(scene, name, place, yaw, pitch):
    sweep, mount = scene.scan(name), np.eye(4)
    mount[:3, :3], mount[:3, 3] = Rotation.from_euler("ZY", [yaw, -pitch], degrees=True).as_matrix(), place
    assert sweep.casting.to_scene == pytest.approx(mount, abs=0.03)
    assert sweep.forward == -yaw

    to_world = STREET.poses(np.array([SWEEP_SECONDS]))[0] @ sweep.casting.to_scene
    directions = np.ascontiguousarray(to_world[:3, :3] @ (sweep.points.T / ranges(sweep)), np.float32)
    origins = np.float32(to_world[:3, 3:]).repeat(len(sweep), axis=1)
    seconds = np.full(len(sweep), SWEEP_SECONDS, np.float32)
    truth, _ = cast(origins, directions, seconds, STREET.boxes, STREET.velocities)
    assert len(sweep) > 5000 and np.mean(abs(truth - ranges(sweep)) < 0.1) > 0.85


def test_points_lie_on_the_sensors_own_beams_and_steps(scene):
    sweep = scene.scan("xt32+yaw30+pitch-8+step0.5+hfov-20to70+range25")
    azimuths, elevations = angles(sweep.points)
    assert elevations == pytest.approx(sweep.channels - 16, abs=1e-3)
    assert np.unique(azimuths.round(2)) == pytest.approx(np.arange(-20, 70.1, 0.5))
    assert 24 < ranges(sweep).max() <= 25.001
    casting = sweep.casting
    assert casting.fired == 32 * 181 == len(sweep) + casting.empty + len(casting.unobserved)


def test_the_sources_own_lasers_give_its_scan_again(recording, scene):
    real, sweep = recording.sweep(1), scene.scan("sparse16+cast")
    assert sweep.lasers.elevations == real.lasers.elevations
    assert len(sweep) == pytest.approx(len(real.select("sparse16")), rel=0.06)
    assert np.median(KDTree(real.select("sparse16").deskewed().T).query(sweep.points)[0]) < 0.1
    assert np.mean(beamsim.scan_channels(sweep.scan, lasers="hdl64e") == sweep.channels) > 0.999


@pytest.mark.parametrize(
    "term", ["sparse8", "ch3.5-9", "dead4+seed0", "hfov50", "drop30", "range15", "step0.36"]
)
def test_a_term_only_takes_points_away(scene, term):
    whole, part = scene.scan("xt32+height1+noise3"), scene.scan(f"xt32+height1+noise3+{term}")
    assert 0.1 * len(whole) < len(part) < 0.95 * len(whole) and rows(part) <= rows(whole)
    assert np.isin(part.channels, beamsim.parse_variant(f"xt32+cast+{term}").channels()).all()


def test_noise_is_normal_along_the_ray_and_seeded(scene):
    def errors(scene, terms):
        clean, noisy = (scene.scan(f"xt32+ch0-5+height2{extra}") for extra in ("", terms))
        assert np.array(angles(noisy.points)) == pytest.approx(np.array(angles(clean.points)), abs=1e-3)
        return ranges(noisy) - ranges(clean)

    first = errors(scene, "+noise2")
    assert stats.kstest(first, stats.norm(0, 0.02).cdf).pvalue > 0.001
    assert np.array_equal(first, errors(scene, "+noise2"))
    later = replace(scene, number=2, sweeps=[replace(scene.sweeps[0], number=2)])
    for other in (errors(scene, "+noise2+seed1"), errors(later, "+noise2")):
        assert abs(np.corrcoef(first[:1000], other[:1000])[0, 1]) < 0.15


@pytest.mark.parametrize("name", ["m1+noise2+drop20+yaw20", "sparse16+forward1", "vlp16+completionformer16"])
def test_within_changes_no_return(scene, name):
    def ahead(directions, origin):
        assert origin.shape == (3,)
        return directions[:, 0] > 0.8

    whole, part = scene.scan(name), scene.scan(name, within=ahead)
    directions = whole.points @ whole.casting.to_scene[:3, :3].T / ranges(whole)[:, None]
    assert {row.tobytes() for row in whole.scan[directions[:, 0] > 0.83]} <= rows(part) <= rows(whole)
    assert len(part) > 500


def test_points_carry_their_nearest_real_returns_fields(recording, scene):
    sweep = scene.scan("vlp16+height1").select("sparse8")
    own = sweep.casting.numbers == 1
    assert own.any() and np.array_equal(
        sweep.scan[own, 3], recording.sweep(1).scan[sweep.casting.indices[own], 3]
    )
    assert np.array_equal(sweep.fields["x"], sweep.points[:, 0])


def test_fields_take_the_cast_sensors_rings():
    real = np.ones(2, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("ring", "u1"), ("t", "u4"), ("label", "u2")])
    moved = moved_to(real, np.float32([[2, 3, 4, 0], [5, 6, 7, 0]]), np.int16([7, 300]))
    assert moved.tolist() == [(2, 3, 4, 7, 0, 1), (5, 6, 7, 300, 0, 1)]


def test_a_mount_counts_from_the_vehicles_heading(scene):
    to_scene = replace(scene, forward=90.0).scan("line1+forward2+left1").casting.to_scene
    assert to_scene[:3] @ [3, 0, 0, 1] == pytest.approx([-1, 5, 0])


def test_nothing_is_measured_inside_the_minimum_range(scene):
    assert ranges(scene.scan("xt32+height0.1+forward5+pitch-20+hfov20")).min() < 0.5
    assert ranges(scene.scan("at128+height0.1+forward5+pitch-10+hfov20")).min() > 1


@pytest.mark.parametrize(
    "name", ["none+cast", "line1+pitch80+cast+hfov10", "beams-90_-5_-5_90+cast", "mid360+none"]
)
def test_odd_sensors_give_a_sweep(scene, name):
    sweep = scene.scan(name)
    assert len(sweep.channels) == len(sweep) == (sweep.casting.indices >= 0).sum()
    assert (len(sweep) > 0) == name.startswith("beams")


def test_unknown_lasers_need_a_sensor(scene):
    with pytest.raises(beamsim.BeamsimError, match="Name a sensor, as in 'xt32\\+height1'"):
        replace(scene, lasers=None).scan("height1")
