"""The geometry of a spinning LiDAR: each laser sweeps the cone `z = hypot(x, y) * tan(elevation) + height`."""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike, write_file
from .beam_files import read_beam_file

MAX_LASERS = 1024
_CELLS_PER_GAP = 16
_MAX_CELLS = 16_384


class Cones(NamedTuple):
    """A laser table in the form that kernels take."""

    slopes: NDArray[np.float32]
    heights: NDArray[np.float32]
    # The nearest laser for each (1 / horizontal distance, slope seen from `mean_height`), both in cells.
    nearest: NDArray[np.int16]
    mean_height: float
    lowest_slope: float
    cells_per_slope: float


@dataclass(frozen=True)
class LaserTable:
    """The lasers of a spinning LiDAR, from the lowest (channel 0) to the highest.

    Attributes:
        elevations: each laser's angle above the horizon, in degrees.
        heights: how far above the LiDAR's origin each laser starts, in metres.

    >>> len(beamsim.LaserTable("mine", elevations=(-4.0, -2.0, 0.0), heights=(0.0, 0.0, 0.0)))
    3
    """

    name: str
    elevations: tuple[float, ...]
    heights: tuple[float, ...]
    lowest_in_view: int = 0  # The lowest channel that the cameras see in the dataset that it is known from.

    def __post_init__(self) -> None:
        elevations, heights = np.array(self.elevations), np.array(self.heights)
        if not (2 <= len(elevations) == len(heights) <= MAX_LASERS and (np.diff(elevations) > 0).all()):
            raise BeamsimError(
                f"A laser table takes 2 to {MAX_LASERS} rising elevations, and a height for each."
            )
        if not ((abs(elevations) < 90) & (abs(heights) < 1)).all():
            raise BeamsimError(
                "Lasers must lie within 90 degrees of the horizon, and start within 1 m of the origin. "
                "Give scans in the LiDAR's own frame."
            )

    def __len__(self) -> int:
        return len(self.elevations)

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # Without the cached look-up table.

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "LaserTable":
        elevations, heights = (tuple(map(float, fields[name])) for name in ("elevations", "heights"))
        return cls(str(fields["name"]), elevations, heights, int(fields.get("lowest_in_view", 0)))

    def save(self, path: PathLike) -> None:
        """Write the table as a JSON file, which `lasers=` and `--lasers` take."""
        write_file(path, json.dumps(asdict(self), indent=1) + "\n")

    @cached_property
    def key(self) -> str:
        """The name, with a checksum that tells tables of one name apart."""
        return f"{self.name} {zlib.crc32(repr((self.elevations, self.heights)).encode()):08x}"

    @cached_property
    def for_any_camera(self) -> "LaserTable":
        """The same lasers under the same key, beside a camera that may see any of them."""
        return replace(self, lowest_in_view=0) if self.lowest_in_view else self

    @property
    def channel_type(self) -> type[np.signedinteger[Any]]:
        return np.int8 if len(self) <= 128 else np.int16

    @cached_property
    def smallest_gap(self) -> float:
        """Between neighbouring lasers, as a slope."""
        return float(np.diff(np.tan(np.radians(self.elevations))).min())

    @cached_property
    def gaps(self) -> NDArray[np.float64]:
        """Degrees from each laser to its nearer neighbour."""
        between = np.diff(self.elevations, prepend=-np.inf, append=np.inf)
        return np.minimum(between[:-1], between[1:])

    @cached_property
    def cones(self) -> Cones:
        slopes, heights = np.tan(np.radians(self.elevations)), np.array(self.heights)
        mean_height = (heights.min() + heights.max()) / 2
        spread = heights.max() - mean_height
        low, high = slopes[0] - spread - self.smallest_gap, slopes[-1] + spread + self.smallest_gap
        cell = max(self.smallest_gap / _CELLS_PER_GAP, (high - low) / _MAX_CELLS)
        cell_slopes = np.arange(low + cell / 2, high, cell)
        # Rows cover 1 / distance from 0 to 1 per metre, finely enough to move a cone by one cell.
        rows = int(min(spread / cell, 511)) + 1
        nearest = np.empty((rows, len(cell_slopes)), np.int16)
        for row in range(rows):
            seen = slopes + (heights - mean_height) * (row + 0.5) / rows
            order = np.argsort(seen)
            edges = np.searchsorted(cell_slopes, (seen[order][1:] + seen[order][:-1]) / 2)
            nearest[row] = np.repeat(order, np.diff(edges, prepend=0, append=len(cell_slopes)))
        return Cones(
            slopes.astype(np.float32),
            heights.astype(np.float32),
            nearest,
            float(mean_height),
            float(low),
            float(1 / cell),
        )


class KnownSensor(NamedTuple):
    lasers: LaserTable  # The maker's angles.
    tolerance: float  # Degrees by which a unit's may differ from them.


def laser_table(lasers: LaserTable | PathLike) -> LaserTable:
    """The table itself, or that of a sensor's name, of its maker's file or of a file from `calibrate`."""
    if isinstance(lasers, LaserTable):
        return lasers
    path = Path(lasers).expanduser()
    if not path.is_file():
        tables = {"hdl64e": HDL64E} | {name: sensor.lasers for name, sensor in known_sensors().items()}
        if name := name_among(str(lasers), tables):
            return tables[name]
        if not path.suffix:
            raise BeamsimError(
                f"{lasers}: no such file or sensor. Name one of {', '.join(tables)}, its maker's beam table, "
                "or a file from `beamsim calibrate`."
            )
    file = read_beam_file(path)
    with naming(path):
        if file.table:
            return _shared(LaserTable.from_json({"name": path.stem} | file.table))
        return _shared(LaserTable(path.stem, tuple(sorted(file.angles)), (0.0,) * len(file.angles)))


def name_among(text: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `text` means, in any case and however it is hyphenated."""
    bare = re.sub(r"[-_ ]", "", text.lower())
    return next((name for name in names if name.replace("-", "") == bare), None)


@cache
def known_sensors() -> dict[str, KnownSensor]:
    """The sensors that are recognised by their angles. To add one, add a line to `known_sensors.json`."""
    return {
        name: KnownSensor(
            LaserTable.from_json({"heights": [0] * len(entry["elevations"])} | entry), entry["tolerance"]
        )
        for name, entry in shipped("known_sensors.json").items()
        if "tolerance" in entry
    }


@lru_cache(maxsize=16)
def _shared(lasers: LaserTable) -> LaserTable:
    """The first table that was equal to this one, whose look-up table is made already."""
    return lasers


def shipped(name: str) -> Any:
    return json.loads(Path(__file__).with_name(name).read_bytes())


HDL64E = LaserTable.from_json(shipped("hdl64e.json"))
