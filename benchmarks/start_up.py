"""Commands that do next to nothing. The baseline imports the library that each cannot do without."""

import sys

import beamsim

from .data import sized
from .harness import BEAMSIM, command_seconds, emptied


def rows(data, scratch):
    out, run = scratch / "out", scratch / "run"

    def quickest(*command, rounds=3):
        times = []
        for _ in range(sized(data, rounds, 1)):
            emptied(out)
            times.append(command_seconds(*command))
        return min(times)

    def python(code):
        return quickest(sys.executable, "-c", code)

    drive = next(data.glob("kitti_raw/*/*0009*"))
    shards = beamsim.build(drive, scratch / "shards").path
    click, numba, torch = (python(f"import {name}") for name in ("click", "numba", "torch"))
    yield "`beamsim --help`", quickest(BEAMSIM, "--help"), None, click
    scan = str(min(drive.rglob("*.bin")))
    first_call = f"import beamsim; beamsim.filter_scan(beamsim.read_scan({scan!r})[0], 'sparse16')"
    yield "import, and filter one scan", python(first_call), None, numba
    yield "`beamsim info`", quickest(BEAMSIM, "info", shards), None, numba
    yield "`beamsim show`", quickest(BEAMSIM, "show", shards, "--out", out / "show.png"), None, numba
    build = BEAMSIM, "build", drive, "--out"
    yield "`beamsim build`, 8 scans", quickest(*build, out), None, numba
    compiling = command_seconds(*build, emptied(out), NUMBA_CACHE_DIR=str(scratch / "kernels"))
    yield "the same, first after installing", compiling, None, None
    evaluate = (
        BEAMSIM,
        "evaluate",
        shards,
        "--frames",
        0,
        "--sparse",
        16,
        "--include-trained",
        "--device",
        "cpu",
    )
    yield "`beamsim evaluate`, `nearest` on one frame", quickest(*evaluate, "--model", "nearest"), None, numba
    recipe = "--preset", "small", "--steps", 1, "--epochs", 1, "--device", "cpu"
    yield (
        "`beamsim train`, one step of `small`",
        quickest(BEAMSIM, "train", shards, *recipe, "--out", out, rounds=2),
        None,
        torch,
    )
    out.rename(run)
    yield (
        "`beamsim evaluate`, that network on one frame",
        quickest(*evaluate, "--model", run, rounds=2),
        None,
        torch,
    )
