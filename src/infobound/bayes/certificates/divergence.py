"""The divergence certificate: a bound on the distance from the true law, if the model contains it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from infobound.bayes.certificates.base import (
    INDEPENDENT,
    ONE_TRY,
    PosteriorCertificate,
    check_enough,
    prior_temperature,
)
from infobound.bayes.certificates.rivals import RivalScores
from infobound.bayes.theory.inequalities import divergence_bound
from infobound.data.checks import Array, check_fraction
from infobound.data.holdout import Holdout, folds
from infobound.measures.units import nats_per, rounded_up

_HOLDS = "The model contains the truth. The data did not refute that, which does not show that it is so."


@dataclass(frozen=True, repr=False)
class DivergenceCertificate(PosteriorCertificate):
    """An upper bound on the Rényi divergence from the true law, if the model contains the truth.

    The divergence is for one row, and averaged over the posterior. The bound is no measure of fit.

    Attributes
    ----------
    bound
        In ``unit``; None if it is withheld.
    reason
        Why it is withheld, or None.
    order
        That of the Rényi divergence.
    unit
        "nats" or "bits".
    rows
        How many rows were fitted.
    folds
        Into how many parts the rows were dealt, each to build a prior.
    log_evidence
        The log of an e-value against the model, if it was tested. At log(1/δ) it counts as refuted.
    supremum
        The proved upper bound on the total log-likelihood, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> from infobound import bayes
    >>> rng = np.random.default_rng(0)
    >>> bayes.poisson_posterior(rng.poisson(3, 1000)).divergence_certificate().bound < 0.03
    True
    >>> too_spread = rng.geometric(0.1, 1000)
    >>> print(bayes.poisson_posterior(too_spread).divergence_certificate())
    No divergence certificate: the data refute the model. ...
    """

    title = "Divergence certificate"
    order: float
    unit: str
    rows: int
    folds: int
    bound: float | None = None
    reason: str | None = None
    log_evidence: float | None = None
    supremum: float | None = None

    @property
    def _half_order(self) -> float | None:
        """The bound at order ½, in nats."""
        if self.bound is None:
            return None
        return self.bound * nats_per(self.unit) * max(1.0, (1 - self.order) / self.order)

    @property
    def hellinger(self) -> float | None:
        """A bound on the root mean square, and so on the mean, of the Hellinger distance (0 to 1)."""
        return None if self._half_order is None else math.sqrt(-math.expm1(-self._half_order / 2))

    @property
    def total_variation(self) -> float | None:
        """A bound on the mean total variation distance (0 to 1)."""
        return None if self._half_order is None else math.sqrt(-math.expm1(-self._half_order))

    @property
    def statement(self) -> str:
        if self.bound is None:
            return f"No divergence certificate: {self.reason}"
        return (
            f"{self.opening} if the model contains the truth, the Rényi divergence of order {self.order:g} "
            f"from the true law, averaged over {self.subject}, is at most {rounded_up(self.bound)} "
            f"{self.unit} a row (Hellinger distance {rounded_up(self.hellinger or 0)}, total variation "
            f"{rounded_up(self.total_variation or 0)}).{self.closing}"
        )

    def record(self) -> dict[str, Any]:
        return super().record() | {"hellinger": self.hellinger, "total_variation": self.total_variation}

    def _withheld(self, reason: str) -> Self:
        return replace(self, bound=None, reason=reason, conditions=())


@dataclass(frozen=True, eq=False)
class DivergenceProblem:
    """What the certificate needs of a model and its posterior. Rows are given by their numbers."""

    holdout: Holdout
    parameters: int
    temperature: float
    """Sets the width of the folds' priors, so it must not depend on the outcomes."""
    log_likelihood: float
    """At most the posterior's mean log-likelihood."""
    supremum: Callable[[Array], float]
    """A proved upper bound on the log-likelihood of some rows."""
    kl_from_fold: Callable[[Array, float], float]
    """KL(posterior ‖ prior), for a prior fitted to these rows alone at this temperature."""
    rivals: Callable[[Array, Array], RivalScores] | None
    """Fits other laws to the first rows and scores them on the second. None leaves the model untested."""
    most_seen: int = 2**62
    """The most rows that a rival is fitted on."""
    subject: str = "this posterior"
    independence: str = INDEPENDENT
    obstacle: str = ""
    """Why there can be no bound, if that is known in advance."""

    def evidence(self) -> tuple[float, str]:
        """The log of an e-value against the model, and the rival that did best (Wasserman et al. 2020).

        In random order, rivals fitted on the first eighth, quarter and half of the rows predict as many
        again. Their mixture is set against the model's best likelihood for the seven eighths predicted.
        """
        assert self.rivals is not None
        count, rng = self.holdout.rows, self.holdout.streams("rivals")
        order = rng.permutation(count)
        cuts = sorted({max(1, count // 8), max(1, count // 4), count // 2, count})
        total, earlier = 0.0, {"": 0.0}
        for start, stop in pairwise(cuts):
            scores = self.rivals(np.sort(order[: min(start, self.most_seen)]), np.sort(order[start:stop]))
            # Half of the weight follows the last round's scores, and half is spread evenly.
            past = np.array([earlier.get(name, -1e300) for name in scores])
            past -= past.max()
            weights = (np.exp(past - logsumexp(past)) + 1 / len(scores)) / 2
            total += float(logsumexp(list(scores.values()), b=weights))
            earlier = scores
        best = max(earlier, key=earlier.__getitem__)
        return total - self.supremum(np.sort(order[cuts[0] :])), best or "freer parameters"

    def certificate(self, delta: float, order: float = 0.5, unit: str = "nats") -> DivergenceCertificate:
        """The cross-fitted bound, unless there is an obstacle or the evidence reaches 1/δ."""
        check_enough(self.holdout.rows)
        nats_per(unit)
        certificate = DivergenceCertificate(
            subject=self.subject,
            delta=check_fraction(delta),
            conditions=(_HOLDS, self.independence, ONE_TRY),
            sampling=self.holdout.sampling,
            order=check_fraction(order, "order"),
            unit=unit,
            rows=self.holdout.rows,
            folds=fold_count(self.parameters),
        )
        if obstacle := self.holdout.sampling.withheld or self.obstacle:
            return certificate._withheld(obstacle)
        if self.rivals is not None:
            (evidence, rival), limit = self.evidence(), -math.log(delta)
            certificate = replace(certificate, log_evidence=evidence if math.isfinite(evidence) else None)
            if not evidence < limit:
                return certificate._withheld(
                    f"the data refute the model. A rival with {rival} predicted unseen rows better than any "
                    f"parameters of the model fit them (log e-value {evidence:.4g}, limit {limit:.3g}). "
                    "The risk certificate does not need the model."
                )
        return self._cross_fitted(certificate)

    def _cross_fitted(self, certificate: DivergenceCertificate) -> DivergenceCertificate:
        rows, count = certificate.rows, certificate.folds
        supremum = self.supremum(np.arange(rows))
        if supremum == math.inf:
            return certificate._withheld(
                "the likelihood has no finite upper bound that can be proved, so the bound is infinite. "
                "The outcomes can be fitted exactly, or columns are collinear to within rounding."
            )
        fold = folds(rows, count, self.holdout.streams("folds"))
        temperature = prior_temperature(self.temperature, 1 / count)
        kl = sum(self.kl_from_fold(np.flatnonzero(fold == j), temperature) for j in range(count)) / count
        shortfall = supremum - self.log_likelihood
        nats = divergence_bound(
            shortfall, kl, rows, folds=count, order=certificate.order, delta=certificate.delta
        )
        if nats == math.inf:
            return certificate._withheld(
                "the posterior is too far from the fits to the folds for a finite bound."
            )
        return replace(certificate, bound=nats / nats_per(certificate.unit), supremum=supremum)


def fold_count(parameters: int) -> int:
    return 4 if parameters < 10 else 2
