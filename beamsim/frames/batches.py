"""Drawing a batch of depth maps, each under its own variant, from tables of returns that were labelled earlier."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..channels.lasers import LaserTable
from ..plumbing.errors import BeamsimError
from ..plumbing.jit import kernel
from ..shards.frame import Frame
from ..sweeps.selecting import lots_of
from ..variants import Variant
from ..variants.thinning import keep_by_chance, keep_one_per_step, keep_window, keep_within
from ..variants.variant import channel_table
from .selection import Selection

# The rows of a table of returns. It is int32, and those from METRES on hold the bits of float32.
CHANNEL, PIXEL, LOT, METRES, AZIMUTH, X, Y, Z = range(8)
_MAX_REMEMBERED = 100_000
_DRAWABLE = {
    "name",
    "label",
    "title",
    "rules",
    "sensor",
    "pitch",
    "dead",
    "max_range",
    "step",
    "window",
    "dropout",
    "seed",
}

Lidar = tuple[LaserTable, float]  # Its lasers, and the vehicle's heading in its frame.
Terms = tuple[NDArray[np.bool_], NDArray[np.float64]]


class BatchFilter:
    """Applies variants to a whole batch at once. `reslan_models.RandomVariants` is built on it.

    It turns each frame's returns into a table, and each variant into the numbers that select from such tables.
    """

    def __init__(self, frames: Selection, method: str) -> None:
        self.method, self.length, self._shards = method, 1, frames.shards
        self.lidars: dict[str, Lidar] = {}  # By drive.
        for shard, place in map(frames.shards.locate, frames.indices):
            drive = shard.records[place].drive
            if not shard.lasers:
                raise BeamsimError(
                    f"{drive}: its LiDAR's lasers are unknown, so its pixels have no channels."
                )
            self.lidars[drive] = shard.lasers, float(shard.table["forward"][place])
            self.length = max(self.length, shard.return_count(place))
        self._width = max((len(lasers) for lasers, _ in self.lidars.values()), default=0)
        distinct = list(dict.fromkeys(self.lidars.values()))
        self._lidar_numbers = {drive: distinct.index(lidar) for drive, lidar in self.lidars.items()}
        self._terms: dict[tuple[int, str], Terms] = {}

    def table(self, frame: Frame, pixels: NDArray[Any]) -> NDArray[np.int32]:
        """(8, length): all that variants ask of each return, sorted by channel. Every frame's is padded alike.

        `pixels` (N,) are their flat indices in the map to draw. Those of -1 aren't drawn, but still take a firing.
        """
        sweep, channels = frame.returns, frame.channels(method=self.method)
        floats = [row.view(np.int32) for row in (sweep.pixels.metres, sweep.azimuths, *sweep.xyz)]
        order = np.argsort(channels, kind="stable")
        table = np.zeros((Z + 1, self.length), np.int32)
        table[CHANNEL], table[PIXEL] = self._width, -1
        for row, values in zip(
            table, (channels, pixels, lots_of(sweep).view(np.int32), *floats), strict=True
        ):
            row[: len(order)] = values.take(order)
        return table

    def terms(self, drives: Sequence[str], variants: Sequence[str]) -> Terms:
        """For B samples: whether each channel is kept, with a last False for the padding; and (B, 7) of range,
        step, heading, the window's right and left edges, dropout and seed."""
        channels, numbers = zip(*map(self._remembered_terms, drives, variants), strict=True)
        return np.array(channels), np.array(numbers)

    def draw(self, tables: NDArray[np.int32], terms: Terms, depth: NDArray[np.float32]) -> None:
        """Fill `depth` (B, pixels) from B tables. Of the returns that are kept, the nearest wins a pixel."""
        _draw(tables, *terms, depth)

    def _remembered_terms(self, drive: str, variant: str) -> Terms:
        if drive not in self.lidars:
            raise BeamsimError(f"{drive} is none of the dataset's drives. Use the batch's own dataset.")
        if (key := (self._lidar_numbers[drive], variant)) not in self._terms:
            if len(self._terms) > _MAX_REMEMBERED:  # A caller may name a new variant for every sample.
                self._terms.clear()
            self._terms[key] = self._terms_of(self._shards.variant(variant, self.method), *self.lidars[drive])
        return self._terms[key]

    def _terms_of(self, variant: Variant, lasers: LaserTable, forward: float) -> Terms:
        if variant.is_cast:
            raise BeamsimError(
                f"Variant '{variant.label}' has returns of its own, so it can't be drawn from the recorded ones. "
                "Give it to the dataset as one of its variants."
            )
        if any(
            getattr(variant, field.name) != field.default
            for field in fields(variant)
            if field.name not in _DRAWABLE
        ):
            raise BeamsimError(
                f"Variant '{variant.label}' is worked out from the whole frame, so it can't be drawn on a batch. "
                "Give it to the dataset as one of its variants."
            )
        variant.check_in_view(self.method, lasers)
        table, kept = channel_table(self.method, lasers), np.zeros(self._width + 1, bool)
        kept[: len(table)] = (
            variant.channel_mask(table)[:-1] if variant.needs_channels else variant.max_range > 0
        )
        right, left = (edge + forward for edge in variant.window or (-math.inf, math.inf))
        return kept, np.array(
            [variant.max_range, variant.step, forward, right, left, variant.dropout, variant.seed]
        )


@kernel
def _draw(
    tables: NDArray[np.int32], channels: NDArray[np.bool_], terms: NDArray[np.float64], depth: NDArray[Any]
) -> None:
    for sample in range(len(tables)):
        table, floats, drawn = tables[sample], tables[sample].view(np.float32), depth[sample]
        max_range, step, forward, right, left, dropout, seed = terms[sample]
        drawn.fill(0)
        for channel in np.flatnonzero(channels[sample]):  # The others' returns are never read.
            start = np.searchsorted(table[CHANNEL], channel)
            end = np.searchsorted(table[CHANNEL], channel + 1)
            keep = np.ones(end - start, np.bool_)
            if step:
                keep_one_per_step(floats[AZIMUTH, start:end], forward, table[CHANNEL, start:end], step, keep)
            if max_range < math.inf:
                x, y, z = floats[X, start:end], floats[Y, start:end], floats[Z, start:end]
                keep_within((x, y, z), max_range, keep)  # type: ignore[arg-type]
            if left < math.inf:
                keep_window(floats[AZIMUTH, start:end], right, left, keep)
            if dropout:
                keep_by_chance(table[LOT, start:end].view(np.uint32), int(seed), dropout, keep)
            pixels, metres = table[PIXEL, start:end], floats[METRES, start:end]
            for i in range(len(keep)):
                pixel = np.uint32(pixels[i])  # Unsigned, -1 is past the end.
                if keep[i] and pixel < len(drawn):
                    held = drawn[pixel]
                    drawn[pixel] = metres[i] if held == 0 else min(held, metres[i])
