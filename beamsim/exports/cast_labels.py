"""Labels for cast points, from the real returns that are nearest to them."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError
from ..recordings.recording import Recording
from ..scenes.scene import Scene
from ..sweeps.sweep import Sweep
from .point_labels import Labels, encode_labels, kind_of, label_paths, read_labels

# Where the nearest return's scan has no labels: the metres within which one of the frame's own stands in.
# Beyond that the label is 0, which the datasets leave out of training.
_LABEL_REACH = 0.5


class SceneLabels:
    """The labels of a scene's real returns."""

    def __init__(self, recording: Recording, scene: Scene) -> None:
        self._recording, self._scene = recording, scene
        self._own_paths = label_paths(recording, scene.number)

    def files_for(self, sweep: Sweep) -> dict[str, Any]:
        """By place, the bytes of the files that give each cast point the label of its nearest real return."""
        return {place: encode_labels(self._transferred(place, sweep)) for place in self._own_paths}

    def _transferred(self, place: str, sweep: Sweep) -> Labels:
        assert sweep.casting
        numbers, indices = sweep.casting.numbers, sweep.casting.indices
        own = self._read(self._own_paths[place], self._scene.number)
        labels = {name: np.zeros(len(sweep), values.dtype) for name, values in own.items()}

        def fill(points: NDArray[np.intp], source: Labels, rows: NDArray[Any]) -> None:
            for name, values in labels.items():
                values[points] = source[name][rows]
            is_labelled[points] = True

        is_labelled = np.zeros(len(sweep), bool)
        for number in np.unique(numbers).tolist():
            source = own if number == self._scene.number else self._of_neighbour(number, kind_of(place))
            if source.keys() == own.keys():
                fill(points := np.flatnonzero(numbers == number), source, indices[points])
        if len(points := np.flatnonzero(~is_labelled)):
            near, rows = self._nearest_own(sweep, points)
            fill(points[near], own, rows)
        return labels

    def _of_neighbour(self, number: int, kind: tuple[str, str]) -> Labels:
        """Empty if it has none, as between key frames. Its own frame reports a damaged file."""
        with suppress(BeamsimError):
            for place, path in label_paths(self._recording, number).items():
                if kind_of(place) == kind:
                    return self._read(path, number)
        return {}

    def _read(self, path: str, number: int) -> Labels:
        return read_labels(path, len(self._recording.read_scan(number).rows))

    def _nearest_own(
        self, sweep: Sweep, points: NDArray[np.intp]
    ) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which of these points have a return of the frame's own scan within reach, and the row of each such return."""
        from scipy.spatial import KDTree  # Slow to import.

        assert sweep.casting
        real = self._recording.sweep(self._scene.number).deskewed().T
        rows = np.flatnonzero(np.isfinite(real).all(axis=1))
        mount = self._scene.to_stamp @ sweep.casting.to_scene
        cast = sweep.points[points] @ mount[:3, :3].T + mount[:3, 3]
        metres, nearest = KDTree(real[rows], balanced_tree=False).query(
            cast, distance_upper_bound=_LABEL_REACH
        )
        near = np.isfinite(metres)
        return near, rows[nearest[near]]
