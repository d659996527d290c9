"""The metrics of KITTI's depth-completion benchmark, and those that depth estimation adds."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ..plumbing.errors import BeamsimError, UnscorableError
from ..plumbing.jit import kernel

METRIC_HEADINGS = {
    "rmse": "RMSE mm",
    "mae": "MAE mm",
    "irmse": "iRMSE 1/km",
    "imae": "iMAE 1/km",
    "delta1": "d<1.25 %",
    "delta2": "d<1.25^2 %",
    "delta3": "d<1.25^3 %",
    "absrel": "AbsRel",
}
_DECIMALS = {"rmse": 0, "mae": 0, "absrel": 4}


def format_metric(key: str, value: float, sign: str = "") -> str:
    """A metric as tables show it. With the `sign` "+", as they show a difference."""
    return f"{value:{sign}.{_DECIMALS.get(key, 2)}f}"


def check_shapes(prediction: np.ndarray, target: np.ndarray) -> None:
    if prediction.shape != target.shape:
        raise BeamsimError(f"The prediction is {prediction.shape} and the frame {target.shape}: resize it.")


def depth_metrics(prediction: np.ndarray, target: np.ndarray) -> dict[str, float]:
    """One image's errors over the pixels where `target` is positive, with no crop, cap or scaling.

    Both maps are (H, W) in metres. `rmse` and `mae` are in mm, and `irmse` and `imae` in 1/km. `delta1` to
    `delta3` are the percentages of pixels within a factor of 1.25, 1.25^2 and 1.25^3, and `absrel` is the mean
    of error over target. KITTI's figures are the means of these over images.

    >>> beamsim.depth_metrics(prediction=np.array([[10.5, 3.0]]), target=np.array([[10.0, 0.0]]))["rmse"]
    500.0
    """
    return pixel_metrics(*scored_pixels(prediction, target))


def scored_pixels(
    prediction: np.ndarray, target: np.ndarray, max_depth: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The predicted and the true metres of each pixel that has a target. Predictions are clipped to `max_depth`."""
    check_shapes(prediction, target)
    scored = np.flatnonzero(target > 0)
    if not len(scored):
        raise BeamsimError("The target has no valid pixel, so there is nothing to score.")
    predicted, true = prediction.take(scored), target.take(scored)
    if not (predicted.min() > 0 and predicted.max() < math.inf):
        holes = np.count_nonzero(~(np.isfinite(predicted) & (predicted > 0)))
        raise UnscorableError(
            f"The prediction is 0, negative or not a number at {holes:,} of {len(true):,} targets. "
            "It must be finite and positive at each."
        )
    if max_depth is not None:
        predicted = np.minimum(predicted, max_depth)
    return predicted, true


def pixel_metrics(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    kind = np.result_type(predicted, true, np.float32)
    squared, absolute, inverse_squared, inverse, within1, within2, within3, relative = (
        total / len(true)
        for total in _sums(predicted.astype(kind, copy=False), true.astype(kind, copy=False))
    )
    return {
        "rmse": 1000 * math.sqrt(squared),
        "mae": 1000 * absolute,
        "irmse": 1000 * math.sqrt(inverse_squared),
        "imae": 1000 * inverse,
        "delta1": 100 * within1,
        "delta2": 100 * within2,
        "delta3": 100 * within3,
        "absrel": relative,
    }


def mean_metrics(metrics: Sequence[dict[str, float]]) -> dict[str, float]:
    return {key: fmean([each[key] for each in metrics]) for key in METRIC_HEADINGS}


@kernel
def _sums(predictions: np.ndarray, targets: np.ndarray) -> tuple[float, ...]:
    squared = absolute = inverse_squared = inverse = within1 = within2 = within3 = relative = 0.0
    for i in range(len(targets)):
        predicted, true = np.float64(predictions[i]), np.float64(targets[i])
        error = abs(predicted - true)
        inverse_error = error / (predicted * true)
        squared += error * error
        absolute += error
        inverse_squared += inverse_error * inverse_error
        inverse += inverse_error
        relative += inverse_error * predicted
        nearer, farther = min(predicted, true), max(predicted, true)
        within1 += 1.0 if farther < 1.25 * nearer else 0.0
        within2 += 1.0 if farther < 1.25**2 * nearer else 0.0
        within3 += 1.0 if farther < 1.25**3 * nearer else 0.0
    return squared, absolute, inverse_squared, inverse, within1, within2, within3, relative
