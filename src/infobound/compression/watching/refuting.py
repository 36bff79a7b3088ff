"""Tests that a requirement is missed. docs/proofs.md has the proofs.

Each gives True with probability at most δ if the requirement is met. The rank part only steers the bets.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from infobound.betting.bettor import Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import Game, ScoreGame, cut
from infobound.betting.shares import PairedRows
from infobound.data.checks import Array
from infobound.decoders.models.counts import tabulate


def mean_is_below(
    scores: Array, pilot: int, weights: Array | None, most: float, level: float, delta: float
) -> bool:
    """For scores of at most ``most``, of which the first ``pilot`` are only learnt from."""
    span = max(most - scores[:pilot].min(initial=most), most - level)
    return ScoreGame(most - scores, pilot, weights, span=span).passes(most - level, delta)


def _pilot_rates(levels: Array, pilot: int, weights: Array | None, count: int) -> Array:
    """A law of the label that is fixed before the rows that are bet on."""
    mass = Tally.of_rows(pilot, cut(weights, slice(pilot))).mass
    counts = np.bincount(levels[:pilot], mass, count) + (mass.mean() if pilot else 1) / 2 + 1e-100
    return counts / counts.sum()


def extracts_less(scored: PairedRows, pilot: int, most: Array, level: float, delta: float) -> bool:
    """Whether predictions that give each label at most ``most`` extract fewer nats than the level."""
    rates = _pilot_rates(scored.labels, pilot, scored.weights, len(most))
    scores = np.log(scored.decoder / rates[scored.labels])
    top = max(float(np.log(most / rates).max()), level + 1e-3)
    return mean_is_below(scores, pilot, scored.weights, top, level, delta)


class _ShortfallGame(Game):
    """A row scores ρ ln m(Y|X) + (1 − ρ) ln r(Y) − ln p(Y|T), and the unknown law is p(·|t) for each t."""

    def __init__(self, paired: PairedRows, pilot: int, count: int, least: float, share: float) -> None:
        rates = _pilot_rates(paired.labels, pilot, paired.weights, count)
        cells, self.cell = tabulate(np.asarray(paired.codes), paired.labels)
        self.pilot, self.total, self.stratum, self.weights = pilot, len(self.cell), cells.code, paired.weights
        self.offsets = share * np.log(paired.baseline) + (1 - share) * np.log(rates[paired.labels])
        # The extra 1 in the depth keeps the sum convex in p.
        self.depth = 1 - share * math.log(least) - (1 - share) * math.log(rates.min())

    def _forecast(self, rows: int) -> Forecast:
        assert self.stratum is not None
        tally, cell = Tally.of_rows(rows, cut(self.weights, slice(rows))), self.cell[:rows]
        mass = np.bincount(cell, tally.mass, len(self.stratum)) + 1e-100
        laws = mass / np.bincount(self.stratum, mass)[self.stratum]
        return Forecast.of_scores(self.offsets[:rows] - np.log(laws[cell]), self.depth, tally)

    def rounds(self, edges: Array) -> Iterator[Round]:
        forecast = self._forecast(self.pilot)
        for start, stop in pairwise(edges):
            block, ones = slice(start, stop), np.ones(stop - start)
            yield Round(forecast, ones, ones, self.cell[block], cut(self.weights, block), self.offsets[block])

    def overall(self) -> Forecast:
        return self._forecast(self.total)


def keeps_less(paired: PairedRows, pilot: int, count: int, least: float, share: float, delta: float) -> bool:
    """Whether the codes keep less than that share of what the baseline extracts.

    The label has ``count`` levels, and the baseline gives each a probability of at least ``least``.
    """
    return _ShortfallGame(paired, pilot, count, least, share).passes(0.0, delta)


def gap_is_above(
    groups: Array, codes: Array, pilot: int, weights: Array | None, level: float, delta: float
) -> bool:
    """The pilot rows pick two groups and the codes that favour one. The others bound both rates."""
    mass, width = Tally.of_rows(pilot, cut(weights, slice(pilot))).mass, int(codes.max()) + 1
    table = np.bincount(groups[:pilot] * width + codes[:pilot], mass, (groups.max() + 1) * width)
    table = table.reshape(-1, width)
    laws = table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)
    noise = 1 / np.sqrt(np.bincount(groups[:pilot], minlength=len(laws)) + 1e-9)
    promise = np.maximum(laws[:, None] - laws, 0).sum(axis=2) - noise[:, None] - noise
    np.fill_diagonal(promise, -np.inf)
    favoured, other = np.unravel_index(promise.argmax(), promise.shape)
    selected = (laws[favoured] > laws[other])[codes]

    def least_rate(group: int, events: Array) -> float:
        rows = np.flatnonzero(groups == group)
        game = ScoreGame(events[rows], int((rows < pilot).sum()), None if weights is None else weights[rows])
        return game.lower(delta / 2) if game.pilot < game.total else 0.0

    return least_rate(int(favoured), selected) + least_rate(int(other), ~selected) - 1 > level
