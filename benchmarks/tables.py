"""Rows as a Markdown table, and that table's place in a page.

A row is a task and three times in seconds: beamsim's, the plain version's and the baseline's. Either of the last
two may be None. A section that has `HEADINGS` of its own gives rows of text instead.
"""

import re

TIMINGS = ("task", "beamsim", "plain", "speed-up", "baseline", "times the baseline")


def duration(seconds):
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(slower, quicker):
    return f"{slower / quicker:.1f}x" if slower and quicker else ""


def table_lines(rows, headings=None):
    """Without the columns that are empty."""
    if headings is None:
        headings = TIMINGS
        rows = [
            (task, duration(ours), duration(plain), ratio(plain, ours), duration(base), ratio(ours, base))
            for task, ours, plain, base in rows
        ]
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    first, *others = zip(*columns, strict=True)
    rule = ["---"] + ["---:"] * (len(first) - 1)
    return [f"| {' | '.join(cells)} |" for cells in (first, rule, *others)]


def replace_table(page, section, lines):
    """The table that follows the comment `<!-- section: NAME -->`."""
    marker = f"<!-- section: {section} -->\n\n"
    table = "".join(f"{line}\n" for line in lines)
    text, found = re.subn(re.escape(marker) + r"(\|.*\n)*", lambda _: marker + table, page.read_text())
    if not found:
        raise SystemExit(f"{page} has no line {marker.strip()} to put the table under.")
    page.write_text(text)
