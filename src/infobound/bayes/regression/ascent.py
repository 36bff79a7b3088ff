"""Laplace and variational Gaussian fits, by Newton's method."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from infobound.bayes.gaussian import Gaussian
from infobound.data.checks import Array

Derivatives = Callable[[Array, Gaussian | None], tuple[float, Array, Array]]
"""A log-likelihood, its gradient and minus its Hessian: at a point, or averaged over a given law."""

_STEPS = 500
_SMALLEST_STEP = 1e-12
_TOLERANCE = 1e-12
_CLOSE_ENOUGH = 1e-3


@dataclass(frozen=True, eq=False)
class GaussianFit:
    law: Gaussian
    log_likelihood: float
    """Of all rows, averaged over the law."""
    converged: bool


@dataclass(frozen=True, eq=False)
class _Iterate:
    law: Gaussian
    precision: Array
    value: float
    objective: float
    gradient: Array
    curvature: Array


@dataclass(frozen=True, eq=False)
class _NewtonAscent:
    """Newton's method on the mean. With ``averaged``, the precision follows the averaged curvature too."""

    derivatives: Derivatives
    prior: Gaussian
    temperature: float
    averaged: bool
    diagonal: bool = False

    def restrict(self, precision: Array) -> Array:
        return np.diag(precision.diagonal()) if self.diagonal else precision

    def at(self, mean: Array, precision: Array) -> _Iterate:
        law = Gaussian.from_precision(mean, precision)
        value, gradient, curvature = self.derivatives(mean, law if self.averaged else None)
        pull, offset = self.prior.root.diagonal() ** -2, mean - self.prior.mean
        penalty = float(pull @ np.square(offset)) / 2
        if self.averaged:
            penalty += float(pull @ np.square(law.scales)) / 2 - law.log_volume
        t = self.temperature
        return _Iterate(
            law,
            precision,
            value,
            t * value - penalty,
            t * gradient - pull * offset,
            t * curvature + np.diag(pull),
        )

    def climb(self, point: _Iterate, tolerance: float) -> tuple[_Iterate, bool]:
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
    derivatives: Derivatives, prior: Gaussian, temperature: float, tolerance: float = _TOLERANCE
) -> Gaussian:
    """The Gaussian at the tempered posterior's mode. The prior's coordinates are independent."""
    ascent = _NewtonAscent(derivatives, prior, temperature, averaged=False)
    point, _ = ascent.climb(ascent.at(prior.mean, np.eye(len(prior.mean))), tolerance)
    return Gaussian.from_precision(point.law.mean, point.curvature)


def variational(
    derivatives: Derivatives, prior: Gaussian, temperature: float, diagonal: bool, rows: int
) -> GaussianFit:
    """The Gaussian with the largest tempered ELBO."""
    ascent = _NewtonAscent(derivatives, prior, temperature, averaged=True, diagonal=diagonal)
    start = laplace(derivatives, prior, temperature, tolerance=1.0)
    whitening = start.whiten(np.eye(len(start.mean)))
    point = ascent.at(start.mean, ascent.restrict(whitening.T @ whitening))
    # Where the data say little, the Laplace fit can be far too wide for an exponential rate.
    while (
        point.objective == -math.inf or (point.curvature.diagonal() > 10 * point.precision.diagonal()).any()
    ):
        point = ascent.at(start.mean, 4 * point.precision)
    point, converged = ascent.climb(point, _TOLERANCE * rows)
    return GaussianFit(point.law, point.value, converged)
