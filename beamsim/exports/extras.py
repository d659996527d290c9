"""The files that datasets add once the frames are written, so that they list no frame that was skipped."""

import os
from collections import defaultdict
from pathlib import Path

from ..frames.drives import dataset_of
from ..geometry.camera import Rig
from ..recordings.cast_sensor import CAST_SENSOR, CastSensor
from ..recordings.exported import DescribeExtras, ExportedFrame, Extras
from ..shards.reader import Shards
from .writing import Tree, Writer


def write_extras(
    shards: Shards, files: list[dict[str, str]], skipped: dict[str, str], trees: list[Tree]
) -> list[str]:
    """`files` are each frame's, by part. Returns remarks for the user."""
    remarks = []
    if selected := [tree for tree in trees if not tree.variant.is_cast]:
        remarks += _write(_describe(shards, files, skipped, None), selected)
    for tree in trees:
        if tree.variant.is_cast:  # Each has a calibration of its own.
            extras = _describe(shards, files, skipped, tree.variant.name)
            sources = {shard.lasers for shard in shards.files}
            lasers = sources.pop() if len(sources) == 1 else None
            extras.texts[CAST_SENSOR] = CastSensor.of(tree.variant, lasers).to_json()
            remarks += _write(extras, [tree])
    return list(dict.fromkeys(remarks))


def _describe(
    shards: Shards, files: list[dict[str, str]], skipped: dict[str, str], cast: str | None
) -> Extras:
    frames: dict[DescribeExtras, list[ExportedFrame]] = defaultdict(list)
    for index, record in enumerate(shards.records):
        if record.id not in skipped and (describe := dataset_of(record.drive).depth_extras()):
            frame = shards[index].at_source()
            view = frame.cast(cast) if cast else None
            rig = Rig(frame.intrinsics, view.sensor_to_camera if view else frame.lidar_to_camera, frame.size)
            frames[describe].append(ExportedFrame(record, rig, files[index]))
    extras = Extras({}, {})
    for describe, own in frames.items():
        texts, links = describe(own)
        extras.texts.update(texts)
        extras.links.update(links)
    return extras


def _write(extras: Extras, trees: list[Tree]) -> list[str]:
    writer, remarks = Writer(trees), []
    for tree in trees:
        tree.earlier -= extras.texts.keys()  # An earlier run may have skipped other frames.
    for name, text in extras.texts.items():
        writer.share(name, text.encode())
    writer.finish()
    for tree in trees:
        for name, target in extras.links.items():
            link: Path = tree.folder / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            try:
                link.symlink_to(os.path.relpath(tree.folder / target, link.parent), target_is_directory=True)
            except OSError as error:
                remarks = [
                    f"No link such as {name} could be made ({error.strerror}). "
                    "For a loader that needs those folders, export to a file system with symbolic links."
                ]
    return remarks
