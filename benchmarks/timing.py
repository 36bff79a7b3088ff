"""Timing shared by the benchmarks."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits


def _cpu() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def cpu_seconds(call: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Least CPU time of ``call`` on one thread, finished child processes included, and its result."""
    best, result = float("inf"), None
    with threadpool_limits(1):
        for _ in range(repeats):
            start = _cpu()
            result = call()
            best = min(best, _cpu() - start)
    return best, result


def data_folder(description: str | None) -> Path | None:
    """The ``--data`` flag: a folder of the public data sets that docs/figures.md lists."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder of public data sets")
    folder: Path | None = parser.parse_args().data
    return folder
