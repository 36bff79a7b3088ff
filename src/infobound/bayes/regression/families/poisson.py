"""Counts, with η the log of their mean."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import count_scores
from infobound.bayes.models.outcomes import as_counts
from infobound.bayes.regression.design import RegressionRows
from infobound.bayes.regression.families.base import OutcomeFamily, Refit, Scorer, Terms
from infobound.bayes.regression.supremum import concave_supremum
from infobound.data.checks import Array


class PoissonFamily(OutcomeFamily):
    title, effect = "Poisson", "log rate"

    def read(self, y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
        return as_counts(y, "poisson"), ()

    def terms(self, y: Array, eta: Array, variance: Array | None = None) -> Terms:
        rate = self.mean(eta, np.zeros(1) if variance is None else variance)
        return y * eta - rate, y - rate, rate

    def constant(self, y: Array) -> float:
        return -float(gammaln(y + 1).sum())

    def mean(self, eta: Array, variance: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta + variance / 2)

    def centre(self, y: Array) -> float:
        return math.log((y.sum() + 0.5) / len(y))

    def row_losses(self, loss: str, cap: float, y: Array, eta: Array, variance: Array) -> Array:
        return losses.capped_error(y, losses.lognormal_shortfall(eta, variance), cap)

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        y = rows.y
        saturated = float((xlogy(y, y) - y).sum())
        return min(saturated, concave_supremum(rows, self, start, separable=y == 0)) + self.constant(y)

    def scorer(self, seen: Array, y: Array, seen_eta: Array, refit: Refit) -> Scorer:
        return lambda fitted, eta: count_scores(seen, fitted, y, eta)


FAMILY = PoissonFamily
