"""One folder for each variant. It is filled under a hidden name, so that no loader meets half a dataset."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..cores import Progress, in_order
from ..errors import BeamsimError
from ..files import PARTIAL_NAME, atomic_path, exclusive, read_bytes
from ..identity import EXPORT_RECORD
from ..variants import Variant
from .record import fingerprint, is_done
from .threads import Cores, Run

_SCRATCH = re.compile(r"\.(unfinished|replaced)-[0-9a-f]{16}-(?P<label>.+)")


class Tree:
    """A variant's unfinished folder. A file in it is whole, so a second run can pass it over."""

    def __init__(self, variant: Variant, folder: Path, cores: Cores) -> None:
        self.variant, self.folder, self._cores = variant, folder, cores
        self._made: set[str] = set()
        self._earlier = set()
        for parent, _, names in os.walk(folder):
            for name in names:
                if PARTIAL_NAME.fullmatch(name):
                    Path(parent, name).unlink()
                else:
                    self._earlier.add(Path(parent, name).relative_to(folder).as_posix())

    def lacks(self, name: str) -> bool:
        return name not in self._earlier

    def write(self, name: str, *parts: Any) -> None:
        with self._cores.idle(), atomic_path(self._path(name)) as partial, partial.open("wb") as file:
            file.writelines(parts)

    def link(self, name: str, source: Path) -> None:
        """A hard link, which takes no room and outlives its source; else a copy."""
        try:
            os.link(source.resolve(), self._path(name))
        except OSError:
            self.copy(name, source)

    def copy(self, name: str, source: Path) -> None:
        self.write(name, read_bytes(source, 1 << 30))

    def _path(self, name: str) -> Path:
        path, parent = self.folder / name, name.rpartition("/")[0]
        if parent not in self._made:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._made.add(parent)
        return path


class Job(NamedTuple):
    frame: str | None  # Its id; None for files that only go along with the frames.
    write: Callable[[Sequence[Tree]], None]


@dataclass(frozen=True)
class Outcome:
    paths: list[Path]
    kept: list[Path]  # Those that an earlier run had finished.
    frames: int
    skipped: dict[str, str]


def share(trees: Sequence[Tree], name: str, content: Any) -> None:
    """Write a file that is the same in every tree once, and link the others to it."""
    if lacking := [tree for tree in trees if tree.lacks(name)]:
        lacking[0].write(name, content)
        for tree in lacking[1:]:
            tree.link(name, lacking[0].folder / name)


def write_trees(
    out: Path,
    records: dict[Variant, dict[str, Any]],
    jobs: Sequence[Job],
    run: Run,
) -> Outcome:
    """Run the jobs for each variant that `out` lacks, and then give its folder its name."""
    with exclusive(out):
        done = {}
        for variant, record in records.items():
            path = out / variant.label
            if os.path.lexists(path) and is_done(path, earlier := _read_record(path), record, run.overwrite):
                done[variant] = earlier or {}
        folders = {
            variant: out / f".unfinished-{fingerprint(record['fingerprint'], variant.name)}-{variant.label}"
            for variant, record in records.items()
            if variant not in done
        }
        labels = {variant.label for variant in records}
        for path in out.iterdir():
            if (
                (match := _SCRATCH.fullmatch(path.name))
                and match["label"] in labels
                and path not in folders.values()
            ):
                shutil.rmtree(path)
        cores = Cores(run.workers)
        trees = [Tree(variant, folder, cores) for variant, folder in folders.items()]
        result = _run(jobs, trees, cores, run.progress) if trees else next(iter(done.values()))
        for tree in trees:
            record = records[tree.variant] | {name: result[name] for name in ("frames", "skipped")}
            _publish(tree, out / tree.variant.label, record)
    paths = {variant: out / variant.label for variant in records}
    return Outcome(
        list(paths.values()), [paths[variant] for variant in done], result["frames"], result["skipped"]
    )


def _run(jobs: Sequence[Job], trees: list[Tree], cores: Cores, progress: Progress | None) -> dict[str, Any]:
    def attempt(job: Job) -> str | None:
        try:
            with cores.busy:
                job.write(trees)
        except BeamsimError as error:
            if job.frame is None:
                raise
            return str(error)
        return None

    total, done, skipped = sum(job.frame is not None for job in jobs), 0, {}
    with in_order(attempt, jobs, cores.threads) as causes:
        for job, cause in zip(jobs, causes, strict=True):
            if job.frame and cause:
                skipped[job.frame] = cause
            done += job.frame is not None
            if progress:
                progress(done, total)
    if len(skipped) == total:
        for tree in trees:
            shutil.rmtree(tree.folder, ignore_errors=True)
        raise BeamsimError(f"No frame could be exported. {next(iter(skipped.values()))}")
    return {"frames": total - len(skipped), "skipped": skipped}


def _publish(tree: Tree, path: Path, record: dict[str, Any]) -> None:
    tree.write(EXPORT_RECORD, json.dumps(record, indent=1).encode() + b"\n")
    # Only now does an earlier export go, and by a rename, so that it is never seen half deleted.
    replaced = path.with_name(f".replaced-{secrets.token_hex(8)}-{path.name}")
    if path.exists():
        path.rename(replaced)
    tree.folder.rename(path)
    if replaced.exists():
        shutil.rmtree(replaced)


def _read_record(folder: Path) -> dict[str, Any] | None:
    with suppress(ValueError):
        record = json.loads(read_bytes(folder / EXPORT_RECORD, 1 << 30))
        if isinstance(record, dict) and {"frames", "skipped"} <= record.keys() and not folder.is_symlink():
            return record
    return None
