"""One pass over a bag, which keeps a few numbers for each cloud and image, and all the calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...plumbing.errors import BeamsimError, option
from ..choices import Choice
from .bag_chunks import Mcap, Ros1Bag
from .bag_messages import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    HEADER_BYTES,
    IMAGE,
    ODOMETRY,
    TRANSFORMS,
    Message,
    deserialised,
    header_of,
    is_compressed,
    uncompressed,
)
from .bag_storage import MAX_BYTES, Entry, Sqlite, Storage, Topic
from .bag_transforms import Transforms

_STORAGES: dict[str, type[Storage]] = {".bag": Ros1Bag, ".mcap": Mcap, ".db3": Sqlite}
_ROS_ENCODINGS = ("ros1", "cdr")
_PACKET_WORDS = ("packet", "velodynescan", "pandarscan", "rslidarscan", "udpframe")


class Index:
    """Of the files that one recording is split over."""

    def __init__(self, path: Path, files: Sequence[Path], lidar: Choice) -> None:
        self.path = path
        self.messages: dict[str, list[Message]] = {}  # The clouds and images by topic, in the order recorded.
        self.frames: dict[str, str] = {}  # By topic.
        self.camera_infos: dict[str, Any] = {}  # By topic: the first that is calibrated.
        self.transforms = Transforms()

        storages = {_storage(file): dict[str, Topic]() for file in files}
        for storage, topics in storages.items():
            with storage.blamed():
                topics |= storage.topics()
        self.topics = {name: kind for topics in storages.values() for name, kind in topics.items()}
        self.lidars = self.topics_of(CLOUD)
        self.lidar = self._chosen_lidar(lidar)

        head_sizes = dict.fromkeys([self.lidar, *self.topics_of(IMAGE, COMPRESSED_IMAGE)], HEADER_BYTES)
        head_sizes |= dict.fromkeys(self.topics_of(CAMERA_INFO, ODOMETRY, *TRANSFORMS), MAX_BYTES)
        for storage in storages:
            with storage.blamed():
                for entry in storage.entries(head_sizes):
                    self._add(storage, entry)
        for messages in self.messages.values():
            messages.sort(key=lambda message: message.logged)
        if self.lidar not in self.messages:
            raise BeamsimError(f"{path}: {self.lidar} has no messages. Record it with the LiDAR running.")

    def topics_of(self, *types: str) -> list[str]:
        return sorted(
            name
            for name, kind in self.topics.items()
            if kind.type in types and kind.encoding in _ROS_ENCODINGS
        )

    def _add(self, storage: Storage, entry: Entry) -> None:
        topic, kind, data = entry.topic, self.topics[entry.topic], entry.head
        if is_compressed(data, kind):
            data = uncompressed(storage.fetch(entry.place), kind)
        if kind.type in TRANSFORMS:
            self.transforms.add_tf(topic, deserialised(data, kind))
        elif kind.type == ODOMETRY:
            self.transforms.add_odometry(topic, deserialised(data, kind))
        elif kind.type == CAMERA_INFO:
            if topic not in self.camera_infos:
                # ROS 1 spells the matrices in capitals.
                info = {name.lower(): value for name, value in vars(deserialised(data, kind)).items()}
                if info["k"][0] or info["p"][0]:
                    self.camera_infos[topic], self.frames[topic] = info, header_of(data, kind)[1]
        else:
            time, frame = header_of(data, kind)
            message = Message(storage, topic, kind, entry.logged, entry.place, time or entry.logged / 1e9)
            self.messages.setdefault(topic, []).append(message)
            self.frames[topic] = self.frames.get(topic) or frame

    def _chosen_lidar(self, choice: Choice) -> str:
        if not self.lidars:
            raise BeamsimError(f"{self.path}: {self._why_no_clouds()}")
        chosen = choice.among(self.lidars, self.path)
        if len(chosen) != 1:
            raise BeamsimError(
                f"{self.path} has point clouds on {', '.join(self.lidars)}. Choose one with {option('lidar')}."
            )
        return chosen[0]

    def _why_no_clouds(self) -> str:
        for name, kind in sorted(self.topics.items(), key=lambda item: "imu" in item[0]):
            if "pointcloud" in kind.type.lower() and kind.encoding not in _ROS_ENCODINGS:
                return (
                    f"{name} is in {kind.encoding}, not a ROS message. Convert it to sensor_msgs/PointCloud2."
                )
            if any(word in kind.type.lower() for word in _PACKET_WORDS):
                return (
                    f"{name} holds raw packets ({kind.type}), and no topic holds a sensor_msgs/PointCloud2. "
                    "Play the bag through the LiDAR's driver, and record the points that it publishes."
                )
        held = ", ".join(sorted({kind.type for kind in self.topics.values()})[:8]) or "no messages"
        return f"no topic holds a sensor_msgs/PointCloud2; it has {held}. Record the LiDAR's points as one."


def _storage(file: Path) -> Storage:
    if file.suffix.lower() not in _STORAGES:
        raise BeamsimError(
            f"{file}: the file is compressed as a whole, so it can't be searched. Unpack it with `zstd -d`."
        )
    return _STORAGES[file.suffix.lower()](file)
