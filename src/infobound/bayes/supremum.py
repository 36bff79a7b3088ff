"""A proved upper bound on a regression's log-likelihood over all coefficients.

At any point, the Newton step defines a feasible point of the dual problem as long as it moves no row's
linear predictor by more than 1. The likelihood then exceeds its value there by at most the squared Newton
decrement. The optimiser therefore decides how tight the bound is, never whether it holds.
"""

import math

import numpy as np
from scipy.linalg import qr

from infobound.bayes.design import Rows
from infobound.bayes.families import Family, Linear
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.glm import derivatives, laplace
from infobound.data.checks import Array

COLLINEAR = 1e-12
"""A column this close to the span of the others, relative to its length, is taken to lie in it."""

_EPS = float(np.finfo(np.float64).eps)
_NEARLY_CERTAIN = (1e-6, 1e-4, 1e-2)


def _independent_columns(rows: Rows) -> Array:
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


def _dual_bound(rows: Rows, family: Family, point: Array) -> float | None:
    """The bound from ``point``, with rounding counted against it; None if the dual point is infeasible."""
    value, gradient, curvature = derivatives(rows, family, point)
    # The relative error of a sum taken in blocks, and of the products that enter it.
    slip = _EPS * (min(len(rows.y), 2**16) + len(rows.y) / 1024 + 8 * len(point) + 16)
    columns = np.arange(len(point))
    root = _inverse_root(curvature, slip)
    if root is None:
        columns = _independent_columns(rows)
        root = _inverse_root(curvature[np.ix_(columns, columns)], slip)
    if root is None or not math.isfinite(value):
        return None
    reach, value_error, gradient_error = 0.0, 0.0, np.zeros(len(point))
    for features, y in rows:
        terms, slope, weight = family.terms(y, point @ features)
        sizes = np.abs(features)
        eta_error = _EPS * (len(point) + 4) * (np.abs(point) @ sizes)
        slope_error = (eta_error + 4 * _EPS) * weight
        reach = max(reach, float(np.square(root.T @ features[columns]).sum(axis=0).max()))
        value_error += float((np.abs(slope) + slope_error) @ eta_error + 64 * _EPS * np.abs(terms).sum())
        gradient_error += sizes @ (slip * np.abs(slope) + slope_error)
    decrement = float(
        np.linalg.norm(root.T @ gradient[columns]) + np.linalg.norm(np.abs(root.T) @ gradient_error[columns])
    )
    if isinstance(family, Linear):  # a quadratic: the Newton step is exact however long it is
        return value + value_error + decrement**2 / 2
    return value + value_error + decrement**2 if math.sqrt(reach) * decrement < 0.99 else None


def _near_maximum(rows: Rows, family: Family, start: Array) -> Array:
    if isinstance(family, Linear):
        columns, point = _independent_columns(rows), np.zeros(len(start))
        lengths = np.linalg.norm(rows.triangle[:, columns], axis=0)
        point[columns] = (
            np.linalg.lstsq(rows.triangle[:, columns] / lengths, rows.triangle[:, -1])[0] / lengths
        )
        return point
    # The slightest ridge keeps the point finite where columns are collinear or separate the outcomes.
    curvature = derivatives(rows, family, start)[2].diagonal()
    ridge = Gaussian.independent(start, np.where(curvature > 0, 1e-11 * curvature, 1.0) ** -0.5)
    try:
        return laplace(rows, family, ridge, 1.0, tolerance=1e-9).mean
    except np.linalg.LinAlgError:
        return start


def supremum(rows: Rows, family: Family, start: Array) -> float:
    """At least the sum of the family's terms at any coefficients. ``start`` only speeds the search."""
    point = _near_maximum(rows, family, start)
    bound = _dual_bound(rows, family, point)
    if bound is None and not isinstance(family, Linear):
        # Separated rows have no maximum. Grant them probability 1, and bound the others.
        terms = family.terms(rows.y, rows.predictor(point))[0]
        certain = (rows.y == 0) | (family.name == "logistic")
        for cutoff in _NEARLY_CERTAIN:
            rest = rows.take(np.flatnonzero(~certain | (terms < -cutoff)))
            if not len(rest.y):
                break
            bound = _dual_bound(rest, family, _near_maximum(rest, family, point))
            if bound is not None:
                break
    return min(family.saturated(rows.y), math.inf if bound is None else bound)
