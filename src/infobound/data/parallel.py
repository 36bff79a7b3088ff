"""Long computations: sweeps that ``joblib.parallel_config`` can move to a cluster, and progress reports."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from infobound.data.errors import InputError

Outcome = TypeVar("Outcome")


def sweep(
    function: Callable[..., Outcome], arguments: Iterable[tuple[Any, ...]], n_jobs: int | None = None
) -> Iterator[Outcome]:
    """``function(*each)`` for each of the arguments, in order."""
    from joblib import Parallel, delayed

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}.")
    # Arguments travel inside the task. Dask would scatter bare arrays, and lose them with a worker.
    tasks = (delayed(partial(function, *each))() for each in arguments)
    try:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator")
    except ValueError:  # Some backends, such as "multiprocessing", return the results only all together.
        parallel = Parallel(n_jobs=n_jobs)
    return iter(parallel(tasks))


Progress = Callable[[str, int, int], None]
"""Called as ``progress(stage, steps done, steps in all)``."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""


def threads() -> int:
    """How many threads a compiled loop may use: one a core, or fewer if ``OMP_NUM_THREADS`` says so.

    joblib sets that variable in its worker processes, so that together they fill the machine only once.
    """
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(limit), cpu_count())) if limit.isdecimal() else cpu_count()
