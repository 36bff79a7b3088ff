"""`OutcomeFamily`: all that a regression knows about the law of an outcome given its linear predictor η."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import RivalScores
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import GaussianFit, laplace, variational
from infobound.bayes.regression.design import RegressionRows
from infobound.data.checks import Array

Terms = tuple[Array, Array, Array]
Refit = Callable[[Array], tuple[Array, Array]]
"""Regresses other outcomes of the seen rows on their columns, and gives η on the seen and the new rows."""
Scorer = Callable[[Array, Array], RivalScores]
"""Scores the new rows, given a rival's η on the seen and the new rows."""


@dataclass(frozen=True)
class OutcomeFamily(ABC):
    """The defaults suit a log-likelihood that is concave in η and has no other parameter."""

    title: ClassVar[str]
    effect: ClassVar[str]
    """What η measures."""
    loss_names: ClassVar[tuple[str, ...]] = ("absolute",)
    """What the risk certificate can bound. The first is the default."""
    options: ClassVar[tuple[str, ...]] = ()
    """The arguments of `tempered_posterior` that only some families take."""
    classifies: ClassVar[bool] = False
    quadrature_error: ClassVar[float] = 0.0
    """The most by which `terms` can be off, for each row."""

    noise: float | None = None

    @property
    def extra_names(self) -> list[str]:
        """Of the parameters that follow the coefficients."""
        return []

    @abstractmethod
    def read(self, y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
        """Outcomes as floats, and the labels that they stand for, if any."""

    @abstractmethod
    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        """Each row's log-likelihood less `constant`, its slope in η and minus its curvature.

        With ``variance`` they are averaged over a Gaussian η.
        """

    def constant(self, y: Array) -> float:
        return 0.0

    @abstractmethod
    def mean(self, eta: Array, variance: Array) -> Array:
        """The outcome's mean when η is Gaussian."""

    @abstractmethod
    def centre(self, y: Array) -> float:
        """A finite η that suits these outcomes when no column is known."""

    def prior(self, mean: Array, scale: float, y: Array | None) -> Gaussian:
        """Independent normals, given the coefficients' mean and scale. ``y``, if given, may set the units."""
        return Gaussian.independent(mean, np.full(len(mean), scale))

    def derivatives(
        self, rows: RegressionRows, mean: Array, law: Gaussian | None = None
    ) -> tuple[float, Array, Array]:
        """The terms summed over rows, their gradient and minus their Hessian.

        They are taken at ``mean``, or averaged over ``law``. After an overflow the sum is −∞.
        """
        value, gradient, curvature = 0.0, np.zeros(len(mean)), np.zeros((len(mean), len(mean)))
        for features, y in rows:
            terms, slope, weight = self.terms(y, *law.along(features) if law else (mean @ features,))
            if not terms.min() > -1e150:
                return -math.inf, gradient, curvature
            weighted = features * np.sqrt(weight)
            value += float(terms.sum())
            gradient += features @ slope
            curvature += weighted @ weighted.T
        return value, gradient, curvature

    def fit(self, rows: RegressionRows, prior: Gaussian, temperature: float, diagonal: bool) -> GaussianFit:
        """The Gaussian with the largest tempered ELBO."""
        fit = variational(partial(self.derivatives, rows), prior, temperature, diagonal, len(rows.y))
        return GaussianFit(fit.law, fit.log_likelihood + self.constant(rows.y), fit.converged)

    def sketch(self, rows: RegressionRows, prior: Gaussian, temperature: float) -> Gaussian:
        """A quick fit that depends on these rows alone, not even through a starting point."""
        return laplace(partial(self.derivatives, rows), prior, temperature)

    def log_likelihoods(self, rows: RegressionRows, points: Array) -> Array:
        """Of all rows together, at each row of ``points``."""
        total = np.full(len(points), self.constant(rows.y))
        for features, y in rows:
            for start in range(0, len(points), 16):
                part = slice(start, start + 16)
                total[part] += self.terms(y, points[part] @ features)[0].sum(axis=1)
        return total

    @abstractmethod
    def row_losses(self, loss: str, cap: float, y: Array, eta: Array, variance: Array) -> Array:
        """At least each row's loss, averaged over a Gaussian η."""

    def baseline(self, loss: str, cap: float, y: Array) -> Array:
        """Each row's loss under the best guess that ignores X."""
        return losses.median_error(y, cap)

    def unfamiliar(self, seen: Array, y: Array) -> Array:
        """Which outcomes are labels that a model of the seen ones would not know."""
        return np.zeros(len(y), bool)

    @abstractmethod
    def supremum(self, rows: RegressionRows, start: Array) -> float:
        """A proved upper bound on the log-likelihood. The coefficients ``start`` only speed the search."""

    def boosting(self, y: Array, eta: Array) -> tuple[Array, Array, float]:
        """Labels and starting margins for trees that correct η, and the unit of their corrections."""
        return y, np.clip(eta, -30, 30), 1.0

    @abstractmethod
    def scorer(self, seen: Array, y: Array, seen_eta: Array, refit: Refit) -> Scorer:
        """How rivals are scored on the outcomes ``y``. ``seen_eta`` is the model's own fit to ``seen``."""
