"""`Alarm`: bets, restarted at every block, that predictions have fallen below a level.

Its capital starts at 1. While the level is kept it is a nonnegative supermartingale, and so ever reaches
1/δ with probability at most δ. docs/proofs.md has the proof.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from infobound.betting.bettor import Bettor, Round
from infobound.betting.forecasts import MAX_LOSS, Forecast, Tally
from infobound.betting.games import cut
from infobound.betting.shares import PairedRows
from infobound.data.checks import Array

_BLOCK = 50
_STAKES = np.array([1.0, 0.4, 0.15, 0.05, 0.015])
"""As shares of the largest stake that is safe."""
_MEMORY = 100
"""The base rate is that of about so many recent rows for each level of the label, and at least ten levels."""
_ANCHOR = 0.05
"""So much of the fitted base rate stays in it."""
_NO_FORECAST = Forecast.of_scores(np.zeros(1), 1.0)
"""The stakes are fixed, so the forecast that a round carries steers nothing."""


def _unspent(rows: int) -> float:
    """Block k of a full size gets the capital 1/(k(k + 1))."""
    return 1 / (1 + rows / _BLOCK)


@dataclass(frozen=True)
class Alarm:
    rates: Array
    """Of the label's levels in recent rows."""
    wealth: Array
    """For each stake, the log of the capital of all bets that were started."""
    rows: int = 0
    raised_at: int | None = None
    """The number of rows after which the evidence first reached the threshold."""

    @classmethod
    def start(cls, base: Array) -> Self:
        return cls(base, np.full(len(_STAKES), -1e3))

    @property
    def evidence(self) -> float:
        """The log of the whole capital, with what is still unspent."""
        return float(np.logaddexp(np.logaddexp.reduce(self.wealth), math.log(_unspent(self.rows))))

    def after(
        self, scored: PairedRows, base: Array, most: Array, level: float, delta: float, trusted: bool = True
    ) -> Self:
        """After more rows in random order. The predictions give each label a probability of at most ``most``.

        Rows that are not ``trusted`` to be independent may lose capital, but never gain any.
        """
        alarm = self
        for start in range(0, len(scored.labels), _BLOCK):
            block = slice(start, start + _BLOCK)
            labels, mass = (
                scored.labels[block],
                Tally.of_rows(len(scored.labels[block]), cut(scored.weights, block)).mass,
            )
            rates = (1 - _ANCHOR) * alarm.rates + _ANCHOR * base
            shortfalls = mass * (level - np.log(scored.decoder[block] / rates[labels]))
            depth = max(float(np.log(most / rates).max()) - level, 0.01)
            alarm = alarm._bet(shortfalls, depth, trusted)._learn(labels, mass)
            if alarm.raised_at is None and alarm.evidence >= -math.log(delta):
                alarm = replace(alarm, raised_at=alarm.rows)
        return alarm

    def _bet(self, shortfalls: Array, depth: float, trusted: bool) -> Self:
        """No shortfall is below −depth."""
        played, rows = Round(_NO_FORECAST, shortfalls, np.ones(len(shortfalls))), self.rows + len(shortfalls)
        gains = np.array([Bettor().step(played, stake, 0.0).wealth for stake in _STAKES * MAX_LOSS / depth])
        fresh = math.log((_unspent(self.rows) - _unspent(rows)) / len(_STAKES))
        wealth = np.logaddexp(self.wealth, fresh) + (gains if trusted else np.minimum(gains, 0))
        return replace(self, wealth=wealth, rows=rows)

    def _learn(self, labels: Array, mass: Array) -> Self:
        if not mass.any():
            return self
        step = mass.sum() ** 2 / (mass @ mass) / (_MEMORY * max(len(self.rates), 10))
        seen = np.bincount(labels, mass, len(self.rates)) / mass.sum()
        return replace(self, rates=(1 - step) * self.rates + step * seen)
