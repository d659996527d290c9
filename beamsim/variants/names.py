"""From a name such as `vlp16+pitch-2+range50` to a variant."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..channels.beam_files import SUFFIXES
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike
from .mount import Mount
from .sensors import (
    Sensor,
    built_in_sensors,
    checked_angles,
    read_sensor,
    sensor_named,
    spelled_out,
)
from .terms import SIZE, fields_of
from .variant import Variant

_CASTING_TERMS = {"cast", "height", "forward", "left", "yaw", "noise"}
_MAX_LABEL, _MAX_TITLED_TERM = 64, 32
_TITLED = re.compile(r"([a-z0-9_-]+)\.beams[-0-9][^+]*(?:\+step[0-9.]+)?")
_FILE = re.compile(rf"(.*(?:{'|'.join(map(re.escape, SUFFIXES))}))\s*(\+.*)?", re.IGNORECASE)


def parse_variant(name: PathLike, built: Iterable[str] = ()) -> Variant:
    """The variant of that name. Letter case and spaces don't matter, except in the path of a sensor's file.

    `built` are names that may be given by their shortened labels too.

    >>> beamsim.parse_variant("Sparse8 + fov32").channels()
    [24, 32, 40, 48]
    """
    name = str(name)
    if "." in name and (match := _FILE.fullmatch(name)):
        name = _without_file(match[1].split("+")) + (match[2] or "")
    for other in built if "~" in name else ():
        if _parsed(other).label == name:
            return _parsed(other)
    return _parsed(name)


def variant_titles(names: Iterable[str]) -> dict[str, str]:
    """Each name's title in one table or picture. Where two would read the same, their labels tell them apart."""
    variants = {name: parse_variant(name) for name in names}
    uses = Counter(variant.title for variant in variants.values())
    titles = {}
    for name, variant in variants.items():
        is_clear = uses[variant.title] == 1 or variant.title == variant.label
        titles[name] = variant.title if is_clear else f"{variant.title} ({variant.label})"
    return titles


def sensor_variant(sensor: PathLike | Sequence[float], pitch: float = 0.0) -> str:
    """The variant's name for a sensor, tilted up by `pitch` degrees. It stays valid without the sensor's file.

    `sensor` is a name, its maker's beam table, or beam angles in degrees, listed or in a file.

    >>> beamsim.sensor_variant([0, -1.5, -3], pitch=1)
    'beams-3_-1.5_0+pitch1'
    """
    if not isinstance(sensor, str | os.PathLike):
        sensor = spelled_out(Sensor("", checked_angles(map(float, sensor))))
    variant = parse_variant(f"{sensor}+pitch{round(pitch, 3) + 0.0:g}" if pitch else sensor)
    if not variant.sensor:
        raise BeamsimError(
            f"'{sensor}' is no sensor. Name one of {', '.join(built_in_sensors())}, or a sensor's file."
        )
    return variant.name


def as_cast(variant: Variant | str) -> Variant:
    variant = variant if isinstance(variant, Variant) else parse_variant(variant)
    return variant if variant.is_cast else _parsed(f"{variant.name}+cast")


def _without_file(terms: list[str]) -> str:
    """The last term ends a sensor's path. That may hold a + itself, so the longest that is a file counts."""
    paths = ["+".join(terms[start:]).strip() for start in range(len(terms))]
    start = next((start for start, path in enumerate(paths) if Path(path).expanduser().is_file()), 0)
    return "+".join([*terms[:start], spelled_out(read_sensor(paths[start]))])


@lru_cache(maxsize=1024)
def _parsed(name: str) -> Variant:
    terms = [sensor_named(term) or term for term in map(str.strip, name.lower().split("+"))]
    rules: list[Any] = []
    fields: dict[str, Any] = {"max_range": math.inf, "step": 0.0}
    given = set()
    for term in terms:
        for field, value in fields_of(term, name).items():
            if field == "rule":
                rules.append(value)
            elif field in ("max_range", "step"):  # The stricter limit holds.
                fields[field] = (min if field == "max_range" else max)(fields[field], value)
            elif field in given and field != "cast":
                raise BeamsimError(f"Variant '{name[:80]}' sets its {field} twice. Keep one.")
            else:
                fields[field] = value
                given.add(field)
    is_cast, sensor = bool(given & _CASTING_TERMS), fields.get("sensor")
    if "pitch" in given and not (sensor or is_cast):
        raise BeamsimError(
            f"Variant '{name}' has no sensor to tilt. Name one, as in 'vlp16+pitch-2', or add +cast to tilt the "
            "source's own."
        )
    if "seed" in given and not given & {"dead", "dropout", "noise"}:
        raise BeamsimError(
            f"Variant '{name}' leaves nothing to chance. Add dead2, drop10 or noise2, or remove the seed."
        )
    if sensor:
        fields |= _limits(sensor, fields["step"], fields["max_range"], is_cast)
    if is_cast:
        fields.pop("cast", None)
        place = {term: fields.pop(term) for term in ("height", "forward", "left", "yaw") if term in given}
        fields |= {"is_cast": True, "mount": Mount(**place, pitch=fields.get("pitch", 0.0))}
    canonical = "+".join(terms)
    variant = Variant(canonical, _label(canonical), _title(terms), tuple(rules), **fields)
    if is_cast and sensor:  # What no source could mend is refused at once.
        variant.channels()
        variant.cast_sensor(None, sensor.width)
    return variant


def _limits(sensor: Sensor, step: float, max_range: float, is_cast: bool) -> dict[str, float]:
    """The step and range that hold, given those that the name's other terms ask for."""
    if sensor.pattern and step:
        raise BeamsimError(
            f"The {sensor.title} fires at no fixed step. To thin it, use a term such as drop50."
        )
    if sensor.selection == "beams" and not is_cast:
        return {}
    # A cast sensor can be set to fire faster, as real ones can.
    step = (step or sensor.step) if is_cast else max(step, sensor.step)
    return {"step": step, "max_range": min(max_range, float(sensor.max_range))}


def _label(name: str) -> str:
    short = _TITLED.sub(r"\1", name)
    if short == name and len(name) <= _MAX_LABEL:
        return name
    return f"{short[: _MAX_LABEL - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _title(terms: list[str]) -> str:
    """A sensor's file brings a step of its own, so there may be two. Only the one that holds is shown."""
    steps = [term for term in terms if re.fullmatch(rf"step{SIZE}", term)]
    holding = max(steps, key=lambda term: float(term.removeprefix("step")), default=None)
    shown = []
    for term in terms:
        if term in steps:
            if term == holding:
                shown.append(f"step{float(term.removeprefix('step')):.4g}")
            continue
        short = _TITLED.sub(r"\1", term)
        shown.append(short if len(short) <= _MAX_TITLED_TERM else f"{short[: _MAX_TITLED_TERM - 3]}...")
    return "+".join(dict.fromkeys(shown))
