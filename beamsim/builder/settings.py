"""A build's settings, and its variants as they fall on the sensors that the sources have."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..channels.lasers import HDL64E, LaserTable
from ..channels.paper import PAPER_BINS
from ..geometry.pixels import Size, check_size
from ..plumbing.errors import BeamsimError, option
from ..recordings.options import SourceOptions
from ..shards.manifest import Settings
from ..sweeps.labelling import check_method
from ..variants import as_simulated, parse_variant
from ..variants.simulating import renaming_remarks


def build_settings(
    variants: str | Sequence[str] | None,
    method: str,
    image_size: Size | None,
    images: bool,
    fuse: bool,
    options: SourceOptions,
) -> Settings:
    check_method(method)
    if fuse:
        _require_registration(option("fuse", True))
    if image_size:
        check_size(image_size, "image size")
    names = [variants] if isinstance(variants, str) else variants or ()
    return Settings(
        tuple(dict.fromkeys(parse_variant(name).name for name in names)),
        method,
        (int(image_size[0]), int(image_size[1])) if image_size else None,
        bool(images),
        options.units_per_metre,
        tuple(np.ravel(options.calibration.intrinsics).tolist()) if options.calibration else None,  # type: ignore[arg-type]
        options.lasers.key if options.lasers else None,
        bool(fuse),
    )


def with_cast_sensors(
    settings: Settings, sensors: list[LaserTable], earlier: tuple[str, ...] = ()
) -> tuple[Settings, list[str]]:
    """Each sensor goes by the name that it is simulated under, unless the shards have it among the `earlier` names.

    Also gives a remark on each whose name changes.
    """
    asked = [parse_variant(name) for name in settings.variants]
    simulated = [
        variant if variant.name in earlier else as_simulated(variant, settings.method, sensors)
        for variant in asked
    ]
    settings = replace(settings, variants=tuple(dict.fromkeys(variant.name for variant in simulated)))
    if settings.cast_variants:
        _require_registration("Casting")
    return settings, renaming_remarks(asked, simulated)


def _require_registration(purpose: str) -> None:
    if not find_spec("small_gicp"):
        raise BeamsimError(f"{purpose} needs small_gicp. Run: pip install small-gicp")


def recorded_options(source_options: dict[str, Any], options: SourceOptions) -> dict[str, Any]:
    """What the user stated about the sources, as JSON that holds from any working folder."""
    recorded: dict[str, Any] = {}
    for name, value in source_options.items():
        if name in ("intrinsics", "lasers") and isinstance(value, str | os.PathLike):
            path = Path(value).expanduser()
            recorded[name] = str(path.absolute() if path.is_file() else value)
        elif name == "intrinsics" and value is not None:
            recorded[name] = np.ravel(value).astype(float).tolist()
        elif name == "lasers" and options.lasers:
            recorded[name] = options.lasers.name
        elif value is not None:
            recorded[name] = str(value) if name != "columns" else int(value)
    return recorded


def with_default_variants(
    settings: Settings, sensors: list[LaserTable], earlier: tuple[str, ...] = ()
) -> Settings:
    """Unless any are named: the paper's five, in proportion for as many lasers as nine frames in ten have.

    `sensors` has each frame's, so that a stray scan can't set the variants of a whole dataset. Shards that were
    built with the defaults of any of them, the `earlier` variants, keep those.
    """
    if settings.variants:
        return settings
    totals = sorted(map(len, [PAPER_BINS] if settings.method == "paper" else sensors or [HDL64E]))
    if earlier in map(_default_variants, set(totals)):
        return replace(settings, variants=earlier)
    return replace(settings, variants=_default_variants(totals[len(totals) // 10]))


def _default_variants(total: int) -> tuple[str, ...]:
    shares = (("sparse", 1), ("sparse", 1 / 2), ("sparse", 1 / 4), ("fov", 3 / 4), ("fov", 1 / 2))
    return tuple(dict.fromkeys(f"{kind}{max(int(total * share), 2)}" for kind, share in shares))


def unfit_sensors(settings: Settings, sensors: list[LaserTable]) -> dict[LaserTable, str]:
    """The sensors that can't give the variants, each with the cause. At least one must be able to."""
    causes: dict[LaserTable, str] = {}
    for lasers in sensors:
        try:
            variant_definitions(settings, [lasers])
        except BeamsimError as error:
            if len(causes) == len(sensors) - 1:
                raise
            causes[lasers] = f"recorded with {len(lasers)} lasers. {error}"
    return causes


def variant_definitions(settings: Settings, sensors: list[LaserTable]) -> dict[str, Any]:
    """Each variant's channels on each sensor, and its range. Refuses one that a sensor can't give."""
    variants = {name: parse_variant(name) for name in settings.variants}
    for variant in variants.values():
        for lasers in sensors:
            variant.check_in_view(settings.method, lasers)
    return {name: variant.definition(settings.method, sensors) for name, variant in variants.items()}
