"""Whole processes that do next to nothing. The floor imports the library that each cannot do without."""

import sys

import beamsim

from .harness import BEAMSIM, emptied, process


def rows(data, scratch):
    def quickest(*command):
        return min(process(*command) for _ in range(5))

    def python(code):
        return quickest(sys.executable, "-c", code)

    drive = next(data.glob("kitti_raw/*/*0009*"))
    shards, run = beamsim.build(drive, scratch / "shards").path, scratch / "run"
    click, numba, torch = (python(f"import {name}") for name in ("click", "numba", "torch"))
    yield "`beamsim --help`", quickest(BEAMSIM, "--help"), None, click
    scan = str(min(drive.rglob("*.bin")))
    first_call = f"import beamsim; beamsim.filter_scan(beamsim.read_scan({scan!r})[0], 'sparse16')"
    yield "import, and filter one scan", python(first_call), None, numba
    yield "`beamsim info`", quickest(BEAMSIM, "info", shards), None, numba
    yield (
        "`beamsim show`",
        quickest(BEAMSIM, "show", shards, "--out", scratch / "show.png", "--overwrite"),
        None,
        numba,
    )

    def build(**variables):
        return process(BEAMSIM, "build", drive, "--out", emptied(scratch / "out"), **variables)

    yield "`beamsim build`, 8 scans", min(build() for _ in range(5)), None, numba
    yield "the same, first after installing", build(NUMBA_CACHE_DIR=str(scratch / "kernels")), None, None
    recipe = "--preset", "small", "--steps", 1, "--epochs", 1, "--device", "cpu"
    yield (
        "`beamsim train`, one step of `small`",
        min(process(BEAMSIM, "train", shards, *recipe, "--out", emptied(run)) for _ in range(5)),
        None,
        torch,
    )
    one_frame = "evaluate", shards, "--frames", 0, "--sparse", 16, "--include-trained", "--device", "cpu"
    for name, model in (("`nearest`", "nearest"), ("that network", run)):
        yield (
            f"`beamsim evaluate`, {name} on one frame",
            quickest(BEAMSIM, *one_frame, "--model", model),
            None,
            torch,
        )
