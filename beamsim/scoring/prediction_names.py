"""What a frame's prediction is called, and which frame a file's name stands for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..frames.drives import dataset_of
from ..frames.record import FrameRecord
from ..frames.selection import Selection
from ..plumbing.errors import BeamsimError, option
from ..recordings.datasets.kitti_loaders import without_link

FORMATS = ("png", "npy", "kitti")
PREVIEWS = "previews"
BESIDE_DEPTH = ".preview.png", ".uncertainty.png", ".uncertainty.npy"
# Ours, and those that KITTI's devkit makes inside the folder that it scores.
_PICTURE_FOLDERS = {PREVIEWS, "errors_img", "depth_orig", "depth_ipol"}
_DEVKIT_COPIES, _DEVKIT_REPORTS = "image_0", "errors_out"
_FOLDER_IN_NAME = re.compile(r"_(velodyne_raw|image)(?=_[0-9]{10}_[^/]+$)")


def is_submitted(record: FrameRecord) -> bool:
    """Whether it is of a benchmark's anonymous test set."""
    return dataset_of(record.drive).subset == "test"


def official_name(record: FrameRecord) -> str:
    """As in KITTI's test set, or else its selection. The devkit pairs files in sorted order, so it is the truth's."""
    if is_submitted(record):
        return f"{record.number:010d}"
    return f"{record.drive.partition('/')[2]}_groundtruth_depth_{record.number:010d}_{record.camera}"


def prediction_paths(record: FrameRecord, format: str) -> tuple[str, str, str]:
    """The depth map's, the preview's and the uncertainty map's, within a variant's folder."""
    if format == "kitti":
        name = f"{record.subset or 'other'}/{official_name(record)}.png"
        return name, f"{PREVIEWS}/{name}", f"{PREVIEWS}/{name.removesuffix('.png')}.uncertainty.png"
    return file_names(record.id, format)


def file_names(stem: str, format: str) -> tuple[str, str, str]:
    return f"{stem}.{format}", f"{stem}.preview.png", f"{stem}.uncertainty.{format}"


def depth_files(folder: Path) -> Iterator[Path]:
    """The PNG and .npy files at any depth, without previews, uncertainty maps and hidden files."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link may lead back up.
            folders.clear()
            continue
        seen.add(real)
        skipped = _PICTURE_FOLDERS | {_DEVKIT_COPIES} if _DEVKIT_REPORTS in folders else _PICTURE_FOLDERS
        folders[:] = sorted(name for name in folders if name not in skipped and not name.startswith("."))
        for name in sorted(names):
            lower = name.lower()
            if lower.endswith((".png", ".npy")) and not lower.endswith(BESIDE_DEPTH) and name[0] != ".":
                yield Path(parent, name)


class FrameNames:
    """Pairs files with frames. A file's path within its folder must be the end of one of a frame's names."""

    def __init__(self, frames: Selection) -> None:
        self.shards, self.chosen = frames.shards, {record.id for record in frames.records}
        self.by_ending: dict[str, set[str]] = defaultdict(set)
        for id, name in _names(frames.shards.records):
            for ending in _endings(name):
                self.by_ending[ending].add(id)

    def pair(self, folder: Path) -> dict[str, Path]:
        """Each file of the folder, by its frame's id."""
        files: dict[str, Path] = {}
        above = folder.resolve().as_posix()
        for file in depth_files(folder):
            # Other people's loaders reach an export's files through links, and may name their outputs alike.
            inside = without_link(file.relative_to(folder).as_posix().rpartition(".")[0])
            id = self._frame_of(file, above, inside)
            if files.setdefault(id, file) != file:
                raise BeamsimError(f"{files[id]} and {file} are both of the frame {id}. Keep one.")
        return files

    def _frame_of(self, file: Path, above: str, inside: str) -> str:
        # The folders above may tell the drive and the camera, so the longest ending decides.
        for ending in _endings(f"{above}/{inside}"):
            if len(ending) >= len(inside) and (ids := self.by_ending.get(ending)):
                first, *others = sorted(ids & self.chosen or ids)
                if others and first in self.chosen:
                    raise BeamsimError(
                        f"{file} could be of {first} or of {others[0]}. Say which frames the folder holds, "
                        f"with {option('subset')}, {option('drive')} or {option('camera')}."
                    )
                return first
        raise BeamsimError(
            f"{file} is named after no frame of {self.shards.path}. Remove it, or name it like "
            f"{min(self.chosen)}{file.suffix}."
        )


def _names(records: Sequence[FrameRecord]) -> Iterator[tuple[str, str]]:
    datasets = {drive: dataset_of(drive) for drive in {record.drive for record in records}}
    layouts = {dataset: dataset.depth_layout(records) for dataset in set(datasets.values())}
    for record in records:
        exported = layouts[datasets[record.drive]](record)
        for name in (record.id, prediction_paths(record, "kitti")[0].removesuffix(".png")):
            yield record.id, name
        for part in ("depth", "target", "image"):
            yield record.id, exported[part]


def _endings(name: str) -> Iterator[str]:
    """Longest first. The selection's three names for a frame count as one."""
    name = _FOLDER_IN_NAME.sub("_groundtruth_depth", name)
    while name:
        yield name
        name = name.partition("/")[2]
