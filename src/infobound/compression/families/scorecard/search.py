"""Choose the cuts of all columns together, for what their sum predicts.

Each step splits the bin whose score statistic is highest, given all bins so far, and refits every effect.
Bins are joined again whenever that gives a better card of the size before, which moves early cuts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from infobound.compression.families.conditions import SLOTS
from infobound.data.checks import Array

_RIDGE = 0.25
_TRIED_SPLITS = 2
_SETTLED = 8.0
"""After a Newton step that promises less than half as many nats, hardly any are left to gain."""
_MISSING = SLOTS - 1


@dataclass(frozen=True)
class CardProblem:
    slots: Array
    nominal: Array
    directions: Array
    """For each column: 1 if its effect may only rise, −1 if it may only fall, or else 0."""
    target: Array
    """Each row's chance of a class if ``logistic``, or else a number whose noise has variance 1."""
    logistic: bool
    weights: Array
    """Their mean is 1."""
    least_share: float = 0.0
    """Of the rows, in any bin."""

    @cached_property
    def spread(self) -> sparse.csc_array:
        """Multiplying by it sums rows in each slot of each column."""
        rows, width = self.slots.shape
        flat = (self.slots + SLOTS * np.arange(width)).ravel()
        starts = np.arange(0, len(flat) + 1, width)
        return sparse.csc_array((np.ones(len(flat)), flat, starts), shape=(width * SLOTS, rows))

    @cached_property
    def masses(self) -> Array:
        return (self.spread @ self.weights).reshape(-1, SLOTS)

    def loss(self, sums: Array) -> float:
        if self.logistic:
            softplus = np.maximum(sums, 0) + np.log1p(np.exp(-np.abs(sums)))
            return float(self.weights @ (softplus - self.target * sums))
        return float(self.weights @ (sums - self.target) ** 2 / 2)

    def derivatives(self, sums: Array) -> tuple[Array, Array]:
        """For each row: how fast the loss falls as its sum rises, and the loss's curvature."""
        if not self.logistic:
            return self.weights * (self.target - sums), self.weights
        chances = expit(sums)
        return self.weights * (self.target - chances), self.weights * chances * (1 - chances)


def _design(problem: CardProblem, bins: Array) -> tuple[list[tuple[int, int]], Array]:
    """The column and number of each bin in use, and for each of them and the intercept, the rows in it."""
    terms = [
        (int(column), number)
        for column in np.flatnonzero(bins.any(axis=1))
        for number in range(bins[column].max() + 1)
    ]
    design = np.ones((len(terms) + 1, len(problem.slots)))
    codes = {column: bins[column].take(problem.slots[:, column]) for column, number in terms if number == 0}
    for row, (column, number) in enumerate(terms):
        design[row] = codes[column] == number
    return terms, design


@dataclass(frozen=True)
class Steps:
    """A sum of step functions, fitted."""

    problem: CardProblem
    bins: Array
    """For each column, the bin of each slot, numbered from 0. An unused column has a single bin."""
    effects: Array
    """For each column, what each slot adds."""
    intercept: float
    sums: Array
    loss: float
    """In nats over all rows, with the ridge."""
    covariance: Array
    """Of the effects of the bins in use, and then the intercept."""

    @classmethod
    def fit(cls, problem: CardProblem, bins: Array, effects: Array, intercept: float) -> Self:
        """Damped Newton steps from the given effects."""
        terms, design = _design(problem, bins)
        values = np.array([*(effects[column, bins[column] == at].mean() for column, at in terms), intercept])
        ridge = np.append(np.full(len(terms), _RIDGE), 1e-9)

        def judged(values: Array) -> tuple[Array, float]:
            sums = values @ design
            return sums, problem.loss(sums) + float(ridge @ values**2) / 2

        sums, loss = judged(values)
        for _ in range(30):
            pull, curvature = problem.derivatives(sums)
            scaled = design * np.sqrt(curvature)
            covariance = np.linalg.inv(scaled @ scaled.T + np.diag(ridge))
            slope = design @ pull - ridge * values
            step = covariance @ slope
            while (trial := judged(values + step))[1] > loss + 1e-6:
                step /= 2
            values, (sums, loss) = values + step, trial
            if not problem.logistic or step @ slope < _SETTLED:
                break
        effects = np.zeros(bins.shape)
        for (column, number), value in zip(terms, values, strict=False):
            effects[column, bins[column] == number] = value
        return cls(problem, bins, effects, float(values[-1]), sums, loss, covariance)

    @property
    def cuts(self) -> int:
        return int(self.bins.max(axis=1).sum())

    def _moved(self, column: int, slots: Array, number: int) -> Self:
        """With those slots of a column in the bin of that number."""
        bins = self.bins.copy()
        bins[column, slots] = number
        bins[column] = np.unique(bins[column], return_inverse=True)[1]
        return self.fit(self.problem, bins, self.effects, self.intercept)

    def _joined(self, column: int, first: int, second: int) -> Self:
        return self._moved(column, self.bins[column] == second, first)

    def _intervals(self, column: int) -> list[int]:
        """The bins of a number, from low to high. A bin of missing values alone is not among them."""
        filled = self.problem.masses[column, :_MISSING] > 0
        return list(dict.fromkeys(self.bins[column, :_MISSING][filled].tolist()))

    def _effect(self, column: int, number: int) -> float:
        return float(self.effects[column, self.bins[column] == number][0])

    def _in_order(self) -> Self:
        """With neighbouring bins joined until every column runs in the direction that it must."""
        directions = self.problem.directions
        breaches = [
            (directions[column] * (self._effect(column, high) - self._effect(column, low)), column, low, high)
            for column in np.flatnonzero(directions).tolist()
            for low, high in pairwise(self._intervals(column))
        ]
        if not breaches or min(breaches)[0] >= 0:
            return self
        return self._joined(*min(breaches)[1:])._in_order()

    def _splits(self) -> Iterator[tuple[int, Array]]:
        """The best way to split each bin, as a column and the slots that leave; the most promising first."""
        problem, (pull, curvature) = self.problem, self.problem.derivatives(self.sums)
        design = _design(problem, self.bins)[1]
        sums = problem.spread @ np.column_stack([pull, problem.weights, (design * curvature).T])
        sums = sums.reshape(len(self.bins), SLOTS, -1)

        columns, numbers = np.nonzero(np.arange(SLOTS) <= self.bins.max(axis=1, keepdims=True))
        leaning = sums[:, :, 0] / (sums[:, :, -1] + 1)
        places = np.where(problem.nominal[:, None], leaning, np.arange(SLOTS))[columns]
        # A number's missing values go with its high values, and then, in a second try, with its low ones.
        again = ~problem.nominal[columns] & (self.bins[columns, _MISSING] == numbers)
        again &= problem.masses[columns, _MISSING] > 0
        places = np.concatenate([places, (places[again] + 1) % SLOTS])
        columns, numbers = np.append(columns, columns[again]), np.append(numbers, numbers[again])

        order = np.argsort(places, axis=1, kind="stable")
        inside = self.bins[columns[:, None], order] == numbers[:, None]
        leaving = np.cumsum(sums[columns[:, None], order] * inside[:, :, None], axis=1)
        pulls, masses, overlaps = leaving[:, :, 0], leaving[:, :, 1], leaving[:, :, 2:]
        unexplained = overlaps[:, :, -1] - ((overlaps @ self.covariance) * overlaps).sum(axis=2)
        statistics = pulls**2 / (np.maximum(unexplained, 0) + _RIDGE)

        least = max(problem.least_share * len(problem.slots), 1e-6)
        allowed = inside & (masses >= least) & (masses[:, -1:] - masses >= least)
        known = np.cumsum(
            inside & (order != _MISSING) & (problem.masses[columns[:, None], order] > 0), axis=1
        )
        parts_numbers = (known > 0) & (known < known[:, -1:])
        allowed &= ~parts_numbers | (pulls * problem.directions[columns, None] <= 0)
        statistics = np.where(allowed, statistics, 0)
        for at in np.argsort(-statistics.max(axis=1), kind="stable"):
            if statistics[at].max() > 0:
                end = statistics[at].argmax() + 1
                yield int(columns[at]), order[at, :end][inside[at, :end]]

    def grown(self, toll: float) -> Self | None:
        """With one more cut, if one earns the toll. Keeping to a direction may then undo others."""
        trials: list[Self] = []
        for tried, (column, slots) in enumerate(self._splits(), 1):
            trial = self._moved(column, slots, SLOTS)._in_order()
            trials += [trial] if trial.loss < self.loss - toll else []
            if tried >= (_TRIED_SPLITS if trials else 3 * _TRIED_SPLITS):
                break
        return min(trials, key=lambda trial: trial.loss, default=None)

    def pruned(self, most: float) -> Self | None:
        """Without the cut whose Wald statistic is least, if that seems to lose at most so many nats."""
        costs, offset = {}, 0
        for column in np.flatnonzero(self.bins.any(axis=1)).tolist():
            count, intervals = self.bins[column].max() + 1, self._intervals(column)
            for pair in combinations(range(count), 2):
                places = [intervals.index(number) for number in pair if number in intervals]
                if self.problem.nominal[column] or len(places) < 2 or abs(places[0] - places[1]) == 1:
                    at, other = offset + pair[0], offset + pair[1]
                    variance = self.covariance[at, at] + self.covariance[other, other]
                    difference = self._effect(column, pair[0]) - self._effect(column, pair[1])
                    costs[column, *pair] = difference**2 / (variance - 2 * self.covariance[at, other])
            offset += count
        cheapest = min(costs, key=costs.__getitem__)
        return self._joined(*cheapest)._in_order() if costs[cheapest] / 2 <= most else None


def grow_steps(problem: CardProblem) -> Iterator[Steps]:
    """Sums with ever more cuts, from none, for as long as another cut is worth having."""
    bins = np.zeros((problem.slots.shape[1], SLOTS), np.int64)
    steps = Steps.fit(problem, bins, np.zeros(bins.shape), 0.0)
    at_first, given = steps.loss, -1
    while True:
        toll = max(0.5, 1e-4 * (at_first - steps.loss))
        larger = steps.grown(toll)
        if larger is not None and larger.cuts > steps.cuts > 0:
            exchanged = larger.pruned(steps.loss - toll - larger.loss)
            larger = exchanged if exchanged and exchanged.loss < steps.loss - toll else larger
        if (larger is None or larger.cuts > steps.cuts) and steps.cuts > given:
            given = steps.cuts
            yield steps
        if larger is None:
            return
        steps = larger
