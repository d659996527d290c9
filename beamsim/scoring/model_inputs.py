"""A caller's arrays or tensors, in the form that a completer takes."""

from typing import Any

import numpy as np

from ..geometry.camera import checked_intrinsics
from ..geometry.pixels import check_size, depth_from_pixels, pixels_from_depth
from ..plumbing.errors import BeamsimError
from ..plumbing.tensors import as_array


def checked_inputs(
    image: Any, depth: Any, intrinsics: Any
) -> tuple[np.ndarray | None, np.ndarray, np.ndarray | None]:
    """uint8 RGB or None; float32 metres, with 0 for whatever is no return; and a 3x3 matrix or None."""
    depth = as_array(depth)
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise BeamsimError(f"The depth map is {depth.dtype} of shape {depth.shape}. Give (H, W) metres.")
    size = depth.shape[1], depth.shape[0]
    check_size(size, "depth")
    if image is not None:
        image = as_array(image)
        if image.dtype != np.uint8 or image.shape not in (depth.shape, (*depth.shape, 3)):
            raise BeamsimError(
                f"The image is {image.dtype} of shape {image.shape}. Give uint8 RGB of shape "
                f"{(*depth.shape, 3)}, to match the depth map."
            )
        image = np.ascontiguousarray(image if image.ndim == 3 else np.dstack([image] * 3))
    if intrinsics is not None:
        intrinsics = checked_intrinsics(as_array(intrinsics))
    return image, depth_from_pixels(pixels_from_depth(depth), None, size, size), intrinsics
