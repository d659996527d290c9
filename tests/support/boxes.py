"""Labels and calibration as a user's own loader reads them, with plain NumPy."""

from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation


def moved(transform, points):
    return points[:, :3] @ transform[:3, :3].T + transform[:3, 3]


def kitti_calibration(path):
    lines = (line.split(":") for line in path.read_text().splitlines() if line)
    return {name: np.array(values.split(), float).reshape(3, -1) for name, values in lines}


def in_object_boxes(root, stem):
    """The scan's points in the rectified camera's frame, and for each label whether each is inside."""
    calibration = kitti_calibration(root / f"calib/{stem}.txt")
    scan = np.fromfile(root / f"velodyne/{stem}.bin", "f4").reshape(-1, 4)
    points, inside = moved(calibration["Tr_velo_to_cam"], scan) @ calibration["R0_rect"].T, []
    for line in (root / f"label_2/{stem}.txt").read_text().splitlines():
        if not line.startswith("DontCare"):
            height, width, length, *base, turn = map(float, line.split()[8:])
            x, y, z = Rotation.from_euler("y", -turn).apply(points - base).T
            inside.append((abs(x) <= length / 2) & (y <= 0) & (y >= -height) & (abs(z) <= width / 2))
    return points, inside


def in_tracklets(path, number, points):
    """For each box of the frame, whether each point is inside."""
    inside = []
    for tracklet in ElementTree.parse(path).findall("tracklets/item"):
        length, width, height, first = (
            float(tracklet.findtext(tag)) for tag in ("l", "w", "h", "first_frame")
        )
        for frame, pose in enumerate(tracklet.findall("poses/item"), int(first)):
            if frame == number:
                values = [float(pose.findtext(tag)) for tag in ("tx", "ty", "tz", "rx", "ry", "rz")]
                x, y, z = Rotation.from_euler("xyz", values[3:]).inv().apply(points[:, :3] - values[:3]).T
                inside.append((abs(x) <= length / 2) & (abs(y) <= width / 2) & (z >= 0) & (z <= height))
    return inside


def quaternion_pose(wxyz, translation):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(np.roll(wxyz, -1)).as_matrix(), translation
    return pose


def count_in_box(points, pose, size):
    return int((abs(moved(np.linalg.inv(pose), points)) <= np.divide(size, 2)).all(axis=1).sum())
