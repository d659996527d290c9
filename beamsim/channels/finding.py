"""A LiDAR's whole laser table, from one or a few of its scans."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.scans import Scan, check_metres
from ..plumbing.errors import BeamsimError
from .compensated import likely_motions
from .cone_search import search_cones
from .cones import Channels, is_return, spread_sample
from .diagnosis import why_no_cones
from .lasers import HDL64E, LaserTable
from .measuring import MeasuredCones, measure_rings
from .recognition import recognise
from .rings import ring_channels
from .scan import hdl64e_channels, laser_scan_channels
from .unknown import completed_table

UNKNOWN_NAME = "own LiDAR"
_MAX_SCATTER = 3.0  # Degrees; compensating for a car's motion moves the typical ring far less.


def find_lasers(scans: Sequence[tuple[Scan, NDArray[Any] | None]], name: str) -> LaserTable:
    """The table of the LiDAR that recorded these (scan, rings or None), in its own frame.

    It has the lasers without returns too. A known sensor keeps its own name, and any other takes `name`.
    """
    if ringed := [(scan, rings) for scan, rings in scans if rings is not None]:
        scan, rings = (_joined(parts) for parts in zip(*ringed, strict=True))
        if rings.max(initial=0) >= 32 and any(_is_hdl64e(part) for part, _ in ringed):
            return HDL64E
        measured = measure_rings(scan, rings)
        _check_rings(measured)
    else:
        # A scan without returns fits any table, and one damaged scan must not hide the sensor.
        if any(
            labels is not None and (labels >= 0).any()
            for labels in (hdl64e_channels(scan) for scan, _ in scans)
        ):
            return HDL64E
        if (found := search_cones(_joined([scan for scan, _ in scans]))) is None:
            raise why_no_cones(scans[0][0], HDL64E)
        measured = found
    check_metres(float(np.median(measured.distances)))
    return recognise(measured) or completed_table(measured, name)


def find_usual_lasers(scans: Sequence[tuple[Scan, NDArray[Any] | None]], name: str) -> LaserTable:
    """As `find_lasers`, but a stray among the scans, such as a merged map, doesn't hide the others' LiDAR."""
    try:
        return find_lasers(scans, name)
    except BeamsimError:
        for scan in scans if len(scans) > 1 else ():
            with suppress(BeamsimError):
                return find_lasers([scan], name)
        raise


def label_scan(
    scan: Scan,
    rings: NDArray[Any] | None,
    lasers: LaserTable | None,
    name: str,
    ring_map: Channels | None = None,
) -> tuple[Channels, LaserTable]:
    """Each point's channel in `lasers`, or else in the table that `find_lasers` gives; and that table."""
    if lasers is None and rings is None and (channels := hdl64e_channels(scan)) is not None:
        return channels, HDL64E  # Recognising this sensor is labelling it, so once will do.
    lasers = lasers or find_lasers([(scan, rings)], name)
    if rings is None:
        return laser_scan_channels(scan, lasers), lasers
    return ring_channels(scan, rings, lasers, ring_map), lasers


def _joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _is_hdl64e(scan: Scan) -> bool:
    """Whether a scan lies on that sensor's cones once its motion is undone, in whatever order."""
    sample = scan[spread_sample(len(scan), 2048)]
    return next(likely_motions(sample[is_return(sample)], HDL64E), None) is not None


def _check_rings(measured: MeasuredCones) -> None:
    if len(measured.elevations) < 2:
        raise BeamsimError("Fewer than two rings have returns. Give scans of a scene that the lasers reach.")
    if (scatter := np.median(measured.scatters)) > _MAX_SCATTER:
        raise BeamsimError(
            f"The scan's rings stray {scatter:.0f} degrees from any fixed elevation, so it is not in the "
            "LiDAR's own frame, "
            "or not from a spinning LiDAR. Give scans as their driver recorded them."
        )
    if abs(height := np.median(measured.heights)) > 0.5:
        raise BeamsimError(
            f"The scan is not in the LiDAR's own frame: its lasers start at z = {height:.2f} m. "
            "Give scans as their driver recorded them."
        )
