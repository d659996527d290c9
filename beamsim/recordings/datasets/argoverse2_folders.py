"""Where an Argoverse 2 log keeps its sweeps and images."""

import re
from pathlib import Path

from ...frames.record import safe_name
from ..folders import IMAGE_SUFFIXES, Folder, subset_of

_IN_LOG = re.compile(r"(?P<log>.*?)(/(?P<rest>sensors/lidar|sensors/cameras/[^/]+|calibration|map))?")


def place_in_log(folder: Folder) -> tuple[Path, str]:
    """The log that the folder would be of, and its place there."""
    match = _IN_LOG.fullmatch(folder.path.as_posix())
    return (Path(match["log"]), match["rest"] or "") if match else (folder.path, "")


def sweeps_and_images(log: Path, named: list[Folder]) -> tuple[dict[float, str], dict[str, dict[float, str]]]:
    """Paths by time, the images' for each camera. Of a kind that was not named, those that the log has."""
    lidars = [folder for folder in named if folder.name == "lidar"]
    cameras = [folder for folder in named if folder.name != "lidar"]
    lidars = lidars or [Folder.at(path) for path in log.glob("sensors/lidar/")]
    cameras = cameras or [Folder.at(path) for path in sorted(log.glob("sensors/cameras/*/"))]
    sweeps: dict[float, str] = {}
    images: dict[str, dict[float, str]] = {}
    for folder in lidars:
        sweeps = by_time(folder, (".feather",)) | sweeps
    for folder in cameras:
        if found := by_time(folder, IMAGE_SUFFIXES):
            images[safe_name(folder.name)] = found | images.get(safe_name(folder.name), {})
    return sweeps, images


def by_time(folder: Folder, suffixes: tuple[str, ...]) -> dict[float, str]:
    """Paths by the time in their names, in seconds."""
    files = folder.by_stem(suffixes).items()
    return {int(stem) / 1e9: path for stem, path in files if stem.isascii() and stem.isdigit()}


def subset_of_log(log: Path, source: Path) -> str | None:
    if log.parent.name in ("train", "val") or log.parent.parts[-2:] in (
        ("sensor", "test"),
        ("lidar", "test"),
    ):
        return log.parent.name
    return subset_of(log, source)
