"""nuScenes' tables, which the real sample lacks."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

from beamsim.geometry.camera import rigid
from tests.support.trees import put

CAMERA_MOUNT = rigid(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([1.7, 0, 1.5]))
LIDAR_MOUNT = rigid(np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]), np.array([0.9, 0, 1.8]))
AT_SWEEP = rigid(Rotation.from_euler("z", 2).as_matrix(), np.array([411, 1180, 0]))


def record(transform):
    x, y, z, w = Rotation.from_matrix(transform[:3, :3]).as_quat()
    return {"rotation": [w, x, y, z], "translation": transform[:3, 3].tolist()}


def write_tables(root, lidar_to_camera, intrinsics, samples):
    """The devkit's schema, for one scene. Sample i has the files i.pcd.bin and i.jpg."""
    at_exposure = AT_SWEEP @ LIDAR_MOUNT @ np.linalg.inv(CAMERA_MOUNT @ lidar_to_camera)
    sensors = {
        "LIDAR_TOP": (LIDAR_MOUNT, AT_SWEEP, "pcd.bin"),
        "CAM_FRONT": (CAMERA_MOUNT, at_exposure, "jpg"),
    }
    tables = {
        "scene": [{"token": "s", "name": "scene-0061"}],
        "sample": [
            {"token": f"t{i}", "timestamp": i * 500_000, "scene_token": "s"} for i in reversed(range(samples))
        ],
        "sensor": [{"token": name, "channel": name} for name in sensors],
        "ego_pose": [{"token": name, **record(pose)} for name, (_, pose, _) in sensors.items()],
        "calibrated_sensor": [
            {
                "token": name,
                "sensor_token": name,
                "camera_intrinsic": intrinsics.tolist() * ("CAM" in name),
                **record(mount),
            }
            for name, (mount, _, _) in sensors.items()
        ],
        "sample_data": [
            {
                "sample_token": f"t{i}",
                "ego_pose_token": name,
                "calibrated_sensor_token": name,
                "is_key_frame": key,
            }
            | {
                "filename": f"samples/{name}/{i}.{suffix}" if key else "sweeps/x",
                "width": 1600,
                "height": 900,
            }
            for i in range(samples)
            for name, (_, _, suffix) in sensors.items()
            for key in (True, False)
        ],
    }
    for name, rows in tables.items():
        put(root / f"v1.0-mini/{name}.json", json.dumps(rows))


def real_sample(real_data):
    """The sweep's file, the front image's, and that camera's extrinsics and intrinsics."""
    (info,) = json.loads(next(real_data.glob("nuscenes/*.json")).read_text())["data_list"]
    sweep, image = (next(real_data.glob(f"nuscenes/samples/{name}/*")) for name in ("LIDAR_TOP", "CAM_FRONT"))
    return sweep, image, *(np.array(info["images"]["CAM_FRONT"][name]) for name in ("lidar2cam", "cam2img"))


def write_real_scene(real_data, root):
    """A dataset of the one real sample. Returns what `real_sample` does."""
    sweep, image, *camera = real_sample(real_data)
    put(root / "samples/LIDAR_TOP/0.pcd.bin", sweep)
    put(root / "samples/CAM_FRONT/0.jpg", image)
    write_tables(root, *camera, 1)
    return sweep, image, *camera


def write_real_annotations(real_data, root):
    """The real sample's boxes as the tables hold them: in the world. Returns their stated points."""
    document = json.loads(next(real_data.glob("nuscenes/*.json")).read_text())
    (info,), rows = document["data_list"], []
    for index, instance in enumerate(info["instances"]):
        *centre, length, width, height, yaw = instance["bbox_3d"]
        pose = AT_SWEEP @ LIDAR_MOUNT @ rigid(Rotation.from_euler("z", yaw).as_matrix(), np.array(centre))
        row = {"token": f"a{index}", "sample_token": "t0", "instance_token": str(instance["bbox_label"])}
        rows.append(
            row | record(pose) | {"size": [width, length, height], "num_lidar_pts": instance["num_lidar_pts"]}
        )
    names = {str(label): name for name, label in document["metainfo"]["categories"].items()} | {"-1": "other"}
    tables = {
        "sample_annotation": rows,
        "instance": [{"token": token, "category_token": token} for token in names],
        "category": [{"token": token, "name": name} for token, name in names.items()],
    }
    for name, table in tables.items():
        put(root / f"v1.0-mini/{name}.json", json.dumps(table))
    return [row["num_lidar_pts"] for row in rows]
