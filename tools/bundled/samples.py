"""Training samples: a window of a view, under some sensor, mirrored, zoomed, tilted and recoloured."""

from typing import NamedTuple

import cv2
import numpy as np

from reslan_models.bundled.candidates import FOCAL_LENGTH, lay_out

from .views import View

TARGETS_PER_CELL = 0.25
# Heights and widths of windows, and how many make a batch. They vary so that the borders tell nothing.
BATCHES = (96, 256, 6), (96, 256, 6), (64, 320, 7), (128, 304, 4), (80, 624, 3), (144, 208, 5)
_MISALIGNMENT = 0.5  # Cells. No rig is calibrated and timed exactly, so no edge is quite where it seems.
_HIGHEST_SLOPE = 0.045  # Of KITTI's top laser, as its cameras see it.


class Sample(NamedTuple):
    base: np.ndarray
    inputs: np.ndarray
    places: np.ndarray  # (1, N, 2) of the targets, as `grid_sample` takes them.
    metres: np.ndarray  # (N,)
    scale: np.ndarray  # That all depths were multiplied by.


def draw_sample(view: View, shape: tuple[int, int], rng: np.random.Generator) -> Sample | None:
    """None if the window has too few returns or targets."""
    height, width = shape
    to_grid, intrinsics = _window(view, shape, rng)
    scale = np.float32(np.exp(rng.normal(0, 0.12 if rng.random() < 0.85 else 0.5)))
    kept = _sensor(view, rng)
    targets = view.targets[:, rng.integers(3) :: 3] if view.targets.shape[1] > 60_000 else view.targets
    returns, targets = (_inside(points, to_grid, shape) for points in (view.returns[:3, kept], targets))
    if returns.shape[1] < 30 or targets.shape[1] < 300:
        return None
    returns[2] *= scale
    targets[0] += rng.normal(0, _MISALIGNMENT)
    targets = targets[:, np.arange(int(height * width * TARGETS_PER_CELL)) % targets.shape[1]]

    image = None
    if view.image.size and rng.random() < 0.92:
        image = cv2.warpAffine(
            cv2.blur(view.image, (2, 2)),
            _for_image(to_grid, rng),
            (width, height),
            borderMode=cv2.BORDER_REPLICATE,
        )
        image = _recoloured(image, rng)
    base, inputs = lay_out(returns, image, intrinsics, shape)
    places = (targets[:2].T + 0.5) * np.float32([2 / width, 2 / height]) - 1
    return Sample(base, inputs, places[None], targets[2] * (scale / 100), np.array(scale))


def _for_image(to_grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A 2x2 blur moves the picture by half a pixel, and a calibration's error moves it some more."""
    right, down = rng.normal(-0.5, 2 * _MISALIGNMENT, 2)
    return to_grid @ np.array([[1, 0, right], [0, 1, down], [0, 0, 1]])


def _window(view: View, shape: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The 2x3 map from the view's pixels to the grid's cells, and the intrinsics that the network is told."""
    height, width = shape
    focal_length, centre = view.intrinsics[0, 0], view.intrinsics[:2, 2]
    zoom = FOCAL_LENGTH / focal_length * np.exp(rng.normal(0, [0.15, 0.08]))
    mirror = rng.choice([-1, 1])
    turn = np.array([[mirror * zoom[0], rng.normal(0, 0.02)], [rng.normal(0, 0.008), zoom[1]]])
    # Most windows hold the horizon, where the far targets and so the large errors are.
    spare = max(centre[0] * zoom[0] - width / 2, 0)
    row = _HIGHEST_SLOPE * FOCAL_LENGTH + rng.uniform(-4, 16)
    if rng.random() < 0.15:
        row -= rng.uniform(0, max(130 - height, 0))
    principal_point = np.array([width / 2 + spare * np.clip(rng.normal(0, 0.6), -1, 1), row])
    to_grid = np.column_stack([turn, principal_point - turn @ centre])
    # No camera is quite level, and some are far from it.
    row += rng.normal(0, 2 if rng.random() < 0.85 else 15)
    return to_grid, np.array([[FOCAL_LENGTH, 0, principal_point[0]], [0, FOCAL_LENGTH, row], [0, 0, 1]])


def _inside(points: np.ndarray, to_grid: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    moved = points.astype(np.float32)
    moved[:2] = to_grid[:, :2].astype(np.float32) @ moved[:2] + to_grid[:, 2:].astype(np.float32)
    inside = (moved[0] > -0.5) & (moved[0] < shape[1] - 0.5) & (moved[1] > -0.5) & (moved[1] < shape[0] - 0.5)
    return np.ascontiguousarray(moved.compress(inside, axis=1))


def _sensor(view: View, rng: np.random.Generator) -> np.ndarray:
    """Which returns a made-up sensor keeps: its beams vary in spacing and reach, its firings in number."""
    columns, _, metres, channels = view.returns
    channels, lasers = channels.astype(int), int(view.lasers)
    spacing, top = rng.choice([1, 2, 3, 4, 6, 8, 12], p=[0.25, 0.22, 0.1, 0.28, 0.07, 0.06, 0.02]), lasers
    if rng.random() < 0.38:
        spacing, top = rng.choice([1, 2, 4], p=[0.8, 0.12, 0.08]), rng.uniform(0.72, 0.93) * lasers
    beams = np.arange(lasers)
    is_fired = ((beams + rng.integers(spacing)) % spacing == 0) & (beams < top)
    if rng.random() < 0.1:
        is_fired &= rng.random(lasers) < 0.8
    if rng.random() < 0.1:
        is_fired &= beams > rng.uniform(0.3, 0.6) * lasers
    kept = is_fired[channels]
    if rng.random() < 0.2:  # Fewer firings in a turn.
        kept &= columns % rng.uniform(3, 9) < 2.3
    if rng.random() < 0.2:
        kept &= rng.random(len(kept)) > rng.uniform(0.05, 0.4)
    if rng.random() < 0.04:
        kept &= metres < rng.uniform(20, 60)
    if rng.random() < 0.02:  # No scan lines at all.
        kept = rng.random(len(kept)) < rng.uniform(0.02, 0.4)
    return kept


def _recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.04, (3, 3))
    levels = 255 * rng.uniform(0.75, 1.25) * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    return cv2.LUT(cv2.transform(image, mixing), levels.clip(0, 255).astype(np.uint8))
