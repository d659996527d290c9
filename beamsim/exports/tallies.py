"""What is counted as each cast scan is written, for the tables and the record that come last.

Each tally waits in a file of the unfinished folder, so that it outlives its worker, and a crash.
"""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..geometry.boxes import Boxes
from ..plumbing.checksums import digest
from ..recordings.recording import Recording
from .writing import Tree, Writer

_FOLDER = ".tallies"


class Tally(NamedTuple):
    drive: str
    number: int  # The frame's.
    in_boxes: list[int]  # The exported points in each of its boxes, if the dataset states such counts.
    rays: dict[str, int]  # Those that were "fired", "empty" and "unobserved".


def boxes_to_recount(recording: Recording, number: int) -> Boxes | None:
    return recording.boxes(number) if recording.counts_points_in_boxes else None


def tally_place(scan_place: str) -> str:
    return f"{_FOLDER}/{digest(scan_place)}.json"


def settle_tallies(tree: Tree, recordings: Sequence[Recording]) -> None:
    """Put the counts of points into the datasets' labels, and those of rays into the export's record."""
    by_drive = {recording.drive: recording for recording in recordings}
    in_boxes: dict[type[Recording], dict[Recording, dict[int, list[int]]]] = defaultdict(dict)
    rays: Counter[str] = Counter()
    for path in sorted(tree.folder.glob(f"{_FOLDER}/[!.]*.json")):
        tally = Tally(*json.loads(path.read_bytes()))
        rays.update(tally.rays)
        if tally.in_boxes:
            recording = by_drive[tally.drive]
            in_boxes[type(recording)].setdefault(recording, {})[tally.number] = tally.in_boxes
    tree.findings["rays"] = dict(rays)
    writer = Writer([tree])
    for dataset, of_drives in in_boxes.items():
        for place, parts in dataset.recounted_files(of_drives):
            writer.write_parts(tree, place, parts)
    writer.finish()
    shutil.rmtree(tree.folder / _FOLDER, ignore_errors=True)
