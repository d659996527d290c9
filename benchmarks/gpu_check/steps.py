"""The check's steps: `python -m benchmarks.gpu_check.steps NAME SCRATCH`.

Without a GPU the same code runs on tiny networks, which shows that it works and measures nothing of use.
"""

import gc
import os
import platform
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

import torch

import beamsim
import reslan_models
from reslan_models.acceleration import WARM_UP_CALLS, accelerate
from reslan_models.networks.registry import BUILT_IN
from reslan_models.training import resolve_settings, train

from ..harness import CORES, per_item
from ..models import DEVICE, ON_GPU, batches, realistic_reslan, training_rates, training_step

PACKAGES = ("beamsim", "torch", "triton", "lightning", "timm", "numba", "numpy")
SIZE, BATCH = ((640, 192), 8) if ON_GPU else ((128, 64), 2)
TINY_NETWORK = {"encoder": "resnet10t", "width": 0.1, "propagation_steps": 2}
TIMED = "the `full` ResLAN" if ON_GPU else "a tiny ResLAN on the CPU"
VARIANT = "sparse16"


def machine(scratch):
    print(
        f"{platform.system()} on {platform.machine()}, {len(CORES)} cores, Python {platform.python_version()}"
    )
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            print(package, metadata.version(package))
    with suppress(OSError, subprocess.CalledProcessError):
        print("commit", _output_of("git", "rev-parse", "--short", "HEAD"))
    with suppress(OSError, subprocess.CalledProcessError):
        fields = "--query-gpu=name,driver_version,memory.used,memory.total"
        print(_output_of("nvidia-smi", fields, "--format=csv"))
    if not ON_GPU:
        print("PyTorch finds no CUDA GPU. The steps run on tiny networks, and no GPU figure is measured.")
        return
    gpu = torch.cuda.get_device_properties(0)
    print(f"Using {gpu.name}, compute capability {gpu.major}.{gpu.minor}")
    print(f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}")


def demo(scratch):
    drives = beamsim.write_demo(scratch / "demo", drives=2, frames=12 if ON_GPU else 3)
    built = beamsim.build([drives], scratch / "shards", image_size=SIZE)
    print(beamsim.select_frames(built.path))


def tests(scratch):
    import pytest

    os.environ.pop("BEAMSIM_TEST_DATA", None)
    options = ["-q", "-rfE", "--tb=line", "--disable-warnings", f"--basetemp={scratch / 'tests'}"]
    sys.exit(pytest.main(["tests/reslan_models", "-m", "gpu", *options]))


def networks(scratch):
    """At the `small` preset's width, with enough steps in each stage to replay its CUDA graphs."""
    shards, failed = scratch / "shards", []
    short = {
        "size": SIZE,
        "crop": SIZE,
        "batch_size": 2,
        "workers": 0,
        "validation_frames": 0,
        "pretrained": False,
    }
    for name, recipe in _recipes().items():
        try:
            network = recipe.get("network", {})
            if not ON_GPU:
                network = TINY_NETWORK | network
            steps = WARM_UP_CALLS + 3 if ON_GPU else 1
            settings = resolve_settings("small", steps=steps, **short | recipe | {"network": network})
            run = train(shards, settings, scratch / name, report=lambda line: None)
            frames = beamsim.select_frames(shards, subset="val", numbers=[0])
            (score,) = reslan_models.evaluate(frames, [run], [VARIANT]).scores
            print(f"{name}: trained {', '.join(settings.epochs)}; RMSE {score.metrics['rmse']:.0f} mm")
        except Exception:
            print(f"{name} failed:")
            traceback.print_exc(limit=-4, chain=False)
            failed.append(name)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


def training_speed(scratch):
    settings = _timed_settings(epochs=2, steps=100 if ON_GPU else 2)
    overall, by_stage = training_rates(scratch / "shards", settings, scratch / "timed")
    stages = ", ".join(f"{stage} {rate:.0f}" for stage, rate in by_stage.items())
    print(f"{TIMED}, batch {BATCH}: {overall:.0f} samples/s ({stages}). The aim on an H100 is 400.")


def frame_times(scratch):
    """Whole calls on frames of KITTI's size, which include reading them, and scoring or writing."""
    settings = _timed_settings(epochs={"depth": 1}, steps=1, workers=0)
    run = train(scratch / "shards", settings, scratch / "one-step", report=lambda line: None)
    frames = beamsim.select_frames(scratch / "shards", subset="val")
    for name, model in {TIMED: run, "bundled": "bundled"}.items():
        completer = reslan_models.load_completer(model)

        def evaluate(_, completer=completer):
            beamsim.evaluate(frames, [completer], [VARIANT])

        def predict(out, completer=completer):
            beamsim.predict_shards(frames, completer, out, [VARIANT], overwrite=True)

        scoring, writing = per_item(
            [scratch / "predictions"], evaluate, predict, rounds=3 if ON_GPU else 1, clock=time.perf_counter
        )
        scoring, writing = 1000 * scoring / len(frames), 1000 * writing / len(frames)
        print(f"{name}: evaluate {scoring:.1f} ms a frame, predict {writing:.1f}. The aim on an H100 is 10.")


def graphs(scratch):
    """One training step of the depth stage, without a loader. Compiling takes minutes, so it comes last."""
    inputs = batches(scratch / "shards", SIZE, BATCH)
    has_bfloat16 = not ON_GPU or torch.cuda.is_bf16_supported(including_emulation=False)
    autocast = partial(torch.autocast, DEVICE, torch.bfloat16 if has_bfloat16 else torch.float16)

    def milliseconds(name, with_graphs=False, compiled=False):
        gc.collect()  # The last model's graphs hold GPU memory until then.
        model = realistic_reslan() if ON_GPU else realistic_reslan(**TINY_NETWORK)
        accelerate(model, DEVICE)
        if not with_graphs:
            vars(model).pop("run", None)
        if compiled:  # "reduce-overhead" is PyTorch's own use of CUDA graphs; "eager" only traces.
            model.compile(**{"mode": "reduce-overhead"} if ON_GPU else {"backend": "eager"})
        step, times = training_step(model, autocast), []
        for _ in range(5 if ON_GPU else 2):
            started = time.perf_counter()
            for batch in inputs:
                if compiled and ON_GPU:
                    torch.compiler.cudagraph_mark_step_begin()
                step(*batch)
            if ON_GPU:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - started)
        warm_up, *rounds = times
        each = 1000 * statistics.median(rounds) / len(inputs)
        print(f"{name}: {each:.1f} ms a step, after {warm_up:.0f} s to warm up")
        return each

    print(f"{TIMED}, batch {BATCH}, mixed precision")
    ours = milliseconds("our kernels and CUDA graphs", with_graphs=True)
    milliseconds("our kernels alone")
    theirs = milliseconds("torch.compile", compiled=True)
    if ON_GPU:
        print(f"Ours run at {theirs / ours:.2f} times the speed of torch.compile. The aim is 1.2.")
    else:
        print("A CPU has neither the kernels nor the graphs, so these three ran the same operations.")


def _recipes():
    """Each network through each of its stages, and then each option that takes another path through the code."""
    recipes = {}
    for name, network in BUILT_IN.items():
        epochs = dict.fromkeys((*network.stages, "joint"), 1)
        recipes[name] = {"model": name, "objective": "supervised", "epochs": epochs}
    recipes["reslan"]["network"] = {"prefill": False}  # ResSAN keeps the preset's.
    with_returns = {"prefill": False, "preserve_input": True}
    return recipes | {
        "reslan with preserve_input": {"epochs": {"depth": 1}, "network": with_returns},
        "dcnet taught by FlowNet": {"model": "dcnet", "flow": "flownet", "epochs": 1},
        "dcnet taught by DIS": {"model": "dcnet", "flow": "dis", "epochs": 1},
    }


def _timed_settings(**changes):
    """The `full` preset. ImageNet's weights would need a download, and change no timing."""
    if not ON_GPU:
        changes |= {"network": TINY_NETWORK, "size": SIZE, "batch_size": BATCH}
    return resolve_settings("full", pretrained=False, validation_frames=0, **changes)


def _output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
