"""Running batches of frames on this machine's cores.

A frame takes about a millisecond, too little for threads to share the GIL well. So workers are forked where
that is safe, and are threads elsewhere. Spawning would cost each a second, and need a `__main__` guard.
"""

import mmap
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import (
    FIRST_EXCEPTION,
    BrokenExecutor,
    CancelledError,
    Executor,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .cores import Progress, keep_freed_memory
from .errors import BeamsimError

R = TypeVar("R")
OnFrame = Callable[[], object]
Batch = Callable[
    [OnFrame], R
]  # Calls its argument before each frame, which counts it or else stops the batch.

_FRAMES_WORTH_FORKING = 200
_worker = threading.local()


def run_batches(
    batches: Sequence[Batch[R]],
    frames: int,
    workers: int,
    progress: Progress | None,
    rehearse: Callable[[], object],
) -> list[R]:
    """Each batch's result, in order. `rehearse` runs before a fork, so that forks share the kernels that it loads."""
    keep_freed_memory()
    # Each batch's count of frames, and last a flag to stop, in memory that a fork shares.
    board = np.frombuffer(mmap.mmap(-1, 8 * (len(batches) + 1)), np.int64)
    workers = min(workers, len(batches)) or 1
    pool: Executor
    if workers > 1 and frames >= _FRAMES_WORTH_FORKING and _can_fork():
        rehearse()
        pool = ProcessPoolExecutor(
            workers, multiprocessing.get_context("fork"), _start_fork, (batches, board)
        )
    else:
        pool = ThreadPoolExecutor(workers, initializer=_start, initargs=(batches, board))
    try:
        futures = [pool.submit(_run, index) for index in range(len(batches))]
        waiting = set(futures)
        while waiting:
            finished, waiting = wait(waiting, 0.1, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            if progress:
                progress(int(board.sum()), frames)
        return [future.result() for future in futures]
    except BrokenExecutor as error:
        raise BeamsimError(
            "A worker was killed, perhaps for lack of memory. Run the same command again, with fewer --workers."
        ) from error
    finally:
        board[-1] = 1
        pool.shutdown(cancel_futures=True)


def _can_fork() -> bool:
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not multiprocessing.current_process().daemon
    )


def _start(batches: Sequence[Batch[Any]], board: NDArray[np.int64]) -> None:
    _worker.batches, _worker.board = batches, board


def _start_fork(batches: Sequence[Batch[Any]], board: NDArray[np.int64]) -> None:
    _start(batches, board)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and raises the flag.
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)  # Its threads were not forked.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """An orphan would hold the folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _run(index: int) -> Any:
    def on_frame() -> None:
        if _worker.board[-1]:
            raise CancelledError
        _worker.board[index] += 1

    return _worker.batches[index](on_frame)
