"""Every file found, by drive. Parts meet by frame id, never by their position in a folder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..channels.lasers import HDL64E, LaserTable
from ..geometry.camera import Matrix, Rig
from ..geometry.pixels import KITTI_UNITS_PER_METRE
from .layout import FrameFiles, Layout
from .options import SourceOptions

# A frame exists once one of these does. Other parts, such as calibration, only serve frames.
_OWN_PARTS = ("image", "depth", "target", "scan")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


@dataclass
class Drive:
    layout: type[Layout]
    collection: str
    name: str
    lasers: LaserTable
    subset: str | None = None
    units_per_metre: float = KITTI_UNITS_PER_METRE
    intrinsics: tuple[float, ...] | None = None
    obstacle: str | None = None
    placements: dict[tuple[str, int], tuple[Rig, Matrix]] = field(default_factory=dict)
    # Keyed by part and camera; the camera is None where a part serves them all.
    numbered: dict[tuple[str, str | None], dict[int, str]] = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)
    roots: set[Path] = field(default_factory=set)  # Its folders that have been searched.
    repeats: Counter[str] = field(default_factory=Counter)
    # For each repeated part, a winner and a loser.
    rivals: dict[str, tuple[str, str]] = field(default_factory=dict)

    def add(self, part: str, camera: str | None, paths: dict[int, str]) -> None:
        """The first source to hold a part wins."""
        held = self.numbered.setdefault((part, camera), {})
        for number, path in paths.items():
            if held.setdefault(number, path) != path and part in _OWN_PARTS:
                self.repeats[part] += 1
                self.rivals.setdefault(part, (held[number], path))

    def frames(self) -> Iterator[FrameFiles]:
        cameras = sorted({camera for (_, camera), paths in self.numbered.items() if camera and paths})
        for camera in cameras or sorted({camera for camera, _ in self.placements}) or self.layout.cameras:
            parts = {part: paths for (part, own), paths in self.numbered.items() if own in (camera, None)}
            for number in sorted(set().union(*(parts.get(part, ()) for part in _OWN_PARTS))):
                files = {part: paths[number] for part, paths in parts.items() if number in paths}
                yield FrameFiles(
                    layout=self.layout,
                    collection=self.collection,
                    drive=self.name,
                    camera=camera,
                    number=number,
                    subset=self.subset,
                    files=self.shared | files,
                    lasers=self.lasers,
                    units_per_metre=self.units_per_metre,
                    intrinsics=self.intrinsics,
                    placement=self.placements.get((camera, number)),
                    obstacle=self.obstacle,
                )


class Catalogue:
    def __init__(self, options: SourceOptions) -> None:
        self.options = options
        self.drives: dict[tuple[str, str], Drive] = {}
        # KITTI's calibration folders, which also serve drives found elsewhere.
        self.days: dict[str, Path] = {}
        self.passed_over: list[str] = []  # Folders that couldn't be used, each with its cause.
        self._visited: set[Path] = set()

    def drive(self, layout: type[Layout], collection: str, name: str) -> Drive:
        if (collection, name) not in self.drives:
            self.drives[collection, name] = Drive(layout, collection, name, self.options.lasers or HDL64E)
        return self.drives[collection, name]

    @property
    def repeats(self) -> dict[str, int]:
        return dict(sum((drive.repeats for drive in self.drives.values()), Counter[str]()))

    def describe_repeats(self) -> list[str]:
        rivals = {part: pair for drive in self.drives.values() for part, pair in drive.rivals.items()}
        return [
            f"{count:,} {part} files were found twice. The first source wins, and within one the first folder: "
            f"{rivals[part][0]} was used, not {rivals[part][1]}."
            for part, count in self.repeats.items()
        ]

    def is_first_visit(self, folder: Path) -> bool:
        first = folder.resolve() not in self._visited
        self._visited.add(folder.resolve())
        return first

    def frames(self) -> Iterator[FrameFiles]:
        for _, drive in sorted(self.drives.items()):
            drive.layout.complete(drive, self)
            yield from drive.frames()
