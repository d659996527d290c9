"""Another variant for each sample of a batch, against `filter_depth` on one map after another."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

import beamsim
from reslan_models import DepthDataset, RandomVariants

from .harness import per_item

BATCH = 8
VARIANTS = {
    "channels": ["sparse32", "sparse16", "sparse8", "fov48", "fov32", "fov16", "sparse21", "fov40"],
    "sensors": [
        "vlp16",
        "hdl32e",
        "os1-32",
        "vlp16+drop10",
        "vlp16+pitch-2",
        "hdl32e+dead2",
        "os1-32+range40",
        "vlp16+hfov60",
    ],
}


def timings(shards: beamsim.Shards, variants: list[str], size: tuple[int, int]) -> list[float]:
    dataset = DepthDataset(shards, ["sparse64"], size=size, channels=True)
    batch = default_collate([dataset[index] for index in range(BATCH)])
    transform = RandomVariants(dataset, variants)
    frames = [shards[id] for id in batch["id"]]
    maps = [(torch.from_numpy(frame.depth("sparse64")), frame.intrinsics) for frame in frames]

    def one_by_one(_: object) -> torch.Tensor:
        depths = [beamsim.filter_depth(*pair, variant) for pair, variant in zip(maps, variants, strict=True)]
        if size != frames[0].size:  # Filtering comes first, at the source's size.
            depths = [torch.from_numpy(beamsim.resize_depth(depth.numpy(), size)) for depth in depths]
        return torch.stack(depths)[:, None]

    assert torch.equal(transform.apply(batch, variants)["depth"], one_by_one(None))
    rivals = transform, one_by_one, lambda _: np.empty(batch["depth"].shape, np.float32).fill(0)
    return [seconds / BATCH for seconds in per_item([batch] * 20, *rivals)]


def rows(data: Path, scratch: Path) -> Iterator[tuple]:
    torch.set_num_threads(1)
    sources = [data / "kitti_depth", *data.glob("kitti_raw/*/*0001*")]
    shards = beamsim.open_shards(beamsim.build(sources, scratch / "shards", "sparse64").path)
    for size in ((640, 192), (1242, 375)):
        for kind, variants in VARIANTS.items():
            yield f"`RandomVariants`, {kind}, {size[0]}x{size[1]}", *timings(shards, variants, size)
