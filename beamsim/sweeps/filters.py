"""Labelling and filtering depth maps or a scan, as arrays or tensors, in one call."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..channels.lasers import HDL64E, LaserTable, laser_table
from ..channels.rings import checked_rings
from ..geometry.camera import checked_intrinsics
from ..geometry.extrinsics import checked_extrinsics, orientation_slip
from ..geometry.pixels import check_size, copy_kept, pixels_from_depth, write_at
from ..geometry.scans import MAX_POINTS, as_scan, take_rows
from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike
from ..plumbing.tensors import as_array, like, untensored
from ..variants import Variant, parse_variant
from .labelling import check_method
from .sweep import Sweep, View

Lasers = LaserTable | PathLike
Index = tuple[int, ...]  # Of one (H, W) map among those passed.


def assign_channels(
    depth: ArrayLike,
    intrinsics: ArrayLike,
    method: str = "laser",
    lidar_to_camera: ArrayLike | None = None,
    lasers: Lasers = HDL64E,
) -> Any:
    """Find the channel of each pixel of a sparse depth map.

    The result is int8 and shaped like `depth`. Channel 0 is the lowest laser, and -1 marks a pixel with no return.

    Args:
        depth: (H, W), (B, H, W) or (B, 1, H, W); integers in KITTI's units (1/256 m) or floats in metres. Zero,
            negative and non-finite values are no return. A torch tensor gives a tensor on the same device.
        intrinsics: the 3x3 or (B, 3, 3) camera matrix of these very maps: after a crop, move the principal point.
        method: "laser" for the physical laser, or "paper" for the ResLAN paper's elevation bins.
        lidar_to_camera: 4x4 or 3x4, or B of them, in metres. KITTI's rigs are recognised without it. One that
            looks inverted is refused, unless the returns fit the lasers under it.
        lasers: for a LiDAR other than KITTI's, its name, `LaserTable` or file. Past 128 lasers the result is int16.

    Raises:
        BeamsimError: if the map fits no rig, or has too few returns to tell.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> channels = beamsim.assign_channels(frame.depth("sparse64"), frame.intrinsics)
    >>> channels.shape, int(channels.max())
    ((375, 1242), 63)
    """
    maps, table = as_array(depth), laser_table(lasers)
    channels = np.full(maps.shape, -1, table.channel_type)

    def label(sweep: Sweep, at: Index) -> None:
        write_at(channels[at], sweep.pixels.rows, sweep.pixels.columns, sweep.labels(method).channels)

    _for_each_map(label, maps, intrinsics, method, lidar_to_camera, table)
    return like(depth, channels)


def filter_depth(
    depth: ArrayLike,
    intrinsics: ArrayLike,
    variant: Variant | str,
    method: str = "laser",
    lidar_to_camera: ArrayLike | None = None,
    lasers: Lasers = HDL64E,
) -> Any:
    """Return a copy of a sparse depth map that holds only the returns which `variant` keeps.

    The copy has the same shape, dtype and device. `variant` is a name such as "sparse16" or "vlp16+drop10", and
    the other arguments are those of `assign_channels`. Filter a map before you resize or flip it.

    Integers don't state their unit. So a variant with a range refuses an integer map, unless its returns fit the
    LiDAR's lasers when read in KITTI's unit. Pass any other map as floats in metres.

    >>> frame = beamsim.open_shards("demo-shards")[0]
    >>> depth = frame.depth("sparse64")
    >>> sixteen = beamsim.filter_depth(depth, frame.intrinsics, "sparse16")
    >>> round(np.count_nonzero(depth) / np.count_nonzero(sixteen))
    4
    """
    maps = as_array(depth)
    filtered = np.zeros(maps.shape, maps.dtype)
    parsed = variant if isinstance(variant, Variant) else parse_variant(variant)

    def copy(sweep: Sweep, at: Index) -> None:
        if maps.dtype.kind != "f" and 0 < parsed.max_range < math.inf and len(sweep):
            _check_kitti_units(sweep, parsed)
        bits = f"u{maps.itemsize}"  # Copying bit patterns serves every dtype and byte order.
        rows, columns, _ = sweep.pixels
        copy_kept(maps[at].view(bits), rows, columns, sweep.kept(parsed, method), filtered[at].view(bits))

    _for_each_map(copy, maps, intrinsics, method, lidar_to_camera, laser_table(lasers))
    return like(depth, filtered, same_dtype=True)


def scan_channels(
    points: ArrayLike, method: str = "laser", lasers: Lasers | None = None, rings: ArrayLike | None = None
) -> Any:
    """Find the channel of each point of a scan.

    The result is int8 (N,). Channel 0 is the lowest laser, and -1 marks a point that is NaN or at the origin.

    Args:
        points: (N, 3) or wider, in metres in the LiDAR's frame, with z up. A torch tensor gives a tensor.
        method: "laser" for the physical laser, or "paper" for the ResLAN paper's elevation bins.
        lasers: a sensor's name, its `LaserTable`, or a file of either. By default they are found from the scan.
        rings: (N,) each point's ring as its driver numbered it, which `read_scan` gives if the file has them.

    Raises:
        BeamsimError: if the scan doesn't fit the sensor's lasers.

    >>> points = beamsim.open_recordings("demo-drives")[0].sweep(0).points
    >>> len(np.unique(beamsim.scan_channels(points)))
    64
    """
    table, channels = _sweep_of_points(as_array(points), method, lasers, rings).labels(method)
    return like(points, channels.astype(table.channel_type))


def filter_scan(
    points: ArrayLike,
    variant: str,
    method: str = "laser",
    lasers: Lasers | None = None,
    rings: ArrayLike | None = None,
    forward: float = 0.0,
) -> Any:
    """Return the rows of a scan that `variant` keeps, in their order.

    `forward` is the vehicle's heading, from which windows and steps count. It is in degrees to the left of the
    LiDAR's x axis, so 90 for nuScenes. The other arguments are those of `scan_channels`.

    >>> points = beamsim.open_recordings("demo-drives")[0].sweep(0).points
    >>> near = beamsim.filter_scan(points, "sparse32+range20")
    >>> bool(np.linalg.norm(near, axis=1).max() <= 20)
    True
    """
    rows = as_array(points)
    sweep = _sweep_of_points(rows, method, lasers, rings)
    sweep.forward = math.remainder(forward, 360)
    return like(points, take_rows(rows, sweep.kept(variant, method)), same_dtype=True)


def _for_each_map(
    use: Callable[[Sweep, Index], None],
    depth: NDArray[Any],
    intrinsics: ArrayLike,
    method: str,
    lidar_to_camera: ArrayLike | None,
    lasers: LaserTable,
) -> None:
    check_method(method)
    _check_maps(depth)
    if depth.ndim == 2:
        return use(_sweep_of_depth(depth, intrinsics, lidar_to_camera, lasers), ())
    cameras = _one_for_each(intrinsics, len(depth), "intrinsics")
    extrinsics = _one_for_each(lidar_to_camera, len(depth), "lidar_to_camera")
    for sample in range(len(depth)):
        at = (sample, 0) if depth.ndim == 4 else (sample,)
        with naming(f"depth[{sample}]"):
            use(_sweep_of_depth(depth[at], cameras[sample], extrinsics[sample], lasers), at)


def _one_for_each(matrices: Any, count: int, name: str) -> Any:
    stack = as_array(matrices)
    if stack.ndim != 3:
        return [matrices] * count
    if len(stack) not in (1, count):
        raise BeamsimError(
            f"{len(stack)} {name} for {count} depth maps. Pass one matrix, or one for each map."
        )
    return np.broadcast_to(stack, (count, *stack.shape[1:]))


def _check_maps(depth: NDArray[Any]) -> None:
    is_batch = depth.ndim == 3 or (depth.ndim == 4 and depth.shape[1] == 1)
    # A last axis this short holds a picture's colours, not a map's columns.
    if depth.ndim != 2 and not (is_batch and depth.shape[-1] > 4):
        raise BeamsimError(
            f"depth must have shape (H, W), (B, H, W) or (B, 1, H, W), not {depth.shape}. "
            "Pass maps with no other channel axis."
        )
    if depth.dtype.kind not in "uif" or depth.itemsize not in (2, 4, 8):
        raise BeamsimError(
            f"depth must be uint16 in 1/256 m or float in metres, not {depth.dtype}. "
            "Read KITTI's PNGs with beamsim.read_depth, which keeps all 16 bits."
        )
    if depth.size:
        check_size((depth.shape[-1], depth.shape[-2]), "depth")


def _check_kitti_units(sweep: Sweep, variant: Variant) -> None:
    """Returns lie on their lasers at their true distances only, so a fit confirms the unit."""
    try:
        _ = sweep.rig_fit
    except BeamsimError as error:
        raise BeamsimError(
            f"Variant '{variant.label}' needs the depths' unit, and nothing shows that these integers are in "
            "KITTI's 1/256 m. Pass floats in metres: divide KITTI's values by 256, or millimetres by 1000."
        ) from error


def _sweep_of_depth(depth: NDArray[Any], intrinsics: Any, lidar_to_camera: Any, lasers: LaserTable) -> Sweep:
    extrinsics = None if lidar_to_camera is None else checked_extrinsics(untensored(lidar_to_camera))
    view = View(pixels_from_depth(depth), checked_intrinsics(untensored(intrinsics)), extrinsics)
    sweep = Sweep(view=view, lasers=lasers)
    # A variant that needs no lasers would trust the matrix, and silently keep the wrong returns.
    if extrinsics is not None and len(sweep) and (slip := orientation_slip(extrinsics)):
        try:
            _ = sweep.rig_fit
        except BeamsimError as error:
            raise BeamsimError(
                f"lidar_to_camera can't be right: {slip} If the sensors really sit so, pass the LiDAR's own lasers."
            ) from error
    return sweep


def _sweep_of_points(
    points: NDArray[Any], method: str, lasers: Lasers | None, rings: ArrayLike | None
) -> Sweep:
    check_method(method)
    if points.ndim != 2 or points.shape[1] < 3 or points.dtype.kind != "f":
        raise BeamsimError(
            f"points must be floats of shape (N, 3+), not {points.dtype} {points.shape}. "
            "Read a scan's file with beamsim.read_scan."
        )
    if len(points) > MAX_POINTS:
        raise BeamsimError(
            f"{len(points):,} points is past the limit of {MAX_POINTS:,}. Pass one sweep at a time."
        )
    return Sweep(
        as_scan(points),
        lasers=None if lasers is None else laser_table(lasers),
        rings=None if rings is None else checked_rings(untensored(rings), len(points)),
    )
