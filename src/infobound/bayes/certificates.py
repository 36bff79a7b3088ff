"""The two certificates, and the plan of splits and temperatures that every model shares."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, ClassVar, Self

import numpy as np

from infobound.bayes.inequalities import divergence_bound, pac_bayes_kl
from infobound.data.checks import Array, check_fraction
from infobound.data.errors import InputError
from infobound.data.holdout import folds
from infobound.data.streams import Streams
from infobound.measures.units import nats_per
from infobound.results.page import render

PRIOR_SHARE = 1 / 3
"""Of the rows, for the risk certificate's prior. It is fixed: even the number of levels is data."""

FEWEST_ROWS = 4
INDEPENDENT = "The rows are independent draws from one population, and new rows come from it too."
ONE_TRY = (
    "The model, its columns and the seed were chosen before the outcomes were seen. "
    "To pick among m fits, divide delta by m."
)


def rounded_up(value: float) -> str:
    """Four digits that are still an upper bound."""
    return f"{float(Context(prec=4, rounding=ROUND_CEILING).create_decimal(repr(float(value)))):g}"


def strict(value: Any) -> Any:
    """Plain JSON values, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Certificate:
    kind: ClassVar[str]
    subject: str
    """The distribution of parameters that the bound averages over."""
    delta: float
    assumptions: tuple[str, ...]

    @property
    def statement(self) -> str:
        raise NotImplementedError

    @property
    def opening(self) -> str:
        level = Context(prec=10, rounding=ROUND_FLOOR).subtract(1, Decimal(repr(self.delta)))
        return f"With probability at least {float(100 * level):.10g}%,"

    def __str__(self) -> str:
        return "\n".join([self.statement, *(f"  - {line}" for line in self.assumptions)])

    def _repr_html_(self) -> str:
        return render(self.kind, self.statement, [], self.assumptions, fragment=True)

    def to_dict(self) -> dict[str, Any]:
        return strict({"statement": self.statement, **asdict(self)})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        values = {field.name: saved[field.name] for field in fields(cls)}
        values["assumptions"] = tuple(values["assumptions"])
        return cls(**values)


@dataclass(frozen=True)
class RiskCertificate(Certificate):
    """An upper bound on the loss for a new row, averaged over the posterior. The model may be wrong."""

    kind = "risk"
    bound: float
    loss: str
    scale: float
    """The largest loss that one row can have. The bound, `empirical` and `baseline` are in the same units."""
    empirical: float
    """The averaged loss on the rows measured."""
    baseline: float | None
    """The loss, on the same rows, of the best guess that ignores X."""
    kl: float
    """At least KL(posterior ‖ prior), in nats."""
    measured: int
    """Independent units measured: rows, or groups."""
    caveat: str = ""

    @property
    def statement(self) -> str:
        name, guess = {
            "zero-one": ("error rate", "Always guessing the commonest label has error"),
            "brier": ("Brier score", "Always forecasting the overall frequency scores"),
            "absolute": (f"absolute error (capped at {self.scale:g})", "Always guessing the median gives"),
            "custom": ("loss", ""),
        }[self.loss]
        text = (
            f"{self.opening} the {name} on new rows, averaged over {self.subject}, is at most "
            f"{rounded_up(self.bound)} ({self.empirical:.4g} on the rows measured), whether or not the "
            "model is right."
        )
        baseline = "" if self.baseline is None else f"{guess} {self.baseline:.4g}."
        return " ".join(filter(None, [text, baseline, self.caveat]))


def certify_risk(
    losses: Array,
    kl: float,
    *,
    subject: str,
    loss: str,
    scale: float,
    baseline: Array | None,
    delta: float,
    groups: Array | None = None,
    caveat: str = "",
) -> RiskCertificate:
    """From each measured row's averaged loss, in [0, scale]. A group counts as one unit, by its mean loss."""

    def per_unit(values: Array) -> Array:
        if groups is None:
            return values
        codes = np.unique(groups, return_inverse=True)[1]
        return np.bincount(codes, values) / np.bincount(codes)

    units, kl = per_unit(losses), max(kl, 0.0)
    risk = min(1.0, float(units.mean()) / scale)
    independent = (
        INDEPENDENT
        if groups is None
        else "The groups are independent draws from one population; a new row is a random row of a new group."
    )
    averaged = "The bound is on the average over parameters, not on one draw and not on predict()."
    return RiskCertificate(
        subject=subject,
        delta=delta,
        assumptions=(independent, ONE_TRY, averaged),
        bound=scale * pac_bayes_kl(risk, kl, len(units), delta=delta),
        loss=loss,
        scale=scale,
        empirical=scale * risk,
        baseline=None if baseline is None else float(per_unit(baseline).mean()),
        kl=kl,
        measured=len(units),
        caveat=caveat,
    )


@dataclass(frozen=True)
class DivergenceCertificate(Certificate):
    """An upper bound on the Rényi divergence from the true law, averaged over the posterior.

    It assumes that the model contains the truth. When it is withheld, `bound` is None and `reason` says why.
    """

    kind = "divergence"
    order: float
    unit: str
    rows: int
    folds: int
    bound: float | None = None
    reason: str | None = None
    log_evidence: float | None = None
    """The log of an e-value against the model. At log(1/δ) the model counts as refuted."""
    supremum: float | None = None
    """The proved upper bound on the log-likelihood."""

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
        return None if self._half_order is None else math.sqrt(-math.expm1(-self._half_order))

    @property
    def statement(self) -> str:
        if self.bound is None:
            return f"No divergence certificate: {self.reason}"
        return (
            f"{self.opening} if the model contains the truth, the Rényi divergence of order {self.order:g} "
            f"from the true law, averaged over {self.subject}, is at most {rounded_up(self.bound)} "
            f"{self.unit} a row (Hellinger distance {rounded_up(self.hellinger or 0)}, total variation "
            f"{rounded_up(self.total_variation or 0)})."
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"hellinger": self.hellinger, "total_variation": self.total_variation}

    def withheld(self, reason: str) -> Self:
        return replace(self, bound=None, reason=reason, assumptions=())


def prior_temperature(temperature: float, share: float) -> float:
    """The temperature at which a fit to ``share`` of the rows is, on average, closest to the posterior."""
    return temperature / (share + temperature * (1 - share))


def mixture_kl(kl_at: Callable[[float], float]) -> float:
    """An upper bound on the KL to a mixture of priors, given the KL to one with its variance multiplied.

    Under a wrong model, two fits lie further apart than their own widths suggest. Three quarters of the
    mixture's weight stay on the prior as it is, and the rest is shared by twelve wider ones.
    """
    return min(kl_at(1.0) - math.log(3 / 4), *(kl_at(4.0**step) + math.log(48) for step in range(1, 13)))


def check_enough(rows: int) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(f"A certificate needs at least {FEWEST_ROWS} rows, but there are {rows}.")


def open_divergence(
    subject: str, rows: int, parameters: int, sampling: str, delta: float, order: float, unit: str
) -> DivergenceCertificate:
    """A certificate with its settings checked and no bound yet."""
    check_enough(rows)
    nats_per(unit)
    holds = "The model contains the truth. The data did not refute that, which does not show that it is so."
    return DivergenceCertificate(
        subject=subject,
        delta=check_fraction(delta),
        assumptions=(holds, sampling, ONE_TRY),
        order=check_fraction(order, "order"),
        unit=unit,
        rows=rows,
        folds=4 if parameters < 10 else 2,
    )


def judge(certificate: DivergenceCertificate, log_evidence: float, rival: str) -> DivergenceCertificate:
    """Record the evidence against the model, and withhold the certificate if it reaches 1/δ."""
    certificate = replace(certificate, log_evidence=log_evidence if math.isfinite(log_evidence) else None)
    if log_evidence < -math.log(certificate.delta):
        return certificate
    return certificate.withheld(
        f"the data refute the model. A rival {rival} predicted unseen rows better than any parameters of the "
        f"model fit them (log e-value {log_evidence:.4g}, limit {-math.log(certificate.delta):.3g}). "
        "The risk certificate does not need the model."
    )


def cross_fit(
    certificate: DivergenceCertificate,
    supremum: float,
    log_likelihood: float,
    temperature: float,
    kl_from_fold: Callable[[Array, float], float],
    streams: Streams,
) -> DivergenceCertificate:
    """Fill in the bound. ``kl_from_fold(rows, t)`` is KL(ρ‖π) for a prior fitted at t to those rows alone."""
    if supremum == math.inf:
        return certificate.withheld(
            "the likelihood has no finite upper bound that can be proved, so the bound is infinite. "
            "The outcomes can be fitted exactly, or columns are collinear to within rounding."
        )
    count = certificate.folds
    fold, heat = folds(certificate.rows, count, streams("folds")), prior_temperature(temperature, 1 / count)
    kl = sum(kl_from_fold(np.flatnonzero(fold == j), heat) for j in range(count)) / count
    nats = divergence_bound(
        supremum - log_likelihood,
        kl,
        len(fold),
        folds=count,
        order=certificate.order,
        delta=certificate.delta,
    )
    if nats == math.inf:
        return certificate.withheld("the posterior is too far from the fits to the folds for a finite bound.")
    return replace(certificate, bound=nats / nats_per(certificate.unit), supremum=supremum)
