"""Frames under each variant, read ahead on threads so that a network never waits for a decoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import call
from typing import TypeVar

from tqdm import tqdm

from beamsim import BeamsimError, Frame, in_order, worker_count

from ..data import Selection
from .completers import Completer

T = TypeVar("T")


def thread_count() -> int:
    return min(worker_count(), 8)  # Each holds whole frames, and eight outrun a GPU.


@contextmanager
def read_ahead(
    frames: Selection,
    variants: Sequence[str],
    read: Callable[[Frame, str], T],
    parts: Sequence[str],
    label: str | None,
) -> Iterator[Iterator[T]]:
    """`read` of each frame, at the source's resolution, under each variant. `label` asks for a progress bar.

    `parts` name what `read` uses of a frame besides its returns, so that each is decoded once.
    """

    def decoded(index: int) -> Frame:
        frame = frames.shards[index].at_source()
        for part in ("returns", *parts):
            getattr(frame, part)
        return frame

    with (
        in_order(decoded, frames.indices, thread_count()) as ready,
        tqdm(ready, label, len(frames), leave=False, unit="frame", disable=None if label else True) as bar,
        in_order(
            call, (partial(read, frame, name) for frame in bar for name in variants), thread_count()
        ) as cases,
    ):
        yield cases


@contextmanager
def naming_case(completer: Completer, frame: Frame, variant: str) -> Iterator[None]:
    try:
        yield
    except BeamsimError as error:
        raise BeamsimError(f"{completer.name} on {frame.id}, {variant}: {error}") from error
