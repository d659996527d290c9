"""A folder of shards as a sequence of frames."""

import operator
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, SupportsIndex, overload

import numpy as np

from ..frames.drives import telling_marks
from ..frames.record import FrameRecord
from ..plumbing.files import PathLike
from ..variants import Variant
from .frame import Frame
from .lookup import find_variant
from .manifest import Manifest
from .shard import Shard


class Shards(Sequence[Frame]):
    """A sequence of `Frame` objects in the order of their ids. Index it by position, by slice or by id.

    It holds no open file, so it pickles and forks safely. `variants`, `method` and `image_size` are the build's.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self.manifest = manifest = Manifest.read_complete(self.path)
        settings = manifest.settings
        self.variants, self.method, self.image_size = (
            list(settings.variants),
            settings.method,
            settings.image_size,
        )
        self.files = [Shard(self.path, entry, manifest) for entry in manifest.shards if entry.file]
        self._starts = list(accumulate((shard.entry.frames for shard in self.files), initial=0))

    def __repr__(self) -> str:
        return f"<Shards {self.path}: {len(self)} frames, {self.method} channels, {', '.join(self.variants)}>"

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Frame: ...
    @overload
    def __getitem__(self, key: slice) -> list[Frame]: ...
    def __getitem__(self, key: Any) -> Frame | list[Frame]:
        """A frame by position or by id."""
        if isinstance(key, slice):
            return [self[index] for index in range(len(self))[key]]
        if isinstance(key, str) and key not in self._positions:
            raise KeyError(f"{self.path} has no frame {key!r}. Ids look like {self[0].id}.")
        index = self._positions[key] if isinstance(key, str) else operator.index(key)
        if not -len(self) <= index < len(self):
            raise IndexError(f"frame {index} of {len(self)}")
        return Frame(*self.locate(index % len(self)), self.image_size)

    def variant(self, name: str, method: str | None = None) -> Variant:
        """What `name` stands for here: "at128" finds "at128+cast". A cast variant that wasn't built is refused."""
        return find_variant(self.manifest, self.path, name, method or self.method)

    def locate(self, index: int) -> tuple[Shard, int]:
        """The file that holds a frame, and the frame's place in it."""
        file = bisect_right(self._starts, index) - 1
        return self.files[file], index - self._starts[file]

    @cached_property
    def records(self) -> list[FrameRecord]:
        """One cheap record for each frame, in order: for choosing frames without reading them."""
        return [record for shard in self.files for record in shard.records]

    @cached_property
    def marks(self) -> dict[str, frozenset[int]]:
        """For each drive, numbers that stand for its frames' contents. Drives that share one share a frame."""
        found = defaultdict(list)
        for shard in self.files:
            found[shard.records[0].drive].append(shard.marks)
        return {drive: telling_marks(np.concatenate(marks)) for drive, marks in found.items()}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {record.id: index for index, record in enumerate(self.records)}


def open_shards(path: PathLike) -> Shards:
    """Open the folder of shards that `build` wrote, as a sequence of frames.

    >>> shards = beamsim.open_shards("demo-shards")
    >>> len(shards), shards[0].id
    (9, 'synthetic/2011_09_26_drive_9001_sync/image_02/0000000000')
    """
    return Shards(path)
