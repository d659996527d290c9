"""What a variant's name means in one set of shards. Any selection can be read, but a cast variant must be built."""

import shlex
from functools import lru_cache
from pathlib import Path

from ..channels.lasers import LaserTable
from ..frames.record import DEMO_FOLDER
from ..plumbing.errors import BeamsimError
from ..variants import Variant, as_simulated, parse_variant
from .manifest import Manifest


def find_variant(manifest: Manifest, folder: Path, name: str, method: str) -> Variant:
    """A name that was built keeps its meaning. A cast sensor is found whatever the order of its terms."""
    built = manifest.settings.variants
    variant = parse_variant(name, built)
    if variant.name in built:
        return variant
    tables = tuple(manifest.lasers.values())
    simulated = _simulated(variant, method, tables) if variant.sensor else variant
    if not simulated.is_cast:
        return simulated
    for other in manifest.settings.cast_variants.values():
        if _terms(other) == _terms(simulated.name):
            return parse_variant(other)
    if denser := tuple(lasers for lasers in tables if not _simulated(variant, method, (lasers,)).is_cast):
        return _simulated(variant, method, denser)  # Their frames can still give it.
    raise BeamsimError(
        f"{folder} lacks '{simulated.label}', which is cast from the recordings and so must be built. "
        f"Run: {build_command(manifest, folder, simulated.name)}"
    )


def build_command(manifest: Manifest, folder: Path, *more_variants: str, fuse: bool = False) -> str:
    """The command that builds these shards again, with more variants or with fused targets."""
    settings = manifest.settings
    words = ["--demo" if _is_demo(source, folder) else source for source in manifest.sources]
    words += ["--out", str(folder), "--variants", ",".join([*settings.variants, *more_variants])]
    if settings.method != "laser":
        words += ["--method", settings.method]
    if settings.image_size:
        words += ["--image-size", "x".join(map(str, settings.image_size))]
    if not settings.images:
        words.append("--no-images")
    if settings.fuse or fuse:
        words.append("--fuse")
    for split in manifest.splits:
        words += ["--split", split]
    for name, value in (manifest.source_options or {}).items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        words += [f"--{name.replace('_', '-')}", text]
    command = shlex.join(["beamsim", "build", *words, "--overwrite"])
    if manifest.source_options is None:
        command += (
            "  # and any --split, --depth-unit, --intrinsics, --lasers, --lidar or --camera that it had"
        )
    return command


def source_folders(manifest: Manifest, folder: Path) -> list[Path]:
    """What the shards were built from. The demo's drives move with them."""
    return [folder / DEMO_FOLDER if _is_demo(source, folder) else Path(source) for source in manifest.sources]


def _is_demo(source: str, folder: Path) -> bool:
    return Path(source).name == DEMO_FOLDER and (folder / DEMO_FOLDER).is_dir()


@lru_cache(maxsize=256)
def _simulated(variant: Variant, method: str, tables: tuple[LaserTable, ...]) -> Variant:
    return as_simulated(variant, method, tables)


def _terms(name: str) -> set[str]:
    return set(name.split("+")) - {"cast"}
