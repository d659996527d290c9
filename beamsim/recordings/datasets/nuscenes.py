"""nuScenes, and Lyft Level 5 in its schema: the key frames of each camera, each with the LiDAR sweep of its sample."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ...channels.lasers import LaserTable, laser_table
from ...formats.scan_files import ScanFile, read_scan_file
from ...frames.record import safe_name
from ...geometry.boxes import Boxes
from ...geometry.camera import Matrix, Rig, checked_intrinsics, heading_of, upright_turn
from ...geometry.pixels import Size
from ...plumbing.errors import BeamsimError
from ..folders import Folder
from ..options import SourceOptions
from ..recording import Origin, Recording
from .nuscenes_boxes import TABLE, Annotations, recounted_table
from .nuscenes_export import ListedSweep, list_files, remounted_table
from .nuscenes_tables import (
    Capture,
    is_lidar,
    is_sensor_folder,
    key_frames,
    read_rows,
    read_transforms,
    reading_tables,
    tables_of,
)

_TABLES = ("sample_data", "sample", "scene", "sensor", "calibrated_sensor", "ego_pose")
_ROOF_LIDAR = "LIDAR_TOP"  # Its drive has the scene's name, and another LiDAR's has that LiDAR's name too.

Drive = TypeVar("Drive", bound="NuScenes")


class _Exposure(NamedTuple):
    pose: Matrix  # From the camera to the world.
    intrinsics: Matrix
    size: Size | None


class NuScenes(Recording):
    collection = "nuscenes"
    description = "nuScenes and Lyft Level 5 (v1.0-mini/sample_data.json beside samples/)"
    forward = 90.0
    counts_points_in_boxes = True
    map_folders = ("maps/",)

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        super().__init__(name, path, options)
        self.exposures: dict[tuple[str, int], _Exposure] = {}  # By camera and number.
        self.poses: dict[int, Matrix] = {}
        self.filenames: dict[int, str] = {}
        self.samples: dict[int, str] = {}  # The key frames' tokens.
        self.annotations = Annotations(path)
        self.labels: dict[int, dict[str, str]] = {}  # By number and place.
        self.carried: list[tuple[str, Path]] = []
        self.listed_in: set[Path] = set()  # The mini set's scenes are in the full set's tables too.
        self.mount_tokens: set[str] = set()  # Of its rows in `calibrated_sensor`.
        # The turn of a LiDAR that hangs upside down, as Lyft's front ones do.
        self.upright: Matrix = np.eye(4)

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        # Sweeps and radar aren't used, but must not pass for a user's own scans.
        return is_sensor_folder(folder) or bool(tables_of(folder))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        versions: dict[Path, Path] = {}  # Folders of tables, by their real path.
        drives: dict[str, Self] = {}
        for folder in folders:
            for tables in (found := tables_of(folder)):
                versions.setdefault(tables.resolve(), tables)
            if not found and folder.name == "lidar_top" and folder.path.parent.name == "samples":
                yield cls._without_tables(folder, options)
        for tables in versions.values():
            with reading_tables(tables):
                captures = key_frames(tables)
                sweeps = [
                    each for sample in captures.values() for name, each in sample.items() if is_lidar(name)
                ]
                if any(sweep.path for sweep in sweeps):
                    cls._add_samples(tables, captures, drives, options)
                else:
                    yield cls._without_sweeps(tables, sweeps, options)
        yield from drives.values()

    @classmethod
    def _without_tables(cls, folder: Folder, options: SourceOptions) -> Self:
        """Its sweeps can be exported and calibrated from, but nothing places a camera."""
        sweeps = cls("sweeps", folder.path, options)
        sweeps.add("scan", dict(enumerate(sorted(folder.by_stem((".pcd.bin",)).values()))))
        sweeps.filenames = {n: f"samples/{_ROOF_LIDAR}/{Path(path).name}" for n, path in sweeps.scans.items()}
        sweeps.unmet_need = f"{folder.path}: no nuScenes tables. Unpack v1.0-* beside the samples folder."
        return sweeps

    @classmethod
    def _without_sweeps(cls, tables: Path, sweeps: list[Capture], options: SourceOptions) -> Self:
        empty = cls(safe_name(tables.name), tables, options)
        empty.unmet_need = (
            f"{tables}: only tables in nuScenes' schema, without the LiDAR sweeps that they list, such as "
            f"{sweeps[0].filename}. Unpack the sensors' files into {tables.parent}."
            if sweeps
            else f"{tables}: its tables list no LiDAR's key frames. Name a dataset that has a LiDAR."
        )
        return empty

    @classmethod
    def _add_samples(
        cls,
        tables: Path,
        captures: dict[str, dict[str, Capture]],
        drives: dict[str, Self],
        options: SourceOptions,
    ) -> None:
        sensors = sorted({name for sample in captures.values() for name in sample})
        lidars = options.lidar.among([name for name in sensors if is_lidar(name)], tables)
        cameras = options.camera.among([name for name in sensors if not is_lidar(name)], tables)
        used = [capture for sample in captures.values() for capture in sample.values()]
        vehicle = read_transforms(tables, "ego_pose", {capture.moment for capture in used})
        mounts = read_transforms(tables, "calibrated_sensor", {capture.mount for capture in used})
        intrinsics = {
            row["token"]: checked_intrinsics(matrix, f"{tables}/calibrated_sensor.json: {row['token']}")
            for row in read_rows(tables, "calibrated_sensor")
            if row["token"] in mounts and (matrix := row.get("camera_intrinsic"))
        }
        scenes = {row["token"]: safe_name(row["name"]) for row in read_rows(tables, "scene")}
        counts: Counter[str] = Counter()
        annotations = Annotations(tables)

        for sample in sorted(read_rows(tables, "sample"), key=lambda row: row["timestamp"]):
            scene, of_sample = scenes[sample["scene_token"]], captures[sample["token"]]
            number, counts[scene] = counts[scene], counts[scene] + 1
            images = {camera: of_sample[camera] for camera in cameras if camera in of_sample}
            exposures = {
                (camera, number): _Exposure(
                    vehicle[each.moment] @ mounts[each.mount], intrinsics[each.mount], each.size
                )
                for camera, each in images.items()
            }
            for lidar in sorted(of_sample.keys() & lidars):
                name, sweep = _drive_name(scene, lidar), of_sample[lidar]
                if name not in drives:
                    drives[name] = cls(name, tables, options)
                    drives[name]._describe(mounts[sweep.mount], list(images))
                    drives[name].annotations, drives[name].is_main_lidar = annotations, lidar == _ROOF_LIDAR
                drives[name].listed_in.add(tables)
                drives[name].samples[number] = sample["token"]
                drives[name]._add_sample(number, sweep, vehicle[sweep.moment] @ mounts[sweep.mount], images)
                drives[name].exposures |= exposures

    def _describe(self, mount: Matrix, cameras: list[str]) -> None:
        self.shared = {name: str(self.path / f"{name}.json") for name in _TABLES}
        self.subset = "test" if self.path.name.endswith("-test") or self.path.name == "test_data" else None
        self.default_cameras = cameras or self.default_cameras
        self.upright = upright_turn(mount)
        self.forward = heading_of(mount @ self.upright)

    def _add_sweep(self, number: int, filename: str, path: str | None, pose: Matrix) -> None:
        self.poses[number], self.filenames[number] = pose @ self.upright, filename
        if path:
            self.add("scan", {number: path})

    def _add_sample(self, number: int, sweep: Capture, pose: Matrix, images: dict[str, Capture]) -> None:
        self._add_sweep(number, sweep.filename, sweep.path, pose)
        for camera, image in images.items():
            if image.path:
                self.add("image", {number: image.path}, camera)

    @classmethod
    def origin(cls, name: str) -> Origin:
        scene, mark, lidar = name.partition("_LIDAR")
        return Origin(scene, lidar=f"LIDAR{lidar}" if mark else _ROOF_LIDAR)

    def read_scan(self, number: int) -> ScanFile:
        file = read_scan_file(self.scans[number], self.options.columns or 5)
        return file if self.upright[2, 2] > 0 else file._replace(viewpoint=self.upright)

    def own_lasers(self) -> LaserTable:
        """Lyft's cars have 40 or 64 lasers, and their fifth column is no ring."""
        is_nuscenes = all(f"/{_ROOF_LIDAR}/" in name for name in self.filenames.values())
        return laser_table("hdl32e") if is_nuscenes else super().own_lasers()

    def has_usual_cameras(self) -> bool:
        return True

    def rig(self, camera: str, number: int) -> Rig:
        if not self.exposures:
            return super().rig(camera, number)
        if (camera, number) not in self.exposures:
            raise BeamsimError(
                f"{self.shared['sample_data']}: no {camera} record for it. Unpack the tables again."
            )
        pose, intrinsics, size = self.exposures[camera, number]
        # The vehicle moves between the sweep and the exposure, so the way leads through the world.
        return Rig(intrinsics, np.linalg.solve(pose, self.poses[number]), size)

    def pose(self, number: int, camera: str | None = None) -> Matrix | None:
        return self.poses.get(number)

    def boxes(self, number: int) -> Boxes | None:
        in_world = self.annotations.boxes(self.samples[number]) if number in self.samples else None
        return None if in_world is None else in_world.transformed(np.linalg.inv(self.poses[number]))

    def scan_place(self, number: int) -> str:
        return self.filenames[number]

    def label_files(self, number: int) -> dict[str, str]:
        return self.labels.get(number, {})

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        return iter(self.carried)

    @classmethod
    def prepare_scan_export(cls, recordings: Sequence[Self]) -> None:
        """One drive carries what belongs to all that share their tables."""
        for tables, drives in _by_tables(recordings).items():
            with reading_tables(tables):
                sweeps, others = list_files(tables)
                of_drive = {_drive_name(*key): listed for key, listed in sweeps.items()}
                used = [sweep for drive in drives for sweep in of_drive[drive.name]]
                vehicle = read_transforms(tables, "ego_pose", {sweep.moment for sweep in used})
                mounts = read_transforms(tables, "calibrated_sensor", {sweep.mount for sweep in used})
                for drive in drives:
                    drive.mount_tokens.update(sweep.mount for sweep in of_drive[drive.name])
                    if drive.path == tables:
                        drive._renumber(of_drive[drive.name], vehicle, mounts)
            drives[0].carried += [
                (name, tables.parent / name) for name in (tables.name, "maps", "can_bus", *others)
            ]

    def _renumber(
        self, sweeps: list[ListedSweep], vehicle: dict[str, Matrix], mounts: dict[str, Matrix]
    ) -> None:
        """Count all the sweeps in the order of time, so that a scene is made of a frame's true neighbours."""
        paths = {self.filenames[number]: path for number, path in self.scans.items()}
        samples = {self.filenames[number]: sample for number, sample in self.samples.items()}
        self.parts, self.exposures, self.poses, self.filenames, self.samples = {}, {}, {}, {}, {}
        for sweep in sweeps:
            if (path := Path(paths.get(sweep.filename, self.path.parent / sweep.filename))).is_file():
                number, pose = len(self.poses), vehicle[sweep.moment] @ mounts[sweep.mount]
                self._add_sweep(number, sweep.filename, str(path), pose)
                self.labels[number] = sweep.labels
                if sweep.filename in samples:
                    self.samples[number] = samples[sweep.filename]

    @property
    def calibration_key(self) -> Hashable:
        return self.path, min(self.mount_tokens, default=None)

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str]]:
        """The poses are the vehicle's and the boxes are in the world, so only the calibration changes."""
        for tables, drives in _by_tables(mounts).items():
            by_token: dict[str, Matrix] = {
                token: drive.upright @ mounts[drive] for drive in drives for token in drive.mount_tokens
            }
            yield f"{tables.name}/calibrated_sensor.json", remounted_table(tables, by_token)

    @classmethod
    def recounted_files(
        cls, counts: dict[Self, dict[int, list[int]]]
    ) -> Iterator[tuple[str, Iterable[bytes]]]:
        by_sample: dict[Annotations, dict[str, list[int]]] = defaultdict(dict)
        for drive, by_number in counts.items():
            if drive.is_main_lidar:
                by_sample[drive.annotations] |= {drive.samples[n]: each for n, each in by_number.items()}
        by_token = ChainMap(*(annotations.by_token(own) for annotations, own in by_sample.items()))
        for tables in _by_tables(counts):
            yield f"{tables.name}/{TABLE}.json", recounted_table(tables, by_token)


def _by_tables(recordings: Iterable[Drive]) -> dict[Path, list[Drive]]:
    groups = defaultdict(list)
    for recording in recordings:
        for tables in sorted(recording.listed_in):
            groups[tables].append(recording)
    return groups


def _drive_name(scene: str, lidar: str) -> str:
    return scene if lidar == _ROOF_LIDAR else f"{scene}_{lidar}"
