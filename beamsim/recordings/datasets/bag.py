"""ROS 1 bags, ROS 2 bags and MCAP files. docs/bags.md says what is read from them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ...channels.lasers import LaserTable
from ...formats.pcd import encode_pcd
from ...formats.scan_files import ScanFile
from ...frames.record import safe_name
from ...geometry.camera import Rig
from ...images.encoded import Encoded
from ...plumbing.errors import BeamsimError, naming, option
from ...plumbing.extras import MissingExtraError
from ...plumbing.files import read_bytes, stamp
from ..folders import Folder, name_within, subset_of
from ..options import SourceOptions
from ..recording import Recording
from .bag_cameras import NO_CAMERA, Camera, find_cameras
from .bag_index import Index
from .bag_messages import Message, read_cloud, read_picture
from .bag_storage import library
from .bag_transforms import heading, is_vehicle, is_world

_SUFFIXES = (".bag", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_PIECE = re.compile(r"(?P<name>.*)_(?P<count>\d+)\.(db3|mcap)(\.zstd)?", re.IGNORECASE)


class Bag(Recording):
    collection = "bag"
    description = "ROS bags (*.bag, *.mcap, *.db3) with a PointCloud2 topic"
    is_named_by_user = True
    shares_folders = True

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        super().__init__(name, path, options)
        self.lidar_frame = ""
        self.placed_cameras: dict[str, Camera] = {}
        self.drive_notes: list[str] = []
        self.file_stamps: list[object] = []

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        return any(name.lower().endswith(_SUFFIXES) for name in folder.files)

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        seen: set[Path] = set()
        for folder in folders:
            for path, files in _bags_in(folder):
                if seen.issuperset(real := {file.resolve() for file in files}):
                    continue
                seen |= real
                name = name_within(path, folder.source)
                bag = cls(safe_name(name if path.is_dir() else name.removesuffix(path.suffix)), path, options)
                bag.subset = subset_of(path, folder.source)
                try:
                    bag._fill(files)
                except MissingExtraError as error:
                    bag.unmet_need = f"{path}: {error}"
                except BeamsimError as error:
                    bag.unmet_need = str(error)
                yield bag

    def _fill(self, files: list[Path]) -> None:
        library("rosbags")
        index = Index(self.path, files, self.options.lidar)
        if len(index.lidars) > 1:  # So that each can be built into the same folder of shards.
            self.name = safe_name(f"{self.name}_{index.lidar.strip('/')}")
        self.file_stamps, self.lidar_frame = [stamp(file) for file in files], index.frames[index.lidar]
        self._add_timed("scan", dict(enumerate(index.messages[index.lidar])))
        if is_world(self.lidar_frame):
            raise BeamsimError(f"{self.path}: {self._wrong_frame}")

        chains = index.transforms.chains_from(self.lidar_frame)
        self.forward, self.trajectory = heading(chains), index.transforms.trajectory(chains)
        if not self.trajectory and (unplaced := index.transforms.unplaced_odometry(chains)):
            self.drive_notes.append(
                f"no pose: tf doesn't join {self.lidar_frame} to the odometry's {unplaced[0]}"
            )

        self.placed_cameras, lacks = find_cameras(index, chains, self.options)
        for name, camera in self.placed_cameras.items():
            self._add_timed("image", camera.images, name)
        if lacks and not self.placed_cameras:
            raise BeamsimError(
                f"{self.path}: {' '.join(lacks)} For the LiDAR alone, pass {option('camera', NO_CAMERA)}."
            )
        self.drive_notes += [f"a camera was left out: {lack}" for lack in lacks]

    def _add_timed(self, part: str, messages: dict[int, Message], camera: str | None = None) -> None:
        self.add(part, messages, camera)
        self.times[camera] = {number: message.time for number, message in messages.items()}

    def stamp(self, source: Message) -> object:
        return source.topic, source.logged

    def reading(self) -> dict[str, object]:
        # Any of its files may hold tf or CameraInfo for the frames in another.
        reading = super().reading() | {"files": self.file_stamps}
        if self.options.calibration:
            reading["calibration"] = repr(self.options.calibration)
        return reading

    def notes(self, camera: str, number: int) -> list[str]:
        notes = list(self.drive_notes)
        if camera in self.placed_cameras:
            notes += self.placed_cameras[camera].notes
        moments = [None, camera] if number in self.times.get(camera, ()) else [None]
        if self.trajectory and any(self.pose(number, moment) is None for moment in moments):
            notes.append("no pose at its time, so the vehicle's motion is not corrected for")
        return notes

    def read_scan(self, number: int) -> ScanFile:
        return ScanFile(read_cloud(self.scans[number]), None, encode_pcd)

    def read_image(self, source: Message) -> Encoded:
        return read_picture(source)

    def rig(self, camera: str, number: int) -> Rig:
        if camera not in self.placed_cameras:
            return super().rig(camera, number)
        with naming(self.scans[number]):
            return self.placed_cameras[camera].rig_at(
                self.times[camera].get(number, self.times[None][number])
            )

    def own_lasers(self) -> LaserTable:
        try:
            return super().own_lasers()
        except BeamsimError as error:
            if is_vehicle(self.lidar_frame) or is_world(self.lidar_frame):
                raise BeamsimError(self._wrong_frame) from error
            raise

    @property
    def _wrong_frame(self) -> str:
        return (
            f"{self.scans[0].topic} is published in {self.lidar_frame}, not in the LiDAR's own frame, so its lasers "
            "can't be told. Record the points as the driver publishes them."
        )

    def scan_place(self, number: int) -> str:
        return f"{self.name}/scans/{number:010d}.pcd"


def _bags_in(folder: Folder) -> Iterator[tuple[Path, list[Path]]]:
    """Each bag's path and files. The pieces in a ROS 2 bag's folder are one bag, and any other file is its own."""
    names = [
        name
        for name in sorted(folder.files)
        if name.lower().endswith(_SUFFIXES) and not (name.endswith(".zstd") and name[:-5] in folder.files)
    ]
    pieces = [match for name in names if (match := _PIECE.fullmatch(name))]
    if folder.source.parent == folder.path:  # One file of it was named.
        pieces = []
    elif (listing := _listing(folder)) is not None:
        pieces = [piece for piece in pieces if f"{piece['name']}_{piece['count']}.".encode() in listing]
    else:  # A recorder that was killed leaves no metadata.yaml.
        pieces = [piece for piece in pieces if piece["name"] == folder.path.name]
    joined = [piece[0] for piece in sorted(pieces, key=lambda piece: int(piece["count"]))]
    if joined:
        yield folder.path, [folder.path / name for name in joined]
    yield from ((folder.path / name, [folder.path / name]) for name in names if name not in joined)


def _listing(folder: Folder) -> bytes | None:
    """The text in which ROS 2 names a bag's files."""
    with suppress(BeamsimError):
        if b"rosbag2_bagfile_information" in (text := read_bytes(folder.path / "metadata.yaml", 64 << 20)):
            return text
    return None
