"""Another variant for each sample of a batch, drawn where the batch is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from beamsim import RANDOM, BeamsimError, random_variant, resolve_variants

from .dataset import DepthDataset

Batch = dict[str, Any]
MADE_UP_SENSORS = 1024  # Making one up takes longer than drawing it, so `random` picks among these.
_WORD = 2**32 - 1


class RandomVariants:
    """Called with a batch of `DepthDataset(channels=True)`, gives a copy with each sample under one of `variants`.

    `depth` is drawn anew from the frame's returns, and is what the dataset would give for that variant, whichever
    it did give. `variant` names the draws, and `channels`, which they outdate, is left out. No variant comes twice
    in a batch before all have come. `random` stands for a made-up sensor. Randomness is torch's, or `generator`'s.

    >>> dataset = reslan_models.DepthDataset("demo-shards", ["sparse64"], channels=True)
    >>> batch = next(iter(torch.utils.data.DataLoader(dataset, batch_size=2)))
    >>> sorted(reslan_models.RandomVariants(dataset, ["sparse16", "fov32"])(batch)["variant"])
    ['fov32', 'sparse16']
    """

    def __init__(
        self, dataset: DepthDataset, variants: Sequence[str], generator: torch.Generator | None = None
    ) -> None:
        if not dataset.batch_filter:
            raise BeamsimError("The dataset gives no channels. Make it with channels=True.")
        self.filter, self.generator = dataset.batch_filter, generator
        self.variants = resolve_variants(
            dataset.frames.shards, variants, training=True, method=dataset.method
        )
        self._shards, self._cast_variants = dataset.frames.shards, dataset.cast_variants
        # So that one which can't be drawn is refused before training starts.
        dataset.frames.require_fair_to(self.variants)
        for drive in self.filter.lidars:
            for variant in set(self.variants) - {RANDOM, *self._cast_variants}:
                self.filter.terms([drive], [variant])
        self._made_up: dict[int, list[str]] = {}  # By the number of lasers.
        if RANDOM in self.variants:
            rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
            for count in sorted({len(lasers) for lasers, _ in self.filter.lidars.values()}):
                self._made_up[count] = [random_variant(rng, count) for _ in range(MADE_UP_SENSORS)]

    def __call__(self, batch: Batch) -> Batch:
        drives = _drives(batch)
        names = [self.variants[index] for index in self._draws(len(self.variants), len(drives))]
        if RANDOM in names:
            for sample, pick in enumerate(self._draws(MADE_UP_SENSORS, len(drives))):
                if names[sample] == RANDOM and drives[sample] in self.filter.lidars:
                    names[sample] = self._made_up[len(self.filter.lidars[drives[sample]][0])][pick]
        return self.apply(batch, names)

    def apply(self, batch: Batch, variants: Sequence[str]) -> Batch:
        """The same, with each sample's variant named."""
        drives = _drives(batch)
        if isinstance(variants, str) or len(variants) != len(drives):
            raise BeamsimError(f"Name one variant for each of the batch's {len(drives)} samples.")
        tables, shape = batch["returns"], batch["depth"].shape
        cast = self._cast_samples(variants)
        terms = self.filter.terms(drives, ["none" if i in cast else name for i, name in enumerate(variants)])
        if tables.device.type == "cpu":  # A compiled loop can pass over the dropped channels.
            depth = torch.empty(len(drives), shape[1:].numel(), dtype=torch.float32, device="cpu")
            self.filter.draw(tables.contiguous().numpy(), terms, depth.numpy())
        else:
            depth = draw_with_torch(tables, *terms, shape[1:].numel())
        for sample, place in cast.items():
            depth[sample] = batch["cast"][sample, place].flatten()
        names = [self._cast_variants[cast[i]] if i in cast else name for i, name in enumerate(variants)]
        others = {name: value for name, value in batch.items() if name != "channels"}
        return others | {"depth": depth.reshape(shape).to(batch["depth"].dtype), "variant": names}

    def _cast_samples(self, variants: Sequence[str]) -> dict[int, int]:
        """For each sample under a cast variant, that variant's place in the batch's `cast`."""
        if not self._cast_variants:
            return {}
        names = (self._shards.variant(name, self.filter.method).name for name in variants)
        return {
            i: self._cast_variants.index(name) for i, name in enumerate(names) if name in self._cast_variants
        }

    def _draws(self, choices: int, count: int) -> list[int]:
        draws: list[int] = []
        while len(draws) < count:
            draws += torch.randperm(choices, generator=self.generator, device="cpu")[:count].tolist()
        return draws[:count]


def _drives(batch: Batch) -> list[str]:
    if "returns" not in batch or batch["returns"].ndim != 3:
        raise BeamsimError("Pass a DataLoader's batch of a DepthDataset that has channels=True.")
    return [id.rsplit("/", 2)[0] for id in batch["id"]]


def draw_with_torch(tables: Tensor, channels: np.ndarray, terms: np.ndarray, pixels: int) -> Tensor:
    """`BatchFilter.draw` on any device, which is never waited for: (B, pixels) metres."""
    channel, pixel, lot = tables[:, :3].long().unbind(1)
    metres, azimuth, x, y, z = tables[:, 3:].view(torch.float32).unbind(1)
    numbers = torch.from_numpy(terms).to(tables.device, non_blocking=True)
    max_range, step, forward, right, left, dropout, seed = numbers[:, :, None].unbind(1)
    keep = torch.from_numpy(channels).to(tables.device, non_blocking=True).gather(1, channel)

    if len(steps := terms[:, 1][terms[:, 1] > 0]):
        cells = round(360 / steps.min()) + 3
        keep &= (step == 0) | _takes_firing(azimuth, channel, forward, step, channels.shape[1], cells)
    keep &= x * x + y * y + z * z <= max_range * max_range
    if np.isfinite(terms[:, 4]).any():
        apart = (azimuth - (((right + left) / 2 + 180) % 360 - 180).float()).abs()
        keep &= left.isinf() | (torch.minimum(apart, 360 - apart) <= ((left - right) / 2).float())
    if terms[:, 5].any():
        keep &= _mixed(lot ^ _mixed(seed.long() + 0x9E3779B9)) >= (dropout * 2.0**32).long()

    keep &= pixel >= 0
    depth = metres.new_full((len(tables), pixels), torch.inf)
    depth.scatter_reduce_(1, pixel.clamp(min=0), metres.where(keep, torch.inf), "amin")
    return depth.nan_to_num_(posinf=0)


def _takes_firing(
    azimuth: Tensor, channel: Tensor, forward: Tensor, step: Tensor, channels: int, cells: int
) -> Tensor:
    """Whether each return is its channel's nearest to a firing. Of two as near, the first is."""
    step = step.where(step > 0, 360)
    turns, firings = ((azimuth - forward) / 360.001).round(), (360 / step).round()
    position = azimuth * (1 / step).float() - (forward + 360 * turns) / step
    nearest = position.round()
    firing = torch.where(2 * nearest <= -firings, nearest + firings, nearest)  # -180 degrees is 180.
    cell = channel * cells + firing.long() + cells // 2
    # A miss above an index: the smallest such number names the winner.
    miss = (position - nearest).abs().float().view(torch.int32).long()
    rank = miss << 32 | torch.arange(cell.shape[1], device=cell.device)
    best = rank.new_full((len(rank), channels * cells), 2**63 - 1).scatter_reduce_(1, cell, rank, "amin")
    return best.gather(1, cell) == rank


def _mixed(value: Tensor) -> Tensor:
    """The hash that decides `drop`, on the low 32 bits of int64."""
    value = value & _WORD
    value = (value ^ value >> 16) * 0x85EBCA6B & _WORD
    value = (value ^ value >> 13) * 0xC2B2AE35 & _WORD
    return value ^ value >> 16
