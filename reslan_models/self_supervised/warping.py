"""Dense geometry between two views. Flow is (B, 2, H, W) in pixels, x first; pixel centres are whole numbers.

A batch holds the first frames of its pairs and then the second ones, so that one pass covers both directions.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

NEAREST = 1e-3  # metres; what lands behind the camera is projected as if it were this near


def partners(batch: Tensor) -> Tensor:
    """For each frame of a batch, the other frame of its pair."""
    return batch.roll(len(batch) // 2, dims=0)


def pixel_grid(like: Tensor) -> Tensor:
    """(1, 2, H, W) float32: each pixel's own x and y."""
    axes = [torch.arange(side, device=like.device, dtype=torch.float32) for side in like.shape[:-3:-1]]
    return torch.stack(torch.meshgrid(*axes, indexing="xy"))[None]


def warp(maps: Tensor, flow: Tensor) -> Tensor:
    """The (B, C, H, W) `maps` of the other view, sampled where `flow` points."""
    x, y = (pixel_grid(flow) + flow).unbind(1)
    height, width = maps.shape[-2:]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1)
    return F.grid_sample(maps.float(), grid, padding_mode="border", align_corners=False)


def in_view(flow: Tensor) -> Tensor:
    """(B, 1, H, W) bool: whether `flow` ends inside the image."""
    x, y = (pixel_grid(flow) + flow).split(1, dim=1)
    height, width = flow.shape[-2:]
    return (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)


def round_trip(flow: Tensor, back: Tensor) -> Tensor:
    """Delta F of Eq. 3, (B, 2, H, W): where going by `flow` and returning by `back` ends, from the start."""
    return flow + warp(back, flow)


def length(vectors: Tensor) -> Tensor:
    """(B, 2, H, W) -> (B, 1, H, W). For masks: it has no gradient at zero."""
    return torch.hypot(*vectors.split(1, dim=1))


@torch.no_grad()
def occlusion_mask(flow: Tensor, back: Tensor) -> Tensor:
    """M_o, (B, 1, H, W) in 0..1: how much of the other view flows back onto each pixel. 0 is occluded."""
    height, width = flow.shape[-2:]
    x, y = (pixel_grid(back) + back).flatten(2).unbind(1)
    arrived = torch.zeros_like(x)
    for column in x.floor(), x.floor() + 1:
        for row in y.floor(), y.floor() + 1:
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            share = (1 - (x - column).abs()) * (1 - (y - row).abs())
            pixel = row.long() * width + column.long()
            arrived.scatter_add_(1, torch.where(inside, pixel, 0), torch.where(inside, share, 0))
    return arrived.clamp(max=1).view(-1, 1, height, width) * in_view(flow)


def reproject(depth: Tensor, intrinsics: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 6: the flow that (B, 1, H, W) metres imply, and each point's depth in the other view.

    `intrinsics` is (B, 3, 3), and `pose` (B, 4, 4) takes this camera's coordinates to the other's.
    """
    pixels = pixel_grid(depth)
    turned = (
        intrinsics @ pose[:, :3, :3] @ intrinsics.inverse() @ F.pad(pixels.flatten(2), (0, 0, 0, 1), value=1)
    )
    points = (turned * depth.flatten(2) + intrinsics @ pose[:, :3, 3:]).unflatten(2, depth.shape[-2:])
    moved_depth = points[:, 2:].clamp(min=NEAREST)
    return points[:, :2] / moved_depth - pixels, moved_depth


def epipolar_distance(flow: Tensor, intrinsics: Tensor, pose: Tensor) -> Tensor:
    """D_epi, (B, 1, H, W): how many pixels from its epipolar line each pixel's flow ends. `pose` must move."""
    from kornia.geometry import epipolar

    essential = epipolar.cross_product_matrix(F.normalize(pose[:, :3, 3], dim=1)) @ pose[:, :3, :3]
    fundamental = epipolar.fundamental_from_essential(essential, intrinsics, intrinsics)
    pixels = pixel_grid(flow).expand_as(flow)
    starts, ends = pixels.flatten(2).mT, (pixels + flow).flatten(2).mT
    # Scaled, so that kornia's guard against dividing by zero stays negligible whatever the focal length.
    distance = epipolar.left_to_right_epipolar_distance(
        starts, ends, fundamental * intrinsics[:, :1, :1] ** 2
    )
    return distance.view_as(flow[:, :1])


def inlier_score(distance: Tensor) -> Tensor:
    """M_r, from `epipolar_distance`: 1 on the line, and 0 from half a pixel on, as on things that move."""
    return (distance < 0.5) / (1 + distance.detach())
