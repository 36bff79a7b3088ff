"""Gaussian averages of b(η) = log(1 + e^η) and its two derivatives, with an error that is proved small.

A narrow Gaussian takes six Gauss–Hermite nodes. A wide one takes polynomials in u = e^(−|η|), whose
moments have closed forms, so the error does not grow with the width.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import erfcx, ndtr

from infobound.data.checks import Array

ERROR = 1e-8
"""No average is further than this from its true value (proof in docs/posterior-theory.md)."""

_NARROW = 0.3
_NODES, _WEIGHTS = hermegauss(6)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_DEGREE = 16
_POWERS = np.arange(_DEGREE + 1.0)[:, None]
_LOG, _TAIL, _BELL = (
    Chebyshev.interpolate(function, _DEGREE, domain=[0, 1]).convert(kind=Polynomial).coef
    for function in (np.log1p, lambda u: u / (1 + u), lambda u: u / (1 + u) ** 2)
)


def softplus(eta: Array) -> tuple[Array, Array, Array]:
    """b, b′ and b″ at each point."""
    u = np.exp(-np.abs(eta))
    larger = 1 / (1 + u)
    smaller = u * larger
    return np.maximum(eta, 0) + np.log1p(u), np.where(eta > 0, larger, smaller), smaller * larger


def _half_moments(score: Array, scale: Array) -> Array:
    """E[e^(−jη); η > 0] for each power j, where η has mean ``score * scale``."""
    shift = _POWERS * scale
    gap = shift - score
    tail = np.exp(-np.square(score) / 2) / 2 * erfcx(np.abs(gap) / math.sqrt(2))
    return np.where(gap >= 0, tail, np.exp(np.minimum(shift * (shift / 2 - score), 0)) - tail)


def _wide(mean: Array, scale: Array) -> tuple[Array, Array, Array]:
    score = mean / scale
    above, below = _half_moments(score, scale), _half_moments(-score, scale)
    positive = ndtr(score)
    ramp = mean * positive + scale * np.exp(-np.square(score) / 2) / math.sqrt(2 * math.pi)
    both = above + below
    return ramp + _LOG @ both, np.clip(positive + _TAIL @ (below - above), 0, 1), np.maximum(_BELL @ both, 0)


def mean_softplus(mean: Array, variance: Array) -> tuple[Array, Array, Array]:
    """E b, E b′ and E b″ for Gaussian η."""
    scale = np.sqrt(variance)
    wide = scale > _NARROW
    if wide.all():
        return _wide(mean, scale)
    value, slope, curve = (_WEIGHTS @ at_nodes for at_nodes in softplus(mean + _NODES[:, None] * scale))
    if wide.any():
        value[wide], slope[wide], curve[wide] = _wide(mean[wide], scale[wide])
    return value, slope, curve
