"""Partitions of cells that keep much about the label and little about the group."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.solvers.clusters import pool, renumber

_MAX_PASSES = 50
_STEPS_A_CELL = 500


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
    """A segment for each cell, for each rising γ of ``penalties``, with a high I(T;Y) − γ I(T;S).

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


@exact
def _judge(labels: Array, groups: Array, limit: float, least: float) -> tuple[float, float]:
    """H(Y|T) of the segments' tables, and by how much they miss the limit on the gap and the least share."""
    entropy, lacking, gap = 0.0, 0.0, 0.0
    for segment in labels:
        mass = segment.sum()
        entropy += _xlogx(mass)
        lacking += max(least - mass, 0.0) if mass > 1e-12 else 0.0
        for joint in segment:
            entropy -= _xlogx(joint)
    for first in range(groups.shape[1]):
        for second in range(first):
            apart = 0.0
            for segment in groups:
                apart += abs(segment[first] - segment[second]) / 2
            gap = max(gap, apart)
    return entropy, lacking + max(gap - limit, 0.0)


@exact
def _shift(cells: Array, table: Array, at: int, source: int, target: int) -> None:
    for column in range(cells.shape[1]):
        table[source, column] -= cells[at, column]
        table[target, column] += cells[at, column]


@exact
def _anneal(cells: Array, split: int, limit: float, least: float, moves: Array, luck: Array) -> Array:
    """Each move is a cell and its new segment. Step by step the heat falls, and a miss gets dearer."""
    segments, table = np.zeros(len(cells), np.int64), np.zeros((moves[:, 1].max() + 1, cells.shape[1]))
    table[0] = cells.sum(axis=0)
    entropy, miss = _judge(table[:, :split], table[:, split:], limit, least)
    best, lowest = segments.copy(), entropy
    for step in range(len(moves)):
        at, target, progress = moves[step, 0], moves[step, 1], step / len(moves)
        heat, price = 0.01 * 0.03**progress, 0.1 * 10**progress
        _shift(cells, table, at, segments[at], target)
        new_entropy, new_miss = _judge(table[:, :split], table[:, split:], limit, least)
        if new_entropy - entropy + price * (new_miss - miss) > heat * luck[step]:
            _shift(cells, table, at, target, segments[at])
            continue
        segments[at], entropy, miss = target, new_entropy, new_miss
        if miss == 0 and entropy < lowest:
            best, lowest = segments.copy(), entropy
    return best


def annealed(
    labels: Array, groups: Array, count: int, limit: float, least_share: float, rng: np.random.Generator
) -> Array:
    """At most ``count`` segments of a few large cells that keep the most while their gap is within the limit.

    On such cells `hiding_path` is soon stuck, and leaps past the gap that is wanted.
    """
    labels, steps = labels / labels.sum(), _STEPS_A_CELL * len(labels)
    cells = np.column_stack([labels, groups / groups.sum(axis=0)])
    moves = rng.integers(0, [len(cells), count], (steps, 2))
    return renumber(_anneal(cells, labels.shape[1], limit, least_share, moves, rng.exponential(size=steps)))
