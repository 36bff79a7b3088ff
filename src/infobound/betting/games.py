"""Betting on test rows, block by block, for a lower bound, a p-value or a decision."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from infobound.betting.bettor import Bettor, Round
from infobound.betting.stakes import Forecast, choose_stake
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

    def _play(self, delta: float) -> Bettor:
        bettor, edges = Bettor(self.stratum), self._edges()
        for block, played in enumerate(self.rounds(edges)):
            bettor = bettor.step(played, *choose_stake(played.forecast, edges, block, delta))
        return bettor.settled()

    def lower(self, delta: float) -> float:
        return self._play(delta).lower(delta, self.least)

    def p_value(self, floor: float) -> float:
        """Its stakes do not depend on the level at which it will be used."""
        return math.exp(-max(0.0, self._play(_P_VALUE_LEVEL).evidence(floor)))

    def passes(self, floor: float, delta: float) -> bool:
        """Stakes aim at the floor, and the betting stops as soon as the evidence reaches 1/δ."""
        bettor, edges = Bettor(self.stratum), self._edges(_AIMED_SHARES)
        for block, played in enumerate(self.rounds(edges)):
            aim = (floor, bettor.evidence(floor))
            bettor = bettor.step(played, *choose_stake(played.forecast, edges, block, delta, aim)).settled(
                0.01
            )
            if bettor.evidence(floor) >= -math.log(delta):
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
