"""What the plots share: how they are styled, headed and saved."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..plumbing.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

Style = dict[str, Any]  # keywords of a matplotlib line

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
WIDTH, TEXT_LINE = 10.0, 0.21  # inches
_LETTERS_ACROSS = 125
_MARKERS, _DASHES, _COLOURS = "osD^vP*X<>h", ("-", "--", ":", "-."), 10
_SETTINGS: Any = {
    "text.parse_math": False,  # A $ in a model's path is text.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.titlesize": 11,
    "axes.formatter.useoffset": False,
}


def line_styles(names: Iterable[str]) -> dict[str, Style]:
    """Markers differ too, for print in grey. Once the colours are used up, so do the dashes."""
    return {
        name: {
            "color": f"C{index % _COLOURS}",
            "marker": _MARKERS[index % len(_MARKERS)],
            "linestyle": _DASHES[index // _COLOURS % len(_DASHES)],
        }
        for index, name in enumerate(dict.fromkeys(names))
    }


def wrapped(name: str, letters: int) -> str:
    """A long name on several lines, broken only after a + or a / or at a space."""
    lines = [""]
    for part in re.split(r"(?<=[+/ ])", name):
        if lines[-1] and len(lines[-1] + part) > letters:
            lines.append("")
        lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)


def add_legend(figure: "Figure | SubFigure", styles: dict[str, Style]) -> None:
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], **style) for style in styles.values()]
    names = [wrapped(name, _LETTERS_ACROSS - 20) for name in styles]
    columns = _legend_columns(list(styles))
    figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False, handlelength=3)


def legend_height(names: Sequence[str]) -> float:
    return TEXT_LINE * (1 + math.ceil(len(names) / _legend_columns(names)))


def _legend_columns(names: Sequence[str]) -> int:
    return max(1, _LETTERS_ACROSS // (max(map(len, names)) + 12))


def captioned_rows(
    figure: "Figure", captions: Sequence[str], heights: Sequence[float], width: float = WIDTH
) -> list["SubFigure"]:
    """Part the figure into rows, and size it so that each has its height in inches below its caption."""
    texts = ["\n".join(wrapped(line, _LETTERS_ACROSS) for line in each.splitlines()) for each in captions]
    inches = [
        height + TEXT_LINE * len(text.splitlines()) for height, text in zip(heights, texts, strict=True)
    ]
    figure.set_size_inches(width, sum(inches) + 0.5)
    rows = list(figure.subfigures(len(texts), squeeze=False, height_ratios=inches, hspace=0.03)[:, 0])
    for row, text in zip(rows, texts, strict=True):
        if text:
            row.suptitle(text, fontsize=10)
    return rows


@contextmanager
def saved_figure(file: Path, title: str, dpi: int = 200) -> Iterator["Figure"]:
    """A figure to draw on, which is written to a claimed `file` if the block succeeds."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(layout="constrained")
        figure.suptitle(title, wrap=True)
        yield figure
        with atomic_path(file) as partial:
            figure.savefig(partial, format=file.suffix[1:].lower(), dpi=dpi)
