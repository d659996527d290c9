"""Makers' beam tables: ROS Velodyne YAML, Ouster metadata JSON, Hesai's and RoboSense's CSV, or a list."""

import json
import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..plumbing.errors import BeamsimError, naming
from ..plumbing.files import PathLike, read_bytes

SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".csv")

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_CELL = re.compile(r"[^\s,;|\"'\[\]°]+")
# Neither takes in what a spreadsheet leaves in place of a number, which must not pass for a line to skip.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
_HEADING = re.compile(r"(?!(nan|inf|infinity|n/?a|null|none)$)[^\W\d].*", re.IGNORECASE)
_CHECKSUM = re.compile(r"[0-9a-f]{64}")  # Hesai ends some files with one.
_ELEVATION = re.compile(r"elev|vert|altitude|pitch")


class BeamFile(NamedTuple):
    angles: tuple[float, ...]  # Degrees above the horizon, in the file's order.
    step: float = 0.0  # Degrees between a beam's firings, if the file tells.
    table: dict[str, Any] | None = None  # The fields of a `LaserTable`, if `calibrate` wrote the file.


def read_beam_file(path: PathLike) -> BeamFile:
    path = Path(path).expanduser()
    data = read_bytes(path, 1 << 20)
    with naming(path):
        return _parsed(data, path.suffix.lower())


@lru_cache(maxsize=16)  # By content, so that an edited file is never stale.
def _parsed(data: bytes, suffix: str) -> BeamFile:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BeamsimError("the file is not UTF-8 text. Give a beam table, saved as UTF-8.") from None
    if suffix in (".txt", ".csv") and not text.lstrip().startswith("{"):
        return BeamFile(_in_degrees(_tabulated(text)))
    document = _yaml(text) if suffix in (".yaml", ".yml") else _json(text)
    if isinstance(document, list):
        return BeamFile(_in_degrees(_numbers(document, "the list")))
    if not isinstance(document, dict):
        raise _not_a_table("it has neither keys nor a list")
    if "elevations" in document:
        _numbers(document.get("heights"), "'heights'")
        if not isinstance(document.get("lowest_in_view", 0), int):
            raise _not_a_table("'lowest_in_view' must be a channel")
        return BeamFile(_numbers(document["elevations"], "'elevations'"), table=document)
    return _velodyne(document) if "lasers" in document else _ouster(document)


def _not_a_table(cause: str) -> BeamsimError:
    return BeamsimError(
        f"this is not a beam table ({cause}). Give ROS Velodyne YAML, Ouster metadata JSON, "
        "Hesai's or RoboSense's angle file, or a list of degrees."
    )


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _not_a_table(f"no valid JSON, at line {getattr(error, 'lineno', 1)}") from error


def _yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise _not_a_table(f"no valid YAML, at line {mark.line + 1 if mark else 1}") from error


def _numbers(values: Any, where: str) -> tuple[float, ...]:
    if not isinstance(values, list):
        raise _not_a_table(f"no {where}")
    try:
        return tuple(map(float, values))
    except (ValueError, TypeError, OverflowError):
        raise _not_a_table(f"{where} must hold a number for each beam") from None


def _velodyne(document: dict[str, Any]) -> BeamFile:
    lasers = document["lasers"]
    if not isinstance(lasers, list) or not all(isinstance(laser, dict) for laser in lasers):
        raise _not_a_table("'lasers' must list each laser with its 'vert_correction'")
    radians = _numbers([laser.get("vert_correction") for laser in lasers], "'vert_correction'")
    if str(stated := document.get("num_lasers", len(lasers))) != str(len(lasers)):
        raise _not_a_table(f"{len(lasers)} lasers, but num_lasers is {stated}")
    if any(abs(angle) > math.pi / 2 for angle in radians):
        raise _not_a_table("vert_correction must be in radians")
    return BeamFile(tuple(map(math.degrees, radians)))


def _ouster(document: dict[str, Any]) -> BeamFile:
    # Newer firmware groups the same keys under headings.
    fields = dict(document)
    for heading in ("sensor_info", "config_params", "beam_intrinsics", "data_format", "lidar_data_format"):
        if isinstance(document.get(heading), dict):
            fields |= document[heading]
    angles = _numbers(fields.get("beam_altitude_angles"), "'beam_altitude_angles'")
    # A first-generation unit with fewer lasers still lists 64: the others as zeros, or before firmware 1.13
    # as angles. Its product line ends in the places that it fills in each four, counted from the lowest.
    if angles.count(0) > 1:
        angles = tuple(angle for angle in angles if angle)
    elif len(angles) == 64 and (line := re.search(r"-(?:16|32)-A([0-3]+)$", str(fields.get("prod_line")))):
        angles = tuple(angle for row, angle in enumerate(angles) if str(3 - row % 4) in line[1])
    columns = re.match(r"[1-9][0-9]{0,5}", str(fields.get("columns_per_frame") or fields.get("lidar_mode")))
    return BeamFile(angles, 360 / int(columns[0]) if columns else 0.0)


def _tabulated(text: str) -> tuple[float, ...]:
    """The elevations in one row, one column or a table. Headings, blank lines and # comments are passed over."""
    if re.search(r"^LaserNum\W+[0-9]+\W+BlockNum", text, re.MULTILINE | re.IGNORECASE):
        raise BeamsimError(
            "this is Hesai's channel configuration, which says when lasers fire and holds no angles. "
            "Give the unit's angle correction file."
        )
    lines = [_COMMENT.sub("", line) for line in text.replace("\N{MINUS SIGN}", "-").splitlines()]
    rows: list[list[float]] = []
    for number, line in enumerate(_elevation_column(lines), 1):
        cells = _CELL.findall(line)
        if words := [cell for cell in cells if not _NUMBER.fullmatch(cell)]:
            if rows or len(words) < len(cells) or not _HEADING.fullmatch(cells[0]):
                raise BeamsimError(
                    f"line {number}: {words[0][:20]!r} is no angle. Write degrees like -1.5, and put any "
                    "remarks after a #."
                )
            if re.search(r"\brad(ians?)?\b", line.lower().replace("_", " ")):
                raise BeamsimError(f"line {number} says radians. Convert the angles to degrees.")
        elif cells:
            rows.append(list(map(float, cells)))
            if re.search(r"[0-9],[0-9]", line) and re.search(r"[0-9]\"?(;|\s|,\")\s*\"?-?[0-9]", line):
                raise BeamsimError(
                    f"line {number} has decimal commas. Write degrees with a point, like -1.5."
                )
            if len(cells) != len(rows[0]):
                raise _uneven_line(number)
    if len(rows) <= 1:
        return tuple(angle for row in rows for angle in row)
    # RoboSense's files have no heading: elevation, then azimuth. Whole numbers may be indices, or decimals split.
    has_heading = _HEADING.fullmatch("".join(lines).lstrip("\"' \t"))
    if len(rows[0]) > 2 or (len(rows[0]) == 2 and (has_heading or all(row[0].is_integer() for row in rows))):
        raise BeamsimError(
            "it has several columns, so it is a table, or decimal commas split its numbers. Head the "
            "column of angles 'Elevation', and write degrees as -1.5."
        )
    return tuple(row[0] for row in rows)


def _elevation_column(lines: list[str]) -> list[str]:
    """Each line's cell under a table's heading such as 'Elevation'; the lines themselves if there is none."""
    start = next((at for at, line in enumerate(lines) if _ELEVATION.search(line.lower())), 0)
    heading = lines[start].lower() if lines else ""
    separator = next((mark for mark in ",;\t|" if mark in heading), ",")
    titles = heading.split(separator)
    named = [column for column, title in enumerate(titles) if _ELEVATION.search(title)]
    if len(named) != 1 or len(titles) == 1:
        return lines
    column = [""] * start
    for number, line in enumerate(lines[start:], start + 1):
        cells = line.split(separator)
        if not _CELL.search(line) or _CHECKSUM.match(line):
            column.append("")
        elif len(cells) != len(titles) or not _CELL.search(cells[named[0]]) or "," in cells[named[0]]:
            raise _uneven_line(number)
        else:
            column.append(cells[named[0]])
    return column


def _uneven_line(number: int) -> BeamsimError:
    return BeamsimError(
        f"line {number} has a missing value, or decimal commas. Give every line the same number of values, "
        "and write degrees like -1.5."
    )


def _in_degrees(angles: tuple[float, ...]) -> tuple[float, ...]:
    if len(angles) >= 8 and all(abs(angle) < 1 for angle in angles):
        raise BeamsimError(
            f"{len(angles)} beams within a degree of the horizon look like radians. Convert them to degrees."
        )
    return angles
