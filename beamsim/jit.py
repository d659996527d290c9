"""How every kernel is compiled: cached on disk, without the GIL, and free to vectorise."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

# All of fast-math except its promise that nothing is NaN or infinite, which users' data doesn't keep.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


class _QuickCache(FunctionCache):
    """Loads a compiled kernel without first importing the compiler, which takes a third of a cold start.

    A kernel that calls `np.flatnonzero`, `sum` or the like still imports much of it, so the common ones use loops.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A compiled function that Python calls."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the install nor the home folder is writable.
        compiled._cache = _QuickCache(function)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A per-point step of a kernel. A loop that held a real call would not vectorise."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)
