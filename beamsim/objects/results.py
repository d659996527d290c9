"""The returns on labelled objects, as text, CSV or Markdown."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..plumbing.errors import BeamsimError
from ..plumbing.files import PathLike, write_file
from ..plumbing.wording import counted
from ..scoring.results import claim_report
from ..scoring.tables import Table, csv_text, markdown_text
from ..variants import parse_variant
from ..variants.names import variant_titles
from ..variants.simulating import find_simulated


class Returns(NamedTuple):
    """What one variant gives of one object."""

    inside: int  # The returns in its box.
    unobserved: int  # The cast rays that point at its box, and went where the source never looked.
    is_outside_field: (
        bool  # Whether it lies outside the sensor's horizontal field of view, or beyond its range.
    )


class LabelledObject(NamedTuple):
    """One object in one frame."""

    frame: str
    category: str
    distance: float  # Metres along the ground, from the source's LiDAR to its centre.
    recorded: int  # The source's own returns in its box.
    returns: dict[str, Returns]  # By variant.


class Misses(NamedTuple):
    """For one variant and one span of distance."""

    objects: int  # Those that count.
    missed: int  # Of them, those with too few returns.
    outside_field: int  # Of the missed, those that the sensor doesn't face or reach.
    uncertain: int  # Of the missed, those that its unobserved rays might have given enough.
    left_out: int  # Those that don't count, because the source itself has too few returns on them.

    @property
    def share(self) -> float:
        return self.missed / self.objects if self.objects else math.nan


@dataclass(frozen=True)
class ObjectReturns:
    """What `count_object_returns` found. Printed, it is a table of the share of objects that each variant misses.

    An object counts once for each frame that it is labelled in, and every variant is judged on the same objects.

    >>> import tempfile, beamsim
    >>> demo = beamsim.write_demo(tempfile.mkdtemp(), drives=1, frames=1)
    >>> counts = beamsim.count_object_returns(demo, "sparse4")
    >>> counts.share("sparse4", far=20), counts.share("sparse4", near=40)
    (0.0, 1.0)
    """

    objects: list[LabelledObject]
    variants: list[str]  # As they were simulated: with `+cast`, if selection couldn't give one.
    distances: list[float]  # Metres, between the table's columns.
    min_returns: int
    synthetic: bool  # Whether any frame is.
    skipped: dict[str, str]  # The cause for each frame that couldn't be read.

    def misses(self, variant: str, near: float = 0.0, far: float = math.inf) -> Misses:
        """The counts among the objects from `near` to under `far` metres away."""
        name = self._simulated_name(variant)
        within = [each for each in self.objects if near <= each.distance < far]
        returns = [each.returns[name] for each in within if each.recorded >= self.min_returns]
        missed = [each for each in returns if each.inside < self.min_returns]
        outside = sum(each.is_outside_field for each in missed)
        uncertain = sum(
            each.inside + each.unobserved >= self.min_returns and not each.is_outside_field for each in missed
        )
        return Misses(len(returns), len(missed), outside, uncertain, len(within) - len(returns))

    def share(self, variant: str, near: float = 0.0, far: float = math.inf) -> float:
        """From 0 to 1: the objects with under `min_returns` returns. NaN if there is no object at that distance."""
        return self.misses(variant, near, far).share

    def __str__(self) -> str:
        heading, *notes = self._remarks()
        return "\n\n".join([heading, self._table().as_text(), "\n".join(notes)])

    def to_markdown(self) -> str:
        heading, *notes = map(markdown_text, self._remarks())
        return "\n\n".join([heading, self._table().as_markdown(), *notes]) + "\n"

    def to_csv(self) -> str:
        """A row for each variant and span of distance. The first of each variant's is for all distances."""
        return csv_text(
            [
                {"variant": variant, "near": near, "far": far if far < math.inf else None}
                | (misses := self.misses(variant, near, far))._asdict()
                | {"share": misses.share if misses.objects else None}
                | {"min_returns": self.min_returns, "synthetic": self.synthetic}
                for variant in self.variants
                for near, far in dict.fromkeys([(0.0, math.inf), *self.spans])
            ]
        )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write CSV or Markdown (.md), as the name ends."""
        with self.claim_files([path], overwrite) as write:
            write(self)

    @staticmethod
    @contextmanager
    def claim_files(
        paths: Sequence[PathLike], overwrite: bool = False
    ) -> Iterator[Callable[["ObjectReturns"], None]]:
        """Hold these files through a long count, so that none is refused after it. Gives what writes them."""

        def write(counts: ObjectReturns) -> None:
            for file in files:
                write_file(file, counts.to_csv() if file.suffix.lower() == ".csv" else counts.to_markdown())

        with ExitStack() as claims:
            named = dict.fromkeys(map(Path, paths))
            files = [claims.enter_context(claim_report(path, overwrite, (".csv", ".md"))) for path in named]
            yield write

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The metres at which each column begins and ends."""
        return list(pairwise([0.0, *self.distances, math.inf]))

    def _simulated_name(self, variant: str) -> str:
        if not (name := find_simulated(variant, self.variants)):
            raise BeamsimError(
                f"The variant {variant!r} wasn't counted. Choose among {', '.join(self.variants)}."
            )
        return name

    def _table(self) -> Table:
        spans = map(_span_name, self.spans)
        rows = [["variant", "simulated by", *spans, "all", "outside field", "uncertain"]]
        for name, title in variant_titles(self.variants).items():
            counts = [*(self.misses(name, *span) for span in self.spans), whole := self.misses(name)]
            shares = [
                f"{each.share:.0%} ({each.missed:,}/{each.objects:,})" if each.objects else "-"
                for each in counts
            ]
            way = "casting" if parse_variant(name).is_cast else "selection"
            rows.append([title, way, *shares, f"{whole.outside_field:,}", f"{whole.uncertain:,}"])
        return Table(f"Objects with under {counted(self.min_returns, 'return')}, by distance", rows)

    def _remarks(self) -> list[str]:
        frames = counted(len({each.frame for each in self.objects}), "frame")
        remarks = [f"{counted(len(self.objects), 'labelled object')} in {frames}"]
        if self.synthetic:
            remarks[0] += " (with SYNTHETIC data)"
        left_out = [
            f"{count:,} at {_span_name(span)}"
            for span in self.spans
            if (count := self.misses(self.variants[0], *span).left_out)
        ]
        if left_out:
            remarks.append(
                f"Left out, because the recording itself has under {counted(self.min_returns, 'return')} on them: "
                f"{', '.join(left_out)}."
            )
        remarks += [
            "Outside field: the missed objects that the sensor doesn't face or reach.",
            "Uncertain: the missed objects at which it fires enough rays that the recording can't answer.",
        ]
        if any(each.sensor and not each.is_cast for each in map(parse_variant, self.variants)):
            remarks.append(
                "Selection moves each beam to the nearest real laser, which can decide whether a far object is hit. "
                "To compare sensors, add +cast to each."
            )
        if self.skipped:
            remarks.append(f"Skipped {counted(len(self.skipped), 'frame')}. {min(self.skipped.values())}")
        return remarks


def _span_name(span: tuple[float, float]) -> str:
    near, far = span
    return f"{near:g}-{far:g} m" if far < math.inf else f"{near:g} m or more"
