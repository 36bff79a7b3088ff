"""Two classes, with η the log odds of the second."""

import math
from typing import Any

import numpy as np
import pandas as pd

from infobound.bayes.certificates import losses
from infobound.bayes.models.outcomes import in_order
from infobound.bayes.regression.design import RegressionRows
from infobound.bayes.regression.families.base import OutcomeFamily, Refit, Scorer, Terms
from infobound.bayes.regression.supremum import concave_supremum
from infobound.bayes.softplus import ERROR, mean_softplus, softplus
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_text


class LogisticFamily(OutcomeFamily):
    title, effect = "logistic", "log odds"
    loss_names = ("zero-one", "brier")
    classifies = True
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

    def row_losses(self, loss: str, cap: float, y: Array, eta: Array, variance: Array) -> Array:
        return (losses.zero_one if loss == "zero-one" else losses.brier)(y, eta, variance)

    def baseline(self, loss: str, cap: float, y: Array) -> Array:
        return np.square(y - (y.mean() if loss == "brier" else float(y.mean() > 0.5)))

    def unfamiliar(self, seen: Array, y: Array) -> Array:
        return ~np.isin(y, np.unique(seen))

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        return min(0.0, concave_supremum(rows, self, start, separable=np.ones(len(rows.y), bool)))

    def scorer(self, seen: Array, y: Array, seen_eta: Array, refit: Refit) -> Scorer:
        return lambda _, eta: {"": float(self.terms(y, eta)[0].sum())}


FAMILY = LogisticFamily
