"""`evaluate` and `predict` on a CPU, for each frame. A network's baseline is its forward pass."""

from functools import partial

import numpy as np
import torch
from scipy.interpolate import griddata

import beamsim
import reslan_models
from reslan_models.training import resolve_settings, train

from .data import sized
from .harness import per_frame

VARIANT = "sparse16"


def rows(data, scratch):
    torch.set_num_threads(1)
    shards = beamsim.open_shards(
        beamsim.build([data / "kitti_raw", data / "kitti_depth"], scratch / "shards").path
    )
    frames = beamsim.select_frames(
        shards, drives=["0001"], camera="image_02", numbers=range(5, sized(data, 17, 8))
    )
    settings = resolve_settings("small", steps=1, epochs=1, hold_out=False, device="cpu")
    run = train(beamsim.select_frames(shards, drives=["0009"]), settings, scratch / "run", report=len)
    completer = reslan_models.load_completer(run, device="cpu")
    inputs = [shards[index].resized((640, 192)).depth(VARIANT) for index in frames.indices]

    def evaluate(model, _):
        beamsim.evaluate(frames, [model], [VARIANT], include_trained=True)  # The demo has one drive.

    def predict(out):
        beamsim.predict_shards(frames, completer, out, [VARIANT])

    @torch.no_grad()
    def forward(_):
        for depth in inputs:
            completer.model(torch.rand(1, 3, 192, 640), torch.from_numpy(depth)[None, None])

    timed = partial(per_frame, len(frames), scratch / "out", rounds=sized(data, 2, 1))
    for method in ("nearest", "linear"):
        times = timed(partial(evaluate, method), partial(interpolate, frames, method))
        yield f"`evaluate`, `{method}`", *times, None
    scored, predicted, least = timed(partial(evaluate, completer), predict, forward)
    yield "`evaluate`, the `small` ResLAN", scored, None, least
    yield "`predict`, the `small` ResLAN", predicted, None, least


def interpolate(frames, method, _):
    """SciPy at the target's pixels only, and the RMSE."""
    for frame in (frames.shards[index] for index in frames.indices):
        depth, scored = frame.depth(VARIANT), np.nonzero(frame.target)
        known = np.nonzero(depth)
        filled = griddata(known, depth[known], scored, "nearest")
        if method == "linear":
            inside = griddata(known, depth[known], scored, "linear")
            filled = np.where(np.isnan(inside), filled, inside)
        np.sqrt(np.mean((filled - frame.target[scored]) ** 2))
