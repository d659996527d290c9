"""One deskewed sweep in its own frame, with the forms that scenes ask of it. The scenes of a drive share these."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Points
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError
from ..sweeps.sweep import Sweep
from .grid import Grid, Spacing, grid_of, spacing_of
from .range_image import RangeImage, range_image


@dataclass(eq=False, repr=False)
class Deskewed:
    sweep: Sweep  # As recorded.
    xyz: Points  # (3, N), without the firings that hit nothing.
    rows: NDArray[np.intp] | None  # Each point's row in `sweep`; None if no row was dropped.

    @cached
    def spacing(self) -> Spacing:
        return spacing_of(self.xyz, self.sweep.lasers)

    @cached
    def grid(self) -> Grid:
        return grid_of(self.xyz, self.spacing)

    @cached
    def image(self) -> RangeImage:
        try:
            lasers, channels = self.sweep.labels("laser")
        except BeamsimError:
            return range_image(self.xyz, *_slices(self.xyz))
        if self.rows is not None:
            channels = channels[self.rows]
        eye_height = (min(lasers.heights) + max(lasers.heights)) / 2
        sines = np.sin(np.radians(lasers.elevations))
        return range_image(self.xyz, channels, sines, eye_height, _firing(self.xyz, channels))

    @cached
    def step(self) -> float:
        """The usual degrees between two firings of one laser."""
        try:
            return float(np.degrees(_firing(self.sweep.xyz, self.sweep.channels)))
        except BeamsimError:
            return float(np.degrees(self.spacing.firings))

    def rows_of(self, points: NDArray[Any]) -> NDArray[Any]:
        return points if self.rows is None else self.rows[points]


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
