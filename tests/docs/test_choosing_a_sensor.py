"""docs/choosing-a-sensor.md: its commands, its table and what it concludes."""

import re
import shlex
from pathlib import Path

import beamsim
from tests.support.trees import run

PAGE = Path(__file__).parents[2] / "docs/choosing-a-sensor.md"


def last_table(text):
    """The headings, and each variant's figures."""
    headings, *rows = re.findall(r"^model +variant +RMSE mm +MAE mm +returns.*(?:\nlinear.*)+", text, re.M)[
        0
    ].splitlines()
    return headings.split(), {row.split()[1]: [float(cell) for cell in row.split()[2:]] for row in rows}


def test_the_page_leads_to_its_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, output = PAGE.read_text("utf-8"), ""
    for command in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        result = run(*shlex.split(command.replace("\\\n", ""))[1:])
        assert result.exit_code == 0, result.output
        output += result.output

    (headings, rows), (shown_headings, shown_rows) = last_table(output), last_table(page)
    assert (headings, list(rows)) == (shown_headings, list(shown_rows))
    rmse = [figures[0] for figures in rows.values()]
    assert max(rmse[2:4]) < min(rmse[:2]) and max(rmse[:4]) < min(rmse[4:])
    assert rows["at128+cast"][-1] < rows["xt32+cast"][-1]
    assert "60+ m" in Path("candidates.md").read_text("utf-8")
    assert beamsim.read_image("roof-and-bumper.png").shape[1] == 1300
