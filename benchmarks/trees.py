"""Large datasets made of links to the real samples."""

import re
import shutil
from itertools import cycle, islice

from tests.support.nuscenes import real_sample, write_tables

from .data import DAY, link


def kitti_tree(root, count, maps=(), scans=(), images=(), oxts=(), targets=(), per_drive=300):
    """`count` frames in drives of `per_drive`, cycling through the files of each part that is given."""
    folders = {
        "train/{}/proj_depth/velodyne_raw/image_02": maps,
        "train/{}/proj_depth/groundtruth/image_02": targets,
        f"{DAY}/{{}}/velodyne_points/data": scans,
        f"{DAY}/{{}}/image_02/data": images,
        f"{DAY}/{{}}/oxts/data": oxts,
    }
    for folder, files in folders.items():
        for index, file in enumerate(islice(cycle(files), count)):
            drive, number = divmod(index, per_drive)
            link(root / folder.format(f"{DAY}_drive_{drive:04d}_sync") / f"{number:010d}{file.suffix}", file)
    return root


def like_projected(data, root, count):
    source = data / "kitti_projected"
    parts = (
        sorted(source.glob(pattern))
        for pattern in ("train/*/*/*/*/*.png", "*/*/image_02/data/*", "*/*/oxts/data/*")
    )
    maps, images, oxts = parts
    kitti_tree(root, count, maps=maps, images=images, oxts=oxts)
    for calibration in source.glob(f"{DAY}/calib_*"):
        shutil.copy(calibration, root / DAY)
    return root


def like_official(data, root, count):
    folder = next(data.glob("kitti_depth/train/*0001_sync/proj_depth"))
    maps = sorted(folder.glob("velodyne_raw/image_02/*"))
    targets = [folder / "groundtruth/image_02" / path.name for path in maps]
    return kitti_tree(root, count, maps=maps, targets=targets)


def long_drive(data, root, count):
    """One raw drive that repeats the first twenty frames of drive 0005."""
    drive = next(data.glob("kitti_raw/*/*0005*"))
    scans, images, oxts = (
        sorted((drive / folder / "data").iterdir())[:20] for folder in ("velodyne_points", "image_02", "oxts")
    )
    kitti_tree(root, count, scans=scans, images=images, oxts=oxts, per_drive=count)
    for calibration in drive.parent.glob("calib_*"):
        shutil.copy(calibration, root / DAY)
    return root


def nuscenes_tree(data, root, count):
    sweep, image, *camera = real_sample(data)
    write_tables(root, *camera, count)
    for index in range(count):
        link(root / f"samples/LIDAR_TOP/{index}.pcd.bin", sweep)
        link(root / f"samples/CAM_FRONT/{index}.jpg", image)
    return root


def renumbered(source, root, count):
    """The folder with each of its numbered files repeated, up to `count` frames."""
    for folder in {path.parent for path in source.rglob("*") if path.is_file()}:
        files = sorted(filter(lambda path: path.is_file(), folder.iterdir()))
        numbered = [path for path in files if re.search(r"\d{5}|\.pcd$", path.name)]
        for path in set(files) - set(numbered):
            link(root / path.relative_to(source), path)
        for index, path in enumerate(islice(cycle(numbered), count)):
            name = re.sub(
                r"\d{5,}|^vlp16_[a-z]+", lambda match, index=index: f"{index:0{len(match[0])}d}", path.name
            )
            link(root / folder.relative_to(source) / name, path)
    return root
