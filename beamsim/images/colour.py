"""Depth as colour."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import KITTI_UNITS_PER_METRE


def colour_depth(metres: NDArray[Any], near: float = 2.0, far: float = 80.0) -> NDArray[np.uint8]:
    """uint8 RGB (..., 3): red at `near`, blue at `far`, logarithmic between, black where there is no depth.

    uint16 is in KITTI's units, as `read_depth` gives it.
    """
    metres = metres / KITTI_UNITS_PER_METRE if np.asarray(metres).dtype == np.uint16 else metres
    valid = np.isfinite(metres) & (metres > 0)
    farness = np.log(np.where(valid, metres, near).clip(near, far) / near) / np.log(far / near)
    # Turbo's ends are too dark to tell from the background.
    return _palette("TURBO")[np.rint(240 - 215 * farness).astype(np.uint8)] * valid[..., None]


# Neighbours differ plainly, and eleven shares no factor with the steps of `sparse32`, `sparse16` or `sparse21`.
_CHANNEL_COLOURS = np.array(
    [
        *([255, 80, 80], [60, 220, 255], [255, 225, 50], [190, 120, 255], [70, 230, 90], [255, 150, 40]),
        *([90, 140, 255], [255, 255, 255], [255, 100, 210], [0, 190, 160], [190, 255, 130]),
    ],
    np.uint8,
)


def colour_channels(channels: NDArray[Any]) -> NDArray[np.uint8]:
    """uint8 RGB (..., 3): eleven colours in turn, black for the label -1."""
    channels = np.asarray(channels)
    return _CHANNEL_COLOURS[channels % len(_CHANNEL_COLOURS)] * (channels >= 0)[..., None]


def colour_error(metres: NDArray[Any], limit: float = 5.0) -> NDArray[np.uint8]:
    """uint8 RGB (..., 3): dark violet for no error, yellow from `limit` metres either way, black for NaN."""
    valid = np.isfinite(metres)
    share = np.sqrt(np.minimum(np.abs(np.where(valid, metres, 0)) / limit, 1))
    return _palette("PLASMA")[np.rint(255 * share).astype(np.uint8)] * valid[..., None]


@cache
def _palette(name: str) -> NDArray[np.uint8]:
    import cv2

    levels = np.arange(256, dtype=np.uint8)[None]
    return np.array(cv2.applyColorMap(levels, getattr(cv2, f"COLORMAP_{name}"))[0, :, ::-1], np.uint8)
