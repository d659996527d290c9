"""What a careful person writes without beamsim. Also runs as whole-process rivals to a build.

python benchmarks/plain.py script SOURCE OUT   five filtered PNGs for each depth map
python benchmarks/plain.py decode SOURCE       only decode the depth maps, on every core
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

INTRINSICS = np.array([[721.5377, 0, 609.5593], [0, 721.5377, 172.854], [0, 0, 1]])
FILTERS = {
    "sparse64": lambda channels: channels >= 0,
    "sparse32": lambda channels: channels % 2 == 0,
    "sparse16": lambda channels: channels % 4 == 0,
    "fov48": lambda channels: (channels >= 8) & (channels <= 55),
    "fov32": lambda channels: (channels >= 17) & (channels <= 48),
}


def flat_nonzero(depth):
    """The quickest way that NumPy has to find the returns, and a little-known one."""
    return np.divmod(np.flatnonzero(depth > 0), depth.shape[1])


def filter_depth(depth, variants=("sparse16",), find=np.nonzero, intrinsics=INTRINSICS):
    """Eq. 6-12 on the valid pixels only."""
    rows, columns = find(depth)
    values = depth[rows, columns]
    z = values / 256
    x, y = (
        (columns - intrinsics[0, 2]) / intrinsics[0, 0] * z,
        (rows - intrinsics[1, 2]) / intrinsics[1, 1] * z,
    )
    theta = np.degrees(np.arcsin(-y / (np.sqrt(x * x + y * y + z * z) + 1e-5)))
    channels = np.clip(np.round((theta + 24.9) * (63.99 / 26.9) - 0.5), 0, 63).astype(np.int32)
    maps = []
    for variant in variants:
        keep, filtered = FILTERS[variant](channels), np.zeros_like(depth)
        filtered[rows[keep], columns[keep]] = values[keep]
        maps.append(filtered)
    return maps


def scan_channels(scan):
    """By counting the azimuth's wraps."""
    azimuth = np.arctan2(scan[:, 1], scan[:, 0])
    azimuth[azimuth < 0] += 2 * np.pi
    return 63 - np.concatenate([[0], np.cumsum(np.diff(azimuth) < -1)])


def filter_scan(scan):
    return scan[scan_channels(scan) % 4 == 0]


def filter_scan_by_elevation(scan):
    theta = np.degrees(np.arcsin(scan[:, 2] / (np.linalg.norm(scan[:, :3], axis=1) + 1e-5)))
    return scan[np.clip(np.round((theta + 24.9) * (63.99 / 26.9) - 0.5), 0, 63).astype(np.int32) % 4 == 0]


def count_in_boxes(scan, boxes):
    counts = []
    for pose, size in zip(boxes.poses.astype(np.float32), boxes.sizes, strict=True):
        near = scan[abs(scan[:, 0] - pose[0, 3]) < np.linalg.norm(size) / 2, :3]
        counts.append(np.count_nonzero((abs((near - pose[:3, 3]) @ pose[:3, :3]) <= size / 2).all(axis=1)))
    return counts


def project(scan, intrinsics, lidar_to_camera, size):
    u, v, z = intrinsics @ (lidar_to_camera[:3, :3] @ scan[:, :3].T + lidar_to_camera[:3, 3:])
    columns, rows = np.round(u / z), np.round(v / z)
    seen = np.flatnonzero((z > 0) & (columns >= 0) & (columns < size[0]) & (rows >= 0) & (rows < size[1]))
    seen, depth = seen[np.argsort(-z[seen])], np.zeros(size[::-1], np.uint16)
    depth[rows[seen].astype(int), columns[seen].astype(int)] = np.round(z[seen] * 256)
    return depth


def resize_depth(depth, size):
    rows, columns = np.nonzero(depth)
    order = np.argsort(depth[rows, columns])[::-1]
    rows, columns, resized = rows[order], columns[order], np.zeros(size[::-1], np.float32)
    resized[rows * size[1] // depth.shape[0], columns * size[0] // depth.shape[1]] = (
        depth[rows, columns] / 256
    )
    return resized


def write_variants(depth, out, name):
    import cv2

    for variant, filtered in zip(FILTERS, filter_depth(depth, FILTERS), strict=True):
        cv2.imwrite(f"{out}/{variant}-{name}.png", filtered)


def main(mode, source, out=None):
    paths = sorted(Path(source).glob("*/*/proj_depth/velodyne_raw/*/*.png"))
    if mode == "decode":
        import imagecodecs

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            sum(pool.map(lambda path: imagecodecs.png_decode(path.read_bytes()).size, paths))
    else:
        from PIL import Image

        Path(out).mkdir()
        for index, path in enumerate(paths):
            write_variants(np.array(Image.open(path)), out, index)


if __name__ == "__main__":
    main(*sys.argv[1:])
