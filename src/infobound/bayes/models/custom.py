"""Tempered posteriors of a user's own model, and certificates for their draws."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import softmax, xlogy
from scipy.stats import multivariate_t

from infobound.bayes.certificates.divergence import DivergenceProblem
from infobound.bayes.certificates.risk import RiskCertificate, certify_risk, mixture_kl, prior_split
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.models.base import Posterior
from infobound.bayes.models.blackbox import fit_gaussian
from infobound.bayes.models.importance import FEWEST_DRAWS, FitCheck, weighted_covariance
from infobound.bayes.theory.inequalities import check_temperature
from infobound.data.checks import Array, as_array, as_floats, as_frame, check_choice, check_count, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.streams import Seed

_MOST_PARAMETERS = 30
_METHODS = {
    "variational": "Full-covariance Gaussian fit to the",
    "mean-field": "Mean-field Gaussian fit to the",
    "importance": "Importance sample of the",
}
_FREEDOM = 7
_NEEDS_MORE = (
    "the model needs supremum(data), a proved upper bound on its log-likelihood (a local optimum will not "
    "do), and rival(seen, new), a more flexible law to be tested against."
)


class Model(Protocol):
    """What `model_posterior` needs of your own model. Any object with these members will do.

    Parameters range over all real numbers and the search starts at zero, so use the log of a scale. No
    gradients are needed. If a certificate is to hold, nothing in the model may be tuned on the data.

    The divergence certificate needs two more methods, and is only as true as they are:

    - ``supremum(data)``: a proved upper bound on the total log-likelihood. A local optimum is not one.
    - ``rival(seen, new)``: the log-density of each new row under a more flexible law, fitted to the seen
      rows.

    Examples
    --------
    >>> import numpy as np
    >>> from infobound import bayes
    >>> class Centre:
    ...     names = ["centre"]
    ...     def log_prior(self, theta):
    ...         return -(theta[0] ** 2 + np.log(2 * np.pi)) / 2
    ...     def log_likelihood(self, theta, data):
    ...         return -((data - theta[0]) ** 2 + np.log(2 * np.pi)) / 2
    >>> bayes.model_posterior(Centre(), [1.2, 1.8, 0.9, 2.1], draws=100).mean.round(2).tolist()
    [1.0]
    """

    @property
    def names(self) -> Sequence[str]:
        """A name for each parameter."""

    def log_prior(self, theta: Array) -> float:
        """Give the prior's log-density, which must be proper.

        Parameters
        ----------
        theta
            A value for each of `names`.

        Returns
        -------
        float
            The log-density there.
        """

    def log_likelihood(self, theta: Array, data: Any) -> Array:
        """Give each row's log-likelihood.

        Parameters
        ----------
        theta
            A value for each of `names`.
        data
            Some or all of the rows, in the form that `model_posterior` describes.

        Returns
        -------
        array
            One number for each row.
        """


def _take(data: Any, rows: Array) -> Any:
    if isinstance(data, tuple):
        return tuple(_take(part, rows) for part in data)
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def _private_copy(part: Any) -> Any:
    """A frame of any library becomes a pandas one, so that a model can still read its columns by name."""
    if isinstance(part, pd.DataFrame):
        return part.copy()
    return (as_frame if hasattr(part, "columns") else as_array)(part, "data").copy()


def _per_row(values: Any, rows: int, name: str) -> Array:
    values = np.asarray(values, np.float64)
    if values.shape != (rows,):
        raise InputError(f"{name} must give one number for each of {rows:,} rows, not shape {values.shape}.")
    return values


def _evaluate(model: Model, theta: Array, data: Any) -> tuple[float, float]:
    """Log-likelihood and log-prior, with −∞ for both wherever either is not finite."""
    with np.errstate(all="ignore"):
        prior = float(np.sum(model.log_prior(theta)))
        fit = float(np.sum(model.log_likelihood(theta, data))) if math.isfinite(prior) else -math.inf
    return (fit, prior) if math.isfinite(fit) else (-math.inf, -math.inf)


def _approximate(
    model: Model, data: Any, temperature: float, diagonal: bool = False
) -> tuple[Gaussian, bool]:
    def target(theta: Array) -> float:
        fit, prior = _evaluate(model, theta, data)
        return temperature * fit + prior

    start = np.zeros(len(model.names))
    if target(start) == -math.inf:
        raise InputError(
            "The log-prior or log-likelihood is not finite at zero: parameters must be unconstrained."
        )
    return fit_gaussian(target, start, diagonal)


def _student(law: Gaussian, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws with heavier tails than ``law``, and their log-densities."""
    size = len(law.mean)
    standard = rng.standard_normal((count, size)) / np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
    log_densities = multivariate_t.logpdf(standard, np.zeros(size), df=_FREEDOM) - law.log_volume
    return law.mean + standard @ law.root.T, log_densities


@dataclass(frozen=True, eq=False, repr=False)
class ModelPosterior(Posterior):
    """A fit of your own model. Its certificates are about `particles` with `weights`, exactly.

    Attributes
    ----------
    particles
        Draws of the parameters, one in each row.
    method
        "variational", "mean-field" or "importance".
    converged
        Whether the Gaussian fit reached its optimum.
    law
        That Gaussian.
    model
        Your model.
    data
        A copy of your rows.
    log_densities
        For each particle, under the law that it was drawn from.
    log_likelihoods
        For each particle, of all rows together.
    log_ratios
        For each particle, of the unnormalised tempered posterior to that law.
    holdout
        Seeds the particles and the certificates' splits.

    Examples
    --------
    >>> import numpy as np
    >>> from infobound import bayes
    >>> class Centre:
    ...     names = ["centre"]
    ...     def log_prior(self, theta):
    ...         return -(theta[0] ** 2 + np.log(2 * np.pi)) / 2
    ...     def log_likelihood(self, theta, data):
    ...         return -((data - theta[0]) ** 2 + np.log(2 * np.pi)) / 2
    >>> posterior = bayes.model_posterior(Centre(), np.linspace(0, 2, 300), draws=100)
    >>> far = posterior.risk_certificate(loss=lambda theta, data: abs(data - theta[0]) > 3)
    >>> far.empirical, far.bound < 0.1
    (0.0, True)
    """

    model: Model
    data: Any
    rows: int
    temperature: float
    method: str
    law: Gaussian
    converged: bool
    particles: Array
    log_densities: Array
    log_likelihoods: Array
    log_ratios: Array
    holdout: Holdout

    @property
    def _weighted(self) -> bool:
        return self.method == "importance"

    @property
    def weights(self) -> Array:
        """Each particle's share. They are equal unless the method is "importance"."""
        return softmax(self.log_ratios if self._weighted else np.zeros(len(self.particles)))

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.model.names]

    @property
    def mean(self) -> Array:
        return self.weights @ self.particles if self._weighted else self.law.mean.copy()

    @property
    def covariance(self) -> Array:
        if self._weighted:
            return weighted_covariance(self.particles, self.weights)
        return self.law.covariance.copy()

    @property
    def elbo(self) -> float:
        """Estimated from the particles. For an importance sample, the estimated log evidence."""
        return self.check_fit().log_evidence if self._weighted else float(self.log_ratios.mean())

    @property
    def statement(self) -> str:
        description = f"{_METHODS[self.method]} posterior of {type(self.model).__name__}"
        return self._sentence(description)

    @property
    def legend(self) -> list[str]:
        return [self.check_fit().statement]

    @property
    def notes(self) -> list[str]:
        return ["The fit stopped short of its optimum."] * (not self.converged)

    def _quantile(self, level: float) -> Array:
        if self._weighted:
            return np.quantile(self.particles, level, axis=0, weights=self.weights, method="inverted_cdf")
        return super()._quantile(level)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        if self._weighted:
            return rng.choice(self.particles, count, p=self.weights)
        return self.law.draw(count, rng)

    def _pointwise(self, theta: Array) -> Array:
        return np.array([self.model.log_likelihood(point, self.data) for point in theta], float)

    def check_fit(self) -> FitCheck:
        """Check the particles against the exact tempered posterior. A mode that the fit missed can go unseen.

        Returns
        -------
        FitCheck
            Pareto k of their importance weights, and corrected moments.
        """
        return FitCheck.of(self.particles, self.log_ratios)

    def predict(self, function: Callable[[Array], Any]) -> Array:
        """Average a function of the parameters over the particles.

        Parameters
        ----------
        function
            Called as ``function(theta)``. It may give a number or an array.

        Returns
        -------
        array
            Its posterior mean.
        """
        pairs = zip(self.weights, self.particles, strict=True)
        return np.asarray(sum(weight * np.asarray(function(theta)) for weight, theta in pairs if weight > 0))

    @property
    def _subject(self) -> str:
        return f"the {len(self.particles):,} {'weighted ' * self._weighted}particles of this posterior"

    def _fold_prior(self, rows: Array, temperature: float) -> Gaussian:
        return _approximate(self.model, _take(self.data, rows), temperature)[0]

    def _kl(self, prior: Gaussian) -> float:
        """What stands for KL when the posterior is a weighted set of draws with known densities."""
        weights = self.weights
        ratios = self.log_densities - prior.log_density(self.particles)
        return float(xlogy(weights, weights * len(weights)).sum() + weights @ ratios)

    def risk_certificate(
        self, delta: float = 0.05, *, loss: Callable[[Array, Any], Array]
    ) -> RiskCertificate:
        """Bound a loss on a new row, averaged over the particles. The model may be wrong.

        Parameters
        ----------
        delta
            The largest chance that the guarantee is false.
        loss
            ``loss(theta, data)`` gives a number in [0, 1] for each row, from that row and ``theta`` alone.
            Choose it without looking at the data.

        Returns
        -------
        RiskCertificate
            The bound.
        """
        if not callable(loss):
            raise InputError(f"loss must be a function loss(theta, data) for your own model, not {loss!r}.")
        first, second, temperature = prior_split(self.holdout, self.temperature)
        measured = _take(self.data, second)

        def checked(theta: Array) -> Array:
            values = _per_row(loss(theta, measured), len(second), "loss")
            if not ((values >= 0) & (values <= 1)).all():
                raise InputError("loss must stay between 0 and 1: cap it, and divide by the cap.")
            return values

        losses = self.predict(checked)
        prior = self._fold_prior(first, temperature)
        kl = mixture_kl(lambda factor: self._kl(Gaussian(prior.mean, prior.root * math.sqrt(factor))))
        return certify_risk(
            losses, kl, subject=self._subject, loss="custom", scale=1.0, baseline=None, delta=delta
        )

    def _supremum(self, rows: Array) -> float:
        model: Any = self.model
        supremum, reached = float(model.supremum(_take(self.data, rows))), float(self.log_likelihoods.max())
        if len(rows) == self.rows and not supremum >= reached - 1e-12 * abs(reached):
            raise InputError(f"supremum gave {supremum:.8g}, but the log-likelihood reaches {reached:.8g}.")
        return supremum

    def _rivals(self, seen: Array, new: Array) -> dict[str, float]:
        model: Any = self.model
        densities = _per_row(model.rival(_take(self.data, seen), _take(self.data, new)), len(new), "rival")
        if not np.isfinite(densities).all():
            raise InputError("rival must give every row a finite log-density.")
        return {"your own law": float(densities.sum())}

    def divergence_problem(self) -> DivergenceProblem:
        obstacle, used = _NEEDS_MORE, self.weights > 0
        if hasattr(self.model, "supremum") and hasattr(self.model, "rival"):
            obstacle = ""
            self._supremum(np.arange(self.rows))  # a false one would pass for a refuted model
        return DivergenceProblem(
            self.holdout,
            len(self.names),
            self.temperature,
            float(self.weights[used] @ self.log_likelihoods[used]),
            self._supremum,
            lambda fold, temperature: self._kl(self._fold_prior(fold, temperature)),
            self._rivals,
            subject=self._subject,
            obstacle=obstacle,
        )


def model_posterior(
    model: Model,
    data: Any,
    temperature: float = 0.5,
    *,
    method: str = "variational",
    draws: int = 2000,
    rng: Seed = 0,
) -> ModelPosterior:
    """Fit the tempered posterior of your own model, without gradients.

    Parameters
    ----------
    model
        A `Model` with up to 30 parameters.
    data
        An array, a data frame, or a tuple of them such as ``(X, y)``. The model gets NumPy arrays and pandas
        frames. Certificates need independent rows, which is not checked.
    temperature
        The power on the likelihood, in (0, 1]. 1 is ordinary Bayes.
    method
        "variational" fits a Gaussian, and "mean-field" one with independent parameters. "importance" reweighs
        heavy-tailed draws around the first.
    draws
        The number of particles, from 100 to a million.
    rng
        Seeds the particles and the certificates' splits.

    Returns
    -------
    ModelPosterior
        The fit, with its summaries and certificates.

    Examples
    --------
    >>> import numpy as np
    >>> from infobound import bayes
    >>> class Centre:
    ...     names = ["centre"]
    ...     def log_prior(self, theta):
    ...         return -(theta[0] ** 2 + np.log(2 * np.pi)) / 2
    ...     def log_likelihood(self, theta, data):
    ...         return -((data - theta[0]) ** 2 + np.log(2 * np.pi)) / 2
    >>> posterior = bayes.model_posterior(Centre(), np.linspace(0, 2, 300), method="importance")
    >>> float(posterior.predict(lambda theta: theta[0] > 0.5).round(2))
    1.0
    """
    temperature, method = check_temperature(temperature), check_choice(method, _METHODS, "method")
    if absent := [name for name in ("names", "log_prior", "log_likelihood") if not hasattr(model, name)]:
        raise InputError(f"The model lacks {' and '.join(absent)}.")
    check_count(len(model.names), "The number of the model's names", 1, _MOST_PARAMETERS)
    check_count(draws, "draws", FEWEST_DRAWS, 10**6)
    given = data if isinstance(data, tuple) else (data,)
    rows = same_rows(**{f"data[{i}]" if len(given) > 1 else "data": part for i, part in enumerate(given)})
    parts = tuple(map(_private_copy, given))
    data, holdout = parts if isinstance(data, tuple) else parts[0], Holdout.of(rows, rng, *parts)
    first = _per_row(model.log_likelihood(np.zeros(len(model.names)), data), rows, "log_likelihood")
    as_floats(first, "log_likelihood, with all parameters at zero,")

    law, converged = _approximate(model, data, temperature, diagonal=method == "mean-field")
    if method == "importance":
        particles, log_densities = _student(law, draws, holdout.streams("particles"))
    else:
        particles = law.draw(draws, holdout.streams("particles"))
        log_densities = law.log_density(particles)
    fits, priors = np.array([_evaluate(model, theta, data) for theta in particles]).T
    ratios = temperature * fits + priors - log_densities
    return ModelPosterior(
        model,
        data,
        rows,
        temperature,
        method,
        law,
        converged,
        particles,
        log_densities,
        fits,
        ratios,
        holdout,
    )
