"""Move one row at a time to the cluster where it lowers weight × H(T) − I(T;Y) most.

With weight 0 this is the sequential IB (Slonim, Friedman and Tishby, 2002); with weight 1/β, a descent on the
deterministic IB objective. Each move is priced exactly, so zeros in the table do not trap a row.
"""

from typing import NamedTuple

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import compiled
from infobound.solvers.simd import xlogx


class CsrRows(NamedTuple):
    """A joint law in compressed sparse rows. Each row ends with its own mass, in an extra last column."""

    starts: Array
    columns: Array
    values: Array
    width: int


@compiled
def sparse_rows(starts: Array, columns: Array, values: Array, width: int) -> CsrRows:
    """From the three arrays of a CSR matrix with no repeated cells."""
    size = len(values) + len(starts) - 1
    rows = CsrRows(np.zeros(len(starts), np.int64), np.empty(size, np.uint32), np.empty(size), width + 1)
    at = 0
    for row in range(len(starts) - 1):
        mass = 0.0
        for cell in range(starts[row], starts[row + 1]):
            rows.columns[at], rows.values[at] = columns[cell], values[cell]
            mass += values[cell]
            at += 1
        rows.columns[at], rows.values[at] = width, mass
        at += 1
        rows.starts[row + 1] = at
    return rows


@compiled
def dense_rows(joint: Array) -> CsrRows:
    count, width = joint.shape
    starts = np.zeros(count + 1, np.int64)
    columns, values = np.empty(joint.size, np.int64), np.empty(joint.size)
    at = 0
    for row in range(count):
        for column in range(width):
            if joint[row, column] > 0:
                columns[at], values[at] = column, joint[row, column]
                at += 1
        starts[row + 1] = at
    return sparse_rows(starts, columns[:at], values[:at], width)


@compiled
def tally(rows: CsrRows, labels: Array, clusters: int) -> Array:
    """table[y, t], with the clusters' masses as its last row. Rows labelled −1 are left out."""
    table = np.zeros((rows.width, clusters))
    for row in range(len(labels)):
        if labels[row] >= 0:
            for cell in range(rows.starts[row], rows.starts[row + 1]):
                table[rows.columns[cell], labels[row]] += rows.values[cell]
    return table


@compiled
def _apply_xlogx(values: Array) -> None:
    for at in range(len(values)):
        values[at] = xlogx(values[at])


@compiled
def _terms(table: Array) -> Array:
    terms = table.copy()
    _apply_xlogx(terms.reshape(-1))
    return terms


@compiled
def _scratch(rows: CsrRows, clusters: int) -> Array:
    longest = 0
    for row in range(len(rows.starts) - 1):
        longest = max(longest, rows.starts[row + 1] - rows.starts[row])
    return np.empty((longest, clusters))


@compiled
def _price(
    rows: CsrRows, row: int, home: int, weight: float, table: Array, terms: Array, after: Array, costs: Array
) -> None:
    """Fill ``costs`` with the price of having the row in each cluster, up to a constant.

    ``after`` gets the x log x of the cells that the row touches, once it has joined (or left ``home``).
    """
    first, clusters = rows.starts[row], len(costs)
    count = rows.starts[row + 1] - first
    for cell in range(count):
        column, value = rows.columns[first + cell], rows.values[first + cell]
        for cluster in range(clusters):
            after[cell, cluster] = table[column, cluster] + value
        if home >= 0:
            after[cell, home] = max(table[column, home] - value, 0.0)
    _apply_xlogx(after.reshape(-1)[: count * clusters])
    costs[:] = 0.0
    for cell in range(count):
        column, factor = rows.columns[first + cell], 1 - weight if cell == count - 1 else -1.0
        for cluster in range(clusters):
            costs[cluster] += factor * (after[cell, cluster] - terms[column, cluster])
    if home >= 0:
        costs[home] = -costs[home]


@compiled
def joining_costs(rows: CsrRows, table: Array) -> Array:
    """costs[x, t]: what adding row x to cluster t does to H(Y|T), times the total mass."""
    costs = np.empty((len(rows.starts) - 1, table.shape[1]))
    terms, after = _terms(table), _scratch(rows, table.shape[1])
    for row in range(len(costs)):
        _price(rows, row, np.int64(-1), 0.0, table, terms, after, costs[row])
    return costs


@compiled
def move_rows(
    rows: CsrRows, labels: Array, clusters: int, weight: float, passes: int, enough: int
) -> tuple[int, int]:
    """Update ``labels`` until a pass moves at most ``enough`` rows. Rows labelled −1 are placed as they come.

    Returns the passes made and the rows that the last one moved.
    """
    table = tally(rows, labels, clusters)
    terms, after, costs = _terms(table), _scratch(rows, clusters), np.empty(clusters)
    made, moved = 0, enough + 1
    while made < passes and moved > enough:
        made, moved = made + 1, 0
        for row in range(len(labels)):
            home = labels[row]
            _price(rows, row, home, weight, table, terms, after, costs)
            # Staying wins ties, by a margin above the rounding error.
            target, least = home, costs[home] - 1e-14 if home >= 0 else np.inf
            for cluster in range(clusters):
                if costs[cluster] < least:
                    target, least = cluster, costs[cluster]
            if target == home:
                continue
            labels[row] = target
            moved += 1
            for cell in range(rows.starts[row], rows.starts[row + 1]):
                column, value, at = rows.columns[cell], rows.values[cell], cell - rows.starts[row]
                table[column, target] += value
                terms[column, target] = after[at, target]
                if home >= 0:
                    table[column, home] = max(table[column, home] - value, 0.0)
                    terms[column, home] = after[at, home]
    return made, moved


@compiled
def measure(table: Array) -> tuple[float, float]:
    """H(T) and I(T;Y) of a table from `tally`."""
    entropy = relevance = 0.0
    for cluster in range(table.shape[1]):
        entropy -= xlogx(table[-1, cluster])
    for column in range(len(table) - 1):
        total = 0.0
        for cluster in range(table.shape[1]):
            total += table[column, cluster]
            relevance += xlogx(table[column, cluster])
        relevance -= xlogx(total)
    return max(entropy, 0.0), max(relevance + entropy, 0.0)


@compiled
def _close_gaps(labels: Array) -> int:
    names, count = np.full(len(labels) + 1, -1), 0
    for row in range(len(labels)):
        if names[labels[row]] < 0:
            names[labels[row]] = count
            count += 1
        labels[row] = names[labels[row]]
    return count


@compiled
def descend(
    rows: CsrRows, labels: Array, cap: int, weight: float, passes: int, enough: int
) -> tuple[Array, bool, int]:
    """Move rows, then whole clusters, until a pass moves at most ``enough`` rows. Updates ``labels``.

    Returns `tally`, whether it converged, and the ``passes`` left.
    """
    clusters, none = _close_gaps(labels), np.int64(0)
    settled, spare = False, 1
    while passes > 0 and not settled:
        # Empty clusters stand by, so that a row can found its own; twice as many each time all are taken.
        made, moved = move_rows(rows, labels, min(cap, clusters + spare, len(labels)), weight, passes, enough)
        passes -= made
        before, clusters = clusters, _close_gaps(labels)
        spare = 2 * spare if clusters == before + spare else 1
        if clusters == len(labels) and moved == 0:  # Clusters are single rows, whose moves were just tried.
            return tally(rows, labels, clusters), True, passes
        groups = np.arange(clusters)
        move_rows(dense_rows(tally(rows, labels, clusters)[:-1].T), groups, clusters, weight, none + 1, none)
        for row in range(len(labels)):
            labels[row] = groups[labels[row]]
        merged = _close_gaps(labels)
        settled = moved <= enough and merged == clusters and (clusters <= before or clusters == cap)
        clusters = merged
    return tally(rows, labels, clusters), settled, passes
