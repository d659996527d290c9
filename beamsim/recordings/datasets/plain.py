"""A user's own folder: depth PNGs or scans, with images, calibration and poses if there are any."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from ...formats.pose_files import read_pose_file
from ...formats.text import read_intrinsics
from ...frames.record import safe_name
from ...geometry.camera import LIDAR_AT_CAMERA, Rig
from ...geometry.pixels import Size
from ...geometry.trajectory import Trajectory
from ...plumbing.caching import cached
from ...plumbing.errors import BeamsimError, option
from ..folders import Folder, name_within, subset_of
from ..options import SourceOptions
from ..recording import Recording
from .plain_camera import Calibration, find_calibration, has_matrix_file, heading_by_camera, placed_lidar
from .plain_contents import SCAN_FOLDERS, contents
from .plain_pairing import Files, key_of, paired

_POSE_FILE = re.compile(r".*(pose|traject|odom|groundtruth).*\.(txt|csv|tum)")
_USUAL_PERIOD = 0.1  # Seconds for a turn.


class Plain(Recording):
    collection = "plain"
    description = (
        "a plain folder (depth/*.png, or scans as .pcd, .ply, .npy or .bin; with rgb/ and a calibration)"
    )
    is_named_by_user = True
    is_fallback = True

    calibration = Calibration(None, None, {})
    pose_error: str | None = None

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        return any(contents(folder))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        named_files = {folder.source.as_posix() for folder in folders if folder.source.is_file()}
        found = [(folder, each) for folder in folders for each in contents(folder)]
        laid_out = {each.root for _, each in found if not each.is_loose}
        seen = set()
        for folder, (root, parts, kind, is_doubtful, is_loose) in found:
            if (key := (root.resolve(), kind, is_loose)) in seen:
                continue
            seen.add(key)
            named = root.parent if root.name.lower() in SCAN_FOLDERS else root
            recording = cls(safe_name(name_within(named, folder.source) + kind), root, options)
            is_beside_other = folder.is_beside_dataset or not laid_out.isdisjoint(root.parents)
            if (
                is_loose and root in laid_out and folder.source.is_dir()
            ):  # Such as a mesh or a map of the scene.
                recording.unmet_need = (
                    f"{root}: these loose files beside a recording may not be sweeps. Name them to use them."
                )
            elif is_doubtful and is_beside_other:
                recording.unmet_need = (
                    f"{root}: these loose scans beside a dataset may not be sweeps. "
                    "Name the folder to use them."
                )
            else:
                recording.subset = subset_of(root, folder.source)
                recording._fill(parts, named_files if folder.source.is_file() else None)
            yield recording

    def _fill(self, parts: dict[str, Files], named_files: set[str] | None) -> None:
        frames, root = paired(parts), Folder.at(self.path)
        wanted = {n for n, path in frames.paths.get("scan", {}).items() if path in (named_files or ())}
        for part, paths in frames.paths.items():
            self.add(part, {n: path for n, path in paths.items() if not named_files or n in wanted})
        self.times = {None: frames.times.get(next(iter(parts)), {}), "camera": frames.times.get("image", {})}
        has_pngs = "depth" in parts or "target" in parts
        if has_pngs and self.options.units_per_metre:
            self.units_per_metre = self.options.units_per_metre
        stated = self.options.calibration
        is_all_stated = stated and stated.size and stated.lidar_to_camera is not None
        try:
            if has_pngs or "image" in parts or has_matrix_file(root) or is_all_stated:
                self.calibration = find_calibration(root, self.options)
                self.shared |= self.calibration.files
            if needs := list(self._needs(parts)):
                self.unmet_need = f"{self.path} needs {'; and '.join(needs)}."
        except BeamsimError as error:
            self.unmet_need = str(error)
        with suppress(BeamsimError):  # Each frame reports bad extrinsics.
            self.forward = heading_by_camera(self._lidar_to_camera)
        # A folder called `scans` is a part of the one above it, even when it is the only part.
        homes = [root, Folder.at(self.path.parent)] if root.name in SCAN_FOLDERS else [root]
        if poses := [
            home.path / name
            for home in homes
            for name in sorted(home.files)
            if _POSE_FILE.fullmatch(name.lower())
        ]:
            self.shared["poses"] = str(poses[0])
            try:
                self.trajectory = self._read_trajectory(self.shared["poses"])
            except BeamsimError as error:
                self.pose_error = str(error)

    def _needs(self, parts: dict[str, Files]) -> Iterator[str]:
        camera, lidar_to_camera, files = self.calibration
        is_placed = lidar_to_camera is not None or "extrinsics" in files
        has_camera = is_placed or parts.keys() & {"depth", "image", "target"}
        if any(len(set(map(key_of, files))) < len(files) for files in parts.values()):
            yield "one file of each kind for each frame (two names differ only in a word such as 'rgb')"
        if parts.keys() & {"depth", "target"} and not self.options.units_per_metre:
            yield f"its depth unit: pass {option('depth_unit')} (mm for NYU, kitti for 1/256 m)"
        if has_camera and not (camera or "intrinsics" in parts):
            yield f"intrinsics: add the camera's calibration file, or pass {option('intrinsics')} (fx,fy,cx,cy)"
        if has_camera and "depth" not in parts and not is_placed:
            yield "extrinsics: add lidar_to_camera.txt, a 4x4 matrix"

    def _read_trajectory(self, path: str) -> Trajectory:
        """The file's poses are the LiDAR's, or where there are no scans the camera's."""
        file, numbers = read_pose_file(path), self.numbers
        poses = file.poses
        if not self.scans:
            lidar_to_camera = placed_lidar(self.calibration)
            poses = poses @ (LIDAR_AT_CAMERA if lidar_to_camera is None else lidar_to_camera)
        if file.times is not None and self.times[None]:
            return Trajectory(file.times, poses)
        if file.numbers is not None:
            posed = file.numbers.tolist()
        elif len(poses) == len(numbers):
            posed = numbers
        elif file.times is None and not self.times[None] and numbers[-1] < len(poses):
            posed = list(range(len(poses)))
        else:
            raise BeamsimError(
                f"{path}: it holds {len(poses):,} poses for {len(numbers):,} frames. Give one line for each frame."
            )
        if file.times is not None:
            self.times[None] = dict(zip(posed, file.times.tolist(), strict=True))
        elif not self.times[None]:
            period = self._period()
            self.times = {None: {number: number * period for number in posed}}
        known = [place for place, number in enumerate(posed) if number in self.times[None]]
        return Trajectory(np.array([self.times[None][posed[place]] for place in known]), poses[known])

    def _period(self) -> float:
        """What a scan that goes all round took, by its points' times."""
        if self.scans:
            sweep = self.sweep(min(self.scans))
            if sweep.times is not None and np.histogram(sweep.azimuths, 12, (-180, 180))[0].all():
                return float(np.ptp(sweep.times))
        return _USUAL_PERIOD

    def has_usual_cameras(self) -> bool:
        """Depth maps without extrinsics show their lasers only if they fit a known rig."""
        _, lidar_to_camera, files = self.calibration
        return not self.scans and lidar_to_camera is None and "extrinsics" not in files

    def rig(self, camera: str, number: int) -> Rig:
        sources, (described, _, _) = self.sources(camera, number), self.calibration
        if self._lidar_to_camera is None and not sources.keys() & {"depth", "image", "target"}:
            return super().rig(camera, number)
        size = described.size if described else None
        if not (size or sources.keys() & {"depth", "image", "target"}):
            size = self._size_of_images
        if own := self.parts.get(("intrinsics", None), {}).get(number):
            return Rig(read_intrinsics(own), self._lidar_to_camera, size)
        if not described or described.intrinsics is None:
            raise BeamsimError(
                f"{sources.get('depth') or sources['scan']}: there is no intrinsics file of the same name. Add one."
            )
        return Rig(described.intrinsics, self._lidar_to_camera, size, described.lens)

    @cached
    def _lidar_to_camera(self) -> np.ndarray | None:
        return placed_lidar(self.calibration)

    @cached
    def _size_of_images(self) -> Size | None:
        images = self.parts.get(("image", None))
        return self.read_image(images[min(images)]).size if images else None

    def reading(self) -> dict[str, object]:
        camera, lidar_to_camera, files = self.calibration
        # The settings and the files' stamps say all there is of bare intrinsics for depth maps.
        is_bare = lidar_to_camera is None and "extrinsics" not in files and not (camera and camera.lens)
        if is_bare and not (self.scans or self.options.camera.wanted):
            return super().reading()
        values = [*(camera or ()), lidar_to_camera]
        return super().reading() | {
            "camera": [v.tolist() if isinstance(v, np.ndarray) else v for v in values]
        }

    def cast_companions(self) -> Iterator[tuple[str, Path]]:
        """What the exported calibration describes. Images keep their names, which may tell their times."""
        if not self.unmet_need:
            for part, folder in (("image", "rgb"), ("intrinsics", "intrinsics")):
                for path in map(Path, self.parts.get((part, None), {}).values()):
                    yield f"{self.name}/{folder}/{path.name}", path

    def notes(self, camera: str, number: int) -> list[str]:
        return [f"no pose. {self.pose_error}"] if self.pose_error else []
