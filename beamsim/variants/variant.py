"""What a variant keeps: first channels, then single returns. A cast variant keeps them of a sensor's own rays."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..channels.lasers import HDL64E, LaserTable
from ..channels.paper import PAPER_BINS, check_paper_applies
from ..plumbing.errors import BeamsimError
from .channel_sets import surviving_channels
from .matching import Beam, is_denser_than_source, match_beams
from .mount import Mount
from .protocols import Protocol
from .sensors import MAX_RAYS, Sensor

ChannelRule = Callable[[int], list[int]]  # The kept channels, given the number of lasers.


def channel_table(method: str, lasers: LaserTable) -> LaserTable:
    """The angle of each channel under `method`."""
    if method == "laser":
        return lasers
    check_paper_applies(lasers)
    return PAPER_BINS


@dataclass(frozen=True, eq=False)
class Variant:
    """A return is kept if every term of the name keeps it. Angles are in degrees, and lengths in metres.

    It selects among a source's real returns, or, if it `is_cast`, fires a sensor's own rays from its `mount`.
    """

    name: str  # Canonical, and complete: it refers to no file.
    label: str  # The name, shortened if need be, for a folder or an array.
    title: str  # For people: every term, but no list of beams. Two variants may share one.
    rules: tuple[ChannelRule, ...] = ()
    sensor: Sensor | None = None
    pitch: float = 0.0
    dead: int = 0
    max_range: float = math.inf
    step: float = 0.0
    window: tuple[float, float] | None = None
    dropout: float = 0.0  # A share, from 0 to 1.
    seed: int = 0
    protocol: Protocol | None = None
    is_cast: bool = False
    mount: Mount = Mount()  # noqa: RUF009 (it is immutable)
    noise: float = 0.0  # The standard deviation of a cast range.

    @cached_property
    def needs_channels(self) -> bool:
        """Whether it selects by the source's channels."""
        by_channel = bool(self.rules or self.sensor or self.dead or self.step)
        return by_channel and self.max_range > 0 and not self.is_cast

    def check_selects(self) -> None:
        """Refuse a variant that no choice among real returns can give."""
        if self.is_cast:
            raise BeamsimError(
                f"Variant '{self.label}' casts new rays into a scene, and this only selects among real returns. "
                + _way_to_cast(self.label)
            )
        if self.sensor and self.sensor.selection == "none":
            raise BeamsimError(
                f"Variant '{self.label}' can't be selected from real returns, since its beams hold no fixed "
                f"angle. {_way_to_cast(f'{self.label}+cast')}"
            )

    def cast_sensor(self, lasers: LaserTable | None, step: float) -> Sensor:
        """The sensor that fires, at its step. What the name leaves open is the source's, `lasers` and `step`."""
        if self.sensor:
            sensor = self.sensor
        elif lasers:
            sensor = Sensor(lasers.name, lasers.elevations, heights=lasers.heights)
        else:
            raise BeamsimError(
                f"Variant '{self.label}' casts the source's own lasers, which are unknown. "
                f"Name a sensor, as in 'xt32+{self.label}'."
            )
        if sensor.pattern:
            return sensor
        sensor = sensor._replace(step=self.step or step)
        if (count := sensor.ray_count) > MAX_RAYS:
            raise BeamsimError(
                f"Variant '{self.label}' fires {count:,} rays a frame, past the limit of {MAX_RAYS:,}. "
                "Use a larger step, or fewer beams."
            )
        return sensor

    def own_channels(self, total: int) -> list[int]:
        """Those that the rules and `dead` leave of `total` channels."""
        return _kept_channels(self, set(range(total)), total)

    def beams(self, lasers: LaserTable = HDL64E) -> list[Beam]:
        """The sensor's beams as mounted, lowest first, each with the laser that stands in for it."""
        angles = self.sensor.angles if self.sensor else ()
        return match_beams([angle + self.pitch for angle in angles], lasers.elevations)

    def channels(self, lasers: LaserTable | int = HDL64E) -> list[int]:
        """The kept channels, lowest first. A number of lasers serves any variant but a sensor.

        A cast sensor's are its own, and not the source's.
        """
        if self.is_cast:
            source = lasers if isinstance(lasers, int) else len(lasers)
            return self.own_channels(len(self.sensor.angles) if self.sensor else source)
        if isinstance(lasers, LaserTable) or lasers == len(HDL64E):
            return np.flatnonzero(self.channel_mask(HDL64E if isinstance(lasers, int) else lasers)).tolist()
        if self.sensor:
            raise BeamsimError(f"Variant '{self.label}' is matched by angle. Pass the source's laser table.")
        return self.own_channels(lasers)

    def channel_mask(self, lasers: LaserTable) -> NDArray[np.bool_]:
        """Whether each channel is kept. One more entry, False, serves the label -1."""
        return _channel_mask(self, lasers)

    def definition(self, method: str, sensors: Iterable[LaserTable]) -> dict[str, Any]:
        """Its channels on each LiDAR, and its range, as JSON. Refuses a LiDAR that can't give it."""
        if self.is_cast:
            method = "laser"
        elif not self.needs_channels:
            sensors = ()
        return {
            "channels": {lasers.key: self.channels(channel_table(method, lasers)) for lasers in sensors},
            "max_range": self.max_range if self.max_range < math.inf else None,
        }

    def check_in_view(self, method: str, lasers: LaserTable) -> None:
        if not self.needs_channels:
            return
        table, lowest_in_view = channel_table(method, lasers), lasers.lowest_in_view
        if self.channels(table)[-1] < lowest_in_view:
            total = len(table)
            raise BeamsimError(
                f"Variant '{self.label}' leaves the camera nothing: it sees channels {lowest_in_view}-{total - 1} "
                f"only. Name channels in view instead, such as 'ch{total * 57 // 64}' or 'fov8'."
            )


@lru_cache(maxsize=1024)
def _channel_mask(variant: Variant, lasers: LaserTable) -> NDArray[np.bool_]:
    variant.check_selects()
    offered = set(range(len(lasers)))
    if variant.sensor:
        beams = variant.beams(lasers)
        offered = {beam.channel for beam in beams if beam.channel is not None}
        if not offered:
            raise BeamsimError(
                f"Variant '{variant.label}' has no beam between {lasers.elevations[0]:+.1f} and "
                f"{lasers.elevations[-1]:+.1f} degrees, where the source has lasers. Tilt it, as in '+pitch-5'."
            )
        if is_denser_than_source(beams):
            inside = sum(not beam.outside for beam in beams)
            raise BeamsimError(
                f"Variant '{variant.label}' is denser than its source, the {lasers.name}: only {len(offered)} of "
                f"its {inside} beams in the source's field of view get a laser of their own, so it would stand "
                f"for the source and not for this sensor. {_way_to_cast(f'{variant.label}+cast')}"
            )
    mask = np.zeros(len(lasers) + 1, bool)
    mask[_kept_channels(variant, offered, len(lasers))] = True
    return mask


def _way_to_cast(name: str) -> str:
    return f"Build or export the variant '{name}', or call recording.scene(number).scan('{name}')."


def _kept_channels(variant: Variant, offered: set[int], total: int) -> list[int]:
    kept = sorted(offered.intersection(*(rule(total) for rule in variant.rules)))
    if len(kept) <= variant.dead:
        raise BeamsimError(f"Variant '{variant.label}' keeps no channel. Use 'none' for no depth.")
    return surviving_channels(kept, variant.dead, variant.seed) if variant.dead else kept
