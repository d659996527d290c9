"""Builds: the whole process against the script that it replaces, then each layout."""

import sys
from functools import partial

import numpy as np
from PIL import Image

import beamsim

from . import plain, trees
from .harness import BEAMSIM, copying_floor, emptied, files_in, per_frame, process

FRAMES = 3000
NYU = {"variants": "range3", "depth_unit": "mm", "intrinsics": (518.8579, 519.46961, 325.58245, 253.73617)}


def rows(data, scratch):
    yield from whole_process(data, scratch)
    yield from layouts(data, scratch)


def whole_process(data, scratch):
    source, out = trees.like_projected(data, scratch / "source", FRAMES), scratch / "out"
    command = BEAMSIM, "build", source, "--out", out, "--sparse", "64,32,16", "--fov", "48,32"

    def build(*options, cores=2):
        emptied(out)
        return process(*command, *options, cores=cores)

    def decode(cores):
        return process(sys.executable, plain.__file__, "decode", source, cores=cores)

    script = process(sys.executable, plain.__file__, "script", source, scratch / "pngs")
    runs = [(build(), decode(2), build(cores=1), decode(1), build("--no-images")) for _ in range(7)]
    two, decode_two, one, decode_one, depth_only = np.median(runs, axis=0)
    yield f"`beamsim build`, {FRAMES:,} frames", two, script, decode_two
    yield f"the same on one core ({one / two:.2f}x slower)", one, script, decode_one
    ours, theirs = (
        sum(path.stat().st_size for path in files_in(folder)) for folder in (out, scratch / "pngs")
    )
    yield f"with `--no-images` ({ours / theirs:.1%} of the PNGs' bytes)", depth_only, script, decode_two
    export = process(BEAMSIM, "export", out, "--out", scratch / "export")
    yield "that, and then `beamsim export` as five folders of PNGs", depth_only + export, script, None
    yield "the build again, with nothing to do", process(*command, "--no-images"), None, None


def layouts(data, scratch, count=128):
    """For each frame, without images like the script; and one layout with them."""
    drive = next(data.glob("kitti_raw/*/*0009*"))
    raw = {
        part: sorted((drive / folder / "data").iterdir())
        for part, folder in (("scans", "velodyne_points"), ("images", "image_02"), ("oxts", "oxts"))
    }
    sources = {"kitti_raw": trees.kitti_tree(scratch / "raw", count, **raw)}
    for name in ("kitti_depth", "kitti_object", "kitti_odometry", "kitti_selection", "nyu", "pcd"):
        sources[name] = trees.renumbered(data / name, scratch / name, count)
    sources["nuscenes"] = trees.nuscenes_tree(data, scratch / "nuscenes", count)
    for name, images in [*((name, False) for name in sources), ("kitti_raw", True)]:
        ours = partial(beamsim.build, sources[name], workers=1, images=images, **NYU if name == "nyu" else {})
        shards = beamsim.open_shards(ours(emptied(scratch / "sample")).path)
        files = [path for path in files_in(sources[name]) if images or not is_image(path)]
        depths = [path for path in files if {"velodyne_raw", "depth"} & set(path.parts[-3:])]
        scans = [path for path in files if path.suffix == ".bin"]
        rival = partial(script, depths, scans, shards[0]) if "kitti" in name and not images else None
        least = partial(floor, files, depths, [shard.path.read_bytes() for shard in shards.files])
        task = f"`build`, one frame of `{name}`" + " with its PNG image" * images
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


def floor(files, depths, shards, out):
    copying_floor(set(files) - set(depths), shards, out)
    for path in depths:
        beamsim.read_depth(path)
