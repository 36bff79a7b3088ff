"""The three laws of an outcome given its linear predictor η."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from infobound.bayes.softplus import ERROR, mean_softplus, softplus
from infobound.data.checks import Array, as_floats, as_frame, no_missing, same_rows
from infobound.data.errors import InputError
from infobound.data.schema import as_text

Terms = tuple[Array, Array, Array]


def single_column(y: Any) -> pd.Series:
    same_rows(y=[] if y is None else y)
    frame = as_frame(y, "y")
    if frame.shape[1] != 1:
        raise InputError(f"y must be one column, but it has {frame.shape[1]}.")
    no_missing(frame, "y")
    return frame.iloc[:, 0]


def in_order(labels: Collection[Any]) -> list[Any]:
    """Numbers by size, however they were stored, and other labels by their text."""
    return sorted(labels, key=None if all(isinstance(label, Real) for label in labels) else as_text)


class Family(ABC):
    name: str
    quadrature_error = 0.0
    """The most by which `terms` can be off, for each row."""

    def read(self, y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
        """Outcomes as floats, and the labels that they stand for, if any."""
        if y.dtype.kind in "mM":
            raise InputError(f"The {self.name} family needs numbers in y, not dates or durations.")
        values = as_floats(y, f"y, for the {self.name} family,").astype(np.float64)
        if np.abs(values).max() > 1e100:
            raise InputError("y has a value beyond 1e100: rescale it.")
        return values, ()

    @abstractmethod
    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        """Each row's log-likelihood less `constant`, its slope in η and minus its curvature.

        With ``variance`` they are averaged over a Gaussian η.
        """

    @abstractmethod
    def mean(self, eta: Array, variance: Array) -> Array:
        """The outcome's mean when η is Gaussian."""

    @abstractmethod
    def centre(self, y: Array) -> float:
        """A finite η that suits these outcomes when no column is known."""

    def constant(self, y: Array) -> float:
        return 0.0

    def saturated(self, y: Array) -> float:
        """The sum of `terms` when every row has its own best η."""
        return 0.0


class Logistic(Family):
    name = "logistic"
    quadrature_error = ERROR

    def read(self, y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
        codes, found = pd.factorize(y)
        labels = found.tolist()
        if len(labels) == 1 and labels[0] in (0, 1):
            kind = type(labels[0])
            return np.full(len(y), float(labels[0])), (kind(0), kind(1))
        if len(labels) != 2:
            shown = ", ".join(repr(as_text(label)) for label in labels[:4]) + ", ..." * (len(labels) > 4)
            raise InputError(f"The logistic family needs two classes in y, not {len(labels):,} ({shown}).")
        classes = in_order(labels)
        return (codes ^ (classes != labels)).astype(np.float64), tuple(classes)

    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        sign = 1 - 2 * y
        value, slope, curve = (
            softplus(sign * eta) if variance is None else mean_softplus(sign * eta, variance)
        )
        return -value, -sign * slope, curve

    def mean(self, eta: Array, variance: Array) -> Array:
        return mean_softplus(eta, variance)[1]

    def centre(self, y: Array) -> float:
        return math.log((y.sum() + 0.5) / (len(y) - y.sum() + 0.5))


class Poisson(Family):
    name = "poisson"

    def read(self, y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
        values, _ = super().read(y)
        wrong = (values < 0) | (values > 1e12) | (values != np.rint(values))
        if wrong.any():
            raise InputError(
                f"The poisson family needs whole counts from 0 to 1e12 in y, but row {wrong.argmax()} "
                f"holds {as_text(values[wrong.argmax()])}."
            )
        return values, ()

    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        rate = self.mean(eta, np.zeros(1) if variance is None else variance)
        return y * eta - rate, y - rate, rate

    def mean(self, eta: Array, variance: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta + variance / 2)

    def centre(self, y: Array) -> float:
        return math.log((y.sum() + 0.5) / len(y))

    def constant(self, y: Array) -> float:
        return -float(gammaln(y + 1).sum())

    def saturated(self, y: Array) -> float:
        return float((xlogy(y, y) - y).sum())


class Linear(Family):
    """With noise 1; `linear.py` brings in the noise level."""

    name = "linear"

    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        residual = y - eta
        return -(np.square(residual) + (0 if variance is None else variance)) / 2, residual, np.ones_like(eta)

    def mean(self, eta: Array, variance: Array) -> Array:
        return eta

    def centre(self, y: Array) -> float:
        return float(y.mean())


LOGISTIC, POISSON, LINEAR = Logistic(), Poisson(), Linear()
FAMILIES = {family.name: family for family in (LOGISTIC, POISSON, LINEAR)}
