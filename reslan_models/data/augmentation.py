"""Colour jitter, random crop and horizontal flip."""

from dataclasses import dataclass

import cv2
import numpy as np

from beamsim import resize_depth, resize_image, resize_intrinsics

LUMA = np.array([0.299, 0.587, 0.114])

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Window:
    """A part of a frame, resized to `size` and perhaps mirrored, for its maps and its intrinsics alike."""

    left: int
    top: int
    extent: Size
    size: Size
    mirrored: bool = False

    @classmethod
    def whole(cls, size: Size) -> "Window":
        return cls(0, 0, size, size)

    def cut_image(self, image: np.ndarray) -> np.ndarray:
        """uint8 (H, W, 3)."""
        part = self._part(image)
        return self._mirror(part if self.extent == self.size else resize_image(part, self.size))

    def cut_depth(self, depth: np.ndarray) -> np.ndarray:
        """Sparse (H, W), whose points are moved and never blended."""
        part = self._part(depth)
        return self._mirror(part if self.extent == self.size else resize_depth(part, self.size))

    def cut_pixels(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The flat index that `cut_depth` moves each of the frame's pixels to; -1 for those that it cuts off."""
        rows, columns = rows - self.top, columns - self.left
        inside = (rows >= 0) & (rows < self.extent[1]) & (columns >= 0) & (columns < self.extent[0])
        rows, columns = resize_pixels(rows, columns, self.extent, self.size)
        if self.mirrored:
            columns = self.size[0] - 1 - columns
        return np.where(inside, rows * self.size[0] + columns, -1)

    def intrinsics(self, intrinsics: np.ndarray) -> np.ndarray:
        """The window's 3x3 camera matrix. A mirrored window shows the world with X negated."""
        moved: np.ndarray = intrinsics.astype(np.float64)
        moved[:2, 2] -= self.left, self.top
        moved = resize_intrinsics(moved, self.extent, self.size)
        if self.mirrored:
            moved[0, 1] *= -1
            moved[0, 2] = self.size[0] - 1 - moved[0, 2]
        return moved

    def _part(self, array: np.ndarray) -> np.ndarray:
        return array[self.top : self.top + self.extent[1], self.left : self.left + self.extent[0]]

    def _mirror(self, array: np.ndarray) -> np.ndarray:
        return cv2.flip(array, 1) if self.mirrored else np.ascontiguousarray(array)


@dataclass(frozen=True)
class Augmentation:
    """How training samples vary.

    A sample is a random window of the frame, magnified up to `zoom` times to fill `crop` (width, height; the
    frame's size if None). Brightness, contrast and saturation are scaled by 1 +- `jitter`, and hue turns by
    up to `jitter` / 4 of a circle. `flip` mirrors half of the samples.

    >>> dataset = reslan_models.DepthDataset("demo-shards", augmentation=reslan_models.Augmentation(crop=(160, 96)))
    >>> tuple(dataset[0]["image"].shape)
    (3, 96, 160)
    """

    crop: Size | None = None
    zoom: float = 1.1
    jitter: float = 0.2
    flip: bool = True

    def window(self, frame_size: Size, rng: np.random.Generator) -> Window:
        size, zoom = self.crop or frame_size, rng.uniform(1, self.zoom)
        extent = max(1, round(size[0] / zoom)), max(1, round(size[1] / zoom))
        left, top = rng.integers(np.subtract(frame_size, extent) + 1).tolist()
        return Window(left, top, extent, size, mirrored=self.flip and bool(rng.random() < 0.5))


def resize_pixels(
    rows: np.ndarray, columns: np.ndarray, old: Size, new: Size
) -> tuple[np.ndarray, np.ndarray]:
    """As in `resize_depth`, a return moves to the pixel that holds its old pixel's centre."""
    return (
        (2 * rows.astype(np.int32) + 1) * new[1] // (2 * old[1]),
        (2 * columns.astype(np.int32) + 1) * new[0] // (2 * old[0]),
    )


def jitter_colours(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """A jittered copy of a uint8 (H, W, 3) RGB image. The four changes are affine, so one pass does them."""
    brightness, contrast, saturation = rng.uniform(1 - strength, 1 + strength, 3)
    angle = rng.uniform(-1, 1) * strength * np.pi / 2
    hue = cv2.Rodrigues(np.full(3, angle / np.sqrt(3)))[0]  # a turn about the grey axis
    mix = contrast * hue @ (saturation * np.eye(3) + (1 - saturation) * LUMA)
    offset = (1 - contrast) * (LUMA @ cv2.mean(image)[:3])
    return cv2.transform(image, brightness * np.column_stack([mix, np.full(3, offset)]))
