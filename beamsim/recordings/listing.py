"""Where each part of each of a drive's frames is. Nothing here reads a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from ..frames.record import SYNTHETIC, FrameRecord, frame_id

# A frame exists once one of these does. Other parts, such as calibration, only serve frames.
_OWN_PARTS = ("image", "depth", "target", "scan")


class Listing:
    collection: ClassVar[str]  # The first part of its frames' ids.
    target_without_truth: ClassVar[str | None] = "sparse"  # The kind that a frame without ground truth has.

    default_cameras: Sequence[str] = ("camera",)  # Those of a recording that has only scans.
    subset: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        # By part and camera, where each frame's is: a path, unless the dataset reads it in its own way.
        self.parts: dict[tuple[str, str | None], dict[int, Any]] = {}
        self.shared: dict[str, Any] = {}  # Parts that serve every frame.
        self.repeats: Counter[str] = Counter()  # Files that were found twice, by part.
        self.repeat_examples: dict[str, tuple[str, str]] = {}  # One that was used, and one that wasn't.

    def add(self, part: str, sources: dict[int, Any], camera: str | None = None) -> None:
        """List a part ("scan", "image", "depth", "target", ...) by frame number. The first source to hold one wins."""
        held = self.parts.setdefault((part, camera), {})
        for number, source in sources.items():
            if held.setdefault(number, source) != source and part in _OWN_PARTS:
                self.repeats[part] += 1
                self.repeat_examples.setdefault(part, (held[number], source))

    def keep_cameras(self, cameras: Sequence[str]) -> None:
        self.default_cameras = cameras
        self.parts = {key: held for key, held in self.parts.items() if key[1] in (None, *cameras)}

    @property
    def drive(self) -> str:
        return f"{self.collection}/{self.name}"

    @property
    def cameras(self) -> list[str]:
        with_files = {camera for (_, camera), held in self.parts.items() if camera and held}
        return sorted(with_files) or list(self.default_cameras)

    @property
    def numbers(self) -> list[int]:
        """The numbers of the frames that have a scan or a sparse depth map."""
        return sorted(
            set().union(*(held for (part, _), held in self.parts.items() if part in ("scan", "depth")))
        )

    @property
    def scans(self) -> dict[int, Any]:
        return self.parts.get(("scan", None), {})

    def records(self) -> Iterator[FrameRecord]:
        """One for each camera at each moment of which there is anything."""
        for camera in self.cameras:
            held = {
                part: self.parts.get((part, camera)) or self.parts.get((part, None), {})
                for part in _OWN_PARTS
            }
            for number in sorted(set().union(*held.values())):
                kind = "annotated" if number in held["target"] else self.target_without_truth
                id = frame_id(self.collection, self.name, camera, number)
                yield FrameRecord(
                    id,
                    self.drive,
                    camera,
                    number,
                    self.subset,
                    kind,
                    number in held["image"],
                    self.collection == SYNTHETIC,
                )

    def sources(self, camera: str, number: int) -> dict[str, Any]:
        """Where the parts are that one frame is built from."""
        own = {
            part: held[number]
            for (part, of), held in self.parts.items()
            if of in (camera, None) and number in held
        }
        if "depth" in own:  # The official map is used as it is.
            own.pop("scan", None)
        own.pop("labels", None)
        return self.shared | own
