"""`beamsim train`."""

import shlex
from pathlib import Path
from typing import Any

import click

from beamsim.plumbing.references import is_reference

from .model_options import device_option, recipe_options, targets_option
from .options import method_option, variant_options


@click.command(short_help="Train a depth-completion network on shards.")
@click.argument("shards", default="shards", type=click.Path(path_type=Path))
@click.option(
    "--out", "-o", type=click.Path(path_type=Path), help="The run's folder.  [default: new, in runs/]"
)
@click.option("--resume", is_flag=True, help="Continue the run in --out, if there is one.")
@recipe_options
@click.option(
    "--model",
    "-m",
    metavar="NAME",
    help="The network to train: reslan, ressan, nlspn, packnet-san, dcnet, or your own "
    "package.module:Name.  [default: reslan]",
)
@click.option(
    "--objective",
    type=click.Choice(["supervised", "self-supervised"]),
    help="Learn from depth targets, or from the motion between consecutive images.  [default: "
    "self-supervised for dcnet]",
)
@click.option(
    "--flow",
    type=click.Choice(["flownet", "dis"]),
    help="The optical flow that self-supervised training uses. dis needs no training.  [default: dis]",
)
@variant_options
@method_option(None)
@click.option("--split", type=click.Path(), help="Train on all the frames in this list, and on no others.")
@click.option("--val-split", type=click.Path(), help="Validate on the frames in this list.")
@targets_option
@click.option(
    "--hold-out/--no-hold-out",
    default=None,
    help="If there is no val subset, set some drives aside to validate on.  [default: hold-out]",
)
@device_option
@click.option("--devices", type=int, help="How many GPUs, or CPU processes, each machine uses.  [default: 1]")
@click.option("--nodes", type=int, help="How many machines to train on.  [default: 1]")
def train(
    shards: Path, out: Path | None, resume: bool, config: Path | None, variants: list[str], **flags: Any
) -> None:
    """Train a network on SHARDS, with a checkpoint after every epoch.

    Settings come from the preset, then the config file, then the flags. A resumed run remembers its own.
    The variants and the channel method default to those of the shards. The variant random makes up
    another sensor for each sample.

    \b
    Examples:
      beamsim train shards
      beamsim train shards --preset small
      beamsim train shards --preset small --model my_net:Net
      beamsim train shards --split eigen_train.txt
      beamsim train shards --variants random
      beamsim train shards --model ressan --variants sparse16 --devices 4 --out runs/sparse16
      beamsim train shards --out runs/sparse16 --resume
      beamsim train shards --model dcnet --variants range20
    """
    from reslan_models import training

    if resume and out and config is None and (saved := out.expanduser() / training.SETTINGS_FILE).is_file():
        config = saved
    settings = training.resolve_settings(config=config, variants=variants or None, **flags)
    run = training.train(shards, settings, out, resume=resume, report=click.echo)
    if training.is_first_process():
        arguments = shlex.join([str(shards), "--model", str(run)])
        if is_reference(settings.model):
            arguments += f" --network {settings.model}"
        click.echo(f"Next:\n  beamsim evaluate {arguments}\n  beamsim predict {arguments}")
