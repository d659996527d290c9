"""Why a scan's lasers can't be told from its points."""

import numpy as np

from ..geometry.scans import Scan, check_metres
from ..plumbing.errors import BeamsimError, option
from .compensated import likely_motions
from .cone_search import search_cones
from .cones import MIN_RETURNS, is_return, spread_sample
from .lasers import LaserTable

_AS_RECORDED = "Give the scan as its driver recorded it, or keep its ring field."


def why_no_cones(scan: Scan, lasers: LaserTable) -> BeamsimError:
    """For a scan without rings that lies on no cones, neither its own nor those of `lasers`."""
    scan = scan[is_return(scan)]
    if len(scan) < MIN_RETURNS:
        return BeamsimError(
            f"The scan has too few points to tell its lasers ({len(scan)}; at least {MIN_RETURNS} are needed). "
            f"Give whole scans, or name the sensor with {option('lasers')}."
        )
    check_metres(float(np.median(np.hypot(scan[:, 0], scan[:, 1]))))
    if next(likely_motions(scan, lasers), None) is not None and not _is_narrow(scan):
        return BeamsimError(
            "The scan was motion-compensated, which moves points off their lasers' elevations, "
            f"and its order doesn't tell their lasers either. {_AS_RECORDED}"
        )
    return BeamsimError(_cause(scan))


def _cause(scan: Scan) -> str:
    for axis, columns in (("x", [1, 2, 0, 3]), ("y", [2, 0, 1, 3])):
        if search_cones(np.ascontiguousarray(scan[:, columns])):
            return (
                f"The scan is not in the LiDAR's own frame: its lasers turn about {axis}. Give it with z up."
            )
    z, is_outdoors = scan[:, 2], np.median(np.hypot(scan[:, 0], scan[:, 1])) > 4
    if is_outdoors and not _is_narrow(scan) and np.mean(z < -0.6) < 0.03 and np.mean(abs(z) < 0.3) > 0.15:
        return (
            "The scan is not in the LiDAR's own frame: its origin is on the ground, as a vehicle's is. "
            + _AS_RECORDED
        )
    if not _lies_in_lines(scan):
        return (
            "Seen from its origin, the scan's points form no level lines. Either it was moved or tilted out of the "
            "LiDAR's own frame, merged or resampled: give it as recorded. Or it is from a solid-state LiDAR, which "
            "doesn't spin: give it variants that need no lasers, such as range20 or drop50."
        )
    if _is_narrow(scan):
        return (
            "The scan covers only part of a turn and its lines bend, so it is not from a spinning LiDAR but from "
            "one with a scanning mirror, unless it was cropped and then moved. Keep its ring field, "
            f"or name the sensor with {option('lasers')}."
        )
    return (
        "The scan's lines lie on no separate cones about its origin, so it was motion-compensated, or moved or "
        f"tilted out of the LiDAR's own frame, or its coordinates are too coarse. {_AS_RECORDED}"
    )


def _is_narrow(scan: Scan) -> bool:
    """Whether it spans under 150 degrees."""
    azimuths = np.sort(np.degrees(np.arctan2(scan[:, 1], scan[:, 0])))
    return bool(np.diff(azimuths, append=azimuths[0] + 360).max() > 210)


def _lies_in_lines(scan: Scan) -> bool:
    """Whether most points' nearest neighbour in the view lies beside them."""
    from scipy.spatial import KDTree

    x, y, z = scan.T[:3]
    view = np.unique(np.arctan2(y, x) + 3j * np.arctan2(z, np.hypot(x, y)))  # Without second returns.
    directions = np.column_stack([view.real, view.imag])
    asked = directions[spread_sample(len(view))]
    neighbours = KDTree(directions).query(asked, 2)[1][:, 1].clip(max=len(view) - 1)
    across, up = abs(directions[neighbours] - asked).T
    return bool(np.mean(up < 0.3 * across) > 0.4)
