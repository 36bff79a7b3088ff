"""Counts, with η the log of their mean."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import (
    count_scores,
)
from infobound.bayes.models.outcomes import as_counts
from infobound.bayes.regression.families.base import OutcomeFamily, Refit, Scorer, Terms
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.bayes.regression.supremum import concave_supremum
from infobound.data.checks import Array


class PoissonFamily(OutcomeFamily):
    title, effect = "Poisson", "log rate"

    def read(self, y: pd.Series, trials: Array | None) -> tuple[Array, tuple[Any, ...]]:
        return as_counts(y, f"y, for the {self.title} family,"), ()

    def centre(self, outcomes: Outcomes) -> float:
        exposure = outcomes.total(np.exp(outcomes.offset)) or 1.0
        return math.log((outcomes.total(outcomes.y) + 0.5) / exposure)

    def terms(self, outcomes: Outcomes, eta: Array, variance: Array | None = None) -> Terms:
        rate = self.mean(eta, np.zeros(1) if variance is None else variance)
        return outcomes.y * eta - rate, outcomes.y - rate, rate

    def constants(self, outcomes: Outcomes) -> Array | float:
        return -gammaln(outcomes.y + 1)

    def mean(self, eta: Array, variance: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta + variance / 2)

    def row_losses(self, loss: str, cap: float, outcomes: Outcomes, eta: Array, variance: Array) -> Array:
        return losses.capped_error(outcomes.y, losses.lognormal_shortfall(eta, variance), cap)

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        outcomes, y = rows.outcomes, rows.outcomes.y
        bound = min(outcomes.total(xlogy(y, y) - y), concave_supremum(rows, self, start, separable=y == 0))
        return bound + outcomes.total(self.constants(outcomes))

    def scorer(self, seen: Outcomes, new: Outcomes, seen_eta: Array, refit: Refit) -> Scorer:
        return lambda fitted, eta: count_scores(seen.y, fitted, new.y, eta)


FAMILY = PoissonFamily
