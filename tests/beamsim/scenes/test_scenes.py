"""Scenes and their targets, against the demo's exact answer and KITTI's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

import beamsim
from beamsim.demo.sensors import sweep
from beamsim.demo.street import make_street
from beamsim.geometry.motion import SWEEP_SECONDS
from beamsim.scenes.target import fused_depth
from tests.support.fusing import against_kitti, kitti_frame, read_metres, share_wrong, without_oxts

FRAMES = 7
STREET = make_street(0, FRAMES * SWEEP_SECONDS)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return beamsim.write_demo(tmp_path_factory.mktemp("street") / "kitti", drives=1, frames=FRAMES)


@pytest.fixture
def recording(tree):
    return beamsim.open_recordings([tree])[0]


def target(recording, number):
    rig = recording.rig("image_02", number)
    return fused_depth(recording.scene(number), rig.intrinsics, rig.lidar_to_camera, rig.size)


def truth(recording, number):
    return read_metres(recording.sources("image_02", number)["target"])


def rescan(recording, folder, street, seconds):
    """Replace the scans by those of `street`, at a time for each frame's number."""
    for number, second in seconds.items():
        recording.scans[number] = str(folder / f"{number}.bin")
        sweep(street, second, np.random.default_rng(number)).scan.tofile(recording.scans[number])
    return without_oxts(recording)


def maps_alone(recording):
    recording.scans.clear()
    return without_oxts(recording)


@pytest.mark.parametrize("reduced", [lambda recording: recording, without_oxts, maps_alone])
def test_the_true_poses_and_depths_are_found(recording, reduced):
    scene = reduced(recording).scene(3)
    true = STREET.poses(np.arange(FRAMES) * SWEEP_SECONDS)
    assert sorted(scene.poses) == list(range(FRAMES)) and not scene.left_out
    for number, pose in scene.poses.items():
        error = np.linalg.solve(pose, np.linalg.solve(true[3], true[number])) - np.eye(4)
        assert abs(error[:3, 3]).max() < 0.08 and abs(error[:3, :3]).max() < 0.003
    for number in (0, 3, FRAMES - 1):
        depth = target(recording, number)
        assert share_wrong(depth, truth(recording, number)) < 0.003
        assert np.mean(depth > 0) > 0.1


def test_the_demo_has_ghosts_to_remove(recording):
    rig = recording.rig("image_02", 3)
    x, y, z = rig.intrinsics @ (
        rig.lidar_to_camera[:3, :3] @ recording.scene(3).points.T + rig.lidar_to_camera[:3, 3:]
    )
    columns, rows = np.rint(x / z).astype(int), np.rint(y / z).astype(int)
    seen = (z > 0) & (columns >= 0) & (columns < rig.size[0]) & (rows >= 0) & (rows < rig.size[1])
    assert np.mean(z[seen] < 0.95 * truth(recording, 3)[rows[seen], columns[seen]]) > 0.01


def test_leave_out_omits_the_frames_own_returns(recording):
    whole, without = recording.scene(3), recording.scene(3, leave_out=True)
    assert whole.poses.keys() - without.poses.keys() == {3}
    assert np.array_equal(whole.points[len(recording.sweep(3)) :], without.points)


def test_standing_still(recording, tmp_path):
    parked = replace(STREET, speed=0.0)
    scene = rescan(recording, tmp_path, parked, {n: n * SWEEP_SECONDS for n in range(FRAMES)}).scene(0)
    assert not scene.left_out
    assert max(abs(pose[:3, 3]).max() for pose in scene.poses.values()) < 0.08
    assert share_wrong(target(recording, 0), truth(recording, 0)) < 0.003


def test_a_tunnel_is_not_guessed_at(recording, tmp_path):
    walls = [(-500, y, 0, 500, y + 1, 6) for y in (-7, 6)]
    tunnel = replace(
        STREET, boxes=np.array([STREET.boxes[0], *walls], np.float32), velocities=np.zeros(3, np.float32)
    )
    scene = rescan(recording, tmp_path, tunnel, {n: n * SWEEP_SECONDS for n in range(FRAMES)}).scene(3)
    assert list(scene.poses) == [3]
    assert len(scene.left_out) == FRAMES - 1 and all("tunnel" in cause for cause in scene.left_out.values())


def test_a_sweep_of_another_place_is_left_out(recording, tmp_path):
    scene = rescan(recording, tmp_path, make_street(7, 1), {4: 0.4}).scene(3)
    assert list(scene.left_out) == [4]
    assert share_wrong(target(recording, 3), truth(recording, 3)) < 0.003


def test_nothing_is_fused_across_a_gap_in_time(recording):
    recording.times[None] = {
        number: number * SWEEP_SECONDS + (60 if number > 4 else 0) for number in range(FRAMES)
    }
    assert recording.scene(3).left_out == dict.fromkeys([5, 6], "a gap in time lies between")


def test_unrelated_frames_are_never_neighbours(real_data):
    scene = beamsim.open_recordings([real_data / "kitti_object"])[0].scene(0)
    assert list(scene.poses) == [0] and not scene.left_out


@pytest.mark.parametrize(
    ("drive", "number", "rmse", "outliers"), [("0013", 44, 800, 0.0022), ("0005", 14, 570, 0.0045)]
)
def test_against_kittis_ground_truth(real_data, samples, drive, number, rmse, outliers):
    recording, _, annotated = kitti_frame(real_data, drive, number)
    for score in (
        against_kitti(target(recording, number), annotated),
        against_kitti(target(without_oxts(recording), number), annotated),
    ):
        assert score.density > 0.25 and score.rmse < rmse and score.outliers < outliers
