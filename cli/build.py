"""`beamsim build`."""

import logging
from pathlib import Path
from typing import Any

import click

import beamsim
from beamsim.frames.record import DEMO_FOLDER
from beamsim.plumbing.progress import progress_meter
from beamsim.plumbing.wording import counted

from .options import SIZE, method_option, source_options, variant_options, workers_option
from .report import describe, describe_problems

SOME_FRAMES_DAMAGED = 3


@click.command(short_help="Find each return's laser, and write HDF5 shards.")
@click.argument("sources", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    "-o",
    default="shards",
    show_default=True,
    type=click.Path(path_type=Path),
    help="The folder to write the shards to.",
)
@variant_options
@method_option("laser")
@click.option(
    "--image-size",
    type=SIZE,
    help="Also store the frames at this size, such as 640x192, so that they load fast.",
)
@click.option("--no-images", is_flag=True, help="Store the depth alone, without the images.")
@click.option(
    "--fuse", is_flag=True, help="Make dense targets from neighbouring sweeps where there is no ground truth."
)
@workers_option
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address."
)
@click.option(
    "--split",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Build only the KITTI frames in this list.",
)
@source_options
@click.option("--overwrite", is_flag=True, help="Replace shards that have other settings or other frames.")
@click.option("--demo", is_flag=True, help="Build from synthetic street drives; needs no data.")
def build(
    sources: tuple[Path, ...],
    out: Path,
    variants: list[str],
    no_images: bool,
    demo: bool,
    **options: Any,
) -> None:
    """Find each return's channel in SOURCES, and write the frames and their variants as HDF5 shards.

    SOURCES default to $KITTI_ROOT, else the current folder. The variants default to the first
    example's. Any other that selects recorded returns can be read from the shards later. A cast variant,
    which fires its own rays into the recorded scene, must be named here: that is a sensor on a new mount,
    or one that selection can't give, which gets "+cast" after its name.

    Run again, a build does only what is left. The exit status is 3 if frames were skipped for bad input.

    \b
    Examples:
      beamsim build --sparse 64,32,16 --fov 48,32
      beamsim build kitti_raw kitti_depth --image-size 640x192 --out shards-640
      beamsim build --demo --variants sparse32+range20 --sensor vlp16,hdl32e
      beamsim build kitti_raw --fuse --variants at128,xt32+height0.6+forward2
    """
    logging.getLogger("beamsim").setLevel(logging.ERROR)  # The summary says more.
    with progress_meter("Building") as progress:
        summary = beamsim.build(
            sources, out, variants, images=not no_images, demo=demo, progress=progress, **options
        )

    lines = [f"Built {summary.path} in {summary.seconds:.1f} s", *describe(summary.manifest)]
    remarks = [f"Synthetic drives, ray-cast into {out / DEMO_FOLDER}."] if demo else []
    if summary.reused:
        remarks.append(f"Kept {counted(summary.reused, 'frame')} that an earlier run had finished.")
    if summary.replaced:
        remarks.append(
            f"Built {counted(summary.replaced, 'frame')} again: their sources or settings changed."
        )
    if remarks:
        lines += ["", *remarks]
    click.echo("\n".join([*lines, *describe_problems(summary.manifest, 8)]))
    if any(problem.kind == "damaged" for problem in summary.problems):
        raise SystemExit(SOME_FRAMES_DAMAGED)
