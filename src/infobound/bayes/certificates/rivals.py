"""Laws more flexible than the model's, each fitted on some rows and scored on others.

Every one is a normalised density of the scored outcomes, which is all that the test of the model needs.
"""

import math

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from infobound.bayes.gaussian import normal_log_likelihood
from infobound.data.checks import Array

RivalScores = dict[str, float]
"""Total log-likelihoods, by a phrase that completes "A rival with ..."."""

_LARGEST_LOG_RATE = 30.0


def log_ways(total: Array, chosen: Array) -> Array:
    """The log of a binomial coefficient."""
    return log_rising(total - chosen + 1, chosen)


def log_rising(size: Array | float, count: Array) -> Array:
    """log Γ(count + size) − log Γ(size) − log count!, accurate for large arguments too."""
    return -betaln(size, count + 1) - np.log(size + count)


def _negative_binomial(y: Array, rate: Array, size: Array) -> float:
    return float((log_rising(size, y) - size * np.log1p(rate / size) - y * np.log1p(size / rate)).sum())


def _binomial(y: Array, rate: Array, chance: float) -> Array:
    trials = np.floor(rate / chance) + 1
    misses = np.maximum(trials - y, 0)
    ways = log_ways(misses + y, y)
    return np.where(y <= trials, ways + xlogy(y, rate / trials) + xlogy(misses, 1 - rate / trials), -np.inf)


def count_scores(seen: Array, seen_eta: Array, y: Array, eta: Array) -> RivalScores:
    fitted, rate = (np.exp(np.clip(e, -_LARGEST_LOG_RATE, _LARGEST_LOG_RATE)) for e in (seen_eta, eta))
    poisson = y * np.log(rate) - rate - gammaln(y + 1)
    dispersion = float(np.square(seen - fitted).sum() / fitted.sum())
    scores = {"": float(poisson.sum())}
    if dispersion > 1.001:
        excess = (dispersion - 1) * fitted.sum() / np.square(fitted).sum()
        scores["extra dispersion"] = _negative_binomial(y, rate, rate / (dispersion - 1))
        scores["dispersion that grows with the mean"] = _negative_binomial(
            y, rate, np.full(len(y), 1 / excess)
        )
    elif dispersion < 0.999:
        narrow = _binomial(y, rate, min(1 - dispersion, 0.999))
        scores["less dispersion"] = float(
            np.logaddexp(narrow + math.log(0.99), poisson + math.log(0.01)).sum()
        )
    return scores


def noise_scores(seen: Array, residuals: Array, spreads: Array | None = None) -> RivalScores:
    """From residuals on the fitted and the scored rows. ``spreads`` forecasts each row's relative noise."""
    noise = max(float(np.sqrt(np.square(seen).mean())), 1e-100)
    score, count = np.clip(residuals / noise, -1e150, 1e150), len(residuals)
    # Student's t with 4 degrees of freedom, which also carries a histogram past the residuals seen.
    width = max(float(np.median(np.abs(seen))) / 0.741 / noise, 1e-3)
    heavy = math.log(0.375 / width) - 5 * np.log(np.hypot(1, score / width / 2))
    bins = round(len(seen) ** (1 / 3)) + 2
    edges = np.linspace(seen.min() / noise - 0.01, seen.max() / noise + 0.01, bins + 1)
    heights = (np.histogram(seen / noise, edges)[0] + 1) / (len(seen) + bins) / np.diff(edges)
    binned = np.r_[-np.inf, np.log(0.98 * heights), -np.inf][np.searchsorted(edges, score)]
    scores = {
        "": normal_log_likelihood(count, np.square(score).sum(), 0.0),
        "heavier tails": heavy.sum(),
        "noise of another shape": np.logaddexp(binned, heavy + math.log(0.02)).sum(),
    }
    if spreads is not None:
        scores["noise that varies by row"] = normal_log_likelihood(1, np.square(score), np.log(spreads)).sum()
    return {name: float(total) - count * math.log(noise) for name, total in scores.items()}
