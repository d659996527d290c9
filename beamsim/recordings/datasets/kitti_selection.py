"""The depth benchmark's cropped validation selection and its anonymous test set: intrinsics, no extrinsics."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from ...formats.text import read_intrinsics
from ...frames.record import FrameRecord
from ...geometry.camera import Rig
from ...plumbing.errors import BeamsimError
from ..export_layout import DEPTH_FOLDERS
from ..exported import DescribeExtras
from ..folders import IMAGE_SUFFIXES, Folder
from ..options import SourceOptions
from .kitti import DRIVE, KittiRecording
from .kitti_loaders import loader_extras

_PARTS = {folder: part for part, folder in DEPTH_FOLDERS.items()}
_SUFFIXES = {"depth": (".png",), "target": (".png",), "image": IMAGE_SUFFIXES, "intrinsics": (".txt",)}
_SELECTED = re.compile(rf"(?P<drive>{DRIVE})_[a-z_]+_(?P<number>[0-9]{{10}})_(?P<camera>image_0[23])")
_TEST_FOLDER = "test_depth_completion_anonymous"


class KittiSelection(KittiRecording):
    collection = "kitti-selection"
    description = f"KITTI's val_selection_cropped and {_TEST_FOLDER}"
    exports_png_only = True
    is_sequence = False
    subset = "selection"

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        return folder.name in _PARTS and any(cls._frames_in(folder))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        found: dict[str, Self] = {}
        for folder in folders:
            root = folder.path.parent
            for drive, camera, number, path in cls._frames_in(folder):
                cls.among(found, drive, root, options).add(_PARTS[folder.name], {number: path}, camera)
        return found.values()

    @classmethod
    def _frames_in(cls, folder: Folder) -> Iterator[tuple[str, str, int, str]]:
        for stem, path in folder.by_stem(_SUFFIXES[_PARTS[folder.name]]).items():
            if match := _SELECTED.fullmatch(stem):
                yield match["drive"], match["camera"], int(match["number"]), path

    def rig(self, camera: str, number: int) -> Rig:
        sources = self.sources(camera, number)
        if "intrinsics" not in sources:
            raise BeamsimError(f"{sources['depth']}: no intrinsics file for it. Add the intrinsics folder.")
        return Rig(read_intrinsics(sources["intrinsics"]), None)

    @classmethod
    def depth_extras(cls) -> DescribeExtras:
        return loader_extras

    @classmethod
    def depth_layout(cls, records: Sequence[FrameRecord]) -> Callable[[FrameRecord], dict[str, str]]:
        return lambda record: {
            part: f"depth_selection/val_selection_cropped/{folder}/{record.drive.partition('/')[2]}_"
            f"{'image' if part == 'intrinsics' else folder}_{record.number:010d}_{record.camera}"
            for part, folder in DEPTH_FOLDERS.items()
        }


class KittiTest(KittiSelection):
    collection = "kitti-test"
    subset = "test"
    target_without_truth = None

    @classmethod
    def _frames_in(cls, folder: Folder) -> Iterator[tuple[str, str, int, str]]:
        if folder.path.parent.name.lower() == _TEST_FOLDER:
            for number, path in folder.numbered(_SUFFIXES[_PARTS[folder.name]]).items():
                yield "anonymous", "image", number, path

    @classmethod
    def depth_layout(cls, records: Sequence[FrameRecord]) -> Callable[[FrameRecord], dict[str, str]]:
        return lambda record: {
            part: f"depth_selection/{_TEST_FOLDER}/{folder}/{record.number:010d}"
            for part, folder in DEPTH_FOLDERS.items()
        }
