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


def arguments(description: str | None) -> argparse.ArgumentParser:
    """Every benchmark takes --data, so that one command can pass it to all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="a folder of the public data that docs/figures.md lists"
    )
    return parser


def data_folder(description: str | None) -> Path | None:
    folder: Path | None = arguments(description).parse_args().data
    return folder
