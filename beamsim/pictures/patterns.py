"""Sensors' scan patterns: the direction of each ray in one frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..channels.lasers import HDL64E, LaserTable
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike
from ..plumbing.outputs import claim_file
from ..scoring.figures import PLOT_SUFFIXES, saved_figure, wrapped
from ..variants.names import as_cast, variant_titles
from ..variants.rays import rays_of
from ..variants.sensors import built_in_sensors
from ..variants.variant import Variant

_MAX_ROWS = 40


def plot_patterns(
    variants: str | Sequence[str], path: PathLike, lasers: LaserTable = HDL64E, overwrite: bool = False
) -> None:
    """Draw the rays that each sensor fires, a row for each, into a .png, .svg or .pdf file.

    The directions are as mounted, and as seen from the vehicle. A band shows the angles that the source's `lasers`
    cover. A pattern that never repeats has its next frame in a second colour.

    >>> beamsim.plot_patterns(["xt32", "avia+pitch-10"], "patterns.png")
    """
    titles = variant_titles([variants] if isinstance(variants, str) else variants)
    if not 1 <= len(titles) <= _MAX_ROWS:
        raise BeamsimError(f"A picture takes 1 to {_MAX_ROWS} sensors, not {len(titles)}.")
    with claim_file(path, overwrite) as file:
        if file.suffix.lower() not in PLOT_SUFFIXES:
            raise BeamsimError(f"{file}: end the picture's name with one of {', '.join(PLOT_SUFFIXES)}.")
        heading = f"Rays in one frame, in degrees. The grey band is what the {lasers.name} covers."
        with saved_figure(file, heading, dpi=120) as figure:
            figure.set_size_inches(8, 0.5 + 1.45 * len(titles))
            rows = figure.subplots(len(titles), 2, squeeze=False, width_ratios=(2.4, 1))
            for (name, title), (whole, close_up) in zip(titles.items(), rows, strict=True):
                _draw(as_cast(name), title, lasers, whole, close_up)
            figure.supxlabel("to the left", fontsize=9)
            figure.supylabel("above the horizon", fontsize=9)


def _draw(variant: Variant, title: str, lasers: LaserTable, whole: Any, close_up: Any) -> None:
    sensor = variant.cast_sensor(lasers, built_in_sensors()["hdl64e"].step)
    turn = variant.mount.to_source(0, 0)[:3, :3]
    numbers = (0, 1) if sensor.pattern else (0,)
    frames = [rays_of(variant, sensor, number).directions for number in numbers]
    for number, directions in reversed(list(enumerate(frames))):
        dots = {"color": f"C{number}", "markeredgewidth": 0, "rasterized": True}
        whole.plot(*_angles(directions @ turn.T), ".", markersize=1.2, **dots)
        close_up.plot(*_angles(directions), ".", markersize=2.8, **dots)
    whole.axhspan(lasers.elevations[0], lasers.elevations[-1], color="0.9", linewidth=0, zorder=0)
    for edge in (lasers.elevations[0], lasers.elevations[-1]):  # Dense rays hide the band itself.
        whole.axhline(edge, color="0.2", linestyle="--", linewidth=0.6)
    whole.set(xlim=(180, -180), xticks=range(-180, 181, 60))
    close_up.set(xlim=(4, -4), ylim=(-2.2, 2.2))
    headings = f"{wrapped(title, 50)}: {len(frames[0]):,} rays", "close up, along its own axis"
    for axes, heading in zip((whole, close_up), headings, strict=True):
        axes.set_title(heading, fontsize=9, loc="left")
        axes.tick_params(labelsize=8)
        axes.grid(False)


def _angles(directions: NDArray[Any]) -> NDArray[Any]:
    """(2, N) azimuths and elevations in degrees."""
    x, y, z = directions.T
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
