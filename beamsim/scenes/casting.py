"""Casting rays into a scene: the frame's own sweep first, and its neighbours for what that didn't see."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry.camera import MAX_DEPTH
from ..plumbing.errors import BeamsimError
from .bundles import Bundle, Rays, bundles_of
from .hitting import hit
from .neighbours import neighbours_hits
from .surface import saw_empty

if TYPE_CHECKING:
    from .scene import Scene

RETURNED = 0
EMPTY = 1  # The source looked along the ray, and nothing came back within reach.
UNOBSERVED = 2  # The ray went where the source never looked.

f32 = np.float32


class Hits(NamedTuple):
    """What became of each of N rays."""

    ranges: NDArray[np.float32]  # Metres; NaN without a return.
    outcomes: NDArray[np.uint8]  # RETURNED, EMPTY or UNOBSERVED.
    numbers: NDArray[np.int32]  # The frame of the nearest real return; -1 without a return.
    indices: NDArray[np.int32]  # That return's row in its frame's sweep.


def trace(scene: "Scene", origins: ArrayLike, directions: ArrayLike, max_range: float) -> Hits:
    if not max_range >= 0:
        raise BeamsimError(f"{max_range} is no range. Give the metres that a ray reaches.")
    rays, reach = _checked_rays(origins, directions), f32(min(max_range, MAX_DEPTH))
    hits = _without_returns(rays.directions.shape[1])
    is_ray = (abs(rays.origins) < MAX_DEPTH).all(axis=0) & np.isfinite(rays.directions.sum(axis=0))
    if scene.sweeps:
        for bundle in bundles_of(rays, np.flatnonzero(is_ray)):
            which = bundle.which.astype(np.intp)
            part = _trace_bundle(scene, bundle, reach)
            hits.ranges[which], hits.outcomes[which] = part.ranges, part.outcomes
            hits.numbers[which], hits.indices[which] = part.numbers, part.indices
    return hits


def _without_returns(count: int) -> Hits:
    numbers = np.full(count, -1, np.int32)
    return Hits(np.full(count, np.nan, f32), np.full(count, UNOBSERVED, np.uint8), numbers, numbers.copy())


def _trace_bundle(scene: "Scene", bundle: Bundle, reach: np.float32) -> Hits:
    ranges, outcomes, numbers, indices = hits = _without_returns(len(bundle.which))
    # Rays go on past `reach`, so that a shorter one changes no nearer return.
    ends = np.full(len(ranges), MAX_DEPTH, f32)
    if own := scene.own:
        points = indices.copy()
        hit(bundle, own.returns.surface, scene.cells[own.number], own.to_scene, ends, points)
        np.copyto(numbers, own.number, where=points >= 0)
        np.copyto(indices, own.returns.rows_of(points), where=points >= 0, casting="same_kind")
    if found := neighbours_hits(scene, bundle, ends):
        ends[found.rays], numbers[found.rays], indices[found.rays] = (
            found.ranges,
            found.numbers,
            found.indices,
        )

    is_too_far = ends > reach
    is_return = (numbers >= 0) & ~is_too_far
    np.copyto(ranges, ends, where=is_return)
    np.copyto(outcomes, RETURNED, where=is_return)
    np.copyto(outcomes, EMPTY, where=(numbers >= 0) & is_too_far)
    # A ray that met nothing is known to be empty only if it ends in a place that the source saw to be so.
    missed, nearest = np.flatnonzero((numbers < 0) & (ends >= reach)), scene.sweeps[0]
    far_ends = bundle.points(missed, np.full(len(missed), reach))
    outcomes[missed[saw_empty(nearest.returns.surface, far_ends, nearest.from_scene)]] = EMPTY
    numbers[is_too_far] = indices[is_too_far] = -1
    return hits


def _checked_rays(origins: ArrayLike, directions: ArrayLike) -> Rays:
    starts, ways = np.asarray(origins, f32), np.asarray(directions, f32)
    if ways.ndim != 2 or ways.shape[1] != 3 or starts.shape not in ((3,), (1, 3), ways.shape):
        raise BeamsimError(
            f"Rays have origins of shape {starts.shape} and directions of shape {ways.shape}. "
            "Give (N, 3) directions, and (N, 3) origins or one for all."
        )
    across = np.array(ways.T, order="C")
    with np.errstate(all="ignore"):  # A direction of no length becomes NaN, and gets no return.
        across /= np.sqrt(np.einsum("ij,ij->j", across, across))
    return Rays(np.array(starts.reshape(-1, 3).T, order="C"), across)
