"""Games on a table of counts. They cost time in the table's cells, not in its rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from infobound.betting.bettor import Round
from infobound.betting.games import Game
from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.decoders.models.counts import Cells, CountTable, fit_counts

_REFIT = 1.2


def draw_counts(counts: Array, rows: int, rng: np.random.Generator) -> Array:
    """The counts among ``rows`` rows taken at random without replacement."""
    sparse = counts.sum() < 10 * len(counts)
    return rng.multivariate_hypergeometric(counts, rows, method="count" if sparse else "marginals")


@dataclass(frozen=True)
class BlockCounts:
    """Counts of each cell: among the pilot rows, among all rows, and in the blocks that follow the pilot."""

    pilot: Array
    total: Array
    blocks: Callable[[Array], Iterator[Array]]

    @classmethod
    def of_rows(cls, index: Array, pilot: int) -> Self:
        """``index`` gives each row's cell, with the rows in random order."""
        total = np.bincount(index)

        def blocks(edges: Array) -> Iterator[Array]:
            for start, stop in pairwise(edges):
                yield np.bincount(index[start:stop], minlength=len(total))

        return cls(np.bincount(index[:pilot], minlength=len(total)), total, blocks)

    @classmethod
    def of_counts(cls, pilot: Array, total: Array, rng: np.random.Generator) -> Self:
        """Drawing each block from the counts left has the same law as shuffling the rows."""

        def blocks(edges: Array) -> Iterator[Array]:
            left = total - pilot
            for size in np.diff(edges):
                drawn = draw_counts(left, int(size), rng)
                left = left - drawn
                yield drawn

        return cls(pilot, total, blocks)


def table_forecast(table: CountTable) -> Forecast:
    return replace(Forecast.of_ratios(table.ratios, table.counts, table.deficit), ceiling=table.label_entropy)


class TableGame(Game):
    """I(T;Y), or I(T;Y|C) given strata, with a count table that keeps learning."""

    def __init__(self, cells: Cells, counted: BlockCounts) -> None:
        self.cells, self.counted = cells, counted
        self.labels, self.stratum = cells.label, cells.stratum
        self.pilot, self.total = int(counted.pilot.sum()), int(counted.total.sum())

    def fit(self, counts: Array) -> tuple[Forecast, Array]:
        table = fit_counts(self.cells, counts)
        return table_forecast(table), table.likelihood

    def rounds(self, edges: Array) -> Iterator[Round]:
        seen, fitted = self.counted.pilot, 0
        for start, counts in zip(edges[:-1], self.counted.blocks(edges), strict=True):
            if start >= _REFIT * fitted:
                (forecast, likelihood), fitted = self.fit(seen), start
            met = np.flatnonzero(counts)
            yield Round(forecast, likelihood[met], counts[met].astype(np.float64), self.labels[met])
            seen = seen + counts

    def overall(self) -> Forecast:
        return self.fit(self.counted.total)[0]


class UpperGame(TableGame):
    """A lower bound on −I. The score is ln(r(Y)/p(Y|T)), and the unknown law is p(·|t) for each t.

    ``labels`` is the declared number of values that Y can take; r gives each some probability.
    """

    def __init__(self, cells: Cells, counted: BlockCounts, labels: int) -> None:
        super().__init__(cells, counted)
        self.labels, self.stratum = np.arange(len(cells.code)), cells.code
        self.declared, self.least = labels, -math.log(labels)

    def fit(self, counts: Array) -> tuple[Forecast, Array]:
        cells = self.cells
        by_label = np.bincount(cells.label, counts, len(cells.stratum))
        scale = np.bincount(cells.stratum, by_label) + self.declared / 2
        law = (by_label + 0.5) / scale[cells.stratum]
        incomplete = np.bincount(cells.stratum, by_label > 0) < self.declared
        smallest = min(law.min(), (0.5 / scale[incomplete]).min(initial=1.0))
        seen = counts > 0
        conditional = counts[seen] / np.bincount(cells.code, counts)[cells.code[seen]]
        scores = np.log(law[cells.label[seen]] / conditional)
        # The extra 1 in the depth keeps the sum convex in p.
        return Forecast.of_scores(scores, 1 - math.log(smallest), counts[seen]), law[cells.label]
