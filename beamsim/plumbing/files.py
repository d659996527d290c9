"""Reading files within a limit, and writing them so that they appear whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

from .errors import BeamsimError

PathLike = str | os.PathLike[str]

PARTIAL_NAME = re.compile(r"\.partial-[0-9a-f]{8}-(?P<name>.+)")


def as_paths(paths: PathLike | Sequence[PathLike] | None) -> list[Path]:
    """None, one path or several, as a list."""
    return [
        Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths or ())
    ]


def read_bytes(path: PathLike, limit: int) -> bytes:
    with opened(path, limit) as file:
        return file.readall()


@contextmanager
def opened(path: PathLike, limit: int) -> Iterator[FileIO]:
    """A user's file of at most `limit` bytes, to read."""
    try:
        with FileIO(path) as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise BeamsimError(
                    f"{path}: the file is larger than the limit of {limit >> 20} MiB. Check that it is the right file."
                )
            yield file
    except OSError as error:
        raise BeamsimError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def write_file(path: PathLike, content: Any) -> None:
    """Save bytes, or text as UTF-8, whole or not at all."""
    with atomic_path(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path` to write to; it becomes `path` if the block succeeds."""
    with partial_beside(Path(path)) as partial:
        yield partial
        publish(partial, path)


@contextmanager
def partial_beside(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which is removed afterwards unless it was published."""
    partial = path.with_name(partial_name(path.name))
    try:
        yield partial
    finally:
        remove_partial(partial)


def remove_partial(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def partial_name(name: str) -> str:
    return f".partial-{os.urandom(4).hex()}-{name}"


def write_behind(descriptor: int, start: int = 0) -> None:
    """Set the disk going on what was written from `start` on, so that `publish` has little to wait for."""
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, start, 0, os.POSIX_FADV_DONTNEED)


def publish(partial: PathLike, path: PathLike) -> None:
    with FileIO(partial, "r+") as file:
        os.fsync(file.fileno())  # Else a power cut could leave the name without the bytes.
    os.replace(partial, path)


def stamp(path: PathLike) -> tuple[int, int] | None:
    """A file's size and modification time, which tell that it changed."""
    try:
        status = os.stat(path)
    except OSError:
        return None  # Reading it will say why.
    return status.st_size, status.st_mtime_ns
