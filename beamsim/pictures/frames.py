"""A frame's variants, over its image and from above."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import Pixels, pixels_from_depth
from ..images.colour import colour_channels, colour_depth
from ..plumbing.errors import BeamsimError
from ..shards.frame import Frame
from ..variants.names import variant_titles
from .colour_bars import BAR_HEIGHT, DepthScale, depth_bar, depth_scale
from .drawing import (
    Picture,
    blank,
    captioned,
    dimmed,
    draw_dots,
    picture_grid,
    text_width,
    write_text,
)

VIEWS = ("both", "image", "above")
_MIN_WIDTH, _MAX_WIDTH, _MAX_PANELS = 400, 4096, 48
_GRID_INK, _LABEL_INK = (62, 62, 70), (160, 160, 170)


def draw_frame(
    frame: Frame,
    variants: str | Sequence[str],
    methods: str | Sequence[str] | None = None,
    colour: str = "depth",
    view: str = "both",
    width: int = 1400,
    columns: int = 1,
) -> Picture:
    """One panel for each variant by each channel method, and one for a fused target, as uint8 RGB.

    Args:
        methods: "laser", "paper" or both; by default the build's.
        colour: "depth", or "laser" for the physical laser whichever method chose the returns.
        view: "image", "above" or "both".
        width: of the whole picture, in pixels.
        columns: panels in a row.

    >>> beamsim.draw_frame(beamsim.open_shards("demo-shards")[0], ["sparse16", "vlp16"], width=800).shape[1]
    800
    """
    names = [variants] if isinstance(variants, str) else variants
    methods = [methods] if isinstance(methods, str) else methods or [frame.method]
    panels = [(name, method) for name in names for method in methods]
    _check(colour, view, width, columns, len(panels))
    frame = frame.at_source()
    metres = frame.returns.pixels.metres
    reach = float(np.quantile(metres, 0.95)) if len(metres) else 40.0
    scale = depth_scale(metres)
    canvases = _canvases(frame, view, (width + 4) // columns - 4, reach)

    def panel(pixels: Pixels, lasers: NDArray[Any] | None, caption: str) -> Picture:
        colours = (
            colour_depth(pixels.metres, scale[0], scale[-1]) if lasers is None else colour_channels(lasers)
        )
        far_first = np.argsort(-pixels.metres, kind="stable")
        views = [canvas.with_dots(pixels.take(far_first), colours[far_first]) for canvas in canvases]
        return captioned(picture_grid([views]), caption)

    drawn, titles = [], variant_titles(frame.variant(name, method).name for name, method in panels)
    for name, method in panels:
        variant, pixels, cast = (
            frame.variant(name, method),
            frame.pixels(name, method),
            frame.cast(name, method),
        )
        caption, lasers = titles[variant.name], None
        if variant.needs_channels and not cast:
            caption += f", {method} channels"
        caption += f": {len(pixels.rows):,} returns"
        if colour == "laser":
            lasers = cast.channels if cast else frame.channels(method="laser")[frame.kept(name, method)]
            caption += f" from {len(np.unique(lasers))} lasers"
        if cast:
            caption += f", {cast.rays.percent_unobserved:.0f}% of rays unobserved"
        drawn.append(panel(pixels, lasers, caption))
    if frame.target_kind == "fused" and frame.target is not None and colour == "depth":
        target = pixels_from_depth(frame.target)
        drawn.append(panel(target, None, f"fused target: {len(target.rows):,} points"))
    grid = [drawn[start : start + columns] for start in range(0, len(drawn), columns)]
    return picture_grid([*grid, [_footer(frame, scale if colour == "depth" else None, width)]])


def _check(colour: str, view: str, width: int, columns: int, panels: int) -> None:
    if colour not in ("depth", "laser"):
        raise BeamsimError(f"Unknown colour {colour!r}. Use 'depth' or 'laser'.")
    if view not in VIEWS:
        raise BeamsimError(f"Unknown view {view!r}. Use one of {', '.join(VIEWS)}.")
    if not (columns >= 1 and _MIN_WIDTH * columns <= width <= _MAX_WIDTH):
        raise BeamsimError(
            f"The width must be {_MIN_WIDTH} pixels or more for each column, and {_MAX_WIDTH} at most."
        )
    if not 1 <= panels <= _MAX_PANELS:
        raise BeamsimError(f"A picture takes 1 to {_MAX_PANELS} panels, not {panels}. Name other variants.")


class _Canvas(NamedTuple):
    backdrop: Picture
    place: Callable[[Pixels], tuple[NDArray[Any], NDArray[Any]]]  # The x and y at which returns fall on it.
    dot: int

    def with_dots(self, pixels: Pixels, colours: Picture) -> Picture:
        picture, (xs, ys) = self.backdrop.copy(), self.place(pixels)
        draw_dots(picture, xs.astype(np.float32), ys.astype(np.float32), colours, self.dot)
        return picture


def _canvases(frame: Frame, view: str, width: int, reach: float) -> list[_Canvas]:
    if view == "above":
        return [_from_above(frame, width, width * 3 // 4, reach)]
    aspect = frame.size[0] / frame.size[1]
    # Beside the image, the view from above is a little wider than tall.
    image_width = width if view == "image" else round((width - 4) * aspect / (aspect + 1.2))
    height = min(max(round(image_width / aspect), 16), 2 * width)
    over = _over_image(frame, max(image_width, 16), height)
    return (
        [over]
        if view == "image"
        else [over, _from_above(frame, max(width - 4 - image_width, 16), height, reach)]
    )


def _over_image(frame: Frame, width: int, height: int) -> _Canvas:
    def place(pixels: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
        xs = (pixels.columns + np.float32(0.5)) * (width / frame.size[0]) - 0.5
        return xs, (pixels.rows + np.float32(0.5)) * (height / frame.size[1]) - 0.5

    image = frame.resized((width, height)).image
    return _Canvas(blank(width, height) if image is None else dimmed(image), place, max(2, width // 550))


def _from_above(frame: Frame, width: int, height: int, reach: float) -> _Canvas:
    """The camera is at the bottom and looks up the picture, to at least `reach` metres."""
    fx, _, cx = frame.intrinsics[0]
    ring = next((metres for metres in (1, 2, 5, 10, 20) if reach <= 5 * metres), 50)
    rings = max(int(np.ceil(reach / ring)), 1)
    scale, origin = (height - 6) / ((rings + 0.2) * ring), (width // 2, height - 4)
    backdrop = np.zeros((height, width, 3), np.uint8)
    for index in range(1, rings + 1):
        cv2.circle(backdrop, origin, round(index * ring * scale), _GRID_INK, 1, cv2.LINE_AA)
    # Labels go along the bottom edge, which the camera doesn't see.
    for index in range(1, rings + 1):
        text, x = f"{index * ring} m", origin[0] + round(index * ring * scale)
        if x + 2 < width and (index == 1 or ring * scale > text_width(text, 0.38) + 4):
            write_text(backdrop, text, max(x - text_width(text, 0.38) - 2, 0), height - 3, 0.38, _LABEL_INK)

    def place(pixels: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
        ahead, right = pixels.metres, (pixels.columns - cx) / fx * pixels.metres
        return origin[0] + right * scale, origin[1] - ahead * scale

    return _Canvas(backdrop, place, 2 if height > 400 else 1)


def _footer(frame: Frame, scale: DepthScale | None, width: int) -> Picture:
    """The frame's name, and the key to the colours."""
    key = blank(width * 2 // 5, BAR_HEIGHT)
    if scale is None:
        text = "colour: the physical laser"
        write_text(key, text, max(key.shape[1] - text_width(text, 0.5) - 8, 0), 18, 0.5)
    else:
        key = depth_bar(key.shape[1], scale)
    name = blank(width - key.shape[1], BAR_HEIGHT)
    title = f"SYNTHETIC scene: {frame.id.partition('/')[2]}" if frame.synthetic else frame.id
    write_text(name, title, 6, 18, 0.5, (255, 200, 80) if frame.synthetic else _LABEL_INK)
    return np.concatenate([name, key], axis=1)
