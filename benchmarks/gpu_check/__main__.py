"""Try everything that uses a GPU, on the demo alone, and write one report to send us."""

import argparse
import sys
import tempfile
from pathlib import Path

from .report import Step, write_report

TOTAL_SECONDS = 570
# Each function of steps.py, with its heading and its limit in seconds. The last gets what the others leave.
STEPS = {
    "machine": ("The machine", 60),
    "demo": ("Building the demo", 120),
    "tests": ("The GPU tests", 150),
    "networks": ("Training every stage of every network, and scoring it", 150),
    "training_speed": ("Training with the real loader", 90),
    "frame_times": ("evaluate and predict", 60),
    "graphs": ("Our CUDA graphs against torch.compile", TOTAL_SECONDS),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
parser.add_argument("--out", type=Path, default=Path("build/gpu-check.txt"), help="where to save the report")
out = parser.parse_args().out

with tempfile.TemporaryDirectory() as scratch:
    steps = [
        Step(heading, [sys.executable, "-u", "-m", "benchmarks.gpu_check.steps", name, scratch], seconds)
        for name, (heading, seconds) in STEPS.items()
    ]
    passed = write_report(steps, out, TOTAL_SECONDS)
print(f"\nThis report is saved as {out}. Please read it, and send it to us.")
sys.exit(0 if passed else 1)
