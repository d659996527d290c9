import numpy as np
import pytest

import beamsim
from beamsim.formats.pcd import encode_pcd
from tests.support.trees import RIG, causes, numbers, put, run

START, SPEED, WALL = 1700000000.0, 20.0, 30.0


def test_tums_files_pair_by_time(samples, tmp_path):
    pairs = [line.split()[1::2] for line in (samples / "tum/fr1_xyz.txt").read_text().splitlines()[:60]]
    for value, (image, depth) in enumerate(pairs, 1):
        beamsim.write_image(put(tmp_path / "in" / image, ""), np.full((6, 8, 3), value, np.uint8))
        beamsim.write_depth(put(tmp_path / "in" / depth, ""), np.full((6, 8), value, np.uint16))
    beamsim.build(tmp_path / "in", tmp_path / "out", "range99", depth_unit="m", intrinsics=(5, 5, 3, 2))
    frames = [frame for frame in beamsim.open_shards(tmp_path / "out") if frame.has_image]
    apart = [abs(float(image[4:-4]) - float(depth[6:-4])) for image, depth in pairs]
    assert len(frames) >= sum(seconds < 0.0155 for seconds in apart) > 30
    assert all(frame.image[0, 0, 0] == frame.target[0, 0] for frame in frames)


def test_a_depth_cameras_summary_names_no_lidar_even_if_a_map_is_empty(tmp_path):
    for number, metres in enumerate([2.0, 0.0]):
        beamsim.write_depth(put(tmp_path / f"in/depth/{number}.png", ""), np.full((48, 64), metres))
    options = "--depth-unit kitti --intrinsics 52,52,32,24 --variants range3"
    summary = run("build", tmp_path / "in", "--out", tmp_path / "out", *options.split()).output
    assert "2 from 1 drive" in summary and "HDL-64E" not in summary


def write_drive(root, name, poses, clock, exposure=None):
    """A LiDAR that drives at a wall, which its scans show aslant. Frame n starts at `START` + n / 10."""
    azimuth, elevation = np.meshgrid(
        np.radians(np.arange(-180, 180, 0.5)), np.radians(np.linspace(-15, 15, 16))
    )
    seconds = (azimuth.ravel() + np.pi) / (2 * np.pi) / 10
    rays = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], -1).reshape(-1, 3)
    for n in range(4):
        reach = np.where(
            rays[:, 0] > 0.6, (WALL - SPEED * (n / 10 + seconds)) / np.maximum(rays[:, 0], 0.6), 10
        )
        times = seconds + (START + n / 10 if clock else 0)
        columns = [*(rays * reach[:, None]).T, np.repeat(np.arange(16), 720), times]
        rows = np.rec.fromarrays(columns, names="x,y,z,ring,time", formats="f4,f4,f4,u2,f8")
        put(root / f"scans/{name(n)}.pcd", b"".join(map(bytes, encode_pcd(np.asarray(rows)))))
        if exposure is not None:
            beamsim.write_image(
                put(root / f"rgb/{START + n / 10 + exposure:.6f}.png", ""), np.zeros((375, 1242, 3), "u1")
            )
    lines = {
        "tum": [f"{START + n / 50} {SPEED * n / 50} 0 0 0 0 0 1" for n in range(-5, 30)],
        "kitti": [f"1 0 0 {SPEED * n / 10} 0 1 0 0 0 0 1 0" for n in range(4)],
    }
    put(root / "poses.txt", "\n".join(lines[poses]))
    return root


def timed(n):
    return f"{START + n / 10:.6f}"


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize(("name", "poses"), [(timed, "tum"), (timed, "kitti"), (str, "kitti")])
def test_poses_and_point_times_deskew_a_sweep(tmp_path, name, poses, clock):
    frames = beamsim.open_shards(
        beamsim.build(write_drive(tmp_path / "in", name, poses, clock), tmp_path / "out").path
    )
    for frame in frames:
        assert frame.pose[0, 3] == pytest.approx(SPEED * frame.number / 10, abs=1e-3)
        assert frame.points()[:, 0] == pytest.approx(WALL - frame.pose[0, 3], abs=0.01)


def test_the_vehicle_moves_between_the_sweep_and_the_exposure(tmp_path):
    root = write_drive(tmp_path / "in", timed, "tum", True, exposure=0.03)
    put(root / "intrinsics.txt", numbers(RIG.intrinsics))
    put(root / "lidar_to_camera.txt", "0 -1 0 0  0 0 -1 0  1 0 0 0")
    frames = beamsim.open_shards(beamsim.build(root, tmp_path / "out").path)
    assert len(frames) == 4
    for frame in frames:
        depth = frame.depth("sparse16")
        assert frame.has_image and depth[depth > 0] == pytest.approx(
            WALL - SPEED * (frame.number / 10 + 0.03), abs=0.01
        )


def test_poses_that_cannot_be_matched_are_named_and_not_guessed(tmp_path):
    root = write_drive(tmp_path / "in", timed, "kitti", False)
    put(root / "poses.txt", "\n".join((root / "poses.txt").read_text().splitlines()[:3]))
    summary = beamsim.build(root, tmp_path / "out")
    assert any("3 poses for 4 frames" in problem.cause for problem in summary.problems)
    assert not causes(summary, "damaged") and all(
        frame.pose is None for frame in beamsim.open_shards(summary.path)
    )
