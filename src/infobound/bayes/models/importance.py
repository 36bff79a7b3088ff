"""Importance weights, and what they say about an approximate posterior."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, softmax

from infobound.bayes.certificates.base import strict
from infobound.data.checks import Array
from infobound.results.base import Result

FEWEST_DRAWS = 100
_CLOSE = "the fit is close enough to the exact tempered posterior for importance sampling to correct it"
_EVEN = "the weights vary so little that their tail's shape matters little, and the fit looks close"
_FAR = (
    "the fit is not close to the exact tempered posterior, so its intervals may mislead "
    "(certificates are about the fit itself, and still hold)"
)


def pareto_k(log_weights: Array) -> float:
    """The shape of a generalised Pareto law fitted to the largest weights; −∞ if the weights are all equal.

    The estimator is Zhang and Stephens's (2009), with the tail length and the shrinkage towards ½ of
    Pareto-smoothed importance sampling (Vehtari et al. 2024).
    """
    count = math.ceil(min(len(log_weights) / 5, 3 * math.sqrt(len(log_weights))))
    largest = np.sort(log_weights)[-count - 1 :]
    if largest[-1] - largest[0] < 1e-6:
        return -math.inf
    excess = np.exp(largest[1:] - largest[-1]) - np.exp(largest[0] - largest[-1])
    quartile = excess[int(count / 4 + 0.5) - 1]
    if quartile < 1e-250:
        return math.inf
    points = 30 + int(math.sqrt(count))
    slopes = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-np.outer(slopes, excess)).mean(axis=1)
    slope = softmax(count * (np.log(-slopes / shapes) - shapes - 1)) @ slopes
    return float(count * np.log1p(-slope * excess).mean() + 5) / (count + 10)


def weighted_covariance(points: Array, weights: Array) -> Array:
    return np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))


@dataclass(frozen=True, eq=False, repr=False)
class FitCheck(Result):
    """How well a fit serves as an importance sampler for the exact tempered posterior. It is no guarantee.

    Attributes
    ----------
    pareto_k
        The shape of the weights' tail; lower is better. It is −∞ if they are all equal.
    draws
        How many draws were weighed.
    effective_draws
        How many equal draws they are worth.
    log_evidence
        An estimate of the log of ∫ likelihood^temperature × prior, which the ELBO bounds from below.
    mean
        The exact posterior's means, as the weighted draws estimate them.
    sd
        Its standard deviations, likewise.

    Examples
    --------
    >>> import infobound as ib
    >>> exact = ib.tempered_posterior([1, 2, 3, 4], [2.1, 3.9, 6.2, 7.8], "linear", noise=0.2)
    >>> print(exact.check_fit())
    The weights are all equal, with 2,000 effective draws of 2,000: ...
    """

    title = "Check of the fit"
    pareto_k: float
    draws: int
    effective_draws: float
    log_evidence: float
    mean: Array
    sd: Array

    @classmethod
    def of(cls, points: Array, log_weights: Array) -> Self:
        """Check the draws of any sampler.

        Parameters
        ----------
        points
            A draw in each row.
        log_weights
            For each, the log of the target's unnormalised density over the sampler's.

        Returns
        -------
        FitCheck
            The check.
        """
        weights = softmax(log_weights)
        sd = np.sqrt(weighted_covariance(points, weights).diagonal())
        evidence = float(logsumexp(log_weights)) - math.log(len(points))
        effective = 1 / float(weights @ weights)
        return cls(pareto_k(log_weights), len(points), effective, evidence, weights @ points, sd)

    @property
    def reliable(self) -> bool:
        """Whether Pareto k is below 0.7 (less with few draws), or over 90% of the draws are effective.

        Weights that hardly vary can show a large k.
        """
        return self._light_tail or self.effective_draws > 0.9 * self.draws

    @property
    def _light_tail(self) -> bool:
        return self.pareto_k < min(0.7, 1 - 1 / math.log10(self.draws))

    @property
    def statement(self) -> str:
        verdict = _CLOSE if self._light_tail else _EVEN if self.reliable else _FAR
        equal = self.pareto_k == -math.inf
        shape = "The weights are all equal" if equal else f"Pareto k is {self.pareto_k:.2f}"
        return f"{shape}, with {self.effective_draws:,.0f} effective draws of {self.draws:,}: {verdict}."

    def record(self) -> dict[str, Any]:
        return strict({**asdict(self), "reliable": self.reliable})
