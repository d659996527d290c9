"""One shard file, as its table of frames."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..frames.drives import dataset_of
from ..frames.record import SYNTHETIC, FrameRecord, frame_id
from ..plumbing.caching import cached
from .format import FRAME_TYPE, damaged_shard, return_type, returns_mark
from .hdf5 import read_dataset, read_part
from .manifest import Entry, Manifest


class Shard:
    def __init__(self, folder: Path, entry: Entry, manifest: Manifest) -> None:
        self.path, self.entry, self.manifest = folder / entry.file, entry, manifest
        self.settings, self.lasers = manifest.settings, manifest.lasers.get(entry.lasers)

    @cached
    def table(self) -> NDArray[Any]:
        table = read_dataset(self.path, "frames")
        if len(table) != self.entry.frames:
            raise damaged_shard(self.path, "not the file that the manifest lists")
        return table if "returns_mark" in (table.dtype.names or ()) else self._upgraded(table)

    def _upgraded(self, table: NDArray[Any]) -> NDArray[Any]:
        """A table of format 1 with the later columns. Its marks take a read of every frame, so `marks` adds them."""
        upgraded = np.zeros(len(table), FRAME_TYPE)
        upgraded["target_units_per_metre"] = table["units_per_metre"]
        upgraded["forward"] = dataset_of(self.entry.key).forward
        _, length, checksum = table["image_at"].T.astype(np.uint64)
        upgraded["image_mark"] = length << np.uint64(32) | checksum
        for name in set(table.dtype.names or ()).intersection(FRAME_TYPE.names or ()):
            upgraded[name] = table[name]
        return upgraded

    def stored_returns(self, index: int) -> NDArray[Any]:
        data = read_part(self.path, self.table["returns_at"][index])
        return data.view(self._return_type)

    def return_count(self, index: int) -> int:
        return int(self.table["returns_at"][index][1]) // self._return_type.itemsize

    @cached
    def _return_type(self) -> np.dtype[Any]:
        return return_type(len(self.lasers or ()), len(self.settings.variants))

    @cached
    def records(self) -> list[FrameRecord]:
        collection, drive, camera, _ = self.entry.key.split("/")
        table, unique_drive = self.table, f"{collection}/{drive}"
        columns = (table["number"], table["subset"], table["target_kind"], table["image_at"][:, 1] > 0)
        return [
            FrameRecord(
                frame_id(collection, drive, camera, number),
                unique_drive,
                camera,
                number,
                subset.decode() or None,
                kind.decode() or None,
                has_image,
                collection == SYNTHETIC,
            )
            for number, subset, kind, has_image in zip(*(column.tolist() for column in columns), strict=True)
        ]

    @cached
    def marks(self) -> NDArray[np.uint64]:
        """(frames, 2): a number for each frame's returns and one for its image, by content. 0 where it has none."""
        stored = enumerate(self.table["returns_mark"].tolist())
        returns = [mark or returns_mark(self.stored_returns(index)) for index, mark in stored]
        return np.column_stack([np.array(returns, np.uint64), self.table["image_mark"]])

    def contents(self, index: int, variants: Collection[str] = ()) -> bytes:
        """Differs between two frames if anything that a model is given or scored on does.

        Cast returns count only for the `variants` named, so that building another outdates nothing.
        """
        row = self.table[index]
        values = [row[name] for name in ("size", "intrinsics", "lidar_to_camera", "forward")]
        values += [
            row["units_per_metre"],
            row["target_units_per_metre"],
            self.marks[index],
            row["target_at"][1:],
        ]
        places = {name: place for place, name in self.settings.cast_variants.items()}
        values += [row[f"returns_{places[name]}_at"][1:] for name in variants if name in places]
        return self.entry.lasers.encode() + b"".join(value.tobytes() for value in values)
