"""From a frame of any size to the network's grid, and back."""

import cv2
import numpy as np
import torch

from .candidates import FOCAL_LENGTH, Map, Planes, lay_out
from .network import STRIDE, CandidateNet

_ROWS_ABOVE_HORIZON, _ROWS_ABOVE_RETURNS = 24, 8  # Of the grid. Training had no targets higher up.
_GRID_WIDTHS = 64, 1536  # Whatever the focal length.
_MEDIAN_METRES = 6, 30  # A scene that is nearer or farther, such as a room, is scaled to a street's size.
_FARTHEST_GUESS = 120.0  # Metres, unless a return is farther.
_USUAL_FOCAL_LENGTH = 0.6  # In image widths, which makes a view of 80 degrees.
# The least relative error for each cell beyond the outermost returns, where no target has checked the network.
_ERROR_PER_CELL = 0.008
_HALF_GAP = 6  # Cells, between the scan lines of a sensor with 16 beams.


@torch.no_grad()
def complete(
    network: CandidateNet, image: np.ndarray | None, depth: np.ndarray, intrinsics: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) metres, and the error to expect of each. `depth` must hold a return."""
    height, width = depth.shape
    if intrinsics is None:
        focal_length = _USUAL_FOCAL_LENGTH * max(width, height)
        intrinsics = np.array([[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]])
    size = _grid_size(intrinsics, width, height)
    zoom_x, zoom_y = size[0] / width, size[1] / height
    to_grid = np.array([[zoom_x, 0, (zoom_x - 1) / 2], [0, zoom_y, (zoom_y - 1) / 2], [0, 0, 1]])

    rows, columns = np.divmod(np.flatnonzero(depth > 0), width)
    metres = depth[rows, columns]
    highest_return, horizon = to_grid[1] @ [0, rows[0], 1], to_grid[1] @ intrinsics[:, 2]
    top = max(int(min(highest_return - _ROWS_ABOVE_RETURNS, horizon - _ROWS_ABOVE_HORIZON)), 0)
    to_grid[1, 2] -= top
    median = float(np.median(metres))
    scale = float(np.clip(median, *_MEDIAN_METRES)) / median
    returns = np.array([*(to_grid[:2] @ [columns, rows, np.ones_like(rows)]), metres * scale], np.float32)

    shape = size[1] - top, size[0]
    spare_rows, spare_columns = -shape[0] % STRIDE, -shape[1] % STRIDE
    if image is not None:
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)[top:]
        image = cv2.copyMakeBorder(image, 0, spare_rows, 0, spare_columns, cv2.BORDER_REPLICATE)
    planes = lay_out(returns, image, to_grid @ intrinsics, (shape[0] + spare_rows, shape[1] + spare_columns))
    log_depth, error = _run(network, planes)[:, : shape[0], : shape[1]]
    dense = np.exp(_continued_upwards(log_depth, top)) / np.float32(scale)
    dense = dense.clip(float(metres.min()) / 2, max(float(metres.max()), _FARTHEST_GUESS))
    error = np.maximum(np.pad(error, ((top, 0), (0, 0)), "edge"), _least_error(returns, top, size))
    return cv2.resize(dense, (width, height)), cv2.resize(dense * error, (width, height))


def _grid_size(intrinsics: np.ndarray, width: int, height: int) -> tuple[int, int]:
    size = FOCAL_LENGTH * np.array([width, height]) / np.diag(intrinsics)[:2]
    size *= np.clip(size.max(), *_GRID_WIDTHS) / size.max()
    return max(round(size[0]), 1), max(round(size[1]), 1)


def _run(network: CandidateNet, planes: Planes) -> Map:
    """(2, H, W) log metres and relative error."""
    inputs = torch.from_numpy(planes.inputs)[None].to(network.head.weight)
    ratio, log_error = network(inputs)[0].float().cpu().numpy()
    return np.stack([planes.base + ratio, np.exp(log_error.clip(max=0))])


def _continued_upwards(log_depth: Map, rows: int) -> Map:
    """With `rows` more above it, each smoother than the last. Nothing is known there, so nothing is drawn."""
    added: list[np.ndarray] = [log_depth[:1]]
    for _ in range(rows):
        added.append(cv2.blur(added[-1], (31, 1)))
    return np.concatenate([*added[:0:-1], log_depth])


def _least_error(returns: Map, top: int, size: tuple[int, int]) -> Map:
    """It grows outside the returns' convex hull, and deep in the holes among them, such as sky between trees."""
    outside, empty = np.ones((2, *size[::-1]), np.uint8)
    cells = np.rint(returns[:2].T + np.array([0, top])).astype(np.int32, order="C")
    cells = cells.clip(0, np.array(size, np.int32) - 1)
    cv2.fillConvexPoly(outside, cv2.convexHull(cells), 0)
    empty[cells[:, 1], cells[:, 0]] = 0
    to_hull, to_return = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (outside, empty))
    return np.minimum(np.maximum(to_hull, to_return - _HALF_GAP) * np.float32(_ERROR_PER_CELL), 1)
