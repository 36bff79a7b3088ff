"""Metrics that are the mean of a score between 0 and 1, one score a row."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from infobound.betting.games import Evidence, ScoreGame
from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.metrics.base import Candidate, Metric


@dataclass(frozen=True)
class _RankingScores:
    scores: Array
    forecast: Forecast


class MeanScore(Metric):
    @abstractmethod
    def scores(self, candidate: Candidate, part: Part) -> Array:
        """Independent scores, each with the metric as its mean."""

    def prepare(self, candidate: Candidate) -> _RankingScores:
        scores = self.scores(candidate, self.task.rank)
        return _RankingScores(scores, ScoreGame.forecast(scores))

    def evidence(self, prepared: _RankingScores, candidate: Candidate, test: Part) -> Evidence:
        return ScoreGame(
            np.concatenate([prepared.scores, self.scores(candidate, test)]), len(prepared.scores)
        )


class Accuracy(MeanScore):
    def scores(self, candidate: Candidate, part: Part) -> Array:
        if self.labels.kind != "class":
            raise InputError("min_accuracy needs a label of classes.")
        return candidate.predictions(part).argmax(axis=1) == self.labels.on(part)


class Recall(MeanScore):
    def scores(self, candidate: Candidate, part: Part) -> Array:
        return candidate.recalls(part)
