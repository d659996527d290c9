"""What well-known loaders need beside an export's depth maps: calibration, lists of samples, and other folder names."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...channels.rigs import KITTI_RIGS
from ...geometry.camera import Rig
from ..exported import ExportedFrame, Extras
from .kitti_calibration import calibration_line, transform_lines

_SELECTION, _TEST = "depth_selection/val_selection_cropped/", "depth_selection/test_"
# The names by which loaders reach an export's folders: each subset, the selection, and each day's drives.
_SUBSET_LINKS = ("data_depth_velodyne", "data_depth_annotated", "data_rgb")
_SELECTION_LINK, _DAY_LINKS = "data_depth_selection", "rawdata"
# The last column of each day's P_rect_02, which places camera 0. Shards only know the colour cameras.
_LEFT_OFFSETS = {
    "2011_09_26": (44.85728, 0.2163791, 0.002745884),
    "2011_09_28": (45.75831, -0.3454157, 0.004981016),
    "2011_09_29": (44.50382, -0.5951107, 0.002616315),
    "2011_09_30": (46.88783, 0.1178601, 0.006203223),
    "2011_10_03": (45.38225, -0.1130887, 0.003779761),
}


def without_link(place: str) -> str:
    """A path through one of the links as the end of the file's own path. Any other is left as it is."""
    place = re.sub(f"^{_SELECTION_LINK}/", "depth_selection/", place)
    return re.sub(f"^({'|'.join(_SUBSET_LINKS)}|{_DAY_LINKS}/[^/]+)/", "", place)


def loader_extras(frames: Sequence[ExportedFrame]) -> Extras:
    links: dict[str, str] = {}
    rigs: dict[str, dict[str, Rig]] = defaultdict(dict)  # By the folder of their calibration, and by camera.
    samples: dict[str, list[dict[str, str]]] = {"train": [], "val": [], "test": []}
    anonymous = []
    for record, rig, files in frames:
        subset, drive = files["depth"].split("/")[:2]
        if subset == "depth_selection":
            links[_SELECTION_LINK] = subset
            calibration = files["intrinsics"]
        elif subset in ("train", "val"):
            day = drive[:10]
            for folder in _SUBSET_LINKS:
                links[f"{folder}/{subset}"] = subset
            links[f"{_DAY_LINKS}/{day}/{drive}"] = f"{subset}/{drive}"
            for folder in (f"{subset}/{drive}", f"{_DAY_LINKS}/{day}"):
                rigs[folder].setdefault(record.camera, rig)
            calibration = f"{subset}/{drive}/calib_cam_to_cam.txt"
        else:
            continue
        if "image" not in files:
            continue
        sample = {"rgb": files["image"], "depth": files["depth"], "K": calibration}
        if files["depth"].startswith(_TEST):  # Loaders read a target even where there is none.
            anonymous.append(sample | {"gt": files["depth"]})
        elif "target" in files:
            split = "test" if files["depth"].startswith(_SELECTION) else subset
            samples[split].append(sample | {"gt": files["target"]})
    texts = {
        f"{folder}/{name}": text
        for folder, cameras in rigs.items()
        for name, text in calibration_files(cameras).items()
    }
    if any(samples.values()):
        texts["kitti_dc.json"] = json.dumps(samples)
    if anonymous:
        texts["kitti_dc_test.json"] = json.dumps({"test": anonymous})
    return Extras(texts, links)


def calibration_files(cameras: dict[str, Rig]) -> dict[str, str]:
    """KITTI's two files, for rectified cameras. The rectifying turn is part of the LiDAR's transform."""
    first = min(cameras)
    to_reference = np.array(cameras[first].lidar_to_camera)
    for day, column in _LEFT_OFFSETS.items():
        left, known = KITTI_RIGS[day, "image_02"], KITTI_RIGS[day, first]
        if np.allclose(known.intrinsics, cameras[first].intrinsics, rtol=0, atol=1e-3):
            baseline = np.array(known.lidar_to_camera)[:3, 3] - np.array(left.lidar_to_camera)[:3, 3]
            to_reference[:3, 3] -= np.linalg.solve(left.intrinsics, column) + baseline
    text = calibration_line("R_rect_00", np.eye(3))
    for camera, rig in sorted(cameras.items()):
        offset = np.array(rig.lidar_to_camera)[:3, 3] - to_reference[:3, 3]
        text += calibration_line(f"S_rect_{camera[-2:]}", np.array(rig.size))
        text += calibration_line(
            f"P_rect_{camera[-2:]}", rig.intrinsics @ np.column_stack([np.eye(3), offset])
        )
    return {
        "calib_cam_to_cam.txt": text,
        "calib_velo_to_cam.txt": transform_lines(to_reference),
    }
