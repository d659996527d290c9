"""The `laser` method for a depth map: find the rig and the motion, then take each pixel's nearest cone."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix, back_project
from ..geometry.motion import Motion, reskew
from ..geometry.pixels import Pixels
from ..plumbing.errors import BeamsimError, option
from ..plumbing.jit import kernel
from .cones import (
    CLIMBING_STARTS,
    LEVEL_STARTS,
    MIN_RETURNS,
    fit_motion,
    is_drivable,
    nearest_cones,
    spread_sample,
)
from .lasers import HDL64E, Cones, LaserTable
from .rigs import kitti_extrinsics

# Rounding to a pixel moves a return by up to half of one; a wrong rig leaves a third of them this close.
TOLERANCE_PIXELS = 0.65
MIN_SHARE_ON_CONES = 0.93
_SETTLED = 0.05  # Of the tolerance. Rounding to pixels hides whatever a finer fit would gain.

# Common projection scripts round to nearest, truncate, or count pixels from 1 as KITTI's MATLAB kit does.
_PIXEL_ORIGINS = (0.0, 0.5, 1.0)
_STARTS = (*product(_PIXEL_ORIGINS, LEVEL_STARTS), *product(_PIXEL_ORIGINS, CLIMBING_STARTS))


class RigFit(NamedTuple):
    cost: float
    intrinsics: Matrix
    lidar_to_camera: Matrix
    motion: Motion


def laser_pixel_channels(pixels: Pixels, fit: RigFit, lasers: LaserTable) -> NDArray[np.int16]:
    points = back_project(*pixels, fit.intrinsics, fit.lidar_to_camera)
    return nearest_cones(reskew(points, fit.motion), lasers.cones)


def fit_rig(pixels: Pixels, intrinsics: Matrix, lidar_to_camera: Matrix | None, lasers: LaserTable) -> RigFit:
    """The rig (the given one, else one of KITTI's) and the motion that put the returns on the lasers' cones."""
    candidates = kitti_extrinsics(intrinsics) if lidar_to_camera is None else [lidar_to_camera]
    focal_length = float(intrinsics[1, 1])
    tolerance = max(TOLERANCE_PIXELS / focal_length, lasers.smallest_gap / 6)

    def refusal(cause: str, remedy: str) -> BeamsimError:
        if kitti_extrinsics(intrinsics) and lasers.key == HDL64E.key:  # The paper's bins are KITTI's alone.
            remedy += f", or use {option('method', 'paper')}"
        return BeamsimError(f"{cause} {remedy}.")

    if not candidates:
        raise refusal(
            f"No KITTI camera has the focal length {intrinsics[0, 0]:.1f} x {focal_length:.1f} px.",
            "Filter a map before resizing it. For another camera, pass its extrinsics as lidar_to_camera and "
            f"its LiDAR as {option('lasers')}. A depth camera has no lasers, so give it variants that need "
            "none, such as range3",
        )
    if tolerance > lasers.smallest_gap / 2:
        raise refusal(
            f"At a focal length of {focal_length:.0f} px, neighbouring lasers share pixels.",
            "Filter the depth map before resizing it, or filter the scan",
        )
    if len(pixels.rows) < MIN_RETURNS:
        raise refusal(
            f"The depth map has too few returns to tell their lasers ({len(pixels.rows)}; at least "
            f"{MIN_RETURNS} are needed).",
            "Filter it before cropping or thinning it",
        )

    chosen = spread_sample(len(pixels.rows))
    best_share = 0.0
    for origin, (speed, climb) in _STARTS:
        shifted, fits = _with_origin(intrinsics, origin) if origin else intrinsics, []
        for candidate in candidates:
            motion, share, cost = _fit_sample(
                *pixels, chosen, shifted, candidate, lasers.cones, speed, climb, tolerance
            )
            if is_drivable(motion):
                best_share = max(best_share, share)
                if share >= MIN_SHARE_ON_CONES:
                    fits.append(RigFit(cost, shifted, candidate, motion))
        if fits:
            return min(fits, key=lambda fit: fit.cost)
    if lidar_to_camera is None:
        rig, remedy = "any KITTI rig", "Pass the camera's extrinsics as lidar_to_camera"
    else:
        rig, remedy = "its extrinsics", "Check lidar_to_camera (each recording day has its own)"
    if not kitti_extrinsics(intrinsics):
        remedy += f", and that {option('lasers')} names this LiDAR"
    raise refusal(
        f"The depth map doesn't fit {rig}: at best {best_share:.0%} of its returns lie on a laser. It may be "
        "flipped, resized, dense, in another unit, or cropped without moving the principal point.",
        remedy,
    )


def _with_origin(intrinsics: Matrix, origin: float) -> Matrix:
    shifted = intrinsics.copy()
    shifted[:2, 2] -= origin
    return shifted


@kernel
def _fit_sample(
    rows: NDArray[np.uint16],
    columns: NDArray[np.uint16],
    metres: NDArray[np.float32],
    chosen: NDArray[np.intp],
    intrinsics: Matrix,
    lidar_to_camera: Matrix,
    cones: Cones,
    speed: float,
    climb: float,
    tolerance: float,
) -> tuple[Motion, float, float]:
    points = back_project(rows[chosen], columns[chosen], metres[chosen], intrinsics, lidar_to_camera)
    return fit_motion(points, cones, speed, climb, tolerance, _SETTLED * tolerance)
