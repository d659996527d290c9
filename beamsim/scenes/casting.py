"""Casting rays into a scene: the frame's own sweep first, and its neighbours for what that didn't see."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry.camera import MAX_DEPTH
from ..plumbing.errors import BeamsimError
from .marching import Metres, Rays, march, probe

if TYPE_CHECKING:
    from .scene import PlacedSweep, Scene

RETURNED = 0
EMPTY = 1  # The source looked along the ray, and nothing came back within reach.
UNOBSERVED = 2  # The ray went where the source never looked.

_SAME_SURFACE_METRES = 0.15


class Hits(NamedTuple):
    """What became of each of N rays."""

    ranges: Metres  # NaN without a return.
    outcomes: NDArray[np.uint8]  # RETURNED, EMPTY or UNOBSERVED.
    numbers: NDArray[np.int32]  # The frame of the nearest real return; -1 without a return.
    indices: NDArray[np.int32]  # That return's row in its frame's sweep.


def trace(scene: "Scene", origins: ArrayLike, directions: ArrayLike, max_range: float) -> Hits:
    rays = _checked_rays(origins, directions)
    count, reach = rays.directions.shape[1], np.float32(min(max_range, MAX_DEPTH))
    ends, clear = np.full(count, reach), np.zeros(count, np.float32)
    numbers, indices = np.full(count, -1, np.int32), np.full(count, -1, np.int32)
    open_rays = np.flatnonzero(
        np.isfinite(rays.origins).all(axis=0) & np.isfinite(rays.directions).all(axis=0)
    )
    for sweep in scene.sweeps:
        if not len(open_rays):
            break
        some, is_own = _taken(rays, open_rays), sweep.number == scene.number
        marched = march(
            sweep.returns.image,
            sweep.from_scene,
            some,
            clear[open_rays],
            ends[open_rays],
            sweep is scene.sweeps[0],
        )
        if is_own:
            met = np.flatnonzero(np.isfinite(marched.ends))
            ranges = marched.ends[met]
        else:
            met = np.flatnonzero(marched.points >= 0)
            ranges = _confirmed(scene, sweep, _taken(some, met), marched.ends[met])
            met, ranges = met[np.isfinite(ranges)], ranges[np.isfinite(ranges)]
        points, met = marched.points[met], open_rays[met]
        ends[met], numbers[met] = ranges, np.where(points < 0, -1, sweep.number)
        indices[met] = np.where(points < 0, -1, sweep.returns.rows_of(points))
        clear[open_rays] = marched.clear
        clear[met] = np.where(
            marched.clear[np.searchsorted(open_rays, met)] >= marched.ends[np.searchsorted(open_rays, met)],
            ends[met],
            clear[met],
        )
        open_rays = open_rays[clear[open_rays] < ends[open_rays] - _SAME_SURFACE_METRES]
    returned = (numbers >= 0) & (ends <= reach)
    outcomes = np.where(
        returned, RETURNED, np.where(clear >= reach - _SAME_SURFACE_METRES, EMPTY, UNOBSERVED)
    ).astype(np.uint8)
    return Hits(
        np.where(returned, ends, np.float32(np.nan)),
        outcomes,
        np.where(returned, numbers, -1),
        np.where(returned, indices, -1),
    )


def _confirmed(scene: "Scene", finder: "PlacedSweep", rays: Rays, ranges: Metres) -> Metres:
    """Where the sweeps together put each surface that a neighbour found; NaN for one that had moved."""
    opinions, against, vetoed = [ranges], np.zeros(len(ranges), int), np.zeros(len(ranges), bool)
    for witness in scene.sweeps[:7]:
        if witness is not finder:
            found, seen_through = probe(witness.returns.image, witness.from_scene, rays, ranges)
            opinions.append(found)
            against += seen_through
            if witness.number == scene.number:
                vetoed = seen_through
    ordered = np.sort(opinions, axis=0)
    votes, each = np.isfinite(ordered).sum(axis=0), np.arange(len(ranges))
    middle = (ordered[(votes - 1) // 2, each] + ordered[votes // 2, each]) / 2
    return np.where((votes > against) & ~vetoed, middle, np.float32(np.nan))


def _taken(rays: Rays, which: NDArray[np.intp]) -> Rays:
    return Rays(rays.origins.take(which, axis=1), rays.directions.take(which, axis=1))


def _checked_rays(origins: ArrayLike, directions: ArrayLike) -> Rays:
    starts, ways = np.asarray(origins, np.float32), np.asarray(directions, np.float32)
    if ways.ndim != 2 or ways.shape[1] != 3 or starts.shape not in ((3,), (1, 3), ways.shape):
        raise BeamsimError(
            f"Rays have origins of shape {starts.shape} and directions of shape {ways.shape}. "
            "Give (N, 3) directions, and (N, 3) origins or one for all."
        )
    across = np.ascontiguousarray(ways.T)
    with np.errstate(all="ignore"):  # A direction of no length becomes NaN, and gets no return.
        across = across / np.sqrt(np.einsum("ij,ij->j", across, across))
    return Rays(np.array(np.broadcast_to(starts, ways.shape).T, order="C"), across)
