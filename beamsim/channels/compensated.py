"""Motion-compensated scans without rings: undo the motion, and label by the file's order or by the cones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..geometry.motion import Motion, reskew
from ..geometry.scans import Scan, point_at, points_from_scan
from ..plumbing.jit import kernel
from .cones import (
    CLIMBING_STARTS,
    LEVEL_STARTS,
    MAX_DOUBTFUL,
    MIN_RETURNS,
    Channels,
    cone_misses,
    fit_motion,
    is_drivable,
    is_return,
    nearest_cones,
    spread_sample,
)
from .lasers import Cones, LaserTable

_VOTES_PER_RUN = 16
_RUN_EDGE = 2
_RIGHT, _AHEAD = 1, 2


def compensated_channels(scan: Scan, lasers: LaserTable) -> Channels | None:
    """The laser of each point, -1 for no return; None if no motion and order tell them surely."""
    turns, has_gaps = _turn_starts(scan)
    if has_gaps:
        real = is_return(scan)
        of_returns = compensated_channels(scan[real], lasers)
        if of_returns is None:
            return None
        channels = np.full(len(scan), -1, np.int16)
        channels[real] = of_returns
        return channels
    tolerance = lasers.smallest_gap / 3
    for motion in likely_motions(scan, lasers, 0.75):  # A rough one will do, since the labels are checked.
        channels = np.empty(len(scan), np.int16)
        if _follow_order(scan, np.flatnonzero(turns), motion, lasers.cones, tolerance, channels):
            return channels
        channels, sure = _label(scan, motion, lasers.cones, tolerance)
        if np.count_nonzero(~sure) <= MAX_DOUBTFUL * len(scan):
            return channels
    return None


def likely_motions(scan: Scan, lasers: LaserTable, min_share: float = 0.9) -> Iterator[Motion]:
    """The motions of a car that put most of a scan's points, all of them returns, back on the cones."""
    if len(scan) < MIN_RETURNS:
        return
    sample = points_from_scan(scan.take(spread_sample(len(scan)), axis=0))
    for speed, climb in LEVEL_STARTS + CLIMBING_STARTS:
        motion, share, _ = fit_motion(sample, lasers.cones, speed, climb, lasers.smallest_gap / 6, 0.0)
        if share >= min_share and is_drivable(motion):
            yield motion


@kernel
def _turn_starts(scan: Scan) -> tuple[NDArray[np.bool_], bool]:
    """(N + 1,) flags at both ends and wherever a laser's turn begins; and whether any point is no return."""
    values, sides, gaps = scan.ravel(), np.empty(len(scan), np.uint8), False
    for i in range(len(scan)):
        x, y, z = point_at(values, i)
        gaps |= not ((abs(x) + abs(y) > 0) & (abs(x) + abs(y) + abs(z) < np.float32(np.inf)))
        sides[i] = _RIGHT * (y < 0) | _AHEAD * (x > 0)
    starts = np.ones(len(scan) + 1, np.bool_)
    before, after, inner = sides[:-1], sides[1:], starts[1:]
    for i in range(len(after)):
        # From right to left, but not behind the vehicle: at the sweep's seam, compensated points cross to and fro.
        inner[i] = (before[i] & ~after[i] & _RIGHT != 0) & ((before[i] | after[i]) & _AHEAD != 0)
    return starts, gaps


@kernel
def _label(scan: Scan, motion: Motion, cones: Cones, tolerance: float) -> tuple[Channels, NDArray[np.bool_]]:
    """Each point's nearest cone once `motion` is undone, and whether it lies close enough to be sure."""
    points = reskew(points_from_scan(scan), motion)
    channels = nearest_cones(points, cones)
    return channels, np.abs(cone_misses(points, channels, cones)) < tolerance


def _follow_order(
    scan: Scan, edges: NDArray[np.intp], motion: Motion, cones: Cones, tolerance: float, channels: Channels
) -> bool:
    """Label by KITTI's order, one laser after another from the top; False where the cones contradict it.

    The cones name each run by vote, so a laser without returns shifts nothing.
    """
    if len(edges) > 8 * len(cones.slopes):
        return False
    starts, lengths = edges[:-1, None], np.diff(edges)[:, None]
    voters = starts + (lengths * (np.arange(_VOTES_PER_RUN) + 0.5) / _VOTES_PER_RUN).astype(np.intp)
    votes, sure = _label(scan.take(voters.ravel(), axis=0), motion, cones, tolerance)
    unsettled = _fill_runs(edges, votes.reshape(voters.shape), sure.reshape(voters.shape), channels)
    if len(unsettled) > 0.02 * len(scan) + 2 * _RUN_EDGE * len(edges):
        return False
    by_cone, sure = _label(scan.take(unsettled, axis=0), motion, cones, tolerance)
    settled = sure | (channels[unsettled] < 0)
    channels[unsettled[settled]] = by_cone[settled]
    return True


@kernel
def _fill_runs(
    edges: NDArray[np.intp], votes: Channels, sure: NDArray[np.bool_], channels: Channels
) -> NDArray[np.intp]:
    """Give each run the laser that its votes agree on, else -1. Lists the points that the cones should check."""
    unsettled, count = np.empty(len(channels), np.intp), 0
    above, cast, against = 2**15, 0, 0
    for run in range(len(votes)):
        start, stop = edges[run], edges[run + 1]
        winner, most, voters = -1, 0, 0
        for is_sure in sure[run]:
            voters += is_sure
        for i in range(_VOTES_PER_RUN):
            support = 0
            for j in range(_VOTES_PER_RUN):
                support += sure[run, j] & (votes[run, j] == votes[run, i])
            if 2 * support > voters:
                winner, most = votes[run, i], support
                break
        agreed = (
            stop - start > 2 * _VOTES_PER_RUN
            and most >= max(voters - 2, _VOTES_PER_RUN // 3)
            and winner <= above
        )
        channels[start:stop] = winner if agreed else -1
        edge = _RUN_EDGE if agreed else stop - start
        if agreed:
            above, cast, against = winner, cast + voters, against + voters - most
        for i in range(start, start + edge):
            unsettled[count], count = i, count + 1
        for i in range(max(stop - edge, start + edge), stop):
            unsettled[count], count = i, count + 1
    return unsettled[:count] if against <= 0.01 * cast else np.arange(len(channels))
