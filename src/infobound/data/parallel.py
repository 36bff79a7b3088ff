"""Sweeps run through joblib, so ``joblib.parallel_config`` can move them to processes or a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, TypeVar

from infobound.data.errors import InputError

Result = TypeVar("Result")


def sweep(
    function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], n_jobs: int | None = None
) -> Iterator[Result]:
    """``function(*each)`` for each of the arguments, in order."""
    from joblib import Parallel, delayed

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}.")
    return Parallel(n_jobs=n_jobs, return_as="generator")(delayed(function)(*each) for each in arguments)
