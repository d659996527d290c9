"""What the neighbouring sweeps add to a cast: surfaces that the frame's own sweep didn't see, and that stood still."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import MAX_DEPTH, Points
from .bundles import Bundle
from .consensus import Agreed, Opinions, agreed
from .grid import BEHIND, IN_FRONT, UNSEEN, compare
from .hitting import hit
from .surface import saw_empty

if TYPE_CHECKING:
    from .scene import PlacedSweep, Scene

Metres = NDArray[np.float32]

# A hit is of another surface than one behind it if it is nearer by this much.
_APART_METRES, _APART_SHARE = np.float32(0.2), np.float32(0.02)
_WITNESSES = 4


def neighbours_hits(scene: "Scene", bundle: Bundle, own_ends: Metres) -> Agreed | None:
    """For the rays that meet something before `own_ends`, which is MAX_DEPTH where the own sweep has no hit."""
    others = [sweep for sweep in scene.sweeps if sweep is not scene.own]
    if not others:
        return None
    found = agreed(_opinions(scene, bundle, own_ends), scene.number)
    if not scene.own:
        return found
    # What one sweep alone saw, and another saw through, was moving. It is elsewhere at the frame's moment.
    lone, stands = np.flatnonzero(found.support < 2), np.ones(len(found.rays), bool)
    points = bundle.points(found.rays[lone], found.ranges[lone])
    for witness in others[:_WITNESSES]:
        stands[lone[compare(witness.returns.grid, points, witness.from_scene) == IN_FRONT]] = False
    return Agreed._make(values[stands] for values in found)


def _opinions(scene: "Scene", bundle: Bundle, own_ends: Metres) -> Opinions:
    """Each neighbour's first hits in front of the own sweep's, but for those at places that the own sweep saw."""
    limits, own, found, count = _in_front_of(own_ends), scene.own, [], 0
    ends, last_ranges = np.empty_like(limits), np.zeros_like(limits)
    points, latest = np.empty(len(limits), np.int32), np.full(len(limits), -1, np.int32)
    for sweep in scene.sweeps:
        if sweep is own or sweep.number not in scene.cells:
            continue
        ends[:], points[:] = limits, -1
        hit(bundle, sweep.returns.surface, scene.cells[sweep.number], sweep.to_scene, ends, points)
        met = np.flatnonzero(points >= 0)
        if own:
            met = met[_is_news(own, bundle.points(met, ends[met]), own_ends[met] == MAX_DEPTH)]
            # Once two neighbours agree, the others are asked only about what lies in front.
            settled = met[abs(ends[met] - last_ranges[met]) < _APART_METRES]
            limits[settled], last_ranges[met] = _in_front_of(ends[settled]), ends[met]
        indices = sweep.returns.rows_of(points[met]).astype(np.int32, copy=False)
        found.append((latest[met], ends[met], np.full(len(met), sweep.number, np.int32), indices))
        latest[met] = np.arange(count, count + len(met), dtype=np.int32)
        count += len(met)
    return Opinions(latest, *map(np.concatenate, zip(*found, strict=True)))


def _is_news(own: "PlacedSweep", points: Points, has_no_hit: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether the own sweep leaves room for a surface at each of (3, N) points."""
    verdicts = compare(own.returns.grid, points, own.from_scene)
    is_news = (verdicts == UNSEEN) | (has_no_hit & (verdicts != IN_FRONT))
    # Where a laser met something that sent nothing back, such as a black car, there is no seeing through.
    behind = np.flatnonzero(verdicts == BEHIND)
    is_news[behind] = ~saw_empty(own.returns.surface, points.take(behind, axis=1), own.from_scene)
    return is_news


def _in_front_of(ends: Metres) -> Metres:
    return ends * (1 - _APART_SHARE) - _APART_METRES
