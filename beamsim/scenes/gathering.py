"""From a recording to a frame's scene: read the neighbours, deskew them and register them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import MAX_DEPTH, Matrix, Points
from ..geometry.motion import Motion, deskew, motion_between, pose_after
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError
from ..recordings.loading import load_frame
from ..sweeps.sweep import Sweep
from .deskewed import Deskewed
from .registration import Registration
from .road import road_level
from .scene import PlacedSweep, Scene

if TYPE_CHECKING:
    from ..recordings.recording import Recording

REACH = 5  # Sweeps on each side.
_LONG_GAP_PERIODS = 3.5
_ROAD_SAMPLES = 5


def neighbours(recording: "Recording", camera: str | None, number: int) -> list[int]:
    """The frames whose sweeps may join this one's scene, the nearest first."""
    if not recording.is_sequence:
        return []
    around = (number + side * step for step in range(1, REACH + 1) for side in (1, -1))
    return [other for other in around if other in recording.scans or _map_camera(recording, camera, other)]


def _map_camera(recording: "Recording", camera: str | None, number: int) -> str | None:
    cameras = [camera] if camera else recording.cameras
    return next((name for name in cameras if "depth" in recording.sources(name, number)), None)


@dataclass(eq=False)
class _Returns:
    """A sweep without its empty firings, timed from the moment that it faces forward."""

    sweep: Sweep
    xyz: Points
    rows: NDArray[np.intp] | None  # Each point's row in `sweep`; None if no row was dropped.
    times: NDArray[np.float32] | None
    delay: float  # From the sweep's own time to that moment.

    @property
    def lacks_motion(self) -> bool:
        return self.times is not None and self.sweep.motion is None

    def deskewed(self, estimate: Motion | None) -> Deskewed:
        """By the dataset's motion, else by the `estimate`."""
        return self._deskewed_by(estimate) if self.lacks_motion and estimate is not None else self._as_known

    @cached
    def _as_known(self) -> Deskewed:
        return self._deskewed_by(self.sweep.motion)

    def _deskewed_by(self, motion: Motion | None) -> Deskewed:
        xyz = self.xyz if self.times is None or motion is None else deskew(self.xyz, self.times, motion)
        return Deskewed(self.sweep, xyz, self.rows)


class Scenes:
    """A recording's scenes. It holds the sweeps of the last one, which the next frame mostly shares.

    Where a frame has no scan or no extrinsics, its sweep is `camera`'s map. A scene depends on its own sweeps alone.
    """

    def __init__(self, recording: "Recording", camera: str | None = None) -> None:
        self._recording, self._camera = recording, camera
        self._read = lru_cache(4 * REACH)(partial(_read, recording, camera))

    def around(self, number: int, leave_out: bool = False) -> Scene:
        returns, left_out = {number: self._read(number)}, self._beyond_gaps(number)
        # A dense map has little to gain, and another view of a room can fit it at a wrong place.
        is_dense = (view := returns[number].sweep.view) and view.is_dense
        for other in [] if is_dense else neighbours(self._recording, self._camera, number):
            try:
                if other not in left_out:
                    returns[other] = self._read(other)
            except BeamsimError as error:
                left_out[other] = str(error)

        own = returns[number]
        estimate = None
        if any(each.lacks_motion for each in returns.values()):
            # Sweeps that are skewed alike register nearly as well as deskewed ones.
            nearest = {other: each for other, each in returns.items() if abs(other - number) <= 1}
            placed, _ = _register(nearest, number, None)
            estimate = self._motion(placed, own, number)
        placed, failed = _register(returns, number, estimate)
        for sweep in placed:
            if returns[sweep.number].lacks_motion:
                sweep.returns = returns[sweep.number].deskewed(self._motion(placed, own, sweep.number))

        to_stamp = np.eye(4) if own.sweep.motion is None else pose_after(own.sweep.motion, own.delay)
        sweeps = placed[1:] if leave_out else placed
        causes = dict(sorted((left_out | failed).items()))
        return Scene(number, sweeps, causes, to_stamp, own.sweep.lasers, own.sweep.forward, self.road_level)

    def road_level(self) -> float:
        """The z of the road beneath the LiDAR, which all the recording's scenes share."""
        return self._recording.once(_road_level, self._recording, self._camera)

    def _motion(self, placed: list[PlacedSweep], own: _Returns, number: int) -> Motion | None:
        """At one of the sweeps, from the places of those on either side."""
        poses = {sweep.number: sweep.to_scene for sweep in placed}
        before = max((other for other in poses if other < number), default=number)
        after = min((other for other in poses if other > number), default=number)
        clock = self._recording.times.get(None, {})
        if before in clock and after in clock:
            seconds = clock[after] - clock[before]
        else:
            turn = 0 if own.times is None else float(np.ptp(own.times))
            seconds = (after - before) * (self._recording.sweep_seconds or turn)
        return motion_between(poses[before], poses[after], seconds) if seconds > 0 else None

    def _beyond_gaps(self, number: int) -> dict[int, str]:
        clock = self._recording.times.get(None, {})
        timed = sorted(clock.keys() & {number, *neighbours(self._recording, self._camera, number)})
        if len(timed) < 3:
            return {}
        periods = np.abs(np.diff([clock[other] for other in timed])) / np.diff(timed)
        beyond = []
        for gap in np.flatnonzero(periods > _LONG_GAP_PERIODS * np.quantile(periods, 0.5, method="lower")):
            beyond += timed[gap + 1 :] if timed[gap] >= number else timed[: gap + 1]
        return dict.fromkeys(beyond, "a gap in time lies between")


def _has_placed_scan(recording: "Recording", camera: str | None, number: int) -> bool:
    """Without extrinsics a scan can't be brought into the camera's picture, where a map beside it already is."""
    if number not in recording.scans:
        return False
    if not (camera and _map_camera(recording, camera, number)):
        return True
    return recording.rig(camera, number).lidar_to_camera is not None


def _read(recording: "Recording", camera: str | None, number: int) -> _Returns:
    if _has_placed_scan(recording, camera, number):
        sweep = recording.sweep_of(recording.read_scan(number), number)
        sweep.times, sweep.motion = recording.point_times(sweep, number), recording.motion(number)
        with suppress(BeamsimError):  # Registration can do without it.
            sweep.pose = recording.pose(number)
    elif camera:
        sweep = load_frame(recording, camera, number, images=False).sweep
    else:
        sweep = recording.sweep(number)
    xyz, times, delay = sweep.xyz, None if recording.comes_deskewed else sweep.times, 0.0
    squares = np.einsum("ij,ij->j", xyz, xyz)
    rows = None
    if not (real := (squares > 0) & (squares < MAX_DEPTH**2)).all():
        rows = np.flatnonzero(real)
        xyz, times = xyz.take(rows, axis=1), None if times is None else times[rows]
    if times is not None and len(times) and not recording.sweep_seconds:
        heading = np.radians(sweep.forward)
        ahead = (xyz[0] * np.cos(heading) + xyz[1] * np.sin(heading)) / (np.hypot(xyz[0], xyz[1]) + 1e-6)
        delay = float(times[ahead.argmax()])
        times = times - np.float32(delay)
    return _Returns(sweep, xyz, rows, times, delay)


def road_samples(recording: "Recording") -> list[int]:
    """The frames whose sweeps tell how far below the LiDAR the road lies."""
    numbers = sorted(recording.scans) or recording.numbers
    return numbers[:: -(-len(numbers) // _ROAD_SAMPLES)]


def _road_level(recording: "Recording", camera: str | None) -> float:
    sweeps = []
    for number in road_samples(recording):
        with suppress(BeamsimError):  # Its own frame reports a damaged scan.
            sweeps.append(_read(recording, camera, number).xyz)
    return road_level(sweeps)


def _register(
    returns: dict[int, _Returns], number: int, estimate: Motion | None
) -> tuple[list[PlacedSweep], dict[int, str]]:
    """The sweeps that could be placed, the frame's own first, and why each of the others couldn't."""
    own = returns[number].sweep
    placed = {number: PlacedSweep(number, returns[number].deskewed(estimate), np.eye(4))}
    others, failed = [other for other in returns if other != number], {}
    if not others:
        return [placed[number]], {}
    try:
        registration = Registration(placed[number], own.forward)
    except BeamsimError as error:
        return [placed[number]], dict.fromkeys(others, str(error))
    for other in others:
        deskewed = returns[other].deskewed(estimate)
        guesses = _guesses(returns, placed, other)
        if len(placed) == 1:
            guesses += registration.blind_guesses(other - number)
        try:
            placed[other] = PlacedSweep(
                other, deskewed, registration.place(deskewed, guesses, abs(other - number) == 1)
            )
        except BeamsimError as error:
            failed[other] = str(error)
    return list(placed.values()), failed


def _guesses(returns: dict[int, _Returns], placed: dict[int, PlacedSweep], number: int) -> list[Matrix]:
    """From the nearest sweep that is placed: by the dataset's poses, and by going on as before."""
    nearest, *farther = sorted(placed, key=lambda other: abs(other - number))
    start, guesses = placed[nearest].to_scene, []
    known, wanted = returns[nearest].sweep.pose, returns[number].sweep.pose
    if known is not None and wanted is not None:
        guesses.append(start @ np.linalg.solve(known, wanted))
    if farther:
        per_frame = motion_between(placed[farther[0]].to_scene, start, nearest - farther[0])
        guesses.append(start @ pose_after(per_frame, number - nearest))
    return guesses
