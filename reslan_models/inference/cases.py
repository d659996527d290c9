"""Frames under each variant, read ahead on threads so that a network never waits for a decoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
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
    frames: Selection, variants: Sequence[str], read: Callable[[Frame, str], T], label: str | None
) -> Iterator[Iterator[T]]:
    """`read` of each frame, at the source's resolution, under each variant. `label` asks for a progress bar."""

    def read_frame(index: int) -> list[T]:
        frame = frames.shards[index].at_source()
        return [read(frame, variant) for variant in variants]

    with (
        in_order(read_frame, frames.indices, thread_count()) as results,
        tqdm(results, label, len(frames), leave=False, unit="frame", disable=None if label else True) as bar,
    ):
        yield chain.from_iterable(bar)


@contextmanager
def naming_case(completer: Completer, frame: Frame, variant: str) -> Iterator[None]:
    try:
        yield
    except BeamsimError as error:
        raise BeamsimError(f"{completer.name} on {frame.id}, {variant}: {error}") from error
