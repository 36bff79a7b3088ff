"""Games in which a fitted model scores each row."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from infobound.betting.bettor import Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import Game, cut
from infobound.data.checks import Array
from infobound.decoders.base import Plan, Sequenced
from infobound.decoders.models.counts import tabulate
from infobound.decoders.targets import Target, unchanged

_MAX_REFIT_ROWS = 100_000


def likelihood_ratios(
    likelihoods: Array, labels: Array, strata: Array | None = None, weights: Array | None = None
) -> Array:
    """q(y|t)/p(y), with p the labels' frequency (within each stratum)."""
    cells, index = tabulate(np.zeros_like(labels), labels, strata)
    counts = np.bincount(index, weights) + 1e-100
    return likelihoods / (counts / np.bincount(cells.code, counts)[cells.code])[index]


class RowGame(Game):
    """``decode(known, stop)`` gives q(y|t) for rows ``known`` to ``stop``, fitted on the rows before them.

    A decoder that ``learns`` is fitted again each time the rows seen have doubled.
    """

    def __init__(
        self, plan: Plan, rows: Sequenced, decode: Callable[[int, int], Array], learns: bool
    ) -> None:
        self.plan, self.rows, self.decode, self.learns = plan, rows, decode, learns
        self.pilot, self.total = rows.pilot, len(rows.y)
        levels = plan.quantiser(rows.y)
        cells, index = tabulate(np.zeros_like(levels), levels, rows.strata)
        self.labels, self.stratum = cells.label[index], cells.stratum
        self.likelihoods = np.zeros(self.total)

    def rounds(self, edges: Array) -> Iterator[Round]:
        decoded = self.pilot
        for start, stop in pairwise(edges):
            if start == decoded:
                worthwhile = (edges >= 1.9 * start) & (edges <= min(0.8 * self.total, _MAX_REFIT_ROWS))
                decoded = int(edges[worthwhile][0]) if self.learns and worthwhile.any() else self.total
                self.likelihoods[start:decoded] = self.decode(int(start), decoded)
            block = slice(start, stop)
            outcomes = self.likelihoods[block], np.ones(stop - start), self.labels[block]
            yield Round(self.plan.forecast, *outcomes, cut(self.rows.weights, block))

    def overall(self) -> Forecast:
        ratios = likelihood_ratios(self.likelihoods, self.labels, self.rows.strata, self.rows.weights)
        tally = Tally.of_rows(self.total, self.rows.weights)
        return Forecast.of_ratios(np.concatenate([self.plan.ratios, ratios[self.pilot :]]), tally)


@dataclass(frozen=True)
class ModelPlan(Plan):
    """A model of the level, which can be fitted again on more rows."""

    @abstractmethod
    def decode(self, rows: Sequenced, known: int, stop: int) -> Array:
        """As `RowGame` takes it."""

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.decode(rows, rows.pilot, len(rows.y))

    def game(self, rows: Sequenced) -> Game:
        return RowGame(self, rows, partial(self.decode, rows), learns=True)


@dataclass(frozen=True)
class GivenPlan(Plan):
    """The candidate's one column is q(y|t) from a decoder that was fitted elsewhere."""

    def likelihoods(self, rows: Sequenced) -> Array:
        return rows.t.iloc[rows.pilot :, 0].to_numpy(np.float64)

    def game(self, rows: Sequenced) -> RowGame:
        return RowGame(self, rows, lambda known, stop: self.likelihoods(rows), learns=False)


def plan_given(likelihoods: Array, target: Target) -> GivenPlan:
    ratios = likelihood_ratios(likelihoods, target.values, target.strata, target.weights)
    return GivenPlan(unchanged, ratios, Forecast.of_ratios(ratios, target.tally))
