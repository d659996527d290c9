"""Dense depth for the frames of shards, under each variant."""

import operator
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np

from ..frames.selection import Selection, as_selection, resolve_variants
from ..plumbing.errors import BeamsimError
from ..plumbing.pool import in_order
from ..shards.frame import Frame
from ..shards.reader import Shards
from ..variants import parse_variant
from .cases import naming_case, read_ahead, thread_count
from .completers import CompleterLike, as_completer, resolve_method, usable_frames
from .predicted import predict_frame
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
            prediction = predict_frame(completer, frame.image, depth, frame.intrinsics)
        return partial(prediction.write, *folders[variant].paths(records[frame.id]))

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
