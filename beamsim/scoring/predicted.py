"""One frame's prediction, and its files: the depth map, a colour preview and an uncertainty map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.pixels import KITTI_UNITS_PER_METRE
from ..images.codecs import write_depth, write_image
from ..images.colour import colour_depth
from ..pictures.colour_bars import depth_bar, depth_scale
from ..pictures.drawing import overlay_depth
from ..plumbing.errors import BeamsimError, option
from ..plumbing.files import atomic_path
from .completers import Completion, complete
from .metrics import check_shapes

_GREY = 128


@dataclass(frozen=True)
class Predicted:
    image: np.ndarray | None
    given: np.ndarray
    depth: np.ndarray
    uncertainty: np.ndarray | None = None

    def write(self, depth_path: Path, preview_path: Path, uncertainty_path: Path) -> Path:
        """Returns the preview's path."""
        for path in (depth_path, preview_path):
            path.parent.mkdir(parents=True, exist_ok=True)
        _write_metres(depth_path, self.depth)
        if self.uncertainty is None:
            guessed = None
            uncertainty_path.unlink(missing_ok=True)  # It would be of the depth map that was just replaced.
        else:
            guessed = Completion(self.depth, self.uncertainty).guessed
            _write_metres(uncertainty_path, self.uncertainty)
        write_image(preview_path, draw_prediction(self.image, self.given, self.depth, guessed))
        return preview_path


def predict_frame(
    completer: Any, image: np.ndarray | None, depth: np.ndarray, intrinsics: np.ndarray | None
) -> Predicted:
    """Run a completer, with its uncertainty if it has one. A prediction may leave holes, such as the sky."""
    if hasattr(completer, "with_uncertainty"):
        return Predicted(image, depth, *completer.with_uncertainty(image, depth, intrinsics))
    prediction = np.array(
        complete(completer, image, depth, intrinsics)
    )  # The next call may reuse its memory.
    check_shapes(prediction, depth)
    if (prediction < 0).any() or not (prediction > 0).any():
        raise BeamsimError(
            "The prediction is negative somewhere, or positive nowhere. Return depth in metres."
        )
    return Predicted(image, depth, prediction)


def draw_prediction(
    image: np.ndarray | None, depth: np.ndarray, prediction: np.ndarray, guessed: np.ndarray | None = None
) -> np.ndarray:
    """uint8 RGB: the sparse input over the dimmed image, above the prediction, above the key to their colours.

    The pixels that the (H, W) mask `guessed` marks are grey.
    """
    scale = depth_scale(prediction[::8, ::8])
    near, far = scale[0], scale[-1]
    given = overlay_depth(depth, image, 1 + len(depth) // 300, near, far)
    coloured = colour_depth(prediction, near, far)
    if guessed is not None:
        coloured[guessed] = _GREY
    return np.concatenate([given, coloured, depth_bar(depth.shape[1], scale)])


def _write_metres(path: Path, metres: np.ndarray) -> None:
    if path.suffix == ".npy":
        with atomic_path(path) as partial_path:
            np.save(partial_path, metres.astype(np.float32, copy=False))
        return
    farthest = metres.max(initial=0, where=np.isfinite(metres))
    if round(farthest * KITTI_UNITS_PER_METRE) > np.iinfo(np.uint16).max:
        raise BeamsimError(
            f"{path}: a KITTI PNG holds less than 256 m, and this prediction reaches {farthest:,.0f} m. "
            f"Use {option('format', 'npy')}."
        )
    write_depth(path, metres)
