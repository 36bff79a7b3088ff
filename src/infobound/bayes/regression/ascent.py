"""Laplace and variational Gaussian fits, by Newton's method."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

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


def _positive(curvature: Array) -> Array:
    """Where the objective clearly curves upward, count that as curving down, so that a step still climbs."""
    if not lapack.dpotrf(curvature)[1]:
        return curvature
    lengths = np.sqrt(np.abs(curvature.diagonal()))
    strengths, axes = np.linalg.eigh(curvature / np.outer(lengths, lengths))
    axes *= lengths[:, None]
    return axes * np.maximum(np.abs(strengths), 1e-8) @ axes.T if strengths[0] < -1e-8 else curvature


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
            _positive(t * curvature + np.diag(pull)),
        )

    def slope(self, point: _Iterate, direction: Array, change: Array) -> float:
        """Of the objective, as the mean moves along ``direction`` and the precision along ``change``."""
        slope = float(point.gradient @ direction)
        if self.averaged:
            root, wanted = point.law.root, self.restrict(point.curvature) - point.precision
            whitened = root.T @ wanted @ root
            moved = whitened if np.array_equal(wanted, change) else root.T @ change @ root
            slope += float((whitened * moved).sum()) / 2
        return slope

    def climb(self, point: _Iterate, tolerance: float) -> tuple[_Iterate, bool]:
        size, rise = 1.0, math.inf
        for _ in range(_STEPS):
            newton = Gaussian.from_precision(point.law.mean, point.curvature).root
            direction = newton @ (newton.T @ point.gradient)
            change = self.restrict(point.curvature) - point.precision
            rise = self.slope(point, direction, change)
            rounding = 4e-15 * abs(point.objective)
            if rise <= max(tolerance, rounding):
                return point, True
            size = min(1.0, 2 * size)
            while True:
                trial = self.at(point.law.mean + size * direction, point.precision + size * change)
                gain = trial.objective - point.objective
                # Far from the optimum the slope overstates what a good step gains, hence the cap.
                if gain >= min(size * rise / 4, 1.0) - rounding:
                    break
                # Near it, the error of an approximate average can hide the gain. The slope still shows it.
                if self.averaged and gain > -0.1 and self.slope(trial, direction, change) >= -rise / 2:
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
    derivatives: Derivatives, prior: Gaussian, temperature: float, diagonal: bool, tolerance: float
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
    point, converged = ascent.climb(point, tolerance)
    return GaussianFit(point.law, point.value, converged)
