"""Points, rings and times from structured rows, under the names that drivers give their fields."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray

from ..channels.cones import is_return
from ..channels.rings import checked_rings
from ..geometry.camera import Matrix
from ..geometry.scans import Scan
from ..plumbing.errors import BeamsimError
from ..plumbing.jit import kernel

Rows = NDArray[Any]  # structured (N,)

# Each in order of preference, and without regard to case or underscores.
_INTENSITY = ("intensity", "i", "reflectance", "remission", "reflectivity", "signal")
_RING = ("ring", "channel", "laserid", "lasernumber", "laser", "ringid", "ringindex", "channelid", "beamid")
_TIME = (
    "time",
    "t",
    "timestamp",
    "timestamps",
    "offsettime",
    "timeoffset",
    "offsetns",
    "timestampns",
    "gpstime",
)
_FOUR_FLOATS = np.dtype([(name, np.float32) for name in ("x", "y", "z", "intensity")])


def coordinate_fields(rows: Rows) -> list[str]:
    """The names of the x, y and z fields."""
    names = [name for axis in "xyz" if (name := _field(rows, (axis,)))]
    if len(names) < 3:
        found = ", ".join(rows.dtype.names or ())[:80]
        raise BeamsimError(f"the scan has no x, y and z among its fields ({found}). Save the scan with them.")
    return names


def scan_of(rows: Rows, viewpoint: Matrix | None = None) -> Scan:
    """x, y, z and intensity, in the sensor's own frame. Rows of just those four floats are not copied."""
    if rows.dtype == _FOUR_FLOATS and viewpoint is None:
        scan = np.ascontiguousarray(rows).view(np.float32).reshape(-1, 4)
        return scan if scan.flags.behaved else scan.copy()  # Kernels take aligned, writable arrays.
    axes, intensity = coordinate_fields(rows), _field(rows, _INTENSITY)
    with np.errstate(all="ignore"):
        if _leads_with_floats(rows.dtype, axes):
            # One copy of 16 bytes a row is several times as fast as one for each field.
            leading = np.dtype({"names": ["bytes"], "formats": ["V16"], "itemsize": rows.dtype.itemsize})
            scan = rows.view(leading)["bytes"].copy().view(np.float32).reshape(-1, 4)
        else:
            scan = np.empty((len(rows), 4), np.float32)
            for column, name in enumerate(axes):
                scan[:, column] = rows[name]
        if not (intensity and _leads_with_floats(rows.dtype, [*axes, intensity])):
            scan[:, 3] = rows[intensity] if intensity else 0
        if viewpoint is not None:
            # A map's coordinates may be too large for float32.
            is_wide = any(rows.dtype[name].itemsize > 4 for name in axes)
            points = np.column_stack([rows[name] for name in axes]).astype(float) if is_wide else scan
            _move_to_sensor(points, is_return(scan), viewpoint, scan)
    return scan


@kernel
def _move_to_sensor(points: NDArray[Any], returns: NDArray[np.bool_], viewpoint: Matrix, scan: Scan) -> None:
    (a, b, c, at_x), (d, e, f, at_y), (g, h, k, at_z) = viewpoint[0], viewpoint[1], viewpoint[2]
    for i in range(len(scan)):
        if returns[i]:
            dx, dy, dz = points[i, 0] - at_x, points[i, 1] - at_y, points[i, 2] - at_z
            x, y, z = a * dx + d * dy + g * dz, b * dx + e * dy + h * dz, c * dx + f * dy + k * dz
            if max(abs(x), abs(y), abs(z)) < 0.01:  # An empty firing that was moved along with the returns.
                x = y = z = 0.0
            scan[i, 0], scan[i, 1], scan[i, 2] = x, y, z


def rings_of(rows: Rows) -> NDArray[np.int16] | None:
    """Each point's ring, as its driver numbered it."""
    if not (name := _field(rows, _RING)):
        return None
    rings = rows[name].copy()
    try:
        return checked_rings(rings, len(rows))
    except BeamsimError:  # A firing that hit nothing may have any ring, such as -1 or NaN.
        return checked_rings(np.where(is_return(scan_of(rows)), rings, 0), len(rows))


def intensities_of(rows: Rows) -> NDArray[Any] | float:
    return rows[name] if (name := _field(rows, _INTENSITY)) else 0.0


def moved_to(rows: Rows, scan: Scan, rings: NDArray[np.int16]) -> Rows:
    """A copy of real returns' rows that describes other points, which have these rings and were taken at once."""
    ring = _field(rows, _RING)
    if ring and rows.dtype[ring].kind != "f" and rings.max(initial=0) > np.iinfo(rows.dtype[ring]).max:
        rows = rows.astype(
            [(name, "u2" if name == ring else rows.dtype[name]) for name in rows.dtype.names or ()]
        )
    else:
        rows = rows.copy()
    for spellings, values in zip(
        (("x",), ("y",), ("z",), _RING, _TIME), (*scan.T[:3], rings, 0), strict=True
    ):
        if name := _field(rows, spellings):
            rows[name] = values
    return rows


def without_polar(rows: Rows) -> Rows:
    """The rows without the fields that repeat a point's place as a range and angles, in their driver's own units."""
    polar = {_field(rows, (spelling,)) for spelling in ("range", "distance", "azimuth", "elevation")} - {None}
    return (
        repack_fields(rows[[name for name in rows.dtype.names or () if name not in polar]]) if polar else rows
    )


def times_of(rows: Rows) -> NDArray[np.float64] | None:
    """Each point's time in seconds, from whichever start the rows count. None if they don't tell it."""
    if not (name := _field(rows, _TIME)):
        return None
    times = rows[name].astype(np.float64)
    is_set = np.isfinite(times) & (times != 0)
    first, last = times.min(where=is_set, initial=np.inf), times.max(where=is_set, initial=-np.inf)
    is_float, span = rows.dtype[name].kind == "f", last - first
    # A date in float32 moves in steps of two minutes.
    if span <= 0 or (is_float and span < 16 * np.spacing(rows.dtype[name].type(abs(last)))):
        return None
    # Among a clock's readings, 0 stands for none.
    times[~is_set] = first if first > 100 * span else 0
    # Drivers use one name for several units, but a sweep takes about 0.1 s in all of them.
    longest = 5 if is_float else 1
    units = (1e9,) if name.lower().endswith("ns") else (1, 1e3, 1e6, 1e9)
    return next((times / per_second for per_second in units if span / per_second < longest), None)


def _field(rows: Rows, spellings: tuple[str, ...]) -> str | None:
    names = _numeric_fields(rows.dtype)
    return next((names[spelling] for spelling in spellings if spelling in names), None)


@lru_cache
def _numeric_fields(dtype: np.dtype[Any]) -> dict[str, str]:
    return {
        name.lower().removeprefix("scalar_").replace("_", ""): name  # CloudCompare adds this prefix.
        for name in reversed(dtype.names or ())
        if dtype[name].kind in "fiu"
    }


def _leads_with_floats(dtype: Any, names: list[str]) -> bool:
    return dtype.itemsize >= 16 and all(
        dtype.fields[name][:2] == (np.float32, 4 * index) for index, name in enumerate(names)
    )
