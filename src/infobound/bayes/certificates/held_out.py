"""The held-out certificate: a bound on what `predict` itself achieves, from rows that the fit never saw."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from infobound.bayes.certificates.base import NO_GAIN, ONE_TRY, PosteriorCertificate, independence
from infobound.bayes.certificates.losses import usual_cap
from infobound.data.checks import Array, check_choice
from infobound.data.holdout import Holdout, Part
from infobound.decoders.calibration import chances
from infobound.decoders.targets import Labels
from infobound.measures.units import rounded_down, rounded_up
from infobound.metrics.base import Candidate, Decoding
from infobound.metrics.catalogue import at_least
from infobound.metrics.requirement import Requirement
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms

_ALONE = "The probability is for this bound alone. To rely on m bounds at once, divide delta by m."


@dataclass(frozen=True, repr=False)
class HeldOutCertificate(PosteriorCertificate):
    """A bound for `TemperedPosterior.predict` on new rows, whether or not the model is right.

    Attributes
    ----------
    bound
        From above for an error, and from below for an AUC or a fall in log loss. None if the rows are
        evidently dependent: see `reason`.
    metric
        "error", "auc" or "log-loss".
    quantity
        What is bounded, in words.
    population
        On which rows, in words.
    estimate
        The value on the held-out rows. None where the forecast that is scored goes on learning from them.
    baseline
        What a guess that ignores X achieves on all rows. It is not certified.
    unit
        That of a fall in log loss.
    measured
        How many independent units were held out: rows, or groups with one random row of each.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = rng.logistic(3 * X[:, 0]) > 0
    >>> auc = ib.tempered_posterior(X, y, holdout=0.3).holdout_certificate(metric="auc")
    >>> auc.measured, 0.8 < auc.bound < auc.estimate
    (300, True)
    """

    metric: str
    quantity: str
    bound: float | None
    estimate: float | None
    baseline: float
    unit: str
    measured: int
    population: str

    @property
    def title(self) -> str:
        return f"Held-out certificate: {self.metric}"

    @property
    def reason(self) -> str | None:
        """Why there is no bound, or None."""
        return self.sampling.withheld

    @property
    def beats_guessing(self) -> bool:
        """Whether the bound is better than `baseline`."""
        if self.bound is None:
            return False
        return self.bound < self.baseline if self.metric == "error" else self.bound > self.baseline

    @property
    def statement(self) -> str:
        if self.bound is None:
            return f"No held-out certificate: {self.reason}"
        limit = (
            f"most {rounded_up(self.bound)}"
            if self.metric == "error"
            else f"least {rounded_down(self.bound)}"
        )
        unit = f" {self.unit} a row" * (self.metric == "log-loss")
        seen = "from" if self.estimate is None else f"{self.estimate:.4g} on"
        return (
            f"{self.opening} on {self.population}, {self.quantity} is at {limit}{unit} ({seen} "
            f"{self.measured:,} held-out {self.sampling.units}), whether or not the model is right. A guess "
            f"that ignores X gives {self.baseline:.4g}{NO_GAIN * (not self.beats_guessing)}.{self.closing}"
        )


class _Claim(NamedTuple):
    requirement: Requirement
    quantity: str
    baseline: float
    top: float = 0.0
    """For an error, its largest value: what is certified is this less the error."""
    estimated: bool = True

    def outward(self, value: float) -> float:
        return float(self.top - value if self.top else value)


@dataclass(frozen=True, eq=False)
class HeldOutRows(Candidate, ABC):
    """A fit's predictions for every row of the table, as a candidate for `certify`.

    The fitted rows stand in for ranking rows. They flatter the fit, which can cost power but not validity.
    """

    holdout: Holdout
    labels: Labels
    predicted: Array

    @property
    @abstractmethod
    def offered(self) -> tuple[str, ...]:
        """The metrics that suit the outcome. The first is the default."""

    @abstractmethod
    def claim(self, metric: str, unit: str) -> _Claim: ...

    def judged(self, metric: str) -> Self:
        """The candidate that the metric is measured on."""
        return self

    @cached_property
    def _everyone(self) -> Part:
        """One row of each group, fitted or not. It serves the baseline, which no bound depends on."""
        rows = self.holdout.independent()
        return Part(rows, self.holdout.streams, weights=self.holdout.weights_of(rows))

    def _average(self, values: Array) -> float:
        weights = self._everyone.weights
        return float(np.average(values, weights=None if weights is None else weights + 1e-100))

    def certificate(self, metric: str, delta: float, unit: str) -> HeldOutCertificate:
        claim, holdout = (
            self.claim(check_choice(metric, self.offered, "metric, for this outcome,"), unit),
            self.holdout,
        )
        terms = Terms([claim.requirement], delta, unit)
        ranking: Ranking[HeldOutRows] = Ranking.of(
            terms, holdout, {None: self.labels}, "", score_range=(0.0, claim.top or 1.0)
        )
        judged = self.judged(metric)
        ranking.add("predict", judged, 0.0)
        (outcome,), (measure,) = certify(ranking).candidates, ranking.metrics
        bound = estimate = None
        if not holdout.sampling.withheld:
            bound = claim.outward(outcome.lower or 0.0)
        if bound is not None and claim.estimated:
            on_test = type(measure)(claim.requirement, replace(measure.task, rank=holdout.open_test()))
            estimate = claim.outward(on_test.outer(on_test.prepare(judged).forecast.estimate))
        qualifier = measure.worded(claim.requirement).after
        population = f"new rows{qualifier}"
        if holdout.weight_cap is not None:
            capped = qualifier or f" (weights capped at {holdout.weight_cap:g})"
            population = f"the weighted population{capped}"
        return HeldOutCertificate(
            subject="predict",
            delta=terms.delta,
            conditions=() if bound is None else (*independence(holdout.sampling), ONE_TRY, _ALONE),
            sampling=holdout.sampling,
            metric=metric,
            quantity=claim.quantity,
            bound=bound,
            estimate=estimate,
            baseline=claim.baseline,
            unit=unit,
            measured=holdout.test_rows,
            population=population,
        )


@dataclass(frozen=True, eq=False)
class HeldOutClasses(HeldOutRows):
    """``predicted`` has a chance for each class, in the order in which ``labels`` numbers them."""

    likeliest: Array
    """In that numbering. A tie goes to the first of the posterior's own classes, as in an argmax."""

    def judged(self, metric: str) -> Self:
        if metric != "error":
            return self
        return replace(self, predicted=np.eye(self.predicted.shape[1], dtype=bool)[self.likeliest])

    @property
    def offered(self) -> tuple[str, ...]:
        return ("error", "auc", "log-loss") if len(self.labels.examples) == 2 else ("error", "log-loss")

    def predictions(self, part: Part) -> Array:
        return self.predicted[part.rows]

    def decoding(self, part: Part) -> Decoding:
        return Decoding(chances(self.predictions(part), self.labels.on(part)))

    def claim(self, metric: str, unit: str) -> _Claim:
        if metric == "auc":
            return _Claim(at_least("auc", None, metric), "the AUC of predict", 0.5)
        if metric == "log-loss":
            quantity = "the fall in log loss from the base rate to predict, or to the best blend of the two,"
            return _Claim(Requirement.of(None, unit), quantity, 0.0)
        known = self.labels.on(self._everyone)
        guessed = min(self._average(known != label) for label in range(len(self.labels.examples)))
        return _Claim(
            at_least("accuracy", None, metric),
            "the error rate of predict's likeliest class",
            guessed,
            top=1.0,
        )


@dataclass(frozen=True, eq=False)
class HeldOutNumbers(HeldOutRows):
    """``predicted`` is the mean of a number, of a count, or of a share of successes."""

    of_trials: bool

    @property
    def offered(self) -> tuple[str, ...]:
        return "log-loss", "error"

    @cached_property
    def _cap(self) -> float:
        return 1.0 if self.of_trials else usual_cap(self.labels.values)

    def _errors(self, guess: Array | float, part: Part) -> Array:
        """Of a share of successes, the distance from 0 or 1 is the share of trials that are misjudged."""
        guess = np.rint(guess) if self.of_trials else guess
        return np.minimum(np.abs(guess - self.labels.on(part)), self._cap)

    def scores(self, part: Part) -> Array:
        return self._cap - self._errors(self.predicted[part.rows], part)

    def codes(self, part: Part) -> pd.DataFrame:
        return pd.DataFrame({"prediction": np.minimum(self.predicted[part.rows], 1e100)})

    def claim(self, metric: str, unit: str) -> _Claim:
        if metric == "log-loss":
            quantity = "the fall in log loss from the base rate to the best forecast made from predict alone"
            return _Claim(Requirement.of(None, unit), quantity, 0.0, estimated=False)
        quantity = f"the absolute error of predict (capped at {self._cap:g})"
        quantity = (
            "the share of a row's trials that predict's likelier result misjudges"
            if self.of_trials
            else quantity
        )
        guess = float((np.mean if self.of_trials else np.median)(self.labels.on(self._everyone)))
        guessed = self._average(self._errors(guess, self._everyone))
        return _Claim(at_least("score", None, metric), quantity, guessed, top=self._cap)
