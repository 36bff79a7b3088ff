"""How much to bet. Everything here is computed from earlier rows, and affects power alone."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from infobound.data.checks import Array

MAX_LOSS = 0.9
"""The largest share of the wealth that one row can take."""

_MIXES = np.array([1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 0.6])


@dataclass(frozen=True)
class Forecast:
    """The mean and variance of a row's score Z for each choice of the mix ε. Z is at least −depth."""

    mixes: Array
    depths: Array
    means: Array
    variances: Array
    rows: float
    deficit: float = 0.0
    """How far the mean is expected to rise as the decoder learns."""
    ceiling: float = math.inf
    """The label's entropy, which leaving a row out can overshoot by a hair."""

    @classmethod
    def of_ratios(cls, ratios: Array, counts: Array | None = None, deficit: float = 0.0) -> Self:
        """From held-out values of q(y|t)/p(y)."""
        scores = np.log(_MIXES[:, None] + (1 - _MIXES[:, None]) * ratios)
        return cls._of(scores, counts, _MIXES, -np.log(_MIXES), deficit)

    @classmethod
    def of_scores(cls, scores: Array, depth: float, counts: Array | None = None) -> Self:
        return cls._of(scores[None, :], counts, np.zeros(1), np.array([depth]), 0.0)

    @classmethod
    def _of(cls, scores: Array, counts: Array | None, mixes: Array, depths: Array, deficit: float) -> Self:
        counts = np.ones(scores.shape[1]) if counts is None else counts
        rows = float(counts.sum())
        means = scores @ counts / rows
        variances = (scores - means[:, None]) ** 2 @ counts / rows
        # Half a row at the worst score allows for a loss that has not been seen yet.
        unseen = (depths + np.maximum(means, 0)) ** 2 / (2 * rows + 2)
        return cls(mixes, depths, means, variances + unseen, rows, deficit)

    @property
    def estimate(self) -> float:
        """What the decoder achieves on held-out rows."""
        best = min(float(self.means.max()), self.ceiling)
        return best if best > 1e-10 else 0.0

    @property
    def spread(self) -> float:
        """The standard deviation of a row's score."""
        return math.sqrt(self.variances[self.bounds(self.rows, 0.05).argmax()])

    @property
    def evident(self) -> bool:
        """Whether the estimate stands out from the noise of its rows."""
        best = self.means.argmax()
        return bool(self.estimate > 2 * math.sqrt(self.variances[best] / self.rows))

    def bounds(self, rows: float, delta: float) -> Array:
        """The lower bound to expect from ``rows`` test rows, for each mix."""
        need = -math.log(delta) / rows
        rates = np.minimum(
            np.sqrt(2 * need / self.variances), MAX_LOSS / (self.depths + np.maximum(self.means, 0))
        )
        return self.means - rates * self.variances / 2 - need / rates

    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        """A floor that ``rows`` test rows would pass with about this ``power``."""
        floors = self.bounds(rows, delta) - ndtri(power) * np.sqrt(self.variances / rows)
        return max(0.0, float(floors.max()))

    def rows_for(self, floor: float, delta: float, power: float = 0.8) -> int | None:
        """About how many test rows the floor needs; None unless the estimate is evident and above it."""
        low, high = 1.0, 1e13
        if not self.evident or self.supported(high, delta, power) < floor:
            return None
        while high > 1.002 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if self.supported(middle, delta, power) >= floor else (middle, high)
        return math.ceil(high)


def _margins(gains: Array, sizes: Array, budget: float) -> Array:
    """max(gains + x, 0), for the x at which Σ sizes · margin² = budget. Gains do not fall."""
    rows, first, second = (np.cumsum((sizes * gains**power)[::-1])[::-1] for power in range(3))
    room = first**2 - rows * (second - budget)
    shifts = (np.sqrt(np.maximum(room, 0)) - first) / rows
    earliest = np.argmax((room > 0) & (gains + shifts > 0))
    return np.maximum(gains + shifts[earliest], 0)


def choose_stake(
    forecast: Forecast, edges: Array, block: int, delta: float, aim: tuple[float, float] | None = None
) -> tuple[float, float]:
    """The stake κ and mix ε for the rows from ``edges[block]`` to ``edges[block + 1]``.

    Each block gets the Kelly bet against the bound that all blocks together are expected to reach, so
    little is staked while the decoder is still poor. With ``aim``, a floor and the log evidence so far,
    the bets are scaled so that the rows left would just supply the missing evidence.
    """
    sizes = np.diff(edges).astype(np.float64)
    need = -math.log(delta)
    best = int(forecast.bounds(sizes.sum(), delta).argmax())
    mean, variance, depth = forecast.means[best], forecast.variances[best], forecast.depths[best]
    gains = forecast.deficit * (1 - (forecast.rows / np.maximum(edges[:-1], 1)) ** 0.75)
    margins = _margins(gains, sizes, 2 * variance * need)
    if aim is None:
        level, rate = mean + gains[block] - margins[block], margins[block] / variance
    else:
        level, evidence = aim
        second_moment = variance + (mean - level) ** 2
        left = max(float(sizes[block:] @ margins[block:] ** 2), 1e-300)
        rate = margins[block] * math.sqrt(2 * (need - evidence) / (second_moment * left))
    rate = min(rate, MAX_LOSS / (depth + max(level, 0)))
    return min(rate / (1 - rate * level), MAX_LOSS / depth), float(forecast.mixes[best])
