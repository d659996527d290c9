"""Claiming an output. Every command does it here, so that no two ever write to one place."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import BeamsimError, OutputConflictError, option
from .files import PARTIAL_NAME, PathLike, remove_partial


def check_can_be_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise BeamsimError(f"{path} is a file. Choose a folder for {option('out')}.")


@contextmanager
def claim_folder(path: PathLike, is_ours: Callable[[Path], bool] = lambda folder: True) -> Iterator[Path]:
    """Make the folder and be its only writer. Half-written files that a killed run left in it are removed.

    A folder that already holds something is refused unless `is_ours` says that it is this command's.
    """
    folder = Path(path).expanduser()
    check_can_be_folder(folder)
    with _locked(folder, folder / ".beamsim-lock"):
        if (names := visible_names(folder)) and not is_ours(folder):
            raise BeamsimError(
                f"{folder} holds other files, such as {names[0]}. Choose an empty or new {option('out')}."
            )
        remove_partials(folder)
        yield folder


@contextmanager
def claim_file(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """Be the only writer of a file, which may exist only if `overwrite`. Its folder is made."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise BeamsimError(f"{file} is a folder. Name a file.")
    with _locked(file, file.with_name(f".beamsim-lock-{file.name}")):
        if file.exists() and not overwrite:
            raise OutputConflictError(f"{file} exists.")
        remove_partials(file.parent, of=file.name)
        yield file


def visible_names(folder: Path) -> list[str]:
    """Without hidden files, and what a freshly mounted disk holds."""
    return sorted(name for name in os.listdir(folder) if not name.startswith(".") and name != "lost+found")


def remove_partials(folder: PathLike, of: str | None = None) -> None:
    """The half-written files directly in a claimed `folder`, or only those that were to be named `of`."""
    for name in os.listdir(folder):
        if (match := PARTIAL_NAME.fullmatch(name)) and of in (None, match["name"]):
            remove_partial(Path(folder, name))


@contextmanager
def _locked(output: Path, lock: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends. Folders that were made for nothing go again."""
    import filelock

    made = [folder for folder in lock.parents if not folder.exists()]
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(lock, timeout=0):
            try:
                yield
            finally:
                # While it is held, so that a rival can only lock a new file. Windows removes it on release.
                with suppress(OSError):
                    lock.unlink()
    except filelock.Timeout:
        raise BeamsimError(
            f"Another beamsim is writing to {output}. Wait for it, or choose another {option('out')}."
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise BeamsimError(
            f"{output}: {error.strerror}. What is finished is kept: make room, and run the same command again."
        ) from error
    finally:
        with suppress(OSError):  # One that isn't empty ends the loop.
            for folder in made:
                folder.rmdir()
