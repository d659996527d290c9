"""Sensors by name, and how any other is spelled out."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..channels.beam_files import read_beam_file
from ..channels.lasers import MAX_LASERS, LaserTable, known_sensors
from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike

MAX_RAYS = 4_000_000  # In one frame: over ten times the densest sensor's.


class Firings(NamedTuple):
    """One frame's, sorted by channel. Each is (N,)."""

    azimuths: NDArray[Any]  # Degrees to the left.
    elevations: NDArray[Any]
    channels: NDArray[Any]


class Sensor(NamedTuple):
    title: str
    angles: tuple[float, ...]  # Of the beams, rising, in degrees above the horizon.
    step: float = 0.0  # Degrees between a beam's firings; 0 keeps the source's.
    max_range: float = math.inf
    # The rest matters to casting alone.
    min_range: float = 0.0
    width: float = 360.0  # Degrees of horizontal field of view, centred ahead.
    heights: tuple[float, ...] = ()  # Of each beam's origin above the sensor's, in metres, if they differ.
    half_rate: tuple[int, ...] = ()  # The beams that fire at every second step only.
    # For a sensor whose beams hold no fixed angle: a frame's firings, given its number. `angles` are their means.
    pattern: Callable[[int], Firings] | None = None

    @property
    def columns(self) -> int:
        """How often a beam fires in one frame."""
        return max(round(self.width / self.step), 1)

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


# The sensors with a step, at 10 turns a second, and a range. Shards store these names: never change an entry.
SENSORS = {
    "vlp16": Sensor("Velodyne VLP-16", evenly(-15, 15, 16), 0.2, 100),
    "hdl32e": Sensor("Velodyne HDL-32E", evenly(-30.67, 10.67, 32), 0.166, 100),
    "vlp32c": Sensor("Velodyne VLP-32C", known_sensors()["vlp32c"].lasers.elevations, 0.2, 200),
    "os1-32": Sensor("Ouster OS1-32", evenly(-22.5, 22.5, 32), 360 / 1024, 120),
    "os1-64": Sensor("Ouster OS1-64", evenly(-22.5, 22.5, 64), 360 / 1024, 120),
    "xt32": Sensor("Hesai PandarXT-32", evenly(-16, 15, 32), 0.18, 120),
    "line4": Sensor("4-line automotive scanner", evenly(-2.4, 0, 4), 0.25, 150),
    "line1": Sensor("1-line scanner", (0.0,), 0.25, 80),
}


def built_in_sensors() -> dict[str, Sensor]:
    """`SENSORS`, and the beams of every other sensor whose scans are recognised."""
    known = {name: Sensor(lasers.name, lasers.elevations) for name, (lasers, _) in known_sensors().items()}
    return known | SENSORS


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
