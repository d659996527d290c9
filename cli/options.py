"""Options and output that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import beamsim


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def with_options(command: Any, options: list[Any]) -> Any:
    """Listed in the order of `--help`."""
    for option in reversed(options):
        command = option(command)
    return command


def method_option(default: str | None) -> Callable[[Any], Any]:
    return click.option(
        "--method",
        type=click.Choice(["laser", "paper"], case_sensitive=False),
        default=default,
        show_default=True,
        help="What a channel is: a physical laser, or one of the ResLAN paper's elevation bins. Results "
        "from the two are not comparable.",
    )


def sensor_options(command: Any) -> Any:
    """`--sensor` and `--pitch`, for `sensor_names`."""
    command = click.option(
        "--pitch",
        type=float,
        default=0.0,
        metavar="DEGREES",
        help="Tilt each --sensor up, or down if negative.",
    )(command)
    return click.option(
        "--sensor",
        multiple=True,
        metavar="NAME,...",
        help="A name such as vlp16, xt32, os1-64, at128, m1 or avia, a sensor's file, or beam angles.",
    )(command)


def sensor_names(lists: tuple[str, ...], pitch: float) -> list[str]:
    """Each list is one file, one sensor's angles, or sensors with commas between them."""
    if pitch and not lists:
        raise click.UsageError("--pitch tilts a --sensor. Name one.")
    sensors: list[Any] = []
    for text in lists:
        items = numbers_or_text(text)
        sensors += [items] if isinstance(items, list) or Path(text).is_file() else comma_list(text)
    return [beamsim.sensor_variant(sensor, pitch) for sensor in sensors]


def variant_options(command: Callable[..., None]) -> Any:
    """Every way to name variants. The command gets them all as `variants`."""

    @functools.wraps(command)
    def joined(**options: Any) -> None:
        chosen = (
            ("sparse", options.pop("sparse")),
            ("fov", options.pop("fov")),
            ("", options.pop("variants")),
        )
        names = [prefix + item for prefix, lists in chosen for text in lists for item in comma_list(text)]
        names += sensor_names(options.pop("sensor"), options.pop("pitch"))
        command(variants=names, **options)

    lists = [
        click.option(name, multiple=True, metavar=metavar, help=text)
        for name, metavar, text in (
            ("--sparse", "N,...", "Keep N evenly spaced channels (lasers)."),
            ("--fov", "N,...", "Keep N neighbouring channels, or a span like 17-48."),
            ("--variants", "NAME,...", "Any variants by name, such as range20 or vlp16+drop10."),
        )
    ]
    return with_options(joined, [*lists, sensor_options])


workers_option = click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="How many cores to use.  [default: all allowed]"
)


def scan_options(command: Any) -> Any:
    """What a user's own scans can't say about themselves."""
    options = [
        click.option(
            "--columns", type=int, metavar="N", help="How many values each point of a .bin scan has."
        ),
        click.option(
            "--lidar", metavar="NAME", help="Which LiDAR to use, if there are several: a topic or a name."
        ),
    ]
    return with_options(command, options)


lasers_option = click.option(
    "--lasers",
    metavar="SENSOR",
    help="The LiDAR that made the recording: its name, its maker's angle file, or a table from `beamsim "
    "calibrate`.  [default: found from the scans]",
)
depth_unit_option = click.option(
    "--depth-unit",
    metavar="UNIT",
    help="The unit of your own depth PNGs: mm, cm, m, kitti (1/256 m), or the units in a metre.",
)
intrinsics_option = click.option(
    "--intrinsics",
    metavar="FX,FY,CX,CY",
    callback=lambda _context, _option, text: numbers_or_text(text),
    help="The camera's intrinsics, or its calibration file, for data that comes without them.",
)


def source_options(command: Any) -> Any:
    """What a user's own files can't say about themselves."""
    options = [
        depth_unit_option,
        intrinsics_option,
        click.option(
            "--camera",
            metavar="NAME",
            help="Which camera to use, if there are several: a topic or a name. For a bag, none builds the "
            "LiDAR alone.",
        ),
        lasers_option,
        scan_options,
    ]
    return with_options(command, options)


def numbers_or_text(text: str | None) -> Any:
    try:
        return text and [float(item) for item in comma_list(text)]
    except ValueError:
        return text


class _Size(click.ParamType):
    name = "WxH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        if isinstance(value, tuple):
            return value
        if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX,]\s*([0-9]{1,9})\s*", value)):
            self.fail(f"{value!r} is not a width and a height, such as 640x192.", param, ctx)
        return int(match[1]), int(match[2])


SIZE = _Size()
