"""KITTI odometry and SemanticKITTI, which adds labels to its sequences. The scans come deskewed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from ...formats.pose_files import read_pose_file
from ...geometry.camera import Matrix, Rig
from ...plumbing.errors import BeamsimError
from ..folders import Folder
from ..options import SourceOptions
from ..recording import Origin
from .kitti import KittiRecording
from .kitti_calibration import CAMERAS, CalibrationFile, places_lidar, single_file_rig

_FOLDER = re.compile(r"(?P<root>.*/sequences/[0-9]{2})(/(image_[23]|velodyne|labels))?", re.IGNORECASE)
# The raw drive that each sequence is cut from, by the odometry devkit's readme. It names none for 11-21.
_ORIGINS = {
    "00": Origin("2011_10_03_drive_0027_sync"),
    "01": Origin("2011_10_03_drive_0042_sync"),
    "02": Origin("2011_10_03_drive_0034_sync"),
    "03": Origin("2011_09_26_drive_0067_sync"),
    "04": Origin("2011_09_30_drive_0016_sync"),
    "05": Origin("2011_09_30_drive_0018_sync"),
    "06": Origin("2011_09_30_drive_0020_sync"),
    "07": Origin("2011_09_30_drive_0027_sync"),
    "08": Origin("2011_09_30_drive_0028_sync", 1100),
    "09": Origin("2011_09_30_drive_0033_sync"),
    "10": Origin("2011_09_30_drive_0034_sync"),
}


class KittiOdometry(KittiRecording):
    collection = "kitti-odometry"
    description = "KITTI odometry and SemanticKITTI (sequences/00/velodyne)"
    carried = ("calib.txt", "times.txt", "poses.txt", "image_0", "image_1", "image_2", "image_3")

    @classmethod
    def claims(cls, folder: Folder) -> bool:
        path = folder.path.as_posix()
        return path.lower().endswith("/dataset/poses") or bool(_FOLDER.fullmatch(path))

    @classmethod
    def open(cls, folders: Sequence[Folder], options: SourceOptions) -> Iterable[Self]:
        found: dict[str, Self] = {}
        poses: dict[str, str] = {}
        for folder in folders:
            if not (
                match := _FOLDER.fullmatch(folder.path.as_posix())
            ):  # The poses' archive, unpacked on its own.
                poses = folder.by_stem((".txt",)) | poses
                continue
            root = Path(match["root"])
            sequence = cls.among(found, root.name, root, options)
            sequence.add_sensor_folder(folder)
            if folder.name == "labels":
                sequence.add("labels", folder.numbered((".label",)))
            for path in (root.parents[1] / "poses" / f"{root.name}.txt", root / "poses.txt"):
                if path.is_file():
                    poses.setdefault(root.name, str(path))
            # The image archives carry a calib.txt too, without the LiDAR's line.
            if (root / "calib.txt").is_file() and not places_lidar(sequence.shared.get("calib")):
                sequence.shared["calib"] = str(root / "calib.txt")
        for name, sequence in found.items():
            sequence.drop_cameras_if_unknown()
            if name in poses:
                sequence.shared["poses"] = poses[name]
        return found.values()

    @classmethod
    def origin(cls, name: str) -> Origin:
        return _ORIGINS.get(name, Origin(name))

    def rig(self, camera: str, number: int) -> Rig:
        if camera not in CAMERAS:
            return super().rig(camera, number)
        if "calib" not in self.shared:
            raise BeamsimError(
                f"Sequence {self.name} has no calib.txt. Unpack data_odometry_calib.zip among the sources."
            )
        needs_size = number not in self.parts.get(("image", camera), ())
        return self.once(single_file_rig, self.shared["calib"], camera, needs_size)

    def pose(self, number: int, camera: str | None = None) -> Matrix | None:
        if not {"poses", "calib"} <= self.shared.keys():
            return None
        camera_poses = self.once(read_pose_file, self.shared["poses"]).poses
        lidar_to_camera = self.once(CalibrationFile, self.shared["calib"]).rigid_matrix("Tr")
        return camera_poses[number] @ lidar_to_camera if number < len(camera_poses) else None

    @property
    def export_root(self) -> str:
        return f"sequences/{self.name}"

    @classmethod
    def mounted_files(cls, mounts: dict[Self, Matrix]) -> Iterator[tuple[str, str]]:
        """The poses are the camera's, so only the calibration changes."""
        for sequence, mount in mounts.items():
            if "calib" in sequence.shared:
                yield (
                    f"{sequence.export_root}/calib.txt",
                    CalibrationFile(sequence.shared["calib"]).remounted(mount),
                )

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        if "calib" in self.shared:  # The one that places the LiDAR.
            yield f"{self.export_root}/calib.txt", Path(self.shared["calib"])
        if (poses := Path(self.shared.get("poses", "poses.txt"))).name != "poses.txt":
            yield f"poses/{self.name}.txt", poses
        yield from super().companions(sources)
