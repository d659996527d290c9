"""The supplement's losses. Maps are (B, C, H, W), and each loss is a mean over the pixels that it applies to."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .motion import RELIABLE_PIXELS
from .pair_geometry import PairGeometry
from .warping import (
    NEAREST,
    epipolar_distance,
    in_view,
    inlier_score,
    length,
    occlusion_mask,
    partners,
    reproject,
    round_trip,
    warp,
)

SSIM_SHARE = 0.85  # alpha of Eq. 1
CONSISTENT_PIXELS, CONSISTENT_SHARE = 3.0, 0.05  # alpha and beta of Eq. 4
FLOW_SCALES = (1, 2, 4, 8, 16)  # The coarse ones see motions that are too large for the fine ones.


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """The mean over channels, weighted over the pixels of the whole batch. 0 if no pixel has weight."""
    return (values.mean(1, keepdim=True) * weights).sum() / weights.sum().clamp(min=1)


def photometric_loss(image: Tensor, warped: Tensor, weights: Tensor) -> Tensor:
    """Eq. 1, on images in 0..1."""
    from kornia.metrics import ssim  # Slow to import, and supervised training does without it.

    structure = (1 - ssim(image, warped, window_size=3)) / 2
    return masked_mean(SSIM_SHARE * structure + (1 - SSIM_SHARE) * (image - warped).abs(), weights)


def smoothness_loss(maps: Tensor, image: Tensor) -> Tensor:
    """Eq. 2 and 5: a step in `maps` costs less where the image has an edge."""
    across, down = (
        (maps.diff(dim=axis).abs() * (-image.diff(dim=axis).abs().mean(1, keepdim=True)).exp()).mean()
        for axis in (-1, -2)
    )
    return across + down


def consistency_loss(flow: Tensor, back: Tensor) -> Tensor:
    """Eq. 3 and 4, in pixels: the forward-backward error, where it is too small to be an occlusion."""
    error = round_trip(flow, back)
    limit = (CONSISTENT_SHARE * length(flow.detach())).clamp(min=CONSISTENT_PIXELS)
    return masked_mean(error.abs().sum(1, keepdim=True), (length(error.detach()) < limit) & in_view(flow))


def agreement_loss(depth: Tensor, measured: Tensor) -> Tensor:
    """The absolute log ratio to a sparse map of metres, which one wild measurement cannot dominate."""
    return masked_mean((depth / measured.clamp(min=NEAREST)).log().abs(), measured > 0)


def flow_losses(image: Tensor, flow: Tensor) -> dict[str, Tensor]:
    """FlowNet's three terms, for a batch of pairs and the flow from each frame to its partner."""
    maps, photometric = (image, warp(partners(image), flow), occlusion_mask(flow, partners(flow))), []
    for scale in FLOW_SCALES:
        photometric.append(photometric_loss(*(F.avg_pool2d(each, scale) for each in maps)))
    return {
        "flow_photometric": torch.stack(photometric).mean(),
        "flow_smoothness": smoothness_loss(flow, image),
        "flow_consistency": consistency_loss(flow, partners(flow)),
    }


def distillation_loss(flows: list[Tensor], guide: Tensor) -> Tensor:
    """The mean distance in pixels of `flows` from the flow `guide`, where that one is consistent both ways."""
    reliable = (length(round_trip(guide, partners(guide))) < RELIABLE_PIXELS) & in_view(guide)
    return torch.stack([masked_mean((flow - guide).abs(), reliable) for flow in flows]).mean()


def single_view_losses(image: Tensor, depth: Tensor, sensor: Tensor) -> dict[str, Tensor]:
    """DCNet's terms that need no pose. Smoothness is of log depth, so that it favours no scale."""
    return {"sensor": agreement_loss(depth, sensor), "smoothness": smoothness_loss(depth.log(), image)}


def two_view_losses(image: Tensor, depth: Tensor, sensor: Tensor, pair: PairGeometry) -> dict[str, Tensor]:
    """DCNet's terms that compare the views. A frame without a pose adds nothing to any of them."""
    rigid_flow, moved_depth = reproject(depth, pair.intrinsics, pair.pose)
    distance = epipolar_distance(pair.flow, pair.intrinsics, pair.pose)
    # Where the sensor has a return it is right, whereas two views misplace whatever moves.
    unmeasured = pair.posed & (sensor <= 0)
    inliers = inlier_score(distance) * in_view(pair.flow) * pair.posed
    visible = pair.visible * in_view(rigid_flow)
    flow_error = (rigid_flow - pair.flow).abs().sum(1, keepdim=True) + distance  # Eq. 8
    depth_error = (1 - moved_depth / warp(partners(depth), rigid_flow)).abs()  # Eq. 9
    return {
        "triangulation": agreement_loss(depth, pair.triangulated * unmeasured),
        "photometric": photometric_loss(image, warp(partners(image), rigid_flow), visible * unmeasured),
        "flow_reprojection": masked_mean(flow_error, inliers * unmeasured),
        "depth_reprojection": masked_mean(depth_error, visible * inliers),
    }
