"""Writing into the variants' unfinished folders. A file there is whole, so a second run can pass it over."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..plumbing.files import PARTIAL_NAME, opened, partial_name, publish, write_behind
from ..variants import Variant

_MAX_COPY = 16 << 30  # A large dataset's tables are over a gigabyte.


class Tree:
    """A variant's unfinished folder, with what an earlier run left in it."""

    def __init__(self, variant: Variant, folder: Path) -> None:
        self.variant, self.folder = variant, folder
        self.findings: dict[str, Any] = {}  # What the work adds to its record.
        self.earlier = set()
        for parent, _, names in os.walk(folder):
            for name in names:
                if PARTIAL_NAME.fullmatch(name):
                    Path(parent, name).unlink()
                else:
                    self.earlier.add(Path(parent, name).relative_to(folder).as_posix())


class Writer:
    """Files that get their names together, in `finish`: the disk flushes many in little more than the time of one."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = trees
        self._folders: set[str] = set()
        # Each file's partial path, its final one, and whether to flush it.
        self._pending: list[tuple[str, str, bool]] = []

    def lacking(self, name: str) -> list[Tree]:
        return [tree for tree in self.trees if name not in tree.earlier]

    def write(self, tree: Tree, name: str, *parts: Any) -> str:
        return self.write_parts(tree, name, parts)

    def write_parts(self, tree: Tree, name: str, parts: Iterable[Any]) -> str:
        partial, path = self._paths(tree, name)
        with open(partial, "wb") as file:
            self._pending.append((partial, path, True))
            file.writelines(parts)
            file.flush()
            write_behind(file.fileno())
        return partial

    def link(self, tree: Tree, name: str, source: str | Path) -> None:
        """A hard link, which takes no room and outlives its source; else a copy."""
        partial, path = self._paths(tree, name)
        try:
            os.link(source, partial)
        except OSError:
            self.copy(tree, name, source)
        else:
            self._pending.append((partial, path, False))

    def copy(self, tree: Tree, name: str, source: str | Path) -> None:
        self.write_parts(tree, name, _blocks(source))

    def share(self, name: str, content: Any) -> None:
        """Write a file that is the same in every tree once, and link the others to it."""
        if trees := self.lacking(name):
            written = self.write(trees[0], name, content)
            for tree in trees[1:]:
                self.link(tree, name, written)

    def finish(self) -> None:
        """In the order of writing, so that a frame's last file vouches for its others."""
        for partial, path, is_new in self._pending:
            (publish if is_new else os.replace)(partial, path)

    def discard(self) -> None:
        for partial, _, _ in self._pending:
            os.unlink(partial)

    def _paths(self, tree: Tree, name: str) -> tuple[str, str]:
        folder, _, file = (path := f"{tree.folder}/{name}").rpartition("/")
        if folder not in self._folders:
            os.makedirs(folder, exist_ok=True)
            self._folders.add(folder)
        return f"{folder}/{partial_name(file)}", path


def _blocks(source: str | Path) -> Iterator[bytes]:
    with opened(source, _MAX_COPY) as file:
        while block := file.read(1 << 20):
            yield block
