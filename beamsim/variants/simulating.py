"""The name under which a sensor is simulated from a source, which says all that is done to give it."""

from collections.abc import Iterable

from ..channels.lasers import LaserTable
from .matching import is_denser_than_source
from .names import as_cast, parse_variant
from .sensors import built_in_sensors, sensor_named
from .variant import Variant, channel_table


def as_simulated(variant: Variant, method: str, laser_tables: Iterable[LaserTable]) -> Variant:
    """`variant` as the commands simulate it from sources that have these `laser_tables`.

    A sensor that selection can't give gets `+cast`. One whose name stands for its beams alone gets its step and range.

    >>> kitti = beamsim.open_recordings(["demo-drives"])[0].sweep(0).lasers
    >>> for name in ("vlp16", "at128", "os0-32"):
    ...     print(beamsim.as_simulated(beamsim.parse_variant(name), "laser", [kitti]).name)
    vlp16
    at128+cast
    os0-32+step0.3516+range55
    """
    if not (variant.sensor and variant.needs_channels):
        return variant
    tables = list(laser_tables)
    if variant.sensor.selection == "none" or any(
        cause_for_casting(variant, method, lasers) for lasers in tables
    ):
        return as_cast(variant)
    if all(_is_source(variant, lasers) for lasers in tables):
        return variant
    return _with_own_limits(variant)


def cause_for_casting(variant: Variant, method: str, lasers: LaserTable) -> str | None:
    """Why the real returns of `lasers` can't give the variant's sensor. None if they can."""
    assert variant.sensor
    if variant.sensor.selection == "none":
        return "its beams hold no fixed angle"
    if is_denser_than_source(beams := variant.beams(channel_table(method, lasers))):
        inside = [beam.channel for beam in beams if not beam.outside]
        return (
            f"it is denser than its source: {inside.count(None)} of its {len(inside)} beams in the source's "
            "field of view would get no laser"
        )
    if (variant.sensor.width < 360 or variant.sensor.half_rate) and not _is_source(variant, lasers):
        return "its beams don't all fire at one step all the way round"
    return None


def find_simulated(name: str, known: Iterable[str]) -> str | None:
    """The one of the `known` names that the variant `name` was simulated under."""
    names = list(known)
    variant = parse_variant(name, names)
    forms = (variant, _with_own_limits(variant), as_cast(variant))
    return next((form.name for form in forms if form.name in names), None)


def renaming_remarks(asked: Iterable[Variant], simulated: Iterable[Variant]) -> list[str]:
    """A line for each variant that is simulated under a longer name than was asked for."""
    remarks = []
    for before, after in zip(asked, simulated, strict=True):
        if after.is_cast and not before.is_cast:
            remarks.append(
                f"{before.label} can't be selected from the recorded returns, so it is cast, as {after.label}."
            )
        elif after.name != before.name and not after.is_cast:
            remarks.append(f"{before.label} is selected with its own step and range, as {after.label}.")
    return remarks


def _is_source(variant: Variant, lasers: LaserTable) -> bool:
    return built_in_sensors().get(sensor_named(lasers.name) or "") is variant.sensor


def _with_own_limits(variant: Variant) -> Variant:
    """With the sensor's step and range as terms, unless they hold already or the name has stricter ones."""
    if not variant.sensor or variant.is_cast or variant.sensor.selection != "beams":
        return variant
    terms = [variant.name]
    if variant.step < variant.sensor.step:
        terms.append(f"step{variant.sensor.step:.4g}")
    if variant.max_range > variant.sensor.max_range:
        terms.append(f"range{variant.sensor.max_range:g}")
    return parse_variant("+".join(terms))
