"""Which of a neighbour's patches may show what the frame's own sweep didn't see. The others need not be tried."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, Points
from ..plumbing.jit import kernel
from .deskewed import Deskewed
from .grid import BEHIND, UNSEEN, compare

_STRIDE = 8  # One column in this many is asked about, and answers for those up to the next on either side.


def novel_cells(neighbour: Deskewed, to_own: Matrix, own: Deskewed | None) -> NDArray[np.uint32]:
    """Cells of the neighbour's range image, counted row by row."""
    image = neighbour.surface.image
    asked = np.ascontiguousarray(image.points[:, ::_STRIDE])
    is_novel = np.ones(asked.shape, bool)
    if own and len(neighbour.xyz[0]):
        verdicts = compare(own.grid, _taken(neighbour.xyz, asked.ravel()), to_own).reshape(asked.shape)
        is_novel = (verdicts == BEHIND) | (verdicts == UNSEEN) | (asked < 0)
        if own.sweep.view:  # The picture's edge cuts across the road, so overlap there by a row.
            is_novel[1:] |= is_novel[:-1].copy()
    return _cells_beside(is_novel, image.nearness, neighbour.vehicle)


@kernel
def _taken(points: Points, which: NDArray[np.int32]) -> Points:
    """`points[:, which]`, with the first point for -1."""
    taken = np.empty((3, len(which)), np.float32)
    for axis in range(3):
        for i in range(len(which)):
            taken[axis, i] = points[axis, np.uint32(max(which[i], 0))]
    return taken


@kernel
def _cells_beside(is_novel: Any, nearness: Any, vehicle: Any) -> NDArray[np.uint32]:
    (height, columns), count = nearness.shape, np.uint32(0)
    cells, asked = np.empty(nearness.size + 1, np.uint32), is_novel.shape[1]
    for row in range(height):
        for group in range(asked):
            if is_novel[row, group] | is_novel[row, group + 1 if group + 1 < asked else 0]:
                for step in range(_STRIDE):
                    near = nearness[row, np.uint32(group * _STRIDE + step)]
                    cells[count] = row * columns + group * _STRIDE + step
                    count += np.uint32((near > 0) & (near < vehicle[np.uint32(group * _STRIDE + step)]))
    return cells[:count].copy()
