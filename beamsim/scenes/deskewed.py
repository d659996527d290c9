"""One deskewed sweep in its own frame, with the forms that scenes ask of it. The scenes of a drive share these."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Points
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError
from ..sweeps.sweep import Sweep
from .grid import Grid, Spacing, grid_of, spacing_of
from .surface import Surface, surface_of

T = TypeVar("T")

_STREET_METRES = 8.0  # The median range.
_VEHICLE_REACH_METRES, _VEHICLE_HALF_WIDTH_METRES = 3.2, 1.6
_SILENT_SHARE = 0.02  # Of the returns of a laser below it, and of one above.
_LOWEST_SKY_DEGREES = -2.0


@dataclass(eq=False, repr=False)
class Deskewed:
    sweep: Sweep  # As recorded.
    xyz: Points  # (3, N), without the firings that hit nothing.
    rows: NDArray[np.intp] | None  # Each point's row in `sweep`; None if no row was dropped.
    _remembered: dict[Any, Any] = field(default_factory=dict)

    @cached
    def spacing(self) -> Spacing:
        return spacing_of(self.xyz, self.sweep.lasers)

    @cached
    def grid(self) -> Grid:
        return grid_of(self.xyz, self.spacing)

    @cached
    def surface(self) -> Surface:
        try:
            lasers, channels = self.sweep.labels("laser")
        except BeamsimError:
            return surface_of(self.xyz, *_slices(self.xyz))
        if self.rows is not None:
            channels = channels[self.rows]
        elevations = np.array(lasers.elevations)
        looked = _lasers_that_looked(channels, elevations, is_view=bool(self.sweep.view))
        if not looked.all():
            row_of = np.append(np.where(looked, np.cumsum(looked) - 1, -1), -1).astype(np.int16)
            channels = row_of.take(channels)
        sines = np.sin(np.radians(elevations[looked]))
        eye_height = (min(lasers.heights) + max(lasers.heights)) / 2
        return surface_of(self.xyz, channels, sines, eye_height, _firing(self.xyz, channels))

    @cached
    def vehicle(self) -> NDArray[np.float32]:
        """For each column of the range image, the nearness beyond which a return may be of the vehicle itself."""
        heading, (cosines, sines) = np.radians(self.sweep.forward), self.surface.headings
        sideways = abs(sines * np.cos(heading) - cosines * np.sin(heading))
        nearness = np.maximum(1 / _VEHICLE_REACH_METRES, sideways / _VEHICLE_HALF_WIDTH_METRES)
        return (nearness / self.scale).astype(np.float32)

    @cached
    def scale(self) -> float:
        """1 in a street, and less where things are nearer, as in a room. Lengths that suit a street shrink by it."""
        sample = self.xyz[:, :: self.xyz.shape[1] // 2000 + 1]
        return min(float(np.median(np.linalg.norm(sample, axis=0))) / _STREET_METRES, 1) if sample.size else 1

    @cached
    def step(self) -> float:
        """The usual degrees between two firings of one laser."""
        try:
            return float(np.degrees(_firing(self.sweep.xyz, self.sweep.channels)))
        except BeamsimError:
            return float(np.degrees(self.spacing.firings))

    def once(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(self, *arguments)`, remembered for the next scenes."""
        if (key := (make, *arguments)) not in self._remembered:
            self._remembered[key] = make(self, *arguments)
        return self._remembered[key]

    def rows_of(self, points: NDArray[Any]) -> NDArray[Any]:
        """The rows in `sweep` of some of `xyz`. A negative number stands for no point, and gets any row."""
        return points if self.rows is None or not len(self.rows) else self.rows.take(points, mode="clip")


def _lasers_that_looked(channels: NDArray[Any], elevations: NDArray[Any], is_view: bool) -> NDArray[np.bool_]:
    """A laser that is dead, or was filtered out of the recording, says nothing of what lay in its direction."""
    counts = np.bincount(channels[::7].astype(np.intp) + 1, minlength=len(elevations) + 1)[1:]
    most_below, most_above = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
    is_silent = counts < _SILENT_SHARE * np.minimum(most_below, most_above)
    # The top lasers may have seen the sky: unless they point down, or passed above a picture, or others are missing.
    is_above_all = np.arange(len(elevations)) > channels.max(initial=-1)
    if is_view or is_silent.any() or (elevations[is_above_all] < _LOWEST_SKY_DEGREES).any():
        is_silent |= is_above_all
    return ~is_silent if np.count_nonzero(~is_silent) >= 2 else np.arange(len(elevations)) < 2


def _firing(points: Points, channels: NDArray[Any]) -> float:
    """The usual radians between two returns of one laser, on a few of the fullest lasers."""
    counts = np.bincount(channels[::8].astype(np.intp) + 1, minlength=2)[1:]
    steps = [np.empty(0)]
    for channel in np.argsort(counts)[-3:]:
        x, y = points[:2].compress(channels == channel, axis=1)
        steps.append(np.diff(np.sort(np.arctan2(y, x))))
    apart = np.concatenate(steps)
    apart = apart[apart > np.radians(0.02)]  # Two echoes of one firing share a direction.
    if not len(apart):
        return float(np.radians(1))
    return float(np.clip(apart[apart < 1.7 * np.median(apart)].mean(), np.radians(0.04), np.radians(2)))


def _slices(points: Points) -> tuple[NDArray[Any], NDArray[np.float64], float, float]:
    """Rows for a sweep that has no lasers, such as a Livox's or a depth camera's: square cells of a few returns."""
    x, y, z = points
    sines = z / np.sqrt(x * x + y * y + z * z)
    low, high = float(sines.min(initial=0)), float(sines.max(initial=0)) + 1e-3
    coarse = np.radians(3)
    covered = np.count_nonzero(
        np.histogram2d(np.arctan2(y, x), sines, (120, 38), ((-np.pi, np.pi), (-1, 1)))[0]
    )
    size = float(np.clip(coarse * np.sqrt(2 * covered / max(len(x), 1)), np.radians(0.15), np.radians(2)))
    count = max(int((high - low) / size) + 1, 2)
    return ((sines - low) / size).astype(np.int16), low + (np.arange(count) + 0.5) * size, 0.0, size
