"""Risk and divergence certificates for a fitted regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.divergence import DivergenceProblem
from infobound.bayes.certificates.risk import RiskCertificate, certify_risk, mixture_kl, prior_split
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.design import Design, RegressionRows
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.refutation import rival_scores
from infobound.data.checks import Array
from infobound.data.holdout import Holdout

_GIVEN_X = "Outcomes are independent given X. The divergence is averaged over the observed rows of X."
_GROUPED = (
    "the model takes rows to be independent, but rows of one group are not. "
    "The risk certificate allows for groups."
)
_MOST_RIVAL_ROWS = 50_000
_MOST_RIVAL_CELLS = 10**7


@dataclass(frozen=True, eq=False)
class FittedData:
    """A private copy of the rows that a posterior was fitted on."""

    values: Array
    y: Array
    groups: Array | None
    seed: int

    @cached_property
    def holdout(self) -> Holdout:
        """Made on first use, as it hashes the data."""
        return Holdout.of(len(self.y), self.seed, self.values, self.y, groups=self.groups)

    def rows(self, design: Design, index: Array | None = None) -> RegressionRows:
        return RegressionRows(design, self.values, self.y, index)


def risk_prior(
    model: Regression, design: Design, sample: FittedData, index: Array, temperature: float
) -> tuple[Design, Gaussian]:
    """Levels, scaling and a Gaussian prior, all from the indexed rows alone."""
    own = Design.fit(design.schema, sample.values, index, model.intercept, model.standardize)
    return own, model.sketch(sample.rows(own, index), temperature)


def risk_certificate(
    model: Regression,
    design: Design,
    fit: GaussianFit,
    sample: FittedData,
    loss: str,
    scale: float | None,
    delta: float,
) -> RiskCertificate:
    """The posterior saw every row, which PAC-Bayes allows. The prior and the loss saw none of those measured.

    A row that the prior's design has no coefficient for takes the largest loss. On all other rows the
    posterior translates exactly into that design, so the bound is about the posterior itself.
    """
    first, second, temperature = prior_split(sample.holdout, model.temperature)
    family = model.outcome
    own, prior = risk_prior(model, design, sample, first, temperature)
    translation = own.translation(design)
    # No loss depends on the noise level, so only the coefficients pay for their distance from the prior.
    prior = Gaussian(prior.mean[: own.size], prior.root[: own.size, : own.size])
    translated = fit.law.mapped(np.pad(translation, ((0, 0), (0, len(family.extra_names)))))

    cap = losses.choose_cap(sample.y[first], scale) if loss == "absolute" else 1.0
    measured = sample.rows(design, second)
    per_row = np.concatenate([family.row_losses(loss, cap, y, *fit.law.along(f)) for f, y in measured])
    strange = {f"column {name!r}": flags for name, flags in own.unfamiliar(sample.values, second)}
    strange["the outcome"] = family.unfamiliar(sample.y[first], measured.y)
    unfamiliar = np.any(list(strange.values()), axis=0)
    caveat = ""
    if unfamiliar.mean() >= 0.001:
        caveat = (
            f"{unfamiliar.mean():.1%} of the rows measured count as the largest loss, because "
            f"{max(strange, key=lambda name: strange[name].sum())} holds a level or a gap that the rows "
            "behind the prior lack."
        )
    return certify_risk(
        np.where(unfamiliar, cap, per_row),
        mixture_kl(translated.kl_to_wider(prior)),
        loss=loss,
        scale=cap,
        baseline=family.baseline(loss, cap, measured.y),
        delta=delta,
        groups=None if sample.groups is None else sample.groups[second],
        caveat=caveat,
    )


def divergence_problem(
    model: Regression, design: Design, fit: GaussianFit, sample: FittedData
) -> DivergenceProblem:
    """Given X: features may be scaled with all of it, but a fold's prior sees only its own y."""
    rows, family, holdout = sample.rows(design), model.outcome, sample.holdout
    plain = Design.fit(design.schema, sample.values, slice(None), intercept=True, standardize=True)
    return DivergenceProblem(
        holdout,
        len(fit.law.mean),
        model.temperature,
        fit.log_likelihood - holdout.rows * family.quadrature_error,
        supremum=lambda index: family.supremum(rows.take(index), fit.law.mean[: design.size]),
        kl_from_fold=lambda fold, temperature: fit.law.kl(model.sketch(rows.take(fold), temperature)),
        rivals=lambda seen, new: rival_scores(
            model.family, plain, sample.rows(plain, seen), sample.rows(plain, new)
        ),
        most_seen=min(_MOST_RIVAL_ROWS, _MOST_RIVAL_CELLS // plain.size),
        sampling=_GIVEN_X,
        obstacle=_GROUPED if holdout.units < holdout.rows else "",
    )
