"""Dense depth as KITTI's 16-bit PNGs or as arrays, each with a colour preview."""

import operator
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.text import read_intrinsics
from ..frames.selection import Selection, as_selection, resolve_variants
from ..geometry.pixels import KITTI_UNITS_PER_METRE
from ..images.codecs import read_depth, read_image, write_depth, write_image
from ..images.colour import colour_depth
from ..pictures.colour_bars import depth_bar, depth_scale
from ..pictures.drawing import overlay_depth
from ..plumbing.errors import BeamsimError, naming, option
from ..plumbing.files import atomic_path
from ..plumbing.outputs import claim_file
from ..plumbing.pool import in_order
from ..shards.frame import Frame
from ..shards.reader import Shards
from ..variants import parse_variant
from .cases import naming_case, read_ahead, thread_count
from .completers import CompleterLike, as_completer, complete, resolve_method, usable_frames
from .metrics import check_shapes
from .prediction_folder import Training, claim_predictions
from .prediction_names import FORMATS
from .targets import hidden_pixels


def predict_shards(
    source: Selection | Shards | str | Path,
    model: CompleterLike,
    out: str | Path,
    variants: Sequence[str] | None = None,
    *,
    method: str | None = None,
    format: str = "png",
    hide_returns: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> list[Path]:
    """Write `out/<variant>/<frame id>.png` at the source's resolution. Returns the previews' paths.

    The `format` "npy" keeps exact metres. "kitti" writes a flat folder for each subset under the benchmark's
    names, and the test set's zip. `hide_returns` gives the model what `evaluate` would, so that frames
    without ground truth can be scored.
    A variant's folder never mixes models or stale frames with new ones, and a call that failed can be repeated.

    >>> frames = beamsim.select_frames("demo-shards", subset="val", numbers=[0])
    >>> [preview.name for preview in beamsim.predict_shards(frames, "nearest", "predictions", ["sparse16"])]
    ['0000000000.preview.png']
    """
    if format not in FORMATS:
        raise BeamsimError(f"There is no format {format!r}. Use {', '.join(FORMATS)}.")
    completer = as_completer(model)
    frames = usable_frames(as_selection(source), [completer])
    method = resolve_method(frames, [completer], method)
    origin = {
        "model": completer.name,
        "checkpoint_sha256": getattr(completer, "digest", None),
        "method": method,
        "shards": str(frames.shards.path.resolve()),
        "format": format,
        "hide_returns": hide_returns,
        "training": Training.as_json(completer.provenance),
    }
    names = resolve_variants(frames.shards, variants, method=method)
    if hide_returns:
        frames = frames.require_fair_to(names)

    def decode(frame: Frame) -> Frame:
        _ = frame.image, frame.returns
        return frame

    def read(frame: Frame, variant: str) -> tuple[Frame, str, np.ndarray]:
        depth, hidden = frame.depth(variant, method), hidden_pixels(frame) if hide_returns else None
        return frame, variant, depth if hidden is None else depth * ~hidden

    def predict(frame: Frame, variant: str, depth: np.ndarray) -> Callable[[], Path]:
        with naming_case(completer, frame, variant):
            # A copy: the next call may reuse its memory.
            prediction = np.array(complete(completer, frame.image, depth, frame.intrinsics))
            _check(prediction, depth)
        return partial(_write, *folders[variant].paths(records[frame.id]), frame.image, depth, prediction)

    records = {record.id: record for record in frames.records}
    with ExitStack() as claims:
        folders = {
            name: claims.enter_context(
                claim_predictions(
                    Path(out) / parse_variant(name).label, origin | {"variant": name}, frames, overwrite
                )
            )
            for name in names
        }
        for folder in folders.values():
            folder.start()
        # Only the model runs on this thread.
        with (
            read_ahead(frames, names, decode, read, "Predicting" if progress else None) as cases,
            in_order(operator.call, starmap(predict, cases), thread_count()) as written,
        ):
            previews = list(written)
        for folder in folders.values():
            folder.finish()
    return previews


def predict_image(
    image: str | Path,
    model: CompleterLike,
    out: str | Path,
    depth: str | Path | None = None,
    *,
    intrinsics: Any = None,
    overwrite: bool = False,
) -> Path:
    """Write `out/<image's name>.png` from an image file and, if given, a KITTI depth PNG of its size.

    `intrinsics`, for a model that takes them, are a matrix or `fx fy cx cy`, as numbers or in a text file.
    Returns the preview's path.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> beamsim.write_image("street.png", frame.image)
    >>> beamsim.write_depth("sparse.png", frame.depth("sparse16"))
    >>> beamsim.predict_image("street.png", "nearest", "predictions", depth="sparse.png").name
    'street.preview.png'
    """
    picture = read_image(image)
    sparse: np.ndarray = np.zeros(picture.shape[:2], np.float32)
    if depth is not None:
        sparse = read_depth(depth).astype(np.float32) / KITTI_UNITS_PER_METRE
        if sparse.shape != picture.shape[:2]:
            raise BeamsimError(
                f"{depth} is {sparse.shape[1]}x{sparse.shape[0]} and {image} is "
                f"{picture.shape[1]}x{picture.shape[0]}. Give the depth map of this image."
            )
    folder, stem = Path(out).expanduser(), Path(image).stem
    depth_path, preview_path = folder / f"{stem}.png", folder / f"{stem}.preview.png"
    inputs = {Path(path).resolve() for path in (image, depth) if path is not None}
    if inputs & {depth_path.resolve(), preview_path.resolve()}:
        raise BeamsimError(
            f"The prediction would replace its own input in {out}. Choose another {option('out')}."
        )
    with claim_file(depth_path, overwrite), claim_file(preview_path, overwrite):
        matrix = None if intrinsics is None else read_intrinsics(intrinsics)
        prediction = complete(as_completer(model), picture, sparse, matrix)
        with naming(image):
            _check(prediction, sparse)
        return _write(depth_path, preview_path, picture, sparse, prediction)


def draw_prediction(image: np.ndarray | None, depth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """uint8 RGB: the sparse input over the dimmed image, above the prediction, above the key to their colours."""
    scale = depth_scale(prediction[::8, ::8])
    near, far = scale[0], scale[-1]
    given = overlay_depth(depth, image, 1 + len(depth) // 300, near, far)
    return np.concatenate([given, colour_depth(prediction, near, far), depth_bar(depth.shape[1], scale)])


def _check(prediction: np.ndarray, depth: np.ndarray) -> None:
    """It may leave holes, such as the sky."""
    check_shapes(prediction, depth)
    if (prediction < 0).any() or not (prediction > 0).any():
        raise BeamsimError(
            "The prediction is negative somewhere, or positive nowhere. Return depth in metres."
        )


def _write(
    depth_path: Path, preview_path: Path, image: np.ndarray | None, depth: np.ndarray, prediction: np.ndarray
) -> Path:
    for path in (depth_path, preview_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    if depth_path.suffix == ".npy":
        with atomic_path(depth_path) as partial_path:
            np.save(partial_path, prediction.astype(np.float32, copy=False))
    else:
        write_depth(depth_path, prediction)
    write_image(preview_path, draw_prediction(image, depth, prediction))
    return preview_path
