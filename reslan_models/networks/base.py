"""What every network shares: its inputs, its output and its training stages."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from beamsim import BeamsimError

from .parts.scaling import MAX_DEPTH, MIN_DEPTH, normalise_image

STRIDE = 32  # of the deepest features


class DepthModel(nn.Module):
    """An image and an optional sparse depth map in, dense depth out. Subclasses write `complete`."""

    name: str
    config: dict[str, Any]
    backend = "auto"
    stages: tuple[str, ...] = ("joint",)
    stage = "joint"
    takes_intrinsics = False

    def forward(self, image: Tensor, depth: Tensor | None = None, intrinsics: Tensor | None = None) -> Tensor:
        """(B, 3, H, W) in 0..1 and (B, 1, H, W) metres, 0 where empty -> (B, 1, H, W) float32 metres.

        The (B, 3, 3) `intrinsics` are for users' networks; the built-in ones need none.
        """
        if depth is None:
            depth = torch.zeros_like(image[:, :1])
        _check_inputs(image, depth)
        weights = next(self.parameters(), None)  # A DataParallel replica lists none.
        if weights is not None and weights.dtype != torch.float32:
            raise BeamsimError(
                f"This network's weights are {weights.dtype}, and it runs only with float32 ones. "
                "Call its .float(), and use torch.autocast for half precision."
            )
        return self.run(image.float(), depth)

    def run(self, image: Tensor, depth: Tensor) -> Tensor:
        """`forward` without its checks: tensor operations alone, so that a CUDA graph can record them."""
        height, width = image.shape[-2:]
        image = pad_to_stride(normalise_image(image), "replicate")
        depth = pad_to_stride(depth.float().nan_to_num(0, 0, 0).clamp(min=0))
        return self.complete(image, depth)[..., :height, :width].clamp(MIN_DEPTH, MAX_DEPTH)

    def complete(self, image: Tensor, depth: Tensor) -> Tensor:
        """A normalised image and sparse metres, both sides multiples of 32 -> float32 metres."""
        raise NotImplementedError

    def fusion_weights(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """w and b of Eq. 1 for (B, 1, H, W) sparse depth, each (B, levels), finest level first."""
        raise BeamsimError(f"{self.name} has no fusion weights: it does not fuse at skip connections.")

    def idle_parts(self) -> list[nn.Module]:
        """The modules that the current stage switches off or freezes."""
        return []

    def set_stage(self, stage: str) -> None:
        """Enter a stage of the schedule (section IV-b). Only the parameters that it trains get gradients."""
        allowed = dict.fromkeys((*self.stages, "joint"))
        if stage not in allowed:
            raise BeamsimError(f"{self.name} has no stage {stage!r}. Choose from {', '.join(allowed)}.")
        self.stage = stage
        self.requires_grad_(True)
        for part in self.idle_parts():
            part.requires_grad_(False)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.idle_parts():
            part.eval()  # A frozen part keeps its batch-norm statistics too.
        return self


def pad_to_stride(maps: Tensor, mode: str = "constant") -> Tensor:
    """Pad below and to the right, so that every level halves exactly and stays aligned with the input."""
    below, right = -maps.shape[-2] % STRIDE, -maps.shape[-1] % STRIDE
    return F.pad(maps, (0, right, 0, below), mode) if below or right else maps


def _check_inputs(image: Tensor, depth: Tensor) -> None:
    if image.ndim != 4 or image.shape[1] != 3 or not image.is_floating_point():
        raise BeamsimError(
            f"The image must be floats in 0..1 of shape (B, 3, H, W), not {image.dtype} {tuple(image.shape)}."
        )
    expected = (len(image), 1, *image.shape[2:])
    if depth.shape != expected or not depth.is_floating_point():
        raise BeamsimError(
            f"Depth must be floats in metres of shape {expected}, not {depth.dtype} {tuple(depth.shape)}."
        )
