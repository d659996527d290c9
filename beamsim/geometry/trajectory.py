"""Poses over time: where a moving frame was, and how fast it moved."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..plumbing.errors import BeamsimError
from .camera import Matrix, rigid
from .motion import Motion

# Poses may come at 200 Hz or at 1 Hz, and a few may be lost. So a gap is judged in periods, within bounds.
_LONG_GAP_SECONDS = (0.5, 5)
_LONG_GAP_PERIODS = 3.5
_MOTION_SECONDS = 0.1  # About one sweep. Rates between neighbouring poses of a fast stream are mostly noise.
_ROUNDING_SECONDS = 1e-6  # A date in float64 is no finer.


def pose_from_quaternion(xyzw: ArrayLike, translation: ArrayLike) -> Matrix:
    """The 4x4 pose of a quaternion and a translation, or (N, 4, 4) for N of each."""
    xyzw, translation = np.array(xyzw, np.float64), np.asarray(translation, np.float64)
    lengths = np.linalg.norm(xyzw, axis=-1)
    if not ((lengths > 1e-6).all() and np.isfinite(lengths).all() and np.isfinite(translation).all()):
        raise BeamsimError(
            "a pose's quaternion is zero, or one of its numbers is not finite. Correct the pose."
        )
    pose = np.zeros((*xyzw.shape[:-1], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = (
        _rotations().from_quat(xyzw).as_matrix(),
        translation,
        1,
    )
    return pose


def quaternion_of(pose: Matrix) -> NDArray[np.float64]:
    """x, y, z and w of a pose's rotation."""
    return _rotations().from_matrix(np.array(pose[:3, :3])).as_quat()


class Trajectory:
    """4x4 poses that take a moving frame's points into the world, at times in seconds and in any order."""

    def __init__(self, times: ArrayLike, poses: ArrayLike) -> None:
        times, poses = np.asarray(times, np.float64), np.asarray(poses, np.float64).reshape(-1, 4, 4)
        if times.shape != (len(poses),):
            raise BeamsimError(
                f"there are {times.size} times for {len(poses)} poses. Give one time for each pose."
            )
        known = np.isfinite(times) & np.isfinite(poses).all(axis=(1, 2))
        self.times, firsts = np.unique(times[known], return_index=True)
        self.poses = poses[known][firsts]
        gaps = np.diff(self.times)
        period = np.quantile(gaps, 0.5, method="lower") if len(gaps) else 0
        # The poses fall into stretches, between the long gaps.
        breaks = np.flatnonzero(gaps > np.clip(_LONG_GAP_PERIODS * period, *_LONG_GAP_SECONDS))
        self._starts = np.concatenate([self.times[:1], self.times[breaks + 1]])
        self._ends = np.concatenate([self.times[breaks], self.times[-1:]])

    def at(self, time: float) -> Matrix | None:
        """The pose at a time. None before the first pose, after the last, and within a long gap."""
        stretch = self._stretch(time)
        return None if stretch is None else self._between(np.clip(time, *stretch))

    def motion(self, time: float) -> Motion | None:
        """Velocity and rates of turn around a time, in the moving frame itself. None where they are unknown."""
        stretch = self._stretch(time)
        if stretch is None or stretch[0] == stretch[1]:
            return None
        start, now, end = np.clip(time + _MOTION_SECONDS * np.array([-0.5, 0, 0.5]), *stretch)
        before, after, to_own = self._between(start), self._between(end), self._between(now)[:3, :3].T
        turn = _rotations().from_matrix(after[:3, :3] @ before[:3, :3].T).as_rotvec()
        return np.concatenate([to_own @ (after[:3, 3] - before[:3, 3]), to_own @ turn]) / (end - start)

    def _stretch(self, time: float) -> tuple[float, float] | None:
        index = np.searchsorted(self._starts, time + _ROUNDING_SECONDS, "right") - 1
        if index >= 0 and time <= self._ends[index] + _ROUNDING_SECONDS:
            return self._starts[index], self._ends[index]
        return None

    def _between(self, time: float) -> Matrix:
        index = np.searchsorted(self.times, time)
        if self.times[index] == time:
            return self.poses[index].copy()
        (start, end), (before, after) = self.times[index - 1 : index + 1], self.poses[index - 1 : index + 1]
        share, rotations = (time - start) / (end - start), _rotations()
        turn = rotations.from_matrix(before[:3, :3].T @ after[:3, :3]).as_rotvec()
        rotation = before[:3, :3] @ rotations.from_rotvec(share * turn).as_matrix()
        return rigid(rotation, before[:3, 3] + share * (after[:3, 3] - before[:3, 3]))


def _rotations() -> Any:
    from scipy.spatial.transform import Rotation  # Slow to import.

    return Rotation
