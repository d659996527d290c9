"""`beamsim predict`."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import click

import beamsim
from beamsim.plumbing.wording import counted

from .evaluate import load_completer
from .model_options import MODEL_HELP, device_option, frame_filters, network_option
from .options import method_option, variant_options


@click.command(short_help="Write dense depth and previews, from shards or an image.")
@click.argument("source", default="shards", type=click.Path(path_type=Path, exists=True))
@click.option("--model", "-m", required=True, metavar="MODEL", help=MODEL_HELP)
@network_option
@click.option("--depth", type=click.Path(path_type=Path), help="The image's sparse depth, as a KITTI PNG.")
@click.option(
    "--intrinsics", type=click.Path(path_type=Path), help="The image's, for a model that takes them."
)
@click.option(
    "--format",
    type=click.Choice(["png", "npy", "kitti"]),
    help="npy is exact; kitti is for the benchmark's devkit and server.  [default: png]",
)
@click.option(
    "--hide-returns",
    is_flag=True,
    help="Hide what evaluate does, so that frames without ground truth can be scored.",
)
@click.option("--out", "-o", default="predictions", show_default=True, type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace earlier predictions.")
@variant_options
@method_option(None)
@frame_filters
@device_option
def predict(
    source: Path,
    model: str,
    networks: tuple[str, ...],
    depth: Path | None,
    intrinsics: Path | None,
    format: str | None,
    hide_returns: bool,
    out: Path,
    overwrite: bool,
    variants: list[str],
    method: str | None,
    device: str | None,
    **filters: Any,
) -> None:
    """Complete depth for SOURCE, a folder of shards or one image.

    Each prediction is a KITTI 16-bit PNG at the source's resolution, with a colour preview.

    \b
    Examples:
      beamsim predict shards --model runs/reslan --variants sparse16 --subset val
      beamsim predict shards --model runs/reslan --variants sparse64 --subset test --format kitti
      beamsim predict image.png --depth sparse.png --model runs/reslan
      beamsim predict image.png --model runs/reslan
    """
    if source.is_dir() and (depth or intrinsics):
        raise click.UsageError("Each of --depth and --intrinsics goes with an image. Shards hold their own.")
    if not source.is_dir() and (variants or method or format or hide_returns or any(filters.values())):
        raise click.UsageError(
            "Variants, the method, the format and frame filters go with shards, not with an image."
        )
    completer = load_completer(model, device, networks)
    for note in beamsim.model_notes(completer, method):
        click.echo(note)
    remark = ""
    if source.is_dir():
        frames = beamsim.select_frames(source, **filters)
        previews = beamsim.predict_shards(
            frames,
            completer,
            out,
            variants,
            method=method,
            format=format or "png",
            hide_returns=hide_returns,
            overwrite=overwrite,
            progress=True,
        )
        if frames.synthetic == len(frames):
            remark = " of synthetic frames"
    else:
        previews = [
            beamsim.predict_image(source, completer, out, depth, intrinsics=intrinsics, overwrite=overwrite)
        ]
    click.echo(f"Wrote {counted(len(previews), 'depth map')}{remark} to {out}. Preview: {previews[0]}")
    if format == "kitti":
        for name in beamsim.resolve_variants(frames.shards, variants, method=method):
            if (
                submission := out.expanduser() / beamsim.parse_variant(name).label / "submission.zip"
            ).exists():
                with ZipFile(submission) as archive:
                    click.echo(
                        f"{submission} holds {len(archive.namelist()):,} of the test set's 1,000 frames."
                    )
