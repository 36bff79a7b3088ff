"""Counts with the mean μ = e^η and the variance μ + e^a μ². The log dispersion a is the last parameter.

With r = e^(−a), u = η + a and b(u) = log(1 + e^u), a row's log-likelihood is

    log Γ(y + r) − log Γ(r) − log y! + y u − (y + r) b(u).

The gamma functions depend on a alone. A factor r only shifts a Gaussian's mean. So every average over a
Gaussian posterior is an integral in one dimension, whatever the covariance of a and the coefficients.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import digamma, zeta

from infobound.bayes.certificates.rivals import log_rising
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.families.poisson import PoissonFamily
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.bayes.softplus import mean_softplus, softplus
from infobound.data.checks import Array

LOG_DISPERSION_SCALE = 2.5
_NODES, _WEIGHTS = hermegauss(20)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_FARTHEST = 60.0
"""A log dispersion beyond this counts as an overflow."""


def _gamma_terms(outcomes: Outcomes, mean: float, variance: float) -> Array:
    """The gamma functions' weighted sum and its two derivatives in a, averaged over a Gaussian a."""
    counts, which = np.unique(outcomes.y, return_inverse=True)
    rows = np.bincount(which, np.broadcast_to(outcomes.weights, len(outcomes)))
    nodes, weights = (_NODES, _WEIGHTS) if variance else (np.zeros(1), np.ones(1))
    size = np.exp(-mean - math.sqrt(variance) * nodes)[:, None]
    slope = size * (digamma(size) - digamma(counts + size))
    curve = size**2 * (zeta(2, counts + size) - zeta(2, size)) - slope
    return weights @ np.array([log_rising(size, counts), slope, curve]) @ rows


class NegativeBinomialFamily(PoissonFamily):
    title = "negative binomial"
    tolerance = 2e-5
    obstacle = (
        "a negative binomial likelihood is not concave in its dispersion, so no upper bound on it is proved "
        "here, and a local maximum will not do. The other certificates do not need one."
    )

    @property
    def extra_names(self) -> list[str]:
        return ["(log dispersion)"]

    def prior(self, mean: Array, scale: float, outcomes: Outcomes | None) -> Gaussian:
        return super().prior(mean, scale, outcomes).extended(0.0, LOG_DISPERSION_SCALE)

    def constants(self, outcomes: Outcomes) -> float:
        return 0.0

    def at(self, parameters: Array, features: Array, outcomes: Outcomes) -> tuple[Array, Array]:
        y, size = outcomes.y, math.exp(-parameters[-1])
        odds = parameters[:-1] @ features + outcomes.offset + parameters[-1]
        value, slope, _ = softplus(odds)
        return log_rising(size, y) + y * odds - (y + size) * value, y - (y + size) * slope

    def derivatives(
        self, rows: RegressionRows, mean: Array, law: Gaussian | None = None
    ) -> tuple[float, Array, Array]:
        gradient, curvature = np.zeros(len(mean)), np.zeros((len(mean), len(mean)))
        with_dispersion = law.root @ law.root[-1] if law else np.zeros(len(mean))
        spread = float(with_dispersion[-1])
        if abs(mean[-1]) + 8 * math.sqrt(spread) > _FARTHEST:
            return -math.inf, gradient, curvature
        # First in u and a, for which a is also the coefficient of a feature that is 1 in every row.
        size = math.exp(spread / 2 - mean[-1])
        value, gradient[-1], bend = _gamma_terms(rows.outcomes, mean[-1], spread)
        curvature[-1, -1] = -bend
        for plain, block in rows:
            features, y, weights = np.vstack([plain, np.ones(len(block))]), block.y, block.weights
            odds = mean @ features + block.offset
            if law:
                variance = law.along(features)[1]
                even = mean_softplus(odds, variance)
                tilted = size * np.array(mean_softplus(odds - with_dispersion @ features, variance))
            else:
                even = softplus(odds)
                tilted = size * np.array(even)
            value += block.total(y * (odds - even[0]) - tilted[0])
            gradient += features @ (weights * (y * (1 - even[1]) - tilted[1]))
            gradient[-1] += block.total(tilted[0])
            weighted, crossed = (
                features * np.sqrt(weights * (y * even[2] + tilted[2])),
                features @ (weights * tilted[1]),
            )
            curvature += weighted @ weighted.T
            curvature[-1] -= crossed
            curvature[:, -1] -= crossed
            curvature[-1, -1] += block.total(tilted[0])
        return float(value), gradient, curvature

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        """No probability exceeds 1."""
        return 0.0


FAMILY = NegativeBinomialFamily
