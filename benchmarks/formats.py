"""Reading one scan to float32 (N, 4) and its rings, beside a plain script on the format's own library."""

from pathlib import Path

import numpy as np
from plyfile import PlyData
from pypcd4 import PointCloud

import beamsim

from .data import Skipped, samples_beside
from .harness import per_item


def from_fields(rows):
    names = rows.dtype.names
    intensity = rows["intensity"] if "intensity" in names else np.zeros(len(rows), np.float32)
    scan = np.column_stack([rows["x"], rows["y"], rows["z"], intensity]).astype(np.float32, copy=False)
    return scan, rows["ring"].astype(np.int16) if "ring" in names else None


def plain_pcd(path):
    return from_fields(PointCloud.from_path(path).pc_data)


def plain_ply(path):
    return from_fields(PlyData.read(path)["vertex"].data)


def plain_npy(path):
    return np.load(path), None


def plain_four_columns(path):
    return np.fromfile(path, np.float32).reshape(-1, 4), None


def plain_five_columns(path):
    table = np.fromfile(path, np.float32).reshape(-1, 5)
    return table[:, :4].copy(), table[:, 4].astype(np.int16)


def rows(data, scratch):
    samples = samples_beside(data)
    kitti = sorted(data.glob("kitti_raw/*/*0009*/velodyne_points/data/*"))
    for path in kitti:
        np.save(scratch / f"{path.stem}.npy", plain_four_columns(path)[0])
    for task, found, plain in (
        ("`.bin`, KITTI", kitti, plain_four_columns),
        ("`.pcd.bin`, nuScenes", data.glob("nuscenes/samples/LIDAR_TOP/*"), plain_five_columns),
        ("`.npy`, KITTI", scratch.glob("*.npy"), plain_npy),
        ("binary PCD, VLP-16", data.glob("pcd/vlp16_ring.pcd"), plain_pcd),
        ("binary PCD, x, y and z alone", samples.glob("ringless/[oqx]t*/*.pcd"), plain_pcd),
        ("compressed PCD, Pandar64", samples.glob("pandar64/open_sky/*.pcd"), plain_pcd),
        ("ASCII PCD, Ouster", samples.glob("ouster/*.pcd"), plain_pcd),
        ("binary PLY, Ouster", samples.glob("rellis3d/*.ply"), plain_ply),
    ):
        if not (paths := sorted(found)):
            yield Skipped(f"{task}, which needs real files.")
            continue
        np.testing.assert_equal(beamsim.read_scan(paths[0]), plain(paths[0]))
        yield f"`read_scan`, {task}", *per_item(paths, beamsim.read_scan, plain, Path.read_bytes, rounds=51)
