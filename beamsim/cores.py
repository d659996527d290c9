"""Working on frames side by side: how many workers to start, and how they report their progress."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .errors import BeamsimError

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], object]  # Frames done, and their total.


class _Unlocked(cached_property[R]):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


# In Python 3.11, `cached_property` has one lock for all instances, so threads would decode one frame at a time.
if TYPE_CHECKING or sys.version_info >= (3, 12):
    cached = cached_property
else:
    cached = _Unlocked


def worker_count(asked: int | None = None) -> int:
    """By default the cores that this process may run on, which under a job scheduler are fewer than the machine's."""
    if asked is not None and asked < 1:
        raise BeamsimError(f"workers must be at least 1, not {asked}.")
    return asked or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )


def keep_freed_memory() -> None:
    """Stop glibc from handing each frame's memory back to the system, which would double a scan's time.

    It keeps up to twice the largest block that it has seen freed, if that was under 32 MiB (see mallopt(3)).
    """
    np.empty(30 << 20, np.uint8)


@contextmanager
def in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[Iterator[R]]:
    """Like `map`, but only a few items run ahead, so that memory doesn't grow with their number."""
    keep_freed_memory()
    pool = ThreadPoolExecutor(threads)

    def results() -> Iterator[R]:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
