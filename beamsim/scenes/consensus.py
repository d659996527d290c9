"""Where several sweeps put a ray's hit: the range that most of them agree on, which evens out their noise."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plumbing.jit import inlined, kernel

f32 = np.float32

_SPREAD_METRES, _SPREAD_SHARE = f32(0.16), f32(0.016)  # Two sweeps' hits on one surface are within this.
_CLEAR_MAJORITY = f32(0.6)
_MOST_SWEEPS = 64


class Opinions(NamedTuple):
    """Single sweeps' hits. Each ray's are a chain, which leads from its latest back to the sweep nearest in time."""

    latest: NDArray[np.int32]  # For each ray; -1 if it has none.
    previous: NDArray[np.int32]
    ranges: NDArray[np.float32]
    numbers: NDArray[np.int32]  # The sweep's frame.
    indices: NDArray[np.int32]  # The return's row in that sweep.


class Agreed(NamedTuple):
    rays: NDArray[np.intp]
    ranges: NDArray[np.float32]
    numbers: NDArray[np.int32]  # Of the agreeing sweep that is nearest in time.
    indices: NDArray[np.int32]
    support: NDArray[np.uint8]  # How many sweeps agree.


@inlined
def _closeness(metres: Any, centre: Any) -> Any:
    """From 1 down to 0 for a hit of another surface."""
    share = max(f32(1) - ((metres - centre) / (_SPREAD_METRES + _SPREAD_SHARE * centre)) ** 2, f32(0))
    return share * share


@kernel
def agreed(opinions: Opinions, number: int) -> Agreed:
    """For the rays that have hits. A sweep counts for less, the farther it is from frame `number`."""
    latest, previous, all_ranges, all_numbers, all_indices = opinions
    count, found = np.count_nonzero(latest >= 0), 0
    rays, ranges, support = np.empty(count, np.intp), np.empty(count, f32), np.empty(count, np.uint8)
    numbers, indices = np.empty(count, np.int32), np.empty(count, np.int32)
    places = np.empty(_MOST_SWEEPS, np.int32)
    metres, weights = np.empty(_MOST_SWEEPS, f32), np.empty(_MOST_SWEEPS, f32)
    for ray in range(len(latest)):
        at, hits, whole = latest[ray], 0, f32(0)
        while at >= 0:
            places[hits], metres[hits] = at, all_ranges[at]
            weights[hits] = f32(1) / f32(abs(all_numbers[at] - number))
            whole, hits = whole + weights[hits], hits + 1
            at = previous[at]
        if not hits:
            continue
        # Find the hit that has the most weight around it, and then settle on the mean of that cluster.
        most, best, centre = f32(0), 0, f32(0)
        for candidate in range(hits - 1, -1, -1):
            total, moment = f32(0), f32(0)
            for other in range(hits):
                weight = weights[other] * _closeness(metres[other], metres[candidate])
                total, moment = total + weight, moment + weight * metres[other]
            if total > most:
                most, best, centre = total, candidate, moment / total
            if total > _CLEAR_MAJORITY * whole:
                break
        total, moment, votes = f32(1e-9), f32(0), 0
        for other in range(hits):
            weight = weights[other] * _closeness(metres[other], centre)
            total, moment = total + weight, moment + weight * (metres[other] - centre)
            votes += weight > 0
        rays[found], ranges[found], support[found] = ray, centre + moment / total, votes
        numbers[found], indices[found] = all_numbers[places[best]], all_indices[places[best]]
        found += 1
    return Agreed(rays[:found], ranges[:found], numbers[:found], indices[:found], support[:found])
