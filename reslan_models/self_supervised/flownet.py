"""FlowNet (supplement A): PWC-Net (Sun et al., CVPR 2018) on RGB-D pairs, with a sub-pixel refinement."""

from itertools import pairwise, product
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from beamsim import BeamsimError
from beamsim.plumbing.errors import option

from ..checkpoint import load_checkpoint
from ..networks.base import pad_to_stride
from ..networks.parts.convolution import Float32Conv
from ..networks.parts.scaling import normalise_depth, normalise_image, scale_channels
from .refinement import Refinement
from .warping import partners, warp

RGBD_CHANNELS = 4
PYRAMID = (16, 32, 64, 96, 128, 196)  # channels at 1/2 to 1/64 of the image's size
ESTIMATOR = (128, 128, 96, 64, 32)
CONTEXT = ((128, 1), (128, 2), (128, 4), (96, 8), (64, 16), (32, 1))  # channels and dilation
SEARCH = 4  # pixels each way, at every level
COSTS = (2 * SEARCH + 1) ** 2
SLOPE = 0.1
ESTIMATED_STRIDES = (64, 32, 16, 8, 4)  # the image's pixels to one of PWC-Net's, at each of its levels
REFINED_STRIDES = (4, 2, 1)


def _conv(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv_type = Float32Conv if inputs == RGBD_CHANNELS else nn.Conv2d
    conv = conv_type(inputs, outputs, 3, stride, padding=dilation, dilation=dilation)
    nn.init.kaiming_normal_(conv.weight, SLOPE)
    return nn.Sequential(conv, nn.LeakyReLU(SLOPE))


def _flow_head(inputs: int) -> nn.Conv2d:
    """Starts at no motion, where the photometric loss has a useful gradient."""
    head = nn.Conv2d(inputs, 2, 3, padding=1)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


class _Correlation(torch.autograd.Function):
    """Autograd would give each of the 81 shifted windows a zero-filled gradient of its own."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, padded: Tensor) -> Tensor:
        ctx.save_for_backward(first, padded)
        return torch.stack([(first * window).sum(1) for window in _windows(padded)], dim=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        first, padded = ctx.saved_tensors
        d_first, d_padded = torch.zeros_like(first), torch.zeros_like(padded)
        shifts = zip(gradient.contiguous().split(1, dim=1), _windows(padded), _windows(d_padded), strict=True)
        for d_cost, window, d_window in shifts:
            d_first.addcmul_(d_cost, window)
            d_window.addcmul_(d_cost, first)
        return d_first, d_padded


def _windows(padded: Tensor) -> list[Tensor]:
    height, width = (side - 2 * SEARCH for side in padded.shape[-2:])
    return [padded[..., y : y + height, x : x + width] for y, x in product(range(2 * SEARCH + 1), repeat=2)]


def cost_volume(first: Tensor, second: Tensor) -> Tensor:
    """(B, C, H, W) twice -> (B, 81, H, W): the dot product with `second` at each shift, row by row."""
    return _Correlation.apply(first.contiguous(), F.pad(second, (SEARCH,) * 4).contiguous())


def _unit(features: Tensor) -> Tensor:
    """Centred and of length 1, so that the costs tell matches apart from the first step of training."""
    features = features.float()
    return F.normalize(features - features.mean((2, 3), keepdim=True), dim=1, eps=1e-3)


def _enlarge(flow: Tensor, factor: int, like: Tensor) -> Tensor:
    """`flow` on a grid that is `factor` times as fine, in that grid's pixels, cut to the size of `like`."""
    height, width = like.shape[-2:]
    return F.interpolate(factor * flow, scale_factor=factor, mode="bilinear")[..., :height, :width]


class Estimator(nn.Module):
    """One level's densely connected convolutions: its inputs -> all their features, and a change of flow."""

    def __init__(self, channels: int, width: float) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        for growth in ESTIMATOR:
            self.convs.append(_conv(channels, scale_channels(growth, width)))
            channels += scale_channels(growth, width)
        self.channels, self.head = channels, _flow_head(channels)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        for conv in self.convs:
            features = torch.cat([conv(features), features], dim=1)
        return features, self.head(features)


class FlowNet(nn.Module):
    """`width` scales every layer; 1 is PWC-Net's size."""

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        channels = [scale_channels(count, width) for count in PYRAMID]
        self.pyramid = nn.ModuleList(
            nn.Sequential(_conv(inputs, outputs, stride=2), _conv(outputs, outputs), _conv(outputs, outputs))
            for inputs, outputs in pairwise([RGBD_CHANNELS, *channels])
        )
        estimators = [Estimator(COSTS + count + 2, width) for count in channels[:0:-1]]  # 1/64 up to 1/4
        self.estimators = nn.ModuleList(estimators)
        layers, inputs = [], estimators[-1].channels
        for count, dilation in CONTEXT:
            layers.append(_conv(inputs, scale_channels(count, width), dilation=dilation))
            inputs = scale_channels(count, width)
        self.context = nn.Sequential(*layers, _flow_head(inputs))
        self.refinements = nn.ModuleDict({str(stride): Refinement() for stride in REFINED_STRIDES})

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """A checkpoint of release 0.2.0 holds PWC-Net alone, and goes on giving that network's flow."""
        if not any(key.startswith(f"{prefix}refinements.") for key in state):
            self.refinements.clear()
        super()._load_from_state_dict(state, prefix, *rest)

    def forward(self, image: Tensor, depth: Tensor) -> Tensor:
        """A batch of pairs -> (B, 2, H, W) float32 pixels, from each frame to its partner.

        `image` is (B, 3, H, W) in 0..1 and `depth` (B, 1, H, W) in metres: the first frames, then the second.
        """
        return self.refine(image, self.coarse_flows(image, depth)[-1])

    def coarse_flows(self, image: Tensor, depth: Tensor) -> list[Tensor]:
        """PWC-Net's flow after each of its levels, coarsest first, each enlarged to the image's pixels."""
        levels = [pad_to_stride(torch.cat([normalise_image(image), normalise_depth(depth)], dim=1))]
        for stage in self.pyramid:
            levels.append(stage(levels[-1]))

        flows = []
        flow = torch.zeros_like(levels[-1][:, :2], dtype=torch.float32)
        for estimator, features in zip(self.estimators, levels[:1:-1], strict=True):
            flow = _enlarge(flow, 2, features)
            unit = _unit(features)
            costs = F.leaky_relu(cost_volume(unit, warp(partners(unit), flow)), SLOPE)
            inputs = torch.cat([costs.to(features.dtype), features, flow.to(features.dtype)], dim=1)
            hidden, change = estimator(inputs.contiguous(memory_format=torch.channels_last))
            flow = flow + change
            flows.append(flow)
        flows[-1] = flow + self.context(hidden)
        return [_enlarge(*each, image).contiguous() for each in zip(flows, ESTIMATED_STRIDES, strict=True)]

    def refine(self, image: Tensor, flow: Tensor) -> Tensor:
        """The last of `coarse_flows` -> the final flow."""
        for name, refinement in self.refinements.items():
            stride = int(name)
            small_image, small_flow = (
                F.avg_pool2d(maps, stride, ceil_mode=True) for maps in (image, flow / stride)
            )
            flow = _enlarge(refinement(small_image, small_flow), stride, image)
        return flow.contiguous()


def load_flownet(path: str | Path) -> FlowNet:
    """The FlowNet that trained beside the network of a checkpoint file or a run's folder."""
    checkpoint = load_checkpoint(path)
    if not checkpoint.helpers:
        raise BeamsimError(
            f"{path} has no FlowNet. Name a run that was trained with {option('flow', 'flownet')}."
        )
    flownet = FlowNet(checkpoint.model.config["width"])
    nn.ModuleDict({"flownet": flownet}).load_state_dict(checkpoint.helpers)
    return flownet.eval()
