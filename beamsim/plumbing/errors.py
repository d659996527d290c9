"""The exceptions that bad input raises, and how their messages name an option."""

from collections.abc import Iterator
from contextlib import contextmanager

_on_command_line = False


class BeamsimError(ValueError):
    """Raised for bad input. The message names the file, the cause and the remedy, and commands print it as it is."""


class OutputConflictError(BeamsimError):
    """An output holds earlier work. A caller that can't overwrite it gives `cause` a remedy of its own."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Choose another {option('out')}, or replace it with {option('overwrite', True)}."
        )
        self.cause = cause


class UnscorableError(BeamsimError):
    """A prediction has no depth where there is a target."""


def option(name: str, value: object = None) -> str:
    """An option as the user would type it: `--depth-unit mm` in a command, and `depth_unit='mm'` in Python."""
    if not _on_command_line:
        return f"`{name}`" if value is None else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    return f"--{flag}" if value is None or value is True else f"--{flag} {value}"


@contextmanager
def options_as_flags() -> Iterator[None]:
    """For the length of a command, in every thread and fork that it starts."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


@contextmanager
def naming(path: object, once: bool = False) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents. `once` spares those that have it."""
    try:
        yield
    except BeamsimError as error:
        if once and str(error).startswith(f"{path}:"):
            raise
        kind = UnscorableError if isinstance(error, UnscorableError) else BeamsimError
        raise kind(f"{path}: {error}") from error


def damaged(path: object, cause: object) -> BeamsimError:
    """Only for a file that is broken. An intact one in a form that we don't read needs another remedy."""
    return BeamsimError(f"{path}: {cause}. Restore the file from its archive.")
