"""How every kernel is compiled: cached on disk, without the GIL, and free to vectorise."""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numba

P = ParamSpec("P")
R = TypeVar("R")

# All of fast-math except its promise that nothing is NaN or infinite, which users' data doesn't keep.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A compiled function that Python calls."""
    # numba's cache notices changes to the kernel's own file alone, and outlives an upgrade. It goes by this name.
    function.__qualname__ += f"_{_checksum_of_imports(function.__module__):08x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A per-point step of a kernel. A loop that held a real call would not vectorise."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


@cache
def _checksum_of_imports(module: str) -> int:
    """Of what gets compiled into a module's kernels from other files: their functions and their constants."""
    lenders, constants = set(), []
    for name, value in vars(sys.modules[module]).items():
        if type(value).__module__.startswith("numba.") and value.__module__ != module:
            lenders.add(value.__module__)
        elif name.isupper() and isinstance(value, int | float):
            constants.append(value)
    checksums = [(_checksum_of_source(lender), _checksum_of_imports(lender)) for lender in sorted(lenders)]
    return zlib.crc32(repr((constants, checksums)).encode())


@cache
def _checksum_of_source(module: str) -> int:
    return zlib.crc32(Path(inspect.getfile(sys.modules[module])).read_bytes())
