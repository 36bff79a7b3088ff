"""`OutcomeFamily`: all that a regression knows about the law of an outcome given its linear predictor η."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import (
    RivalScores,
)
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.models.outcomes import as_measurements, single_column
from infobound.bayes.regression.ascent import GaussianFit, laplace, variational
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.data.checks import Array
from infobound.data.errors import InputError

Terms = tuple[Array, Array, Array]
Refit = Callable[[Array], tuple[Array, Array]]
"""Regresses other outcomes of the seen rows on their columns, and gives η on the seen and the new rows."""
Scorer = Callable[[Array, Array], RivalScores]
"""Scores the new rows, given a rival's η on the seen and the new rows."""


@dataclass(frozen=True)
class OutcomeFamily(ABC):
    """The defaults suit a log-likelihood that is concave in one η and has no other parameter.

    The parameters are the coefficients of each linear predictor in turn, and then the `extra_names`. Arrays
    have the rows along their last axis, and η includes the offset.
    """

    title: ClassVar[str]
    effect: ClassVar[str]
    """What η measures."""
    loss_names: ClassVar[tuple[str, ...]] = ("absolute",)
    """What the risk certificate can bound. The first is the default."""
    options: ClassVar[tuple[str, ...]] = ("offset",)
    """The arguments of `tempered_posterior` that only some families take."""
    largest_offset: ClassVar[float] = 100.0
    tolerance: ClassVar[float] = 0.0
    """Nats of ELBO that a fit may leave ungained for each parameter, where the last digits come slowly."""
    obstacle: ClassVar[str] = ""
    """Why the family has no divergence certificate, if it has none."""

    noise: float | None = None
    classes: tuple[Any, ...] = ()

    # Outcomes and parameters

    @abstractmethod
    def read(self, y: pd.Series, trials: Array | None) -> tuple[Array, tuple[Any, ...]]:
        """Outcomes as floats, and the classes that they stand for, if any."""

    def read_offset(self, offset: Any, rows: int) -> Array:
        """One number stands for every row."""
        offset = np.full(rows, offset) if isinstance(offset, Real) else offset
        values = as_measurements(single_column(offset, "offset"), "offset") if len(offset) else np.empty(0)
        if (np.abs(values) > self.largest_offset).any():
            raise InputError(
                f"offset is added to the {self.effect}, so it cannot be {np.abs(values).max():g} in size: "
                "pass the log of an exposure, not the exposure itself."
            )
        return values

    @property
    def predicted(self) -> list[str]:
        """The names of what `mean` gives."""
        return ["predicted mean"]

    @property
    def predictors(self) -> int:
        return 1

    @property
    def extra_names(self) -> list[str]:
        return []

    def coefficient_names(self, features: list[str]) -> list[str]:
        return features

    def coefficients(self, parameters: Array, features: int) -> Array:
        """A view of the coefficients, shaped so that their product with the features is η."""
        return parameters[:features]

    @abstractmethod
    def centre(self, outcomes: Outcomes) -> Array | float:
        """A finite intercept that suits these outcomes when no column is known."""

    def prior(self, mean: Array, scale: float, outcomes: Outcomes | None) -> Gaussian:
        """Independent normals, given the coefficients' mean and scale. ``outcomes`` may set the units."""
        return Gaussian.independent(mean, np.full(len(mean), scale))

    # The likelihood

    @abstractmethod
    def terms(self, outcomes: Outcomes, eta: Array, variance: Array | None = None) -> Terms:
        """Each row's log-likelihood less `constants`, its slope in η and minus its curvature, unweighted.

        With ``variance`` they are averaged over a Gaussian η.
        """

    def constants(self, outcomes: Outcomes) -> Array | float:
        return 0.0

    def at(self, parameters: Array, features: Array, outcomes: Outcomes) -> tuple[Array, Array]:
        """Each row's log-likelihood less `constants` at one point, and its slope in η."""
        eta = self.coefficients(parameters, len(features)) @ features + outcomes.offset
        return self.terms(outcomes, eta)[:2]

    def log_likelihoods(self, rows: RegressionRows, points: Array) -> Array:
        """Of all rows together, at each row of ``points``."""
        total = np.full(len(points), rows.outcomes.total(self.constants(rows.outcomes)))
        for features, block in rows:
            total += [block.total(self.at(point, features, block)[0]) for point in points]
        return total

    def derivatives(
        self, rows: RegressionRows, mean: Array, law: Gaussian | None = None
    ) -> tuple[float, Array, Array]:
        """The terms' weighted sum over rows, its gradient and minus its Hessian.

        They are taken at ``mean``, or averaged over ``law``. After an overflow the sum is −∞.
        """
        value, gradient, curvature = 0.0, np.zeros(len(mean)), np.zeros((len(mean), len(mean)))
        for features, block in rows:
            eta, variance = law.along(features) if law else (mean @ features, None)
            terms, slope, weight = self.terms(block, eta + block.offset, variance)
            if not terms.min() > -1e150:
                return -math.inf, gradient, curvature
            weighted = features * np.sqrt(block.weights * weight)
            value += block.total(terms)
            gradient += features @ (block.weights * slope)
            curvature += weighted @ weighted.T
        return value, gradient, curvature

    # Fitting and predicting

    def fit(self, rows: RegressionRows, prior: Gaussian, temperature: float, diagonal: bool) -> GaussianFit:
        """The Gaussian with the largest tempered ELBO."""
        fit = variational(
            partial(self.derivatives, rows),
            prior,
            temperature,
            diagonal,
            max(self.tolerance * len(prior.mean), 1e-12 * len(rows)),
        )
        constant = rows.outcomes.total(self.constants(rows.outcomes))
        return replace(fit, log_likelihood=fit.log_likelihood + constant)

    def sketch(self, rows: RegressionRows, prior: Gaussian, temperature: float) -> Gaussian:
        """A quick fit that depends on these rows alone, not even through a starting point."""
        return laplace(partial(self.derivatives, rows), prior, temperature)

    def predictor(self, law: Gaussian, features: Array) -> tuple[Array, Array]:
        """The mean and variance of each row's η, without the offset."""
        return law.along(features)

    @abstractmethod
    def mean(self, eta: Array, variance: Array) -> Array:
        """What `predict` gives when η is Gaussian: the outcome's mean, or chances."""

    def interval(self, eta: Array, variance: Array, tail: float) -> Array:
        """The quantiles ``tail`` and 1 − ``tail`` of what `mean` averages, along a new last axis."""
        reach = ndtri(tail) * np.sqrt(variance)
        return np.column_stack([self.mean(eta + sign * reach, 0 * variance) for sign in (1, -1)])

    # The risk certificate

    @abstractmethod
    def row_losses(self, loss: str, cap: float, outcomes: Outcomes, eta: Array, variance: Array) -> Array:
        """At least each row's loss, averaged over a Gaussian η."""

    def baseline(self, loss: str, cap: float, outcomes: Outcomes) -> Array:
        """Each row's loss under the best guess that ignores X."""
        return losses.median_error(outcomes.y, cap)

    def unfamiliar(self, seen: Outcomes, new: Outcomes) -> Array:
        """Which new outcomes are classes that none of the seen ones is."""
        return np.zeros(len(new), bool)

    def class_cost(self, seen: Outcomes) -> float:
        """Nats that pay for whatever the list of classes tells beyond the seen outcomes."""
        return 0.0

    # The divergence certificate

    @abstractmethod
    def supremum(self, rows: RegressionRows, start: Array) -> float:
        """A proved upper bound on the log-likelihood. The coefficients ``start`` only speed the search."""

    def least_log_likelihood(self, rows: RegressionRows, fit: GaussianFit) -> float:
        """A proved lower bound on the fit's mean log-likelihood."""
        return fit.log_likelihood

    def boosting(self, outcomes: Outcomes, eta: Array) -> tuple[Outcomes, Array, float]:
        """Outcomes and starting margins for trees that correct η, and the unit of their corrections."""
        return outcomes, np.clip(eta, -30, 30), 1.0

    def scorer(self, seen: Outcomes, new: Outcomes, seen_eta: Array, refit: Refit) -> Scorer:
        """How rivals are scored on the new outcomes. ``seen_eta`` is the model's own fit to the seen ones."""
        return lambda _, eta: {"": new.total(self.terms(new, eta)[0] + self.constants(new))}
