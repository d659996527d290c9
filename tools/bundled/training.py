"""The training loop. It can be stopped and started again."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.overrides import TorchFunctionMode

from beamsim.plumbing.files import atomic_path
from reslan_models.bundled.network import CandidateNet

from .samples import BATCHES, Sample, draw_sample
from .views import read_view

LEARNING_RATE, WEIGHT_DECAY, WARM_UP_STEPS = 2e-3, 0.1, 100
IMAGE_SHARE = 0.55  # Of the samples, from real cameras.
SAVE_EVERY = 500
# A processor without instructions for bfloat16 is ten times slower in it than in float32.
PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class _InOurPrecision(TorchFunctionMode):
    """Muon always converts its updates to bfloat16, and has no option against that."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function is Tensor.bfloat16:
            return arguments[0].to(PRECISION, copy=True)
        return function(*arguments, **keywords or {})


def train(views: Sequence[Path], state_file: Path, steps: int, seed: int = 0) -> CandidateNet:
    """The moving average of the weights after `steps`."""
    torch.manual_seed(seed)
    network = CandidateNet().to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.998))
    # Muon takes matrices, so it gets each inner kernel as one that shares its memory.
    inner = [p for name, p in network.named_parameters() if p.ndim == 4 and not name.startswith("head")]
    matrices = [_as_matrix(kernel.detach()) for kernel in inner]
    others = [p for p in network.parameters() if not any(p is kernel for kernel in inner)]
    muon = torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0)
    parts = {"network": network, "average": average, "muon": muon, "adam": adam}
    done = 0
    if state_file.exists():
        state = torch.load(state_file, weights_only=True)
        done = state["step"]
        for name, part in parts.items():
            part.load_state_dict(state[name])

    batches, losses = _batches(views, np.random.default_rng([seed, done])), []
    for step in range(done + 1, steps + 1):
        for optimizer in (muon, adam):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARM_UP_STEPS, 1.02 - step / steps)
        network.zero_grad()
        loss = _loss(network, next(batches))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5, error_if_nonfinite=True)
        for matrix, kernel in zip(matrices, inner, strict=True):
            matrix.grad = _as_matrix(kernel.grad)
        with _InOurPrecision():
            muon.step()
        adam.step()
        average.update_parameters(network)
        losses.append(loss.item())
        if step % SAVE_EVERY == 0 or step == steps:
            with atomic_path(state_file) as partial:
                torch.save(
                    {"step": step} | {name: part.state_dict() for name, part in parts.items()}, partial
                )
            print(f"step {step}: loss {np.mean(losses):.3f}, {time.process_time():.0f} s of CPU", flush=True)
            losses.clear()
    return average.module


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)


def _loss(network: CandidateNet, batch: Sample) -> Tensor:
    """Each window's RMSE, as KITTI scores a frame; a little of the absolute and the relative error; and the
    likelihood of the relative error under a Laplace distribution as wide as the network says."""
    with torch.autocast("cpu", enabled=torch.bfloat16 == PRECISION):
        ratio, log_error = network(batch.inputs.to(PRECISION)).float().unbind(1)
    maps = torch.stack([(batch.base + ratio.clamp(-4, 4)).exp(), log_error], 1)
    metres, log_error = functional.grid_sample(
        maps, batch.places, padding_mode="border", align_corners=False
    )[:, :, 0].unbind(1)
    errors = (metres - batch.metres) / batch.scale[:, None]
    relative = (metres / batch.metres).log().abs()
    likelihood = (relative.detach() + 0.002) * (-log_error).exp() + log_error - math.log(0.01)
    rmse = (errors.square().mean(1) + 0.3**2).sqrt().mean()
    return rmse + 0.3 * errors.abs().mean() + 5 * relative.mean() + 0.05 * likelihood.mean()


def _batches(paths: Sequence[Path], rng: np.random.Generator) -> Iterator[Sample]:
    views = [read_view(path) for path in paths]
    # A long drive shows more than a short one, but not in proportion.
    groups = [(path.parent, view.image.size > 0) for path, view in zip(paths, views, strict=True)]
    counts, has_image = Counter(groups), np.array([group[1] for group in groups])
    chances = np.array([counts[group] ** -0.3 for group in groups])
    chances *= np.where(
        has_image, IMAGE_SHARE / chances[has_image].sum(), (1 - IMAGE_SHARE) / chances[~has_image].sum()
    )
    while True:
        height, width, count = BATCHES[rng.integers(len(BATCHES))]
        samples = []
        while len(samples) < count:
            if sample := draw_sample(views[rng.choice(len(views), p=chances)], (height, width), rng):
                samples.append(sample)
        yield Sample(*(torch.from_numpy(np.stack(arrays)) for arrays in zip(*samples, strict=True)))
