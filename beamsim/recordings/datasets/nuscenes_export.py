"""What an export of whole scans needs of nuScenes' tables, and changes in them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...frames.record import safe_name
from ...geometry.camera import Matrix
from ...geometry.trajectory import quaternion_of
from .nuscenes_tables import is_lidar, read_rows, read_transforms


class ListedSweep(NamedTuple):
    """A key frame's, or one between them."""

    time: int
    filename: str
    mount: str  # The token of its calibration,
    moment: str  # and that of the vehicle's pose.
    labels: dict[str, str]  # The files of its points' labels, by place.


def list_files(tables: Path) -> tuple[dict[tuple[str, str], list[ListedSweep]], list[str]]:
    """The sweeps in the order of time, by scene and LiDAR; and the names of the other sensors' files."""
    scenes = {row["token"]: safe_name(row["name"]) for row in read_rows(tables, "scene")}
    scene_of = {row["token"]: scenes[row["scene_token"]] for row in read_rows(tables, "sample")}
    sensors = {row["token"]: safe_name(row["channel"]) for row in read_rows(tables, "sensor")}
    sensor_of = {row["token"]: sensors[row["sensor_token"]] for row in read_rows(tables, "calibrated_sensor")}
    labels, sweeps, others = _label_files(tables), defaultdict(list), []
    for row in read_rows(tables, "sample_data"):
        name, mount = row["filename"], row["calibrated_sensor_token"]
        if not _stays_inside(name):
            continue
        if is_lidar(sensor_of[mount]):
            own_labels = labels.get(row.get("token", ""), {})
            sweep = ListedSweep(row.get("timestamp", 0), name, mount, row["ego_pose_token"], own_labels)
            sweeps[scene_of[row["sample_token"]], sensor_of[mount]].append(sweep)
        else:
            others.append(name)
    return {key: sorted(listed, key=lambda sweep: sweep.time) for key, listed in sweeps.items()}, others


def remounted_table(tables: Path, mounts: dict[str, Matrix]) -> str:
    """The text of `calibrated_sensor`. By token, each 4x4 leads from the new sensor's frame to the old one's."""
    rows = list(read_rows(tables, "calibrated_sensor"))
    to_vehicle = read_transforms(tables, "calibrated_sensor", set(mounts))
    for row in rows:
        if row["token"] in mounts:
            pose = to_vehicle[row["token"]] @ mounts[row["token"]]
            row |= {"rotation": np.roll(quaternion_of(pose), 1).tolist(), "translation": pose[:3, 3].tolist()}
    return json.dumps(rows, indent=0) + "\n"


def _label_files(tables: Path) -> dict[str, dict[str, str]]:
    """Those that are there, by their sweep's token and their place."""
    found: dict[str, dict[str, str]] = {}
    for table in ("lidarseg", "panoptic"):
        if (tables / f"{table}.json").is_file():
            for row in read_rows(tables, table):
                if _stays_inside(name := row["filename"]) and (path := tables.parent / name).is_file():
                    found.setdefault(row["sample_data_token"], {})[name] = str(path)
    return found


def _stays_inside(filename: str) -> bool:
    """A table must not make an export write outside its folder."""
    return bool(filename) and not Path(filename).is_absolute() and ".." not in Path(filename).parts
