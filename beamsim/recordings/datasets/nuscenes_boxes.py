"""The labelled objects in nuScenes' schema: the table `sample_annotation`."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.boxes import NO_BOXES, Boxes
from ...geometry.trajectory import pose_from_quaternion
from ...plumbing.caching import cached
from ...plumbing.errors import naming
from .nuscenes_tables import read_rows, reading_tables

TABLE = "sample_annotation"


class Annotations:
    """One folder's, which all its drives share. They are read when first needed."""

    def __init__(self, tables: Path) -> None:
        self.tables = tables

    def boxes(self, sample: str) -> Boxes | None:
        """In the world's frame, and in the table's order. None if no sample is labelled, as in the test set."""
        if not self._by_sample:
            return None
        if sample not in self._by_sample:
            return NO_BOXES
        categories, numbers = self._by_sample[sample]
        values = np.reshape(numbers, (-1, 10))
        with naming(self.tables / f"{TABLE}.json"):
            poses = pose_from_quaternion(values[:, [1, 2, 3, 0]], values[:, 4:7])
        return Boxes(poses, values[:, [8, 7, 9]], categories)  # The table has the width first.

    def by_token(self, counts: dict[str, list[int]]) -> dict[str, int]:
        """From a number for each of these samples' `boxes` to the same by each box's token."""
        remaining = {sample: iter(of_sample) for sample, of_sample in counts.items()}
        rows = (row for row in read_rows(self.tables, TABLE) if row["sample_token"] in remaining)
        return {row["token"]: next(remaining[row["sample_token"]]) for row in rows}

    @cached
    def _by_sample(self) -> dict[str, tuple[list[str], Any]]:
        """The categories, and ten numbers for each box. The full set has over a million, so they are packed."""
        if not (self.tables / f"{TABLE}.json").is_file():
            return {}
        found: dict[str, tuple[list[str], Any]] = defaultdict(lambda: ([], array("d")))
        with reading_tables(self.tables):
            names = {row["token"]: row["name"] for row in read_rows(self.tables, "category")}
            of_instance = {
                row["token"]: names[row["category_token"]] for row in read_rows(self.tables, "instance")
            }
            for row in read_rows(self.tables, TABLE):
                categories, numbers = found[row["sample_token"]]
                categories.append(of_instance[row["instance_token"]])
                (w, x, y, z), (east, north, up), (width, length, height) = (
                    row[key] for key in ("rotation", "translation", "size")
                )
                numbers.extend((w, x, y, z, east, north, up, width, length, height))
        return dict(found)


def recounted_table(tables: Path, counts: Mapping[str, int]) -> Iterator[bytes]:
    """The table's text, in parts, with these numbers of points in the boxes that have these tokens."""
    yield b"["
    for index, row in enumerate(read_rows(tables, TABLE)):
        if row["token"] in counts and row.get("num_lidar_pts", -1) >= 0:  # Lyft's tables count none.
            row["num_lidar_pts"] = counts[row["token"]]
        yield f"{',' if index else ''}\n{json.dumps(row)}".encode()
    yield b"\n]\n"
