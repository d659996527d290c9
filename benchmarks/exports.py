"""Each form of `export`, and `show`, for one frame. The plain versions take no care over crashes."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import h5py
import numpy as np
from matplotlib.figure import Figure
from pypcd4 import Encoding, PointCloud

import beamsim

from . import trees
from .data import link, sized
from .harness import copy_files, emptied, files_in, per_frame

STEPS = {"sparse32": 2, "sparse16": 4}
VARIANTS = list(STEPS)


def plain_kitti(shards: beamsim.Shards, out: Path) -> None:
    for index, frame in enumerate(shards):
        for name in VARIANTS:
            cv2.imwrite(str(out / f"{name}-{index}.png"), (frame.depth(name) * 256).astype(np.uint16))
            (out / f"{name}-{index}-truth.png").write_bytes(frame.encoded("target"))


def plain_hdf5(shards: beamsim.Shards, out: Path) -> None:
    shape = shards[0].size[::-1]
    with h5py.File(out / "depth.h5", "w") as file:
        for name in (*VARIANTS, "target"):
            file.create_dataset(name, (len(shards), *shape), "f4", chunks=(1, *shape), compression=1)
        for index, frame in enumerate(shards):
            file["target"][index] = frame.target
            for name in VARIANTS:
                file[name][index] = frame.depth(name)


def plain_scans(files: list[Path], form: str, out: Path) -> None:
    for index, path in enumerate(files):
        scan = np.fromfile(path, np.float32).reshape(-1, 4)
        wraps = np.diff(np.arctan2(scan[:, 1], scan[:, 0]) % (2 * np.pi)) < -1
        rings = 63 - np.concatenate([[0], np.cumsum(wraps)])
        for name, step in STEPS.items():
            keep, target = rings % step == 0, out / f"{name}-{index}"
            if form == "pcd":
                types = (*[np.float32] * 4, np.uint16)
                cloud = PointCloud.from_points(
                    [*scan[keep].T, rings[keep]], (*"xyz", "intensity", "ring"), types
                )
                cloud.save(target, Encoding.BINARY)
            elif form == "ring":
                np.column_stack([scan[keep], rings[keep].astype(np.float32)]).tofile(target)
            else:
                scan[keep].tofile(target)


def plain_show(shards: beamsim.Shards, out: Path) -> None:
    frame, figure = shards[0], Figure((14, 7), dpi=100)
    for name, (over, above) in zip(VARIANTS, figure.subplots(2, 2, width_ratios=(3, 1)), strict=True):
        depth, points = frame.depth(name), frame.points(name)
        rows, columns = np.nonzero(depth)
        over.imshow(frame.image)
        over.scatter(columns, rows, 1, depth[rows, columns])
        above.scatter(-points[:, 1], points[:, 0], 1, points[:, 0])
    figure.savefig(out / "show.png")


def our_show(shards: beamsim.Shards, out: Path) -> None:
    beamsim.write_image(out / "show.png", beamsim.draw_frame(shards[0], VARIANTS))


def show_baseline(shards: beamsim.Shards, picture: np.ndarray, out: Path) -> None:
    """Decode the image, and encode the finished picture."""
    _ = shards[0].image
    beamsim.write_image(out / "show.png", picture)


def rows(data: Path, scratch: Path) -> Iterator[tuple]:
    cv2.setNumThreads(1)
    count = sized(data, 64, 16)
    maps = trees.renumbered(data / "kitti_depth", scratch / "maps", count // 2)
    shards = beamsim.open_shards(beamsim.build(maps, scratch / "shards", VARIANTS).path)
    files = list(islice(cycle(sorted((data / "kitti_raw").rglob("*.bin"))), count))
    for index, path in enumerate(files):  # Scans alone, as the plain versions get them.
        link(scratch / f"scans/training/velodyne/{index:06d}.bin", path)
    of_shards, of_scans = (shards.path, files_in(shards.path)), (scratch / "scans", files)
    for task, (source, inputs), options, plain in (
        ("depth folders", of_shards, {"format": "kitti"}, partial(plain_kitti, shards)),
        ("HDF5 arrays", of_shards, {"format": "hdf5"}, partial(plain_hdf5, shards)),
        ("scans", of_scans, {"format": "scans"}, partial(plain_scans, files, "bin")),
        ("scans with rings", of_scans, {"ring": True}, partial(plain_scans, files, "ring")),
        ("PCD", of_scans, {"format": "pcd"}, partial(plain_scans, files, "pcd")),
    ):
        ours = partial(beamsim.export, source, variants=VARIANTS, workers=1, **options)
        frames = ours(sample := emptied(scratch / "sample")).frames
        written = {path.stat().st_ino: path.read_bytes() for path in files_in(sample)}
        baseline = partial(copy_files, inputs, list(written.values()))
        yield f"`export`, {task}", *per_frame(frames, scratch / "out", ours, plain, baseline, rounds=3)
    drive = next(data.glob("kitti_raw/*/*0009*"))
    shards = beamsim.open_shards(beamsim.build(drive, scratch / "imaged", VARIANTS).path)
    baseline = partial(show_baseline, shards, beamsim.draw_frame(shards[0], VARIANTS))
    yield (
        "`show`",
        *per_frame(1, scratch / "out", partial(our_show, shards), partial(plain_show, shards), baseline),
    )
