"""The poster's quantities by quadrature, for a user's model with one or two parameters."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp, rel_entr, softmax

from infobound.bayes.theory.analysis import Analysis, largest
from infobound.data.checks import Array, as_floats, check_count, check_fraction
from infobound.data.errors import InputError
from infobound.data.streams import Seed, Streams
from infobound.measures.divergences import is_discrete, log_density, outcome_rule, panel_rule

MAX_CELLS = 5 * 10**7
"""Parameter values times outcomes."""

_IMPOSSIBLE = -1e200
"""Stands for log 0, so that a count of zero times it is zero."""


def _axis_rule(ends: Array, truth: float, fine: bool) -> tuple[Array, Array]:
    """Panels that shrink towards the truth, where the posterior concentrates however large n is."""
    low, high = ends
    steps = (high - low) * (1.5 ** -np.arange(40.0) if fine else 2.5 ** -np.arange(12.0))
    edges = np.concatenate([np.linspace(low, high, 33 if fine else 3), truth - steps, truth + steps])
    return panel_rule(np.unique(np.clip(edges, low, high)), 8 if fine else 5)


class QuadratureModel:
    """Your own smooth model of one or two parameters, with a known truth, analysed by quadrature.

    Parameters
    ----------
    law
        Gives the frozen SciPy distribution of one row from the parameters, which may be arrays.
    truth
        The true parameters.
    bounds
        (low, high), or one such pair for each parameter. The model is this box, with its ends.
    log_prior
        The prior's log-density on the box, up to a constant. Uniform by default.
    statistic
        ``statistic(n, *parameters)`` gives the law of a sufficient statistic of n rows. With it `analyse` is
        exact up to quadrature; without it, it averages over simulated samples.

    Examples
    --------
    >>> from scipy import stats
    >>> from infobound import bayes
    >>> counts = bayes.QuadratureModel(
    ...     stats.poisson, truth=2, bounds=(0.5, 5), statistic=lambda n, rate: stats.poisson(n * rate)
    ... )
    >>> analysis = counts.analyse(n=100)
    >>> round(analysis.kl, 3), round(analysis.rate, 3)
    (0.015, 0.084)
    """

    def __init__(
        self,
        law: Callable[..., Any],
        truth: Any,
        bounds: Sequence[Any],
        *,
        log_prior: Callable[..., Any] | None = None,
        statistic: Callable[..., Any] | None = None,
    ) -> None:
        self.truth = as_floats(np.atleast_1d(truth), "truth", 1)
        self.bounds = box = as_floats(np.atleast_2d(bounds), "bounds", 2)
        size = check_count(len(self.truth), "The number of parameters", 1, 2)
        if box.shape != (size, 2) or not (box[:, 0] < box[:, 1]).all():
            raise InputError("bounds must give a finite (low, high) for each parameter, with low below high.")
        self.law, self.log_prior, self.statistic = law, log_prior, statistic
        self._inside = bool(((box[:, 0] <= self.truth) & (self.truth <= box[:, 1])).all())
        rules = [_axis_rule(ends, value, size == 1) for ends, value in zip(box, self.truth, strict=True)]
        # The ends join the nodes with no weight: c_α is often reached there.
        axes = [np.concatenate([nodes, ends]) for (nodes, _), ends in zip(rules, box, strict=True)]
        volumes = reduce(np.multiply.outer, [np.append(weights, [0, 0]) for _, weights in rules])
        self._shape, self._held = volumes.shape, volumes.ravel() > 0
        self._nodes = [grid.reshape(-1, 1) for grid in np.meshgrid(*axes, indexing="ij")]
        self._log_prior = self._prior_masses(volumes.ravel()[self._held])

        corners = [law(*corner) for corner in product(*box)]
        self._log_true, self._log_model = self._masses(law, corners)
        self._chances = softmax(self._log_true)
        self._kl = np.maximum((self._log_true - self._log_model) @ self._chances, 0)
        self._kl[((self._log_model == _IMPOSSIBLE) & (self._chances > 0)).any(axis=1)] = math.inf

    def _prior_masses(self, volumes: Array) -> Array:
        inside = (nodes[self._held, 0] for nodes in self._nodes)
        heights = 0.0 if self.log_prior is None else self.log_prior(*inside)
        if not np.isfinite(heights).all():
            raise InputError(
                "log_prior must be finite inside the bounds: narrow them to the prior's support."
            )
        return log_softmax(np.log(volumes) + heights)

    def _masses(self, law: Callable[..., Any], others: Sequence[Any] = ()) -> tuple[Array, Array]:
        """Log masses of the outcomes that the truth can give: under it, and under each node."""
        true = law(*self.truth)
        outcome_rule([true], 1.0)  # refuses a truth outside the law's range
        points, weights = outcome_rule([true, *others], 0.5, 6 if len(self.truth) == 1 else 4)
        log_true = log_density(true, points)
        kept = np.isfinite(log_true)
        if kept.sum() * len(self._held) > MAX_CELLS:
            raise InputError(f"The model spreads over {kept.sum():,} outcomes, too many for quadrature.")
        # SciPy gives NaN where parameters degenerate, as at a scale of 0: no outcome is possible there.
        log_model = np.fmax(log_density(law(*self._nodes), points[kept]), _IMPOSSIBLE)
        sizes = 0 if is_discrete(true) else np.log(weights[kept])
        shift = sizes - logsumexp(log_true[kept] + sizes)
        return log_true[kept] + shift, log_model + shift

    def _renyi(self, order: float) -> Array:
        affinity = logsumexp(order * self._log_model + (1 - order) * self._log_true, axis=1)
        return np.where(affinity < -1e100, math.inf, np.maximum(affinity / (order - 1), 0))

    def ratio(self, order: float = 0.5) -> float:
        """Give c_α, the largest KL(P₀‖P_θ)/D_α(P_θ‖P₀) on the box.

        Parameters
        ----------
        order
            The order α of the Rényi divergence, between 0 and 1.

        Returns
        -------
        float
            The largest at the nodes of the quadrature; infinite if KL is, at any of them.
        """
        renyi = self._renyi(check_fraction(order, "order"))
        if np.isinf(self._kl).any():
            return math.inf
        apart = renyi > 1e-6  # nearer the truth both vanish, and the ratio tends to 1/α
        return float(np.max(self._kl[apart] / renyi[apart], initial=1 / order))

    def _largest(self, function: Callable[[float, Array], float]) -> float:
        kl = np.minimum(self._kl[self._held], 1e100)
        if not self._inside or kl.min() == 1e100:
            return math.inf
        # β runs until π_β has shrunk to a few of the smallest panels.
        nearest = np.abs(np.hstack(self._nodes)[self._held] - self.truth) / np.ptp(self.bounds, axis=1)
        finest = max(float(kl[nearest.max(axis=1) < (1e-5 if len(self.truth) == 1 else 3e-4)].max()), 1e-8)
        return largest(
            lambda beta: function(beta, kl), min(1e-3 / max(kl.mean(), finest), 1e-3), 1 / min(finest, 1)
        )

    def dimension(self) -> float:
        """Give Catoni's d, the largest β π_β[KL], where π_β is proportional to exp(−β KL) × prior.

        Returns
        -------
        float
            The dimension; infinite if the truth lies outside the box.
        """
        return self._largest(lambda beta, kl: beta * float(softmax(self._log_prior - beta * kl) @ kl))

    def variational_dimension(self) -> float:
        """Give the corrected d′, over the laws under which the parameters are independent.

        The inner minimum is found by coordinate descent, so any error in it makes d′ larger.

        Returns
        -------
        float
            The dimension that `variational_rate` takes.
        """
        shape = [length - 2 for length in self._shape]

        def least(beta: float, kl: Array) -> float:
            target = (self._log_prior - 2 * beta * kl).reshape(shape[0], -1)
            second, value = softmax(logsumexp(target, axis=0)), 0.0
            for _ in range(50):
                log_first = log_softmax(target @ second)
                first = np.exp(log_first)
                second, value = softmax(first @ target), logsumexp(first @ target) - first @ log_first
            return float(logsumexp(self._log_prior - beta * kl) - value)

        return self._largest(least)

    def _samples(self, n: int, count: int, rng: Seed) -> tuple[Array, Array]:
        """The chance of each sample, and ℓ(θ) − ℓ(θ₀) for each sample and node."""
        statistic = self.statistic
        if statistic is not None:
            log_true, log_model = self._masses(lambda *theta: statistic(n, *theta))
            likely = log_true > -50
            return softmax(log_true[likely]), (log_model[self._held] - log_true).T[likely]
        count = check_count(count, "samples", 2, MAX_CELLS // len(self._held))
        counts = Streams.of(rng)("samples").multinomial(n, self._chances, count)
        return np.full(count, 1 / count), counts @ (self._log_model[self._held] - self._log_true).T

    def analyse(self, n: int, temperature: float = 0.5, *, samples: int = 2000, rng: Seed = 0) -> Analysis:
        """Compute the exact tempered posterior's mean distances from the truth, and the bounds on them.

        Parameters
        ----------
        n
            The number of rows: at most 10⁷, or 10⁵ with two parameters.
        temperature
            The power α on the likelihood, between 0 and 1.
        samples
            How many samples to simulate, if there is no ``statistic``.
        rng
            Seeds those samples.

        Returns
        -------
        Analysis
            The true values and the bounds.
        """
        n = check_count(n, "n", 1, 10**7 if len(self.truth) == 1 else 10**5)
        alpha = check_fraction(temperature, "temperature")
        chances, gains = self._samples(n, samples, rng)
        posteriors = softmax(alpha * gains + self._log_prior, axis=1)
        marginal = chances @ posteriors
        held = marginal > 0
        prior_kl = float(chances @ rel_entr(posteriors, 1).sum(axis=1) - marginal @ self._log_prior)

        def mean(values: Array) -> float:
            return float(marginal[held] @ values[self._held][held])

        return Analysis(
            n,
            alpha,
            "quadrature" if self.statistic else f"quadrature over {samples:,} simulated samples",
            information=max(0.0, float(chances @ rel_entr(posteriors[:, held], marginal[held]).sum(axis=1))),
            prior_kl=max(0.0, prior_kl),
            log_ratio=-float(chances @ (posteriors * gains).sum(axis=1)) / n,
            renyi=mean(self._renyi(alpha)),
            squared_hellinger=mean(-np.expm1(-self._renyi(0.5) / 2)),
            kl=mean(self._kl),
            ratio=self.ratio(alpha),
            dimension=self.dimension(),
        )
