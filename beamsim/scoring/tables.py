"""Scores as tables, and tables as text, Markdown or LaTeX."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..variants.names import variant_titles
from .metrics import METRIC_HEADINGS, format_metric
from .score import Intervals, Score

NAME_COLUMNS = 2  # The model and the variant. Figures follow.
WITH_INTERVALS = ("rmse", "mae")  # JSON and CSV have every metric's.
BY_DISTANCE = ("rmse", "delta1")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "\n": " ", "\r": " "}
    | {"[": "{[}", "*": "{*}"}  # At a row's start, either would be read as part of the \\ before it.
)
_LATEX_HEADINGS = {
    METRIC_HEADINGS["delta1"]: r"$\delta<1.25$ \%",
    METRIC_HEADINGS["delta2"]: r"$\delta<1.25^2$ \%",
    METRIC_HEADINGS["delta3"]: r"$\delta<1.25^3$ \%",
}


class Table(NamedTuple):
    caption: str
    rows: list[list[str]]  # The first holds the headings.

    def as_text(self) -> str:
        return "\n".join(
            [*self.caption.splitlines(), *("  ".join(row).rstrip() for row in _padded(self.rows))]
        )

    def as_markdown(self) -> str:
        headings, *rows = _padded([[markdown_text(cell) for cell in row] for row in self.rows])
        rule = [
            "-" * len(cell) if place < NAME_COLUMNS else "-" * (len(cell) - 1) + ":"
            for place, cell in enumerate(headings)
        ]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
        return "\n\n".join([*map(markdown_text, self.caption.splitlines()), table])

    def as_latex(self, remarks: Sequence[str]) -> str:
        """For the packages booktabs and adjustbox. The `remarks` open the caption."""
        headings = [_LATEX_HEADINGS.get(cell) or cell.translate(_LATEX) for cell in self.rows[0]]
        cells = [[_latex_cell(place, cell) for place, cell in enumerate(row)] for row in self.rows[1:]]
        head, *body = (" & ".join(row) + r" \\" for row in _padded([headings, *cells]))
        caption = ". ".join([*remarks, *self.caption.splitlines()]).translate(_LATEX)
        columns = "l" * NAME_COLUMNS + "r" * (len(headings) - NAME_COLUMNS)
        lines = [
            r"\begin{table*}",
            r"\centering",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            head,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            rf"\caption{{{caption}.}}",
            r"\end{table*}",
        ]
        return "\n".join(lines)


def csv_text(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def markdown_text(text: str) -> str:
    """A < before a digit, as in the headings, opens no tag."""
    return re.sub(r"[\\`*_\[\]|~$&#>]|<(?!1\.25)", r"\\\g<0>", " ".join(text.splitlines()))


def score_table(caption: str, scores: list[Score], unscored: list[tuple[str, str]]) -> Table:
    rows = [["model", "variant", "frames", *METRIC_HEADINGS.values()]]
    titles = variant_titles([*(score.variant for score in scores), *(variant for _, variant in unscored)])
    for score in scores:
        model = f"{score.model} ({len(score.seeds)} seeds)" if score.seeds else score.model
        label = f"{titles[score.variant]} (unseen)" if score.unseen else titles[score.variant]
        figures = [format_metric(key, score.metrics[key]) for key in METRIC_HEADINGS]
        if spread := score.spread:
            figures = [
                f"{mean} ± {format_metric(key, spread[key])}"
                for key, mean in zip(spread, figures, strict=True)
            ]
        rows.append([model, label, str(score.frames), *figures])
    for model, variant in unscored:
        place = max((i + 1 for i, row in enumerate(rows) if i and row[0] == model), default=len(rows))
        rows.insert(place, [model, titles[variant], "0", *("-" for _ in METRIC_HEADINGS)])
    return Table(caption, rows)


def sensor_table(scores: list[Score]) -> Table:
    """What choosing a sensor comes down to: its depth error beside what it returns."""
    caption = [
        "Returns: those in the camera's view, in the average frame",
        "Unobserved: the share of a cast sensor's rays into the picture that went where the recording never looked",
        "Empty: the share that met nothing in range",
    ]
    if spans := scores[0].missed_objects:
        counts = ", ".join(f"{span.objects:,} at {span.span}" for span in spans)
        caption.append(
            f"By distance: the % of objects with under {spans[0].min_returns} returns, out of {counts}"
        )
    errors = [METRIC_HEADINGS[key] for key in WITH_INTERVALS]
    rows = [
        ["model", "variant", *errors, "returns", "unobserved %", "empty %", *(span.span for span in spans)]
    ]
    titles = variant_titles(score.variant for score in scores)
    for score in scores:
        assert score.in_view
        shares = [score.in_view.percent_unobserved, score.in_view.percent_empty]
        shares += [span.percent for span in score.missed_objects]
        figures = [*_with_bounds(score.metrics, None), f"{score.in_view.returns:.0f}", *map(_percent, shares)]
        rows.append([score.model, titles[score.variant], *figures])
    return Table("\n".join(caption), rows)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1f}"


def interval_table(scores: list[Score]) -> Table:
    pixels = " on shared pixels" if scores[0].shared_pixels else ""
    caption = f"95% intervals{pixels}, from resampling whole drives"
    headings = [METRIC_HEADINGS[key] for key in WITH_INTERVALS]
    against = next((score.difference.against for score in scores if score.difference), None)
    if against:
        caption += f". A difference is from {against}, on the same frames"
        headings += [f"{key.upper()} difference" for key in WITH_INTERVALS]
    rows = [["model", "variant", "drives", *headings]]
    titles = variant_titles(score.variant for score in scores)
    for score in scores:
        figures = _with_bounds(score.metrics, score.intervals)
        if score.difference:
            figures += _with_bounds(score.difference.metrics, score.difference.intervals, "+")
        elif against:
            figures += ["-" for _ in WITH_INTERVALS]
        rows.append([score.model, titles[score.variant], str(score.drives), *figures])
    return Table(caption, rows)


def distance_tables(scores: list[Score], distances: list[float]) -> list[Table]:
    """One for each metric, with a row for each score and a column for each distance."""
    titles = variant_titles(score.variant for score in scores)
    pixels = " on shared pixels" if any(score.shared_pixels for score in scores) else ""
    tables = []
    for key in BY_DISTANCE:
        rows = [["model", "variant", *(f"{distance:g} m" for distance in distances)]]
        for score in scores:
            figures = (_either_side(score, key, distance) for distance in distances)
            rows.append([score.model, titles[score.variant], *figures])
        tables.append(Table(f"{METRIC_HEADINGS[key]}{pixels}: up to each distance / beyond it", rows))
    return tables


def _either_side(score: Score, key: str, distance: float) -> str:
    bands = score.up_to(distance), score.beyond(distance)
    return " / ".join(format_metric(key, band.metrics[key]) if band else "-" for band in bands)


def _with_bounds(metrics: dict[str, float], intervals: Intervals | None, sign: str = "") -> list[str]:
    if not intervals:
        return [format_metric(key, metrics[key], sign) for key in WITH_INTERVALS]
    return [
        "{} ({} to {})".format(
            *(format_metric(key, value, sign) for value in (metrics[key], *intervals[key]))
        )
        for key in WITH_INTERVALS
    ]


def _latex_cell(place: int, cell: str) -> str:
    text = cell.translate(_LATEX)
    return text if place < NAME_COLUMNS else re.sub(r"-(?=\d)", "$-$", text)


def _padded(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [cell.ljust(widths[i]) if i < NAME_COLUMNS else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]
