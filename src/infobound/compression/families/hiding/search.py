"""Partitions of cells that keep much about the label and little about the group: I(T;Y) − γ I(T;S)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.solvers.clusters import pool

_MAX_PASSES = 50


@exact
def _xlogx(value: float) -> float:
    return value * math.log(value) if value > 1e-300 else 0.0


@exact
def _cost(segment: Array, cell: Array, signs: Array) -> float:
    """Of adding the cell to the segment."""
    cost = 0.0
    for at in range(len(signs)):
        cost += signs[at] * (_xlogx(segment[at] + cell[at]) - _xlogx(segment[at]))
    return cost


@exact
def _move(cells: Array, signs: Array, segments: Array, table: Array, least: float) -> None:
    """Move each cell to the segment where it costs least, until none moves. Column 0 is a cell's mass."""
    for _ in range(_MAX_PASSES):
        moved = False
        for at in range(len(cells)):
            cell, best = cells[at], segments[at]
            if table[best, 0] - cell[0] < least:
                continue
            table[best] -= cell
            lowest = _cost(table[best], cell, signs) - 1e-10
            for other in range(len(table)):
                cost = _cost(table[other], cell, signs)
                if cost < lowest:
                    best, lowest = other, cost
            table[best] += cell
            moved |= best != segments[at]
            segments[at] = best
        if not moved:
            break


def hiding_path(
    labels: Array, groups: Array, start: Array, penalties: Sequence[float], least_share: float
) -> Iterator[Array]:
    """A segment for each cell, for each of the rising ``penalties`` γ. Each partition starts from the last.

    ``labels`` and ``groups`` are the cells' joint tables. The gap ignores how large a group is, so here
    every group weighs the same. No move takes a segment below ``least_share``.
    """
    labels, groups = labels / labels.sum(), groups / groups.sum(axis=0) / groups.shape[1]
    cells = np.column_stack([labels.sum(axis=1), labels, groups.sum(axis=1), groups])
    segments = start.astype(np.int64)
    for penalty in penalties:
        signs = np.repeat([1.0, -1.0, -penalty, penalty], [1, labels.shape[1], 1, groups.shape[1]])
        _move(cells, signs, segments, pool(cells, segments), max(least_share, 1e-3))
        yield segments.copy()
