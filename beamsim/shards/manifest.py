"""`manifest.json`: the settings of a set of shards, and what each one holds."""

import json
import zlib
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..channels.lasers import LaserTable
from ..plumbing.errors import BeamsimError
from ..plumbing.files import read_bytes, write_file
from ..variants import parse_variant
from .format import check_version, format_version

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Settings:
    variants: tuple[str, ...]
    method: str
    image_size: tuple[int, int] | None
    images: bool
    units_per_metre: float | None = None  # These three are what the user stated about the sources.
    intrinsics: tuple[float, ...] | None = None
    lasers: str | None = None
    fuse: bool = field(default=False, repr=False)  # Fingerprints hash the repr, and older ones must hold.

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
        }
        return cls(**values)

    @cached_property
    def cast_variants(self) -> dict[int, str]:
        """By their place among `variants`."""
        return {place: name for place, name in enumerate(self.variants) if parse_variant(name).is_cast}


@dataclass(frozen=True)
class Problem:
    """Frames that were skipped (`kind` "missing" or "damaged"), or built without something ("incomplete")."""

    kind: str
    cause: str
    frames: list[str]


@dataclass
class Entry:
    """One shard: consecutive frames of one camera on one drive."""

    key: str  # collection/drive/camera/first number
    fingerprint: str  # Of the settings and the source files.
    file: str = ""  # Empty if every frame was skipped.
    lasers: str = ""  # The key of its table; empty if its scans showed none.
    counts: dict[str, int] = field(default_factory=dict)  # frames, images, returns, and each kind of target
    kept: dict[str, int] = field(default_factory=dict)  # Returns in each built variant.
    # Hex bit sets: the frames built with each source part.
    parts: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    size: int = 0
    crc32: int = 0
    rays: dict[str, list[int]] = field(default_factory=dict)  # The `RayCounts` of each cast variant.

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        if not self.rays:
            del fields["rays"]  # Readers of format 2 refuse a key that they don't know.
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Entry":
        entry = cls(**fields)
        entry.problems = [Problem(**problem) for problem in fields["problems"]]
        if entry.file and (Path(entry.file).name != entry.file or not entry.file.endswith(".h5")):
            raise ValueError(f"{entry.file!r} is not a shard's name")
        return entry

    @property
    def frames(self) -> int:
        return self.counts.get("frames", 0)

    @property
    def damage(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.kind == "damaged"]


@dataclass
class Manifest:
    settings: Settings
    complete: bool = False
    sources: list[str] = field(default_factory=list)
    lasers: dict[str, LaserTable] = field(default_factory=dict)
    # Of the built variants, for readers without beamsim.
    definitions: dict[str, Any] = field(default_factory=dict)
    shards: list[Entry] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # On the sources: folders passed over, splits.
    # With these, the command that built it can be given again. The options are None if they weren't recorded.
    splits: list[str] = field(default_factory=list)
    source_options: dict[str, Any] | None = None

    def total(self, table: str) -> Counter[str]:
        """The sum over shards of `counts` or `kept`."""
        total: Counter[str] = Counter()
        for entry in self.shards:
            total.update(getattr(entry, table))
        return total

    @property
    def lasers_found(self) -> list[LaserTable]:
        """The tables that labelled some frame. A depth camera's shards hold one too, which fitted none."""
        used = {entry.lasers for entry in self.shards if entry.file and entry.counts.get("with_lasers")}
        return [table for key, table in self.lasers.items() if key in used]

    @property
    def problems(self) -> list[Problem]:
        return merged([problem for entry in self.shards for problem in entry.problems])

    def write(self, folder: Path) -> None:
        fields = {"format": "beamsim-shards", "format_version": format_version(self.settings.cast_variants)}
        fields |= asdict(replace(self, shards=[])) | {"shards": [entry.as_json() for entry in self.shards]}
        write_file(folder / MANIFEST, json.dumps(fields | {"crc32": _checksum(fields)}, indent=1) + "\n")

    @classmethod
    def read_complete(cls, folder: Path) -> "Manifest":
        if not (manifest := cls.read(folder)).complete:
            raise BeamsimError(
                f"{folder}: the build hasn't finished. Run the same `beamsim build` again to carry on."
            )
        return manifest

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise BeamsimError(f"{folder}: no shards here (no {MANIFEST}). Make them with `beamsim build`.")
        data = read_bytes(path, 1 << 30)
        try:
            fields = json.loads(data)
            check_version(fields["format_version"], path)
            if fields.pop("crc32") != _checksum(fields):
                raise ValueError("its checksum is wrong")
            return cls(
                Settings.from_json(fields["settings"]),
                fields["complete"],
                fields["sources"],
                {name: LaserTable.from_json(table) for name, table in fields["lasers"].items()},
                fields["definitions"],
                [Entry.from_json(entry) for entry in fields["shards"]],
                fields["remarks"],
                fields.get("splits", []),
                fields.get("source_options"),
            )
        except BeamsimError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise BeamsimError(
                f"{path}: damaged, or not beamsim's ({error}). If it is, delete it and run the same build again."
            ) from error


def _checksum(fields: dict[str, Any]) -> int:
    """Of the contents, so that a change of indentation or line ends is no damage."""
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())


def merged(problems: list[Problem]) -> list[Problem]:
    """One problem for each cause."""
    frames: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        frames.setdefault((problem.kind, problem.cause), []).extend(problem.frames)
    return [Problem(kind, cause, ids) for (kind, cause), ids in frames.items()]
