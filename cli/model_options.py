"""Options that `train`, `evaluate`, `predict` and `reproduce` share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .options import SIZE, comma_list, with_options


def _numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([0-9]{1,10})(?:-([0-9]{1,10}))?\s*", text)):
        raise click.BadParameter(f"{text!r} is not a frame number or a range such as 5-16.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _epochs(ctx: click.Context, param: click.Parameter, text: str | None) -> int | dict[str, int] | None:
    if text is None:
        return None
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    matches = [re.fullmatch(r"(\w+)=([0-9]{1,9})", item) for item in comma_list(text)]
    if not all(matches):
        raise click.BadParameter(
            f"{text!r} is neither a number nor counts by stage, such as rgb=10,depth=10."
        )
    return {match[1]: int(match[2]) for match in matches if match}


def _pretrained(ctx: click.Context, param: click.Parameter, text: str | None) -> bool | str | None:
    return {"imagenet": True, "none": False}.get(text or "", text)


device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    help="Where networks run.  [default: a GPU if there is one]",
)
network_option = click.option(
    "--network",
    "networks",
    multiple=True,
    metavar="MODULE:NAME",
    help="Your own network's class, which is needed to load a run of it. It may be repeated.",
)
MODEL_HELP = (
    "The model: bundled, a run's folder, a checkpoint, nearest, linear, or your own package.module:Name."
)
targets_option = click.option(
    "--targets",
    type=click.Choice(["auto", "annotated", "fused", "sparse"]),
    help="Use the frames with this kind of target.  [default: the best kind that any frame has]",
)


def frame_filters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the keywords of `reslan_models.select_frames`: split, subset, drives, camera and numbers."""
    options = [
        click.option("--split", type=click.Path(), help="Use only the KITTI frames in this list."),
        click.option(
            "--subset",
            type=click.Choice(["train", "val", "selection", "test"]),
            help="Use only the frames of this subset.",
        ),
        click.option(
            "--drive",
            "drives",
            multiple=True,
            metavar="TEXT",
            help="Use only the drives whose name contains this.",
        ),
        click.option("--camera", metavar="NAME", help="Use only this camera, such as image_02."),
        click.option(
            "--frames",
            "numbers",
            callback=_numbers,
            metavar="A-B",
            help="Use only the frames with these numbers, such as 5-16.",
        ),
    ]
    return with_options(command, options)


def recipe_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the keywords of `resolve_settings` that apply to any network."""
    options = [
        click.option(
            "--preset",
            metavar="NAME",
            help="The settings to start from: full is the paper's recipe; narrow and small learn on a CPU. "
            " [default: full]",
        ),
        click.option(
            "--config",
            type=click.Path(path_type=Path),
            help="A TOML or JSON file of settings. Options on the command line override it.",
        ),
        click.option(
            "--pretrained",
            callback=_pretrained,
            metavar="WEIGHTS",
            help="The image encoder's first weights: imagenet, none, a timm model's name or a file.",
        ),
        click.option("--size", type=SIZE, help="The size that the network runs at.  [default: 640x192]"),
        click.option("--crop", type=SIZE, help="Train on random crops of this size."),
        click.option(
            "--epochs",
            callback=_epochs,
            metavar="N",
            help="The number of epochs in every stage, or a number for each, such as rgb=10,depth=10.",
        ),
        click.option(
            "--steps", type=int, help="The number of steps in an epoch. 0 means one pass over the frames."
        ),
        click.option("--batch-size", type=int, help="The number of samples in a batch, on each device."),
        click.option("--learning-rate", type=float, help="The optimiser's learning rate."),
        click.option("--seed", type=int, help="The seed of all random choices."),
        click.option("--workers", type=int, help="How many processes load data for each device."),
        click.option(
            "--precision",
            type=click.Choice(["auto", "32", "bf16-mixed", "16-mixed"]),
            help="Train in float32, or in mixed precision.",
        ),
        click.option(
            "--backend", metavar="NAME", help="How the sparse depth encoder computes: auto, dense or spconv."
        ),
    ]
    return with_options(command, options)
