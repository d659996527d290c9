"""A new plausible sensor for each training sample."""

import numpy as np

from ..plumbing.errors import BeamsimError

RANDOM = "random"  # The training variant that stands for these.

# What is drawn, each from its first bound to its second.
ANCHOR_SHARES = 0.55, 0.72  # of the lasers, from the lowest
POWERS = 1.1, 1.4
STEPS = 0.2, 0.7  # degrees
RANGES = 35, 100  # metres
DROP_PERCENTAGES = 2, 30


def widest_spacing(lasers: int) -> float:
    return max(lasers / 6, 1)


def random_variant(rng: np.random.Generator, lasers: int = 64) -> str:
    """The name of a made-up sensor for a source of `lasers` lasers. It leaves a forward camera something.

    Beam spacing and the vertical window always vary; resolution, range and dropout sometimes do.

    >>> name = beamsim.random_variant(np.random.default_rng(0))
    >>> bool(beamsim.open_shards("demo-shards")[0].depth(name).any())
    True
    """
    if lasers < 2:
        raise BeamsimError(f"A source has at least 2 lasers, not {lasers}.")
    # One beam is sure to meet the road ahead, and the others spread out from it.
    anchor = int(rng.uniform(*ANCHOR_SHARES) * lasers)
    spacing = float(np.exp(rng.uniform(np.log(0.8), np.log(widest_spacing(lasers)))))
    # Some sensors are even, and some thin out away from their centre.
    power = 1.0 if rng.random() < 0.7 else rng.uniform(*POWERS)
    low = 0 if rng.random() < 0.5 else rng.uniform(0.25, 1) * anchor
    high = lasers - 1 if rng.random() < 0.6 else rng.uniform(anchor, lasers - 1)
    steps = np.arange(-lasers, lasers + 1)
    beams = anchor + np.rint(np.sign(steps) * np.abs(steps) ** power * max(spacing, 1)).astype(int)
    channels = beams[(beams >= low) & (beams <= high)]

    runs = np.split(channels, np.flatnonzero(np.diff(channels) > 1) + 1)
    terms = ["ch" + ".".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)]
    if rng.random() < 0.4:
        terms.append(f"step{rng.uniform(*STEPS):.2f}")
    if rng.random() < 0.3:
        terms.append(f"range{rng.integers(*RANGES)}")
    if rng.random() < 0.3:
        terms.append(f"drop{rng.integers(*DROP_PERCENTAGES)}+seed{rng.integers(10**6)}")
    return "+".join(terms)
