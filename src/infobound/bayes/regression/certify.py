"""Risk and divergence certificates for a fitted regression."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.divergence import DivergenceProblem
from infobound.bayes.certificates.risk import RiskCertificate, certify_risk, mixture_kl, per_unit, prior_split
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.design import Design, constant_columns, decode
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.refutation import rival_scores
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.data.checks import Array
from infobound.data.holdout import Holdout
from infobound.data.sampling import Sampling
from infobound.data.schema import Schema
from infobound.dependence.review import review_rows

_GIVEN_X = "Outcomes are independent given X. The divergence is averaged over the observed rows of X."
_GROUPED = (
    "the model takes rows to be independent, but rows of one group are not. "
    "The risk certificate allows for groups."
)
_WEIGHTED = (
    "a weighted likelihood is not the law of the sample, so the proof does not apply. "
    "The held-out certificate allows for weights."
)
_REMARKS = {
    "trials": "A row's loss is the mean over its trials.",
    "weights": "The bound is unweighted: it is for rows sampled as these were, not for the population.",
}
_MOST_RIVAL_ROWS = 50_000
_MOST_RIVAL_CELLS = 10**7


@dataclass(frozen=True, eq=False)
class FittedData:
    """A private copy of the rows that a posterior was fitted on."""

    values: Array
    outcomes: Outcomes
    groups: Array | None
    seed: int
    schema: Schema
    reviewed: Sampling | None
    """How the rows were drawn, if that is settled already."""

    @cached_property
    def sampling(self) -> Sampling:
        """Found on first use, as the check for dependent rows can take longer than the fit."""
        if self.reviewed is not None:
            return self.reviewed
        labels = pd.DataFrame({"y": self.outcomes.y / self.outcomes.trials})
        return review_rows(decode(self.schema, self.values), labels, self.groups)

    @cached_property
    def holdout(self) -> Holdout:
        """Made on first use, as it hashes the data."""
        hashed = self.values, *self.outcomes.given.values()
        return replace(
            Holdout.of(len(self.outcomes), self.seed, *hashed, groups=self.groups), sampling=self.sampling
        )

    def rows(self, design: Design, index: Array | None = None) -> RegressionRows:
        return RegressionRows(design, self.values, self.outcomes, index)


def risk_prior(
    model: Regression, design: Design, sample: FittedData, index: Array, temperature: float
) -> tuple[Design, Gaussian]:
    """Levels, scaling and a Gaussian prior, all from the indexed rows alone, given the columns left out."""
    own = Design.fit(design.schema, sample.values, index, model.intercept, model.standardize, design.left_out)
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
    translation = np.kron(np.eye(family.predictors), own.translation(design))
    # No loss depends on the extra parameters, so only the coefficients pay for moving from the prior.
    extra = ((0, 0), (0, len(family.extra_names)))
    prior = prior.mapped(np.pad(np.eye(len(translation)), extra))
    translated = fit.law.mapped(np.pad(translation, extra))

    seen, measured = sample.outcomes[first], sample.rows(design, second)
    cap, cost = losses.choose_cap(sample.outcomes.y, first, scale) if loss == "absolute" else (1.0, 0.0)
    cost += family.class_cost(seen)
    if model.intercept:  # whether a column that is constant in the prior's rows was left out is one bit
        cost += math.log(2) * len(constant_columns(design.schema, sample.values, first))
    per_row = []
    for features, block in measured:
        eta, variance = family.predictor(fit.law, features)
        per_row.append(family.row_losses(loss, cap, block, eta + block.offset, variance))
    strange = {f"column {name!r}": flags for name, flags in own.unfamiliar(sample.values, second)}
    strange["the outcome"] = family.unfamiliar(seen, measured.outcomes)
    unfamiliar = np.any(list(strange.values()), axis=0)
    caveats = [_REMARKS[name] for name in model.given if name in _REMARKS]
    if unfamiliar.mean() >= 0.001:
        caveats.append(
            f"{unfamiliar.mean():.1%} of the rows measured count as the largest loss, because "
            f"{max(strange, key=lambda name: strange[name].sum())} holds a level or a gap that the rows "
            "behind the prior lack."
        )
    return certify_risk(
        np.where(unfamiliar, cap, np.concatenate(per_row)),
        cost + mixture_kl(translated.kl_to_wider(prior)),
        loss=loss,
        scale=cap,
        baseline=float(per_unit(family.baseline(loss, cap, sample.outcomes), sample.groups).mean()),
        delta=delta,
        groups=None if sample.groups is None else sample.groups[second],
        sampling=sample.sampling,
        caveat=" ".join(caveats),
    )


def divergence_problem(
    model: Regression, design: Design, fit: GaussianFit, sample: FittedData
) -> DivergenceProblem:
    """Given X: features may be scaled with all of it, but a fold's prior sees only its own y."""
    rows, family, holdout = sample.rows(design), model.outcome, sample.holdout
    plain = Design.fit(design.schema, sample.values, slice(None), intercept=True, standardize=True)
    obstacle = _WEIGHTED if "weights" in model.given else family.obstacle
    obstacle = _GROUPED if holdout.units < holdout.rows else obstacle
    return DivergenceProblem(
        holdout,
        len(fit.law.mean),
        model.temperature,
        family.least_log_likelihood(rows, fit),
        supremum=lambda index: family.supremum(
            rows.take(index), fit.law.mean[: family.predictors * design.size]
        ),
        kl_from_fold=lambda fold, temperature: fit.law.kl(model.sketch(rows.take(fold), temperature)),
        rivals=lambda seen, new: rival_scores(
            model, plain, sample.rows(plain, seen), sample.rows(plain, new)
        ),
        most_seen=min(_MOST_RIVAL_ROWS, _MOST_RIVAL_CELLS // (plain.size * family.predictors)),
        independence=_GIVEN_X,
        obstacle=obstacle,
    )
