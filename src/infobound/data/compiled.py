"""Decorators that compile a loop with Numba, and keep the machine code on disk where that is possible."""

from collections.abc import Callable
from typing import Any

from numba import njit


def _compiler(fastmath: bool | set[str]) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            # Neither the package's folder nor the user's cache can be written. The cache is code that gets
            # run, so a shared temporary folder is no place for it: compile once in each process.
            return njit(**options)(function)

    return decorate


exact = _compiler(False)
"""Arithmetic as written, with the same result on every processor."""
compiled = _compiler({"contract", "nsz"})
reordered = _compiler(True)
"""For loops that sum or take a maximum, which vectorise only if the order of operations is left open."""
