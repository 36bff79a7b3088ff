"""Bounded losses averaged over a posterior: closed forms, or with their numerical error added."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammainc, log_ndtr, ndtr

from infobound.bayes.softplus import ERROR, mean_softplus
from infobound.bayes.theory.inequalities import check_scale
from infobound.data.checks import Array

Shortfall = Callable[[Array], Array]
"""t ↦ E max(t − prediction, 0)."""


def _deviation(variance: Array) -> Array:
    return np.sqrt(np.maximum(variance, 1e-100))


def zero_one(y: Array, eta: Array, variance: Array) -> Array:
    """A predictor of exactly 0, as for a row of zeros with no intercept, tosses a coin."""
    return ndtr((1 - 2 * y) * eta / _deviation(variance))


def brier(y: Array, eta: Array, variance: Array) -> Array:
    # The chance s given to the wrong label has s² = s − s(1 − s), which is b′ − b″.
    _, slope, curve = mean_softplus((1 - 2 * y) * eta, variance)
    return np.minimum(slope - curve + 2 * ERROR, 1)


def normal_shortfall(mean: Array, variance: Array) -> Shortfall:
    def shortfall(level: Array) -> Array:
        deviation = _deviation(variance)
        score = np.clip((level - mean) / deviation, -40, 40)
        density = np.exp(-np.square(score) / 2) / math.sqrt(2 * math.pi)
        return (level - mean) * ndtr(score) + deviation * density

    return shortfall


def lognormal_shortfall(mean: Array, variance: Array) -> Shortfall:
    def shortfall(level: Array) -> Array:
        level, deviation = np.maximum(level, 1e-300), _deviation(variance)
        score = (np.log(level) - mean) / deviation
        return level * ndtr(score) - np.exp(mean + variance / 2 + log_ndtr(score - deviation))

    return shortfall


def gamma_shortfall(shape: float, rate: float) -> Shortfall:
    def shortfall(level: Array) -> Array:
        level = np.maximum(level, 0)
        return level * gammainc(shape, rate * level) - shape / rate * gammainc(shape + 1, rate * level)

    return shortfall


def capped_error(y: Array, shortfall: Shortfall, cap: float) -> Array:
    """E min(|y − prediction|, cap). The loss is piecewise linear, so it is a sum of three shortfalls."""
    largest = shortfall(y + cap)
    rounding = 1e-14 * (np.abs(y) + cap + largest)
    return np.clip(cap - shortfall(y - cap) + 2 * shortfall(y) - largest + rounding, 0, cap)


def usual_cap(y: Array) -> float:
    """About the distance from the median that covers 99% of ``y``, among five values a decade."""
    distances = np.abs(y - np.median(y, axis=0))
    step = round(5 * math.log10(np.quantile(distances, 0.99) or distances.max() or 1))
    return float(f"{10 ** (step / 5):.2g}")


def choose_cap(y: Array, prior_rows: Array, scale: float | None) -> tuple[float, float]:
    """The user's cap or the usual one, and its cost in nats.

    All rows choose it, so that it does not move with the split. A union bound pays for that, with most of δ
    on the caps nearest to what the prior's rows alone would choose.
    """
    if scale is not None:
        return check_scale(scale, "scale"), 0.0
    cap = usual_cap(y)
    apart = abs(round(5 * math.log10(cap / usual_cap(y[prior_rows]))))
    return cap, math.log(2 * (apart + 1) * (apart + 2) if apart else 2)


def median_error(y: Array, cap: float) -> Array:
    return np.minimum(np.abs(y - np.median(y, axis=0)), cap)
