"""A torch Dataset over shards."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from beamsim import (
    HIDDEN_SHARE,
    TARGET_KINDS,
    BatchFilter,
    BeamsimError,
    Frame,
    Selection,
    Shards,
    as_selection,
    hide_returns,
    require_images,
    resolve_variants,
)

from .augmentation import Augmentation, Window, jitter_colours, resize_pixels
from .random_sensors import drawn_variant


class Draw(NamedTuple):
    """One sample, fully decided: positions among the dataset's frames and variants, and a seed."""

    frame: int
    variant: int
    seed: int


class DepthDataset(Dataset):
    """Every frame under every variant, so that a shuffled pass draws the variants equally often.

    `source` is a `Selection`, or shards or their folder, of which the frames with an image are used (only
    the annotated ones, if there are any). `size` is (width, height). A sample is a dict:

    - `image`: float32 (3, H, W) in 0..1
    - `depth`, `target`: float32 (1, H, W) in metres, 0 where there is none
    - `intrinsics`: float32 (3, 3), right for this sample
    - `id`, `variant`: strings. Under the variant `random`, it names the sensor made up for this sample.

    With `channels`, it also has:

    - `channels`: int16 (1, H, W), the channel of the return that each pixel of `depth` shows; -1 where there is none
    - `returns`: a table of all the frame's returns, from which `RandomVariants` draws `depth` anew
    - `cast`: float32 (K, H, W), the `depth` of each of `cast_variants`, if there are any, for `RandomVariants` too

    Where the target is the frame's own scan, `hidden_share` of the returns is left out of `depth`. That
    can't be done for a cast variant, so with one among the variants such frames aren't used.
    With `augmentation`, randomness comes from torch's generator, which DataLoader seeds for each worker;
    without, a sample is always the same.

    >>> dataset = reslan_models.DepthDataset("demo-shards", ["sparse64", "sparse16"])
    >>> len(dataset), tuple(dataset[0]["depth"].shape)
    (18, (1, 192, 640))
    """

    unfit = "another kind of target"  # why a frame with an image may go unused
    reads_targets = True

    def __init__(
        self,
        source: Selection | Shards | str | Path,
        variants: Sequence[str] | None = None,
        *,
        size: tuple[int, int] = (640, 192),
        method: str | None = None,
        augmentation: Augmentation | None = None,
        hidden_share: float = HIDDEN_SHARE,
        channels: bool = False,
    ) -> None:
        self.frames = require_images(as_selection(source))
        if not isinstance(source, Selection) and any(record.target_kind for record in self.frames.records):
            self.frames = self.frames.with_targets()
        self.variants = resolve_variants(self.frames.shards, variants, training=True, method=method)
        if self.reads_targets:
            self.frames = self.frames.require_fair_to(self.variants)
        self.size = size
        self.method = method or self.frames.shards.method
        self.augmentation = augmentation
        self.hidden_share = hidden_share
        self.batch_filter = BatchFilter(self.frames, self.method) if channels else None
        built = list(self.frames.shards.manifest.settings.cast_variants.values())
        self.cast_variants = built if channels and len(self.frames.fair_to(built)) == len(self.frames) else []
        crop = augmentation.crop if augmentation else None
        if crop and (crop[0] > size[0] or crop[1] > size[1]):
            raise BeamsimError(
                f"The crop {crop[0]}x{crop[1]} does not fit the size {size[0]}x{size[1]}. Use a smaller crop."
            )

    @property
    def frames_read(self) -> Selection:
        """Every frame that some sample shows."""
        return self.frames

    def describe(self) -> str:
        return f"{self.frames}, with {TARGET_KINDS[self.frames.target_kind]}"

    def __len__(self) -> int:
        return len(self.frames) * len(self.variants)

    def __getitem__(self, key: int | Draw) -> dict[str, Any]:
        draw = key if isinstance(key, Draw) else self._draw(key)
        rng = np.random.default_rng(draw.seed)
        frame = self.frames.shards[self.frames.indices[draw.frame]].resized(self.size)
        variant = drawn_variant(self.variants[draw.variant], frame, self.method, draw.seed)
        window = self.augmentation.window(self.size, rng) if self.augmentation else Window.whole(self.size)

        assert frame.image is not None
        image = window.cut_image(frame.image)
        if self.augmentation and self.augmentation.jitter:
            image = jitter_colours(image, self.augmentation.jitter, rng)
        depth = window.cut_depth(frame.depth(variant, self.method))
        target = np.zeros_like(depth) if frame.target is None else window.cut_depth(frame.target)
        extras = {}
        if self.batch_filter:
            visible = np.ones(depth.shape, bool)
            if frame.target_repeats_input:
                visible = hide_returns(visible, target, self.hidden_share, rng)
            depth *= visible
            pixels = _sample_pixels(frame.returns.pixels, frame, window, visible)
            extras["returns"] = torch.from_numpy(self.batch_filter.table(frame, pixels))
            extras["channels"] = torch.from_numpy(self._channel_map(frame, variant, window, depth))[None]
            if self.cast_variants:
                maps = [window.cut_depth(frame.depth(name)) * visible for name in self.cast_variants]
                extras["cast"] = torch.from_numpy(np.stack(maps))
        elif frame.target_repeats_input:
            depth = hide_returns(depth, target, self.hidden_share, rng)
        return {
            "image": image_tensor(image),
            "depth": torch.from_numpy(depth)[None],
            "target": torch.from_numpy(target)[None],
            "intrinsics": torch.from_numpy(window.intrinsics(frame.intrinsics)).float(),
            "id": frame.id,
            "variant": variant,
            **extras,
        }

    def _channel_map(self, frame: Frame, variant: str, window: Window, depth: np.ndarray) -> np.ndarray:
        returns = frame.pixels(variant, self.method)
        pixels = _sample_pixels(returns, frame, window, depth > 0)
        shown = (pixels >= 0) & (depth.ravel()[pixels] == returns.metres)
        channels = np.full(depth.shape, -1, np.int16)
        channels.put(pixels[shown], frame.channels(variant, self.method)[shown])
        return channels

    def _draw(self, index: int) -> Draw:
        index = range(len(self))[index]
        seed = int(torch.randint(2**62, ())) if self.augmentation else index
        return Draw(*divmod(index, len(self.variants)), seed)


def _sample_pixels(
    returns: Sequence[np.ndarray], frame: Frame, window: Window, visible: np.ndarray
) -> np.ndarray:
    """Each return's flat index in the sample; -1 for those that are cut off or hidden."""
    rows, columns, _ = returns
    pixels = window.cut_pixels(*resize_pixels(rows, columns, frame.source_size, frame.size))
    return np.where(visible.ravel()[pixels], pixels, -1)


def image_tensor(image: np.ndarray) -> torch.Tensor:
    """uint8 (H, W, 3) to float32 (3, H, W) in 0..1."""
    planes = np.empty((3, *image.shape[:2]), np.float32)
    for plane, channel in zip(planes, cv2.split(image), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane)
    return torch.from_numpy(planes)
