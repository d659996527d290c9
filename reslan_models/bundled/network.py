"""A small U-Net that weighs each cell's candidate depths, corrects their mean, and says how wrong it may be."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .candidates import CANDIDATES, CUES

STRIDE = 16  # A grid's height and width are multiples of this.
_WIDTHS = 32, 48, 80, 128  # At a half, a quarter, an eighth and a sixteenth of the grid's resolution.
_CELL_WIDTH = 64
_OUTPUTS = CANDIDATES + 3  # Also the base's weight, the correction and the error.


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class CandidateNet(nn.Module):
    """It takes and gives the grid's cells in blocks of 2x2, so nothing is convolved at full resolution."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.stem = nn.Conv2d(4 * (CANDIDATES + CUES), _CELL_WIDTH, 1)
        self.narrow = nn.Conv2d(_CELL_WIDTH, _WIDTHS[0], 1)
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(fine, coarse, 3, 2, 1), _Residual(coarse)) for fine, coarse in steps
        )
        self.bottom = _Residual(_WIDTHS[-1])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.merge = nn.ModuleList(_Residual(fine) for fine, _ in steps)
        self.widen = nn.Conv2d(_WIDTHS[0], _CELL_WIDTH, 1)
        self.head = nn.Conv2d(_CELL_WIDTH, 4 * _OUTPUTS, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """(B, C, H, W) `Planes.inputs` to (B, 2, H, W): the logs of depth over base, and of its relative error."""
        blocks = functional.pixel_unshuffle(inputs, 2)
        candidates, cues = blocks.split([4 * CANDIDATES, 4 * CUES], 1)
        # Squashed, so that a ratio of a few percent shows beside one of ten.
        shown = torch.cat([2 * candidates / (candidates.abs() + 0.15), cues], 1)
        cells = self.stem(shown.contiguous(memory_format=torch.channels_last)).relu_()

        levels = [self.narrow(cells)]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.bottom(levels.pop())
        for up, merge in zip(self.up[::-1], self.merge[::-1], strict=True):
            features = merge(levels.pop() + functional.interpolate(up(features), scale_factor=2))
        outputs = self.head(self.widen(features).add_(cells).relu_()).contiguous()

        logits, correction, error = outputs.unflatten(1, (_OUTPUTS, 4)).split([CANDIDATES + 1, 1, 1], 1)
        weights = logits.softmax(1)[:, 1:]  # The first is the base's, whose ratio to itself adds nothing.
        ratio = (weights * candidates.unflatten(1, (CANDIDATES, 4))).sum(1) + 0.1 * correction[:, 0]
        return functional.pixel_shuffle(torch.cat([ratio, error[:, 0] - 4], 1), 2)
