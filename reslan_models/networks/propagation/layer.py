"""The learned part of NLSPN: from guidance features to each pixel's neighbours and their affinities."""

import torch
from torch import Tensor, nn

from ..parts.convolution import Float32Conv
from ..parts.dispatch import PROPAGATION, use_triton
from . import portable
from .portable import NEIGHBOURS


def propagate(depth: Tensor, offsets: Tensor, affinity: Tensor, confidence: Tensor, steps: int) -> Tensor:
    """`portable.propagate`, by the fastest means that the device has."""
    if use_triton(PROPAGATION, depth):
        from . import fused

        return fused.propagate(depth, offsets, affinity, confidence, steps)
    return portable.propagate(depth, offsets, affinity, confidence, steps)


class NonLocalPropagation(nn.Module):
    """Refine depth by mixing each pixel, again and again, with eight neighbours of its own choosing.

    With `preserve_input`, an option of NLSPN's authors, the returns are written into the depth before each step.
    """

    def __init__(self, steps: int, preserve_input: bool = False) -> None:
        super().__init__()
        self.steps, self.preserve_input = steps, preserve_input
        self.conv = Float32Conv(NEIGHBOURS, 3 * NEIGHBOURS, 3, padding=1)
        for parameter in self.conv.parameters():
            nn.init.zeros_(parameter)  # With no affinity, the initial depth passes through unchanged.
        if preserve_input:  # The returns then spread evenly from the first step of training.
            assert self.conv.bias is not None
            nn.init.ones_(self.conv.bias[2 * NEIGHBOURS :])
        self.gamma = nn.Parameter(torch.tensor(NEIGHBOURS / 2))

    def forward(
        self, depth: Tensor, guidance: Tensor, confidence: Tensor, returns: Tensor | None = None
    ) -> Tensor:
        """(B, 1, H, W) metres, (B, 8, H, W) features and (B, 1, H, W) in 0..1 -> (B, 1, H, W) metres.

        `returns` is the sparse input in metres, which only `preserve_input` needs.
        """
        if not self.steps:
            return depth
        offsets, raw_affinity = self.conv(guidance).contiguous().split([2 * NEIGHBOURS, NEIGHBOURS], dim=1)
        affinity = raw_affinity.tanh() / self.gamma
        if not self.preserve_input:
            return propagate(depth, offsets, affinity, confidence, self.steps)
        assert returns is not None
        has_return = returns > 0
        depth = torch.where(has_return, returns, depth)
        if self.steps > 1:
            # A pixel without affinity keeps its value, which is the same as writing it back after each step.
            depth = propagate(depth, offsets, affinity * ~has_return, confidence, self.steps - 1)
        return propagate(depth, offsets, affinity, confidence, 1)
