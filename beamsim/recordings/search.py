"""Searching folders for every dataset that beamsim knows."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ..frames.record import DEMO_FOLDER, EXPORT_RECORD, safe_name
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike, as_paths
from . import datasets  # noqa: F401 (defining them makes them known)
from .folders import Folder
from .options import SourceOptions
from .recording import DATASETS, Recording

_MAX_DEPTH = 200


class Found(NamedTuple):
    sources: list[Path]
    recordings: list[Recording]
    passed_over: list[str]  # What couldn't be used, each with its cause.

    @property
    def repeats(self) -> dict[str, int]:
        """Files that were passed over because an earlier source had them, by part."""
        return dict(sum((recording.repeats for recording in self.recordings), Counter[str]()))

    def describe_repeats(self) -> list[str]:
        examples = {part: pair for each in self.recordings for part, pair in each.repeat_examples.items()}
        return [
            f"{count:,} {part} files were found twice. The first source wins, and within one the first folder: "
            f"{examples[part][0]} was used, not {examples[part][1]}."
            for part, count in self.repeats.items()
        ]


def open_recordings(sources: PathLike | Sequence[PathLike] | None = None, **options: Any) -> list[Recording]:
    """The recordings that `build` finds in `sources`, in the order of their ids.

    Args:
        sources: folders or files; None means `KITTI_ROOT`, else the current folder.
        depth_unit: of a plain folder's PNGs: "mm", "cm", "m", "kitti", or the units in a metre.
        intrinsics: for recordings that have none: 3x3, (fx, fy, cx, cy), or a camera's calibration file.
        lasers: a sensor's name, its maker's file, or a table from `calibrate`. By default they are found.
        columns: the floats for each point of a `.bin` scan.
        lidar, camera: which to use where there are several: a topic or a name.

    >>> recording = beamsim.open_recordings("demo-drives")[0]
    >>> recording.drive, recording.numbers
    ('synthetic/2011_09_26_drive_9001_sync', [0, 1, 2])
    """
    found = search(source_paths(sources), SourceOptions.of(**options))
    return [recording for recording in found.recordings if recording.numbers]


def source_paths(sources: PathLike | Sequence[PathLike] | None) -> list[Path]:
    """The given folders and files, else `KITTI_ROOT`, else the current folder."""
    paths = as_paths(sources) or as_paths(os.environ.get("KITTI_ROOT") or ".")
    origin = "" if sources else " (from KITTI_ROOT)"
    for path in paths:
        if not path.exists():
            raise BeamsimError(
                f"{path}{origin}: no such folder or file. Check the path, or try `beamsim build --demo`."
            )
    return paths


def search(sources: list[Path], options: SourceOptions) -> Found:
    """What the sources hold. Each must hold something, so that a mistyped one can't go unnoticed."""
    claimed: dict[type[Recording], list[Folder]] = defaultdict(list)
    passed_over: list[str] = []
    for source in sources:
        root = Path(os.path.abspath(source))  # noqa: PTH100 (unlike resolve, it keeps links)
        folders = (
            _walk(root, root, (), passed_over)
            if root.is_dir()
            else [Folder(root.parent, [root.name], [], [], root)]
        )
        if not (claims := _claims(list(folders))):
            raise _nothing_found([source], passed_over)
        for dataset, folder in claims:
            claimed[dataset].append(folder)
    recordings: dict[str, Recording] = {}
    for dataset, its_folders in claimed.items():
        for recording in dataset.open(its_folders, options):
            if recording.unmet_need and not recording.numbers:
                passed_over.append(recording.unmet_need)
                continue
            if options.camera.wanted and not recording.is_named_by_user:  # A user's own go by topic or file.
                recording.keep_cameras(options.camera.among(recording.cameras, recording.path))
            if recording.cast_sensor:
                recording.forward = recording.cast_sensor.forward
            recording.name = unused_name(recording, recordings)
            recordings[recording.drive] = recording
    ignored = options.lidar.remarks() + options.camera.remarks()
    if not any(recording.numbers for recording in recordings.values()):
        raise _nothing_found(sources, passed_over)
    in_order = sorted(recordings.values(), key=lambda each: (each.collection, each.name))
    return Found(sources, in_order, list(dict.fromkeys(passed_over + ignored)))


def unused_name(recording: Recording, drives: Collection[str]) -> str:
    """Two folders of one name are two drives: the later gets its parents' names too."""
    name = recording.name
    parents = (parent.name for parent in recording.path.parents if parent.name not in recording.name)
    numbers = count(2)
    while (
        f"{recording.collection}/{name}" in drives
    ):  # A name that is cut to length loses its parents' again.
        parent = next(parents, None)
        name = safe_name(f"{parent}_{name}" if parent else f"{recording.name}_{next(numbers)}")
    return name


def _claims(folders: list[Folder]) -> list[tuple[type[Recording], Folder]]:
    claims, unclaimed = [], []
    for folder in folders:
        # A link may hide the names that a dataset is known by, or supply them.
        spellings = [
            folder._replace(path=path) for path in dict.fromkeys([folder.path, folder.path.resolve()])
        ]
        for dataset in sorted(DATASETS.values(), key=lambda dataset: not dataset.shares_folders):
            if not dataset.is_fallback and (own := next(filter(dataset.claims, spellings), None)):
                claims.append((dataset, own))
                if not dataset.shares_folders:
                    break
        else:
            unclaimed.append(spellings)
    is_beside_dataset = any(not dataset.is_named_by_user for dataset, _ in claims)
    for dataset in filter(lambda dataset: dataset.is_fallback, DATASETS.values()):
        for spellings in unclaimed:
            if own := next(filter(dataset.claims, spellings), None):
                claims.append((dataset, own._replace(is_beside_dataset=is_beside_dataset)))
    return claims


def _nothing_found(sources: Sequence[Path], passed_over: list[str]) -> BeamsimError:
    if passed_over:
        return BeamsimError(passed_over[-1])
    known = "".join(dict.fromkeys(f"\n  - {dataset.description}" for dataset in DATASETS.values()))
    return BeamsimError(
        f"No scans or sparse depth maps in {', '.join(str(source.absolute()) for source in sources)}. "
        f"Looked for:{known}\nUnpack archives, and name the dataset's folder or set KITTI_ROOT. "
        "To try beamsim without data, run `beamsim build --demo`."
    )


def _walk(path: Path, source: Path, above: tuple[Path, ...], passed_over: list[str]) -> Iterator[Folder]:
    real = path.resolve()
    if any(ancestor.is_relative_to(real) for ancestor in above):
        return  # A link that leads back up.
    if path.is_symlink() and (source / EXPORT_RECORD).exists() and source.resolve() in real.parents:
        return  # An export's second name for one of its folders.
    if len(above) > _MAX_DEPTH:
        raise BeamsimError(
            f"{source}: its folders are more than {_MAX_DEPTH} deep. Name one nearer to the data."
        )
    try:
        folder = Folder.at(path, source)
    except OSError as error:
        passed_over.append(f"{path}: {error.strerror}. Check its permissions.")
        return
    passed_over += [
        f"{path / name}: a link that leads nowhere. Mount its target." for name in folder.broken_links
    ]
    yield folder
    for name in folder.folders:
        # Synthetic drives and thinned exports join a build only when they are named.
        if name != DEMO_FOLDER and not os.path.exists(path / name / EXPORT_RECORD):  # noqa: PTH110 (never raises)
            yield from _walk(path / name, source, (*above, real), passed_over)
