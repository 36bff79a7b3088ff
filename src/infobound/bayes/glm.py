"""Laplace and variational Gaussian fits of logistic and Poisson regression."""

import math
from dataclasses import dataclass

import numpy as np

from infobound.bayes.design import Rows
from infobound.bayes.families import Family
from infobound.bayes.gaussian import Gaussian
from infobound.data.checks import Array

_STEPS = 500
_SMALLEST_STEP = 1e-12
_TOLERANCE = 1e-12
_CLOSE_ENOUGH = 1e-3


@dataclass(frozen=True, eq=False)
class Fit:
    law: Gaussian
    log_likelihood: float
    """Of all rows, averaged over the law."""
    converged: bool


def derivatives(
    rows: Rows, family: Family, mean: Array, law: Gaussian | None = None
) -> tuple[float, Array, Array]:
    """The family's terms summed over rows, their gradient and minus their Hessian.

    They are taken at ``mean``, or averaged over ``law``. After an overflow the sum is −∞.
    """
    value, gradient, curvature = 0.0, np.zeros(len(mean)), np.zeros((len(mean), len(mean)))
    for features, y in rows:
        terms, slope, weight = family.terms(y, *law.along(features) if law else (mean @ features,))
        if not terms.min() > -1e150:
            return -math.inf, gradient, curvature
        weighted = features * np.sqrt(weight)
        value += float(terms.sum())
        gradient += features @ slope
        curvature += weighted @ weighted.T
    return value, gradient, curvature


@dataclass(frozen=True, eq=False)
class _Point:
    law: Gaussian
    precision: Array
    value: float
    objective: float
    gradient: Array
    curvature: Array


@dataclass(frozen=True, eq=False)
class _Ascent:
    """Newton's method on the mean. With ``averaged``, the precision follows the averaged curvature too."""

    rows: Rows
    family: Family
    prior: Gaussian
    temperature: float
    averaged: bool
    diagonal: bool = False

    def restrict(self, precision: Array) -> Array:
        return np.diag(precision.diagonal()) if self.diagonal else precision

    def at(self, mean: Array, precision: Array) -> _Point:
        law = Gaussian.from_precision(mean, precision)
        value, gradient, curvature = derivatives(self.rows, self.family, mean, law if self.averaged else None)
        pull, offset = self.prior.root.diagonal() ** -2, mean - self.prior.mean
        penalty = float(pull @ np.square(offset)) / 2
        if self.averaged:
            penalty += float(pull @ np.square(law.scales)) / 2 - law.log_volume
        t = self.temperature
        return _Point(
            law,
            precision,
            value,
            t * value - penalty,
            t * gradient - pull * offset,
            t * curvature + np.diag(pull),
        )

    def climb(self, point: _Point, tolerance: float) -> tuple[_Point, bool]:
        size, rise = 1.0, math.inf
        for _ in range(_STEPS):
            newton = Gaussian.from_precision(point.law.mean, point.curvature).root
            direction = newton @ (newton.T @ point.gradient)
            change = self.restrict(point.curvature) - point.precision
            rise = float(point.gradient @ direction)  # the objective's slope along the step
            if self.averaged:
                rise += float(np.square(point.law.root.T @ change @ point.law.root).sum()) / 2
            rounding = 4e-15 * abs(point.objective)
            if rise <= max(tolerance, rounding):
                return point, True
            size = min(1.0, 2 * size)
            while True:
                trial = self.at(point.law.mean + size * direction, point.precision + size * change)
                # Far from the optimum the slope overstates what a good step gains, hence the cap.
                if trial.objective - point.objective >= min(size * rise / 4, 1.0) - rounding:
                    break
                size /= 2
                if size < _SMALLEST_STEP:
                    return point, rise < _CLOSE_ENOUGH
            point = trial
        return point, rise < _CLOSE_ENOUGH


def laplace(
    rows: Rows,
    family: Family,
    prior: Gaussian,
    temperature: float,
    start: Array | None = None,
    tolerance: float = _TOLERANCE,
) -> Gaussian:
    """The Gaussian at the tempered posterior's mode. The prior's coordinates are independent."""
    ascent = _Ascent(rows, family, prior, temperature, averaged=False)
    point, _ = ascent.climb(
        ascent.at(prior.mean if start is None else start, np.eye(len(prior.mean))), tolerance
    )
    return Gaussian.from_precision(point.law.mean, point.curvature)


def variational(rows: Rows, family: Family, prior: Gaussian, temperature: float, diagonal: bool) -> Fit:
    """The Gaussian with the largest tempered ELBO."""
    ascent = _Ascent(rows, family, prior, temperature, averaged=True, diagonal=diagonal)
    start = laplace(rows, family, prior, temperature, tolerance=1.0)
    whitening = start.whiten(np.eye(len(start.mean)))
    point = ascent.at(start.mean, ascent.restrict(whitening.T @ whitening))
    # Where the data say little, the Laplace fit can be far too wide for an exponential rate.
    while (
        point.objective == -math.inf or (point.curvature.diagonal() > 10 * point.precision.diagonal()).any()
    ):
        point = ascent.at(start.mean, 4 * point.precision)
    point, converged = ascent.climb(point, _TOLERANCE * len(rows.y))
    return Fit(point.law, point.value + family.constant(rows.y), converged)
