import numpy as np
import pytest

import beamsim
from beamsim.geometry.camera import back_project, project, resize_intrinsics
from beamsim.geometry.motion import deskew, reskew, sweep_times
from beamsim.geometry.pixels import depth_from_pixels, pixels_from_depth
from beamsim.geometry.scans import points_from_scan
from tests.support import oracles
from tests.support.trees import RIG, demo_file


@pytest.fixture(scope="module")
def scan(demo_tree):
    return oracles.read_scan(demo_file(demo_tree, "scan"))


@pytest.mark.parametrize("seed", range(20))
def test_pixels_are_the_nonzero_entries(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 150, 2)
    depth = (random.integers(1, 65536, shape) * (random.random(shape) < seed / 19)).astype(np.uint16)
    pixels = pixels_from_depth(depth)
    assert np.array_equal(pixels[:2], np.nonzero(depth))
    assert np.array_equal(depth_from_pixels(pixels, None, depth.shape[::-1], depth.shape[::-1]), depth / 256)


def test_projection_matches_the_oracle_and_back_projection_undoes_it(scan):
    points = points_from_scan(scan)
    pixels, seen, _ = project(points, RIG.intrinsics, RIG.lidar_to_camera, RIG.size)
    expected, _ = oracles.projected(scan, np.zeros(len(scan)), RIG)
    assert np.array_equal(depth_from_pixels(pixels, None, RIG.size, RIG.size), expected / 256)
    error = np.linalg.norm(
        back_project(*pixels, RIG.intrinsics, RIG.lidar_to_camera) - points[:, seen], axis=0
    )
    assert (error < pixels.metres * 0.71 / 721 + 0.003).all()


def test_deskew_matches_exact_rotation_and_reskew_undoes_it(scan):
    motion, ahead = np.array([20, 0.2, -0.2, 0.05, -0.05, 0.2]), scan[scan[:, 0] > 2]
    moved = deskew(points := points_from_scan(ahead), sweep_times(points), motion)
    assert abs(moved.T - oracles.compensated(ahead, motion[:3], motion[3:])[:, :3]).max() < 0.001
    assert abs(reskew(moved, motion).T - ahead[:, :3]).max() < 0.005


def test_resizing_moves_returns_and_the_nearest_wins():
    depth = np.array([[0, 7, 0, 0], [5, 0, 0, 9]], np.uint16)
    assert beamsim.resize_depth(depth, (2, 1)).tolist() == [[5, 9]]
    assert np.count_nonzero(beamsim.resize_depth(depth, (12, 6))) == 3


def test_resized_intrinsics_keep_the_image_edges():
    resized = resize_intrinsics(RIG.intrinsics, (1242, 375), (640, 192)) @ np.linalg.inv(RIG.intrinsics)
    assert resized @ [-0.5, -0.5, 1] == pytest.approx([-0.5, -0.5, 1])
    assert resized @ [1241.5, 374.5, 1] == pytest.approx([639.5, 191.5, 1])


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("share", [0.01, 0.13, 1])
@pytest.mark.parametrize("shape", [(1, 63), (16, 64), (17, 64), (97, 331)])
def test_every_return_is_found_however_dense_the_map(shape, share, dtype):
    rng = np.random.default_rng(0)
    depth = (rng.integers(1, 65536, shape) * (rng.random(shape) < share)).astype(dtype)
    rows, columns, values = pixels_from_depth(depth, 1)
    np.testing.assert_equal((rows, columns), np.nonzero(depth))
    np.testing.assert_equal(values, depth[depth > 0])
