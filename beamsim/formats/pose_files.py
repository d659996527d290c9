"""Text files with a pose on each line: a matrix as in KITTI's, or a time and a quaternion as in TUM's."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.camera import Matrix
from ..geometry.trajectory import pose_from_quaternion
from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike
from .text import read_text
from .timestamps import seconds_of

_COUNTS = (8, 12, 13, 16, 17)
_FORMS = "Give a 3x4 or 4x4 matrix on each line, alone or after a frame number or time, or `time x y z qx qy qz qw`."
_COMMENT = re.compile(r"(^\s*#|#\s).*")  # Not a spreadsheet's #N/A.
_NUMBER = re.compile(r"(?<!\S)[-+.]*(?:\d|nan\b|inf)", re.IGNORECASE)
# A table's own names for TUM's columns, such as `tx` or `p_RS_R_x`, and `qw` or `orientation.w`.
_COLUMN_NAMES = (
    r"t|\S*(time|stamp)\S*",
    *(rf"(?!q|\S*orientation)(t_?|p\S*|trans\S*)?{axis}" for axis in "xyz"),
    *(rf"(q|\S*orientation|rot)\S*{axis}" for axis in "xyzw"),
)
_MAX_FRAME_NUMBER = 1e8  # A larger whole number is a time.


class PoseFile(NamedTuple):
    poses: Matrix  # (N, 4, 4), from the moving frame to the world.
    times: NDArray[np.float64] | None  # Seconds.
    numbers: NDArray[np.int64] | None  # Of the frames that have a pose.


def read_pose_file(path: PathLike) -> PoseFile:
    table, line_numbers = _table(path)

    def require(is_good: Any, cause: str) -> None:
        if not is_good.all():
            raise BeamsimError(f"{path}: line {line_numbers[is_good.argmin()]} {cause}. {_FORMS}")

    require((abs(table) < 1e20).all(axis=1), "has a number that is not finite")
    if table.shape[1] == 8:
        xyzw = table[:, 4:]
        require(abs(np.linalg.norm(xyzw, axis=1) - 1) < 0.02, "doesn't end in a unit quaternion")
        return PoseFile(pose_from_quaternion(xyzw, table[:, 1:4]), seconds_of(table[:, 0]), None)
    has_lead = table.shape[1] % 4
    matrices = table[:, has_lead:].reshape(len(table), -1, 4)
    poses = np.tile(np.eye(4), (len(table), 1, 1))
    poses[:, :3] = matrices[:, :3]
    rotations = poses[:, :3, :3]
    is_orthonormal = abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2)) < 0.02
    require(is_orthonormal & (np.linalg.det(rotations) > 0), "holds no rotation")
    require((abs(matrices[:, 3:] - [0, 0, 0, 1]) < 1e-3).all(axis=(1, 2)), "doesn't end in 0 0 0 1")
    if not has_lead:
        return PoseFile(poses, None, None)
    lead = table[:, 0]
    if (lead == np.rint(lead)).all() and 0 <= lead.min() <= lead.max() < _MAX_FRAME_NUMBER:
        return PoseFile(poses, None, lead.astype(np.int64))
    return PoseFile(poses, seconds_of(lead), None)


def _table(path: PathLike) -> tuple[NDArray[np.float64], list[int]]:
    """The file's numbers, and each row's line number. Titles and column names may stand above them."""
    lines = re.sub('[,;"]', " ", read_text(path)).splitlines()
    are_rows = (len(_NUMBER.findall(_COMMENT.sub("", line))) > 2 for line in lines)
    first = next((index for index, is_row in enumerate(are_rows) if is_row), len(lines))
    rows = {
        number: row
        for number, line in enumerate(lines[first:], first + 1)
        if (row := _COMMENT.sub("", line).strip())
    }
    if not rows:
        raise BeamsimError(f"{path}: the file holds no poses. {_FORMS}")
    count = len(rows[first + 1].split())
    named = _named_columns("\n".join(lines[:first]).rstrip().rpartition("\n")[2], count)
    if count not in _COUNTS and not named:
        raise BeamsimError(f"{path}: line {first + 1} has {count} values. {_FORMS}")
    try:
        table = np.loadtxt(list(rows.values()), ndmin=2)
    except ValueError:
        number = next((number for number, row in rows.items() if not _has_numbers(row, count)), first + 1)
        raise BeamsimError(
            f"{path}: line {number} is not {count} numbers. Correct it, or remove it if it was cut short."
        ) from None
    return (table[:, named] if named else table), list(rows)


def _named_columns(heading: str, count: int) -> list[int]:
    """Where TUM's eight columns are, if the heading names each column and those among them."""
    names = re.sub(r"#|\[.*?\]|\(.*?\)", " ", heading.lower()).split()
    matches = [
        [i for i, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in _COLUMN_NAMES
    ]
    return [found[0] for found in matches] if len(names) == count and all(matches) else []


def _has_numbers(row: str, count: int) -> bool:
    try:
        return len(list(map(float, row.split()))) == count
    except ValueError:
        return False
