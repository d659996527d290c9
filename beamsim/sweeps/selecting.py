"""The one place that applies a variant to a sweep: first its channels, then single returns."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import KITTI_UNITS_PER_METRE
from ..geometry.scans import check_metres, typical_distance
from ..variants import Variant
from ..variants.thinning import (
    Keep,
    hashes,
    keep_by_chance,
    keep_channels,
    keep_one_per_step,
    keep_window,
    keep_within,
)

if TYPE_CHECKING:
    from .sweep import Sweep

_ANY_RANGE = 1e18  # Still rules out NaN, infinity and the origin, which are no returns.


def kept_by(variant: Variant, sweep: "Sweep", method: str) -> Keep:
    """(N,) whether each return passes every term. No term sees another's result, so their order is moot."""
    variant.check_selects()
    if variant.max_range == 0 or not (len(sweep) or sweep.labelling_error):
        return np.zeros(len(sweep), bool)
    if variant.needs_channels:
        table, channels = sweep.labels(method)
        keep = keep_channels(variant.channel_mask(table), channels)
        if sweep.view and sweep.lasers and not keep.any():
            variant.check_in_view(method, sweep.lasers)
        if variant.step:
            keep_one_per_step(sweep.azimuths, sweep.forward, channels, variant.step, keep)
    else:
        keep = np.ones(len(sweep), bool)
    if variant.max_range < math.inf:
        check_metres(typical_distance(sweep.points), variant.max_range)
        keep_within(sweep.xyz, variant.max_range, keep)
    elif not (sweep.view or variant.needs_channels):
        keep_within(sweep.xyz, _ANY_RANGE, keep)
    if variant.protocol:
        variant.protocol(sweep, keep)
    if variant.window:
        right, left = variant.window
        keep_window(sweep.azimuths, right + sweep.forward, left + sweep.forward, keep)
    if variant.dropout:
        keep_by_chance(lots_of(sweep), variant.seed, variant.dropout, keep)
    return keep


def lots_of(sweep: "Sweep") -> NDArray[np.uint32]:
    """A hash of each return's own values, so that its luck depends on no other return."""
    if not sweep.view:
        return hashes(*sweep.xyz.view(np.int32))
    # Counted from the principal point and in KITTI's units, so that neither a crop nor the dtype matters.
    (rows, columns, metres), (cx, cy) = sweep.pixels, sweep.view.intrinsics[:2, 2].tolist()
    return hashes(
        np.subtract(rows, math.floor(cy), dtype=np.int32),
        np.subtract(columns, math.floor(cx), dtype=np.int32),
        np.rint(np.minimum(metres, 1e6) * np.float32(KITTI_UNITS_PER_METRE)).astype(np.int32),
    )
