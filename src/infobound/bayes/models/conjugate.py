"""Conjugate laws. Each is a prior and, once updated, a tempered posterior, with everything in closed form."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln, xlogy

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import RivalScores, count_scores, noise_scores
from infobound.bayes.gaussian import normal_log_likelihood
from infobound.data.checks import Array


class ConjugateLaw(ABC):
    saturated = False
    """Whether the model holds every law that the outcome can have, so that nothing can refute it."""

    @property
    def loss(self) -> str:
        """The risk certificate's name for what `row_losses` gives."""
        return "absolute"

    @abstractmethod
    def updated(self, y: Array, temperature: float) -> Self: ...

    @abstractmethod
    def kl(self, other: Self) -> float: ...

    @abstractmethod
    def log_likelihood(self, y: Array) -> float:
        """Averaged over this law."""

    @abstractmethod
    def pointwise(self, theta: Array, y: Array) -> Array:
        """Each row's log-likelihood, for each row of ``theta``."""

    @abstractmethod
    def supremum(self, y: Array) -> float: ...

    @abstractmethod
    def marginals(self) -> Any:
        """SciPy's law for each parameter alone."""

    def moments(self) -> tuple[Array, Array]:
        """By default the parameters are independent, here and in `draw`."""
        return self.marginals().mean(), np.diag(self.marginals().var())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.marginals().rvs((count, len(self.marginals().mean())), random_state=rng)

    @abstractmethod
    def row_losses(self, y: Array, cap: float) -> Array: ...

    def baseline(self, y: Array, cap: float) -> Array:
        return losses.median_error(y, cap).reshape(len(y), -1).mean(axis=1)

    def rivals(self, seen: Array, y: Array) -> RivalScores:
        return {}


@dataclass(frozen=True, eq=False)
class NormalMean(ConjugateLaw):
    """Rows are N(θ, noise² I), and θ is N(centre, variance I)."""

    centre: Array
    variance: float
    noise: float

    def updated(self, y: Array, temperature: float) -> Self:
        gain = temperature * len(y) * self.variance / self.noise**2
        centre = (self.centre + gain * y.mean(axis=0)) / (1 + gain)
        return replace(self, centre=centre, variance=self.variance / (1 + gain))

    def kl(self, other: Self) -> float:
        ratio = self.variance / other.variance
        shift = float(np.square(self.centre - other.centre).sum()) / other.variance
        return (len(self.centre) * (ratio - 1 - math.log(ratio)) + shift) / 2

    def log_likelihood(self, y: Array) -> float:
        squares = np.square(y - self.centre).sum() + y.size * self.variance
        return float(normal_log_likelihood(y.size, squares, math.log(self.noise)))

    def pointwise(self, theta: Array, y: Array) -> Array:
        return normal_log_likelihood(y.shape[1], cdist(theta, y, "sqeuclidean"), math.log(self.noise))

    def supremum(self, y: Array) -> float:
        return replace(self, centre=y.mean(axis=0), variance=0.0).log_likelihood(y)

    def marginals(self) -> Any:
        return stats.norm(self.centre, math.sqrt(self.variance))

    def row_losses(self, y: Array, cap: float) -> Array:
        shortfall = losses.normal_shortfall(self.centre, np.array(self.variance))
        return losses.capped_error(y, shortfall, cap).mean(axis=1)

    def rivals(self, seen: Array, y: Array) -> RivalScores:
        seen, y = seen - seen.mean(axis=0), y - seen.mean(axis=0)
        scores = {
            name or "another noise level": s for name, s in noise_scores(seen.ravel(), y.ravel()).items()
        }
        if 1 < seen.shape[1] < len(seen):
            variances, axes = np.linalg.eigh(seen.T @ seen / len(seen))
            log_noise = np.log(np.maximum(variances, 1e-6 * self.noise**2)) / 2
            apart = normal_log_likelihood(len(y), np.square(y @ axes).sum(axis=0), log_noise)
            scores["unequal or correlated noise"] = float(apart.sum())
        return scores


@dataclass(frozen=True, eq=False)
class GammaRate(ConjugateLaw):
    """Rows are Poisson counts, and their rate has a gamma law."""

    shape: float
    rate: float

    def updated(self, y: Array, temperature: float) -> Self:
        return replace(
            self, shape=self.shape + temperature * float(y.sum()), rate=self.rate + temperature * len(y)
        )

    def kl(self, other: Self) -> float:
        shapes = (self.shape - other.shape) * digamma(self.shape) - gammaln(self.shape) + gammaln(other.shape)
        rates = other.shape * math.log(self.rate / other.rate) + self.shape * (other.rate / self.rate - 1)
        return float(shapes + rates)

    def log_likelihood(self, y: Array) -> float:
        mean_log = digamma(self.shape) - math.log(self.rate)
        return float(y.sum() * mean_log - len(y) * self.shape / self.rate) - float(gammaln(y + 1).sum())

    def pointwise(self, theta: Array, y: Array) -> Array:
        return xlogy(y, theta) - theta - gammaln(y + 1)

    def supremum(self, y: Array) -> float:
        return float(xlogy(y.sum(), y.mean()) - y.sum()) - float(gammaln(y + 1).sum())

    def marginals(self) -> Any:
        return stats.gamma([self.shape], scale=1 / self.rate)

    def row_losses(self, y: Array, cap: float) -> Array:
        counts, where = np.unique(y, return_inverse=True)
        return losses.capped_error(counts, losses.gamma_shortfall(self.shape, self.rate), cap)[where]

    def rivals(self, seen: Array, y: Array) -> RivalScores:
        eta = math.log((seen.sum() + 0.5) / len(seen))
        return count_scores(seen, np.full(len(seen), eta), y, np.full(len(y), eta))


@dataclass(frozen=True, eq=False)
class DirichletShares(ConjugateLaw):
    """Rows are category numbers, and the categories' probabilities have a Dirichlet law."""

    saturated = True
    weights: Array

    @property
    def loss(self) -> str:
        return "brier" if len(self.weights) == 2 else "half-brier"

    def _counts(self, y: Array) -> Array:
        return np.bincount(y, minlength=len(self.weights))

    def _mean_logs(self) -> Array:
        return digamma(self.weights) - digamma(self.weights.sum())

    def updated(self, y: Array, temperature: float) -> Self:
        return replace(self, weights=self.weights + temperature * self._counts(y))

    def kl(self, other: Self) -> float:
        mine, theirs = (gammaln(w.sum()) - gammaln(w).sum() for w in (self.weights, other.weights))
        return float(mine - theirs + (self.weights - other.weights) @ self._mean_logs())

    def log_likelihood(self, y: Array) -> float:
        return float(self._counts(y) @ self._mean_logs())

    def pointwise(self, theta: Array, y: Array) -> Array:
        if theta.shape[1] < len(self.weights):  # a Bernoulli model reports only the chance of 1
            theta = np.hstack([1 - theta, theta])
        return np.log(theta[:, y])

    def supremum(self, y: Array) -> float:
        return float(xlogy(self._counts(y), self._counts(y) / len(y)).sum())

    def moments(self) -> tuple[Array, Array]:
        mean = self.weights / self.weights.sum()
        return mean, (np.diag(mean) - np.outer(mean, mean)) / (self.weights.sum() + 1)

    def marginals(self) -> Any:
        return stats.beta(self.weights, self.weights.sum() - self.weights)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.dirichlet(self.weights, count)

    # Half the squared distance to the outcome's indicator: the usual Brier score for two categories.
    def row_losses(self, y: Array, cap: float) -> Array:
        mean, covariance = self.moments()
        return (1 + mean @ mean + covariance.trace()) / 2 - mean[y]

    def baseline(self, y: Array, cap: float) -> Array:
        shares = self._counts(y) / len(y)
        return (1 + shares @ shares) / 2 - shares[y]
