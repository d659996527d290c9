"""What a shard holds of a cast variant: returns of its own, and the rays that the source could not answer."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..geometry.pixels import Pixels, Size
from .blocks import from_blocks, to_blocks
from .format import CAST_RETURN_TYPE, metres_from_units
from .hdf5 import read_part
from .shard import Shard

_STEPS_PER_DEGREE = 100


class RayCounts(NamedTuple):
    """A cast sensor's rays that point into the camera's picture. Those in neither group met a surface."""

    fired: int
    unobserved: int  # They went where the source never looked.
    empty: int  # The source looked there, and nothing came back within the sensor's range.

    @classmethod
    def total(cls, counts: Iterable[Iterable[int]]) -> "RayCounts":
        return cls(*map(sum, zip((0, 0, 0), *counts, strict=True)))

    @property
    def percent_unobserved(self) -> float:
        return 100 * self.unobserved / max(self.fired, 1)

    @property
    def percent_empty(self) -> float:
        return 100 * self.empty / max(self.fired, 1)


class CastView(NamedTuple):
    """One turn of a cast sensor, as far as it concerns a frame's camera."""

    pixels: Pixels  # Its returns, row by row at the source's resolution. Several may share a pixel.
    channels: NDArray[np.int16]  # The sensor's own beam for each.
    units_per_metre: float  # In which their depths are whole numbers of 16 bits.
    sensor_to_camera: Matrix  # 4x4
    unobserved: NDArray[np.float32]  # (M, 2) azimuth and elevation in the sensor's frame, in degrees.
    rays: RayCounts

    def stored(self, place: int, size: Size) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The columns and the parts of the variant that has this `place` among those built."""
        returns = np.empty(len(self.channels), CAST_RETURN_TYPE)
        returns["offset"], block_counts = to_blocks(self.pixels, size)
        returns["depth"] = np.rint(self.pixels.metres * np.float32(self.units_per_metre))
        returns["laser"] = self.channels
        columns = {
            f"units_per_metre_{place}": self.units_per_metre,
            f"lidar_to_camera_{place}": self.sensor_to_camera,
            f"rays_{place}": self.rays,
        }
        parts = {
            f"returns_{place}": returns,
            f"block_counts_{place}": block_counts,
            f"unobserved_{place}": np.rint(self.unobserved * _STEPS_PER_DEGREE).astype("<i2", order="C"),
        }
        return columns, parts

    @classmethod
    def read(cls, shard: Shard, index: int, place: int) -> "CastView":
        row = shard.table[index]
        returns, block_counts, unobserved = (
            read_part(shard.path, row[f"{part}_{place}_at"])
            for part in ("returns", "block_counts", "unobserved")
        )
        stored, units_per_metre = returns.view(CAST_RETURN_TYPE), float(row[f"units_per_metre_{place}"])
        rows, columns = from_blocks(stored["offset"], block_counts, tuple(row["size"].tolist()))
        return cls(
            Pixels(rows, columns, metres_from_units(stored["depth"], units_per_metre)),
            np.ascontiguousarray(stored["laser"]),
            units_per_metre,
            row[f"lidar_to_camera_{place}"].copy(),
            unobserved.view("<i2").reshape(-1, 2) / np.float32(_STEPS_PER_DEGREE),
            RayCounts(*row[f"rays_{place}"].tolist()),
        )
