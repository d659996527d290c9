"""`beamsim calibrate`."""

from pathlib import Path
from typing import Any

import click

import beamsim
from beamsim.plumbing.outputs import claim_file

from .options import scan_options


@click.command(short_help="Measure the laser angles of your own LiDAR.")
@click.argument("scans", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    "-o",
    default="lasers.json",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write the table to.",
)
@click.option("--name", help="The table's name.  [default: that of the sensor, if it is known]")
@scan_options
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def calibrate(scans: tuple[Path, ...], out: Path, name: str | None, overwrite: bool, **options: Any) -> None:
    """Measure each laser's elevation and height from SCANS, and save them as a table for --lasers.

    SCANS are scan files, folders of them, or recordings, in the LiDAR's own frame. Motion-compensated scans
    need a ring field. A laser without returns gets its maker's angle if the sensor is known, or an estimate.

    \b
    Example:
      beamsim calibrate recording/scans --out lasers.json
      beamsim build recording --lasers lasers.json --sparse 16,8
    """
    with claim_file(out, overwrite) as file:
        lasers = beamsim.calibrate(scans, name, **options)
        lasers.save(file)
    click.echo("channel  elevation (deg)  height (m)")
    for channel in reversed(range(len(lasers))):
        click.echo(f"{channel:>7}  {lasers.elevations[channel]:>15.3f}  {lasers.heights[channel]:>10.4f}")
    click.echo(f"Wrote {len(lasers)} lasers to {out}: {lasers.name}.")
