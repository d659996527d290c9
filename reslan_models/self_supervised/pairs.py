"""Consecutive frames as training samples. Nothing here reads a target or a pose."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from beamsim import BeamsimError, Selection, Shards, as_selection, is_sequence, require_images

from ..data import DepthDataset, Draw, image_tensor
from ..data.augmentation import Window, jitter_colours


def consecutive_pairs(frames: Selection) -> dict[int, int]:
    """For each frame that has one among `frames`, the next moment of its drive and camera, by shard index."""
    moments = {
        (record.drive, record.camera, record.number): index
        for index, record in zip(frames.indices, frames.records, strict=True)
        if is_sequence(record.drive)
    }
    return {
        index: moments[drive, camera, number + 1]
        for (drive, camera, number), index in moments.items()
        if (drive, camera, number + 1) in moments
    }


class PairDataset(DepthDataset):
    """Takes `DepthDataset`'s arguments; `frames` are the first frames of the pairs. A sample is a dict:

    - `image`: float32 (2, 3, H, W) in 0..1, for the losses; `jittered`: the same, for DCNet's input
    - `depth`: float32 (2, 1, H, W) in metres, the variant's returns and no others
    - `intrinsics`: float32 (2, 3, 3)

    Both frames get the same window and the same colours.
    """

    unfit = "no neighbour in time"
    reads_targets = False

    def __init__(
        self, source: Selection | Shards | str | Path, variants: Sequence[str] | None = None, **options: Any
    ) -> None:
        frames = require_images(as_selection(source))
        self.following = consecutive_pairs(frames)
        if not self.following:
            raise BeamsimError(
                f"{frames.shards.path}: no two frames to train on are consecutive, and self-supervision learns "
                "from motion. Build the shards from whole drives or videos."
            )
        super().__init__(Selection(frames.shards, tuple(self.following)), variants, **options)
        if "none" in self.variants:
            raise BeamsimError(
                "Self-supervision takes its scale from the sensor. Leave out the variant none."
            )

    @property
    def frames_read(self) -> Selection:
        return Selection(self.frames.shards, tuple(sorted({*self.following, *self.following.values()})))

    def describe(self) -> str:
        return f"{self.frames_read}, as {len(self.following)} consecutive pairs; no target is read"

    def __getitem__(self, key: int | Draw) -> dict[str, Any]:
        draw = key if isinstance(key, Draw) else self._draw(key)
        rng, first = np.random.default_rng(draw.seed), self.frames.indices[draw.frame]
        window = self.augmentation.window(self.size, rng) if self.augmentation else Window.whole(self.size)
        frames = [self.frames.shards[index].resized(self.size) for index in (first, self.following[first])]

        images = [window.cut_image(frame.image) for frame in frames if frame.image is not None]
        jittered = np.concatenate(images)
        if self.augmentation and self.augmentation.jitter:
            jittered = jitter_colours(jittered, self.augmentation.jitter, rng)
        depths = [window.cut_depth(frame.depth(self.variants[draw.variant], self.method)) for frame in frames]
        return {
            "image": torch.stack([image_tensor(image) for image in images]),
            "jittered": torch.stack([image_tensor(image) for image in np.split(jittered, 2)]),
            "depth": torch.from_numpy(np.stack(depths))[:, None],
            "intrinsics": torch.from_numpy(
                np.stack([window.intrinsics(f.intrinsics) for f in frames])
            ).float(),
        }
