"""Sequential IB on a sparse joint table: the best of several runs of single-row moves."""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_array

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.solvers.moves import CsrRows, measure, move_rows, sparse_rows, tally

MAX_CELLS = 5 * 10**7
"""Of clusters × columns."""

_STAGE = 3
"""Passes between cuts of the field."""
_SHAKE, _RECOVERY = 0.4, 10
"""The share of rows that a shake scatters, and the passes allowed to recover from it."""


class SequentialRun(NamedTuple):
    labels: Array
    relevance: float = 0.0
    passes: int = 0
    converged: bool = False


def rows_of(joint: csr_array) -> CsrRows:
    return sparse_rows(
        joint.indptr.astype(np.int64), joint.indices.astype(np.int64), joint.data, joint.shape[1]
    )


def _advance(
    joint: csr_array, run: SequentialRun, clusters: int, passes: int, tol: float, rng: np.random.Generator
) -> SequentialRun:
    """Continue ``run`` in a new order of the rows, up to ``passes`` in all."""
    if run.converged or run.passes >= passes:
        return run
    order = rng.permutation(len(run.labels))
    rows, shuffled, enough = rows_of(joint[order]), run.labels[order], int(tol * len(order))
    made, moved = move_rows(rows, shuffled, clusters, 0.0, passes - run.passes, enough)
    labels = np.empty_like(shuffled)
    labels[order] = shuffled
    _, relevance = measure(tally(rows, shuffled, clusters))
    return SequentialRun(labels, relevance, run.passes + made, moved <= enough)


def sequential_partition(
    joint: csr_array,
    clusters: int,
    starts: int,
    passes: int,
    tol: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> SequentialRun:
    """Race ``starts`` random partitions of the law ``joint``, dropping the worse half after each stage.

    The winner is then shaken a few times, which finds more than further starts would.
    """
    rows, columns = joint.shape
    if clusters * columns > MAX_CELLS:
        raise InputError(
            f"Clusters × columns must be at most {MAX_CELLS:.0e}, not {clusters:,} × {columns:,}: "
            "drop rare columns or lower n_clusters."
        )
    runs = [SequentialRun(rng.permutation(rows) % clusters) for _ in range(starts)]
    with Parallel(n_jobs, prefer="threads") as parallel:
        while len(runs) > 1:
            until = min(passes, max(run.passes for run in runs) + _STAGE)
            jobs = zip(runs, rng.spawn(len(runs)), strict=True)
            runs = parallel(delayed(_advance)(joint, run, clusters, until, tol, own) for run, own in jobs)
            runs = sorted(runs, key=lambda run: -run.relevance)[: len(runs) // 2]
    best = _advance(joint, runs[0], clusters, min(passes, 2 * _RECOVERY), tol, rng)
    for _ in range(starts // 3):
        shaken = np.where(rng.random(rows) < _SHAKE, rng.integers(clusters, size=rows), best.labels)
        rival = _advance(joint, SequentialRun(shaken), clusters, min(passes, _RECOVERY), tol, rng)
        best = max(best, rival, key=lambda run: run.relevance)
    return _advance(joint, best, clusters, passes, tol, rng)
