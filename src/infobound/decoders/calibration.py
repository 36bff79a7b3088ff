"""Turn a model's raw output into honest probabilities of the label, and into predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from infobound.data.checks import Array
from infobound.decoders.models.tabular import normal_scores
from infobound.decoders.quantisers import Quantiser, medians_by
from infobound.decoders.table_plan import plan_table
from infobound.decoders.targets import Target, unchanged

_FITTED_CELLS = 400_000
_POWERS = (0.5, 0.65, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
_FLOORS = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1)


def single_score(predictions: Array) -> Array:
    """One number a row where one says it all. Rounding removes what a batch's size can change."""
    rounded = predictions.astype(np.float32).astype(np.float64)
    return rounded[:, 1] if rounded.ndim == 2 and rounded.shape[1] == 2 else rounded


def chances(laws: Array, labels: Array) -> Array:
    """The probability of each row's own label; 0 for one that the laws lack."""
    known = labels < laws.shape[1]
    return laws[np.arange(len(labels)), labels * known] * known


class Calibration(ABC):
    """Its input is what `single_score` gives."""

    @abstractmethod
    def laws(self, scores: Array) -> Array:
        """For each row, a probability for each class or level."""

    @abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """The least and the most probability that any input can get for each label, each as one row."""

    def likelihoods(self, scores: Array, levels: Array) -> Array:
        step = max(1, 10 * _FITTED_CELLS // self.bounds()[0].size)
        blocks = (slice(at, at + step) for at in range(0, max(len(levels), 1), step))
        return np.concatenate([chances(self.laws(scores[rows]), levels[rows]) for rows in blocks])

    def predictions(self, scores: Array) -> Array:
        return self.laws(scores)

    @staticmethod
    def from_arrays(arrays: dict[str, Array]) -> "Calibration":
        """The inverse of ``vars``."""
        return (ScoreCalibration if "knots" in arrays else Tempering)(**arrays)


@dataclass(frozen=True)
class ScoreCalibration(Calibration):
    """Straight lines between the laws at some rising values of a score, and level beyond the ends."""

    knots: Array
    table: Array
    medians: Array
    """Of a numeric label, at each knot; empty for classes."""

    @classmethod
    def identity(cls, sign: float) -> Self:
        """For a score that is ``sign`` times a probability: of the second class if 1, of the first if −1."""
        return cls(np.sort([0.0, sign]), np.eye(2), np.empty(0))

    @classmethod
    def of_classes(cls, scores: Array, target: Target, probabilities: bool) -> Self:
        """Platt's scaling. A score that is not known to be a probability enters by its rank as well."""
        ends = np.r_[:16, -16:0].clip(-len(scores), len(scores) - 1)
        knots = np.unique(
            [*np.quantile(scores, np.linspace(0, 1, 257), method="nearest"), *np.sort(scores)[ends]]
        )
        if probabilities:
            curves = [logit(knots.clip(1e-7, 1 - 1e-7))]
        else:
            ranks = np.interp(knots, np.sort(scores), np.sort(normal_scores(scores)))
            curves = [(knots - scores.mean()) / (scores.std() or 1), ranks]
        basis = np.column_stack([np.ones(len(knots)), *curves])
        prior = np.array([0.0, 1.0] if probabilities else [0.0, 0.0, 0.0])
        weights = target.tally.mass * target.tally.effective_rows
        inputs = np.column_stack([np.interp(scores, knots, column) for column in basis.T])
        weights, positive = weights / max(target.tally.mass.sum(), 1e-300), target.values == 1
        stiffness = 4.0 if probabilities else 0.05

        def loss(slopes: Array) -> tuple[float, Array]:
            odds, away = inputs @ slopes, slopes - prior
            value = weights @ (np.logaddexp(0, odds) - positive * odds) + stiffness * away @ away / 2
            return value, inputs.T @ (weights * (expit(odds) - positive)) + stiffness * away

        # So few rows cannot vouch for a smaller chance, and one would make the model hard to test.
        rate = np.average(positive, weights=weights + 1e-100)
        least = min(2 / len(scores), max(min(rate, 1 - rate), 1 / len(scores)) / 10)
        chance = expit(basis @ minimize(loss, prior, jac=True, method="L-BFGS-B").x)
        chance = np.maximum.accumulate(chance).clip(least, 1 - least)
        return cls(knots, np.column_stack([1 - chance, chance]), np.empty(0))

    @classmethod
    def of_numbers(cls, scores: Array, target: Target, test_rows: int) -> tuple[Self, Quantiser]:
        """A smoothed table of the binned score against the binned label; and the label's bins."""
        plan = plan_table(scores, True, target, test_rows)
        codes, table = plan.table(scores, target)
        table += 0.25 / (len(scores) + 1) / table.shape[1] ** 0.5
        knots = medians_by(codes, scores)
        order = np.unique(knots, return_index=True)[1]
        medians = medians_by(codes, target.values, target.weights)
        laws = table / table.sum(axis=1, keepdims=True)
        return cls(knots[order], laws[order], medians[order]), plan.quantiser

    def laws(self, scores: Array) -> Array:
        place = np.interp(scores, self.knots, np.arange(len(self.knots)))
        below = place.astype(np.int64)
        lower, upper = self.table[below], self.table[np.minimum(below + 1, len(self.knots) - 1)]
        return lower + (place - below)[:, None] * (upper - lower)

    def predictions(self, scores: Array) -> Array:
        return np.interp(scores, self.knots, self.medians) if self.medians.size else self.laws(scores)

    def bounds(self) -> tuple[Array, Array]:
        return self.table.min(axis=0, keepdims=True), self.table.max(axis=0, keepdims=True)

    def ceilings(self, cuts: Array) -> Array:
        """The most probability that any score between two neighbouring cuts gives to each label."""
        at_cuts = self.laws(np.concatenate([[-np.inf], cuts, [np.inf]]))
        most = np.maximum(at_cuts[:-1], at_cuts[1:])
        np.maximum.at(most, np.searchsorted(cuts, self.knots), self.table)
        return most


@dataclass(frozen=True)
class Tempering(Calibration):
    """Raise the probabilities of many classes to a power, and mix in a little of their base rates."""

    power: Array
    base: Array
    """What is mixed in, which sums to less than one."""

    @classmethod
    def identity(cls, classes: int) -> Self:
        return cls(np.array(1.0), np.zeros(classes))

    @classmethod
    def of_classes(cls, laws: Array, target: Target) -> Self:
        rows, classes = slice(max(2000, _FITTED_CELLS // laws.shape[1])), laws.shape[1]
        laws, labels, weights = laws[rows], target.values[rows], target.tally.mass[rows]
        rates = (np.bincount(labels, weights, classes) + weights.mean()) / (
            weights.sum() + classes * weights.mean()
        )
        owns = [chances(cls(np.array(power), np.zeros(classes)).laws(laws), labels) for power in _POWERS]
        shares = np.add(_FLOORS, 0.5 / (len(labels) + 1))
        fits = [
            [weights @ np.log((1 - share) * own + share * rates[labels]) for share in shares] for own in owns
        ]
        power, share = np.unravel_index(np.argmax(fits), np.shape(fits))
        return cls(np.array(_POWERS[power]), shares[share] * rates)

    def laws(self, scores: Array) -> Array:
        sharpened = softmax(self.power * np.log(np.maximum(scores, 1e-100)), axis=1)
        return (1 - self.base.sum()) * sharpened + self.base

    def bounds(self) -> tuple[Array, Array]:
        return self.base[None, :], self.base[None, :] + 1 - self.base.sum()


def calibrate(
    scores: Array, target: Target, test_rows: int, probabilities: bool = True
) -> tuple[Calibration, Quantiser]:
    """From scores for rows that their model did not see. Also returns the levels that the laws are of."""
    if target.kind == "numeric":
        return ScoreCalibration.of_numbers(scores, target, test_rows)
    if scores.ndim == 1:
        return ScoreCalibration.of_classes(scores, target, probabilities), unchanged
    return Tempering.of_classes(scores, target), unchanged
