"""Sensors by name, and how any other is spelled out."""

import math
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ..channels.beam_files import read_beam_file
from ..channels.lasers import MAX_LASERS, LaserTable, shipped
from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike
from .patterns import PATTERNS, Firings

_CATALOGUE = "known_sensors.json"
MAX_RAYS = 4_000_000  # In one frame: over ten times the densest sensor's.


class Sensor(NamedTuple):
    title: str
    angles: tuple[float, ...]  # Of the beams, rising, in degrees above the horizon.
    step: float = 0.0  # Degrees between a beam's firings; 0 keeps the source's.
    max_range: float = math.inf
    min_range: float = 0.0
    width: float = 360.0  # Degrees of horizontal field of view, centred ahead.
    heights: tuple[float, ...] = ()  # Of each beam's origin above the sensor's, in metres, if they differ.
    half_rate: tuple[int, ...] = ()  # The beams that fire at every second step only.
    # For a sensor whose beams hold no fixed angle: a frame's firings, given its number. `angles` are their means.
    pattern: Callable[[int], Firings] | None = None
    # What selecting real returns takes from it: the beams, step and range; the beams alone; or nothing at all.
    selection: Literal["all", "beams", "none"] = "all"
    beams_source: str = ""  # Where the angles come from,
    figures_source: str = ""  # and the step and ranges.

    @property
    def columns(self) -> int:
        """How often a beam fires in one frame."""
        return max(round(self.width / self.step), 1)

    @property
    def ray_count(self) -> int:
        """In one frame; 0 if it has no step of its own."""
        if self.pattern:
            return len(self.pattern(0).channels)
        if not self.step:
            return 0
        return len(self.angles) * self.columns - len(self.half_rate) * (self.columns // 2)

    @property
    def vertical_view(self) -> tuple[float, float]:
        """The lowest and the highest angle."""
        angles = self.pattern(0).elevations if self.pattern else self.angles
        return float(np.min(angles)), float(np.max(angles))

    @property
    def lasers(self) -> LaserTable:
        """Its beams as a table. That takes two or more distinct angles, so a lone beam gets one that never fires."""
        angles = np.clip(self.angles, -89.9, 89.9)
        if len(angles) == 1:
            angles = np.append(angles, min(angles[0] + 1, 89.99))
        if not np.diff(angles).all():
            angles += np.arange(len(angles)) * 1e-6
        return LaserTable(self.title, tuple(angles.tolist()), self.heights or (0.0,) * len(angles))


def evenly(low: float, high: float, count: int) -> tuple[float, ...]:
    return tuple(np.linspace(low, high, count).tolist())


@cache
def built_in_sensors() -> dict[str, Sensor]:
    """Those of `known_sensors.json`. Shards store these names, so what an entry selects must never change."""
    return {name: _built_in(entry) for name, entry in shipped(_CATALOGUE).items()}


def sensor_named(text: str) -> str | None:
    """The built-in sensor that `text` means, with or without its maker, and however it is hyphenated."""
    return _spellings().get(_bare(text))


def similar_sensors(text: str) -> list[str]:
    close = get_close_matches(_bare(text[:80]), _spellings(), n=6, cutoff=0.7)
    return list(dict.fromkeys(_spellings()[spelling] for spelling in close))[:3]


def _built_in(entry: dict[str, Any]) -> Sensor:
    table = shipped(entry["table"]) if "table" in entry else entry
    angles = evenly(*entry["even"]) if "even" in entry else tuple(map(float, table["elevations"]))
    min_range, max_range = entry.get("ranges", (0, math.inf))
    lowest, highest = entry.get("full_rate", (0, len(angles)))
    is_nominal = "even" in entry and "elevations" in entry  # The elevations serve to recognise a real unit.
    return Sensor(
        f"{entry.get('maker', '')} {entry['name']}".strip(),
        angles,
        entry.get("step", 0.0),
        max_range,
        min_range,
        entry.get("width", 360.0),
        tuple(table.get("heights", ())),
        tuple(beam for beam in range(len(angles)) if not lowest <= beam <= highest),
        PATTERNS[entry["pattern"]] if "pattern" in entry else None,
        entry.get("selection", "all"),
        "evenly spaced over the nominal field of view" if is_nominal else entry["source"],
        entry.get("figures", ""),
    )


@cache
def _spellings() -> dict[str, str]:
    return {
        _bare(maker + spelling): name
        for name, entry in shipped(_CATALOGUE).items()
        for spelling in (name, entry["name"], *entry.get("aliases", ()))
        for maker in ("", entry.get("maker", ""))
    }


def _bare(text: str) -> str:
    return re.sub(r"[-_ ]", "", text.lower())


def read_sensor(path: PathLike) -> Sensor:
    file = read_beam_file(path)
    with naming(path):
        return Sensor(Path(path).stem, checked_angles(file.angles), file.step)


def checked_angles(angles: Iterable[float]) -> tuple[float, ...]:
    """Rising, and to the thousandth of a degree that a name holds."""
    values = [round(angle, 3) + 0.0 for angle in angles]
    if not 1 <= len(values) <= MAX_LASERS:
        raise BeamsimError(f"A sensor takes 1 to {MAX_LASERS} beam angles, not {len(values)}.")
    for value in values:
        if not abs(value) <= 90:
            raise BeamsimError(f"{value:g} is no beam angle. Give degrees above the horizon, from -90 to 90.")
    return tuple(sorted(values))


def spelled_out(sensor: Sensor) -> str:
    """A variant's name that holds the whole sensor, so that it needs no file."""
    title = re.sub(r"[^a-z0-9_]+", "-", sensor.title.lower())[:32].strip("-")
    name = "beams" + "_".join(f"{angle:g}" for angle in sensor.angles)
    if title:
        name = f"{title}.{name}"
    return f"{name}+step{sensor.step:.7g}" if sensor.step else name
