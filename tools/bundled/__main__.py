"""Train the bundled model: `python -m tools.bundled SOURCE... --work FOLDER`. Run again, it goes on where it was.

Drives 0001 and 0002 of KITTI's 2011_09_26 are left out, for validation and testing.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

import beamsim
from reslan_models.bundled.model import WEIGHTS
from reslan_models.bundled.network import CandidateNet

from .training import train
from .views import write_views

HELD_OUT = "2011_09_26_drive_0001", "2011_09_26_drive_0002"
STEPS = 10_000
# The sensors that `samples` draws include these, so `evaluate` doesn't mark them as unseen.
VARIANTS = ["sparse64", "sparse32", "sparse16", "fov48", "fov32", beamsim.RANDOM]


def save_weights(network: CandidateNet, shards: beamsim.Shards, drives: list[str], path: Path) -> None:
    """In half precision, with what lets `evaluate` recognise the training drives."""
    marks = sorted(set().union(*(shards.marks[drive] for drive in drives)))
    tensors = {name: tensor.half().contiguous() for name, tensor in network.state_dict().items()}
    tensors["drive_marks"] = torch.from_numpy(np.array(marks, np.uint64).view(np.int64))
    provenance = {"size": [0, 0], "method": "laser", "variants": VARIANTS, "drives": drives}
    provenance |= {"synthetic": False, "stage": "depth", "epoch": 1, "epochs": 1}
    save_file(tensors, path, {"beamsim": json.dumps(provenance)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, help="folders of recordings, as for `beamsim build`")
    parser.add_argument("--work", type=Path, required=True, help="for the views and the state of training")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the package's own weights")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)

    recordings = beamsim.open_recordings(arguments.sources)
    recordings = [each for each in recordings if not any(name in each.drive for name in HELD_OUT)]
    views = []
    for recording in recordings:
        views += write_views(recording, arguments.work / "views" / recording.drive)
    network = train(views, arguments.work / "state.pt", arguments.steps)
    shards = beamsim.open_shards(beamsim.build(arguments.sources, arguments.work / "shards", "range100").path)
    save_weights(network, shards, [recording.drive for recording in recordings], arguments.out)


if __name__ == "__main__":
    main()
