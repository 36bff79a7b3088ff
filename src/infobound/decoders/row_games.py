"""Games in which a fitted model scores each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from infobound.betting.bettor import Round
from infobound.betting.games import Game
from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.decoders.models.counts import tabulate
from infobound.decoders.targets import Target

_MAX_REFIT_ROWS = 100_000


def likelihood_ratios(likelihoods: Array, labels: Array, strata: Array | None = None) -> Array:
    """q(y|t)/p(y), with p the labels' frequency (within each stratum)."""
    cells, index = tabulate(np.zeros_like(labels), labels, strata)
    counts = np.bincount(index)
    return likelihoods / (counts / np.bincount(cells.code, counts)[cells.code])[index]


class RowGame(Game):
    """``decode(known, stop)`` gives q(y|t) for rows ``known`` to ``stop``, fitted on the rows before them.

    A decoder that ``learns`` is fitted again each time the rows seen have doubled.
    """

    def __init__(
        self,
        labels: Array,
        strata: Array | None,
        pilot_ratios: Array,
        decode: Callable[[int, int], Array],
        learns: bool,
    ) -> None:
        self.pilot, self.total = len(pilot_ratios), len(labels)
        cells, index = tabulate(np.zeros_like(labels), labels, strata)
        self.labels, self.stratum, self.strata = cells.label[index], cells.stratum, strata
        self.pilot_ratios, self.decode, self.learns = pilot_ratios, decode, learns
        self.likelihoods = np.zeros(self.total)

    def rounds(self, edges: Array) -> Iterator[Round]:
        forecast, decoded = Forecast.of_ratios(self.pilot_ratios), self.pilot
        for start, stop in pairwise(edges):
            if start == decoded:
                worthwhile = (edges >= 1.9 * start) & (edges <= min(0.8 * self.total, _MAX_REFIT_ROWS))
                decoded = int(edges[worthwhile][0]) if self.learns and worthwhile.any() else self.total
                self.likelihoods[start:decoded] = self.decode(int(start), decoded)
            yield Round(
                forecast, self.likelihoods[start:stop], np.ones(stop - start), self.labels[start:stop]
            )

    def overall(self) -> Forecast:
        ratios = likelihood_ratios(self.likelihoods, self.labels, self.strata)
        return Forecast.of_ratios(np.concatenate([self.pilot_ratios, ratios[self.pilot :]]))


@dataclass(frozen=True)
class GivenPlan:
    """The candidate's one column is q(y|t) from a decoder that was fitted elsewhere."""

    ratios: Array
    forecast: Forecast

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> RowGame:
        likelihoods = t.iloc[:, 0].to_numpy(np.float64)
        return RowGame(y, strata, self.ratios, lambda known, stop: likelihoods[known:stop], learns=False)


def plan_given(likelihoods: Array, target: Target) -> GivenPlan:
    ratios = likelihood_ratios(likelihoods, target.values, target.strata)
    return GivenPlan(ratios, Forecast.of_ratios(ratios))
