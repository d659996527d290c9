"""`beamsim info`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import beamsim

from .options import comma_list, sensor_names, sensor_options
from .report import describe, describe_problems
from .sensor_report import describe_variant, list_sensors

if TYPE_CHECKING:
    from beamsim import LaserTable, Variant


@click.command(short_help="Show what shards hold, or what a sensor is and how it is simulated.")
@click.argument("subject", metavar="[SHARDS|SENSOR]", required=False)
@sensor_options
@click.option(
    "--lasers",
    metavar="NAME|FILE",
    help="Take this LiDAR as the source, by its name or its table, in place of KITTI's.",
)
@click.option("--all", "everything", is_flag=True, help="List every frame that was skipped or lacks a part.")
@click.option("--list", "listing", is_flag=True, help="List the built-in sensors.")
@click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Draw the sensors' scan patterns into this .png, .svg or .pdf.",
)
@click.option("--overwrite", is_flag=True, help="Replace the picture if it exists.")
def info(
    subject: str | None,
    sensor: tuple[str, ...],
    pitch: float,
    lasers: str | None,
    everything: bool,
    listing: bool,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Show what SHARDS hold: frames, settings, returns in each variant, and frames that were skipped.

    For a SENSOR, by name or file, show its figures, and whether it is selected from the source's real returns
    or cast. The source is the LiDAR of SHARDS if you name both, and else KITTI's.

    \b
    Examples:
      beamsim info shards
      beamsim info --list
      beamsim info vlp16
      beamsim info at128,m1,avia --out patterns.png
      beamsim info shards --sensor os1-32,my-ouster.json --pitch -5
    """
    from beamsim.shards.manifest import Manifest

    variants = _variants(subject, pitch) if subject else []
    shards = Path(subject) if subject and not variants else None
    if listing:
        click.echo("\n\n".join("\n".join(list_sensors(table)) for table in _source_lasers(shards, lasers)))
        return
    variants += [
        beamsim.parse_variant(name) for name in sensor_names(sensor, 0 if variants and not sensor else pitch)
    ]
    if variants:
        tables = _source_lasers(shards, lasers)
        texts = ["\n".join(describe_variant(variant, table)) for variant in variants for table in tables]
        if out:
            names = [variant.name for variant in variants]
            beamsim.plot_patterns(names, out, tables[0], overwrite)
            texts.append(f"Drew the rays into {out}")
        click.echo("\n\n".join(texts))
        return
    if out:
        raise click.UsageError("--out draws a sensor's scan pattern. Name a sensor, such as at128.")
    manifest = Manifest.read_complete(shards := shards or Path("shards"))
    sources = [f"  source   {source}" for source in manifest.sources]
    lines = [
        str(shards),
        *sources,
        *describe(manifest),
        *describe_problems(manifest, None if everything else 8),
    ]
    click.echo("\n".join(lines))


def _source_lasers(shards: Path | None, lasers: str | None) -> list["LaserTable"]:
    from beamsim.channels.lasers import HDL64E, laser_table
    from beamsim.shards.manifest import Manifest

    if lasers or not shards:
        return [laser_table(lasers or HDL64E)]
    if not (tables := Manifest.read_complete(shards).lasers_found):
        raise beamsim.BeamsimError(
            f"{shards}: its frames show no lasers, so no sensor can be selected from them. Build a cast one, such "
            "as vlp16+cast. For a sensor's own figures, leave out the shards."
        )
    return tables


def _variants(subject: str, pitch: float) -> list["Variant"]:
    """The variants that `subject` names; none if it is, or looks like, a folder."""
    if Path(subject).is_dir():
        return []
    if Path(subject).is_file() or pitch:
        return [beamsim.parse_variant(name) for name in sensor_names((subject,), pitch)]
    try:
        return [beamsim.parse_variant(name) for name in comma_list(subject)]
    except beamsim.BeamsimError as error:
        raise beamsim.BeamsimError(
            f"{subject}: no shards here. Make them with `beamsim build`.\nNor is it a sensor: {error}"
        ) from error
