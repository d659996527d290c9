import subprocess
import sys

import numpy as np
import pytest

import beamsim
from tests.support import oracles
from tests.support.trees import RIG, demo_file


@pytest.fixture(scope="module")
def depth(demo_tree):
    return oracles.read_png(demo_file(demo_tree, "depth"))


@pytest.mark.parametrize("dtype", ["u2", ">u2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_filter_depth_keeps_dtype_values_and_its_input(demo_tree, depth, dtype, order):
    truth = oracles.read_png(demo_file(demo_tree, "channels")).astype(int) - 1
    given = np.array(depth / 256 if "f" in dtype else depth, dtype, order=order)
    given.flags.writeable = False
    filtered = beamsim.filter_depth(given, RIG.intrinsics.tolist(), "sparse16")
    assert filtered.dtype == given.dtype
    assert np.array_equal(filtered, np.where(truth % 4 == 0, given, 0))


def test_nan_infinite_and_negative_depths_are_no_return(depth):
    metres = np.where(depth > 0, depth / 256, np.resize([np.nan, np.inf, -1], depth.shape))
    assert np.array_equal(beamsim.filter_depth(metres, RIG.intrinsics, "sparse64"), depth / 256)


@pytest.mark.parametrize("shape", [(375, 1242), (3, 5), (0, 0)])
@pytest.mark.parametrize("method", ["laser", "paper"])
def test_an_empty_map_gives_an_empty_result(shape, method):
    empty = np.zeros(shape, np.uint16)
    assert np.array_equal(beamsim.assign_channels(empty, np.eye(3), method), np.full(shape, -1))
    assert np.array_equal(beamsim.filter_depth(empty, np.eye(3), "sparse16+range20", method), empty)


def test_range_is_from_the_lidar_or_else_the_camera(depth):
    rows, columns = np.indices(depth.shape)
    points = (
        np.stack([columns, rows, rows * 0 + 1], -1) @ np.linalg.inv(RIG.intrinsics).T * depth[..., None] / 256
    )
    distance = np.linalg.norm(points - RIG.lidar_to_camera[:3, 3], axis=-1)
    differs = beamsim.filter_depth(depth, RIG.intrinsics, "range20") != np.where(distance <= 20, depth, 0)
    assert (abs(distance[differs] - 20) < 1e-4).all()
    wall = beamsim.filter_depth(np.full((1, 9), 4.0), np.eye(3) * [4, 4, 1], "range5.1")
    assert wall.tolist() == [[4, 4, 4, 4, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize(("columns", "dtype"), [(3, "f4"), (4, "f4"), (4, "f8"), (6, "f4")])
def test_filter_scan_keeps_rows_in_order(demo_tree, columns, dtype):
    scan = oracles.read_scan(demo_file(demo_tree, "scan"))
    points, lasers = np.hstack([scan, scan]).astype(dtype)[:, :columns], oracles.channels_by_order(scan)
    near = np.linalg.norm(scan[:, :3].astype(float), axis=1) <= 20
    for variant, keep in {
        "sparse16": lasers % 4 == 0,
        "sparse1": lasers == 0,
        "ch50+range20": (lasers == 50) & near,
    }.items():
        assert np.array_equal(beamsim.filter_scan(points, variant), points[keep])
        assert np.array_equal(beamsim.filter_scan(points[::-1], variant), points[keep][::-1])
    assert (
        beamsim.filter_scan(points, "none").shape
        == beamsim.filter_scan(points[:0], "fov8").shape
        == (0, columns)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth": np.zeros((4, 4), np.uint8)}, "16 bits"),
        ({"depth": np.zeros((1, 4, 4))}, r"shape \(H, W\)"),
        ({"depth": np.broadcast_to(np.uint16(1), (9000, 9000))}, "limits"),
        ({"intrinsics": RIG.intrinsics.T}, "fx, 0, cx"),
        ({"intrinsics": np.eye(4)}, "fx, 0, cx"),
        ({"lidar_to_camera": RIG.intrinsics @ RIG.lidar_to_camera[:3]}, "without the intrinsics"),
        ({"method": "lazer"}, "'laser'"),
        ({"variant": "sparse1"}, "leaves the camera nothing"),
    ],
)
def test_bad_arguments_say_what_to_pass(depth, change, message):
    with pytest.raises(beamsim.BeamsimError, match=message):
        beamsim.filter_depth(**{"depth": depth, "intrinsics": RIG.intrinsics, "variant": "fov32"} | change)


def test_the_core_imports_neither_torch_nor_click():
    code = "import sys; from beamsim import *; print({'torch', 'click'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("variant", "method"), [("range20", "laser"), ("sparse16+range20", "paper")])
def test_a_range_refuses_millimetres_and_takes_them_as_metres(depth, variant, method):
    near = np.where(depth < 60 * 256, depth, 0)
    millimetres = np.rint(near / 0.256).astype(np.uint16)
    with pytest.raises(beamsim.BeamsimError, match="millimetres by 1000"):
        beamsim.filter_depth(millimetres, RIG.intrinsics, variant, method)
    expected = np.count_nonzero(beamsim.filter_depth(near, RIG.intrinsics, variant, method))
    kept = np.count_nonzero(beamsim.filter_depth(millimetres / 1000, RIG.intrinsics, variant, method))
    assert kept == pytest.approx(expected, abs=3) and expected > 1000
