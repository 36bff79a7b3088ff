"""Betting on test rows, block by block, for a lower bound, a p-value or a decision."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from infobound.betting.bettor import Bettor, Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.stakes import choose_stake
from infobound.data.checks import Array

GROWTH = 1.4
"""A block of a bound is this many times the rows before it, less those rows."""

_P_VALUE_LEVEL = 0.01
_AIMED_SHARES = np.concatenate([np.arange(1, 23) / 24, 1 - 0.7 ** np.arange(1, 10) / 12])
_KEPT_SHARES = np.array([0.25, 0.5, 0.7, 0.85, 1.0])
_SCORES_MAX_LOSS = 0.99
"""A score that keeps far from its lower limit deserves nearly the largest bet that the limit allows."""
_MISSES_MAX_LOSS = 0.75
"""For a bound on a score that now and then falls to that limit, as pass and fail do."""


class Evidence(ABC):
    """What the test rows say about one quantity. Use one of these methods, once."""

    @abstractmethod
    def lower(self, delta: float) -> float:
        """Exceeds the truth with probability at most δ."""

    @abstractmethod
    def p_value(self, floor: float) -> float:
        """For the hypothesis that the truth is below the floor."""

    @abstractmethod
    def passes(self, floor: float, delta: float) -> bool:
        """True with probability at most δ if the truth is below the floor."""

    @abstractmethod
    def reach(self, floor: float, delta: float) -> float:
        """The floor if it passes, or else a lower level. Exceeds the truth with probability at most δ."""


class Game(Evidence):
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

    def _edges(self, shares: Iterable[float] = ()) -> Array:
        start = max(self.pilot, 10)
        steps = range(1, round(math.log(max(self.total, 1) / start, GROWTH)))
        inner = [start * GROWTH**step for step in steps]
        inner += [self.pilot + share * (self.total - self.pilot) for share in shares]
        return np.array(sorted({self.pilot, *map(int, inner), self.total}))

    def _play(self, delta: float) -> Bettor:
        bettor, edges = Bettor(self.stratum), self._edges()
        for block, played in enumerate(self.rounds(edges)):
            bettor = bettor.step(played, *choose_stake(played.forecast, edges.tolist(), block, delta))
        return bettor

    def lower(self, delta: float) -> float:
        return self._play(delta).lower(delta, self.least)

    def p_value(self, floor: float) -> float:
        """Its stakes do not depend on the level at which it will be used."""
        return math.exp(-max(0.0, self._play(_P_VALUE_LEVEL).settled(floor).evidence(floor)))

    def _aim(self, floor: float, delta: float) -> tuple[bool, list[Bettor]]:
        """Stakes aim at the floor, and the betting stops as soon as the evidence reaches 1/δ.

        Also returns the bettor as it stood at a few points along the way.
        """
        bettor, edges = Bettor(self.stratum), self._edges(_AIMED_SHARES)
        along: list[Bettor] = []
        kept = np.searchsorted(edges[1:], self.pilot + _KEPT_SHARES * (self.total - self.pilot))
        needed, hoped, settled_at = -math.log(delta), 0.0, 0
        for block, played in enumerate(self.rounds(edges)):
            stake, mix = choose_stake(
                played.forecast, edges.tolist(), block, delta, (floor, bettor.evidence(floor) + hoped)
            )
            before, bettor = bettor, bettor.step(played, stake, mix)
            hoped += bettor.hoped(floor) if len(bettor.bets) > len(before.bets) else 0.0
            # Settling goes over all bets again, so it waits until it might decide, or the law is stale.
            if bettor.evidence(floor) + hoped >= needed or edges[block + 1] - self.pilot >= 1.5 * settled_at:
                bettor, hoped, settled_at = (
                    bettor.settled(floor, tolerance=0.01),
                    0.0,
                    edges[block + 1] - self.pilot,
                )
                if bettor.evidence(floor) >= needed:
                    return True, along
            if block in kept:
                along.append(bettor)
        return False, along

    def passes(self, floor: float, delta: float) -> bool:
        return self._aim(floor, delta)[0]

    def reach(self, floor: float, delta: float) -> float:
        """The bets that missed the floor still refute lower levels, at no further risk.

        The last bets of a losing game are rash, so the bound is the best at any of several times.
        """
        passed, along = self._aim(floor, delta)
        best = max((bettor.lower(delta, self.least) for bettor in along), default=self.least)
        return floor if passed else min(best, math.nextafter(floor, -math.inf))


def cut(values: Array | None, rows: slice) -> Array | None:
    """Some rows of an optional array."""
    return None if values is None else values[rows]


class ScoreGame(Game):
    """The mean of a score that is never below ``least``, which is at most 0.

    ``span`` is the width of the score's range, and only sets the scale of the stakes.
    """

    def __init__(
        self, scores: Array, pilot: int, weights: Array | None = None, least: float = 0.0, span: float = 1.0
    ) -> None:
        self.scores, self.pilot, self.total = scores.astype(np.float64), pilot, len(scores)
        self.weights, self.least, self.depth = weights, least, span / 1000 - least

    def _forecast(self, rows: int) -> Forecast:
        tally = Tally.of_rows(rows, cut(self.weights, slice(rows)))
        known = self.scores[:rows]
        forecast = Forecast.of_scores(known, self.depth, tally, self.least)
        # Scores that have all been equal are most likely passes, with a fail still to come.
        low, high = known.min(initial=math.inf) - self.least, known.max(initial=self.least) - self.least
        unaimed = _SCORES_MAX_LOSS if high / 4 < low < high else _MISSES_MAX_LOSS
        return replace(forecast, max_loss=_SCORES_MAX_LOSS, max_unaimed_loss=unaimed)

    def rounds(self, edges: Array) -> Iterator[Round]:
        fitted = -1
        for start, stop in pairwise(edges):
            if start >= 1.1 * fitted:
                forecast, fitted = self._forecast(start), start
            block = slice(start, stop)
            yield Round(forecast, self.scores[block], np.ones(stop - start), None, cut(self.weights, block))

    def overall(self) -> Forecast:
        return self._forecast(self.total)
