"""Building one frame of each layout. Images are left out, as the plain version leaves them, but in the last row."""

from functools import partial

import numpy as np
from PIL import Image

import beamsim

from . import plain, trees
from .data import Skipped, sized
from .harness import copy_files, emptied, files_in, per_frame

NYU = {"variants": "range3", "depth_unit": "mm", "intrinsics": (518.8579, 519.46961, 325.58245, 253.73617)}
LAYOUTS = ("kitti_depth", "kitti_object", "kitti_odometry", "kitti_selection", "nyu", "pcd", "nuscenes")


def rows(data, scratch):
    count = sized(data, 128, 32)
    drive = next(data.glob("kitti_raw/*/*0009*"))
    raw = {
        part: sorted((drive / folder / "data").iterdir())
        for part, folder in (("scans", "velodyne_points"), ("images", "image_02"), ("oxts", "oxts"))
    }
    sources = {"kitti_raw": trees.kitti_tree(scratch / "raw", count, **raw)}
    for name in LAYOUTS:
        if not (data / name).is_dir():
            yield Skipped(f"`{name}`, which needs real samples.")
        elif name == "nuscenes":
            sources[name] = trees.nuscenes_tree(data, scratch / name, count)
        else:
            sources[name] = trees.renumbered(data / name, scratch / name, count)
    for name, images in [*((name, False) for name in sources), ("kitti_raw", True)]:
        ours = partial(beamsim.build, sources[name], workers=1, images=images, **NYU if name == "nyu" else {})
        shards = beamsim.open_shards(ours(emptied(scratch / "sample")).path)
        files = [path for path in files_in(sources[name]) if images or not is_image(path)]
        depths = [path for path in files if {"velodyne_raw", "depth"} & set(path.parts[-3:])]
        scans = [path for path in files if path.suffix == ".bin"]
        rival = partial(script, depths, scans, shards[0]) if "kitti" in name and not images else None
        least = partial(baseline, files, depths, [shard.path.read_bytes() for shard in shards.files])
        task = f"`{name}`, with its PNG image" if images else f"`{name}`"
        yield task, *per_frame(len(shards), scratch / "layout", ours, rival, least, rounds=3)


def is_image(path):
    return path.suffix == ".jpg" or (
        path.suffix == ".png"
        and not {"proj_depth", "velodyne_raw", "groundtruth_depth", "depth"} & set(path.parts[-4:])
    )


def script(depths, scans, frame, out):
    for index, path in enumerate(depths):
        plain.write_variants(np.array(Image.open(path)), out, index)
    for index, path in enumerate(scans):
        scan = np.fromfile(path, np.float32).reshape(-1, 4)
        plain.write_variants(
            plain.project(scan, frame.intrinsics, frame.lidar_to_camera, frame.size), out, index
        )


def baseline(files, depths, shards, out):
    copy_files(set(files) - set(depths), shards, out)
    for path in depths:
        beamsim.read_depth(path)
