"""Reading a dataset's frames, beside a plain script on its format's own library. Both read calibration once."""

import numpy as np
from pyarrow import feather
from scipy.spatial.transform import Rotation

import beamsim

from .data import Skipped, samples_beside
from .harness import per_item


def as_4x4(values):
    return np.vstack([np.reshape(values, (3, 4)), [0, 0, 0, 1]])


def kitti_360_rows(root):
    (drive,) = beamsim.open_recordings(root)
    table = np.loadtxt(next(root.glob("data_poses/*/poses.txt")))
    camera_to_imu = as_4x4(np.loadtxt(root / "calibration/calib_cam_to_pose.txt", usecols=range(1, 13))[0])
    to_imu = camera_to_imu @ np.linalg.inv(as_4x4(np.loadtxt(root / "calibration/calib_cam_to_velo.txt")))
    poses = {int(row[0]): as_4x4(row[1:]) @ to_imu for row in table}

    def plain(number):
        points = np.fromfile(drive.scans[number], np.float32).reshape(-1, 4)[:, :3]
        back = np.linalg.solve(poses[number], poses[number - 1]).astype(np.float32)
        turn = Rotation.from_matrix(back[:3, :3]).as_rotvec().astype(np.float32)
        share = np.arctan2(points[:, 1], points[:, 0])[:, None] / (2 * np.pi)
        return points + share * (np.cross(turn, points) + back[:3, 3])

    def ours(number):
        return drive.sweep(number).deskewed().T

    numbers = [number for number in drive.numbers if {number, number - 1} <= poses.keys()]
    np.testing.assert_allclose(ours(numbers[0]), plain(numbers[0]), atol=0.01)
    yield "KITTI-360, a deskewed sweep", *per_item(numbers, ours, plain, read_file(drive), rounds=51)


def argoverse_rows(root):
    (drive,) = beamsim.open_recordings(root, lidar="up")
    mounts = feather.read_feather(drive.path / "calibration/egovehicle_SE3_sensor.feather").set_index(
        "sensor_name"
    )
    rotation = Rotation.from_quat(mounts.loc["up_lidar", ["qx", "qy", "qz", "qw"]].to_numpy(float, copy=True))
    rotation = rotation.as_matrix().astype(np.float32)
    position = mounts.loc["up_lidar", ["tx_m", "ty_m", "tz_m"]].to_numpy(np.float32)

    def plain(number):
        table = feather.read_feather(drive.scans[number])
        table = table[table["laser_number"] < 32]
        return (table[["x", "y", "z"]].to_numpy(np.float32) - position) @ rotation

    def ours(number):
        return drive.sweep(number).points

    np.testing.assert_allclose(ours(0), plain(0), atol=1e-4)
    yield "Argoverse 2, one LiDAR's sweep", *per_item(drive.numbers, ours, plain, read_file(drive), rounds=51)


def read_file(drive):
    return lambda number: np.fromfile(drive.scans[number], np.uint8)


def rows(data, scratch):
    samples = samples_beside(data)
    if not samples.is_dir():
        raise Skipped("it needs real samples of KITTI-360 and Argoverse 2.")
    yield from kitti_360_rows(samples / "kitti360")
    yield from argoverse_rows(samples / "argoverse2")
