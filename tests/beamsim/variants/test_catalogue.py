"""The built-in sensors' rays, against their makers' point rates, real scans, and Livox's own patterns."""

import math

import numpy as np
import pytest

import beamsim
from beamsim import parse_variant
from beamsim.variants.rays import rays_of
from beamsim.variants.sensors import built_in_sensors


def fired(name, number=0):
    """Azimuths, elevations and channels."""
    variant = parse_variant(f"{name}+cast")
    rays = rays_of(variant, variant.cast_sensor(None, 0.2), number)
    x, y, z = rays.directions.T.astype(float)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z.clip(-1, 1))), rays.channels


@pytest.mark.parametrize(
    ("name", "per_second", "width", "height"),
    [
        ("xt32", 640_000, 360, 31),
        ("pandar64", 1_152_000, 360, 40),
        ("at128", 1_536_000, 120, 25.4),
        ("ot128", 3_456_000, 360, 40),
        ("hdl64e", 1_333_312, 360, 26.9),
        ("vls128", 2_304_000, 360, 40),
        ("m1", 750_000, 120, 25),
        ("avia", 240_000, 70.4, 77.2),
        ("mid360", 200_000, 360, 59),
        *(
            (f"{model}-{beams}", beams * 10_240, 360, height)
            for model, height in (("os0", 90), ("os1", 45), ("os2", 22.5))
            for beams in (32, 64, 128)
        ),
    ],
)
def test_point_rates_and_fields_of_view(name, per_second, width, height):
    azimuths, elevations, _ = fired(name)
    assert 10 * len(azimuths) == pytest.approx(per_second, rel=0.01)
    assert (azimuths.min(), azimuths.max()) == pytest.approx((-width / 2, width / 2), abs=0.5)
    assert np.ptp(elevations) == pytest.approx(height, rel=0.06)


@pytest.mark.parametrize("name", built_in_sensors())
def test_every_sensor_fires_what_it_states(name):
    sensor, (azimuths, _, channels) = built_in_sensors()[name], fired(name)
    assert sensor.ray_count in (0, len(azimuths)) and (np.diff(channels) >= 0).all()
    assert channels.max() + 1 == len(sensor.angles) <= len(sensor.lasers)
    assert parse_variant(sensor.title).name == name


@pytest.mark.parametrize(
    ("guess", "name"),
    [
        ("Mid-360", "mid360"),
        ("livox-avia", "avia"),
        ("VLS-128", "vls128"),
        ("hesai_at128", "at128"),
        ("RS-M1", "m1"),
        ("robosense-m1", "m1"),
        ("OS-0-128", "os0-128"),
        ("HDL-64E", "hdl64e"),
    ],
)
def test_names_that_users_guess(guess, name):
    assert parse_variant(f"{guess}+height1").name == f"{name}+height1"


@pytest.mark.parametrize("name", ["vls128", "pandar64", "at128", "ot128", "os0-32", "os1-128", "os2-128"])
def test_names_in_older_shards_still_select_by_their_beams_alone(name):
    selected, cast = parse_variant(name), parse_variant(f"{name}+cast")
    assert (selected.step, selected.max_range, selected.window) == (0, math.inf, None)
    assert cast.step > 0 and cast.max_range < math.inf


def test_hdl64e_selects_all_of_kitti(scan):
    assert np.array_equal(beamsim.filter_scan(scan, "hdl64e"), scan)


@pytest.mark.parametrize(
    ("name", "folder"),
    [("xt32", "ringless/xt32"), ("ot128", "ringless/ot128"), ("pandar64", "pandar64/open_sky")],
)
def test_each_beam_fires_as_often_as_a_real_units(samples, name, folder):
    points = beamsim.read_scan(min((samples / folder).glob("*.pcd")))[0]
    real = np.degrees(np.arctan2(points[:, 1], points[:, 0])), beamsim.scan_channels(points)
    azimuths, _, channels = fired(name)
    well_seen = [beam for beam in range(channels.max() + 1) if np.count_nonzero(real[1] == beam) > 300]
    assert len(well_seen) > channels.max() / 2
    for beam in well_seen:
        steps = [np.diff(np.unique(a[c == beam].round(2))) for a, c in (real, (azimuths, channels))]
        assert np.quantile(steps[0], 0.3) == pytest.approx(steps[1].mean(), abs=0.015), beam


@pytest.mark.parametrize("name", ["at128", "ot128"])
def test_minimum_range_and_width_are_a_real_units(samples, name):
    points = beamsim.read_scan(min((samples / "ringless" / name).glob("*.pcd")))[0][:, :3]
    sensor, ranges = built_in_sensors()[name], np.linalg.norm(points, axis=1)
    assert ranges[ranges > 0].min() == pytest.approx(sensor.min_range, abs=0.01)
    assert np.ptp(np.degrees(np.arctan2(points[:, 1], points[:, 0]))) == pytest.approx(sensor.width, abs=2)


# Measured from scan_mode/ of livox_laser_simulation: the deciles of elevation over its 40 frames, and how many
# cells of one degree square its first 1, 2 and 10 frames reach.
@pytest.mark.parametrize(
    ("name", "deciles", "cells"),
    [
        (
            "avia",
            (-38.59, -23.35, -14.76, -8.23, -3.36, 0, 3.36, 8.26, 14.79, 23.35, 38.59),
            (3729, 4506, 4626),
        ),
        (
            "mid360",
            (-7.21, -1.97, 2.51, 8.33, 14.07, 19.52, 25.18, 31.58, 38.66, 44.63, 52.16),
            (13427, 17526, 20748),
        ),
    ],
)
def test_livox_models_fill_the_view_as_livoxs_own_patterns_do(name, deciles, cells):
    frames = np.array([fired(name, number)[:2] for number in range(40)])
    assert np.quantile(frames[:, 1], np.linspace(0, 1, 11)) == pytest.approx(deciles, abs=0.75)
    reached = [
        len(np.unique(np.floor(frames[:count, 0]) * 1000 + np.floor(frames[:count, 1])))
        for count in (1, 2, 10)
    ]
    assert reached == pytest.approx(cells, rel=0.04)
    assert np.ptp(fired(name, 1_700_000_000_123_456_789)[1]) == pytest.approx(np.ptp(deciles), rel=0.04)
