"""Cast sensors, object counts and the bundled model, each through its function and its command."""

from functools import partial

import numpy as np
from PIL import Image

import beamsim

from . import plain, trees
from .data import is_demo, sized
from .harness import BEAMSIM, command_seconds, emptied, per_frame, per_item

CAST = "xt32+height0.6+forward2"


def rows(data, scratch):
    yield from cast_rows(data, scratch)
    yield from object_rows(data, scratch)
    yield from prediction_rows(data, scratch)


def cast_rows(data, scratch):
    frames, out = sized(data, 20, 8), scratch / "out"
    drive = trees.long_drive(data, scratch / "drive", frames)
    options = {"variants": CAST, "images": False, "workers": 1}
    build, export = per_frame(
        frames,
        out,
        partial(beamsim.build, drive, **options),
        partial(beamsim.export, drive, **options),
        rounds=1,
    )
    yield "`build`, a frame of a cast sensor", build, None, None
    yield "`export`, a scan of a cast sensor", export, None, None
    seconds = command_seconds(
        BEAMSIM, "export", drive, "--variants", CAST, "--no-images", "--out", emptied(out)
    )
    yield f"`beamsim export`, {frames} such scans", seconds, None, None

    shards = beamsim.open_shards(beamsim.build(drive, scratch / "shards", **options).path)
    for index, frame in enumerate(shards):
        beamsim.write_depth(scratch / f"{index}.png", frame.depth(CAST))

    def from_png(index):
        return np.array(Image.open(scratch / f"{index}.png")) / np.float32(256)

    times = per_item(range(frames), lambda index: shards[index].depth(CAST), from_png)
    yield "reading a cast sensor's depth map", *times, None


def object_rows(data, scratch):
    if is_demo(data):
        source = next(data.glob("kitti_raw/*/*0005*"))
    else:
        source = trees.renumbered(data / "kitti_object", scratch / "objects", 60)
    (recording,) = beamsim.open_recordings(source)
    frames = len(recording.numbers)

    def by_numpy(_):
        for number in recording.numbers:
            scan = np.fromfile(recording.scans[number], np.float32).reshape(-1, 4)
            channels, boxes = plain.scan_channels(scan), recording.boxes(number)
            for step in (1, 2, 4):
                plain.count_in_boxes(scan[channels % step == 0], boxes)

    variants = ["sparse64", "sparse32", "sparse16"]
    times = per_item(
        [source], partial(beamsim.count_object_returns, variants=variants, workers=1), by_numpy, rounds=3
    )
    yield "`count_object_returns`, a frame under three variants", *(each / frames for each in times), None
    seconds = command_seconds(BEAMSIM, "objects", source, "--variants", ",".join(variants))
    yield f"`beamsim objects`, {frames} such frames", seconds, None, None


def prediction_rows(data, scratch):
    import torch

    import reslan_models

    torch.set_num_threads(1)
    drive = next(data.glob("kitti_raw/*/*0009*"))
    frames = beamsim.open_shards(beamsim.build(drive, scratch / "imaged").path)
    inputs = [(frame.depth("sparse16"), frame.image, frame.intrinsics) for frame in frames][:4]
    (seconds,) = per_item(inputs, lambda arguments: reslan_models.complete_depth(*arguments, "cpu"), rounds=2)
    yield "`complete_depth`, a frame with the bundled model", seconds, None, None
    predict = partial(
        beamsim.predict_recordings, drive, reslan_models.load_completer("bundled", device="cpu")
    )
    yield (
        "`predict_recordings`, from a scan to its PNGs",
        *per_frame(len(frames), scratch / "out", predict, rounds=1),
        None,
        None,
    )
    seconds = command_seconds(BEAMSIM, "predict", drive, "--device", "cpu", "--out", emptied(scratch / "out"))
    yield f"`beamsim predict`, {len(frames)} such frames", seconds, None, None
