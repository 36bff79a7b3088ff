"""Games on a table of counts. They cost time in the table's cells, not in its rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple, Self

import numpy as np

from infobound.betting.bettor import Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import Game, cut
from infobound.data.checks import Array
from infobound.decoders.models.counts import Cells, CountTable, fit_tables

_REFIT = 1.2
_CELLS_AT_ONCE = 4000
"""Tables are fitted together until they have so many cells in all. More would not fit a processor's cache."""


def _few_rows(rows: int, cells: int) -> bool:
    """Whether listing the rows is quicker than drawing a count for each cell."""
    return rows < 10 * cells + 1000


def draw_counts(counts: Array, rows: int, rng: np.random.Generator) -> Array:
    """The counts among ``rows`` rows taken at random without replacement."""
    method = "count" if _few_rows(int(counts.sum()), len(counts)) else "marginals"
    return rng.multivariate_hypergeometric(counts, rows, method=method)  # type: ignore[arg-type]


class Block(NamedTuple):
    """Some rows: their cells, how many rows each entry stands for, and their sampling weights."""

    cells: Array
    counts: Array
    weights: Array | None = None

    @classmethod
    def of_counts(cls, counts: Array) -> Self:
        met = counts.nonzero()[0]
        return cls(met, counts[met].astype(np.float64))

    def added_to(self, tally: Tally) -> Tally:
        size = len(tally.mass)
        if self.weights is None:
            mass = tally.mass + np.bincount(self.cells, self.counts, size)
            return Tally(mass, mass, tally.rows + float(self.counts.sum()))
        mass, squares, rows = Tally.of_rows(len(self.cells), self.weights).merged(self.cells, size)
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
            left, spans = total - pilot, pairwise((edges - edges[0]).tolist())
            if _few_rows(edges[-1] - edges[0], len(left)):
                index = np.arange(len(left)).repeat(left)
                rng.shuffle(index)
                yield from (Block.of_counts(np.bincount(index[start:stop])) for start, stop in spans)
                return
            for start, stop in spans:
                drawn = draw_counts(left, stop - start, rng)
                left = left - drawn
                yield Block.of_counts(drawn)

        return cls(Tally.of_counts(pilot), Tally.of_counts(total), blocks)


def table_forecasts(tables: Sequence[CountTable]) -> list[Forecast]:
    _, ratios, tallies, _, deficits, entropies = zip(*tables, strict=True)
    return Forecast.of_each(np.array(ratios), tallies, deficits, entropies)


class TableGame(Game):
    """I(T;Y), or I(T;Y|C) given strata, with a count table that keeps learning."""

    def __init__(self, cells: Cells, counted: BlockCounts) -> None:
        self.cells, self.counted = cells, counted
        self.labels, self.stratum = cells.label, cells.stratum
        self.pilot, self.total = int(counted.pilot.rows), int(counted.total.rows)
        self._overall: Forecast | None = None

    def fit(self, tallies: Sequence[Tally], to_bet: int = 0) -> list[tuple[Forecast, Array]]:
        """For each tally, a forecast and the likelihood in each cell. The first so many are bet with."""
        tables = fit_tables(self.cells, tallies, to_bet)
        return list(zip(table_forecasts(tables), (table.likelihood for table in tables), strict=True))

    def _stages(self, edges: Array) -> Iterator[tuple[Tally, list[Block]]]:
        """Runs of blocks that share one fit, each with the rows that came before it."""
        stage: list[Block] = []
        seen = before = self.counted.pilot
        for block in self.counted.blocks(edges):
            stage.append(block)
            seen = block.added_to(seen)
            if seen.rows >= min(_REFIT * before.rows, edges[-1]):
                yield before, stage
                before, stage = seen, []

    def rounds(self, edges: Array) -> Iterator[Round]:
        stages, at_once = self._stages(edges), max(1, _CELLS_AT_ONCE // len(self.labels))
        while some := list(islice(stages, at_once)):
            tallies = [before for before, _ in some]
            if len(some) < at_once:  # There is room for the table of all rows, which costs little here.
                *fits, (self._overall, _) = self.fit([*tallies, self.counted.total], len(some))
            else:
                fits = self.fit(tallies, len(some))
            for (forecast, likelihood), (_, blocks) in zip(fits, some, strict=True):
                for cells, counts, weights in blocks:
                    yield Round(forecast, likelihood[cells], counts, self.labels[cells], weights)

    def overall(self) -> Forecast:
        return self._overall or self.fit([self.counted.total])[0][0]


class UpperGame(TableGame):
    """A lower bound on −I. The score is ln(r(Y)/p(Y|T)), and the unknown law is p(·|t) for each t.

    ``labels`` is the declared number of values that Y can take; r gives each some probability.
    """

    def __init__(self, cells: Cells, counted: BlockCounts, labels: int) -> None:
        super().__init__(cells, counted)
        self.labels, self.stratum = np.arange(len(cells.code)), cells.code
        self.declared, self.least = labels, -math.log(labels)

    def fit(self, tallies: Sequence[Tally], to_bet: int = 0) -> list[tuple[Forecast, Array]]:
        return [self._fit(tally) for tally in tallies]

    def _fit(self, tally: Tally) -> tuple[Forecast, Array]:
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
