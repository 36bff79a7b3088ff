"""Two classes, or successes out of known trials. η is the log odds of the second class, or of a success."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaln, xlogy

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import (
    RivalScores,
    log_ways,
)
from infobound.bayes.models.outcomes import as_classes, as_counts
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.families.base import OutcomeFamily, Refit, Scorer, Terms
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.bayes.regression.supremum import concave_supremum
from infobound.bayes.softplus import ERROR, mean_softplus, softplus
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_text


class LogisticFamily(OutcomeFamily):
    title, effect = "logistic", "log odds"
    loss_names = ("zero-one", "brier")
    options = ("offset", "trials")

    def read(self, y: pd.Series, trials: Array | None) -> tuple[Array, tuple[Any, ...]]:
        if trials is not None:
            successes = as_counts(y, "y, which counts the successes,")
            if (successes > trials).any():
                raise InputError(
                    f"y has more successes than trials, first in row {(successes > trials).argmax()}."
                )
            return successes, ()
        codes, classes = as_classes(y)
        if len(classes) == 1 and classes[0] in (0, 1):
            kind = type(classes[0])
            return codes + float(classes[0]), (kind(0), kind(1))
        if len(classes) != 2:
            shown = ", ".join(repr(as_text(label)) for label in classes[:4]) + ", ..." * (len(classes) > 4)
            advice = " Use the multinomial family, or give the trials if y counts successes." * (
                len(classes) > 2
            )
            raise InputError(
                f"The logistic family needs two classes in y, not {len(classes):,} ({shown}).{advice}"
            )
        return codes, classes

    @property
    def predicted(self) -> list[str]:
        return [f"chance of {self.classes[1] if self.classes else 'success'}"]

    def centre(self, outcomes: Outcomes) -> float:
        successes, trials = outcomes.total(outcomes.y), outcomes.total(outcomes.trials)
        return math.log((successes + 0.5) / (trials - successes + 0.5)) - float(outcomes.offset.mean())

    def terms(self, outcomes: Outcomes, eta: Array, variance: Array | None = None) -> Terms:
        # In terms of the rarer result, so that nothing cancels where the commoner one is nearly certain.
        y, trials = outcomes.y, outcomes.trials
        sign, rarer = np.copysign(1.0, trials - 2 * y), np.minimum(y, trials - y)
        odds = sign * eta
        value, slope, curve = softplus(odds) if variance is None else mean_softplus(odds, variance)
        return rarer * odds - trials * value, sign * (rarer - trials * slope), trials * curve

    def constants(self, outcomes: Outcomes) -> Array | float:
        return log_ways(outcomes.trials, outcomes.y) if outcomes.trials.ndim else 0.0

    def mean(self, eta: Array, variance: Array) -> Array:
        return mean_softplus(eta, variance)[1]

    def row_losses(self, loss: str, cap: float, outcomes: Outcomes, eta: Array, variance: Array) -> Array:
        """A row's loss is the mean over its trials."""
        of_trial, share = (
            losses.zero_one if loss == "zero-one" else losses.brier,
            outcomes.y / outcomes.trials,
        )
        if not outcomes.trials.ndim:
            return of_trial(share, eta, variance)
        return share * of_trial(np.ones(1), eta, variance) + (1 - share) * of_trial(
            np.zeros(1), eta, variance
        )

    def baseline(self, loss: str, cap: float, outcomes: Outcomes) -> Array:
        share = outcomes.y / outcomes.trials
        guess = share.mean() if loss == "brier" else float(share.mean() > 0.5)
        return share * (1 - guess) ** 2 + (1 - share) * guess**2

    def unfamiliar(self, seen: Outcomes, new: Outcomes) -> Array:
        return ~np.isin(new.y, np.unique(seen.y)) if self.classes else super().unfamiliar(seen, new)

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        outcomes = rows.outcomes
        y, failures = outcomes.y, outcomes.trials - outcomes.y
        saturated = outcomes.total(
            xlogy(y, y / outcomes.trials) + xlogy(failures, failures / outcomes.trials)
        )
        bound = concave_supremum(rows, self, start, separable=(y == 0) | (failures == 0))
        return min(saturated, bound) + outcomes.total(self.constants(outcomes))

    def least_log_likelihood(self, rows: RegressionRows, fit: GaussianFit) -> float:
        return fit.log_likelihood - rows.outcomes.total(rows.outcomes.trials) * ERROR

    def scorer(self, seen: Outcomes, new: Outcomes, seen_eta: Array, refit: Refit) -> Scorer:
        binomial = super().scorer(seen, new, seen_eta, refit)
        return lambda fitted, eta: binomial(fitted, eta) | _beta_binomial(seen, fitted, new, eta)


def _beta_binomial(seen: Outcomes, seen_eta: Array, new: Outcomes, eta: Array) -> RivalScores:
    """The score of trials that are correlated within a row, if the seen ones look so."""
    _, chance, variance = softplus(np.clip(seen_eta, -30, 30))
    excess = seen.total(np.square(seen.y - seen.trials * chance) - seen.trials * variance)
    pairs = seen.total(seen.trials * (seen.trials - 1) * variance)
    if not 0 < 1e-9 * pairs < excess:
        return {}
    strength, chance = max(pairs / excess - 1, 0.01), softplus(np.clip(eta, -30, 30))[1]
    first, second = strength * chance, strength * (1 - chance)
    mixed = betaln(first + new.y, second + (new.trials - new.y)) - betaln(first, second)
    return {"extra dispersion": new.total(log_ways(new.trials, new.y) + mixed)}


FAMILY = LogisticFamily
