"""The user's choice of a LiDAR or a camera, which may be meant for only some of the sources."""

from collections.abc import Collection
from dataclasses import dataclass

from ..plumbing.errors import BeamsimError, option


@dataclass
class Choice:
    keyword: str
    wanted: str | None = None
    is_met: bool = False  # Whether any recording so far has what is wanted.
    first_miss: tuple[str, list[str]] | None = None  # A recording that hasn't, and what it has instead.

    def matches(self, names: Collection[str]) -> list[str]:
        """The name or topic that is wanted, else those that hold it. Letter case is ignored."""
        if not self.wanted:
            return []
        wanted = self.wanted.lower()
        exact = [name for name in names if name.lower().strip("/") == wanted.strip("/")]
        return exact or [name for name in names if wanted in name.lower()]

    def among(self, names: Collection[str], where: object) -> list[str]:
        """Those of a recording's that match. If none does it keeps them all, and `remarks` tells of it."""
        if found := self.matches(names):
            self.is_met = True
        elif self.wanted and not self.first_miss:
            self.first_miss = str(where), list(names)
        return found or list(names)

    def remarks(self) -> list[str]:
        """For when every recording has been seen. A choice that none of them met is a slip, and is refused."""
        if not self.first_miss:
            return []
        (where, names), stated = self.first_miss, option(self.keyword, self.wanted)
        if self.is_met:
            return [f"{stated} was ignored for the recordings that have none of that name, such as {where}."]
        remedy = (
            f"Choose from {', '.join(names)}."
            if names
            else "It has none to choose from, so leave that option out."
        )
        raise BeamsimError(f"{where}: {stated} matches nothing in this recording. {remedy}")
