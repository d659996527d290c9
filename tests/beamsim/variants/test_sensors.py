import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import beamsim
from beamsim import BeamsimError, parse_variant, sensor_variant
from beamsim.channels.lasers import HDL64E, laser_table
from beamsim.variants.matching import match_beams
from beamsim.variants.sensors import built_in_sensors, read_sensor
from beamsim.variants.variant import _channel_mask
from tests.support import oracles
from tests.support.trees import RAW, RIG, put, spinning_scan

SENSORS = ("vlp16", "hdl32e", "vlp32c", "os1-32", "os1-64", "xt32", "line4", "line1")
ANGLES = (-15.0, -7.5, 0.0, 1.5)


def test_a_vlp16_keeps_nine_beams_of_kitti():
    beams = parse_variant("vlp16").beams()
    assert [beam.angle for beam in beams if beam.channel is not None] == list(range(-15, 2, 2))
    assert [beam.angle for beam in beams if beam.outside] == list(range(3, 16, 2))
    assert max(abs(beam.error) for beam in beams) < 0.35


@pytest.mark.parametrize("name", SENSORS)
def test_every_beam_in_view_gets_its_own_laser(name):
    variant = parse_variant(name)
    inside = [beam for beam in variant.beams() if not beam.outside]
    assert len(variant.channels()) == len(inside)
    assert max(abs(beam.error) for beam in inside) < 0.35


@pytest.mark.parametrize("seed", range(40))
def test_matching_is_as_good_as_an_optimal_assignment(seed):
    rng = np.random.default_rng(seed)
    lasers = np.sort(rng.uniform(-10, 10, rng.integers(2, 25)))
    angles = np.sort(rng.uniform(lasers[0], lasers[-1], rng.integers(1, 25)))
    offset = np.arange(len(lasers)) - np.searchsorted(lasers, angles)[:, None]
    cost = np.where((offset == 0) | (offset == -1), (lasers - angles[:, None]) ** 2, 1e6)
    best = cost[linear_sum_assignment(cost)]
    matched = [beam for beam in match_beams(angles.tolist(), lasers.tolist()) if beam.channel is not None]
    assert len({beam.channel for beam in matched}) == len(matched) == np.count_nonzero(best < 1e6)
    assert sum(beam.error**2 for beam in matched) == pytest.approx(best[best < 1e6].sum())


def test_pitch_moves_every_beam():
    assert parse_variant("vlp16+pitch-10").channels() == parse_variant("beams-25to5x16").channels()
    assert len(parse_variant(sensor_variant("vlp16", -10)).channels()) == 14


@pytest.mark.parametrize("name", ["vlp16", "os1-32", "line1"])
def test_a_sensor_takes_the_nearest_return_of_each_firing(scan, name):
    variant, lasers = parse_variant(name), oracles.channels_by_order(scan)
    position = np.degrees(np.arctan2(scan[:, 1], scan[:, 0], dtype=float)) / variant.step
    cells = lasers * 10**4 + np.rint(position) % round(360 / variant.step)
    order = np.lexsort((abs(position - np.rint(position)), cells))
    winners = order[np.unique(cells[order], return_index=True)[1]]
    expected = set(winners[np.isin(lasers[winners], variant.channels())].tolist())
    kept = beamsim.filter_scan(np.column_stack([scan, np.arange(len(scan))]), name)
    rows = kept[:, 4].astype(int)
    assert np.array_equal(kept[:, :4], scan[rows]) and (np.diff(rows) > 0).all()
    assert len(expected ^ set(rows.tolist())) <= 0.002 * len(expected)  # Ties, in float32.


def test_a_sensor_has_its_range(scan):
    far = scan * np.float32([3, 3, 3, 1])
    assert 95 < np.linalg.norm(beamsim.filter_scan(far, "vlp16", "paper")[:, :3], axis=1).max() <= 100.001
    assert np.linalg.norm(beamsim.filter_scan(far, "vlp16+range150", "paper")[:, :3], axis=1).max() <= 100.001


@pytest.mark.parametrize("total", [16, 160])
def test_sensors_work_on_any_lidar(total):
    elevations = np.linspace(-15, 15, total)
    points, rings, true = spinning_scan(elevations, np.zeros(total), np.arange(total)[::-1])
    points[::97, :3] = np.nan
    points = np.column_stack([points, true])
    kept = beamsim.filter_scan(points, "beams-30_-7_5+step1.2+drop10+hfov180", rings=rings)
    assert set(kept[:, 4]) == {abs(elevations - angle).argmin() for angle in (-7, 5)}
    assert len(kept) == pytest.approx(2 * 150 * 0.9, rel=0.08)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0\n-15\n1.5\n-7.5\n"),
        ("a.TXT", "\ufeff# mine\r\n\r\n-15° \r\n\N{MINUS SIGN}7.5 # low\r\n0\r\n+1.5"),
        ("a.csv", '"angle (deg)"\n"-15"\n"-7.5"\n"0"\n"1.5"\n'),
        ("a.csv", "-15,-7.5,0,1.5"),
        ("a.txt", "[-15, -7.5, 0, 1.5]"),
        ("a.csv", "Laser id,Elevation,Azimuth\r\n1,1.5,3\r\n2,0,-1\r\n3,-7.5,3\r\n4,-15,0"),
        ("a.csv", "azimuth;vertical angle\n3;1.5\n1;0\n3;-7.5\n0;-15"),
        ("a.csv", "1.5,9.1\n 0,-7.1\n -7.5,8.9\n -15,0"),
        ("a.json", json.dumps(ANGLES)),
        ("a.json", json.dumps({"beam_altitude_angles": ANGLES[::-1]})),
        ("a.yml", "lasers:\r\n" + "".join(f"- {{vert_correction: {np.radians(a)}}}\r\n" for a in ANGLES)),
    ],
)
def test_sensor_files(tmp_path, name, text):
    assert read_sensor(put(tmp_path / name, text)).angles == ANGLES


@pytest.mark.parametrize(
    "fields",
    [
        {"beam_altitude_angles": ANGLES, "lidar_mode": "512x10"},
        {
            "beam_intrinsics": {"beam_altitude_angles": ANGLES},
            "lidar_data_format": {"columns_per_frame": 512},
        },
    ],
)
def test_ouster_files_give_their_resolution(tmp_path, fields):
    assert parse_variant(put(tmp_path / "os.json", json.dumps(fields))).step == 360 / 512


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "", "1 to 1024 beam angles"),
        ("a.csv", "0,-15\n1,-13\n", "a table"),
        ("a.txt", "-15\n-7,5\n", "decimal commas"),
        ("a.txt", "-15;-7,5;0", "decimal commas"),
        *(("a.csv", f"angle\n{cell}\n2\n", "line 2") for cell in ("NaN", "#N/A", "(15)", "about 3")),
        ("a.csv", "angle_rad\n0.1\n", "radians"),
        ("a.txt", " ".join(map(str, np.radians(range(-15, 16, 2)))), "radians"),
        ("a.txt", b"\xff\xfe1\x00", "UTF-8"),
        ("a.yaml", "lasers: [{vert_correction: -15}]", "radians"),
        ("a.yaml", "num_lasers: 2\nlasers: [{vert_correction: 0}]", "num_lasers is 2"),
        ("a.yaml", "lasers: [{", "not a beam table"),
        ("a.json", "{}", "no 'beam_altitude_angles'"),
        ("a.json", "[NaN]", "no beam angle"),
    ],
)
def test_bad_sensor_files_are_named(tmp_path, name, text, message):
    with pytest.raises(BeamsimError, match=f"{name}: .*{message}"):
        sensor_variant(put(tmp_path / name, text))


def test_shards_outlive_a_sensors_file(demo_tree, depth, tmp_path):
    path = put(tmp_path / "C++, v2" / "My Lidar.txt", "-10 -5 0")
    expected = beamsim.filter_depth(depth, RIG.intrinsics, f"fov64+{path}+range30") / 256
    shards = beamsim.open_shards(beamsim.build(demo_tree, tmp_path / "shards", f"{path}+range30").path)
    assert shards.variants == ["my-lidar.beams-10_-5_0+range30"]
    assert parse_variant(put(path, "-3")).channels() == [49]
    path.unlink()
    for name in (shards.variants[0], parse_variant(shards.variants[0]).label, f"{shards.variants[0]}+fov64"):
        assert expected.any() and np.array_equal(shards[0].depth(name), expected)


def test_a_sensor_denser_than_its_source_is_refused():
    with pytest.raises(BeamsimError, match="denser than its source, the HDL-64E: only 59 of its 70 beams"):
        parse_variant("beams-22.5to22.5x128").channels()
    with pytest.raises(BeamsimError, match="denser than its source, the HDL-32E"):
        parse_variant("os1-64").channels(laser_table("hdl32e"))
    for name in SENSORS:
        assert parse_variant(name).definition("paper", [HDL64E])["channels"]


def test_shards_that_hold_a_denser_sensor_still_read_it(demo_tree, tmp_path, monkeypatch):
    name = "beams-22.5to22.5x128"
    with monkeypatch.context() as earlier_release:
        for module in ("variant", "simulating"):
            earlier_release.setattr(f"beamsim.variants.{module}.is_denser_than_source", lambda beams: False)
        path = beamsim.build(demo_tree / RAW, tmp_path / "shards", name, workers=1).path
    _channel_mask.cache_clear()
    channels = ".".join(str(beam.channel) for beam in parse_variant(name).beams() if beam.channel is not None)
    frame = beamsim.open_shards(path)[0]
    assert frame.depth(name).any() and np.array_equal(frame.depth(name), frame.depth(f"ch{channels}"))


def test_a_sensor_out_of_the_cameras_view_is_refused(demo_tree, tmp_path):
    with pytest.raises(BeamsimError, match="leaves the camera nothing"):
        beamsim.build(demo_tree / RAW, tmp_path / "shards", "line1+pitch-22")


@pytest.mark.parametrize(
    ("file", "name"),
    [("VLP16db.yaml", "vlp16"), ("32db.yaml", "hdl32e"), ("VeloView-VLP-32C.yaml", "vlp32c")],
)
def test_built_in_velodynes_match_their_drivers_tables(real_data, file, name):
    variant = parse_variant(real_data / "sensors" / file)
    assert variant.sensor.angles == pytest.approx(built_in_sensors()[name].angles, abs=0.01)
    assert variant.channels() == parse_variant(name).channels()


def test_real_ouster_files(real_data):
    for path in (files := sorted((real_data / "sensors").glob("*.json"))):
        variant = parse_variant(sensor_variant(path))
        assert list(variant.sensor.angles) == sorted(json.loads(path.read_text())["beam_altitude_angles"])
        assert variant.step == 360 / 1024
    assert len(files) == 3
