"""What a shard holds. Released shards must stay readable: add to this, and change nothing.

A reader finds columns and parts by name, and takes any kind of target but "sparse" for a stored PNG. So new kinds
of target are new values and columns, and need no new format.
"""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plumbing.checksums import crc32
from ..plumbing.errors import BeamsimError

FORMAT_VERSION = 3

# Each is a group with one dataset for each frame that has the part, named by the frame's number.
PARTS = ("returns", "block_counts", "image", "target", "image_resized", "target_resized")

FRAME_TYPE = np.dtype(
    [
        ("number", "<i8"),
        ("subset", "S16"),
        ("target_kind", "S16"),
        ("size", "<i4", (2,)),
        ("units_per_metre", "<f8"),
        ("target_units_per_metre", "<f8"),
        ("returns_mark", "<u8"),
        ("image_mark", "<u8"),
        ("forward", "<f8"),
        ("has_laser", "u1"),
        ("has_paper", "u1"),
        ("intrinsics", "<f8", (3, 3)),
        ("lidar_to_camera", "<f8", (4, 4)),
        ("pose", "<f8", (4, 4)),
        # Offset, length and CRC-32 of each part's bytes, so that reading one needs no HDF5 call.
        *((f"{part}_at", "<i8", (3,)) for part in PARTS),
    ]
)

CAST_RETURN_TYPE = np.dtype([("offset", "u1"), ("depth", "<u2"), ("laser", "<i2")])


def format_version(cast_places: Collection[int]) -> int:
    """The oldest that fits. A reader of format 2 would take a cast variant for one that keeps no return."""
    return FORMAT_VERSION if cast_places else 2


def frame_type(cast_places: Collection[int]) -> np.dtype[Any]:
    """`FRAME_TYPE`, with the columns of the cast variants that have these places among those built."""
    columns: list[Any] = [*FRAME_TYPE.descr]
    if cast_places:
        columns.append(("target_repeats_input", "u1"))
    for place in cast_places:
        columns += [
            (f"units_per_metre_{place}", "<f8"),
            (f"lidar_to_camera_{place}", "<f8", (4, 4)),
            (f"rays_{place}", "<i8", (3,)),
            *((f"{part}_{place}_at", "<i8", (3,)) for part in ("returns", "block_counts", "unobserved")),
        ]
    return np.dtype(columns)


@cache
def return_type(lasers: int, variants: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("offset", "u1"),
            ("depth", "<u2"),
            ("laser", "i1" if lasers <= 128 else "<i2"),
            ("paper", "i1"),
            ("variants", "u1", (max(1, -(-variants // 8)),)),
        ]
    )


def returns_mark(returns: NDArray[Any]) -> int:
    """Their count and a checksum of their pixels and depths, which no setting of a build changes."""
    depths, offsets = (np.ascontiguousarray(returns[name]).view(np.uint8) for name in ("depth", "offset"))
    return len(returns) << 32 | crc32(depths, crc32(offsets))


def metres_from_units(units: NDArray[np.uint16], units_per_metre: float) -> NDArray[np.float32]:
    return np.multiply(np.ascontiguousarray(units), np.float32(1 / units_per_metre), dtype=np.float32)


def repeats_input(target: NDArray[Any], own_depth: NDArray[Any]) -> bool:
    """Whether a fused target is mostly the frame's own returns, as it is where no neighbour added to them."""
    known = target > 0
    return bool(2 * np.count_nonzero(known & (own_depth > 0)) > np.count_nonzero(known))


def image_mark(data: bytes) -> int:
    return len(data) << 32 | crc32(data)


def check_version(version: Any, path: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise BeamsimError(
            f"{path}: shard format {version}, but this beamsim reads up to {FORMAT_VERSION}. Upgrade beamsim."
        )


def damaged_shard(path: object, cause: object) -> BeamsimError:
    return BeamsimError(f"{path}: {cause}. Delete this file if it is there, and run the same build again.")
