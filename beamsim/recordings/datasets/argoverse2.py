"""Argoverse 2's sensor and lidar datasets.

A sweep's file holds the returns of two stacked VLP-32Cs, compensated and in the vehicle's frame. Each LiDAR is a
recording of its own. The lower one hangs upside down, and its frame is turned upright.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...channels.cones import is_return
from ...channels.lasers import LaserTable, laser_table
from ...channels.rings import map_rings
from ...formats.feather import read_columns
from ...formats.scan_files import ScanFile, read_scan_file
from ...formats.timestamps import nearest_in_time
from ...frames.record import safe_name
from ...geometry.boxes import Boxes
from ...geometry.camera import Matrix, Rig, checked_intrinsics, heading_of, upright_turn
from ...geometry.motion import deskew
from ...geometry.scans import Scan, as_scan
from ...geometry.trajectory import Trajectory
from ...plumbing.caching import cached
from ...plumbing.errors import BeamsimError, damaged, option
from ...sweeps.labelling import Labels
from ...sweeps.sweep import Sweep
from ..folders import Folder
from ..options import SourceOptions
from ..recording import Origin, Recording
from .argoverse2_folders import by_time, place_in_log, subset_of_log, sweeps_and_images
from .argoverse2_tables import LIDARS, read_boxes, read_poses, recounted_table, remounted_table

_TABLES = {
    "mounts": "calibration/egovehicle_SE3_sensor.feather",
    "cameras": "calibration/intrinsics.feather",
    "poses": "city_SE3_egovehicle.feather",
}
_ANNOTATIONS = "annotations.feather"
_LASERS = 32  # `laser_number` counts through the upper LiDAR's, and then the lower one's.
_RING_CAMERAS = [
    "ring_front_center",
    *(f"ring_{place}_{side}" for place in ("front", "rear", "side") for side in ("left", "right")),
]
_PERIOD = 0.1
_SWEEPS_MEASURED = 2


class Argoverse2(Recording):
    collection = "argoverse2"
    comes_deskewed = True
    counts_points_in_boxes = True
    description = "Argoverse 2 (a log's sensors/lidar/*.feather)"

    def __init__(self, log: Path, lidar: str, options: SourceOptions) -> None:
        if options.lasers and lidar == "down_lidar" and _looks_down(options.lasers):
            options = replace(options, lasers=_upside_down(options.lasers))
        super().__init__(f"{safe_name(log.name)}_{lidar}", log, options)
        self.lidar, self.is_main_lidar = lidar, lidar == "up_lidar"
        self.shared = {part: str(log / name) for part, name in _TABLES.items() if (log / name).is_file()}
        if "mounts" not in self.shared:
            self.unmet_need = (
                f"{log}: no {_TABLES['mounts']}, which places its LiDARs. Download the whole log."
            )

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        # The map's rasters are no scans, and must not pass for a user's own.
        log, rest = place_in_log(folder)
        if not rest:
            return _TABLES["poses"] in folder.files
        if rest == "sensors/lidar":
            return bool(by_time(folder, (".feather",)))
        return (log / _TABLES["mounts"]).is_file() or (log / _TABLES["poses"]).is_file()

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        logs: dict[str, list[Folder]] = {}
        for folder in folders:
            log, rest = place_in_log(folder)
            if rest.startswith("sensors"):
                logs.setdefault(log.name, []).append(folder)
        for named in logs.values():
            log, source = place_in_log(named[0])[0], named[0].source
            sweeps, images = sweeps_and_images(log, named)
            for lidar in options.lidar.among(LIDARS, log):
                recording = cls(log, lidar, options)
                recording.subset = subset_of_log(log, source)
                recording._add_frames(sweeps, images)
                if recording.is_main_lidar or not recording.cast_sensor:  # A cast export has one sensor.
                    yield recording

    def _add_frames(self, sweeps: dict[float, str], images: dict[str, dict[float, str]]) -> None:
        """Frames count from the first sweep, missing ones too. Each gets the nearest image, as in the devkit."""
        times = sorted(sweeps)
        steps = np.maximum(np.rint(np.diff(times, prepend=times[:1]) / _PERIOD), 1)
        numbers = (np.cumsum(steps) - 1).astype(int).tolist()
        self.times[None] = dict(zip(numbers, times, strict=True))
        self.add("scan", {number: sweeps[time] for number, time in self.times[None].items()})
        if images or "cameras" in self.shared:
            self.default_cameras = self.options.camera.among(list(images) or _RING_CAMERAS, self.path)
        for camera in images.keys() & self.default_cameras:
            exposures = list(images[camera])
            nearest = zip(numbers, nearest_in_time(times, exposures), strict=True)
            self.times[camera] = {number: exposures[place] for number, place in nearest if place >= 0}
            self.add(
                "image", {number: images[camera][time] for number, time in self.times[camera].items()}, camera
            )

    @classmethod
    def origin(cls, name: str) -> Origin:
        lidar = next((lidar for lidar in LIDARS if name.endswith(lidar)), "")
        return Origin(name.removesuffix(f"_{lidar}"), lidar=lidar)

    def reading(self) -> dict[str, object]:
        """The tables' stamps, since an export's scans rest on them too."""
        return {part: self.stamp(path) for part, path in self.shared.items()}

    # Sweeps

    def read_scan(self, number: int) -> ScanFile:
        lidar_to_vehicle, file = self._lidar_to_vehicle, read_scan_file(self.scans[number])
        if "laser_number" not in (file.rows.dtype.names or ()):
            raise BeamsimError(
                f"{self.scans[number]}: no column laser_number, which tells the LiDARs apart. Use the original file."
            )
        if self.cast_sensor:
            return file._replace(viewpoint=lidar_to_vehicle)
        places = np.flatnonzero((file.rows["laser_number"] >= _LASERS) == (self.lidar == "down_lidar"))
        return ScanFile(file.rows.take(places), lidar_to_vehicle, file.encode, places)

    def sweep_of(self, file: ScanFile, number: int) -> Sweep:
        """Compensation at speed lifts the returns off their cones, so a sweep can't bear its rings' map out."""
        sweep = super().sweep_of(file, number)
        assert sweep.scan is not None and sweep.rings is not None
        if not sweep.lasers or self.ring_map is None:
            return sweep
        if (channels := self.ring_map.take(sweep.rings)).min(initial=0) >= 0:
            channels[~is_return(sweep.scan)] = -1
            sweep.known_labels["laser"] = Labels(sweep.lasers, channels)
        return sweep

    def scan_and_rings(self, file: ScanFile, number: int) -> tuple[Scan, NDArray[np.int16] | None]:
        scan, rings = super().scan_and_rings(file, number)
        assert rings is not None
        return scan, rings if self.cast_sensor else rings % np.int16(_LASERS)

    def own_lasers(self) -> LaserTable:
        return _upside_down(laser_table("vlp32c")) if self.lidar == "down_lidar" else laser_table("vlp32c")

    def sample_scan(self, number: int) -> tuple[Scan, NDArray[np.int16] | None]:
        """With the compensation undone, so that the returns lie on their lasers' cones."""
        file = self.read_scan(number)
        scan, rings = self.scan_and_rings(file, number)
        sweep = Sweep(scan, fields=file.rows)
        times = self.point_times(sweep, number)
        motion = self.trajectory.motion(self.times[None][number] + _PERIOD / 2) if self.trajectory else None
        points = sweep.xyz if times is None or motion is None else deskew(sweep.xyz, -times, motion)
        return as_scan(points.T), rings

    @cached
    def ring_map(self) -> NDArray[np.int16] | None:
        """The rings' order differs from log to log."""
        if not self.lasers:
            return None
        with suppress(BeamsimError):  # Each sweep is then labelled by itself, or says why it can't be.
            scan, rings = map(np.concatenate, zip(*self.sample_scans(_SWEEPS_MEASURED), strict=True))
            return map_rings(scan, rings, self.lasers)
        return None

    def motion(self, number: int) -> None:
        """The sweeps come deskewed, to the time in their names."""

    def boxes(self, number: int) -> Boxes | None:
        if not (path := self.path / _ANNOTATIONS).is_file():
            return None
        nanoseconds, boxes = self.once(read_boxes, str(path))
        rows = np.flatnonzero(nanoseconds == self._nanoseconds(number))
        return boxes.take(rows).transformed(np.linalg.inv(self._lidar_to_vehicle))

    def _nanoseconds(self, number: int) -> int:
        return int(Path(self.scans[number]).stem)

    # Calibration and poses

    def rig(self, camera: str, number: int) -> Rig:
        if "cameras" in self.shared:
            return self.once(self._rig, camera)
        if camera in self.times:
            raise BeamsimError(f"{self.path}: images, but no {_TABLES['cameras']}. Download the whole log.")
        return super().rig(camera, number)

    def _rig(self, camera: str) -> Rig:
        """The images come undistorted, so k1, k2 and k3 are not applied."""
        path = self.shared["cameras"]
        names = ("sensor_name", "fx_px", "fy_px", "cx_px", "cy_px", "width_px", "height_px")
        cameras = {name: values for name, *values in zip(*read_columns(path, names), strict=True)}
        if camera not in cameras:
            raise BeamsimError(
                f"{path}: it doesn't describe {camera}. Choose other cameras with {option('camera')}."
            )
        fx, fy, cx, cy, width, height = cameras[camera]
        intrinsics = checked_intrinsics([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], f"{path}: {camera}")
        return Rig(
            intrinsics,
            np.linalg.solve(self._mount(camera), self._lidar_to_vehicle),
            (int(width), int(height)),
        )

    @cached
    def forward(self) -> float:  # type: ignore[override]
        return heading_of(self._lidar_to_vehicle)

    @cached
    def trajectory(self) -> Trajectory | None:  # type: ignore[override]
        if "poses" not in self.shared:
            return None
        nanoseconds, poses = read_poses(self.shared["poses"], "timestamp_ns")
        return Trajectory(nanoseconds / 1e9, poses @ self._lidar_to_vehicle)

    @cached
    def _lidar_to_vehicle(self) -> Matrix:
        mount = self._mount(self.lidar)
        return mount @ upright_turn(mount)

    def _mount(self, sensor: str) -> Matrix:
        if self.unmet_need:
            raise BeamsimError(self.unmet_need)
        mounts = dict(zip(*self.once(read_poses, self.shared["mounts"], "sensor_name"), strict=True))
        if sensor not in mounts:
            raise damaged(self.shared["mounts"], f"it doesn't place {sensor}")
        return mounts[sensor]

    # Its layout in an export

    @property
    def _export_root(self) -> str:
        return f"{self.subset}/{self.path.name}" if self.subset else self.path.name

    def scan_place(self, number: int) -> str:
        return f"{self._export_root}/sensors/lidar/{Path(self.scans[number]).name}"

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        cameras = (f"sensors/cameras/{camera}" for camera in self.cameras)
        for name in (*_TABLES.values(), _ANNOTATIONS, "map", *cameras):
            yield f"{self._export_root}/{name}", self.path / name

    @property
    def lidar_to_file(self) -> Matrix:
        return self._lidar_to_vehicle

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, bytes]]:
        """The points and boxes are in the vehicle's frame, so only the table of mounts changes."""
        for lidar, mount in mounts.items():
            table = remounted_table(str(lidar.path / _TABLES["mounts"]), lidar._lidar_to_vehicle @ mount)
            yield f"{lidar._export_root}/{_TABLES['mounts']}", table

    @classmethod
    def recounted_files(
        cls, counts: dict[Self, dict[int, list[int]]]
    ) -> Iterator[tuple[str, Iterable[bytes]]]:
        for lidar, by_number in counts.items():
            sweeps = [(lidar._nanoseconds(number), in_boxes) for number, in_boxes in by_number.items()]
            table = recounted_table(str(lidar.path / _ANNOTATIONS), sweeps)
            yield f"{lidar._export_root}/{_ANNOTATIONS}", [table]


def _looks_down(lasers: LaserTable) -> bool:
    """As the VLP-32C's own table does, and one that was measured on the lower LiDAR doesn't."""
    return lasers.elevations[0] + lasers.elevations[-1] < 0


def _upside_down(lasers: LaserTable) -> LaserTable:
    elevations, heights = (
        tuple(0.0 - value for value in values[::-1]) for values in (lasers.elevations, lasers.heights)
    )
    return LaserTable(f"{lasers.name}, upside down", elevations, heights)
