"""What a dataset says of its own layout, so that an export looks like its source."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Self

from ..frames.record import FrameRecord
from ..geometry.camera import Matrix
from .exported import DescribeExtras
from .listing import Listing

DEPTH_FOLDERS = {
    "depth": "velodyne_raw",
    "target": "groundtruth_depth",
    "image": "image",
    "intrinsics": "intrinsics",
}


class ExportLayout(Listing):
    """A place is a path within a variant's folder. The defaults are those of a plain folder."""

    exports_png_only: ClassVar[bool] = False  # Whether its loaders find an image only as a PNG.
    # Their pictures go into an export even if images are left out.
    map_folders: ClassVar[tuple[str, ...]] = ()
    # Whether its labels state the number of points in each box, which `recounted_files` gives for cast scans.
    counts_points_in_boxes: ClassVar[bool] = False

    # Whole scans

    @classmethod
    def prepare_scan_export(cls, recordings: Sequence[Self]) -> None:
        """List what only an export of whole scans needs, such as the sweeps between key frames."""

    def scan_place(self, number: int) -> str:
        """Where the scan goes."""
        return f"{self.name}/scans/{Path(self.scans[number]).name}"

    def label_files(self, number: int) -> dict[str, str]:
        """By their place, the files with a label for each of the scan's points: a byte each, or an `.npz`."""
        return {}

    def companions(self, sources: Sequence[Path]) -> Iterator[tuple[str, Path]]:
        """The files and folders that go along with its scans, each with its place. Some may not exist."""
        return iter(())

    @classmethod
    def recounted_files(
        cls, counts: dict[Self, dict[int, list[int]]]
    ) -> Iterator[tuple[str, Iterable[bytes]]]:
        """Each file of labels and its bytes, given the exported points in each of `boxes`, by frame number."""
        return iter(())

    # Cast scans

    def cast_companions(self) -> Iterator[tuple[str, Path]]:
        """The files that go along with cast scans only, each with its place."""
        return iter(())

    @property
    def calibration_key(self) -> Hashable:
        """Equal for the recordings that share a calibration file, whose cast sensor must have one mount."""
        return self.drive

    @property
    def lidar_to_file(self) -> Matrix | None:
        """4x4, if the layout has its points in another frame than the sensor's, such as the vehicle's."""
        return None

    # Depth maps

    @classmethod
    def depth_extras(cls) -> DescribeExtras | None:
        """What adds calibration, lists and links to its depth maps. Datasets that share one are described together."""
        return None

    @classmethod
    def depth_layout(cls, records: Sequence[FrameRecord]) -> Callable[[FrameRecord], dict[str, str]]:
        """For an export of these frames' depth maps: where each part of one of its own goes, without a suffix."""
        return lambda record: {
            part: f"{record.drive}/{record.camera}/{folder}/{record.number:010d}"
            for part, folder in DEPTH_FOLDERS.items()
        }
