"""Columns as the small whole numbers that trees split on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact

_SORTED_ROWS = 100_000
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class TreeBins:
    """Bin 0 of each column holds its missing values.

    A category's level k is bin k + 1. A number's bin is 1 plus the count of edges at or below it.
    """

    levels: Array
    """For each column, how many levels it has, counting the one for new values; 0 for a number."""
    edges: Array
    """The rising edges of each column, one column after another."""
    edge_starts: Array
    """Where each column's edges start, and then where the last ones end."""

    @classmethod
    def of(cls, levels: Array, edges: list[Array]) -> Self:
        starts = np.cumsum([0, *map(len, edges)], dtype=np.int64)
        return cls(np.asarray(levels, np.int64), np.concatenate([np.empty(0), *edges]), starts)

    @classmethod
    def fit(cls, matrix: Array, levels: Array, most: int) -> Self:
        """At most ``most`` bins for the values of each number."""
        sample = matrix[:: 1 + len(matrix) // _SORTED_ROWS]
        edges = [np.empty(0) if count else _edges(sample[:, at], most) for at, count in enumerate(levels)]
        return cls.of(levels, edges)

    @property
    def counts(self) -> Array:
        """The number of bins of each column."""
        return 1 + np.where(self.levels > 0, self.levels, np.diff(self.edge_starts) + 1)

    def __call__(self, matrix: Array) -> Array:
        binned = np.empty(matrix.shape, np.uint16)
        for at, count in enumerate(self.levels):
            values = np.array(matrix[:, at], np.float64)
            if count:
                binned[:, at] = np.fmax(np.minimum(values + 1, count), 0)
            else:
                edges = self.edges[self.edge_starts[at] : self.edge_starts[at + 1]]
                binned[:, at] = _count_edges(edges, values) + ~np.isnan(values)
        return binned


def _edges(values: Array, most: int) -> Array:
    known = np.clip(values[~np.isnan(values)].astype(np.float64), -_LARGEST, _LARGEST)
    distinct, counts = np.unique(known, return_counts=True)
    last = np.arange(len(distinct) - 1)
    if len(distinct) > most:  # Equal shares of the rows, but a very common value uses up only one bin.
        shares = np.cumsum(np.minimum(counts, len(known) / most))
        last = np.flatnonzero(np.diff(np.floor((shares - 0.5) * (most / shares[-1]))))
    return _between(distinct[last], distinct[last + 1])


def _between(low: Array, high: Array) -> Array:
    """Edges above ``low`` and at most ``high``.

    Where there is room an edge lies halfway between two float32 numbers, so that a value falls on the same
    side of it in single and in double precision.
    """
    middle = low / 2 + high / 2
    with np.errstate(over="ignore", invalid="ignore"):
        single = middle.astype(np.float32)
        halfway = np.nextafter(single + np.spacing(single).astype(np.float64) / 2, np.inf)
    middle = np.where((low < halfway) & (halfway <= high), halfway, middle)
    return np.where(low < middle, middle, high)


def _count_edges(edges: Array, values: Array) -> Array:
    """The edges at or below each value. Several times faster than `np.searchsorted`, which has to branch."""
    padded = np.full(2 ** len(edges).bit_length(), np.nan)
    padded[: len(edges)] = edges
    found, step = np.zeros(len(values), np.uint32), len(padded) // 2
    while step:
        _next_digit(padded[step - 1 :: 2 * step].copy(), values, found)
        step //= 2
    return found


@exact
def _next_digit(middles: Array, values: Array, found: Array) -> None:
    """One step of a binary search: append a binary digit to each of ``found``."""
    for row in range(len(values)):
        found[row] = 2 * found[row] + (middles[found[row]] <= values[row])
