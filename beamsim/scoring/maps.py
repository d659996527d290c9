"""Predictions and their errors as pictures, as in Fig. 6 of the ResLAN paper."""

from pathlib import Path

import cv2
import numpy as np

from ..frames.selection import select_frames
from ..geometry.pixels import resize_depth
from ..images.codecs import write_image
from ..images.colour import colour_depth, colour_error
from ..pictures.colour_bars import INDOORS, STREET, DepthScale, depth_bar, depth_scale, error_bar
from ..pictures.drawing import captioned, overlay_depth, picture_grid
from ..shards.frame import Frame
from ..shards.reader import open_shards
from ..variants.names import variant_titles
from .completers import Completer, Scored, can_complete, complete
from .metrics import pixel_metrics, scored_pixels
from .results import Evaluation
from .saved import SavedPredictions
from .targets import FrameTargets

PANEL_WIDTH = 620
MODELS_IN_A_ROW = 3
ERROR_LIMITS = {STREET: 5.0, INDOORS: 0.5}  # metres, where the error's colours end
LEFT_OUT_COLOUR = (128, 128, 128)
MAP_SUFFIXES = (".png", ".jpg", ".jpeg")
_TARGET_NAMES = {
    "annotated": "ground truth",
    "fused": "target: fused sweeps",
    "sparse": "target: the frame's own scan",
}


def write_maps(evaluation: Evaluation, file: Path, completers: list[Completer], frames: int = 1) -> None:
    shards, ids = open_shards(evaluation.shards), evaluation.frame_ids
    count = max(1, min(frames, len(ids)))
    saved = [SavedPredictions.open(folder, shards, evaluation.variants) for folder in evaluation.predictions]
    for each in saved:
        each.pair(select_frames(shards, ids=ids), evaluation.method)
    rows = []
    for index in range(count):
        frame = shards[ids[(2 * index + 1) * len(ids) // (2 * count)]].at_source()
        rows += _frame_rows(frame, [*completers, *saved], evaluation)
    write_image(file, picture_grid(rows))


def _frame_rows(frame: Frame, completers: list[Scored], evaluation: Evaluation) -> list[list[np.ndarray]]:
    method, shared = evaluation.method, evaluation.shared_pixels
    targets = FrameTargets(frame, method, shared.variants if shared else (), evaluation.limits)
    size = PANEL_WIDTH, round(PANEL_WIDTH * frame.size[1] / frame.size[0])
    small = frame.resized(size)
    assert small.target is not None
    image = np.zeros((*size[::-1], 3), np.uint8) if small.image is None else small.image
    target_name = _TARGET_NAMES[str(frame.target_kind)]
    scale, titles = depth_scale(targets.target), variant_titles(evaluation.variants)
    near, far = scale[0], scale[-1]
    rows = [
        [
            captioned(image, frame.id),
            captioned(colour_depth(small.target, near, far), target_name),
            _colour_bars(scale),
        ]
    ]
    left_out = resize_depth(targets.target * ~targets.covered, size) > 0
    for variant in evaluation.variants:
        depth, target = targets.pair(variant)
        given = overlay_depth(resize_depth(depth, size), small.image, 1, near, far)
        panels = []
        for completer in completers if target.any() else ():
            if not can_complete(completer, depth):
                continue
            if isinstance(completer, SavedPredictions):
                prediction = completer.read(frame, variant)
            else:
                prediction = complete(completer, frame.image, depth, frame.intrinsics)
            rmse = pixel_metrics(*scored_pixels(prediction, target, evaluation.limits.max_depth))["rmse"]
            shown = cv2.resize(prediction, size, interpolation=cv2.INTER_NEAREST)
            error = colour_error(mean_error(prediction, target, size), ERROR_LIMITS[scale])
            caption = f"error: RMSE {rmse:.0f} mm on this frame"
            if variant in targets.sharing:
                caption += "'s shared pixels"
                if left_out.any():
                    error[left_out] = LEFT_OUT_COLOUR
                    caption += "; grey is left out"
            panels += [captioned(colour_depth(shown, near, far), completer.name), captioned(error, caption)]
        title = titles[variant] if frame.cast(variant, method) else f"{titles[variant]}, {method} channels"
        first = captioned(given, title)
        for start in range(0, len(panels), 2 * MODELS_IN_A_ROW):
            rows.append([first, *panels[start : start + 2 * MODELS_IN_A_ROW]])
    return rows


def mean_error(prediction: np.ndarray, target: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The absolute error at `size` (width, height): the mean over the targets in each pixel, NaN without any."""
    valid = (target > 0).astype(np.float32)
    total, share = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane in (np.abs(prediction - target).astype(np.float32) * valid, valid)
    )
    return total / np.where(share > 0, share, np.nan)


def _colour_bars(scale: DepthScale) -> np.ndarray:
    depth = captioned(depth_bar(PANEL_WIDTH, scale), "depth")
    error = captioned(
        error_bar(PANEL_WIDTH, ERROR_LIMITS[scale]), "absolute error; black where there is no target"
    )
    return np.concatenate([depth, error])
