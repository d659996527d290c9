"""Depth as colour."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import KITTI_UNITS_PER_METRE


def colour_depth(metres: NDArray[Any], near: float = 2.0, far: float = 80.0) -> NDArray[np.uint8]:
    """Colour depths as uint8 RGB (..., 3): red at `near`, blue at `far`, and black where there is no depth.

    The scale is logarithmic. Floats are metres, and uint16 is in KITTI's units, as `read_depth` gives it.

    >>> beamsim.colour_depth(beamsim.open_shards("demo-shards")[0].target).shape
    (375, 1242, 3)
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
    """Colour channel numbers as uint8 RGB (..., 3), with eleven colours in turn and black for the label -1.

    >>> beamsim.colour_channels(np.array([-1, 0, 1]))[0].tolist()
    [0, 0, 0]
    """
    channels = np.asarray(channels)
    return _CHANNEL_COLOURS[channels % len(_CHANNEL_COLOURS)] * (channels >= 0)[..., None]


def colour_error(metres: NDArray[Any], limit: float = 5.0) -> NDArray[np.uint8]:
    """Colour errors as uint8 RGB (..., 3): dark violet for none, yellow from `limit` metres either way, black for NaN.

    >>> beamsim.colour_error(np.array([0.0, 5.0, np.nan]))[2].tolist()
    [0, 0, 0]
    """
    valid = np.isfinite(metres)
    share = np.sqrt(np.minimum(np.abs(np.where(valid, metres, 0)) / limit, 1))
    return _palette("PLASMA")[np.rint(255 * share).astype(np.uint8)] * valid[..., None]


@cache
def _palette(name: str) -> NDArray[np.uint8]:
    import cv2

    levels = np.arange(256, dtype=np.uint8)[None]
    return np.array(cv2.applyColorMap(levels, getattr(cv2, f"COLORMAP_{name}"))[0, :, ::-1], np.uint8)
