"""Draw the README's picture from the demo: `python tools/draw_overview.py docs/images/overview.png`."""

import sys
import tempfile
from pathlib import Path

from PIL import Image

import beamsim
import reslan_models

SENSORS = {
    "vlp16": "Simulated: Velodyne VLP-16",
    "xt32+height0.6+forward2": "Simulated: Hesai XT32 on the bumper",
    "avia+cast": "Simulated: Livox Avia",
}
PANEL_SIZE = (660, 200)


def draw(frame: beamsim.Frame) -> Image.Image:
    small = frame.resized(PANEL_SIZE)

    def dots(depth, caption, dot):
        return beamsim.captioned(beamsim.overlay_depth(depth, small.image, dot), caption)

    dense = reslan_models.complete_depth(frame.depth("vlp16"), frame.image, frame.intrinsics)
    completed = beamsim.colour_depth(dense.depth)
    completed[dense.guessed] = 128
    panels = [
        dots(small.depth("sparse64"), "Recorded by 64 lasers (a synthetic street from the demo)", 1),
        *(dots(small.depth(name), caption, 2) for name, caption in SENSORS.items()),
        dots(small.target, "Fused from 11 sweeps, as a target for training", 1),
        beamsim.captioned(
            beamsim.resize_image(completed, PANEL_SIZE),
            "Completed from the VLP-16 by the bundled model; grey is guessed",
        ),
    ]
    return Image.fromarray(beamsim.picture_grid([panels[:2], panels[2:4], panels[4:]]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        demo = beamsim.write_demo(Path(scratch, "demo"), drives=1, frames=11)
        # The raw drive alone, since a frame that has ground truth is not fused.
        shards = beamsim.build(demo / "2011_09_26", Path(scratch, "shards"), list(SENSORS), fuse=True).path
        draw(beamsim.open_shards(shards)[5]).quantize(dither=Image.Dither.NONE).save(
            sys.argv[1], optimize=True
        )
