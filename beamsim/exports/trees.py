"""One folder for each variant. It is filled under a hidden name, so that no loader meets half a dataset."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..plumbing.errors import BeamsimError
from ..plumbing.outputs import claim_folder
from ..plumbing.pool import Batches, Progress, count_frame, in_order
from ..plumbing.wording import counted
from ..variants import Variant
from .publishing import finish_replacing, is_whole, mend_folder, publish_folder, read_record
from .record import fingerprint, is_done, unobserved_shares
from .writing import Tree, Writer

Finish = Callable[[list[Tree], dict[str, str]], list[str]]  # Given the skipped frames, it gives remarks.
_BATCH = 32
_UNFINISHED = re.compile(r"\.unfinished-[0-9a-f]{16}-(?P<label>.+)")


class Run(NamedTuple):
    """The options that leave an export's contents alone."""

    workers: int
    overwrite: bool
    progress: Progress | None


class Job(NamedTuple):
    frame: str | None  # Its id; None for files that only go along with the frames.
    write: Callable[[Writer], None]


@dataclass(frozen=True)
class Outcome:
    paths: list[Path]
    kept: list[Path]  # Those that an earlier run had finished.
    frames: int
    skipped: dict[str, str]
    remarks: list[str]
    # By the label of each cast variant: the share of its rays, from 0 to 1, that went where the source never looked.
    unobserved: dict[str, float]


def write_trees(
    out: Path,
    records: dict[Variant, dict[str, Any]],
    jobs: Sequence[Job],
    run: Run,
    finish: Finish | None = None,
) -> Outcome:
    """Run the jobs and `finish` for each variant that `out` lacks, and then give its folder its name."""
    paths = {variant: out / variant.label for variant in records}
    with claim_folder(out):
        whole, incomplete, remarks = {}, set(), []
        for variant, path in paths.items():
            finish_replacing(path)
            if os.path.lexists(path) and is_done(
                path, earlier := read_record(path), records[variant], run.overwrite
            ):
                assert earlier
                if is_whole(path, earlier):
                    whole[variant] = earlier
                elif "files" in earlier:
                    incomplete.add(variant)
        trees = _unfinished_trees(out, records, [variant for variant in records if variant not in whole])
        result = _run(jobs, trees, run) if trees else next(iter(whole.values()))
        if trees and finish:
            remarks += finish(trees, result["skipped"])
        written = dict(whole)
        for tree in trees:
            path = paths[tree.variant]
            record = records[tree.variant] | {name: result[name] for name in ("frames", "skipped")}
            record |= tree.findings
            written[tree.variant] = record
            if tree.variant in incomplete:
                mend_folder(tree.folder, path, record)
                remarks.append(f"Wrote the files that were missing from {path} again.")
            elif others := publish_folder(tree.folder, path, record):
                remarks.append(
                    f"Kept {counted(others, 'file')} in {path} that beamsim didn't write. "
                    "Make again any that were made from the earlier export."
                )
    kept = [paths[variant] for variant in whole]
    unobserved = unobserved_shares({variant: written[variant] for variant in records})
    return Outcome(list(paths.values()), kept, result["frames"], result["skipped"], remarks, unobserved)


def _unfinished_trees(out: Path, records: dict[Variant, dict[str, Any]], wanted: list[Variant]) -> list[Tree]:
    """With what an earlier run left of the same export. What it left of another is removed."""
    folders = {
        variant: out
        / f".unfinished-{fingerprint(records[variant]['fingerprint'], variant.name)}-{variant.label}"
        for variant in wanted
    }
    labels = {variant.label for variant in records}
    for path in out.iterdir():
        if (
            (match := _UNFINISHED.fullmatch(path.name))
            and match["label"] in labels
            and path not in folders.values()
        ):
            shutil.rmtree(path)
    return [Tree(variant, folder) for variant, folder in folders.items()]


def _run(jobs: Sequence[Job], trees: list[Tree], run: Run) -> dict[str, Any]:
    def warm_up() -> None:
        writer = Writer(trees)
        with suppress(BeamsimError):
            frames[0].write(writer)
        writer.discard()

    frames = [job for job in jobs if job.frame]
    batches = [jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH)]
    counting = Batches(total := len(frames), run.progress, warm_up)
    with in_order(partial(_write_batch, trees=trees), batches, run.workers, counting) as results:
        skipped = {frame: cause for causes in results for frame, cause in causes.items()}
    if len(skipped) == total:
        for tree in trees:
            shutil.rmtree(tree.folder, ignore_errors=True)
        raise BeamsimError(f"No frame could be exported. {next(iter(skipped.values()))}")
    return {"frames": total - len(skipped), "skipped": skipped}


def _write_batch(jobs: Sequence[Job], trees: list[Tree]) -> dict[str, str]:
    """The cause for each frame that was skipped."""
    writer, skipped = Writer(trees), {}
    for job in jobs:
        if job.frame is None:
            job.write(writer)
            continue
        count_frame()
        try:
            job.write(writer)
        except BeamsimError as error:
            skipped[job.frame] = str(error)
    writer.finish()
    return skipped
