"""The targets on which sensors can be compared.

A source supplies no beam past its own top and bottom lasers. The targets near such an edge look unobserved,
where the real sensor would have bracketed them, and they are far enough away to decide an RMSE.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..shards.frame import Frame
from ..variants import Variant
from .nearest_return import without_nearest

MAX_MARGIN = 2.0  # degrees. Else a coarse sensor would be excused the wide gaps that it does cover.
_GRID = np.mgrid[0:1:9j, 0:1:9j, 1:2].reshape(3, -1)  # Over the picture, as shares of its width and height.
_beams = lru_cache(maxsize=256)(Variant.beams)  # Every frame of a LiDAR has the same.


@dataclass(frozen=True, order=True)
class Edge:
    """Targets past the source's laser `channel` are left out, since the source lacks beams of `variant` there."""

    side: str  # "above" or "below"
    degrees: float  # that laser's elevation
    channel: int
    variant: str


def shared_edges(frame: Frame, variants: Iterable[Variant], method: str) -> list[Edge]:
    """The innermost edge of any of the variants, on each side that has one."""
    edges = sorted(edge for variant in variants for edge in _edges(frame, variant, method))
    above, below = ([edge for edge in edges if edge.side == side] for side in ("above", "below"))
    return above[:1] + below[-1:]


def within_edges(frame: Frame, edges: list[Edge], method: str, targets: np.ndarray) -> np.ndarray:
    """Those of the (H, W) mask `targets` that lie past no edge. The frame is at its source's resolution.

    A target belongs to the laser of the nearest return, which holds under any method and without extrinsics.
    """
    if not edges:
        return targets
    channels, pixels = frame.returns.labels(method).channels, frame.returns.pixels
    is_past = np.zeros(len(channels), bool)
    for edge in edges:
        is_past |= channels > edge.channel if edge.side == "above" else channels < edge.channel
    known = channels >= 0
    return without_nearest(targets, pixels.rows[known], pixels.columns[known], is_past[known])


def _edges(frame: Frame, variant: Variant, method: str) -> Iterator[Edge]:
    if variant.is_cast or not variant.sensor:
        return
    table = frame.returns.labels(method).table
    elevations, beams = np.array(table.elevations), _beams(variant, table)
    lowest_in_view, highest_in_view = _elevations_in_view(frame)
    supplied = [beam for beam in beams if beam.channel is not None]
    if not supplied:
        return  # Filtering by the variant says why.
    # A beam that would pass outside the picture is no loss: the real sensor would do without it too.
    missing = [beam.angle for beam in beams if beam.outside and lowest_in_view < beam.angle < highest_in_view]

    # The last supplied beam moves by a whole gap as the sensor tilts, and the score would move with it.
    # So the edge lies one gap inside the source's, which the sensor covers at any tilt.
    if above := [angle for angle in missing if angle > supplied[-1].angle]:
        margin = min(above[0] - supplied[-1].angle, MAX_MARGIN)
        channel = _nearest(elevations, min(elevations[-1] - margin, supplied[-1].angle + supplied[-1].error))
        yield Edge("above", table.elevations[channel], channel, variant.title)
    if below := [angle for angle in missing if angle < supplied[0].angle]:
        margin = min(supplied[0].angle - below[-1], MAX_MARGIN)
        channel = _nearest(elevations, max(elevations[0] + margin, supplied[0].angle + supplied[0].error))
        yield Edge("below", table.elevations[channel], channel, variant.title)


def _nearest(elevations: np.ndarray, degrees: float) -> int:
    return int(np.abs(elevations - degrees).argmin())


def _elevations_in_view(frame: Frame) -> tuple[float, float]:
    """The lowest and the highest direction in the picture, in degrees. A camera with no extrinsics is level."""
    up = np.array([0, -1, 0]) if frame.lidar_to_camera is None else frame.lidar_to_camera[:3, 2]
    rays = np.linalg.inv(frame.intrinsics) * [*frame.size, 1] @ _GRID
    degrees = 90 - np.degrees(np.arccos(np.clip(up @ rays / np.linalg.norm(rays, axis=0), -1, 1)))
    return degrees.min(), degrees.max()
