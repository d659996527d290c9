"""Checking the transform from a LiDAR to a camera, and naming the slip behind a wrong one."""

import re

import numpy as np
from numpy.typing import ArrayLike

from ..plumbing.errors import BeamsimError
from .camera import Matrix, rigid
from .pixels import Pixels, Size

_MAX_BASELINE = 15.0  # Metres between a LiDAR and a camera on one vehicle.
_USUAL_BASELINE = 5.0
_AXES = "The camera's axes must be x right, y down and z forward."


def checked_extrinsics(values: ArrayLike, what: str = "lidar_to_camera") -> Matrix:
    """A 4x4 or 3x4 as a 4x4, if it can be a transform between two sensors of one vehicle."""
    matrix = np.asarray(values, np.float64)
    has_shape = matrix.shape in ((3, 4), (4, 4)) and np.isfinite(matrix).all()
    if has_shape and _is_transposed(matrix):
        raise BeamsimError(
            f"{what} is transposed. Write [R | t] row by row, with the translation in the last column."
        )
    if not (has_shape and _is_orthonormal(matrix[:3, :3]) and abs(matrix[3:] - (0, 0, 0, 1)).sum() < 1e-3):
        raise BeamsimError(
            f"{what} must be a 4x4 or 3x4 rigid transform [R | t] in metres, without the intrinsics."
        )
    if np.linalg.det(matrix[:3, :3]) < 0:
        raise BeamsimError(f"{what} is mirrored: one axis has the wrong sign, or two are swapped. {_AXES}")
    if (baseline := np.linalg.norm(matrix[:3, 3])) > _MAX_BASELINE:
        raise BeamsimError(
            f"{what} puts the camera {baseline:,.0f} m from the LiDAR, so it is in millimetres or centimetres. "
            "Give the translation in metres."
        )
    return rigid(matrix[:3, :3], matrix[:3, 3])


def check_mounting(lidar_to_camera: Matrix, what: str, file_text: str, home: str, far: bool = False) -> None:
    """Refuse a mount that is likelier a slip, unless its file vouches for it. `home` is the file that can.

    `far` allows sensors that are many metres apart, as on a mast.
    """
    slip, baseline = orientation_slip(lidar_to_camera), np.linalg.norm(lidar_to_camera[:3, 3])
    if not (slip or far) and baseline > _USUAL_BASELINE:
        slip = f"it puts the camera {baseline:.1f} m from the LiDAR. Give the translation in metres, not centimetres."
    if slip and not re.search(r"#\s*as mounted", file_text, re.IGNORECASE):
        raise BeamsimError(
            f"{what} can't be right: {slip} If the sensors really are mounted that way, add the line '# as "
            f"mounted' to {home}."
        )


def orientation_slip(lidar_to_camera: Matrix) -> str | None:
    """The likely cause if a sweep's lines would not run across the image, top laser uppermost."""
    rotation = lidar_to_camera[:3, :3]
    upright, upright_if_inverted = -rotation[1, 2], -rotation[2, 1]
    if upright < 0.75 and upright_if_inverted > 0.9:
        return (
            "it lays the sweep on its side or upside down, and its inverse doesn't. It is inverted (camera to LiDAR), "
            "or its rotation is transposed. Give the transform from the LiDAR to the camera."
        )
    if upright < -0.75:
        return f"it turns the sweep upside down, as OpenGL's and Blender's camera axes would. {_AXES}"
    if abs(rotation[2, 2]) > 0.95:
        return f"it points the camera along the LiDAR's own axis. {_AXES}"
    return None


def check_landing(pixels: Pixels, points: int, size: Size) -> None:
    """A sweep of so many `points` lands across an image. One that misses it, or lands in a spot, was misplaced."""
    if points < 1000:
        return
    if len(pixels.rows) < points / 2000:
        raise BeamsimError(
            f"only {len(pixels.rows)} of {points:,} points land in the image. Check that the transform leads from "
            f"the LiDAR to the camera, and that the intrinsics are this image's. {_AXES}"
        )
    if max(np.std(pixels.columns[::16]), np.std(pixels.rows[::16])) < max(size) / 100:
        raise BeamsimError("the whole sweep lands in one spot of the image. Give the intrinsics in pixels.")


def check_scale(intrinsics: Matrix, size: Size) -> None:
    """For intrinsics that state no image size. Resizing moves the centre alike on both axes, as few crops do."""
    if intrinsics[0, 0] < size[0] / 50:
        raise BeamsimError(f"the focal length is {intrinsics[0, 0]:.3g}. Give the intrinsics in pixels.")
    across, down = 2 * intrinsics[:2, 2] / size
    if down > 0 and abs(across / down - 1) < 0.15 and (max(across, down) < 0.72 or min(across, down) > 1.4):
        raise BeamsimError(
            f"the intrinsics suit an image of about {across * size[0]:.0f}x{down * size[1]:.0f} pixels, not "
            f"{size[0]}x{size[1]}. Scale them as the image was scaled. If it is a corner of such an image, "
            "give a camera file that states its size, such as ROS's."
        )


def _is_transposed(matrix: Matrix) -> bool:
    if len(matrix) == 4:
        return bool(matrix[3, :3].any() and not matrix[:3, 3].any() and _is_orthonormal(matrix[:3, :3]))
    return not _is_orthonormal(matrix[:, :3]) and _is_orthonormal(matrix.reshape(4, 3)[:3])


def _is_orthonormal(rotation: Matrix) -> bool:
    return bool(abs(rotation @ rotation.T - np.eye(3)).max() < 1e-3)
