"""KL, Rényi and Hellinger divergences between two laws.

A law is a table of probabilities or counts, or a frozen SciPy distribution. Normal and Poisson laws have
closed forms. Other univariate ones are summed or integrated between both laws' quantiles.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import logsumexp, ndtr, rel_entr

from infobound.data.checks import Array, check_fraction
from infobound.data.errors import InputError
from infobound.measures.plugin import as_weights
from infobound.measures.units import nats_per

MAX_POINTS = 10**6
_REACH = 8.0


def panel_rule(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss–Legendre nodes and weights on each interval between increasing ``edges``."""
    nodes, weights = leggauss(order)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()


def is_discrete(law: Any) -> bool:
    return hasattr(law, "logpmf")


def log_density(law: Any, points: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(law.logpmf(points) if is_discrete(law) else law.logpdf(points))


def outcome_rule(laws: Sequence[Any], step: float = 0.125, order: int = 8) -> tuple[Array, Array]:
    """Points and weights for sums or integrals over all but 1e-15 of each univariate SciPy law."""
    if not all(hasattr(law, "ppf") for law in laws):
        raise InputError("Of SciPy's laws, the univariate ones and the multivariate normal are supported.")
    tails = ndtr(-np.arange(0, _REACH + step, step))
    with np.errstate(all="ignore"):
        edges = np.concatenate([[*law.ppf(tails), *law.isf(tails), *law.support()] for law in laws])
    edges = edges[np.isfinite(edges)]
    if not len(edges):
        raise InputError("A law has parameters outside their range.")
    if not is_discrete(laws[0]):
        even = np.linspace(edges.min(), edges.max(), round(16 / step))
        return panel_rule(np.union1d(edges, even), order)
    if np.ptp(edges) > MAX_POINTS:
        raise InputError(f"A discrete law may spread over at most {MAX_POINTS:,} whole numbers.")
    points = np.arange(edges.min(), edges.max() + 1)
    return points, np.ones(len(points))


def _name(law: Any) -> str:
    return str(getattr(getattr(law, "dist", None), "name", type(law).__name__))


def _normal(law: Any) -> tuple[Array, Array] | None:
    if _name(law) == "multivariate_normal_frozen":
        return law.mean, law.cov
    return (np.array([law.mean()]), np.array([[law.var()]])) if _name(law) == "norm" else None


def _between_normals(p: tuple[Array, Array], q: tuple[Array, Array], order: float) -> float:
    if len(p[0]) != len(q[0]):
        raise InputError(f"p has {len(p[0])} dimensions but q has {len(q[0])}.")
    shift, blend = p[0] - q[0], order * q[1] + (1 - order) * p[1]
    (sign_p, volume_p), (sign_q, volume_q) = np.linalg.slogdet(p[1]), np.linalg.slogdet(q[1])
    if min(sign_p, sign_q) <= 0:
        raise InputError("A normal law must have a positive definite covariance.")
    if order == 1:
        spread = np.trace(np.linalg.solve(q[1], p[1])) - len(shift) + volume_q - volume_p
    else:
        spread = (np.linalg.slogdet(blend)[1] - (1 - order) * volume_p - order * volume_q) / (1 - order)
    return float(order * shift @ np.linalg.solve(blend, shift) + spread) / 2


def _between_masses(log_p: Array, log_q: Array, order: float) -> float:
    if order < 1:
        return float(logsumexp(order * log_p + (1 - order) * log_q)) / (order - 1)
    held = log_p > -np.inf
    if (log_q[held] == -np.inf).any():
        return math.inf
    return float(np.exp(log_p[held]) @ (log_p[held] - log_q[held]))


def _between_laws(p: Any, q: Any, order: float) -> float:
    for law in (p, q):
        if hasattr(law, "support") and not (np.ndim(law.support()[0]) == 0 and law.support()[0] < np.inf):
            raise InputError("Each of p and q must be a single law, with its parameters in their range.")
    if (first := _normal(p)) and (second := _normal(q)):
        return _between_normals(first, second, order)
    if _name(p) == _name(q) == "poisson" and p.support()[0] == q.support()[0] == 0:
        a, b = float(p.mean()), float(q.mean())
        if order == 1:
            return float(rel_entr(a, b)) + b - a
        return (order * a + (1 - order) * b - a**order * b ** (1 - order)) / (1 - order)
    if is_discrete(p) != is_discrete(q):
        return math.inf
    points, weights = outcome_rule([p, q])
    log_p, log_q = (log_density(law, points) + np.log(weights) for law in (p, q))
    # A density's pole, hit through rounding, carries no mass.
    proper = (log_p < np.inf) & (log_q < np.inf)
    points, log_p, log_q = points[proper], log_p[proper], log_q[proper]
    total = _between_masses(log_p, log_q, order)
    if order < 1:
        return total
    # If the outermost 1e-12 of p still adds to the integral, it diverges.
    far = (points < p.ppf(1e-12)) | (points > p.isf(1e-12))
    beyond = p.support()[0] < q.support()[0] or p.support()[1] > q.support()[1]
    return math.inf if beyond or _between_masses(log_p[far], log_q[far], 1) > 1e-3 * (1 + total) else total


def _divergence(p: Any, q: Any, order: float) -> float:
    """In nats; order 1 is KL."""
    laws = [hasattr(law, "logpdf") or is_discrete(law) for law in (p, q)]
    if all(laws):
        return max(0.0, _between_laws(p, q, order))
    if any(laws):
        raise InputError("p and q must both be tables of probabilities, or both be SciPy distributions.")
    if all(hasattr(table, "align") for table in (p, q)):  # pandas tables match by label
        p, q = p.align(q, fill_value=0)
    first, second = as_weights(p, "p"), as_weights(q, "q")
    if first.shape != second.shape:
        raise InputError(f"p has shape {first.shape} but q has shape {second.shape}.")
    with np.errstate(divide="ignore"):
        log_p, log_q = (np.log(table.ravel() / table.sum()) for table in (first, second))
    return max(0.0, _between_masses(log_p, log_q, order))


def kl_divergence(p: Any, q: Any, *, unit: str = "nats") -> float:
    """The Kullback–Leibler divergence KL(p ‖ q) between two known laws.

    Parameters
    ----------
    p, q
        Two tables of probabilities or counts with one shape (pandas tables are matched by label), or two
        frozen SciPy distributions: univariate, or multivariate normal.
    unit
        "nats" or "bits".

    Returns
    -------
    float
        The divergence. It is infinite if p has mass where q has none, or tails too heavy for q's.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from infobound.bayes import kl_divergence
    >>> round(kl_divergence(norm(0, 1), norm(1, 1)), 3)
    0.5
    """
    return _divergence(p, q, 1.0) / nats_per(unit)


def renyi_divergence(p: Any, q: Any, order: float = 0.5, *, unit: str = "nats") -> float:
    """The Rényi divergence of order α between two known laws: log ∫ p^α q^(1−α) / (α − 1).

    Parameters
    ----------
    p, q
        Two tables of probabilities or counts with one shape (pandas tables are matched by label), or two
        frozen SciPy distributions: univariate, or multivariate normal.
    order
        α, strictly between 0 and 1.
    unit
        "nats" or "bits".

    Returns
    -------
    float
        The divergence. It is infinite if the laws share no mass.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from infobound.bayes import renyi_divergence
    >>> round(renyi_divergence(norm(0, 1), norm(1, 1), order=0.5), 3)
    0.25
    """
    return _divergence(p, q, check_fraction(order, "order")) / nats_per(unit)


def hellinger_distance(p: Any, q: Any) -> float:
    """The Hellinger distance between two known laws: √(1 − ∫ √(pq)).

    Parameters
    ----------
    p, q
        Two tables of probabilities or counts with one shape (pandas tables are matched by label), or two
        frozen SciPy distributions: univariate, or multivariate normal.

    Returns
    -------
    float
        From 0 for equal laws to 1 for laws that share no mass.

    Examples
    --------
    >>> from infobound.bayes import hellinger_distance
    >>> round(hellinger_distance([0.5, 0.5], [0.9, 0.1]), 3)
    0.325
    """
    return math.sqrt(-math.expm1(-_divergence(p, q, 0.5) / 2))
