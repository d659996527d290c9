"""One drive, whatever holds it. docs/architecture.md says how to add a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..channels.finding import UNKNOWN_NAME, find_usual_lasers
from ..channels.lasers import HDL64E, LaserTable
from ..channels.rings import map_rings
from ..formats.fields import rings_of, scan_of, times_of
from ..formats.scan_files import ScanFile, read_scan_file
from ..geometry.boxes import Boxes
from ..geometry.camera import LIDAR_AT_CAMERA, Matrix, Rig
from ..geometry.motion import Motion
from ..geometry.pixels import KITTI_UNITS_PER_METRE
from ..geometry.scans import Scan
from ..geometry.trajectory import Trajectory
from ..images.encoded import Encoded, read_encoded
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import stamp
from ..sweeps.sweep import Sweep
from .cast_sensor import CastSensor
from .export_layout import ExportLayout
from .folders import Folder
from .loading import load_frame
from .options import SourceOptions
from .plain_mount import plain_mounted_files

if TYPE_CHECKING:
    from ..scenes.scene import Scene

T = TypeVar("T")

DATASETS: dict[str, type["Recording"]] = {}  # By collection.
# For scans that come with no camera: 90 degrees wide, at the LiDAR, facing the way that the vehicle does.
_VIRTUAL_INTRINSICS, _VIRTUAL_SIZE = np.array([[640, 0, 639.5], [0, 640, 359.5], [0, 0, 1]]), (1280, 720)


class Origin(NamedTuple):
    """Where a drive was cut from."""

    name: str  # The recording's, as its publisher gives it.
    first_number: int = 0  # Of the drive's frame 0, in that recording.
    lidar: str = ""  # Which, if the recording has several. Each is a drive of its own.


class Recording(ExportLayout, ABC):
    """One drive, as `open_recordings` gives it. It has `drive`, `numbers`, `cameras`, `subset` and `lasers`.

    `sweep` and `scene` read a frame by its number. The other methods are for a dataset's subclass, which says
    which folders are its own, lists their files with `add`, and overrides whatever is particular to it.
    Listing must be quick; files are read later, on any worker, so an instance must pickle.
    """

    description: ClassVar[str]  # For the error that says what was looked for.
    is_named_by_user: ClassVar[bool] = False  # Then its name says nothing of which recording it is.
    is_sequence: ClassVar[bool] = True  # Whether neighbouring numbers are neighbouring moments.
    comes_deskewed: ClassVar[bool] = False  # Although its points have times.
    is_fallback: ClassVar[bool] = False  # Whether it only gets the folders that no other dataset claims.
    shares_folders: ClassVar[bool] = False  # Whether another dataset may use the other files of its folders.
    # Collections that may hold the same scenes under other names and contents, and why.
    unnoticed_overlaps: ClassVar[dict[str, str]] = {}

    forward = 0.0  # The vehicle's heading, in whole degrees to the left of the LiDAR's x axis.
    # If its points' times count from the moment that the head faces forward: the seconds that a turn takes.
    sweep_seconds: float | None = None
    is_main_lidar = (
        True  # Of a vehicle with several, each of which is a recording: whether this one sees most.
    )
    units_per_metre: float = KITTI_UNITS_PER_METRE  # Of its depth PNGs.
    unmet_need: str | None = None  # What the user must supply before it can be built.
    trajectory: Trajectory | None = None  # The LiDAR's, on the clock of `times`.

    def __init_subclass__(cls) -> None:
        if "collection" in vars(cls):
            DATASETS[cls.collection] = cls

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        super().__init__(name)
        self.path, self.options = path, options
        # Seconds by frame number: each camera's, and under None the sweeps'.
        self.times: dict[str | None, dict[int, float]] = {}
        self._remembered: dict[Hashable, Any] = {}

    def __repr__(self) -> str:
        return f"<Recording {self.drive}: {len(self.numbers)} frames>"

    # Finding

    @classmethod
    @abstractmethod
    def claims(cls, folder: Folder) -> bool:
        """Whether the folder holds a part of this dataset."""

    @classmethod
    @abstractmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        """The recordings in the folders that it claimed."""

    @classmethod
    def origin(cls, name: str) -> Origin | None:
        """The published recording that the drive of this name is, or is cut from."""
        return None if cls.is_named_by_user else Origin(name)

    @classmethod
    def rig_in(cls, files: Sequence[Path], camera: str | None) -> Rig | None:
        """The rig that these calibration files describe, if they are in a form that is this dataset's own."""
        return None

    # What a build notes of its frames

    def stamp(self, source: Any) -> object:
        """Changes when the source does, but not when the dataset is moved."""
        return stamp(source)

    def reading(self) -> dict[str, object]:
        """What decides how its files are read besides the files, so that a change of it rebuilds the frames."""
        stated = {"forward": self.forward, "columns": self.options.columns}
        return {name: value for name, value in stated.items() if value}

    def notes(self, camera: str, number: int) -> list[str]:
        """What the user should know about how the frame was built."""
        return []

    # Reading

    def sweep(self, number: int) -> Sweep:
        """The frame's returns as recorded, with their times, motion and pose where those are known.

        A recording that has only depth maps gives those of its first camera.
        """
        if number not in self.scans:
            for camera in self.cameras:
                if "depth" in self.sources(camera, number):
                    return load_frame(self, camera, number, images=False).sweep
            raise BeamsimError(f"{self.drive} has no frame {number}. Take one of its `numbers`.")
        sweep = self.sweep_of(self.read_scan(number), number)
        sweep.times, sweep.motion, sweep.pose = (
            self.point_times(sweep, number),
            self.motion(number),
            self.pose(number),
        )
        return sweep

    def scene(self, number: int, leave_out: bool = False) -> "Scene":
        """The sweeps around a frame, deskewed and registered to its own, whose returns `leave_out` omits."""
        from ..scenes.gathering import Scenes

        return Scenes(self).around(number, leave_out)

    def boxes(self, number: int) -> Boxes | None:
        """The frame's labelled objects, in the frame of its deskewed sweep. None if the frame isn't labelled."""
        return None

    def read_scan(self, number: int) -> ScanFile:
        return read_scan_file(self.scans[number], self.options.columns)

    def sweep_of(self, file: ScanFile, number: int) -> Sweep:
        scan, rings = self.scan_and_rings(file, number)
        lasers, error = self._found_lasers
        return Sweep(
            scan,
            None,
            lasers,
            rings,
            file.rows,
            forward=self.forward,
            labelling_error=error,
            ring_map=None if rings is None else self.ring_map,
        )

    def read_image(self, source: Any) -> Encoded:
        return read_encoded(source)

    def rig(self, camera: str, number: int) -> Rig:
        """The camera's intrinsics, and where the LiDAR sits relative to it. By default a virtual camera."""
        cosine, sine = np.cos(np.radians(self.forward)), np.sin(np.radians(self.forward))
        turn = np.array([[cosine, sine, 0, 0], [-sine, cosine, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        return Rig(_VIRTUAL_INTRINSICS, LIDAR_AT_CAMERA @ turn, _VIRTUAL_SIZE, is_virtual=True)

    def pose(self, number: int, camera: str | None = None) -> Matrix | None:
        """4x4, from the LiDAR's frame to one that is fixed for the drive: at the sweep, or at a camera's exposure."""
        time = self.times.get(camera, {}).get(number)
        return self.trajectory.at(time) if self.trajectory and time is not None else None

    def motion(self, number: int) -> Motion | None:
        """What to deskew the scan by."""
        time = self.times.get(None, {}).get(number)
        return self.trajectory.motion(time) if self.trajectory and time is not None else None

    def point_times(self, sweep: Sweep, number: int) -> NDArray[np.float32] | None:
        """Seconds from the sweep's own time to each return."""
        if sweep.fields is None or (times := times_of(sweep.fields)) is None:
            return None
        first = np.nanmin(times)
        if abs(first) > 1:  # Read off a clock, which need not be the one that stamped the sweep.
            stamped = self.times.get(None, {}).get(number, first)
            times = times - (stamped if abs(stamped - first) < 1 else first)
        return np.nan_to_num(times).astype(np.float32)

    @property
    def lasers(self) -> LaserTable | None:
        """One table for all its sweeps. None if its scans show none, and then `sweep.channels` says why."""
        return self._found_lasers[0]

    def own_lasers(self) -> LaserTable:
        """The table to use unless the user states one."""
        return find_usual_lasers(self.sample_scans(4), UNKNOWN_NAME) if self.scans else HDL64E

    def has_usual_cameras(self) -> bool:
        """Whether they sit as in the dataset that its LiDAR is known from, so that `lowest_in_view` holds."""
        return False

    def sample_scans(self, count: int) -> list[tuple[Scan, NDArray[np.int16] | None]]:
        """Up to `count` scans with their rings, spread over the recording. Damaged ones are passed over."""
        numbers, scans, errors = sorted(self.scans), [], []
        for number in numbers[:: -(-len(numbers) // count)]:
            try:
                scans.append(self.sample_scan(number))
            except BeamsimError as error:
                errors.append(error)
        if not scans:
            raise errors[0]
        return scans

    def sample_scan(self, number: int) -> tuple[Scan, NDArray[np.int16] | None]:
        """A scan to measure the lasers on, with its rings."""
        return self.scan_and_rings(self.read_scan(number), number)

    def once(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """`read(*arguments)`, remembered: for what many frames share, such as a calibration file."""
        if (key := (read, *arguments)) not in self._remembered:
            self._remembered[key] = read(*arguments)
        return self._remembered[key]

    @cached
    def cast_sensor(self) -> CastSensor | None:
        """What its returns were cast as, if it is an export of a cast variant."""
        if isinstance(scan := next(iter(self.scans.values()), None), str):
            return CastSensor.find([Path(scan).parent.parent])
        has_maps = any(part == "depth" for part, _ in self.parts)
        return CastSensor.find(self.path.parents) if has_maps else None

    @cached
    def _found_lasers(self) -> tuple[LaserTable | None, str | None]:
        if (cast := self.cast_sensor) and not self.options.lasers:
            lack = (
                f"The beams of '{cast.variant}' hold no fixed angle. Use variants that need none, such as range20, "
                "or cast a sensor, as in vlp16+cast."
            )
            return cast.lasers, None if cast.lasers else lack
        try:
            lasers = self.options.lasers or self.own_lasers()
        except BeamsimError as error:  # Variants that need no channels can do without.
            return None, str(error)
        return (lasers if self.has_usual_cameras() else lasers.for_any_camera), None

    @cached
    def ring_map(self) -> NDArray[np.int16] | None:
        """The channel of each ring, measured once so that each sweep need only bear it out."""
        with suppress(BeamsimError):
            scan, rings = self.sample_scans(1)[0]
            if self.lasers and rings is not None:
                return map_rings(scan, rings, self.lasers)
        return None

    def scan_and_rings(self, file: ScanFile, number: int) -> tuple[Scan, NDArray[np.int16] | None]:
        with naming(self.scans[number]):
            return scan_of(file.rows, file.viewpoint), rings_of(file.rows)

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str | bytes]]:
        """For an export of a cast sensor: the place and content of each file that its mount changes.

        Each mount is 4x4, from the sensor's frame to that of the recording's own LiDAR.
        """
        for recording, mount in mounts.items():
            yield from plain_mounted_files(recording, mount)
