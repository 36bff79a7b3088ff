"""Several classes. Each but the first has its own η, which is its log odds against the first.

The mean of log Σ e^η over a Gaussian has no closed form. Fits and predictions average over fixed points, and
the certificates use closed-form bounds instead.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp, ndtri, softmax

from infobound.bayes.certificates import losses
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.models.outcomes import as_classes
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.families.base import OutcomeFamily, Terms
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.bayes.regression.supremum import concave_supremum
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_text

MOST_CLASSES = 50
_PREDICTING_POINTS = 512
_INTERVAL_POINTS = 4096
_CHUNK_CELLS = 2**17


@cache
def _points(size: int, count: int) -> Array:
    """Evenly spread points, one a column, with the standard normal's first three moments exactly."""
    primes = [n for n in range(2, 230) if all(n % divisor for divisor in range(2, n))]
    half = ndtri(np.sqrt(primes[:size])[:, None] * np.arange(1, count // 2 + 1) % 1)
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack([half, -half])


def _with_first(eta: Array) -> Array:
    return np.concatenate([np.zeros_like(eta[:1]), eta])


def _roots(covariance: Array) -> Array:
    """Each row's lower triangular root, with the rows first. The slightest ridge covers rounding."""
    return np.linalg.cholesky(
        covariance.T + (1e-10 * covariance.trace() + 1e-16)[:, None, None] * np.eye(len(covariance))
    )


def _at_points(eta: Array, roots: Array, points: Array) -> Iterator[tuple[Array, Array]]:
    """For chunks of rows, log Σ e^η by row and point, and the chances by class, row and point."""
    step = 1 + _CHUNK_CELLS // points.size
    for start in range(0, max(1, len(roots)), step):
        part = slice(start, start + step)
        logits = _with_first(eta[:, part, None] + roots[part].transpose(1, 0, 2) @ points)
        top = logits.max(axis=0)
        chances = np.exp(logits - top)
        total = chances.sum(axis=0)
        yield top + np.log(total), chances / total


def _averaged_normaliser(eta: Array, covariance: Array, count: int) -> Terms:
    """The means over the points of log Σ e^η, of its gradient and of its Hessian."""
    logs, slopes, products = [], [], []
    for normalisers, chances in _at_points(eta, _roots(covariance), _points(len(eta), count)):
        by_row = chances[1:].transpose(1, 0, 2)
        logs.append(normalisers.mean(axis=1))
        slopes.append(chances[1:].mean(axis=2))
        products.append(by_row @ by_row.mT / count)
    slope, curve = np.hstack(slopes), -np.vstack(products).T
    curve[np.diag_indices(len(eta))] += slope
    return np.hstack(logs), slope, curve


def _variances_from(reference: Array, covariance: Array) -> Array:
    """For each class and row, the variance of its η less the mix ``reference`` of all classes' η."""
    pull = np.einsum("abn,bn->an", covariance, reference[1:])
    return _with_first(covariance.diagonal().T - 2 * pull) + (reference[1:] * pull).sum(axis=0)


class MultinomialFamily(OutcomeFamily):
    title, effect = "multinomial", "log odds against the first class"
    loss_names = ("zero-one",)
    options = ()
    tolerance = 2e-5

    def read(self, y: pd.Series, trials: Array | None) -> tuple[Array, tuple[Any, ...]]:
        codes, classes = as_classes(y)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise InputError(
                f"The multinomial family needs 2 to {MOST_CLASSES} classes in y, not {len(classes):,}."
            )
        return codes, classes

    @property
    def predicted(self) -> list[str]:
        return [f"chance of {label}" for label in self.classes]

    @property
    def predictors(self) -> int:
        return len(self.classes) - 1

    def coefficient_names(self, features: list[str]) -> list[str]:
        return [f"{as_text(label)}: {feature}" for label in self.classes[1:] for feature in features]

    def coefficients(self, parameters: Array, features: int) -> Array:
        return parameters.reshape(self.predictors, features)

    def _marks(self, outcomes: Outcomes) -> Array:
        """For each class and row, whether the row is of that class."""
        return outcomes.y == np.arange(len(self.classes))[:, None]

    def centre(self, outcomes: Outcomes) -> Array:
        counts = (self._marks(outcomes) * outcomes.weights).sum(axis=1) + 0.5
        return np.log(counts[1:] / counts[0])

    def terms(self, outcomes: Outcomes, eta: Array, variance: Array | None = None) -> Terms:
        """At a point only, and with the diagonal of the curvature. Chances near 1 lose no digits."""
        marks, logs = self._marks(outcomes), log_softmax(_with_first(eta), axis=0)
        chances = np.exp(logs)
        others = (1 - np.eye(len(chances))) @ chances
        own = np.where(others < 0.5, np.log1p(-np.minimum(others, 0.5)), logs)
        return (own * marks).sum(axis=0), np.where(marks, others, -chances)[1:], (chances * others)[1:]

    def derivatives(
        self, rows: RegressionRows, mean: Array, law: Gaussian | None = None
    ) -> tuple[float, Array, Array]:
        count, size = self.predictors, rows.design.size
        # Many rows for each parameter make every η narrow, and then few points are enough.
        points = 2 * max(16, 4 * count, min(256, 2048 * len(mean) // len(rows)))
        value, gradient, curvature = 0.0, np.zeros((count, size)), np.zeros((count, size, count, size))
        for features, block in rows:
            if law:
                eta, covariance = self.predictor(law, features)
                normaliser, chances, curve = _averaged_normaliser(eta, covariance, points)
                marks = self._marks(block)[1:]
                terms, slope = (marks * eta).sum(axis=0) - normaliser, marks - chances
            else:
                eta = self.coefficients(mean, size) @ features
                terms, slope, diagonal = self.terms(block, eta)
                chances = softmax(_with_first(eta), axis=0)[1:]
                curve = -chances * chances[:, None]
                curve[np.diag_indices(count)] = diagonal
            value += block.total(terms)
            gradient += block.weights * slope @ features.T
            for a, b in combinations_with_replacement(range(count), 2):
                curvature[a, :, b] += block.weights * curve[a, b] * features @ features.T
                curvature[b, :, a] = curvature[a, :, b]
        return value, gradient.ravel(), curvature.reshape(len(mean), -1)

    def predictor(self, law: Gaussian, features: Array) -> tuple[Array, Array]:
        """Means by class and row, and covariances by class, class and row."""
        count, (size, rows) = self.predictors, features.shape
        blocks, covariance = law.covariance.reshape(count, size, count, size), np.empty((count, count, rows))
        for a, b in combinations_with_replacement(range(count), 2):
            covariance[a, b] = covariance[b, a] = np.einsum("kn,kn->n", features, blocks[a, :, b] @ features)
        return self.coefficients(law.mean, size) @ features, covariance

    def mean(self, eta: Array, variance: Array) -> Array:
        chunks = _at_points(eta, _roots(variance), _points(len(eta), _PREDICTING_POINTS))
        return np.vstack([chances.mean(axis=2).T for _, chances in chunks])

    def interval(self, eta: Array, variance: Array, tail: float) -> Array:
        chunks = _at_points(eta, _roots(variance), _points(len(eta), _INTERVAL_POINTS))
        return np.vstack([np.quantile(chances, [tail, 1 - tail], axis=2).T for _, chances in chunks])

    def row_losses(self, loss: str, cap: float, outcomes: Outcomes, eta: Array, variance: Array) -> Array:
        """A draw errs only if some other class beats the true one, so their chances of that are added."""
        marks, logits = self._marks(outcomes), _with_first(eta)
        leads, spreads = logits - (logits * marks).sum(axis=0), _variances_from(marks, variance)
        beats = losses.zero_one(np.zeros(1), leads, spreads)
        return np.minimum((beats * ~marks).sum(axis=0), 1)

    def baseline(self, loss: str, cap: float, outcomes: Outcomes) -> Array:
        return (outcomes.y != self._marks(outcomes).sum(axis=1).argmax()).astype(float)

    def unfamiliar(self, seen: Outcomes, new: Outcomes) -> Array:
        return ~np.isin(new.y, np.unique(seen.y))

    def class_cost(self, seen: Outcomes) -> float:
        """For how many classes the seen rows lack, and for their places in the order."""
        absent = len(self.classes) - len(np.unique(seen.y))
        return math.log((absent + 1) * (absent + 2) * math.comb(len(self.classes), absent))

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        return min(0.0, concave_supremum(rows, self, start, separable=np.ones(len(rows), bool)))

    def least_log_likelihood(self, rows: RegressionRows, fit: GaussianFit) -> float:
        """Jensen's inequality on η less its mix at the mean's chances, which is exact to second order."""
        total = 0.0
        for features, block in rows:
            eta, covariance = self.predictor(fit.law, features)
            logits = _with_first(eta)
            bound = logsumexp(logits + _variances_from(softmax(logits, axis=0), covariance) / 2, axis=0)
            total += block.total((logits * self._marks(block)).sum(axis=0) - bound)
        return total


FAMILY = MultinomialFamily
