"""`beamsim predict`."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import click

import beamsim
from beamsim.plumbing.wording import counted

from .build import SOME_FRAMES_DAMAGED
from .evaluate import load_completer
from .model_options import MODEL_HELP, device_option, frame_filters, network_option
from .options import depth_unit_option, intrinsics_option, method_option, scan_options, variant_options

# For each kind of source, the options that not every kind takes.
OPTIONS = {
    "shards": ("variants", "method", "hide_returns", "split", "subset", "drives", "camera", "numbers"),
    "a recording": ("drives", "numbers", "camera", "intrinsics", "depth_unit", "columns", "lidar"),
    "a scan": ("image", "calibration", "camera", "intrinsics", "columns"),
    "an image": ("depth", "depth_unit", "intrinsics"),
}
FLAGS = {"drives": "drive", "numbers": "frames"}
REMARKS_SHOWN = 8


@click.command(short_help="Write dense depth and previews, from a scan, a recording or shards.")
@click.argument("source", default="shards", type=click.Path(path_type=Path, exists=True))
@click.option("--model", "-m", default="bundled", show_default=True, metavar="MODEL", help=MODEL_HELP)
@network_option
@click.option("--image", type=click.Path(path_type=Path, exists=True), help="The camera's image for a scan.")
@click.option(
    "--calibration",
    multiple=True,
    type=click.Path(path_type=Path, exists=True),
    help="A file that gives a scan's camera, or the LiDAR's place, or both. It may be repeated.",
)
@click.option(
    "--depth",
    type=click.Path(path_type=Path),
    help="The sparse depth for an image, as a 16-bit PNG in 1/256 m or in --depth-unit.",
)
@intrinsics_option
@depth_unit_option
@scan_options
@click.option(
    "--format",
    type=click.Choice(["png", "npy", "kitti"]),
    default="png",
    show_default=True,
    help="png is KITTI's 16-bit PNG, npy is exact, and kitti, from shards, is for the benchmark's devkit and server.",
)
@click.option(
    "--hide-returns",
    is_flag=True,
    help="Hide the same returns from the model as evaluate does, so that frames without ground truth can be scored.",
)
@click.option(
    "--out",
    "-o",
    default="predictions",
    show_default=True,
    type=click.Path(path_type=Path),
    help="The folder to write to.",
)
@click.option("--overwrite", is_flag=True, help="Replace earlier predictions.")
@variant_options
@method_option(None)
@frame_filters
@device_option
def predict(
    source: Path,
    model: str,
    networks: tuple[str, ...],
    format: str,
    out: Path,
    overwrite: bool,
    device: str | None,
    **options: Any,
) -> None:
    """Complete depth for SOURCE: one scan, one image, a recording's folder or bag, or a folder of shards.

    Each prediction is a KITTI 16-bit PNG at the source's resolution, with a colour preview. The bundled
    model also writes an uncertainty map, and its previews are grey where it is guessing. To try a cheaper
    sensor's variant, build shards first.

    \b
    Examples:
      beamsim predict scan.pcd --image photo.jpg --calibration camera.yaml --calibration lidar_to_camera.txt
      beamsim predict my_drive
      beamsim predict image.png --depth sparse.png
      beamsim predict shards --model runs/reslan --variants sparse16 --subset val
      beamsim predict shards --model runs/reslan --variants sparse64 --subset test --format kitti
    """
    kind = _kind_of(source)
    options = _options_for(kind, options) | {"format": format, "overwrite": overwrite}
    completer = load_completer(model, device, networks)
    for note in beamsim.model_notes(completer, options.get("method")):
        click.echo(note)

    if kind == "shards":
        _predict_shards(source, completer, out, **options)
    elif kind == "a recording":
        _predict_recordings(source, completer, out, **options)
    elif kind == "a scan":
        _report([beamsim.predict_scan(source, completer, out, **options)], out)
    else:
        _report([beamsim.predict_image(source, completer, out, **options)], out)


def _kind_of(source: Path) -> str:
    from beamsim.formats.scan_files import SCAN_SUFFIXES
    from beamsim.recordings.folders import IMAGE_SUFFIXES
    from beamsim.shards.manifest import MANIFEST

    if source.is_dir():
        return "shards" if (source / MANIFEST).exists() or any(source.glob("*.h5")) else "a recording"
    if source.name.lower().endswith(SCAN_SUFFIXES):
        return "a scan"
    return "an image" if source.name.lower().endswith(IMAGE_SUFFIXES) else "a recording"


def _options_for(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Those that this kind of source takes. Any other that was given is refused."""
    for name, value in options.items():
        if value and name not in OPTIONS[kind]:
            kinds = " or ".join(other for other, names in OPTIONS.items() if name in names)
            flag = FLAGS.get(name, name).replace("_", "-")
            raise click.UsageError(f"--{flag} goes with {kinds}, not with {kind}.")
    return {name: options[name] for name in OPTIONS[kind]}


def _predict_recordings(source: Path, completer: "beamsim.Completer", out: Path, **options: Any) -> None:
    previews, skipped, notes = beamsim.predict_recordings(source, completer, out, progress=True, **options)
    _report(previews, out)
    for note in notes[:REMARKS_SHOWN]:
        click.echo(f"Some frames have a note: {note}")
    if skipped:
        click.echo(f"Skipped {counted(len(skipped), 'frame')}:")
        for id, cause in list(skipped.items())[:REMARKS_SHOWN]:
            click.echo(f"  {id}: {cause}")
        raise SystemExit(SOME_FRAMES_DAMAGED)


def _predict_shards(source: Path, completer: "beamsim.Completer", out: Path, **options: Any) -> None:
    filters = {name: options.pop(name) for name in ("split", "subset", "drives", "camera", "numbers")}
    frames = beamsim.select_frames(source, **filters)
    previews = beamsim.predict_shards(frames, completer, out, progress=True, **options)
    _report(previews, out, " of synthetic frames" if frames.synthetic == len(frames) else "")
    if options["format"] != "kitti":
        return
    for name in beamsim.resolve_variants(frames.shards, options["variants"], method=options["method"]):
        if (submission := out.expanduser() / beamsim.parse_variant(name).label / "submission.zip").exists():
            with ZipFile(submission) as archive:
                click.echo(f"{submission} holds {len(archive.namelist()):,} of the test set's 1,000 frames.")


def _report(previews: list[Path], out: Path, remark: str = "") -> None:
    click.echo(f"Wrote {counted(len(previews), 'depth map')}{remark} to {out}. Preview: {previews[0]}")
