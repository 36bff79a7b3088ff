"""A proved upper bound on a regression's log-likelihood over all coefficients.

At any point, the Newton step defines a feasible point of the dual problem as long as it moves no row's
linear predictor by more than 1. The likelihood then exceeds its value there by at most the squared Newton
decrement. The optimiser therefore decides how tight the bound is, never whether it holds.
"""

import math
from functools import partial

import numpy as np
from scipy.linalg import qr

from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import laplace
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.bayes.regression.rows import RegressionRows
from infobound.data.checks import Array

COLLINEAR = 1e-12
"""A column this close to the span of the others, relative to its length, is taken to lie in it."""

_EPS = float(np.finfo(np.float64).eps)
_NEARLY_CERTAIN = (1e-6, 1e-4, 1e-2)


def independent_columns(rows: RegressionRows) -> Array:
    lengths = np.linalg.norm(rows.triangle[:, :-1], axis=0)
    upper, order = qr(rows.triangle[:, :-1] / np.where(lengths > 0, lengths, 1), mode="r", pivoting=True)
    return order[: int((np.abs(upper.diagonal()) > COLLINEAR).sum())]


def _inverse_root(curvature: Array, slip: float) -> Array | None:
    """B such that B Bᵀ is at least the inverse of the exact curvature, if that is provably invertible."""
    lengths = np.sqrt(curvature.diagonal())
    if not (lengths > 0).all():
        return None
    eigenvalues, vectors = np.linalg.eigh(curvature / np.outer(lengths, lengths))
    error = slip * len(lengths)
    return (
        vectors / np.sqrt(eigenvalues - error) / lengths[:, None] if (eigenvalues > 2 * error).all() else None
    )


def newton_step(rows: RegressionRows, family: OutcomeFamily, point: Array) -> tuple[float, float, float]:
    """Bounds, rounding included, on the terms' sum, the Newton decrement and the step's longest move."""
    value, gradient, curvature = family.derivatives(rows, point)
    # The relative error of a sum taken in blocks, and of the products that enter it.
    slip = _EPS * (min(len(rows), 2**16) + len(rows) / 1024 + 8 * len(point) + 16)
    size, columns = rows.design.size, np.arange(rows.design.size)
    kept, root = np.arange(len(point)), _inverse_root(curvature, slip)
    if root is None:
        columns = independent_columns(rows)
        kept = kept.reshape(-1, size)[:, columns].ravel()
        root = _inverse_root(curvature[np.ix_(kept, kept)], slip)
    if root is None or not math.isfinite(value):
        return math.inf, math.inf, math.inf
    # With several linear predictors, their differences matter, and those can be twice as large as each.
    coefficients, span = family.coefficients(point, size), min(family.predictors, 2)
    reach, value_error, gradient_error = 0.0, 0.0, np.zeros(len(point))
    for features, block in rows:
        terms, slope, weight = family.terms(block, coefficients @ features + block.offset)
        sizes = np.abs(features)
        magnitude = (np.abs(point).reshape(-1, size) @ sizes).max(axis=0) + np.abs(block.offset)
        eta_error = span * _EPS * (len(point) + 4) * magnitude
        slope_error = (eta_error + 8 * family.predictors * _EPS) * weight
        for part in np.split(root, family.predictors):
            reach = max(reach, float(np.square(part.T @ features[columns]).sum(axis=0).max()))
        value_error += float(
            ((np.abs(slope) + slope_error) * eta_error).sum() + 64 * _EPS * np.abs(terms).sum()
        )
        gradient_error += ((slip * np.abs(slope) + slope_error) @ sizes.T).ravel()
    decrement = float(
        np.linalg.norm(root.T @ gradient[kept]) + np.linalg.norm(np.abs(root.T) @ gradient_error[kept])
    )
    return value + value_error, decrement, span * math.sqrt(reach) * decrement


def _dual_bound(rows: RegressionRows, family: OutcomeFamily, point: Array) -> float:
    """The bound from ``point``; infinite if the dual point is infeasible."""
    value, decrement, move = newton_step(rows, family, point)
    return value + decrement**2 if move < 0.99 else math.inf


def _near_maximum(rows: RegressionRows, family: OutcomeFamily, start: Array) -> Array:
    # The slightest ridge keeps the point finite where columns are collinear or separate the outcomes.
    curvature = family.derivatives(rows, start)[2].diagonal()
    ridge = Gaussian.independent(start, np.where(curvature > 0, 1e-11 * curvature, 1.0) ** -0.5)
    try:
        return laplace(partial(family.derivatives, rows), ridge, 1.0, tolerance=1e-9).mean
    except np.linalg.LinAlgError:
        return start


def concave_supremum(rows: RegressionRows, family: OutcomeFamily, start: Array, separable: Array) -> float:
    """At least the sum of the family's terms at any coefficients.

    ``separable`` marks the rows whose term is below 0 and tends to it as their η runs away.
    """
    point = _near_maximum(rows, family, start)
    bound = _dual_bound(rows, family, point)
    for cutoff in _NEARLY_CERTAIN:
        if bound < math.inf:
            break
        # Separated rows have no maximum. Grant them probability 1, and bound the others.
        terms = family.terms(rows.outcomes, rows.predictor(family.coefficients(point, rows.design.size)))[0]
        rest = rows.take(np.flatnonzero(~separable | (terms < -cutoff)))
        bound = _dual_bound(rest, family, _near_maximum(rest, family, point)) if len(rest) else 0.0
    return bound
