"""Games on a table of counts. They cost time in the table's cells, not in its rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from infobound.betting.bettor import Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import Game, cut
from infobound.data.checks import Array
from infobound.decoders.models.counts import Cells, CountTable, fit_counts

_REFIT = 1.2


def draw_counts(counts: Array, rows: int, rng: np.random.Generator) -> Array:
    """The counts among ``rows`` rows taken at random without replacement."""
    sparse = counts.sum() < 10 * len(counts)
    return rng.multivariate_hypergeometric(counts, rows, method="count" if sparse else "marginals")


class Block(NamedTuple):
    """Some rows: their cells, how many rows each entry stands for, and their sampling weights."""

    cells: Array
    counts: Array
    weights: Array | None = None

    @classmethod
    def of_counts(cls, counts: Array) -> Self:
        met = np.flatnonzero(counts)
        return cls(met, counts[met].astype(np.float64))

    def added_to(self, tally: Tally) -> Tally:
        own = (
            Tally.of_counts(self.counts)
            if self.weights is None
            else Tally.of_rows(len(self.cells), self.weights)
        )
        mass, squares, rows = own.merged(self.cells, len(tally.mass))
        return Tally(tally.mass + mass, tally.squares + squares, tally.rows + rows)


@dataclass(frozen=True)
class BlockCounts:
    """The rows in each cell: the pilot rows, all rows, and the blocks that follow the pilot."""

    pilot: Tally
    total: Tally
    blocks: Callable[[Array], Iterator[Block]]

    @classmethod
    def of_rows(cls, index: Array, pilot: int, weights: Array | None = None) -> Self:
        """``index`` gives each row's cell, with the rows in random order."""
        total = Tally.of_rows(len(index), weights).merged(index)

        def blocks(edges: Array) -> Iterator[Block]:
            for start, stop in pairwise(edges):
                if weights is None:
                    yield Block.of_counts(np.bincount(index[start:stop]))
                else:
                    yield Block(index[start:stop], np.ones(stop - start), weights[start:stop])

        first = Tally.of_rows(pilot, cut(weights, slice(pilot))).merged(index[:pilot], len(total.mass))
        return cls(first, total, blocks)

    @classmethod
    def of_counts(cls, pilot: Array, total: Array, rng: np.random.Generator) -> Self:
        """Drawing each block from the counts left has the same law as shuffling the rows."""

        def blocks(edges: Array) -> Iterator[Block]:
            left = total - pilot
            for size in np.diff(edges):
                drawn = draw_counts(left, int(size), rng)
                left = left - drawn
                yield Block.of_counts(drawn)

        return cls(Tally.of_counts(pilot), Tally.of_counts(total), blocks)


def table_forecast(table: CountTable) -> Forecast:
    mass, squares, rows = table.tally
    seen = mass > 0
    forecast = Forecast.of_ratios(table.ratios[seen], Tally(mass[seen], squares[seen], rows), table.deficit)
    return replace(forecast, ceiling=table.label_entropy)


class TableGame(Game):
    """I(T;Y), or I(T;Y|C) given strata, with a count table that keeps learning."""

    def __init__(self, cells: Cells, counted: BlockCounts) -> None:
        self.cells, self.counted = cells, counted
        self.labels, self.stratum = cells.label, cells.stratum
        self.pilot, self.total = int(counted.pilot.rows), int(counted.total.rows)

    def fit(self, tally: Tally, to_bet: bool = False) -> tuple[Forecast, Array]:
        table = fit_counts(self.cells, tally, to_bet)
        return table_forecast(table), table.likelihood

    def rounds(self, edges: Array) -> Iterator[Round]:
        seen, fitted = self.counted.pilot, 0
        for start, block in zip(edges[:-1], self.counted.blocks(edges), strict=True):
            if start >= _REFIT * fitted:
                (forecast, likelihood), fitted = self.fit(seen, to_bet=True), start
            yield Round(
                forecast, likelihood[block.cells], block.counts, self.labels[block.cells], block.weights
            )
            seen = block.added_to(seen)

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

    def fit(self, tally: Tally, to_bet: bool = False) -> tuple[Forecast, Array]:
        cells, counts = self.cells, tally.mass
        by_label = np.bincount(cells.label, counts, len(cells.stratum))
        scale = np.bincount(cells.stratum, by_label) + self.declared / 2
        law = (by_label + 0.5) / scale[cells.stratum]
        incomplete = np.bincount(cells.stratum, by_label > 0) < self.declared
        smallest = min(law.min(), (0.5 / scale[incomplete]).min(initial=1.0))
        seen = counts > 0
        conditional = counts[seen] / np.bincount(cells.code, counts)[cells.code[seen]]
        scores = np.log(law[cells.label[seen]] / conditional)
        # The extra 1 in the depth keeps the sum convex in p.
        return Forecast.of_scores(
            scores, 1 - math.log(smallest), Tally(counts[seen], tally.squares[seen], tally.rows)
        ), law[cells.label]
