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
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), help="[default: a GPU if there is one]"
)
network_option = click.option(
    "--network",
    "networks",
    multiple=True,
    metavar="MODULE:NAME",
    help="Your own class, to load a run of it. Repeat it for runs of several.",
)
MODEL_HELP = "bundled, a run's folder, a checkpoint, nearest, linear, or your own package.module:Name."
targets_option = click.option(
    "--targets",
    type=click.Choice(["auto", "annotated", "fused", "sparse"]),
    help="Use the frames with this kind of target.  [default: the first that any frame has]",
)


def frame_filters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the keywords of `reslan_models.select_frames`: split, subset, drives, camera and numbers."""
    options = [
        click.option("--split", type=click.Path(), help="Only the frames in this list."),
        click.option(
            "--subset", type=click.Choice(["train", "val", "selection", "test"]), help="Only this one."
        ),
        click.option(
            "--drive", "drives", multiple=True, metavar="TEXT", help="Only drives whose name contains this."
        ),
        click.option("--camera", metavar="NAME", help="Only this camera, such as image_02."),
        click.option(
            "--frames", "numbers", callback=_numbers, metavar="A-B", help="Only these frame numbers."
        ),
    ]
    return with_options(command, options)


def recipe_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the keywords of `resolve_settings` that apply to any network."""
    options = [
        click.option(
            "--preset",
            metavar="NAME",
            help="full is the paper's recipe; narrow and small learn on a CPU.  [default: full]",
        ),
        click.option(
            "--config", type=click.Path(path_type=Path), help="Settings in TOML or JSON. Flags override it."
        ),
        click.option(
            "--pretrained",
            callback=_pretrained,
            metavar="WEIGHTS",
            help="imagenet, none, a timm name or a file.",
        ),
        click.option("--size", type=SIZE, help="The size that the network runs at.  [default: 640x192]"),
        click.option("--crop", type=SIZE, help="Train on windows of this size."),
        click.option(
            "--epochs", callback=_epochs, metavar="N", help="In each stage, or by stage: rgb=10,depth=10."
        ),
        click.option("--steps", type=int, help="Steps in an epoch; 0 is one pass over the frames."),
        click.option("--batch-size", type=int, help="For each device."),
        click.option("--learning-rate", type=float),
        click.option("--seed", type=int),
        click.option("--workers", type=int, help="Loader processes for each device."),
        click.option("--precision", type=click.Choice(["auto", "32", "bf16-mixed", "16-mixed"])),
        click.option("--backend", metavar="NAME", help="The sparse encoder's: auto, dense or spconv."),
    ]
    return with_options(command, options)
