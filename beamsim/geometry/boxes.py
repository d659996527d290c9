"""Boxes around labelled objects, and the points and rays that meet them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..plumbing.jit import kernel
from .camera import Matrix, Points


@dataclass(frozen=True, eq=False)
class Boxes:
    """The labelled objects of one frame, in its LiDAR's frame.

    A box's own frame is at its centre, with x along its length, y along its width and z up.

    >>> import numpy as np
    >>> pose = np.eye(4)
    >>> pose[0, 3] = 10
    >>> car = Boxes(poses=pose[None], sizes=np.array([[4.0, 2.0, 1.5]]), categories=["Car"])
    >>> car.count_inside(np.array([[8.5, 0, 0], [7.5, 0, 0]])).tolist()
    [1]
    """

    poses: Matrix  # (K, 4, 4), from each box's own frame.
    sizes: Matrix  # (K, 3): length, width and height in metres.
    categories: Sequence[str]  # As the dataset names them.

    def __len__(self) -> int:
        return len(self.categories)

    @property
    def centres(self) -> Matrix:
        """(K, 3) metres."""
        return self.poses[:, :3, 3]

    @property
    def corners(self) -> Matrix:
        """(K, 8, 3) metres."""
        offsets = self.sizes[:, None] * np.array(list(product((-0.5, 0.5), repeat=3)))
        return offsets @ self.poses[:, :3, :3].transpose(0, 2, 1) + self.centres[:, None]

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> "Boxes":
        """The boxes in these rows."""
        rows = np.asarray(rows, np.intp)
        return Boxes(self.poses[rows], self.sizes[rows], [self.categories[row] for row in rows])

    def transformed(self, transform: Matrix) -> "Boxes":
        """The same boxes in another frame, to which the 4x4 `transform` leads."""
        return replace(self, poses=transform @ self.poses)

    def count_inside(self, points: Matrix) -> NDArray[np.int64]:
        """(K,) how many of the (N, 3) points lie in each box."""
        xyz = np.ascontiguousarray(points.T, np.float32)
        return _count_inside(xyz, np.linalg.inv(self.poses), self.sizes / 2)

    def count_crossing(self, directions: Matrix) -> NDArray[np.int64]:
        """(K,) how many rays from the origin, in these (N, 3) directions, would meet each box if nothing hid it."""
        counts = np.zeros(len(self), np.int64)
        for row, (to_box, size) in enumerate(zip(np.linalg.inv(self.poses), self.sizes, strict=True)):
            origin, steps = to_box[:3, 3:], to_box[:3, :3] @ directions.T
            with np.errstate(divide="ignore", invalid="ignore"):
                low, high = (-size[:, None] / 2 - origin) / steps, (size[:, None] / 2 - origin) / steps
            enters, leaves = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
            counts[row] = np.count_nonzero((enters <= leaves) & (leaves > 0))
        return counts


NO_BOXES = Boxes(np.empty((0, 4, 4)), np.empty((0, 3)), ())


def boxes_on_bases(bases: Matrix, sizes: Matrix, categories: Sequence[str]) -> Boxes:
    """From (K, 4, 4) poses at the middle of each box's underside."""
    poses = bases.copy()
    poses[:, :3, 3] += poses[:, :3, 2] * sizes[:, 2:] / 2
    return Boxes(poses, sizes, categories)


@kernel
def _count_inside(points: Points, to_boxes: Matrix, half_sizes: Matrix) -> NDArray[np.int64]:
    counts, xs, ys, zs = np.zeros(len(to_boxes), np.int64), points[0], points[1], points[2]
    for box in range(len(to_boxes)):
        (a, b, c, d), (e, f, g, h), (j, k, m, n) = to_boxes[box, 0], to_boxes[box, 1], to_boxes[box, 2]
        (length, width, height), count = half_sizes[box], 0
        for i in range(len(xs)):
            x, y, z = xs[i], ys[i], zs[i]
            count += (
                (abs(a * x + b * y + c * z + d) <= length)
                & (abs(e * x + f * y + g * z + h) <= width)
                & (abs(j * x + k * y + m * z + n) <= height)
            )
        counts[box] = count
    return counts
