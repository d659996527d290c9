"""`beamsim evaluate`."""

from pathlib import Path
from typing import Any

import click

import beamsim

from .model_options import MODEL_HELP, device_option, frame_filters, network_option, targets_option
from .options import comma_list, method_option, variant_options


def load_completer(model: str, device: str | None, networks: tuple[str, ...]) -> "beamsim.Completer":
    """Only a network imports PyTorch."""

    def load_network(source: Any, name: str) -> beamsim.Completer:
        from reslan_models.inference import network_completer

        return network_completer(source, name, device or "auto", networks)

    return beamsim.as_completer(model, load_network)


def _groups(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, _, members = text.partition("=")
        if not (name and members.strip(", ")):
            raise click.BadParameter(f"{text!r} is not a name and its models, such as ours=runs/a,runs/b.")
        groups.setdefault(name, []).extend(comma_list(members))
    return groups


def _distances(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    try:
        return text if text in (None, "auto") else [float(item) for item in comma_list(str(text))]
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither auto nor metres such as 10,20,40.") from None


@click.command(short_help="Score models, baselines and predictions on each variant.")
@click.argument("shards", default="shards", type=click.Path(path_type=Path))
@click.option(
    "--model",
    "-m",
    "models",
    multiple=True,
    metavar="MODEL",
    help=f"{MODEL_HELP} Repeat it to compare on the same frames.",
)
@network_option
@click.option(
    "--predictions",
    multiple=True,
    metavar="FOLDER",
    help="Score saved PNG or .npy files. It may be repeated.",
)
@click.option(
    "--group",
    "groups",
    multiple=True,
    callback=_groups,
    metavar="NAME=MODEL,...",
    help="Show these models, such as the seeds of one recipe, as one row with their mean.",
)
@click.option(
    "--against", metavar="ROW", help="Compare the other models with this one.  [default: the first]"
)
@variant_options
@method_option(None)
@targets_option
@click.option(
    "--pixels",
    type=click.Choice(["auto", "all", "shared"]),
    default="auto",
    help="Score on all targets, or on those that every sensor covers.  [default: shared for sensors, else all]",
)
@click.option(
    "--crop",
    type=click.Choice(["garg"]),
    help="Score only inside Garg's crop, as papers on the Eigen split do.",
)
@click.option(
    "--max-depth",
    type=float,
    metavar="M",
    help="Score only the targets nearer than this many metres, and clip predictions to it.",
)
@frame_filters
@click.option("--include-trained", is_flag=True, help="Also score drives that a model was trained on.")
@click.option(
    "--out",
    "-o",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Also write the results, as .json, .csv, .md or .tex. It may be repeated.",
)
@click.option("--per-frame", type=click.Path(path_type=Path), help="Write each frame's scores, as .csv.")
@click.option(
    "--distances",
    callback=_distances,
    metavar="M,...",
    help="Also give the errors up to and beyond each of these distances in metres. auto chooses them.",
)
@click.option(
    "--objects",
    is_flag=True,
    help="Also give the share of labelled objects in view that get under five returns. It reads the sources again.",
)
@click.option(
    "--plot", type=click.Path(path_type=Path), help="Draw errors by distance, as .png, .svg or .pdf."
)
@click.option(
    "--plot-channels",
    type=click.Path(path_type=Path),
    help="Draw errors by the number of channels, as .png, .svg or .pdf.",
)
@click.option(
    "--maps",
    type=click.Path(path_type=Path),
    help="Draw one frame's predictions and errors, as .png or .jpg.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files to write if they exist.")
@device_option
def evaluate(
    shards: Path,
    models: tuple[str, ...],
    networks: tuple[str, ...],
    predictions: tuple[str, ...],
    groups: dict[str, list[str]],
    against: str | None,
    variants: list[str],
    method: str | None,
    targets: str | None,
    pixels: str,
    include_trained: bool,
    crop: str | None,
    max_depth: float | None,
    out: tuple[Path, ...],
    per_frame: Path | None,
    distances: Any,
    objects: bool,
    plot: Path | None,
    plot_channels: Path | None,
    maps: Path | None,
    overwrite: bool,
    device: str | None,
    **filters: Any,
) -> None:
    """Score models on SHARDS by KITTI's protocol, at the source's resolution.

    Drives that a model was trained on are left out. Sensors are scored on the pixels that they all
    cover, and with a cast variant among them, so is every variant. The variants default to those of
    the shards, and the channel method to the models'.

    \b
    Examples:
      beamsim evaluate shards --model runs/reslan --model nearest
      beamsim evaluate shards --model runs/net --network my_net:Net --out table.tex
      beamsim evaluate shards --predictions results --variants sparse16 --subset val
      beamsim evaluate shards --model runs/reslan --variants sparse21,fov40 --out unseen.csv
      beamsim evaluate shards --model runs/reslan --split eigen_test.txt --plot-channels errors.png
      beamsim evaluate shards --model runs/reslan --sensor vlp16,line4 --maps maps.png
      beamsim evaluate shards --model linear --variants at128,xt32+height0.6+forward2 --objects
      beamsim evaluate shards --model linear --drive 0001 --camera image_02 --frames 5-16
      beamsim evaluate shards --model runs/dcnet --model nearest --variants range20 --plot distance.png
    """
    members = [member for group in groups.values() for member in group if member not in predictions]
    if not (models := tuple(dict.fromkeys([*models, *members]))) and not predictions:
        raise click.UsageError("Give a --model or --predictions to score.")
    frames = beamsim.select_frames(shards, **filters)
    with beamsim.claim_reports(
        beamsim.resolve_variants(frames.shards, variants, method=method),
        out=out,
        per_frame=per_frame,
        plot=plot,
        plot_channels=plot_channels,
        maps=maps,
        overwrite=overwrite,
    ) as write_reports:
        completers = [load_completer(model, device, networks) for model in models]
        evaluation = beamsim.evaluate(
            frames,
            completers,
            variants,
            predictions=predictions,
            method=method,
            targets=targets or "auto",
            pixels=pixels,
            include_trained=include_trained,
            distances=distances or ("auto" if plot else ()),
            crop=crop,
            max_depth=max_depth,
            groups=groups,
            against=against,
            objects=objects,
            progress=True,
        )
        click.echo(evaluation)
        write_reports(evaluation, completers)
