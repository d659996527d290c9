"""An arctangent for kernels. A library's would stop their loops from vectorising."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.jit import inlined, kernel

f32 = np.float32

# The arctangent over its argument on 0 to 1, by falling powers of the square. The rough series is right to
# 1e-4 rad, and the fine one (Abramowitz and Stegun, 4.4.49) to float32's last digits.
ROUGH = tuple(np.array([-0.038987, 0.146264, -0.321175, 0.999214], f32))
FINE = (
    *np.array([0.0028662257, -0.0161657367, 0.0429096138, -0.07528964, 0.1065626393], f32),
    *np.array([-0.1420889944, 0.1999355085, -0.3333314528, 1], f32),
)


@inlined
def azimuth(x: Any, y: Any, series: tuple[Any, ...], half_turn: float) -> Any:
    """The angle to the left of the x axis, from `-half_turn` to `half_turn`."""
    ratio, factor = min(abs(x), abs(y)) / max(abs(x), abs(y), f32(1e-9)), f32(0)
    for coefficient in series:
        factor = factor * (ratio * ratio) + coefficient
    angle = factor * ratio * f32(half_turn / np.pi)
    angle = f32(half_turn / 2) - angle if abs(y) > abs(x) else angle
    angle = f32(half_turn) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@kernel
def azimuths(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of (3, N) points, in degrees."""
    xs, ys, degrees = points[0], points[1], np.empty(points.shape[1], f32)
    for i in range(len(xs)):
        degrees[i] = azimuth(xs[i], ys[i], FINE, 180.0)
    return degrees


def azimuths_and_elevations(points: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Of (3, N) points, in degrees."""
    x, y, z = xyz = np.ascontiguousarray(points, f32)
    return azimuths(xyz), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))
