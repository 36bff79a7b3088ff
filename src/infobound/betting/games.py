"""Betting on test rows, block by block, for a lower bound, a p-value or a decision."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from infobound.betting.stakes import Forecast, choose_stake
from infobound.betting.wealth import Bets, solve_bound, worst_case
from infobound.data.checks import Array

GROWTH = 1.4
"""A block of a bound is this many times the rows before it, less those rows."""

_P_VALUE_LEVEL = 0.01
_AIMED_SHARES = np.concatenate([np.arange(1, 23) / 24, 1 - 0.7 ** np.arange(1, 10) / 12])


class Evidence(Protocol):
    """What the test rows say about one quantity. Use one of these methods, once."""

    def lower(self, delta: float) -> float:
        """Exceeds the truth with probability at most δ."""

    def p_value(self, floor: float) -> float:
        """For the hypothesis that the truth is below the floor."""

    def passes(self, floor: float, delta: float) -> bool:
        """True with probability at most δ if the truth is below the floor."""


@dataclass(frozen=True)
class Round:
    """One block: a forecast from the rows before it, then its weighted outcomes."""

    forecast: Forecast
    values: Array
    """Likelihoods q(y|t) of the ``labels``; without labels, the scores themselves."""
    weights: Array
    labels: Array | None = None


class _Ledger:
    """The bets made so far."""

    def __init__(self, stratum: Array | None) -> None:
        self.stratum = stratum
        self.rows: list[float] = []
        self.stakes: list[float] = []
        self._known = 0.0
        self._terms: list[tuple[Array, ...]] = []
        self._law: Array | None = None

    def add(self, played: Round, stake: float, mix: float) -> None:
        if stake <= 0:
            return
        self.rows.append(float(played.weights.sum()))
        self.stakes.append(stake)
        if played.labels is None:
            self._known += float(played.weights @ np.log1p(stake * played.values))
        else:
            settings = (np.full(len(played.labels), value) for value in (stake, mix))
            self._terms.append((played.labels, played.values, played.weights, *settings))

    def wealth(self, tolerance: float) -> float:
        if not self._terms:
            return self._known
        bets = Bets(*(np.concatenate(column) for column in zip(*self._terms, strict=True)))
        wealth, self._law = worst_case(bets, self.stratum, self._law, tolerance)
        return wealth

    def evidence(self, floor: float, tolerance: float) -> float:
        return self.wealth(tolerance) - float(np.log1p(np.array(self.stakes) * floor) @ self.rows)


class Game(ABC):
    """Rows in random order. The first ``pilot`` are only learnt from; the others are bet on."""

    pilot: int
    total: int
    stratum: Array | None = None
    least = 0.0
    """A value that the truth cannot be below."""

    @abstractmethod
    def rounds(self, edges: Array) -> Iterator[Round]:
        """A round for each block between neighbouring ``edges``, fitted on earlier rows alone."""

    @abstractmethod
    def overall(self) -> Forecast:
        """Held-out scores over all rows. Call it after the betting."""

    def _edges(self, shares: Array | None = None) -> Array:
        start = max(self.pilot, 10)
        steps = np.arange(1, round(math.log(self.total / start, GROWTH)))
        inner = start * GROWTH**steps
        if shares is not None:
            inner = np.append(inner, self.pilot + shares * (self.total - self.pilot))
        return np.unique(np.concatenate([[self.pilot], inner, [self.total]]).astype(np.int64))

    def _play(self, delta: float) -> _Ledger:
        ledger, edges = _Ledger(self.stratum), self._edges()
        for block, played in enumerate(self.rounds(edges)):
            ledger.add(played, *choose_stake(played.forecast, edges, block, delta))
        return ledger

    def lower(self, delta: float) -> float:
        ledger = self._play(delta)
        target = ledger.wealth(1e-3) + math.log(delta)
        return solve_bound(target, np.array(ledger.rows), np.array(ledger.stakes), self.least)

    def p_value(self, floor: float) -> float:
        """Its stakes do not depend on the level at which it will be used."""
        return math.exp(-max(0.0, self._play(_P_VALUE_LEVEL).evidence(floor, 1e-3)))

    def passes(self, floor: float, delta: float) -> bool:
        """Stakes aim at the floor, and the betting stops as soon as the evidence reaches 1/δ."""
        ledger, edges, evidence = _Ledger(self.stratum), self._edges(_AIMED_SHARES), 0.0
        for block, played in enumerate(self.rounds(edges)):
            ledger.add(played, *choose_stake(played.forecast, edges, block, delta, (floor, evidence)))
            evidence = ledger.evidence(floor, 0.01)
            if evidence >= -math.log(delta):
                return True
        return False


class ScoreGame(Game):
    """The mean of a score between 0 and 1, such as an accuracy."""

    def __init__(self, scores: Array, pilot: int) -> None:
        self.scores, self.pilot, self.total = scores.astype(np.float64), pilot, len(scores)

    @staticmethod
    def forecast(scores: Array) -> Forecast:
        return Forecast.of_scores(scores.astype(np.float64), depth=0.01)

    def rounds(self, edges: Array) -> Iterator[Round]:
        for start, stop in pairwise(edges):
            yield Round(self.forecast(self.scores[:start]), self.scores[start:stop], np.ones(stop - start))

    def overall(self) -> Forecast:
        return self.forecast(self.scores)
