"""Quick verdicts on a set of columns, from one small fit."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from infobound.compression.families.columns.counts import ColumnCounts, coarse
from infobound.compression.families.model import TableModel, predictor_target
from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.decoders.models.counts import pair_codes
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.models.trees import Trees
from infobound.decoders.row_games import plan_given
from infobound.decoders.table_plan import column_values, plan_table
from infobound.decoders.targets import Target, repeats

Subset = tuple[int, ...]

_FOLLOWED_ROWS = 6000
_ROUNDS = 24
_FAINT_NATS = 0.3


class Verdict(NamedTuple):
    value: float
    """Roughly the nats that the columns keep."""
    state: Array
    """For each row, what the judge needs to say which column would add the most."""


class Judge(ABC):
    def __init__(self, model: TableModel, counts: ColumnCounts) -> None:
        self.model, self.counts = model, counts

    @abstractmethod
    def verdict(self, subset: Subset) -> Verdict: ...

    @abstractmethod
    def gains(self, state: Array, columns: list[int]) -> Array:
        """For each of these columns, a number that rises with what it would add."""

    def first_gains(self) -> Array:
        """The same for each column on its own."""
        return self.counts.singles


class LabelJudge(Judge):
    """Fits the labels. Its state is a coarse code of what the columns predict."""

    def verdict(self, subset: Subset) -> Verdict:
        frame, whole = self.counts.frame.iloc[:, list(subset)], self.counts.target
        held, test_rows = np.arange(len(frame)) % 3 == 0, self.model.holdout.test_rows
        counted = len(subset) == 1 or len(frame) < 30
        if counted or repeats(frame):
            values, ordered = column_values(frame)
            forecast = plan_table(values, ordered, whole, test_rows).forecast
            if counted or forecast.deficit < 0.02 * forecast.estimate:
                return Verdict(forecast.estimate, coarse(values, ordered, 8))
        y, classes = predictor_target(whole)
        predictor, _ = cross_fit(frame, y, classes, np.where(held, 0, -1), weights=whole.weights)
        predicted, weights = predictor.predict(frame), None if whole.weights is None else whole.weights[held]
        target = Target(whole.kind, whole.values[held], whole.streams, weights=weights)
        if classes is None:
            value = plan_table(predicted[held], True, target, test_rows).forecast.estimate
            return Verdict(value, coarse(predicted, True, 8))
        value = plan_given(predicted[held, target.values], target).forecast.estimate
        return Verdict(value, coarse(predicted[:, 1], True, 8) if classes == 2 else predicted.argmax(axis=1))

    def gains(self, state: Array, columns: list[int]) -> Array:
        together = [self.counts.information(state, self.counts.codes[at]) for at in columns]
        return np.array(together) - self.counts.information(state)


class ScoreJudge(Judge):
    """Fits the full model's single score, which is free of the labels' noise. Its state is its own score.

    A few thousand labels cannot tell a weak column from a useless one, but a few thousand scores can.
    """

    def __init__(self, model: TableModel, counts: ColumnCounts) -> None:
        super().__init__(model, counts)
        rows = slice(_FOLLOWED_ROWS)
        self.scores, self.weights = model.out_of_fold[rows], counts.target.tally.mass[rows] + 1e-9
        if model.target.kind == "class":  # an error in the log odds costs little where the label is sure
            chances = model.laws[rows, 1]
            self.scores, self.weights = logit(chances), self.weights * np.sqrt(chances * (1 - chances))
        self.scores = self.scores - np.average(self.scores, weights=self.weights)
        self.schema = Schema.fit(counts.frame)
        self.matrix = self.schema.encode(counts.frame.iloc[rows])
        self.fine_codes = [coarse(values[rows], ordered, 32) for values, ordered in counts.values]

    def verdict(self, subset: Subset) -> Verdict:
        held, matrix = np.arange(len(self.scores)) % 3 == 0, self.matrix[:, list(subset)]
        schema = Schema(tuple(self.schema.columns[at] for at in subset))
        problem, weights = (matrix[~held], schema, self.scores[~held], None), self.weights[~held]
        quick: Linear | Trees
        if isinstance(getattr(self.model.predictor, "model", None), Linear):
            quick = Linear.fit(*problem, 1.0, weights=weights)
        else:
            quick = Trees.fit(*problem, False, _ROUNDS, weights=weights)
        predicted = quick.predict(matrix)
        missed, whole = (self.weights[held] @ e[held] ** 2 for e in (self.scores - predicted, self.scores))
        return Verdict(self.model.estimate * max(0.0, 1 - missed / max(whole, 1e-300)), predicted)

    def gains(self, state: Array, columns: list[int]) -> Array:
        """The error that a column would remove by itself, and in concert with the score so far."""
        errors, levels = self.weights * (self.scores - state), coarse(state, True, 4)

        def removed(codes: Array) -> float:
            beyond_luck = np.bincount(codes, errors) ** 2 - np.bincount(codes, errors**2)
            return float((beyond_luck / (np.bincount(codes, self.weights) + self.weights.mean())).sum())

        paired = (pair_codes(levels, self.counts.codes[at][: len(state)])[0] for at in columns)
        alone = np.array([removed(self.fine_codes[at]) for at in columns])
        return np.maximum(alone, np.array([*map(removed, paired)]) - removed(levels))

    def first_gains(self) -> Array:
        return self.gains(np.zeros(len(self.scores)), list(range(len(self.fine_codes))))


def may_miss_the_spread(model: TableModel) -> bool:
    """Whether a model finds so little in a number's level that its spread may say more."""
    return model.target.kind == "numeric" and model.estimate < _FAINT_NATS


def judge_for(model: TableModel, counts: ColumnCounts) -> Judge:
    followable = model.out_of_fold.ndim == 1 and model.forecast.evident and len(counts.frame) >= 100
    return (ScoreJudge if followable and not may_miss_the_spread(model) else LabelJudge)(model, counts)
