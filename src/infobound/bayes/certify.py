"""Risk and divergence certificates for a fitted regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infobound.bayes import losses
from infobound.bayes.certificates import (
    PRIOR_SHARE,
    DivergenceCertificate,
    RiskCertificate,
    certify_risk,
    check_enough,
    cross_fit,
    judge,
    mixture_kl,
    open_divergence,
    prior_temperature,
)
from infobound.bayes.design import Design, Rows
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.glm import Fit
from infobound.bayes.refutation import refute
from infobound.bayes.regression import Regression
from infobound.data.checks import Array
from infobound.data.holdout import split_rows
from infobound.data.streams import Streams

SUBJECT = "this posterior"
GIVEN_X = "Outcomes are independent given X. The divergence is averaged over the observed rows of X."


@dataclass(frozen=True, eq=False)
class Sample:
    """A private copy of the rows that a posterior was fitted on."""

    values: Array
    y: Array
    groups: Array | None
    seed: int

    @cached_property
    def streams(self) -> Streams:
        return Streams.of(self.seed, self.values, self.y, self.groups)

    def rows(self, design: Design, index: Array | None = None) -> Rows:
        return Rows(design, self.values, self.y, index)


def risk_prior(model: Regression, design: Design, sample: Sample, index: Array) -> tuple[Design, Gaussian]:
    """Levels, scaling and a Gaussian prior, all from the indexed rows alone."""
    own = Design.fit(design.schema, sample.values, index, model.intercept, model.standardize)
    return own, model.sketch(sample.rows(own, index), prior_temperature(model.temperature, PRIOR_SHARE))


def row_losses(family: str, loss: str, cap: float, y: Array, eta: Array, variance: Array) -> Array:
    if family == "logistic":
        return (losses.zero_one if loss == "zero-one" else losses.brier)(y, eta, variance)
    shortfall = losses.normal_shortfall if family == "linear" else losses.lognormal_shortfall
    return losses.capped_error(y, shortfall(eta, variance), cap)


def _baseline(loss: str, y: Array, cap: float) -> Array:
    if loss == "absolute":
        return losses.median_error(y, cap)
    return np.square(y - (y.mean() if loss == "brier" else float(y.mean() > 0.5)))


def risk_certificate(
    model: Regression, design: Design, fit: Fit, sample: Sample, loss: str, scale: float | None, delta: float
) -> RiskCertificate:
    """The posterior saw every row, which PAC-Bayes allows. The prior and the loss saw none of those measured.

    A row that the prior's design has no coefficient for takes the largest loss. On all other rows the
    posterior translates exactly into that design, so the bound is about the posterior itself.
    """
    check_enough(len(sample.y))
    first, second = map(
        np.sort, split_rows(len(sample.y), [PRIOR_SHARE], sample.streams("risk"), sample.groups)
    )
    own, prior = risk_prior(model, design, sample, first)
    translation = own.translation(design)
    # No loss depends on the noise level, so only the coefficients pay for their distance from the prior.
    prior = Gaussian(prior.mean[: own.size], prior.root[: own.size, : own.size])
    translated = fit.law.mapped(np.pad(translation, ((0, 0), (0, int(model.learns_noise)))))

    cap = losses.choose_cap(sample.y[first], scale) if loss == "absolute" else 1.0
    measured = sample.rows(design, second)
    per_row = np.concatenate([row_losses(model.family, loss, cap, y, *fit.law.along(f)) for f, y in measured])
    strange = {
        f"column {name!r}": flags for name, flags in own.unfamiliar(sample.values, second) if flags.any()
    }
    if model.family == "logistic" and np.ptp(sample.y[first]) == 0:
        strange["the outcome"] = measured.y != sample.y[first[0]]
    unfamiliar = np.any([np.zeros(len(second), bool), *strange.values()], axis=0)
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
        subject=SUBJECT,
        loss=loss,
        scale=cap,
        baseline=_baseline(loss, measured.y, cap),
        delta=delta,
        groups=None if sample.groups is None else sample.groups[second],
        caveat=caveat,
    )


def lowest_log_likelihood(model: Regression, fit: Fit, rows: int) -> float:
    """The posterior's mean log-likelihood, less the most that quadrature can have added."""
    return fit.log_likelihood - rows * model.outcome.quadrature_error


def cross_fitted(
    certificate: DivergenceCertificate, model: Regression, fit: Fit, rows: Rows, streams: Streams
) -> DivergenceCertificate:
    """The bound, untested. Given X the design is fixed, and a fold's prior sees only its own y."""
    return cross_fit(
        certificate,
        model.supremum(rows, fit.law.mean),
        lowest_log_likelihood(model, fit, len(rows.y)),
        model.temperature,
        lambda fold, temperature: fit.law.kl(model.sketch(rows.take(fold), temperature)),
        streams,
    )


def divergence_certificate(
    model: Regression, design: Design, fit: Fit, sample: Sample, delta: float, order: float, unit: str
) -> DivergenceCertificate:
    certificate = open_divergence(SUBJECT, len(sample.y), len(fit.law.mean), GIVEN_X, delta, order, unit)
    if sample.groups is not None and sample.groups.max() + 1 < len(sample.y):
        return certificate.withheld(
            "the model takes rows to be independent, but rows of one group are not. "
            "The risk certificate allows for groups."
        )
    rows = sample.rows(design)
    certificate = judge(certificate, *refute(model, design, rows, fit.law.mean, sample.streams("rivals")))
    return certificate if certificate.reason else cross_fitted(certificate, model, fit, rows, sample.streams)
