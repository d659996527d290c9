"""Whole scans, straight from their recordings and in each dataset's own layout."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..formats.pcd import encode_pcd
from ..recordings.cast_sensor import CAST_SENSOR
from ..recordings.folders import IMAGE_SUFFIXES, Folder
from ..recordings.recording import Recording
from ..variants import Variant
from .cast_scans import CastScans, sensor_places
from .selected_scans import ExportedScan, ScanFormat, selected_scans
from .tallies import settle_tallies, tally_place
from .trees import Finish, Job
from .writing import Tree, Writer


def scan_jobs(
    recordings: Sequence[Recording],
    companions: dict[str, Path],
    cast_companions: dict[str, Path],
    variants: Sequence[Variant],
    form: ScanFormat,
) -> tuple[list[Job], Finish]:
    # Several LiDARs' returns may lie in one file.
    sharing: dict[tuple[int, object, str], list[Recording]] = {}
    for recording in recordings:
        for number, source in sorted(recording.scans.items()):
            sharing.setdefault((number, source, recording.scan_place(number)), []).append(recording)
    replaced = list(dict.fromkeys(map(_main_lidar, sharing.values())))
    casting = CastScans(replaced, [variant for variant in variants if variant.is_cast])

    def finish(trees: list[Tree], skipped: dict[str, str]) -> list[str]:
        for tree in trees:
            if tree.variant.is_cast:
                casting.write_mount(tree)
                settle_tallies(tree, recordings)
        return []

    return [
        *(
            Job(f"{lidars[0].drive}/{number:010d}", partial(_write_scan, lidars, number, casting, form))
            for (number, _, _), lidars in sharing.items()
        ),
        *(Job(None, partial(_carry, name, source)) for name, source in companions.items()),
        *(
            Job(None, partial(_carry, name, source, cast_only=True))
            for name, source in cast_companions.items()
        ),
    ], finish


def companion_files(
    recordings: Sequence[Recording], sources: Sequence[Path], images: bool
) -> dict[str, Path]:
    """By their place in the export: the recordings' calibration, poses, boxes and images."""
    found: dict[str, Path] = {}
    for recording in recordings:
        if recording.cast_sensor:
            for place, number in sensor_places(recording).items():
                found[place] = Path(recording.scans[number]).parent.with_name(CAST_SENSOR)
        for place, path in recording.companions(sources):
            if images or not Path(place).name.lower().startswith("image_"):
                for name, file in _files(place, path):
                    if (
                        images
                        or not name.lower().endswith(IMAGE_SUFFIXES)
                        or name.startswith(recording.map_folders)
                    ):
                        found.setdefault(name, file)
    return found


def cast_companion_files(recordings: Sequence[Recording], images: bool) -> dict[str, Path]:
    """By their place: the files that only a cast variant's folder gets."""
    return {
        place: path
        for recording in recordings
        for place, path in recording.cast_companions()
        if images or not place.lower().endswith(IMAGE_SUFFIXES)
    }


def _files(place: str, path: Path, depth: int = 2) -> Iterator[tuple[str, Path]]:
    if path.is_file():
        yield place, path
    elif depth and path.is_dir():
        folder = Folder.at(path)
        yield from ((f"{place}/{name}", path / name) for name in sorted(folder.files))
        for name in folder.folders:
            yield from _files(f"{place}/{name}", path / name, depth - 1)


def _carry(name: str, source: Path, writer: Writer, cast_only: bool = False) -> None:
    for tree in writer.lacking(name):
        if cast_only and not tree.variant.is_cast:
            continue
        if name.lower().endswith(IMAGE_SUFFIXES):
            writer.link(tree, name, source.resolve())
        else:
            # So that editing a label in the export can't change the source's.
            writer.copy(tree, name, source)


def _main_lidar(lidars: Sequence[Recording]) -> Recording:
    """The one whose scene a cast sensor scans. That sensor takes the place of all that share the file."""
    return max(lidars, key=lambda lidar: lidar.is_main_lidar)


def _write_scan(
    lidars: Sequence[Recording], number: int, casting: CastScans, form: ScanFormat, writer: Writer
) -> None:
    name = lidars[0].scan_place(number)
    if form.pcd:
        name = re.sub(r"(\.pcd)?\.\w+$", ".pcd", name, flags=re.IGNORECASE)
    selected = [tree for tree in writer.lacking(name) if not tree.variant.is_cast]
    cast = [
        tree
        for tree in writer.trees
        if tree.variant.is_cast and not tree.earlier >= {name, tally_place(name)}
    ]
    # Whatever can fail comes first, so that a skipped frame leaves no file.
    scans: list[ExportedScan] = []
    if selected:
        scans += selected_scans(lidars, number, [tree.variant for tree in selected], form)
    if cast:
        scans += casting.scans(_main_lidar(lidars), number, [tree.variant for tree in cast], form)
    for tree, (file, label_files, tally) in zip([*selected, *cast], scans, strict=True):
        # A PCD file's own format would state the source's viewpoint again.
        as_pcd = form.pcd or (tree.variant.is_cast and name.lower().endswith(".pcd"))
        parts = encode_pcd(file.rows, file.viewpoint) if as_pcd else file.encode(file.rows)
        for place, content in label_files.items():
            writer.write(tree, place, content)
        if tally:
            writer.write(tree, tally_place(name), json.dumps(tally).encode())
        writer.write(tree, name, *parts)
