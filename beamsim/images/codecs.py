"""Between files and arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ..geometry.pixels import KITTI_UNITS_PER_METRE, Size, check_size
from ..plumbing.errors import BeamsimError, damaged
from ..plumbing.files import PathLike, write_file
from .depth_png import decode_plain_depth
from .encoded import PNG_SIGNATURE, read_encoded, read_encoded_depth


def read_depth(path: PathLike) -> NDArray[np.uint16]:
    """Read a 16-bit depth PNG as uint16 (H, W), in the file's own units: 1/256 m for KITTI.

    >>> beamsim.write_depth("depth.png", np.array([[0.0, 2.5]]))
    >>> (beamsim.read_depth("depth.png") / 256).tolist()
    [[0.0, 2.5]]
    """
    return decode_depth(read_encoded_depth(path).data, path)


def read_image(path: PathLike) -> NDArray[np.uint8]:
    """Read a PNG or JPEG as uint8 RGB (H, W, 3).

    >>> beamsim.read_image(next(Path("demo-drives").glob("*/*/image_02/data/*.png"))).shape
    (375, 1242, 3)
    """
    return decode_image(read_encoded(path).data, path)


def write_depth(path: PathLike, depth: NDArray[Any]) -> None:
    """Save (H, W) float metres, or integers in 1/256 m, as a KITTI depth PNG. The file appears whole or not at all.

    A depth of 256 m or more is refused, because the PNG can't hold it.

    >>> beamsim.write_depth("sparse16.png", beamsim.open_shards("demo-shards")[0].depth("sparse16"))
    """
    if depth.dtype.kind == "f":
        depth = np.rint(np.where(np.isfinite(depth), depth, 0) * np.float32(KITTI_UNITS_PER_METRE))
    if depth.max(initial=0) > 65535:
        raise BeamsimError(
            f"{path}: a KITTI PNG holds less than 256 m, and this map reaches "
            f"{depth.max() / KITTI_UNITS_PER_METRE:,.0f} m. "
            "Check that floats are in metres, and set what lies beyond to 0."
        )
    write_file(path, encode_depth(np.maximum(depth, 0).astype(np.uint16)))


def write_image(path: PathLike, image: NDArray[np.uint8]) -> None:
    """Save uint8 RGB (H, W, 3), or grey (H, W), as PNG or JPEG according to the name.

    >>> beamsim.write_image("frame.jpg", beamsim.open_shards("demo-shards")[0].image)
    """
    if (suffix := Path(path).suffix.lower()) not in (".png", ".jpg", ".jpeg"):
        raise BeamsimError(f"{path}: unknown picture format. End the name with .png or .jpg.")
    write_file(path, encode_image(image, as_png=suffix == ".png"))


def encode_depth(units: NDArray[np.uint16], is_sparse: bool = False) -> bytes:
    png = imagecodecs.PNG
    # In a sparse map only the runs of zeros are worth looking for.
    strategy = png.STRATEGY.RLE if is_sparse else png.STRATEGY.DEFAULT
    return bytes(
        imagecodecs.png_encode(
            np.ascontiguousarray(units), level=1, filter=png.FILTER.NONE, strategy=strategy
        )
    )


def encode_image(image: NDArray[np.uint8], as_png: bool) -> bytes:
    image = np.ascontiguousarray(image)
    if as_png:
        return bytes(imagecodecs.png_encode(image, level=1, filter=imagecodecs.PNG.FILTER.SUB))
    return bytes(imagecodecs.jpeg8_encode(image, level=95))


def decode_depth(data: Any, name: object) -> NDArray[np.uint16]:
    with _decoding(name):
        depth = decode_plain_depth(data)
        if depth is None:
            # tRNS adds alpha.
            depth = np.ascontiguousarray(np.atleast_3d(imagecodecs.png_decode(data))[..., 0])
    return depth


def decode_image(data: Any, name: object) -> NDArray[np.uint8]:
    with _decoding(name):
        is_png = bytes(data[:8]) == PNG_SIGNATURE
        image = np.atleast_3d(
            imagecodecs.png_decode(data) if is_png else imagecodecs.jpeg8_decode(data, outcolorspace="RGB")
        )
    if image.dtype != np.uint8:
        image = (image >> 8).astype(np.uint8)
    return np.ascontiguousarray(image[..., :3]) if image.shape[2] >= 3 else image[..., :1].repeat(3, axis=2)


def resize_image(image: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    """Resample an (H, W, 3) image to `size` (width, height), averaging over areas when it shrinks.

    >>> beamsim.resize_image(np.zeros((375, 1242, 3), np.uint8), (640, 192)).shape
    (192, 640, 3)
    """
    import cv2

    check_size(size, "size")
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise damaged(name, f"cannot be decoded ({error})") from error
