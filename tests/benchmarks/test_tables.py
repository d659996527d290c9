import re
import subprocess
import sys
from pathlib import Path

from benchmarks.__main__ import SECTIONS
from benchmarks.tables import replace_table, table_lines

ROOT = Path(__file__).parents[2]


def test_a_table_leaves_out_its_empty_columns():
    assert table_lines([("one", 0.002, 1.5, None), ("two", 0.5, None, None)]) == [
        "| task | beamsim | plain | speed-up |",
        "| --- | ---: | ---: | ---: |",
        "| one | 2 ms | 1.5 s | 750.0x |",
        "| two | 500 ms |  |  |",
    ]


def test_updating_a_page_replaces_one_table_and_nothing_else(tmp_path):
    text = "<!-- section: a -->\n\n| old |\n| rows |\n\nText.\n\n<!-- section: b -->\n\n| other |\n"
    (page := tmp_path / "page.md").write_text(text)
    replace_table(page, "a", ["| new \\1 |"])
    assert page.read_text() == text.replace("| old |\n| rows |", "| new \\1 |")


def test_the_page_has_a_place_for_each_section():
    assert re.findall(r"<!-- section: (\w+) -->", (ROOT / "docs/speed.md").read_text()) == list(SECTIONS)


def test_a_section_that_lacks_what_it_needs_says_so(tmp_path):
    (tmp_path / "data/kitti_raw").mkdir(parents=True)
    command = sys.executable, "-m", "benchmarks", "sampler", "--data", tmp_path / "data"
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert finished.stdout == "" and "Skipped: it needs --completionformer" in finished.stderr
