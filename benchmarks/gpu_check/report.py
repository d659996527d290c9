"""Running steps within a time limit, and reporting their output without saying whose machine this is."""

import getpass
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[2]
MOST_LINES = 80  # of a step's output; the cause of a failure comes last


class Step(NamedTuple):
    heading: str
    command: list[str]
    seconds: float  # after which it is stopped


def write_report(steps: list[Step], out: Path, total_seconds: float) -> bool:
    """Run every step, whatever became of those before it, and return whether all passed."""
    deadline, failed = time.monotonic() + total_seconds, []
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            print(text, flush=True)
            print(text, file=file, flush=True)

        say("# beamsim's GPU check")
        for step in steps:
            say(f"\n## {step.heading}\n")
            started = time.monotonic()
            output, failure = run(step.command, min(step.seconds, deadline - started))
            for line in anonymous(output).splitlines()[-MOST_LINES:]:
                say(f"    {line}")
            verdict = f"FAILED: {failure}" if failure else "Passed"
            say(f"\n{verdict} ({time.monotonic() - started:.0f} s).")
            if failure:
                failed.append(step.heading)
        say(f"\n## Summary\n\n{len(steps) - len(failed)} of {len(steps)} steps passed.")
        for heading in failed:
            say(f"FAILED: {heading}")
    return not failed


def run(command: list[str], seconds: float) -> tuple[str, str | None]:
    """A command's output, and why it failed. A fault on a GPU spoils its whole process, so each has its own."""
    if seconds <= 0:
        return "", "no time was left to run it"
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            cwd=REPOSITORY,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
            failure = f"it ended with status {status}" if status else None
        except subprocess.TimeoutExpired:
            failure = "it ran out of time"
        finally:
            # Its loaders and compilers too, which would disturb the timings after it.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return log.read().decode(errors="replace"), failure


def anonymous(text: str) -> str:
    """Without the user's name, the host's name, or any folder outside the repository and its packages."""
    text = text.replace(f"{REPOSITORY}/", "")
    if Path.home() != Path("/"):
        text = text.replace(str(Path.home()), "/home")  # It may hold spaces, which end a path below.
    text = re.sub(r"""[^\s"']*/site-packages/""", "", text)
    text = re.sub(r"""(?<![\w.])(-[A-Za-z])?/(?:[^\s"'/]+/)+""", r"\1.../", text)  # also gcc's -I/folder/
    names = {socket.gethostname().partition(".")[0]: "<host>"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names[getpass.getuser()] = "<user>"
    for name in sorted(filter(None, names), key=len, reverse=True):
        with_any_domain = rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])(?:\.[a-z][\w-]*)*"
        text = re.sub(with_any_domain, names[name], text, flags=re.IGNORECASE)
    return text
