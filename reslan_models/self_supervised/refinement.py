"""Sub-pixel flow: Lucas-Kanade steps on learned features, with learned weights and damping.

A pose needs flow that is right to about a quarter of a pixel. Convolutions take very long to regress that,
whereas a least-squares step solves for it, and leaves them only to learn what to compare and what to trust.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.parts.precision import in_float32
from .warping import in_view, partners, warp

STEPS = 2
HIDDEN_CHANNELS = 8
WINDOW = 13  # pixels across, which move together in one step
BRIGHTNESS_WINDOW = 9  # The mean over this many is taken off, so that a change of exposure is no motion.
FAINT_CONTRAST = 1e-3  # squared, per pixel; stronger edges than this all count alike
DAMPING = 0.01  # before training; where a window has less texture than this, the flow stays as it was


class Refinement(nn.Module):
    """Corrects a flow that is within a pixel or two of the truth."""

    def __init__(self) -> None:
        super().__init__()
        # For each pixel: three features, its weight in a window, and the damping of its own step.
        head = nn.Conv2d(HIDDEN_CHANNELS, 5, 3, padding=1)
        for parameter in head.parameters():
            nn.init.zeros_(parameter)
        self.convs = nn.Sequential(nn.Conv2d(6, HIDDEN_CHANNELS, 3, padding=1), nn.LeakyReLU(0.1), head)

    def forward(self, image: Tensor, flow: Tensor) -> Tensor:
        """A batch of pairs, (B, 3, H, W) in 0..1, and its (B, 2, H, W) flow -> a better flow, in float32."""
        with in_float32(image):
            texture = image - _window_mean(image, BRIGHTNESS_WINDOW)
            inputs = torch.cat([10 * texture, 2 * image - 1], dim=1)  # Both are then of about unit size.
            learned = self.convs(inputs.contiguous(memory_format=torch.channels_last)).contiguous()
            change, trust, caution = learned.split([3, 1, 1], dim=1)
            features, weights = texture + change / 10, 2 * trust.sigmoid()
            damping = DAMPING * caution.clamp(-2, 5).exp()
            for _ in range(STEPS):
                flow = flow + lucas_kanade_step(features, flow.detach(), weights, damping)
        return flow


def lucas_kanade_step(features: Tensor, flow: Tensor, weights: Tensor, damping: Tensor) -> Tensor:
    """The (B, 2, H, W) change of `flow` that best aligns each window of `features` with the partner's."""
    warped = warp(partners(features), flow)
    residual = warped - features
    down, across = torch.gradient((features + warped) / 2, dim=(2, 3))
    factors = (across, across), (across, down), (down, down), (across, residual), (down, residual)
    products = torch.stack([(first * second).mean(1) for first, second in factors], dim=1)
    # A pixel that matches nothing, as at an occlusion, has a large residual and so counts for little.
    energy = products[:, :1] + products[:, 2:3] + residual.square().mean(1, keepdim=True)
    weights = weights * in_view(flow) / (FAINT_CONTRAST + energy)

    # The normal equations are 2x2 at each pixel, so Cramer's rule solves them.
    xx, xy, yy, x_residual, y_residual = _window_mean(products * weights, WINDOW).split(1, dim=1)
    xx, yy = xx + damping, yy + damping
    step = torch.cat([xy * y_residual - yy * x_residual, xy * x_residual - xx * y_residual], dim=1)
    return step / (xx * yy - xy * xy)


def _window_mean(maps: Tensor, size: int) -> Tensor:
    """Each channel's mean under a triangular window that is `size` pixels across."""

    def banded(side: int) -> Tensor:
        pixels = torch.arange(side, device=maps.device)
        return F.normalize(((size + 1) / 2 - (pixels - pixels[:, None]).abs()).relu(), p=1, dim=1)

    # On a CPU, these two products take a seventh of the time of a separable convolution.
    return banded(maps.shape[-2]) @ maps @ banded(maps.shape[-1]).T
