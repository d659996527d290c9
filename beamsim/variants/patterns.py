"""Models of the scan patterns that never repeat. A frame is 0.1 s of one, and frames follow without a gap.

The terms are fitted to the four seconds of each sensor that Livox publishes in livox_laser_simulation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FRAMES_PER_SECOND = 10
_LONGEST_RUN = 10**6  # Frames. A frame may be numbered by its time stamp, which is too large for a phase.


class Firings(NamedTuple):
    """One frame's, sorted by channel. Each is (N,)."""

    azimuths: NDArray[Any]  # Degrees to the left.
    elevations: NDArray[Any]
    channels: NDArray[Any]


def avia(number: int) -> Firings:
    """Two prisms turn against each other, and draw a rosette with a column of six lasers."""
    seconds = _seconds(number, firings_per_second=40_000)
    slow, fast = (np.exp(2j * np.pi * turns * seconds) for turns in (-40.812, 131.562))
    # Each prism bends the beam by a fixed angle, and by a little more where the other has bent it the same way.
    centre = -(17.217 * slow + 16.474 * fast + 1.208 * slow**2 / fast + 0.393 * fast**2 / slow)
    column_height = 4.466 + 0.001534 * centre.imag**2
    places = np.linspace(-0.5, 0.5, 6)[:, None]
    return _by_laser(centre.real, centre.imag + places * column_height)


def mid360(number: int) -> Firings:
    """A row of four lasers spins fast, and nods down and up once in a frame. The row twists as it spins."""
    seconds = _seconds(number, firings_per_second=50_000)
    spin, nod = 269.4 - 360 * 182.4177 * seconds, 2 * np.pi * 9.998 * seconds
    cosines, sines = np.cos(np.outer(range(5), nod)), np.sin(np.outer(range(1, 4), nod))
    azimuths = spin + [28.42, 2.34, 2.68] @ sines
    elevations = [20.459, 23.528, 1.123, 2.299, 0.221] @ cosines
    sideways = -np.cos(np.radians(spin)) * ([3.127, 0.553, -0.377] @ cosines[:3])
    upward = -np.sin(np.radians(spin)) * ([2.758, 0.413, 0.656] @ cosines[:3])
    places = np.linspace(1, -1, 4)[:, None]
    return _by_laser((azimuths + places * sideways + 180) % 360 - 180, elevations + places * upward)


def _seconds(number: int, firings_per_second: int) -> NDArray[np.float64]:
    """When each laser fires in frame `number`."""
    count = firings_per_second // _FRAMES_PER_SECOND
    return (number % _LONGEST_RUN * count + np.arange(count)) / firings_per_second


def _by_laser(azimuths: NDArray[Any], elevations: NDArray[Any]) -> Firings:
    """From angles that broadcast to (lasers, firings)."""
    channels = np.arange(len(elevations))[:, None]
    return Firings(*(values.ravel() for values in np.broadcast_arrays(azimuths, elevations, channels)))


PATTERNS: dict[str, Callable[[int], Firings]] = {"avia": avia, "mid360": mid360}
