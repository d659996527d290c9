"""The sparse depth encoder of SAN (Guizilini et al., CVPR 2021), which section III-C adopts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from beamsim import BeamsimError

from ..parts.convolution import Float32SameConv, SameConv
from ..parts.scaling import scale_channels
from .dense_sites import MaskedDense
from .sites import Sites
from .spconv_sites import Spconv, require_spconv

BACKENDS = ("auto", "dense", "spconv")
KERNELS = (5, 5, 3, 3, 3)


def _conv(inputs: int, outputs: int, kernel: int, float32: bool) -> nn.Conv2d:
    conv = (Float32SameConv if float32 else SameConv)(inputs, outputs, kernel, bias=False)
    # Random weights on the neighbours would mostly measure which of them are active. Starting from the centre
    # alone, features measure depth from the first step.
    with torch.no_grad():
        conv.weight.zero_()[..., kernel // 2, kernel // 2].normal_(std=inputs**-0.5)
    return conv


class Branch(nn.Module):
    """Submanifold convolutions through `channels`, with batch norm and ReLU between them."""

    def __init__(self, channels: Sequence[int], kernel: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            _conv(inputs, outputs, kernel, float32=inputs == 1) for inputs, outputs in pairwise(channels)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(hidden) for hidden in channels[1:-1])

    def forward(self, features: Tensor, sites: Sites) -> Tensor:
        *convs, last = cast(list[nn.Conv2d], self.convs)
        for conv, norm in zip(convs, cast(list[nn.BatchNorm2d], self.norms), strict=True):
            features = sites.activate(sites.convolve(features, conv), norm)
        return sites.convolve(features, last)


class SparseBlock(nn.Module):
    """Three parallel branches, of one, two and three convolutions, summed."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Branch([inputs, *[2 * outputs] * n, outputs], kernel) for n in range(3))
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, dense: Tensor, sites: Sites) -> Tensor:
        features = sites.sparsify(dense)
        one, two, three = (branch(features, sites) for branch in self.branches)
        return sites.densify(sites.activate(one + two + three, self.norm))


class SparseEncoder(nn.Module):
    """(B, 1, H, W), positive at returns -> densified features at 1/2 to 1/32 of that size, zero elsewhere.

    At a `width` other than 1, each level is projected to its `channels` on the way out.
    The finest level is float32 under every precision, as is each convolution that reads the depth itself.
    """

    def __init__(self, channels: Sequence[int], width: float = 1.0) -> None:
        super().__init__()
        self.backend = "auto"
        self.blocks, self.projections = nn.ModuleList(), nn.ModuleList()
        inputs = 1
        for outputs, kernel in zip(channels, KERNELS, strict=True):
            inner = scale_channels(outputs, width)
            self.blocks.append(SparseBlock(inputs, inner, kernel))
            if inner == outputs:
                self.projections.append(nn.Identity())
            else:
                self.projections.append(_conv(inner, outputs, 1, float32=inputs == 1))
            inputs = inner

    def forward(self, depth: Tensor) -> list[Tensor]:
        features, mask, levels = depth, depth > 0, []
        for block, project in zip(self.blocks, self.projections, strict=True):
            # Features are never negative, so the zeros of inactive sites cannot win the maximum.
            features = F.max_pool2d(features, 3, stride=2, padding=1)
            mask = F.max_pool2d(mask.float(), 2, ceil_mode=True) > 0
            features = block(features, self._sites(mask))
            levels.append(project(features))
        return levels

    @torch.no_grad()
    def amplify(self, gain: float) -> None:
        """Make each level's features `gain` times as large, before training."""
        for block in cast(list[SparseBlock], self.blocks):
            block.norm.weight.mul_(gain)

    def _sites(self, mask: Tensor) -> Sites:
        # "auto" is masked dense: it is the faster on a GPU, and the only one that trains on a CPU.
        # It also stands in where spconv cannot take an empty batch, nor batch norm a single row.
        return Spconv(mask) if self.backend == "spconv" and mask.sum() > 1 else MaskedDense(mask)


def set_backend(model: nn.Module, backend: str) -> None:
    """Choose how each sparse encoder in `model` computes."""
    if backend not in BACKENDS:
        raise BeamsimError(f"There is no back end {backend!r}. Choose from {', '.join(BACKENDS)}.")
    if backend == "spconv":
        require_spconv()
    for module in model.modules():
        if isinstance(module, SparseEncoder):
            module.backend = backend
