"""Print the tables of docs/speed.md, on real samples or else on the demo. It needs Linux."""

import argparse
import importlib
import logging
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

from .data import Skipped, write_stand_in
from .harness import on_cores
from .tables import replace_table, table_lines

SECTIONS = (
    "calls",
    "sampler",
    "ringless",
    "builds",
    "layouts",
    "fusing",
    "casting",
    "features",
    "scale",
    "reading",
    "batches",
    "exports",
    "inference",
    "predictions",
    "formats",
    "datasets",
    "bags",
    "start_up",
    "models",
)


def run(name, data, page):
    logging.getLogger("beamsim").setLevel(logging.ERROR)
    rows, left_out = [], []
    with tempfile.TemporaryDirectory() as scratch, on_cores(1):
        # NumPy's BLAS starts a thread for each core that it finds on import, and their spinning counts as CPU time.
        section = importlib.import_module(f"benchmarks.{name}")
        try:
            for row in section.rows(data, Path(scratch)):
                (left_out if isinstance(row, Skipped) else rows).append(row)
        except Skipped as reason:
            left_out.append(reason)
    if rows:
        lines = table_lines(rows, getattr(section, "HEADINGS", None))
        print(*lines, "", sep="\n", flush=True)
        if page and not left_out:
            replace_table(page, name, lines)
    for reason in left_out:
        print(f"Skipped: {reason}", file=sys.stderr)
    if page and left_out:
        print(f"So {page} keeps its table.", file=sys.stderr)


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--data", type=Path, help="the folder of real samples that docs/speed.md describes")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also put each table into this page")
    parser.add_argument("--completionformer", metavar="CHECKOUT", help="its source, for the section sampler")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"There is no section {min(unknown)}. Choose from {', '.join(SECTIONS)}.")
    if arguments.data and not (arguments.data / "kitti_raw").is_dir():
        parser.error(f"{arguments.data} has no folder kitti_raw. Leave out --data to run on the demo.")
    if arguments.update and not arguments.data:
        parser.error("The page's figures are of real data, so --update needs --data.")
    return arguments


def main():
    arguments, failed = parse_arguments(), []
    if arguments.completionformer:
        os.environ["COMPLETIONFORMER"] = arguments.completionformer
    with tempfile.TemporaryDirectory() as scratch:
        data = (arguments.data or Path(scratch) / "data").absolute()
        if not arguments.data:
            print("No --data was given, so this runs on the demo, at smaller sizes.", file=sys.stderr)
            if not succeeds(write_stand_in, data):
                sys.exit("The demo could not be written.")
        for name in arguments.sections or SECTIONS:
            print(f"\n## {name}\n", file=sys.stderr)
            if name == "models" and not (arguments.data or arguments.sections):
                print("Skipped: it takes minutes on a CPU. Name the section to run it.", file=sys.stderr)
                continue
            started = time.perf_counter()
            if not succeeds(run, name, data, arguments.update):
                failed.append(name)
            print(f"It took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    if failed:
        sys.exit(f"These sections failed: {', '.join(failed)}.")


def succeeds(function, *arguments):
    """Call it in a process of its own: the memory that one section leaves behind would speed up the next."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode == 0


if __name__ == "__main__":
    main()
