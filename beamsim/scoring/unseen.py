"""Whether a network has met a variant in training."""

import math
from collections.abc import Collection

import numpy as np

from ..channels.lasers import LaserTable
from ..variants import Variant, parse_variant
from ..variants.made_up import ANCHOR_SHARES, DROP_PERCENTAGES, POWERS, RANDOM, RANGES, STEPS, widest_spacing

_POWERS = np.array([1, *np.linspace(*POWERS, 301)])[:, None]


def is_unseen(variant: str, trained: Collection[str], lasers: LaserTable) -> bool:
    if variant in trained:
        return False
    return not (RANDOM in trained and _random_can_draw(parse_variant(variant), lasers))


def _random_can_draw(variant: Variant, lasers: LaserTable) -> bool:
    """Whether `random_variant` can keep the same returns, under whatever name, give or take a laser."""
    if variant.is_cast:
        return False
    if variant.window or variant.protocol or variant.dropout >= DROP_PERCENTAGES[1] / 100:
        return False
    if not (variant.max_range == math.inf or RANGES[0] <= variant.max_range < RANGES[1]):
        return False
    if not (variant.step == 0 or STEPS[0] <= variant.step <= STEPS[1]):
        return False
    channels, total = np.array(variant.channels(lasers)), len(lasers)
    lowest, highest = (share * total for share in ANCHOR_SHARES)
    anchors = np.flatnonzero((channels >= int(lowest)) & (channels < highest))
    return any(_spreads_from(anchor, channels, widest_spacing(total)) for anchor in anchors.tolist())


def _spreads_from(anchor: int, channels: np.ndarray, widest: float) -> bool:
    """Whether some spacing and power put the k-th channel from the anchor `spacing * k**power` away from it."""
    places = np.delete(np.abs(np.arange(len(channels)) - anchor), anchor) ** _POWERS
    offsets = np.delete(np.abs(channels - channels[anchor]), anchor)
    least = ((offsets - 0.99) / places).max(axis=1, initial=1)
    most = ((offsets + 0.99) / places).min(axis=1, initial=widest)
    return bool((least <= most).any())
