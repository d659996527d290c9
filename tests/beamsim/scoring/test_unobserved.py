"""Which targets a cast sensor is excused, in a scene small enough to work out by hand: a wall 20 m ahead."""

import numpy as np
import pytest

import beamsim
from beamsim.geometry.camera import LIDAR_AT_CAMERA, project, rigid
from beamsim.scoring.unobserved import lost_targets
from beamsim.shards.cast import CastView, RayCounts

SIZE, INTRINSICS = (400, 300), np.array([[400.0, 0, 199.5], [0, 400, 149.5], [0, 0, 1]])
WALL = np.full(SIZE[::-1], 20, np.float32)
HEIGHTS = (149.5 - np.arange(300)) / 400 * 20  # Of each row of the wall, above the camera.


def lost_heights(returned, unobserved, drop=0.0, distances=None, variant="cast"):
    """The lowest and highest lost target straight ahead, for beams at these elevations, `drop` m below the camera."""
    azimuths = np.arange(-30, 30, 0.2)
    turn, tilt = np.radians(np.meshgrid(azimuths, returned))
    ahead = np.array(distances or [20] * len(returned))[:, None] * np.ones_like(turn)
    points = np.array([ahead, ahead * np.tan(turn), ahead * np.tan(tilt) / np.cos(turn)], "f4").reshape(3, -1)
    to_camera = LIDAR_AT_CAMERA @ rigid(np.eye(3), np.array([0, 0, -drop]))
    pixels, seen, units = project(points, INTRINSICS, to_camera, SIZE)
    angles = np.array(np.meshgrid(azimuths, unobserved), "f4").reshape(2, -1).T
    cast = CastView(pixels, seen * 0, units, to_camera, angles, RayCounts(0, 0, 0))
    lost = HEIGHTS[lost_targets(WALL, INTRINSICS, cast, beamsim.parse_variant(variant))[:, 200]]
    return [lost.min(), lost.max()] if len(lost) else None


def on_wall(*degrees, drop=0.0):
    return pytest.approx(20 * np.tan(np.radians(degrees)) - drop, abs=0.07)


def test_targets_are_lost_from_the_last_return_to_the_edge_of_the_sensors_own_field():
    assert lost_heights([-3, -1, 1], [3, 5, 10]) == on_wall(1, 10)
    assert lost_heights([-1, 1, 3], [-5, -3]) == on_wall(-5, -1)
    assert lost_heights([-3, -1, 1], []) is None


def test_a_coarse_sensor_is_not_excused_its_wide_gaps():
    assert lost_heights([-8, 0], [8]) == on_wall(6, 8)


def test_a_lowered_sensor_is_judged_from_its_own_place():
    assert lost_heights([1, 3, 5], [7, 9], drop=1.2) == on_wall(5, 9, drop=1.2)


def test_targets_that_something_hides_from_the_sensor_are_charged():
    # From 1.2 m down, the beams at 1 and 3 degrees meet a car 5 m ahead, over which the camera sees the wall.
    lost = lost_heights([1, 3, 5], [7, 9], drop=1.2, distances=[5, 5, 20])
    assert lost == on_wall(5, 9, drop=1.2)


def test_targets_beyond_the_sensors_range_are_charged():
    assert lost_heights([-3, -1, 1], [3, 5], variant="cast+range15") is None
