"""The rays that a cast variant fires in one frame, in the sensor's own frame: x ahead, y left and z up."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.scans import take_rows
from .patterns import Firings
from .sensors import Sensor
from .thinning import Keep, hashes, keep_by_chance, keep_channels, keep_window
from .variant import Variant


class Rays(NamedTuple):
    """Sorted by channel."""

    directions: NDArray[np.float32]  # (N, 3) of unit length.
    channels: NDArray[np.int16]
    azimuths: NDArray[np.float32]  # Degrees to the left.

    def only(self, keep: Keep) -> "Rays":
        return self if keep.all() else Rays(*(take_rows(values, keep) for values in self))

    def lots(self, number: int) -> NDArray[np.uint32]:
        """A hash of each ray and the frame's number, so that a ray's luck depends on no other ray."""
        frames = np.full(len(self.channels), number % 2**31, np.int32)
        return hashes(self.channels.astype(np.int32), self.azimuths.view(np.int32), frames)


def rays_of(variant: Variant, sensor: Sensor, number: int) -> Rays:
    """Those of `sensor`'s rays in frame `number` that the variant's channels, window and dropout leave."""
    rays = _along(sensor.pattern(number)) if sensor.pattern else _grid(sensor)
    is_kept = np.zeros(len(sensor.angles) + 1, bool)
    is_kept[variant.own_channels(len(sensor.angles))] = variant.max_range > 0
    keep = keep_channels(is_kept, rays.channels)
    if variant.window:
        keep_window(rays.azimuths, *variant.window, keep)
    if variant.dropout:
        keep_by_chance(rays.lots(number), variant.seed, variant.dropout, keep)
    return rays.only(keep)


def range_errors(variant: Variant, rays: Rays, number: int) -> NDArray[np.float32]:
    """(N,) metres, normally distributed: Box and Muller's transform of two more hashes of each ray."""
    lots = rays.lots(number).view(np.int32)
    seeds = np.full_like(lots, variant.seed)
    first, second = (
        (hashes(lots, seeds, np.full_like(lots, draw)).astype(np.float32) + 0.5) / 2**32 for draw in (1, 2)
    )
    return variant.noise * np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second)


@lru_cache(maxsize=8)
def _grid(sensor: Sensor) -> Rays:
    """Each beam fires at every multiple of the step within the sensor's width."""
    places = np.arange(sensor.columns) - sensor.columns // 2
    fires = np.ones((len(sensor.angles), sensor.columns), bool)
    fires[list(sensor.half_rate)] = places % 2 == 0
    channels, columns = np.nonzero(fires)
    return _along(Firings(places[columns] * sensor.step, np.array(sensor.angles)[channels], channels))


def _along(firings: Firings) -> Rays:
    azimuths, elevations = np.radians(firings[:2], dtype=np.float32)
    level = np.cos(elevations)
    directions = np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])
    return Rays(directions, firings.channels.astype(np.int16), firings.azimuths.astype(np.float32))
