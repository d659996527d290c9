"""A frame's name: `collection/drive/camera/0000000005`."""

import re
from dataclasses import dataclass

SYNTHETIC = "synthetic"  # The collection of the demo's drives.
SYNTHETIC_MARKER = "SYNTHETIC.txt"
EXPORT_RECORD = "beamsim-export.json"
DEMO_FOLDER = "synthetic-kitti"


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """What is known of a frame without reading its pixels.

    Attributes:
        id: `collection/drive/camera/number`. The last parts are also its `drive`, `camera` and `number`.
        subset: "train", "val", "selection", "test" or None.
        target_kind: "annotated", "fused", "sparse" or None.
        has_image: whether the camera's image is stored.
        synthetic: whether it is a frame of the demo.
    """

    id: str
    drive: str  # collection/drive
    camera: str
    number: int  # Its place in the drive: consecutive numbers are consecutive moments.
    subset: str | None  # "train", "val", "selection" or "test"
    target_kind: str | None  # "annotated", "fused", or "sparse" for the frame's own full sparse map
    has_image: bool
    synthetic: bool


def frame_id(collection: str, drive: str, camera: str, number: int) -> str:
    return f"{collection}/{drive}/{camera}/{number:010d}"


def safe_name(text: str) -> str:
    """A user's name for a drive or camera, made fit to be one part of an id or of a path."""
    return re.sub(r"[^\w-]+", "_", text)[-80:] or "_"
