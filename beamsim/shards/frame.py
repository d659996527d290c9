"""A frame of a shard. Each part is read when it is first used."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..channels.paper import PAPER_BINS
from ..geometry.camera import LIDAR_AT_CAMERA, Matrix, back_project, resize_intrinsics
from ..geometry.pixels import Pixels, Size, check_size, depth_from_pixels, resize_depth
from ..images.codecs import decode_depth, decode_image, resize_image
from ..plumbing.caching import cached
from ..plumbing.errors import BeamsimError, naming
from ..sweeps.labelling import Labels, check_method
from ..sweeps.sweep import Sweep, View
from ..variants import Variant
from .blocks import from_blocks
from .cast import CastView
from .format import metres_from_units, repeats_input
from .hdf5 import read_part
from .lookup import find_variant
from .shard import Shard

_NO_LASERS = (
    "its LiDAR's lasers were not found when it was built. Use variants that need none, such as range20."
)


class Frame:
    """One camera's view of one moment. Its image, depth, target and intrinsics are all at `size` (width, height).

    It also has the fields of a `FrameRecord`, and `source_size`, the size at which it was recorded.

    >>> frame = beamsim.open_shards("demo-shards")[0].resized((640, 192))
    >>> frame.image.shape, frame.depth("vlp16").shape, frame.target.shape
    ((192, 640, 3), (192, 640), (192, 640))
    """

    def __init__(self, shard: Shard, index: int, size: Size | None) -> None:
        self._shard, self._index, self._row = shard, index, shard.table[index]
        record = shard.records[index]
        self.id, self.drive, self.camera, self.number = record.id, record.drive, record.camera, record.number
        self.subset, self.target_kind = record.subset, record.target_kind
        self.has_image, self.synthetic = record.has_image, record.synthetic
        self.method, self.variants = shard.settings.method, shard.settings.variants  # The build's.
        self.source_size: Size = tuple(self._row["size"].tolist())
        self.size = size or self.source_size
        self._casts: dict[str, CastView] = {}

    def __repr__(self) -> str:
        return f"<Frame {self.id}, {self.size[0]}x{self.size[1]}>"

    def resized(self, size: Size) -> "Frame":
        """This frame at another size. Returns are filtered first and then moved, never blended."""
        check_size(size, "size")
        return Frame(self._shard, self._index, (int(size[0]), int(size[1])))

    def at_source(self) -> "Frame":
        """This frame at the source's resolution."""
        return Frame(self._shard, self._index, None)

    @property
    def intrinsics(self) -> Matrix:
        """The 3x3 camera matrix, for the frame's `size`."""
        return resize_intrinsics(self._row["intrinsics"], self.source_size, self.size)

    @property
    def lidar_to_camera(self) -> Matrix | None:
        """The 4x4 transform from the LiDAR to the camera, in metres, or None if unknown."""
        return self._transform("lidar_to_camera")

    @property
    def pose(self) -> Matrix | None:
        """4x4, from the LiDAR's frame to one that is fixed for the drive."""
        return self._transform("pose")

    @cached
    def image(self) -> NDArray[np.uint8] | None:
        """The camera's image as uint8 RGB (H, W, 3), or None if the frame has none."""
        if not self.has_image:
            return None
        if self._is_stored("image_resized"):
            return self._read("image_resized").reshape(*self.size[::-1], 3)
        image = decode_image(self._read("image"), self.id)
        return image if self.size == self.source_size else resize_image(image, self.size)

    @cached
    def target(self) -> NDArray[np.float32] | None:
        """float32 metres (H, W), 0 where unknown. `target_kind` says what it is."""
        if not self.target_kind:
            return None
        if self.target_kind == "sparse":
            return depth_from_pixels(self.returns.pixels, None, self.source_size, self.size)
        if self._is_stored("target_resized"):
            units = self._read("target_resized").view("<u2").reshape(self.size[::-1])
        else:
            units = decode_depth(self._read("target"), self.id)
            units = units if self.size == self.source_size else resize_depth(units, self.size)
        return metres_from_units(units, self.target_units_per_metre)

    @property
    def target_repeats_input(self) -> bool:
        """Whether the target is mostly the frame's own returns, as a fused one is that had no neighbours to add."""
        if self.target_kind != "fused" or self.target is None:
            return self.target_kind == "sparse"
        own = depth_from_pixels(self.returns.pixels, None, self.source_size, self.size)
        return repeats_input(self.target, own)

    def variant(self, name: str, method: str | None = None) -> Variant:
        """What `name` stands for here: "at128" finds "at128+cast". A cast variant that wasn't built is refused."""
        check_method(method := method or self.method)
        return find_variant(self._shard.manifest, self._shard.path.parent, name, method)

    def cast(self, variant: str, method: str | None = None) -> CastView | None:
        """A cast variant's returns, mount and counts of rays. None for a variant that selects recorded returns."""
        if not (chosen := self.variant(variant, method)).is_cast:
            return None
        if chosen.name not in self._casts:
            self._casts[chosen.name] = CastView.read(
                self._shard, self._index, self.variants.index(chosen.name)
            )
        return self._casts[chosen.name]

    def pixels(self, variant: str, method: str | None = None) -> Pixels:
        """The `rows`, `columns` and `metres` of `variant`'s returns at the source's resolution, each (N,)."""
        if cast := self.cast(variant, method):
            return cast.pixels
        return self.returns.pixels.take(self._rows(variant, method))

    def depth(self, variant: str, method: str | None = None) -> NDArray[np.float32]:
        """float32 metres (H, W), 0 where `variant` has no return. Only a cast variant need have been built."""
        if cast := self.cast(variant, method):
            return depth_from_pixels(cast.pixels, None, self.source_size, self.size)
        return depth_from_pixels(self.returns.pixels, self.kept(variant, method), self.source_size, self.size)

    def points(self, variant: str | None = None, method: str | None = None) -> NDArray[np.float32]:
        """float32 (N, 3): the returns in view that `variant` keeps (by default all), in metres.

        They are in the recorded LiDAR's frame, those of a cast variant too. Without `lidar_to_camera` they are seen
        from the camera, with x forward, y left and z up. The frame's `size` doesn't change them.
        """
        if variant and (cast := self.cast(variant, method)):
            extrinsics = LIDAR_AT_CAMERA if self.lidar_to_camera is None else self.lidar_to_camera
            return back_project(*cast.pixels, self._row["intrinsics"].copy(), extrinsics).T
        return self.returns.points[self._rows(variant, method)]

    def channels(self, variant: str | None = None, method: str | None = None) -> NDArray[Any]:
        """(N,) the channel of each row of `points(variant, method)`. A cast sensor's are its own beams."""
        if variant and (cast := self.cast(variant, method)):
            return cast.channels
        rows = self._rows(variant, method)
        with naming(self.id):
            return self.returns.labels(method or self.method).channels[rows]

    def channel_count(self, method: str | None = None) -> int:
        """How many channels `method` tells apart in the frame's LiDAR."""
        with naming(self.id):
            return len(self.returns.labels(method or self.method).table)

    def _rows(self, variant: str | None, method: str | None) -> NDArray[np.intp]:
        check_method(method or self.method)
        return np.arange(len(self.returns)) if variant is None else np.flatnonzero(self.kept(variant, method))

    def encoded(self, part: Literal["image", "target"]) -> NDArray[np.uint8] | None:
        """The bytes of the source's own PNG or JPEG. A target's are in `target_units_per_metre`."""
        return self._read(part) if self._row[f"{part}_at"][1] else None

    @property
    def target_units_per_metre(self) -> float:
        return float(self._row["target_units_per_metre"])

    def kept(self, variant: str, method: str | None = None) -> NDArray[np.bool_]:
        """(N,) whether `variant` keeps each of `returns`. `method` defaults to the build's."""
        settings = self._shard.settings
        chosen, method = self.variant(variant, method), method or self.method
        if chosen.is_cast:
            raise BeamsimError(
                f"Variant '{chosen.label}' has returns of its own, and keeps none of the recorded ones. "
                "Read them with the frame's `depth`, `pixels` or `points`."
            )
        if method == settings.method and chosen.name in settings.variants:
            byte, bit = divmod(settings.variants.index(chosen.name), 8)
            return np.ascontiguousarray(self._stored_returns["variants"][:, byte]) & np.uint8(1 << bit) > 0
        with naming(self.id):
            return self.returns.kept(chosen, method)

    @cached
    def returns(self) -> Sweep:
        """Every return in view, with its pixel at the source's resolution."""
        stored, row, lasers = self._stored_returns, self._row, self._shard.lasers
        rows, columns = from_blocks(stored["offset"], self._read("block_counts"), self.source_size)
        pixels = Pixels(rows, columns, metres_from_units(stored["depth"], row["units_per_metre"]))
        tables = {"laser": lasers, "paper": PAPER_BINS}
        return Sweep(
            view=View(pixels, row["intrinsics"].copy(), self.lidar_to_camera),
            lasers=lasers,
            forward=float(row["forward"]),
            known_labels={
                name: Labels(table, stored[name])
                for name, table in tables.items()
                if table and row[f"has_{name}"]
            },
            labelling_error=None if lasers else _NO_LASERS,
        )

    @cached
    def _stored_returns(self) -> NDArray[Any]:
        return self._shard.stored_returns(self._index)

    def _transform(self, name: str) -> Matrix | None:
        return None if np.isnan(self._row[name][0, 0]) else self._row[name].copy()

    def _is_stored(self, part: str) -> bool:
        return self.size == self._shard.settings.image_size and bool(self._row[f"{part}_at"][1])

    def _read(self, part: str) -> NDArray[np.uint8]:
        return read_part(self._shard.path, self._row[f"{part}_at"])
