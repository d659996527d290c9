"""What each term of a variant's name means, and the values that it may take."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..plumbing.errors import BeamsimError
from .channel_sets import fov_channels, sparse_channels
from .protocols import PROTOCOLS
from .sensors import (
    Sensor,
    built_in_sensors,
    checked_angles,
    evenly,
    similar_sensors,
)

_FORMS = (
    "sparse16, fov32, fov17-48, ch20.24.30-35, range20, none, a sensor "
    "(such as vlp16, hdl32e, os1-64, at128, avia, beams-2_0_2, or its file), pitch-2, step0.4, hfov90, dead2, "
    "drop10, seed1, completionformer16, pseudolidar4, cast, height0.6, forward2, left-0.5, yaw90 or noise2, "
    "and join them with +"
)
_MAX_OFFSET = 30  # Metres. Farther from the source, little of what a sensor would see was recorded.
SIZE = r"[0-9]{1,9}(?:\.[0-9]{1,12})?"
_ANGLE = rf"-?{SIZE}"
_SPAN = r"[0-9]{1,6}(?:-[0-9]{1,6})?"


def fields_of(term: str, name: str) -> dict[str, Any]:
    """The fields of `Variant` that one term sets."""
    if term == "none":
        return {"max_range": 0.0}
    if term == "cast":
        return {"cast": True}
    if sensor := built_in_sensors().get(term):
        return {"sensor": sensor}
    if term in PROTOCOLS:
        return {"protocol": PROTOCOLS[term]}
    if match := re.fullmatch(r"(sparse|fov)([0-9]{1,6})", term):
        choose = sparse_channels if match[1] == "sparse" else fov_channels
        return {"rule": partial(_counted, term, choose, int(match[2]))}
    if match := re.fullmatch(rf"fov({_SPAN})|ch({_SPAN}(?:\.{_SPAN})*)", term):
        ends = [part.split("-") for part in (match[1] or match[2]).split(".")]
        return {"rule": partial(_listed, term, [(int(end[0]), int(end[-1])) for end in ends])}
    if match := re.fullmatch(rf"(?:([a-z0-9_-]+)\.)?beams({_ANGLE}(?:_{_ANGLE})*)", term):
        return {"sensor": Sensor(match[1] or "own sensor", checked_angles(map(float, match[2].split("_"))))}
    if match := re.fullmatch(rf"beams({_ANGLE})to({_ANGLE})x([0-9]{{1,4}})", term):
        angles = evenly(float(match[1]), float(match[2]), int(match[3]))
        return {"sensor": Sensor("own sensor", checked_angles(angles))}
    if match := re.fullmatch(rf"hfov(?:({SIZE})|({_ANGLE})to({_ANGLE}))", term):
        low, high = (-float(match[1]) / 2, float(match[1]) / 2) if match[1] else map(float, match.group(2, 3))
        _require(0 < high - low <= 360 and abs(low) <= 360, term, "up to 360 degrees, the lower edge first")
        return {"window": (low, high)}
    if match := re.fullmatch(r"(dead|seed)([0-9]{1,9})", term):
        return {match[1]: int(match[2])}
    if match := re.fullmatch(rf"(range|step|drop|pitch|height|forward|left|yaw|noise)({_ANGLE})", term):
        return _amount(term, match[1], float(match[2]))
    if term.startswith(("completionformer", "pseudolidar")):
        raise BeamsimError(f"Unknown variant '{name}'. The protocols are {', '.join(PROTOCOLS)}.")
    similar = similar_sensors(term)
    hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
    raise BeamsimError(f"Unknown variant '{name[:80]}'.{hint} Use forms such as {_FORMS}.")


def _amount(term: str, kind: str, value: float) -> dict[str, Any]:
    if kind == "range":
        _require(value > 0, term, "more than 0 metres, or 'none' for no depth")
        return {"max_range": value}
    if kind == "step":
        _require(0.02 <= value <= 90, term, "0.02 to 90 degrees")
        return {"step": value}
    if kind == "drop":
        # A value below 1 is more often a share, such as 0.3, than a percentage.
        _require(value == 0 or 1 <= value < 100, term, "a percentage from 1 to 99, such as drop30")
        return {"dropout": value / 100}
    if kind == "height":
        _require(
            0 < value <= _MAX_OFFSET, term, f"metres above the road, more than 0 and up to {_MAX_OFFSET}"
        )
        return {"height": value}
    if kind in ("forward", "left"):
        _require(
            abs(value) <= _MAX_OFFSET, term, f"-{_MAX_OFFSET} to {_MAX_OFFSET} metres from the source's LiDAR"
        )
        return {kind: value}
    if kind == "yaw":
        _require(abs(value) <= 360, term, "-360 to 360 degrees")
        return {"yaw": value}
    if kind == "noise":
        # A value below 0.1 is more often in metres, such as 0.02.
        _require(value == 0 or 0.1 <= value <= 100, term, "0.1 to 100 centimetres, such as noise2")
        return {"noise": value / 100}
    _require(abs(value) <= 90, term, "-90 to 90 degrees")
    return {"pitch": value}


def _require(holds: bool, term: str, allowed: str) -> None:
    if not holds:
        raise BeamsimError(f"Variant '{term}' is out of range. Use {allowed}.")


def _counted(term: str, choose: Callable[[int, int], list[int]], count: int, total: int) -> list[int]:
    if not 1 <= count <= total:
        raise BeamsimError(f"Variant '{term}' asks for {count} channels. Use a count from 1 to {total}.")
    return choose(count, total)


def _listed(term: str, spans: list[tuple[int, int]], total: int) -> list[int]:
    _require(
        all(low <= high < total for low, high in spans), term, f"channels 0 to {total - 1}, the lower first"
    )
    return [channel for low, high in spans for channel in range(low, high + 1)]
