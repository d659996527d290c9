"""nuScenes, and Lyft Level 5 in its schema: the key frames of each camera, each with the LiDAR sweep of its sample."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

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
from .nuscenes_boxes import Annotations
from .nuscenes_tables import Capture, key_frames, read_rows, read_transforms, reading_tables

_TABLES = ("sample_data", "sample", "scene", "sensor", "calibrated_sensor", "ego_pose")
_LYFT_FILE = re.compile(r"host-\w+_(lidar|cam)\d+_\d+\.\w+")
_ROOF_LIDAR = "LIDAR_TOP"  # Its drive has the scene's name, and another LiDAR's has that LiDAR's name too.


class _Exposure(NamedTuple):
    pose: Matrix  # From the camera to the world.
    intrinsics: Matrix
    size: Size | None


class NuScenes(Recording):
    collection = "nuscenes"
    description = "nuScenes and Lyft Level 5 (v1.0-mini/sample_data.json beside samples/)"
    forward = 90.0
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
        self.upright: Matrix | None = (
            None  # The turn of a LiDAR that hangs upside down, as Lyft's front ones do.
        )

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        # Sweeps and radar aren't used, but must not pass for a user's own scans.
        return _is_sensor_folder(folder) or bool(_tables_of(folder))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        versions: dict[Path, Path] = {}  # Folders of tables, by their real path.
        drives: dict[str, Self] = {}
        for folder in folders:
            for tables in (found := _tables_of(folder)):
                versions.setdefault(tables.resolve(), tables)
            if not found and folder.name == "lidar_top" and folder.path.parent.name == "samples":
                yield cls._without_tables(folder, options)
        for tables in versions.values():
            with reading_tables(tables):
                captures = key_frames(tables)
                sweeps = [
                    each for sample in captures.values() for name, each in sample.items() if _is_lidar(name)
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
        lidars = options.lidar.among([name for name in sensors if _is_lidar(name)], tables)
        cameras = options.camera.among([name for name in sensors if not _is_lidar(name)], tables)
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
                name, sweep = scene if lidar == _ROOF_LIDAR else f"{scene}_{lidar}", of_sample[lidar]
                if name not in drives:
                    drives[name] = cls(name, tables, options)
                    drives[name]._describe(mounts[sweep.mount], list(images))
                    drives[name].annotations, drives[name].is_main_lidar = annotations, lidar == _ROOF_LIDAR
                drives[name].samples[number] = sample["token"]
                drives[name]._add_sample(number, sweep, vehicle[sweep.moment] @ mounts[sweep.mount], images)
                drives[name].exposures |= exposures

    def _describe(self, mount: Matrix, cameras: list[str]) -> None:
        self.shared = {name: str(self.path / f"{name}.json") for name in _TABLES}
        self.subset = "test" if self.path.name.endswith("-test") or self.path.name == "test_data" else None
        self.default_cameras = cameras or self.default_cameras
        turn = upright_turn(mount)
        self.forward, self.upright = heading_of(mount @ turn), turn if turn[2, 2] < 0 else None

    def _add_sample(self, number: int, sweep: Capture, pose: Matrix, images: dict[str, Capture]) -> None:
        self.poses[number] = pose if self.upright is None else pose @ self.upright
        self.filenames[number] = sweep.filename
        if sweep.path:
            self.add("scan", {number: sweep.path})
        for camera, image in images.items():
            if image.path:
                self.add("image", {number: image.path}, camera)

    @classmethod
    def origin(cls, name: str) -> Origin:
        scene, mark, lidar = name.partition("_LIDAR")
        return Origin(scene, lidar=f"LIDAR{lidar}" if mark else _ROOF_LIDAR)

    def read_scan(self, number: int) -> ScanFile:
        file = read_scan_file(self.scans[number], self.options.columns or 5)
        return file if self.upright is None else file._replace(viewpoint=self.upright)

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
        for tables in dict.fromkeys(each.path for each in recordings if each.shared):
            with reading_tables(tables):
                cls._list_whole(tables, {each.name: each for each in recordings if each.path == tables})

    @classmethod
    def _list_whole(cls, tables: Path, drives: dict[str, Self]) -> None:
        """Sweeps are numbered after their scene's key frames. One drive carries what belongs to them all."""
        root, carried = tables.parent, next(iter(drives.values())).carried
        carried += [(name, root / name) for name in (tables.name, "maps", "can_bus")]
        scenes = {row["token"]: safe_name(row["name"]) for row in read_rows(tables, "scene")}
        scene_of = {row["token"]: scenes[row["scene_token"]] for row in read_rows(tables, "sample")}
        sensors = {row["token"]: row["channel"] for row in read_rows(tables, "sensor")}
        sensor_of = {
            row["token"]: sensors[row["sensor_token"]] for row in read_rows(tables, "calibrated_sensor")
        }
        labels = _label_files(tables)
        numbers = {name: number for each in drives.values() for number, name in each.filenames.items()}
        for row in read_rows(tables, "sample_data"):
            name, sensor = row["filename"], sensor_of[row["calibrated_sensor_token"]]
            if not _stays_inside(name):
                continue
            if not _is_lidar(sensor):
                carried.append((name, root / name))
                continue
            scene = scene_of[row["sample_token"]]
            if not (drive := drives.get(scene if sensor == _ROOF_LIDAR else f"{scene}_{sensor}")):
                continue
            if name not in numbers and (root / name).is_file():
                numbers[name] = number = max(drive.filenames) + 1
                drive.filenames[number] = name
                drive.add("scan", {number: str(root / name)})
            if name in numbers and row.get("token") in labels:
                drive.labels[numbers[name]] = labels[row["token"]]


def _label_files(tables: Path) -> dict[str, dict[str, str]]:
    """Those that are there, by their sweep's token and their place."""
    found: dict[str, dict[str, str]] = {}
    for table in ("lidarseg", "panoptic"):
        if (tables / f"{table}.json").is_file():
            for row in read_rows(tables, table):
                if _stays_inside(name := row["filename"]) and (path := tables.parent / name).is_file():
                    found.setdefault(row["sample_data_token"], {})[name] = str(path)
    return found


def _stays_inside(filename: str) -> bool:
    """A table must not make an export write outside its folder."""
    return bool(filename) and not Path(filename).is_absolute() and ".." not in Path(filename).parts


def _is_lidar(sensor: str) -> bool:
    return sensor.startswith("LIDAR")


def _is_sensor_folder(folder: Folder) -> bool:
    return folder.name.startswith(("lidar_", "cam_", "radar_")) and folder.path.parent.name in (
        "samples",
        "sweeps",
    )


def _tables_of(folder: Folder) -> list[Path]:
    """The folders of tables that this one is, or whose files it holds."""
    if "sample_data.json" in folder.files:
        return [folder.path]
    if _is_sensor_folder(folder):
        return [path.parent for path in sorted(folder.path.parents[1].glob("*/sample_data.json"))]
    if folder.files and _LYFT_FILE.fullmatch(folder.files[0]):
        root, subset = folder.path.parent, folder.name.rpartition("_")[0]  # train_lidar goes with train_data.
        found = [*root.glob("sample_data.json"), *sorted(root.glob("*/sample_data.json"))]
        return [path.parent for path in found if path.parent.name.startswith(subset)]
    return []
