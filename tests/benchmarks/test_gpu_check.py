import sys

import pytest

from benchmarks.gpu_check import report
from benchmarks.gpu_check.report import Step, anonymous, write_report


@pytest.fixture
def someone(monkeypatch):
    monkeypatch.setenv("HOME", "/users/Some One")
    monkeypatch.setattr(report.getpass, "getuser", lambda: "s.one")
    monkeypatch.setattr(report.socket, "gethostname", lambda: "rig-7.lab.example.org")


def python(code, seconds=60):
    return Step(code, [sys.executable, "-uc", code], seconds)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('File "/users/Some One/env/lib/site-packages/torch/x.py"', 'File "torch/x.py"'),
        (f"{report.REPOSITORY}/reslan_models/losses.py:3", "reslan_models/losses.py:3"),
        ("cannot write /users/Some One/.triton/cache/k.so", "cannot write .../k.so"),
        ("gcc -I/scratch/secret-project/include", "gcc -I.../include"),
        ("in /tmp/torchinductor_s.one", "in .../torchinductor_<user>"),
        ("[RIG-7.lab.example.org]:29500 and s.one@rig-7", "[<host>]:29500 and <user>@<host>"),
        ("epoch 1/2: 400 samples/s in rig-70", "epoch 1/2: 400 samples/s in rig-70"),
    ],
)
def test_names_and_folders_are_removed(someone, line, expected):
    assert anonymous(line) == expected


def test_a_failing_or_hanging_step_does_not_stop_the_rest(someone, tmp_path, capsys):
    steps = [
        python("import os; raise OSError(os.environ['HOME'] + '/file')"),
        python("import time; time.sleep(600)", seconds=0.2),
        python("print(6 * 7)"),
    ]
    assert not write_report(steps, tmp_path / "report.txt", 300)
    text = (tmp_path / "report.txt").read_text()
    assert text == capsys.readouterr().out and "Some One" not in text
    for expected in "OSError: .../file", "status 1", "ran out of time", "    42\n", "1 of 3 steps passed":
        assert expected in text


def test_the_total_limit_holds_for_all_steps(tmp_path):
    assert not write_report(
        [python("import time; time.sleep(600)"), python("")], tmp_path / "report.txt", 0.2
    )
    assert "no time was left" in (tmp_path / "report.txt").read_text()
