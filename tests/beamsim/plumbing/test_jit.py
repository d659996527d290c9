import subprocess
import sys

KERNEL = """
from beamsim.plumbing.jit import kernel
from constants import OFFSET
from steps import step

@kernel
def compute(x):
    return step(x) + OFFSET
"""
STEP = """
from beamsim.plumbing.jit import inlined

@inlined
def step(x):
    return x * {}
"""


def test_a_cached_kernel_is_compiled_again_only_when_what_it_imports_changes(tmp_path):
    def result_and_cache_hits(factor, offset):
        (tmp_path / "steps.py").write_text(STEP.format(factor))
        (tmp_path / "constants.py").write_text(f"OFFSET = {offset}")
        program = "from kernels import compute; print(compute(10), len(compute.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True).split()

    (tmp_path / "kernels.py").write_text(KERNEL)
    assert result_and_cache_hits(2, 0) == ["20", "0"]
    assert result_and_cache_hits(2, 0) == ["20", "1"]
    assert result_and_cache_hits(3, 0) == ["30", "0"]
    assert result_and_cache_hits(3, 1) == ["31", "0"]
