"""Neighbouring sweeps in one frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..channels.lasers import LaserTable
from ..geometry.camera import Matrix, Points
from ..plumbing.caching import cached
from ..sweeps.sweep import Sweep
from ..variants import Variant
from .casting import RETURNED, Hits, trace
from .deskewed import Deskewed
from .novelty import novel_cells
from .scanning import Within, scan


@dataclass(eq=False, repr=False)
class PlacedSweep:
    """One of a scene's sweeps. It keeps its own frame, since where it saw from tells which space was empty."""

    number: int
    returns: Deskewed
    to_scene: Matrix

    @property
    def xyz(self) -> Points:
        return self.returns.xyz

    @cached
    def from_scene(self) -> Matrix:
        return np.linalg.inv(self.to_scene)


@dataclass(eq=False, repr=False)
class Scene:
    """The sweeps around frame `number`, in its LiDAR's frame at the moment that it faces forward.

    >>> import tempfile, beamsim
    >>> folder = beamsim.write_demo(tempfile.mkdtemp(), drives=1, frames=3)
    >>> scene = beamsim.open_recordings([folder])[0].scene(1)
    >>> sorted(scene.poses)
    [0, 1, 2]
    >>> scene.cast([[0, 0, 0]], [[0, 2, -0.5]]).shape
    (1,)
    """

    number: int
    sweeps: list[PlacedSweep]  # The nearest in time first.
    left_out: dict[int, str]  # By number, why a neighbour is not among them.
    to_stamp: Matrix  # From the scene's frame to the LiDAR's at the moment of the sweep's `pose`.
    lasers: LaserTable | None  # The source's.
    forward: float  # The vehicle's heading, in degrees to the left of the x axis.
    _find_road: Callable[[], float]

    def __repr__(self) -> str:
        return f"<Scene of {len(self.sweeps)} sweeps around frame {self.number}>"

    @property
    def poses(self) -> dict[int, Matrix]:
        """By number, the 4x4 transform from each sweep's frame to the scene's."""
        return {sweep.number: sweep.to_scene for sweep in self.sweeps}

    @property
    def points(self) -> NDArray[np.float32]:
        """(N, 3) every return in metres, those of moving objects included."""
        moved = [sweep.xyz.T @ sweep.to_scene[:3, :3].T + sweep.to_scene[:3, 3] for sweep in self.sweeps]
        return np.concatenate([np.empty((0, 3)), *moved], dtype=np.float32)

    @property
    def road_level(self) -> float:
        """The z of the road beneath the LiDAR, in metres. A recording has one, so that a mount stays rigid."""
        return self._find_road()

    @property
    def own(self) -> PlacedSweep | None:
        """The frame's own sweep, unless it was left out."""
        return self.sweeps[0] if self.sweeps and self.sweeps[0].number == self.number else None

    @cached
    def cells(self) -> dict[int, NDArray[np.uint32]]:
        """By frame, the cells of its range image that rays are cast at."""
        if not (own := self.own):
            return {sweep.number: novel_cells(sweep.returns, sweep.to_scene, None) for sweep in self.sweeps}
        cells = {own.number: np.flatnonzero(own.returns.surface.image.nearness > 0).astype(np.uint32)}
        # To fill the own sweep's shadows, a few far views do as well as all: every third, from the farthest.
        for side in (1, -1):
            farthest_first = [
                sweep for sweep in reversed(self.sweeps) if side * (sweep.number - own.number) > 0
            ]
            for sweep in farthest_first[::3]:
                cells[sweep.number] = novel_cells(sweep.returns, sweep.to_scene, own.returns)
        return cells

    def cast(self, origins: ArrayLike, directions: ArrayLike) -> NDArray[np.float32]:
        """(N,) the metres that each ray travels to a recorded surface, or NaN where there is no return.

        `directions` is (N, 3), of any length. `origins` is (N, 3), or one point for all the rays.
        """
        return self.trace(origins, directions).ranges

    def trace(self, origins: ArrayLike, directions: ArrayLike, max_range: float = math.inf) -> Hits:
        """As `cast`, with why a ray has no return, and with the real return that is nearest to each hit."""
        return trace(self, origins, directions, max_range)

    def scan(
        self, variant: Variant | str, within: Within | None = None, to_scene: Matrix | None = None
    ) -> Sweep:
        """What a sensor would record here in one instant, in its own frame: x ahead, y left and z up.

        `variant` names the sensor and its mount, and is cast whether or not it says so. The sweep's `casting` tells
        where the sensor was, and what became of the rays that gave no point. `within` saves time: given (N, 3)
        directions and their origin in the scene's frame, it says which rays are worth firing. A 4x4 `to_scene` puts the
        sensor there instead of on its mount.

        >>> import tempfile, beamsim
        >>> folder = beamsim.write_demo(tempfile.mkdtemp(), drives=1, frames=3)
        >>> sweep = beamsim.open_recordings([folder])[0].scene(1).scan("xt32+height0.6+forward2")
        >>> sweep.casting.fired, len(sweep.lasers)
        (64000, 32)
        """
        return scan(self, variant, within, to_scene)

    def fields_at(self, hits: Hits) -> NDArray[Any] | None:
        """For each ray that returned, the file's fields of the nearest real return. Depth maps have none."""
        returned = hits.outcomes == RETURNED
        numbers, indices = hits.numbers[returned], hits.indices[returned]
        files = {sweep.number: sweep.returns.sweep.fields for sweep in self.sweeps}
        layout = next((rows.dtype for rows in files.values() if rows is not None), None)
        if layout is None:
            return None
        fields = np.zeros(len(numbers), layout)
        for number, rows in files.items():
            if rows is not None and rows.dtype == layout:
                chosen = np.flatnonzero(numbers == number)
                fields[chosen] = rows.take(indices[chosen])
        return fields
