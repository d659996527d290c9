"""ResLAN against its straightforward implementation: on a GPU at batch 8 if there is one, else on one core at 2."""

import re
import statistics
import time
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import islice

import torch
import torch.nn.functional as F

import beamsim
from reslan_models.acceleration import accelerate
from reslan_models.data import DepthDataset
from reslan_models.losses import scale_invariant_loss
from reslan_models.networks import create_model
from reslan_models.networks.propagation import propagate
from reslan_models.training import resolve_settings, train

from .harness import CORES, on_cores, per_item
from .models_baseline import propagate_by_deform_conv, straightforward

TRAINING_SIZE, BENCHMARK_SIZE = (640, 192), (1216, 352)
ON_GPU = torch.cuda.is_available()
DEVICE, SAMPLES, BATCHES, ROUNDS = ("cuda", 8, 5, 4) if ON_GPU else ("cpu", 2, 1, 3)
# spconv has no bfloat16, so float16 is the fair half precision to compare at.
TRAINING, PREDICTING = (
    ([torch.float16, torch.bfloat16], [torch.float16, torch.float32]) if ON_GPU else [[torch.float32]] * 2
)


def rows(data, scratch):
    shards = beamsim.build(data / "kitti_projected", scratch / "shards", image_size=TRAINING_SIZE).path
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True  # For the baseline too.
    with on_cores(len(CORES) if ON_GPU else 1):
        yield nlspn()
        for precision in TRAINING:
            yield from compare(
                "training step", training_step, batches(shards, TRAINING_SIZE, SAMPLES), precision
            )
        for precision in PREDICTING:
            yield from compare("prediction", prediction, batches(shards, BENCHMARK_SIZE, 1), precision)
        yield whole_training(shards, scratch / "run")


def timed(inputs, *rivals):
    """Each rival's seconds for one of the inputs. A GPU is waited for after the last."""

    def run(rival, _):
        for arguments in inputs:
            rival(*arguments)
        if ON_GPU:
            torch.cuda.synchronize()

    times = per_item(
        [None], *(partial(run, rival) for rival in rivals), rounds=ROUNDS, clock=time.perf_counter
    )
    return [seconds / len(inputs) for seconds in times]


def batches(shards, size, samples):
    """Frames and variants, drawn as training draws them."""
    loader = torch.utils.data.DataLoader(
        DepthDataset(shards, size=size), samples, shuffle=True, drop_last=True
    )
    return [
        [batch[name].to(DEVICE) for name in ("image", "depth", "target")] for batch in islice(loader, BATCHES)
    ]


def nlspn():
    width, height = TRAINING_SIZE
    # Learned offsets vary smoothly, with some noise from pixel to pixel.
    offsets = F.interpolate(3 * torch.randn(SAMPLES, 16, 12, 40), (height, width), mode="bilinear")
    tensors = (
        3 + 60 * torch.rand(SAMPLES, 1, height, width),
        offsets + 0.3 * torch.randn_like(offsets),
        torch.rand(SAMPLES, 8, height, width) / 4,
        torch.rand(SAMPLES, 1, height, width),
    )

    def both_ways(version, *inputs):
        torch.autograd.grad(version(*inputs, 18).square().sum(), inputs)

    inputs = [[tensor.to(DEVICE).requires_grad_() for tensor in tensors]] * BATCHES
    times = timed(inputs, partial(both_ways, propagate), partial(both_ways, propagate_by_deform_conv))
    return f"NLSPN forward and backward, batch {SAMPLES}, float32", *times, None


def realistic_reslan(**options):
    """In its depth stage. At their initial zeros, NLSPN's offsets would make for too orderly memory access."""
    model = create_model("reslan", **options).to(DEVICE)
    torch.nn.init.normal_(model.propagation.conv.weight, std=0.05)
    torch.nn.init.normal_(model.propagation.conv.bias[:16], std=2)
    model.set_stage("depth")
    return model


def has_spconv_for_gpus():
    """The `dev` extra installs spconv's CPU wheel."""
    return bool(find_spec("spconv")) and not import_module("spconv.cppconstants").CPU_ONLY_BUILD


def compare(task, make_work, inputs, precision):
    def version(backend, is_baseline=False, graphs=True):
        model = realistic_reslan(backend=backend)
        if not is_baseline:
            accelerate(model, DEVICE)
        if not graphs:
            del model.run
        work = make_work(model, partial(torch.autocast, DEVICE, precision, precision != torch.float32))
        with straightforward() if is_baseline else nullcontext():
            return timed(inputs, work)[0]

    samples, _, height, width = inputs[0][0].shape
    task = f"ResLAN's {task}, batch {samples}, {width}x{height}, {str(precision).removeprefix('torch.')}"
    if not ON_GPU:
        yield task, version("auto"), version("dense", is_baseline=True), None
        return
    baseline = version("spconv", is_baseline=True) if has_spconv_for_gpus() else None
    if not baseline:
        task += " (no baseline: install spconv)"
    yield task, version("auto"), baseline, None
    yield "the same without CUDA graphs", version("auto", graphs=False), baseline, None
    if baseline:
        yield "the same on the spconv back end", version("spconv"), baseline, None


def training_step(model, autocast):
    optimizer = torch.optim.AdamW(
        [weight for weight in model.parameters() if weight.requires_grad], 1e-4, fused=True
    )

    def step(image, depth, target):
        optimizer.zero_grad()
        with autocast():
            loss = scale_invariant_loss(model(image, depth), target)
        loss.backward()
        optimizer.step()

    return step


def prediction(model, autocast):
    model.eval()

    @torch.inference_mode()
    def predict(image, depth, _):
        with autocast():
            model(image, depth).cpu()  # Waiting for each result makes this a latency.

    return predict


def whole_training(shards, out):
    recipe = {"epochs": 2, "steps": 200 if ON_GPU else 2, "batch_size": SAMPLES, "validation_frames": 0}
    rate, by_stage = training_rates(shards, resolve_settings("full", pretrained=False, **recipe), out)
    stages = ", ".join(f"{stage} {rate}" for stage, rate in by_stage.items())
    return (
        f"a sample of `train`, `full`, batch {SAMPLES} ({rate:.1f} a second; {stages})",
        1 / rate,
        None,
        None,
    )


def training_rates(shards, settings, out):
    """Samples a second of `train` with its loader: over equally long stages, and in each one's last epoch."""
    log = []
    train(shards, settings, out, report=log.append)
    epochs = re.findall(r"epoch \S+ (\w+): .* ([0-9.]+) samples/s", "\n".join(log))
    by_stage = {stage: float(rate) for stage, rate in epochs}
    return statistics.harmonic_mean(by_stage.values()), by_stage
