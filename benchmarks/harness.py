"""Timing. Rivals take turns and are charged CPU time, so that a busy machine slows all alike, and little."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

BEAMSIM = Path(sys.executable).with_name("beamsim")
CORES = sorted(os.sched_getaffinity(0))


@contextmanager
def on_cores(count):
    """Threads and processes that start inside are held to `count` cores too."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def per_item(items, *rivals, rounds=7, before=lambda: None, clock=time.process_time):
    """Each rival's median seconds for one item, after a round to warm up. `before` runs untimed for each."""
    times = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, seconds in zip(rivals, times, strict=True):
            before()
            started = clock()
            for item in items if rival else ():
                rival(item)
            seconds.append((clock() - started) / len(items))
    return [rival and statistics.median(seconds[1:]) for rival, seconds in zip(rivals, times, strict=True)]


def per_frame(frames, out, *rivals, rounds=5, clock=time.process_time):
    """Each rival's seconds for one of the `frames` that a call handles. A call gets `out`, a new folder."""
    times = per_item([out], *rivals, rounds=rounds, before=lambda: emptied(out), clock=clock)
    return [seconds and seconds / frames for seconds in times]


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()  # So that no rival waits for the files of the one before.
    return folder


def start(*command, **variables):
    # As in any install, modules load from their bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment)


def finish(running):
    if running.wait():
        raise SystemExit(f"{' '.join(running.args)} failed.")


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command_seconds(*command, **variables):
    """The CPU time of a whole process on one core."""
    before = children_seconds()
    finish(start(*command, **variables))
    return children_seconds() - before


def elapsed_on_two_cores(*command):
    with on_cores(2):
        started = time.perf_counter()
        finish(start(*command))
        return time.perf_counter() - started


def seconds_and_megabytes(*command):
    """CPU time and peak memory of a process and its workers on two cores. Pages that they share count once."""
    with on_cores(2):
        before, running, peak = children_seconds(), start(*command), 0
    while running.poll() is None:
        with suppress(OSError, IndexError):  # One of them has just ended.
            children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
            maps = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (running.pid, *children)]
            peak = max(peak, sum(int(text.split("\nPss:")[1].split()[0]) for text in maps))
        time.sleep(0.1)
    finish(running)
    return children_seconds() - before, peak / 1024


def copy_files(inputs, outputs, out):
    """Read the files `inputs`, and write the bytes `outputs`, each flushed as crash safety takes."""

    def write(index):
        with (out / str(index)).open("wb", buffering=0) as file:
            file.write(outputs[index])
            os.fsync(file.fileno())

    with ThreadPoolExecutor(16) as pool:
        written = pool.map(write, range(len(outputs)))
        for path in inputs:
            path.read_bytes()
        list(written)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]
