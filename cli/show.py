"""`beamsim show`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import beamsim
from beamsim.plumbing.errors import BeamsimError
from beamsim.plumbing.outputs import claim_file

from .options import method_option, variant_options

if TYPE_CHECKING:
    from beamsim import Frame, Shards


@click.command(short_help="Draw a frame's variants, over the image and from above.")
@click.argument("shards", default="shards", type=click.Path(path_type=Path))
@click.option(
    "--frame",
    default="0",
    metavar="N|ID",
    help="The frame to draw: its position from 0, or part of its id.  [default: the first]",
)
@variant_options
@method_option(None)
@click.option("--compare", is_flag=True, help="Draw each variant by both methods: paper, then laser.")
@click.option(
    "--colour",
    "--color",
    "colour",
    type=click.Choice(["depth", "laser"]),
    default="depth",
    show_default=True,
    help="Colour each return by its depth, or by the laser that measured it.",
)
@click.option(
    "--view",
    type=click.Choice(["both", "image", "above"]),
    default="both",
    show_default=True,
    help="Draw over the camera's image, from above, or both.",
)
@click.option("--width", type=int, default=1400, show_default=True, help="The picture's width in pixels.")
@click.option(
    "--columns", type=int, default=1, show_default=True, help="How many variants to draw side by side."
)
@click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The .png or .jpg file to write.  [default: show.png, then show-2.png, ...]",
)
@click.option("--overwrite", is_flag=True, help="Replace the picture if it exists.")
def show(
    shards: Path,
    frame: str,
    variants: list[str],
    method: str | None,
    compare: bool,
    out: Path | None,
    overwrite: bool,
    **style: Any,
) -> None:
    """Draw a frame of SHARDS with each variant, and save the picture. Only a cast variant need have been built.

    \b
    Examples:
      beamsim show shards
      beamsim show --sensor vlp16,os1-32 --frame 0001_sync/image_02/0000000005
      beamsim show --sparse 16 --compare --colour laser --out paper-vs-laser.png
    """
    if compare and method:
        raise click.UsageError("--compare draws both methods. Leave out --method.")
    names = (Path("show.png" if count == 1 else f"show-{count}.png") for count in itertools.count(1))
    out = out or next(path for path in names if overwrite or not path.exists())
    opened = beamsim.open_shards(shards)
    chosen, methods = _frame(opened, frame), ("paper", "laser") if compare else method
    with claim_file(out, overwrite) as file:
        beamsim.write_image(file, beamsim.draw_frame(chosen, variants or opened.variants, methods, **style))
    click.echo(f"Drew {chosen.id}{' (SYNTHETIC)' if chosen.synthetic else ''} into {out}")


def _frame(shards: "Shards", text: str) -> "Frame":
    # A number with leading zeros is a frame's own number, which is part of its id.
    if text.isascii() and text.isdigit() and len(text) < 10 and str(int(text)) == text:
        if int(text) < len(shards):
            return shards[int(text)]
    elif matches := [record.id for record in shards.records if text in record.id]:
        return shards[next((id for id in matches if id.endswith(text)), matches[0])]
    raise BeamsimError(
        f"{shards.path} has no frame '{text}'. Give a position from 0 to {len(shards) - 1}, "
        f"or part of an id such as {shards[0].id}."
    )
