"""Metrics that are the mean of a bounded score: on their own, or as a lead over the baseline's."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from infobound.betting.forecasts import Forecast
from infobound.betting.games import Evidence, ScoreGame
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part, cached_by_part
from infobound.metrics.base import Candidate, Metric, Task
from infobound.metrics.requirement import Requirement


@dataclass(frozen=True)
class _RankScores:
    played: Array
    """What is bet on: each score above the lowest possible, or its lead over the baseline's."""
    forecast: Forecast
    mean: float


class MeanScore(Metric):
    """A new metric of this kind needs only a title, `scores` and, unless it is 0 to 1, their `range`."""

    is_loss: ClassVar[bool] = False
    """A loss is better when lower, and is certified only against a baseline."""
    label_kind: ClassVar[str | None] = None
    """The kind of label that it needs."""

    def __init__(self, requirement: Requirement, task: Task) -> None:
        super().__init__(requirement, task)
        if self.label_kind and self.labels.kind != self.label_kind:
            needed = "classes" if self.label_kind == "class" else "one number"
            raise InputError(f"Certifying {self.title} needs a label of {needed}.")
        if requirement.relative and task.baseline is None:
            raise InputError("within needs a baseline to compare with.")
        self.low, self.high = self.range()
        if (
            not requirement.relative
            and requirement.floor is not None
            and not self.low < requirement.floor < self.high
        ):
            raise InputError(
                f"The floor on {self.title} must lie between {self.low:g} and {self.high:g}, "
                f"not {requirement.floor:g}."
            )

    @abstractmethod
    def scores(self, candidate: Candidate, part: Part) -> Array:
        """Independent scores for the first rows of the part. Their weighted mean estimates the metric."""

    def range(self) -> tuple[float, float]:
        """What no score of any row can lie outside. It may depend on the rank part."""
        return 0.0, 1.0

    def weights(self, part: Part) -> Array | None:
        return part.weights

    def qualifier(self) -> str:
        """Words that follow the claim, where the metric is not quite the usual one."""
        return ""

    @cached_by_part
    def _baseline_scores(self, part: Part) -> Array:
        assert self.task.baseline is not None
        return self.scores(self.task.baseline.candidate, part).astype(np.float64)

    def _played(self, scores: Array, part: Part) -> Array:
        if not self.requirement.relative:
            return scores - self.low
        return (scores - self._baseline_scores(part)) * (-1 if self.is_loss else 1)

    def _game(self, played: Array, pilot: int, weights: Array | None) -> ScoreGame:
        span = self.high - self.low
        return ScoreGame(played, pilot, weights, -span if self.requirement.relative else 0.0, span)

    def _weights(self, part: Part, scores: Array) -> Array | None:
        weights = self.weights(part)
        return None if weights is None else weights[: len(scores)]

    def _summary(self, candidate: Candidate, parts: Sequence[Part]) -> _RankScores:
        scores = [self.scores(candidate, part).astype(np.float64) for part in parts]
        played = np.concatenate([self._played(each, part) for each, part in zip(scores, parts, strict=True)])
        weighing = (self._weights(part, each) for each, part in zip(scores, parts, strict=True))
        known = [each for each in weighing if each is not None]
        weights = np.concatenate(known) if known else None
        mean = np.average(np.concatenate(scores), weights=None if weights is None else weights + 1e-100)
        return _RankScores(played, self._game(played, 0, weights).overall(), float(mean))

    def prepare(self, candidate: Candidate) -> _RankScores:
        return self._summary(candidate, [self.task.rank])

    def evidence(self, prepared: _RankScores, candidate: Candidate, test: Part) -> Evidence:
        played = self._played(self.scores(candidate, test).astype(np.float64), test)
        known, new = self._weights(self.task.rank, prepared.played), self._weights(test, played)
        weights = None if known is None or new is None else np.append(known, new)
        return self._game(np.append(prepared.played, played), len(prepared.played), weights)

    def inner(self, level: float) -> float:
        # No lead is below the whole range, so a wider margin is tested at that.
        return max(level, 0.999 * (self.low - self.high)) if self.requirement.relative else level - self.low

    def outer(self, value: float) -> float:
        return value if self.requirement.relative else value + self.low

    def figures(self, prepared: _RankScores) -> dict[str, float]:
        return {self.requirement.name: prepared.mean} | super().figures(prepared)

    def worded(self, requirement: Requirement) -> Requirement:
        baseline = self.task.baseline
        if not requirement.relative or baseline is None:
            return replace(requirement, before=f"{self.title} ≥ ", after=self.qualifier())
        return replace(
            requirement,
            before=f"{self.title} no more than ",
            after=f" {'above' if self.is_loss else 'below'} that of {baseline.title}{self.qualifier()}",
            reference=self.prepare(baseline.candidate).mean,
        )


class OwnScore(MeanScore):
    title = "a mean score"

    def range(self) -> tuple[float, float]:
        return self.task.score_range

    def scores(self, candidate: Candidate, part: Part) -> Array:
        return candidate.scores(part)

    def in_hindsight(self, prepared: _RankScores, fetch: Callable[[], Candidate], test: Part) -> _RankScores:
        """Few rows rank scores, so estimates are better taken from all."""
        return self._summary(fetch(), [self.task.rank, test])
