"""What earlier rows lead one to expect of a test. Forecasts steer bets and advice, and prove nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from infobound.data.checks import Array

MAX_LOSS = 0.9
"""The largest share of the wealth that one row can take."""
_MIXES = np.array([1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.8, 0.9])
_DEPTHS = -np.log(_MIXES)
_MIXED, _UNMIXED = _MIXES[:, None], 1 - _MIXES[:, None]


class Tally(NamedTuple):
    """Rows in cells: the sum of their sampling weights in each, the sum of the squares, and their number."""

    mass: Array
    squares: Array
    rows: float

    @classmethod
    def of_counts(cls, counts: Array) -> Self:
        counts = counts.astype(np.float64)
        return cls(counts, counts, float(counts.sum()))

    @classmethod
    def of_rows(cls, rows: int, weights: Array | None = None) -> Self:
        """Each row in a cell of its own."""
        return cls.of_counts(np.ones(rows)) if weights is None else cls(weights, weights**2, rows)

    def merged(self, index: Array, cells: int = 0) -> "Tally":
        """With cell i added to the new cell ``index[i]``."""
        mass = np.bincount(index, self.mass, cells)
        return Tally(
            mass, mass if self.squares is self.mass else np.bincount(index, self.squares, cells), self.rows
        )

    @property
    def effective_rows(self) -> float:
        """How many unweighted rows would be as precise."""
        if self.squares is self.mass:
            return self.rows
        return float(self.mass.sum() ** 2 / max(self.squares.sum(), 1e-300))


def stacked(tallies: Sequence[Tally]) -> tuple[Array, Array]:
    """The masses and the squares, with a row for each tally."""
    mass = np.array([tally.mass for tally in tallies])
    weighted = any(tally.squares is not tally.mass for tally in tallies)
    return mass, np.array([tally.squares for tally in tallies]) if weighted else mass


def cells_met(mass: Array) -> Array | slice:
    """Selects at least the cells that have mass in some row. Only a single, sparse row is worth a copy."""
    if len(mass) > 1 or np.count_nonzero(mass) > 0.8 * mass.size:
        return slice(None)
    return mass[0].nonzero()[0]


class Outlook(ABC):
    """How high a level a quantity will probably be shown to reach."""

    rows: float
    """That the outlook was made from."""
    least: float
    """A value that the truth cannot be below."""

    @property
    @abstractmethod
    def estimate(self) -> float: ...

    @property
    @abstractmethod
    def spread(self) -> float:
        """The estimate's standard error, times the root of the number of rows."""

    @property
    @abstractmethod
    def evident(self) -> bool:
        """Whether the estimate stands out from the noise of its rows."""

    @abstractmethod
    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        """A level that ``rows`` test rows would pass with about this ``power``."""

    def merit(self, rows: float, delta: float) -> float:
        """Of two candidates, the one with more is tested first."""
        return self.estimate

    def margin(self, level: float, rows: float, delta: float) -> float:
        """By how many standard errors, the outlook's own included, a test should clear the level."""
        error = self.spread * math.sqrt(1 / rows + 1 / max(self.rows, 1))
        return (self.supported(rows, delta, power=0.5) - level) / error

    def rows_for(self, level: float, delta: float, power: float = 0.8) -> int | None:
        """About how many test rows the level needs; None unless the estimate is evident and above it."""
        low, high = 1.0, 1e13
        if not self.evident or self.supported(high, delta, power) < level:
            return None
        while high > 1.002 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if self.supported(middle, delta, power) >= level else (middle, high)
        return math.ceil(high)


def _unseen(depths: Array, means: Array, rows: Array | float, mean_weight: Array | float) -> Array:
    """The variance of half a row at the worst score, which allows for a loss that has not been seen yet."""
    return (depths + np.maximum(means, 0)) ** 2 / (2 * (rows * mean_weight + 1) * mean_weight)


def _moments(
    scores: Array, depths: Array, mass: Array, squares: Array, tallies: Sequence[Tally]
) -> Iterator[tuple[Array, Array, float, float]]:
    """From scores by tally, mix and cell: each tally's means, variances, rows and mean weight."""
    counted = np.array([[tally.rows] for tally in tallies], np.float64)
    rows, totals = np.maximum(counted, 1), np.maximum(mass.sum(axis=1, keepdims=True), 1e-6)
    means, mean_weights = (scores @ mass[:, :, None])[:, :, 0] / totals, totals / rows
    deviations = scores - means[:, :, None]
    deviations *= deviations
    variances = (deviations @ squares[:, :, None])[:, :, 0] * (counted / totals**2)
    variances += _unseen(depths, means, rows, mean_weights)
    return zip(means, variances, rows[:, 0].tolist(), mean_weights[:, 0].tolist(), strict=True)


@dataclass(frozen=True)
class Forecast(Outlook):
    """The mean and variance of a row's score Z for each choice of the mix ε. Z is at least −depth."""

    mixes: Array
    depths: Array
    means: Array
    variances: Array
    rows: float
    mean_weight: float = 1.0
    """Of the sampling weights, the largest of which is 1."""
    deficit: float = 0.0
    """How far the mean is expected to rise as the decoder learns."""
    least: float = 0.0
    max_loss: float = MAX_LOSS
    max_unaimed_loss: float = MAX_LOSS
    """The same for a bound, which unlike a test of one floor cannot stop while it is ahead."""
    ceiling: float = math.inf
    """The label's entropy, which leaving a row out can overshoot by a hair."""

    @classmethod
    def of_ratios(cls, ratios: Array, tally: Tally | None = None, deficit: float = 0.0) -> Self:
        """From held-out values of q(y|t)/p(y)."""
        tally = tally or Tally.of_rows(len(ratios))
        return cls.of_each(ratios[None], [tally], [deficit], [math.inf])[0]

    @classmethod
    def of_each(
        cls, ratios: Array, tallies: Sequence[Tally], deficits: Sequence[float], ceilings: Sequence[float]
    ) -> list[Self]:
        """`of_ratios` for each row of ``ratios``, all at once."""
        mass, squares = stacked(tallies)
        met = cells_met(mass)
        scores = _UNMIXED * ratios[:, None, met]
        scores += _MIXED
        moments = _moments(np.log(scores, out=scores), _DEPTHS, mass[:, met], squares[:, met], tallies)
        return [
            cls(_MIXES, _DEPTHS, *each, deficit=deficit, ceiling=ceiling)
            for each, deficit, ceiling in zip(moments, deficits, ceilings, strict=True)
        ]

    @classmethod
    def of_scores(cls, scores: Array, depth: float, tally: Tally | None = None, least: float = 0.0) -> Self:
        tally, depths = tally or Tally.of_rows(len(scores)), np.array([depth])
        [moments] = _moments(scores[None, None], depths, tally.mass[None], tally.squares[None], [tally])
        return cls(np.zeros(1), depths, *moments, least=least)

    @classmethod
    def of_moments(
        cls, mixes: Array, depths: Array, means: Array, variances: Array, rows: float, mean_weight: float
    ) -> Self:
        return cls(
            mixes, depths, means, variances + _unseen(depths, means, rows, mean_weight), rows, mean_weight
        )

    @property
    def estimate(self) -> float:
        """What the decoder achieves on held-out rows."""
        best = min(float(self.means.max()), self.ceiling)
        return best if best > self.least + 1e-10 else self.least

    @property
    def spread(self) -> float:
        return math.sqrt(self.variances[self.bounds(self.rows, 0.05).argmax()])

    @property
    def evident(self) -> bool:
        best = self.means.argmax()
        return bool(self.estimate - self.least > 2 * math.sqrt(self.variances[best] / self.rows))

    def bounds(self, rows: float, delta: float, power: float = 0.5) -> Array:
        """For each mix, a value that the lower bound from ``rows`` test rows reaches with this chance."""
        need = -math.log(delta) / rows
        boldest = self.mean_weight * self.max_loss / (self.depths + np.maximum(self.means, 0))
        rates = np.minimum(np.sqrt(2 * need / self.variances), boldest)
        expected = self.means - rates * self.variances / 2 - need / rates
        return expected if power == 0.5 else expected - ndtri(power) * np.sqrt(self.variances / rows)

    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        return max(self.least, float(self.bounds(rows, delta, power).max()))
