"""What `beamsim info` says about a sensor, or any other variant."""

import math
from typing import TYPE_CHECKING

import beamsim
from beamsim.plumbing.wording import counted

if TYPE_CHECKING:
    from beamsim import LaserTable, Variant
    from beamsim.variants.sensors import Sensor


def list_sensors(lasers: "LaserTable") -> list[str]:
    from beamsim.variants.sensors import built_in_sensors

    lines = [
        f"{'name':<12}{'sensor':<27}{'rays':>8}  {'view, degrees':<23}{'range':<15}from the {lasers.name}"
    ]
    for name, sensor in built_in_sensors().items():
        variant, way = beamsim.parse_variant(name), "selected"
        if beamsim.as_simulated(variant, "laser", [lasers]).is_cast:
            way = "cast"
        elif all(beam.outside for beam in variant.beams(lasers)):
            way = "no beam in its view"
        rays = f"{sensor.ray_count:,}" if sensor.ray_count else ""
        view = "{:g} x {:+.1f} to {:+.1f}".format(sensor.width, *sensor.vertical_view)
        lines.append(f"{name:<12}{sensor.title:<27}{rays:>8}  {view:<23}{_ranges(sensor):<15}{way}")
    return lines


def describe_variant(variant: "Variant", lasers: "LaserTable") -> list[str]:
    rows = {"full name": variant.name if variant.label != variant.name else ""}
    if variant.sensor:
        rows |= _figures(variant.sensor)
    simulated = beamsim.as_simulated(variant, "laser", [lasers])
    rows |= _as_cast(variant, simulated, lasers) if simulated.is_cast else _as_selected(simulated, lasers)
    if simulated.name != variant.name:
        rows["simulated"] += f", as {simulated.label}"
    if variant.protocol:
        rows["protocol"] = "cuts by each return's angle, across the lasers"
    lines = [f"{variant.label}, from the {lasers.name} ({len(lasers)} lasers)"]
    lines += [f"  {heading:<13}{text}" for heading, text in rows.items() if text]
    if "worst error" in rows:
        lines += ["", "     beam  channel    laser  error"]
        for angle, channel, error, is_outside in reversed(variant.beams(lasers)):
            fit = f"{channel:>7}  {angle + error:+7.2f}  {error:+5.2f}" if channel is not None else ""
            lines.append(f"  {angle:+7.2f}  {fit or ('outside' if is_outside else 'no laser')}")
    return lines


def _figures(sensor: "Sensor") -> dict[str, str]:
    """The sensor itself, whatever the variant's other terms make of it."""
    rows = {
        "sensor": f"{sensor.title}, {counted(len(sensor.angles), 'beam')}",
        "view": "{:g} degrees wide, {:+.1f} to {:+.1f} up".format(sensor.width, *sensor.vertical_view),
    }
    if sensor.pattern:
        rows["fires"] = f"{sensor.ray_count:,} rays a frame, in a pattern that never repeats"
    elif sensor.step:
        rows["fires"] = f"{sensor.ray_count:,} rays a frame, every {sensor.step:.4g} degrees"
        if sensor.half_rate:
            rows["fires"] += f" ({2 * sensor.step:.4g} for the outer {len(sensor.half_rate)} beams)"
    return rows | {
        "measures": _ranges(sensor),
        "beams from": sensor.beams_source,
        "figures from": sensor.figures_source,
    }


def _as_selected(variant: "Variant", lasers: "LaserTable") -> dict[str, str]:
    rows = {"simulated": "by selecting real returns"}
    if variant.sensor:
        beams = variant.beams(lasers)
        errors = [abs(beam.error) for beam in beams if beam.channel is not None]
        outside = sum(beam.outside for beam in beams)
        rows["matched"] = str(len(errors))
        rows["outside"] = f"{outside}, beyond the source's field of view ({_view(lasers)})"
        if crowded := len(beams) - len(errors) - outside:
            rows["no laser"] = f"{crowded}, where beams lie closer than the source's lasers"
        if not errors:
            return rows
        rows["worst error"] = f"{max(errors):.2f} degrees"
    rows |= _limits(variant)
    if variant.needs_channels:
        rows["channels"] = " ".join(map(str, variant.channels(lasers)))
    return rows


def _as_cast(asked: "Variant", variant: "Variant", lasers: "LaserTable") -> dict[str, str]:
    from beamsim.variants.simulating import cause_for_casting

    rows = {"simulated": "by casting rays into the recorded scene"}
    if asked.sensor and not asked.is_cast:
        rows["because"] = cause_for_casting(asked, "laser", lasers) or ""
    height, forward, left, yaw, pitch = variant.mount
    level = "at the source's height" if height is None else f"{height:g} m above the road"
    rows["mount"] = f"{level}, {forward:g} m forward, {left:g} m left; yaw {yaw:g}, pitch {pitch:g} degrees"
    rows["source saw"] = f"{_view(lasers)}; rays that go elsewhere are unobserved"
    rows |= _limits(variant)
    if variant.noise:
        rows["noise"] = f"{100 * variant.noise:g} cm along the ray"
    if variant.rules or variant.dead:
        rows["channels"] = " ".join(map(str, variant.channels(lasers)))
    return rows


def _limits(variant: "Variant") -> dict[str, str]:
    return {
        "step": f"{variant.step:.4g} degrees" if variant.step else "",
        "range": f"{variant.max_range:g} m" if variant.max_range < math.inf else "",
    }


def _ranges(sensor: "Sensor") -> str:
    if sensor.max_range == math.inf:
        return ""
    return (
        f"{sensor.min_range:g} to {sensor.max_range:g} m"
        if sensor.min_range
        else f"up to {sensor.max_range:g} m"
    )


def _view(lasers: "LaserTable") -> str:
    return f"{lasers.elevations[0]:+.2f} to {lasers.elevations[-1]:+.2f} degrees"
