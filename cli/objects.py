"""`beamsim objects`."""

from pathlib import Path
from typing import Any

import click

import beamsim
from beamsim.plumbing.progress import progress_meter

from .build import SOME_FRAMES_DAMAGED
from .options import comma_list, lasers_option, method_option, scan_options, variant_options, workers_option


def _metres(ctx: click.Context, param: click.Parameter, text: str) -> list[float]:
    try:
        return [float(item) for item in comma_list(text)]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of metres, such as 20,40,60.") from None


@click.command(short_help="Count each sensor's returns on labelled objects.")
@click.argument("sources", nargs=-1, type=click.Path(path_type=Path))
@variant_options
@click.option(
    "--distances",
    default="20,40,60",
    show_default=True,
    callback=_metres,
    metavar="M,...",
    help="The metres at which one column ends and the next begins.",
)
@click.option(
    "--min-returns", default=5, show_default=True, metavar="N", help="An object with fewer returns is missed."
)
@click.option(
    "--categories", default="", metavar="NAME,...", help="Count only these, such as Car,Pedestrian."
)
@click.option(
    "--ahead",
    default=360.0,
    metavar="DEGREES",
    help="Count only the objects in a window this wide, straight ahead.",
)
@click.option("--sample", type=int, metavar="N", help="Use only this many labelled frames, spread evenly.")
@click.option(
    "--out",
    "-o",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Also write the table, as .csv or .md. It may be repeated.",
)
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
@method_option("laser")
@lasers_option
@scan_options
@workers_option
def objects(
    sources: tuple[Path, ...], categories: str, out: tuple[Path, ...], overwrite: bool, **options: Any
) -> None:
    """Print the share of labelled objects on which each variant has under five returns, by distance.

    SOURCES are the folders of a dataset that has 3D boxes, not shards. Every variant is judged on the same
    objects: those on which the recording itself has enough returns. An object outside a sensor's field of view
    counts as missed. The exit status is 3 if frames were skipped.

    \b
    Examples:
      beamsim objects /data/kitti_object --sparse 32,16 --categories Pedestrian
      beamsim objects /data/nuscenes --variants xt32+height0.6+forward2 --ahead 120
    """
    with beamsim.ObjectReturns.claim_files(out, overwrite) as write, progress_meter("Counting") as progress:
        counts = beamsim.count_object_returns(
            sources, categories=comma_list(categories), progress=progress, **options
        )
        write(counts)
    click.echo(counts)
    if counts.skipped:
        raise SystemExit(SOME_FRAMES_DAMAGED)
