"""Shards as KITTI's depth-completion folders."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..frames.drives import dataset_of
from ..frames.record import SYNTHETIC_MARKER
from ..geometry.pixels import KITTI_UNITS_PER_METRE, Pixels, Size, draw_units, pixels_from_depth
from ..images.codecs import decode_image, encode_depth, encode_image
from ..images.encoded import PNG_SIGNATURE
from ..plumbing.wording import counted
from ..shards.frame import Frame
from ..shards.reader import Shards
from ..variants import Variant
from .extras import write_extras
from .record import SYNTHETIC_NOTICE
from .trees import Finish, Job
from .writing import Tree, Writer


def depth_jobs(shards: Shards, method: str, images: bool) -> tuple[list[Job], Finish]:
    records = shards.records if images else [replace(record, has_image=False) for record in shards.records]
    datasets = {drive: dataset_of(drive) for drive in {record.drive for record in records}}
    layouts = {dataset: dataset.depth_layout(records) for dataset in set(datasets.values())}

    def places(index: int) -> dict[str, str]:
        return layouts[datasets[records[index].drive]](records[index])

    def write(index: int, writer: Writer) -> None:
        _write_frame(shards[index].at_source(), places(index), method, images, writer)

    def files(index: int) -> dict[str, str]:
        """For the datasets that describe extras, whose images are PNGs."""
        named, record = places(index), records[index]
        held = {
            "depth": True,
            "image": record.has_image,
            "target": record.target_kind not in (None, "sparse"),
        }
        found = {part: f"{named[part]}.png" for part, is_held in held.items() if is_held}
        if "intrinsics" in named:
            found["intrinsics"] = f"{named['intrinsics']}.txt"
        return found

    def finish(trees: list[Tree], skipped: dict[str, str]) -> list[str]:
        return write_extras(shards, list(map(files, range(len(records)))), skipped, trees)

    markers = {
        f"{places(index)['root']}/{SYNTHETIC_MARKER}"
        for index, record in enumerate(records)
        if record.synthetic
    }
    return [
        *(Job(None, partial(Writer.share, name=marker, content=SYNTHETIC_NOTICE)) for marker in markers),
        *(Job(record.id, partial(write, index)) for index, record in enumerate(records)),
    ], finish


def describe_too_far(shards: Shards) -> list[str]:
    """Only frames stored in coarser units than KITTI's can hold such depths, so only those are read."""
    frames = 0
    for shard in shards.files:
        units = np.minimum(shard.table["units_per_metre"], shard.table["target_units_per_metre"])
        for index in np.flatnonzero(units < KITTI_UNITS_PER_METRE):
            frame = Frame(shard, int(index), None)
            depths = [frame.returns.pixels.metres, *([] if frame.target is None else [frame.target])]
            frames += any(metres.max(initial=0) * KITTI_UNITS_PER_METRE > 65535.5 for metres in depths)
    remark = "depths of 256 m or more, which a KITTI PNG can't hold. They are left out; the format hdf5 keeps them."
    return [f"In {counted(frames, 'frame')} there are {remark}"] if frames else []


def _write_frame(frame: Frame, places: dict[str, str], method: str, images: bool, writer: Writer) -> None:
    name = f"{places['depth']}.png"
    if not (trees := writer.lacking(name)):
        return
    # Whatever can fail comes first, so that a skipped frame leaves no file to shift a loader's lists.
    maps = [_sparse_png(frame, tree.variant, method) for tree in trees]
    shared: dict[str, Any] = {}
    if images and (image := frame.encoded("image")) is not None:
        if bytes(image[:8]) == PNG_SIGNATURE:
            shared[f"{places['image']}.png"] = image
        elif dataset_of(frame.drive).exports_png_only:
            shared[f"{places['image']}.png"] = encode_image(decode_image(image, frame.id), as_png=True)
        else:
            shared[f"{places['image']}.jpg"] = image
    if (target := frame.encoded("target")) is not None:
        truth = f"{places['target']}.png"
        if frame.target_kind == "fused":  # Under ground truth's name, it would be taken for that.
            truth = re.sub(r"(.*)/groundtruth(_depth)?/", r"\1/fused\2/", truth)
        shared[truth] = target
        if frame.target_units_per_metre != KITTI_UNITS_PER_METRE and frame.target is not None:
            shared[truth] = _png(pixels_from_depth(frame.target), None, frame.size)
    if "intrinsics" in places:
        shared[f"{places['intrinsics']}.txt"] = (
            " ".join(map(repr, frame.intrinsics.ravel().tolist())).encode() + b"\n"
        )
    for other, content in shared.items():
        writer.share(other, content)
    for tree, png in zip(trees, maps, strict=True):
        writer.write(tree, name, png)


def _sparse_png(frame: Frame, variant: Variant, method: str) -> bytes:
    if variant.is_cast:
        return _png(frame.pixels(variant.name), None, frame.size)
    return _png(frame.returns.pixels, frame.kept(variant.name, method), frame.size)


def _png(pixels: Pixels, keep: np.ndarray | None, size: Size) -> bytes:
    return encode_depth(draw_units(pixels, keep, size), is_sparse=True)
