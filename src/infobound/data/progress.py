"""How long computations report their progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as ``progress(stage, steps done, steps in all)``."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""
