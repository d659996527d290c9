"""Dots, captions and grids."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import pixels_from_depth
from ..images.colour import colour_depth
from ..plumbing.errors import BeamsimError
from ..plumbing.jit import kernel

Picture = NDArray[np.uint8]

BACKGROUND, INK = (24, 24, 28), (235, 235, 235)
LINE_HEIGHT = 26
_GAP = 4
_DIM = (np.arange(256) // 11 * 5).astype(np.uint8)  # Few greys, which halves the size of a PNG.
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def blank(width: int, height: int) -> Picture:
    picture = np.empty((height, width, 3), np.uint8)
    picture[:] = np.tile(np.array(BACKGROUND, np.uint8), (width, 1))
    return picture


def dimmed(image: Picture) -> Picture:
    """Grey and dark, so that coloured dots stand out."""
    grey = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _DIM)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


@kernel
def draw_dots(picture: Picture, xs: NDArray[Any], ys: NDArray[Any], colours: Picture, side: int) -> None:
    """Squares of `side` pixels in (N, 3) colours, later ones on top. Those outside the picture are left out."""
    height, width, _ = picture.shape
    for i in range(len(xs)):
        if -1 < xs[i] < width and -1 < ys[i] < height:
            left, top = int(np.floor(xs[i] + 1 - side / 2)), int(np.floor(ys[i] + 1 - side / 2))
            for row in range(max(top, 0), min(top + side, height)):
                for column in range(max(left, 0), min(left + side, width)):
                    for colour in range(3):
                        picture[row, column, colour] = colours[i, colour]


def overlay_depth(
    depth: NDArray[Any], image: Picture | None = None, dot: int = 2, near: float = 2.0, far: float = 80.0
) -> Picture:
    """Draw a sparse (H, W) map over the dimmed (H, W, 3) image, as dots of `dot` pixels in `colour_depth`'s colours.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> beamsim.write_image("overlay.png", beamsim.overlay_depth(frame.depth("vlp16"), frame.image))
    """
    if depth.ndim != 2 or (image is not None and image.shape != (*depth.shape, 3)):
        raise BeamsimError(f"depth must be (H, W) and the image (H, W, 3), but depth is {depth.shape}.")
    picture = blank(depth.shape[1], depth.shape[0]) if image is None else dimmed(image)
    rows, columns, metres = pixels_from_depth(depth)
    far_first = np.argsort(-metres)
    xs, ys = columns[far_first].astype(np.float32), rows[far_first].astype(np.float32)
    draw_dots(picture, xs, ys, colour_depth(metres[far_first], near, far), dot)
    return picture


def write_text(
    picture: Picture, text: str, x: int, y: int, scale: float = 0.55, colour: Sequence[int] = INK
) -> None:
    """`y` is the baseline. Text that would run off the picture is made smaller."""
    scale *= min(1, (picture.shape[1] - x - 2) / max(text_width(text, scale), 1))
    cv2.putText(picture, text, (x, y), _FONT, max(scale, 0.2), colour, 1, cv2.LINE_AA)


def text_width(text: str, scale: float = 0.55) -> int:
    return cv2.getTextSize(text, _FONT, scale, 1)[0][0]


def captioned(picture: Picture, caption: str) -> Picture:
    """Return the picture with a line of text above it.

    >>> beamsim.captioned(beamsim.open_shards("demo-shards")[0].image, "As recorded").shape[1]
    1242
    """
    bar = blank(picture.shape[1], LINE_HEIGHT)
    write_text(bar, caption, 6, LINE_HEIGHT - 8)
    return np.concatenate([bar, picture])


def picture_grid(rows: Sequence[Sequence[Picture]]) -> Picture:
    """Join rows of pictures of any sizes into one, with thin gaps between them.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> beamsim.write_image("pair.png", beamsim.picture_grid([[frame.image, beamsim.colour_depth(frame.target)]]))
    """
    heights = [max(picture.shape[0] for picture in row) for row in rows]
    width = max(sum(picture.shape[1] + _GAP for picture in row) for row in rows) - _GAP
    grid, top = blank(width, sum(heights) + _GAP * (len(rows) - 1)), 0
    for row, height in zip(rows, heights, strict=True):
        left = 0
        for picture in row:
            grid[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
            left += picture.shape[1] + _GAP
        top += height + _GAP
    return grid
