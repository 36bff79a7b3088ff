"""The PAC-Bayes certificate: a bound on the loss for new rows, whether or not the model is right."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from infobound.bayes.certificates.base import (
    NO_GAIN,
    ONE_TRY,
    PosteriorCertificate,
    check_enough,
    independence,
    prior_temperature,
)
from infobound.bayes.theory.inequalities import pac_bayes_kl
from infobound.data.checks import Array, check_fraction
from infobound.data.holdout import Holdout, split_rows
from infobound.data.sampling import Sampling
from infobound.measures.units import rounded_up

PRIOR_SHARE = 1 / 3
"""Of the rows, for the risk certificate's prior. It is fixed: even the number of levels is data."""


@dataclass(frozen=True, repr=False)
class RiskCertificate(PosteriorCertificate):
    """An upper bound on the loss for a new row, averaged over the posterior. The model may be wrong.

    Attributes
    ----------
    bound
        None if the rows are evidently dependent: see `reason`.
    loss
        "zero-one", "brier", "half-brier" (of three or more categories), "absolute" or "custom".
    scale
        The largest loss that one row can have. `bound`, `empirical` and `baseline` are in the same units.
    empirical
        The averaged loss on the rows measured, or an upper bound on it.
    baseline
        The loss, on all fitted rows, of a guess that ignores X; None for your own loss. It is not certified.
    kl
        At least KL(posterior ‖ reference prior), in nats, with the cost of every choice that the data made.
    measured
        How many independent units were measured: rows, or groups.
    caveat
        What else the statement says, such as how many rows counted as the largest loss.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = rng.logistic(3 * X[:, 0]) > 0
    >>> risk = ib.tempered_posterior(X, y).risk_certificate()
    >>> risk.measured, risk.empirical < risk.bound < risk.baseline
    (667, True)
    """

    title = "Risk certificate"
    bound: float | None
    loss: str
    scale: float
    empirical: float
    baseline: float | None
    kl: float
    measured: int
    caveat: str = ""

    @property
    def reason(self) -> str | None:
        """Why there is no bound, or None."""
        return self.sampling.withheld

    @property
    def beats_guessing(self) -> bool:
        """Whether the bound is below `baseline`."""
        return self.bound is not None and self.baseline is not None and self.bound < self.baseline

    @property
    def statement(self) -> str:
        if self.bound is None:
            return f"No risk certificate: {self.reason}"
        name, guess = {
            "zero-one": ("the error rate", "Always guessing the commonest label has error"),
            "brier": ("the Brier score", "Always forecasting the overall frequency scores"),
            "half-brier": ("half the Brier score", "Always forecasting the overall frequencies gives"),
            "absolute": (
                f"the absolute error (capped at {self.scale:g})",
                "Always guessing the median gives",
            ),
            "custom": ("the loss", ""),
        }[self.loss]
        text = (
            f"{self.opening} {name} on new rows, averaged over {self.subject}, is at most "
            f"{rounded_up(self.bound)} ({self.empirical:.4g} on the rows measured), whether or not the "
            "model is right."
        )
        baseline = ""
        if self.baseline is not None:
            baseline = f"{guess} {self.baseline:.4g} on these data{NO_GAIN * (not self.beats_guessing)}."
        return " ".join(filter(None, [text, baseline, self.caveat])) + self.closing


def per_unit(values: Array, groups: Array | None) -> Array:
    """Each group's mean."""
    if groups is None:
        return values
    codes = np.unique(groups, return_inverse=True)[1]
    return np.bincount(codes, values) / np.bincount(codes)


def certify_risk(
    losses: Array,
    kl: float,
    *,
    subject: str = "this posterior",
    loss: str,
    scale: float,
    baseline: float | None,
    delta: float,
    groups: Array | None = None,
    caveat: str = "",
    sampling: Sampling | None = None,
) -> RiskCertificate:
    """From each measured row's averaged loss, in [0, scale]. A group counts as one unit, by its mean loss."""
    delta = check_fraction(delta)
    units, kl = per_unit(losses, groups), max(kl, 0.0)
    risk = min(1.0, float(units.mean()) / scale)
    sampling = sampling or Sampling()
    averaged = "The bound is on the average over parameters, not on one draw and not on predict()."
    return RiskCertificate(
        subject=subject,
        delta=delta,
        conditions=() if sampling.withheld else (*independence(sampling), ONE_TRY, averaged),
        sampling=sampling,
        bound=None if sampling.withheld else scale * pac_bayes_kl(risk, kl, len(units), delta=delta),
        loss=loss,
        scale=scale,
        empirical=scale * risk,
        baseline=baseline,
        kl=kl,
        measured=len(units),
        caveat=caveat,
    )


def prior_split(holdout: Holdout, temperature: float) -> tuple[Array, Array, float]:
    """The rows that build the prior, those on which the loss is measured, and the prior's temperature."""
    check_enough(holdout.rows)
    first, second = split_rows(holdout.rows, [PRIOR_SHARE], holdout.streams("risk"), holdout.groups)
    return np.sort(first), np.sort(second), prior_temperature(temperature, PRIOR_SHARE)


def mixture_kl(kl_at: Callable[[float], float]) -> float:
    """An upper bound on the KL to a mixture of priors, given the KL to one with its variance multiplied.

    Under a wrong model, two fits lie further apart than their own widths suggest. Three quarters of the
    mixture's weight stay on the prior as it is, and the rest is shared by twelve wider ones.
    """
    return min(kl_at(1.0) - math.log(3 / 4), *(kl_at(4.0**step) + math.log(48) for step in range(1, 13)))
