"""Opening a bag and reading every frame, beside a plain script on rosbags or mcap; and how a build scales."""

import shutil
from contextlib import suppress

import numpy as np
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

import beamsim
from tests.support.bags import kitti_messages, typestore, write_bag

from .data import sized
from .formats import from_fields
from .harness import BEAMSIM, per_item, seconds_and_megabytes

FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
KINDS = {
    "ros1": "ROS 1",
    "ros1+lz4": "ROS 1, LZ4",
    "sqlite3": "ROS 2, sqlite3",
    "mcap": "ROS 2, MCAP",
    "ros2_mcap+zstd": "MCAP, Zstandard",
}


def ours(path):
    (bag,) = beamsim.open_recordings(path)
    for number in bag.numbers:
        scan = bag.sweep_of(bag.read_scan(number), number).scan
        if image := bag.sources(bag.cameras[0], number).get("image"):
            bag.read_image(image)
    return scan


def plain(path):
    """It plays the bag once, and neither pairs nor checks anything."""
    for message in played(path):
        if hasattr(message, "point_step"):
            fields = {field.name: (FIELD_TYPES[field.datatype], field.offset) for field in message.fields}
            formats, offsets = zip(*fields.values(), strict=True)
            layout = {
                "names": list(fields),
                "formats": formats,
                "offsets": offsets,
                "itemsize": message.point_step,
            }
            scan, _ = from_fields(message.data.view(np.dtype(layout)))
        elif hasattr(message, "format"):
            message.data.tobytes()
    return scan


def played(path):
    if path.suffix != ".mcap":
        with AnyReader([path]) as reader:
            yield from (reader.deserialize(data, topic.msgtype) for topic, _, data in reader.messages())
        return
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            with suppress(KeyError):  # A type that it has no use for.
                if channel.message_encoding == "ros1":
                    yield typestore(True).deserialize_ros1(message.data, schema.name.replace("/", "/msg/"))
                else:
                    yield typestore(False).deserialize_cdr(message.data, schema.name)


def looped(drive, frames):
    """The drive's first 20 frames, over and over."""
    messages = list(kitti_messages(drive, range(20), moving=True))
    for lap in range(frames // 20):
        for topic, type, time, fields in messages:
            if "header" in fields:
                stamp = fields["header"]["stamp"] | {"sec": fields["header"]["stamp"]["sec"] + 3 * lap}
                fields = fields | {"header": fields["header"] | {"stamp": stamp}}
            yield topic, type, time + 3 * lap, fields


def rows(data, scratch):
    drive = data / "kitti_raw/2011_09_26/2011_09_26_drive_0005_sync"
    count = sized(data, 100, 20)
    for kind, name in KINDS.items():
        path = write_bag(scratch / "bag/drive", kind, looped(drive, count))
        np.testing.assert_equal(ours(path), plain(path))
        times = per_item([path], ours, plain, rounds=3)
        yield f"a KITTI frame from {name}", *(seconds / count for seconds in times), None
        shutil.rmtree(scratch / "bag")

    for kind in ("ros1", "sqlite3", "mcap"):
        for frames in sized(data, (200, 2000), (20,)):
            path = write_bag(scratch / "bag/drive", kind, looped(drive, frames))
            build = BEAMSIM, "build", path, "--no-images", "--out"
            seconds, megabytes = seconds_and_megabytes(*build, scratch / "bag/shards")
            yield (
                f"`beamsim build`, {frames:,} frames of {KINDS[kind]} ({megabytes:.0f} MB at most)",
                seconds,
                None,
                None,
            )
            shutil.rmtree(scratch / "bag")
