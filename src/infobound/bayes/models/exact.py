"""Exact tempered posteriors for a mean, a probability, category shares and a rate."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from infobound.bayes.certificates.divergence import DivergenceProblem
from infobound.bayes.certificates.losses import choose_cap
from infobound.bayes.certificates.risk import RiskCertificate, certify_risk, mixture_kl, prior_split
from infobound.bayes.models.base import MAX_PARAMETERS, Posterior
from infobound.bayes.models.conjugate import ConjugateLaw, DirichletShares, GammaRate, NormalMean
from infobound.bayes.models.outcomes import as_counts, in_order, single_column
from infobound.bayes.theory.inequalities import check_scale, check_temperature
from infobound.data.checks import Array, as_floats, as_frame, check_range, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.schema import as_text
from infobound.data.streams import Seed


@dataclass(frozen=True, eq=False, repr=False)
class ExactPosterior(Posterior):
    """The tempered posterior of a conjugate model, in closed form.

    Its certificates need independent rows, which is not checked, and a prior chosen without the data.

    Attributes
    ----------
    model
        The model's name.
    labels
        The parameters' names.
    prior
        The conjugate prior.
    law
        That prior, updated by the rows.
    y
        The rows; categories as their places in order.
    holdout
        Seeds the certificates' splits.
    shown
        The law's coordinates that are reported: a Bernoulli model leaves out the chance of 0.
    declared
        False if the categories were read from the data.

    Examples
    --------
    >>> from infobound import bayes
    >>> posterior = bayes.bernoulli_posterior([1] * 30 + [0] * 70)
    >>> posterior.summary().round(2)
                 mean    sd  lower  upper
    parameter
    probability  0.31  0.06   0.19   0.44
    """

    model: str
    labels: Sequence[str]
    prior: ConjugateLaw
    law: ConjugateLaw
    y: Array
    temperature: float
    rows: int
    holdout: Holdout
    shown: slice
    declared: bool

    @property
    def names(self) -> list[str]:
        return list(self.labels)

    @property
    def mean(self) -> Array:
        return self.law.moments()[0][self.shown]

    @property
    def covariance(self) -> Array:
        return self.law.moments()[1][self.shown, self.shown]

    @property
    def elbo(self) -> float:
        return self.temperature * self.law.log_likelihood(self.y) - self.law.kl(self.prior)

    @property
    def statement(self) -> str:
        return self._sentence(f"Exact posterior of a {self.model} model")

    def _quantile(self, level: float) -> Array:
        return self.law.marginals().ppf(level)[self.shown]

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.law.draw(count, rng)[:, self.shown]

    def _pointwise(self, theta: Array) -> Array:
        return self.law.pointwise(theta, self.y)

    def predict(self) -> Array:
        """Predict a new row.

        Returns
        -------
        array
            Its mean, or the chance of each category. This is `mean`.
        """
        return self.mean

    def _check_certifiable(self) -> None:
        if not self.declared:
            raise InputError(
                "A certificate needs every possible category, seen or not: pass categories= when fitting."
            )

    def risk_certificate(self, delta: float = 0.05, *, scale: float | None = None) -> RiskCertificate:
        """Bound the loss on a new row, averaged over this posterior, whatever the rows' true law.

        The loss is the Brier score for two categories, and half of it for more. For numbers and counts it is
        the absolute error of a draw's mean, capped at ``scale``, and averaged over a vector's columns.

        Parameters
        ----------
        delta
            The largest chance that the guarantee is false.
        scale
            That cap, which you must choose without looking at the rows. By default it is about the distance
            from the median that covers 99% of them, and the bound pays for that look.

        Returns
        -------
        RiskCertificate
            The bound.
        """
        self._check_certifiable()
        capped = self.law.loss == "absolute"
        if scale is not None and not capped:
            raise InputError("scale caps the absolute error, and the Brier score has no use for it.")
        first, second, heat = prior_split(self.holdout, self.temperature)
        cap, cost = choose_cap(self.y, first, scale) if capped else (1.0, 0.0)
        return certify_risk(
            self.law.row_losses(self.y[second], cap),
            cost + mixture_kl(lambda factor: self.law.kl(self.prior.updated(self.y[first], heat / factor))),
            loss=self.law.loss,
            scale=cap,
            baseline=float(self.law.baseline(self.y, cap).mean()),
            delta=delta,
            caveat="A row's loss is the mean over its columns." * (capped and len(self.labels) > 1),
        )

    def divergence_problem(self) -> DivergenceProblem:
        self._check_certifiable()
        y, law = self.y, self.law
        return DivergenceProblem(
            self.holdout,
            len(self.labels),
            self.temperature,
            law.log_likelihood(y),
            supremum=lambda rows: law.supremum(y[rows]),
            kl_from_fold=lambda fold, temperature: law.kl(self.prior.updated(y[fold], temperature)),
            rivals=None if law.saturated else lambda seen, new: law.rivals(y[seen], y[new]),
        )


def _fit(
    model: str,
    labels: Sequence[str],
    prior: ConjugateLaw,
    y: Array,
    temperature: float,
    rng: Seed,
    first_shown: int = 0,
    declared: bool = True,
) -> ExactPosterior:
    temperature = check_temperature(temperature)
    if len(labels) > MAX_PARAMETERS:
        raise InputError(f"The model has {len(labels):,} parameters, but the limit is {MAX_PARAMETERS:,}.")
    law, shown = prior.updated(y, temperature), slice(first_shown, None)
    return ExactPosterior(
        model, labels, prior, law, y, temperature, len(y), Holdout.of(len(y), rng, y), shown, declared
    )


def _per_parameter(value: Any, labels: Sequence[str], name: str) -> Array:
    """One number for all, one for each in order, or a dict or series that names each."""
    size = len(labels)
    if isinstance(value, Mapping | pd.Series):
        named = {as_text(key): number for key, number in value.items()}
        if named.keys() == set(labels):
            value = [named[label] for label in labels]
        elif isinstance(value, Mapping) or (size > 1 and not isinstance(value.index, pd.RangeIndex)):
            raise InputError(f"{name} must name each of {', '.join(map(repr, labels))}, and nothing else.")
    values = as_floats(np.atleast_1d(value), name, 1).astype(np.float64)
    if len(values) not in (1, size):
        raise InputError(f"{name} must be one number or {size} of them, not {len(values)}.")
    return np.resize(values, size)


def _dirichlet(prior: Any, labels: Sequence[str]) -> DirichletShares:
    return DirichletShares(
        np.array([_check_weight(w) for w in _per_parameter(prior, labels, "prior").tolist()])
    )


def _check_weight(value: float, name: str = "Each prior weight") -> float:
    return check_range(value, name, 1e-9, 1e9)


def gaussian_mean_posterior(
    y: Any,
    temperature: float = 0.5,
    *,
    noise: float = 1.0,
    prior_mean: Any = 0.0,
    prior_scale: float = 1.0,
    rng: Seed = 0,
) -> ExactPosterior:
    """Give the exact tempered posterior of θ, for numbers or vectors from N(θ, noise² I).

    Parameters
    ----------
    y
        A number or a vector in each row.
    temperature
        The power on the likelihood, in (0, 1]. 1 is ordinary Bayes.
    noise
        The known standard deviation of each number.
    prior_mean
        The normal prior's mean: one number, one for each column in order, or a dict or series by name.
    prior_scale
        Its standard deviation.
    rng
        Seeds the certificates' splits.

    Returns
    -------
    ExactPosterior
        A normal law, with a parameter for each column.

    Examples
    --------
    >>> from infobound import bayes
    >>> posterior = bayes.gaussian_mean_posterior([1.2, 1.8, 0.9, 2.1], noise=1, prior_scale=1)
    >>> posterior.mean.round(2).tolist(), posterior.sd.round(2).tolist()
    ([1.0], [0.58])
    """
    same_rows(y=y)
    frame = as_frame(y, "y")
    if any(dtype.kind in "mM" for dtype in frame.dtypes):
        raise InputError("y must hold numbers, not dates or durations.")
    values = as_floats(frame, "y").astype(np.float64)
    if np.abs(values).max() > 1e100:
        raise InputError("y has a value beyond 1e100: rescale it.")
    labels = list(frame.columns) if frame.shape[1] > 1 else ["mean"]
    prior = NormalMean(
        _per_parameter(prior_mean, labels, "prior_mean"),
        check_scale(prior_scale, "prior_scale") ** 2,
        check_scale(noise, "noise"),
    )
    return _fit("Gaussian mean", labels, prior, values, temperature, rng)


def bernoulli_posterior(
    y: Any, temperature: float = 0.5, *, prior: tuple[float, float] = (1.0, 1.0), rng: Seed = 0
) -> ExactPosterior:
    """Give the exact tempered posterior of the chance of a 1.

    Parameters
    ----------
    y
        0 and 1, or False and True.
    temperature
        The power on the likelihood, in (0, 1]. 1 is ordinary Bayes.
    prior
        The beta prior's weights on 1 and on 0.
    rng
        Seeds the certificates' splits.

    Returns
    -------
    ExactPosterior
        A beta law, with the one parameter "probability".

    Examples
    --------
    >>> from infobound import bayes
    >>> bayes.bernoulli_posterior([1, 1, 1, 0], prior=(1, 1)).mean.tolist()
    [0.625]
    """
    values = as_floats(single_column(y), "y")
    if not np.isin(values, (0, 1)).all():
        raise InputError(
            "y must hold 0 and 1, or False and True: use categorical_posterior for other labels."
        )
    law = DirichletShares(_dirichlet(prior, ["1", "0"]).weights[::-1])
    return _fit("Bernoulli", ["probability"], law, values.astype(np.intp), temperature, rng, first_shown=1)


def categorical_posterior(
    y: Any,
    temperature: float = 0.5,
    *,
    categories: Collection[Any] | None = None,
    prior: Any = 1.0,
    rng: Seed = 0,
) -> ExactPosterior:
    """Give the exact tempered posterior of the categories' chances.

    Parameters
    ----------
    y
        A category in each row.
    temperature
        The power on the likelihood, in (0, 1]. 1 is ordinary Bayes.
    categories
        All that can occur, seen or not; at most 2,000. Without it ``y`` gives them, and there are no
        certificates.
    prior
        The Dirichlet prior's weights: one for all, one for each category in order, or a dict or series by
        category.
    rng
        Seeds the certificates' splits.

    Returns
    -------
    ExactPosterior
        A Dirichlet law, with a parameter for each category.

    Examples
    --------
    >>> from infobound import bayes
    >>> posterior = bayes.categorical_posterior(list("aaab"), categories=["a", "b", "c"])
    >>> posterior.predict().round(2).tolist()
    [0.5, 0.3, 0.2]
    """
    if not isinstance(categories, Collection | None):
        raise InputError(f"categories must list the categories, not be {categories!r}.")
    codes, found = single_column(y).factorize()
    seen = [as_text(value) for value in found.tolist()]
    listed = set(found.tolist()) if categories is None else categories
    labels = [as_text(value) for value in (in_order(listed) if isinstance(listed, Set) else listed)]
    positions = {label: position for position, label in enumerate(labels)}
    if len(positions) != len(labels) or len(labels) < 2:
        raise InputError("At least two categories are needed, each listed once: pass categories=.")
    if unknown := [label for label in seen if label not in positions]:
        raise InputError(f"y holds {unknown[0]!r}, which is not among the categories.")
    values = np.array([positions[label] for label in seen], np.intp)[codes]
    law = _dirichlet(prior, labels)
    return _fit("categorical", labels, law, values, temperature, rng, declared=categories is not None)


def poisson_posterior(
    y: Any, temperature: float = 0.5, *, prior_shape: float = 1.0, prior_rate: float = 0.001, rng: Seed = 0
) -> ExactPosterior:
    """Give the exact tempered posterior of the rate of Poisson counts.

    Parameters
    ----------
    y
        A count in each row.
    temperature
        The power on the likelihood, in (0, 1]. 1 is ordinary Bayes.
    prior_shape
        The gamma prior's shape.
    prior_rate
        Its rate, which is one over its scale.
    rng
        Seeds the certificates' splits.

    Returns
    -------
    ExactPosterior
        A gamma law, with the one parameter "rate".

    Examples
    --------
    >>> from infobound import bayes
    >>> bayes.poisson_posterior([2, 4, 3, 5]).mean.round(2).tolist()
    [4.0]
    """
    prior = GammaRate(_check_weight(prior_shape, "prior_shape"), check_scale(prior_rate, "prior_rate"))
    return _fit("Poisson", ["rate"], prior, as_counts(single_column(y), "y"), temperature, rng)
