"""`beamsim export`."""

import logging
from pathlib import Path
from typing import Any

import click

import beamsim
from beamsim.plumbing.progress import progress_meter
from beamsim.plumbing.wording import counted

from .build import SOME_FRAMES_DAMAGED
from .options import lasers_option, method_option, scan_options, variant_options, workers_option

_CAUSES_SHOWN = 8


@click.command(short_help="Write variants as KITTI folders, whole scans or HDF5 arrays.")
@click.argument("sources", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    "-o",
    default="export",
    show_default=True,
    type=click.Path(path_type=Path),
    help="The folder in which each variant gets a folder of its own, or an .h5 file.",
)
@click.option(
    "--format",
    type=click.Choice(["kitti", "hdf5", "scans", "pcd"], case_sensitive=False),
    help="What to write, as listed above.  [default: hdf5 for an .h5 file, kitti from shards, scans from a dataset]",
)
@variant_options
@method_option(None)
@click.option("--ring", is_flag=True, help="Add each point's channel to scans that have no ring field.")
@click.option("--no-images", is_flag=True, help="Leave the images out.")
@lasers_option
@scan_options
@workers_option
@click.option("--overwrite", is_flag=True, help="Replace earlier exports of these variants.")
def export(
    sources: tuple[Path, ...], out: Path, variants: list[str], no_images: bool, **options: Any
) -> None:
    """Write variants in a form that other tools read.

    \b
    kitti  depth-completion folders, from shards
    hdf5   dense arrays such as file["sparse16"][i], from shards
    scans  whole scans in the dataset's own layout, from the dataset
    pcd    the same as PCD files, with a ring field

    SOURCES default to `shards`, and variants to those built. A cast variant, which fires its own rays
    into the recorded scene, comes with the calibration, poses and labels for its mount. To export one
    from shards, build it first.

    A variant's folder appears only once it is whole. Run again, an export does only what is left. The exit
    status is 3 if frames were skipped.

    \b
    Examples:
      beamsim export shards --sparse 16 --sensor vlp16 --out depth
      beamsim export shards --out depth.h5
      beamsim export /data/kitti_object --sparse 16 --out kitti-16
      beamsim export /data/semantic_kitti --variants xt32+height0.6+forward2 --out bumper
    """
    logging.getLogger("beamsim").setLevel(logging.ERROR)  # The summary says more.
    with progress_meter("Exporting") as progress:
        summary = beamsim.export(sources, out, variants, images=not no_images, progress=progress, **options)

    frames = counted(summary.frames, "frame") + (" (with SYNTHETIC data)" if summary.synthetic else "")
    lines = [f"Exported {frames} as {summary.format}, {summary.method} channels, in {summary.seconds:.1f} s"]
    lines += [
        f"  {path} (kept from an earlier run)" if path in summary.kept else f"  {path}"
        for path in summary.paths
    ]
    lines += summary.remarks
    if summary.unobserved:
        rays = "Rays" if summary.format in ("scans", "pcd") else "Rays in the camera's view"
        lines.append(f"{rays} that went where the source never looked, and so gave no point:")
        lines += [f"  {share:6.1%}  {label}" for label, share in summary.unobserved.items()]
    if summary.skipped:
        lines.append(
            f"Skipped {counted(len(summary.skipped), 'frame')}; each folder's beamsim-export.json lists them:"
        )
        lines += [f"  {cause}" for cause in list(summary.skipped.values())[:_CAUSES_SHOWN]]
    click.echo("\n".join(lines))
    if summary.skipped:
        raise SystemExit(SOME_FRAMES_DAMAGED)
