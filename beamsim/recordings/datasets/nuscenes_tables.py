"""The JSON tables of nuScenes' schema."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...frames.record import safe_name
from ...geometry.camera import Matrix
from ...geometry.pixels import Size
from ...geometry.trajectory import pose_from_quaternion
from ...plumbing.errors import BeamsimError, naming
from ..folders import Folder

_LYFT_FILE = re.compile(r"host-\w+_(lidar|cam)\d+_\d+\.\w+")


class Capture(NamedTuple):
    """One sensor's file of a sample."""

    filename: str  # As the tables state it.
    path: str | None  # None if it isn't there.
    mount: str  # The token of its calibration,
    moment: str  # and that of the vehicle's pose.
    size: Size | None


@contextmanager
def reading_tables(tables: Path) -> Iterator[None]:
    """Names the folder if a row lacks a field, or a token leads nowhere."""
    try:
        yield
    except BeamsimError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BeamsimError(f"{tables}: not whole nuScenes tables ({error!r}). Unpack them again.") from error


def is_lidar(sensor: str) -> bool:
    return sensor.startswith("LIDAR")


def key_frames(tables: Path) -> dict[str, dict[str, Capture]]:
    """The LiDARs' and cameras' captures, by sample and sensor."""
    names = {row["token"]: safe_name(row["channel"]) for row in read_rows(tables, "sensor")}
    sensors = {row["token"]: names[row["sensor_token"]] for row in read_rows(tables, "calibrated_sensor")}
    listing = cache(partial(_listing, tables))
    captures: dict[str, dict[str, Capture]] = defaultdict(dict)
    for row in read_rows(tables, "sample_data"):
        if row["is_key_frame"] and (sensor := sensors[row["calibrated_sensor_token"]]).startswith(
            ("LIDAR", "CAM")
        ):
            within, _, name = row["filename"].rpartition("/")
            folder, present = listing(within)
            captures[row["sample_token"]][sensor] = Capture(
                row["filename"],
                f"{folder}/{name}" if name in present else None,
                row["calibrated_sensor_token"],
                row["ego_pose_token"],
                (int(row["width"]), int(row["height"])) if row.get("width") else None,
            )
    return captures


def _listing(tables: Path, within: str) -> tuple[str, set[str]]:
    """The folder that the tables call `within`, and its files. Lyft's archives have train_lidar for `lidar`."""
    if Path(within).anchor or ".." in Path(within).parts:  # An export would write there.
        raise BeamsimError(
            f"{tables}/sample_data.json: the folder {within!r} lies outside the dataset. Correct it."
        )
    subset = tables.name.removesuffix("_data")
    for folder in (tables.parent / f"{subset}_{within}", tables.parent / within, tables / within):
        if folder.is_dir():
            return folder.as_posix(), set(Folder.at(folder).files)
    return "", set()


def read_transforms(tables: Path, name: str, tokens: set[str]) -> dict[str, Matrix]:
    """Of the rows with these tokens. Their quaternions are w, x, y, z."""
    rows = {
        row["token"]: row["rotation"] + row["translation"]
        for row in read_rows(tables, name)
        if row["token"] in tokens
    }
    values = np.array(list(rows.values()), float).reshape(len(rows), 7)
    with naming(tables / f"{name}.json"):
        return dict(zip(rows, pose_from_quaternion(values[:, [1, 2, 3, 0]], values[:, 4:]), strict=True))


def read_rows(tables: Path, name: str) -> Iterator[dict[str, Any]]:
    import ijson  # The full set's tables are gigabytes, so they are streamed.

    path = tables / f"{name}.json"
    try:
        with path.open("rb") as file:
            yield from ijson.items(file, "item", use_float=True)
    except (OSError, ijson.JSONError) as error:
        raise BeamsimError(
            f"{path}: {str(error).splitlines()[0]}. Unpack the nuScenes tables again."
        ) from error


def is_sensor_folder(folder: Folder) -> bool:
    return folder.name.startswith(("lidar_", "cam_", "radar_")) and folder.path.parent.name in (
        "samples",
        "sweeps",
    )


def tables_of(folder: Folder) -> list[Path]:
    """The folders of tables that this one is, or whose files it holds."""
    if "sample_data.json" in folder.files:
        return [folder.path]
    if is_sensor_folder(folder):
        return [path.parent for path in sorted(folder.path.parents[1].glob("*/sample_data.json"))]
    if folder.files and _LYFT_FILE.fullmatch(folder.files[0]):
        root, subset = folder.path.parent, folder.name.rpartition("_")[0]  # train_lidar goes with train_data.
        found = [*root.glob("sample_data.json"), *sorted(root.glob("*/sample_data.json"))]
        return [path.parent for path in found if path.parent.name.startswith(subset)]
    return []
