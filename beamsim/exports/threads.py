"""Working on frames side by side. Codecs, kernels and the disk all release the GIL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..cores import Progress

_WAITING_THREADS = 12


class Run(NamedTuple):
    """The options that leave an export's contents alone."""

    workers: int
    overwrite: bool
    progress: Progress | None


class Cores:
    """Lets many threads wait for the disk at once, which takes it little longer than one, while few compute."""

    def __init__(self, count: int) -> None:
        self.threads, self.busy = count + _WAITING_THREADS, threading.Semaphore(count)

    @contextmanager
    def idle(self) -> Iterator[None]:
        self.busy.release()
        try:
            yield
        finally:
            self.busy.acquire()
