"""Decorators that compile a loop with Numba, and keep the machine code on disk where that is possible."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


@cache
def _fingerprint(folder: Path) -> int:
    """Of the source that a folder's compiled loops come from. They may call only one another."""
    return zlib.crc32(b"".join(path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))]))


def _compiler(fastmath: bool | set[str]) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        # Numba names its cache files after the function. It would keep one whose callee in another file has
        # changed, and crash on one that names a class since renamed. Under a new name it opens neither.
        function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent):08x}"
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
