"""Calibration and poses for a cast sensor, where the layout is a plain folder."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.camera import Matrix, Rig
from ..geometry.pixels import Size
from ..plumbing.errors import BeamsimError

if TYPE_CHECKING:
    from .recording import Recording

_ROS_LENS_MODELS = {4: "plumb_bob", 5: "plumb_bob", 8: "rational_polynomial"}  # By their coefficients.


def plain_mounted_files(recording: "Recording", mount: Matrix) -> Iterator[tuple[str, str]]:
    """By place. `mount` is 4x4, from the sensor's frame to that of the recording's LiDAR."""
    if any(recording.companions([])):
        raise BeamsimError(
            f"{recording.drive}: its layout has no way to state another mount. Export a variant that selects "
            "real returns, or build shards of this one and export those."
        )
    yield f"{recording.name}/sensor_to_source_lidar.txt", _matrix_text(mount)
    if poses := "".join(_pose_lines(recording, mount)):
        yield f"{recording.name}/poses.txt", poses
    for camera in recording.cameras:
        folder = recording.name if len(recording.cameras) == 1 else f"{recording.name}/cameras/{camera}"
        with suppress(BeamsimError):  # Scans are exported without a camera too.
            rig = recording.rig(camera, min(recording.scans))
            if rig.lidar_to_camera is not None and not rig.is_virtual:
                size = rig.size or _image_size(recording, camera)
                yield f"{folder}/camera.yaml", _camera_text(rig, size)
                yield (
                    f"{folder}/lidar_to_camera.txt",
                    f"# as mounted\n{_matrix_text(rig.lidar_to_camera @ mount)}",
                )


def _image_size(recording: "Recording", camera: str) -> Size | None:
    images = recording.parts.get(("image", camera)) or recording.parts.get(("image", None))
    return recording.read_image(images[min(images)]).size if images else None


def _pose_lines(recording: "Recording", mount: Matrix) -> Iterator[str]:
    for number in sorted(recording.scans):
        if (pose := recording.pose(number)) is not None:
            yield " ".join(map(repr, [number, *(pose @ mount)[:3].ravel().tolist()])) + "\n"


def _matrix_text(matrix: Matrix) -> str:
    return "".join(" ".join(map(repr, row)) + "\n" for row in matrix.tolist())


def _camera_text(rig: Rig, size: Size | None) -> str:
    """As ROS saves a camera: the recorded image's, with its lens."""
    model, coefficients = (rig.lens.model, rig.lens.coefficients) if rig.lens else ("radtan", (0.0,) * 5)
    if model == "radtan":
        model = _ROS_LENS_MODELS.get(len(coefficients), model)
    lines = [f"image_width: {size[0]}", f"image_height: {size[1]}"] if size else []
    lines += [
        f"camera_matrix: {{rows: 3, cols: 3, data: {_listed(rig.lens.intrinsics if rig.lens else rig.intrinsics)}}}",
        f"distortion_model: {model}",
        f"distortion_coefficients: {{rows: 1, cols: {len(coefficients)}, data: {_listed(coefficients)}}}",
    ]
    return "\n".join(lines) + "\n"


def _listed(values: object) -> str:
    """Without exponents, some of which YAML 1.1 reads as text."""
    return f"[{', '.join(np.format_float_positional(value, trim='0') for value in np.asarray(values).flat)}]"
