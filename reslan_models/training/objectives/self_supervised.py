"""Learning from consecutive frames and the sensor's own depth: flow, then depth, then both."""

from typing import cast

import torch
from torch import Tensor

from beamsim import BeamsimError
from beamsim.plumbing.errors import option

from ...networks import DepthModel
from ...networks.registry import BUILT_IN
from ...self_supervised.dis import dis_flow
from ...self_supervised.flownet import FlowNet
from ...self_supervised.losses import distillation_loss, flow_losses, single_view_losses, two_view_losses
from ...self_supervised.pair_geometry import PairGeometry
from ...self_supervised.pairs import PairDataset
from ..settings import Settings
from .base import Batch, Objective

FLOW_WEIGHTS = {
    "flow_photometric": 1.0,
    "flow_smoothness": 0.03,
    "flow_consistency": 0.002,
    "flow_distillation": 0.1,
}
SINGLE_VIEW_WEIGHTS = {"sensor": 1.0, "smoothness": 0.001}
TWO_VIEW_WEIGHTS = {
    "triangulation": 1.0,
    "photometric": 1.0,
    "flow_reprojection": 0.1,
    "depth_reprojection": 0.1,
}
WEIGHTS = FLOW_WEIGHTS | SINGLE_VIEW_WEIGHTS | TWO_VIEW_WEIGHTS
# Of the gradient that Eq. 8 sends to FlowNet. All of it makes the flow worse.
FLOW_GRADIENT_SHARE = 0.02

# At most. The joint stage fine-tunes two trained networks, and a higher rate makes both worse.
JOINT_LEARNING_RATE = 1e-5


class SelfSupervised(Objective):
    dataset = PairDataset
    reads_targets = False
    frames_in_sample = 2

    def __init__(self, model: DepthModel, settings: Settings) -> None:
        super().__init__(model, settings)
        if unknown := settings.loss_weights.keys() - WEIGHTS.keys():
            raise BeamsimError(f"There is no loss {min(unknown)!r}. Weigh any of {', '.join(WEIGHTS)}.")
        self.weights = WEIGHTS | settings.loss_weights
        self.compares_views = any(self.weights[name] for name in TWO_VIEW_WEIGHTS)
        self.stages = ("depth",)
        if settings.flow == "flownet":
            self.stages = ("flow", "depth", "joint")
            width = model.config["width"] if model.name in BUILT_IN else 1.0
            self.helpers["flownet"] = FlowNet(width).to(memory_format=torch.channels_last)
            if next(iter(settings.stage_epochs(self.stages))) == "depth":
                raise BeamsimError(
                    f"Depth cannot learn from an untrained FlowNet. Begin with flow, or add {option('flow', 'dis')}."
                )

    def set_stage(self, stage: str) -> None:
        self.stage = stage
        self.rate_share = (
            min(1, JOINT_LEARNING_RATE / self.settings.learning_rate) if stage == "joint" else 1.0
        )
        self.model.set_stage("joint")
        if stage == "flow":
            self.model.requires_grad_(False)
        self.helpers.requires_grad_(stage != "depth")

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        # The first frames of the pairs, then the second ones.
        image, jittered, sensor, intrinsics = (
            batch[name].transpose(0, 1).flatten(0, 1) for name in ("image", "jittered", "depth", "intrinsics")
        )
        flow: Tensor | None = None
        terms: dict[str, Tensor] = {}
        if self.stage != "depth":
            flow, terms = self._flow_with_losses(image, sensor)
        elif self.compares_views:
            flow = self.helpers["flownet"](image, sensor) if self.helpers else dis_flow(image)
        depth = self.model(jittered, sensor, intrinsics) if self.stage != "flow" else None

        figures = {}
        with torch.autocast(image.device.type, enabled=False):  # Geometry needs fractions of a pixel.
            if depth is not None:
                terms |= single_view_losses(image, depth, sensor)
            if depth is not None and flow is not None and self.compares_views:
                pair = PairGeometry.from_flow(
                    flow.detach().lerp(flow, FLOW_GRADIENT_SHARE), sensor, intrinsics
                )
                terms |= two_view_losses(image, depth, sensor, pair)
                figures["posed"] = pair.posed.float().mean()
        loss = torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()
        return {"loss": loss} | {name: value.detach() for name, value in (terms | figures).items()}

    def remarks(self, figures: dict[str, float]) -> list[str]:
        if "posed" not in figures:
            return []
        remarks = [f"a pose for {figures['posed']:.0%} of pairs"]
        if figures["posed"] < 0.5:
            remedy = "does the camera move?"
            if self.helpers:
                remedy = f"train the flow for longer, or add {option('flow', 'dis')}"
            remarks.append(f"the rest teach nothing beyond the sensor's range ({remedy})")
        return remarks

    def _flow_with_losses(self, image: Tensor, sensor: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        flownet = cast(FlowNet, self.helpers["flownet"])
        coarse = flownet.coarse_flows(image, sensor)
        flow = flownet.refine(image, coarse[-1])
        with torch.autocast(image.device.type, enabled=False):
            terms = flow_losses(image, flow)
            # DIS guides only the coarse flow, so that the final one is free to become better than DIS.
            if self.weights["flow_distillation"]:
                terms["flow_distillation"] = distillation_loss(coarse, dis_flow(image))
        return flow, terms
