"""Lists of KITTI frames, such as the Eigen split, in the formats that circulate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..formats.text import read_text
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike
from ..recordings.datasets.kitti import DRIVE
from .record import SYNTHETIC, FrameRecord, frame_id

# BTS, monodepth and packnet-sfm start a line with the frame's image; what follows it is another file.
_PATH = re.compile(
    rf"(?P<drive>{DRIVE})/(?:[a-z_]+/){{0,2}}image_0(?P<camera>[23])/(?:data/)?(?P<number>[0-9]{{1,10}})\."
)
_MONODEPTH2 = re.compile(
    rf"(?P<drive>{DRIVE})/?[\s,;]+(?P<number>[0-9]{{1,10}})[\s,;]+(?P<camera>[lr23])\s*$"
)


@dataclass(frozen=True)
class Split:
    """A list of frames, as `read_split` gives it. `frame.id in split` says whether a frame is listed."""

    name: str
    ids: frozenset[str]

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id: str) -> bool:
        return re.sub(f"^{SYNTHETIC}/", "kitti/", id) in self.ids  # The demo's drives are named like KITTI's.

    def report(self, frames: Iterable[FrameRecord]) -> str:
        """How many listed frames are among `frames`, and how many of those have ground truth."""
        kinds = [frame.target_kind for frame in frames if frame.id in self]
        found, annotated = len(kinds), kinds.count("annotated")
        return f"{self.name}: {len(self):,} frames listed, {found:,} found, {annotated:,} with ground truth"


def read_split(path: PathLike) -> Split:
    """Read a list of KITTI frames in the format of BTS, monodepth, monodepth2 or packnet-sfm.

    >>> _ = Path("list.txt").write_text("2011_09_26/2011_09_26_drive_0002_sync 69 l")
    >>> "kitti/2011_09_26_drive_0002_sync/image_02/0000000069" in beamsim.read_split("list.txt")
    True
    """
    ids = set()
    for index, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        text = line.lower().replace("\\", "/")
        if not (match := _PATH.search(text) or _MONODEPTH2.search(text)):
            raise BeamsimError(
                f"{path}, line {index}: {line.strip()[:60]!r} names no KITTI frame. Give an image's path, "
                "or a line like '2011_09_26/2011_09_26_drive_0002_sync 69 l'."
            )
        camera = "image_02" if match["camera"] in "l2" else "image_03"
        ids.add(frame_id("kitti", match["drive"], camera, int(match["number"])))
    if not ids:
        raise BeamsimError(f"{path}: lists no frame. Check that it is the right file.")
    return Split(str(path), frozenset(ids))


def listed(records: Sequence[FrameRecord], splits: Sequence[Split], holder: object) -> list[bool]:
    """Whether any of the splits lists each frame. `holder` is where the frames are."""
    chosen = [any(record.id in split for split in splits) for record in records]
    if not any(chosen):
        raise BeamsimError(
            f"{splits[0].name}: none of its frames are in {holder}. Add the drives that it lists."
        )
    return chosen
