"""Models of a few columns that imitate the full model of two classes.

Two models that are fitted to few labels make different chance errors, and the paired test of a share pays
for each difference. A model that is fitted to the other's probabilities makes the same errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.compression.families.model import TableModel
from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.decoders.models.tabular import Predictor, cross_fit
from infobound.decoders.models.trees import Trees

_MOST_ROWS = 4000
"""With more training rows, chance errors are too small to be worth the time."""
_LEAST_ROUNDS = 60


@dataclass(frozen=True)
class Imitator:
    full: TableModel
    schema: Schema
    matrix: Array
    lessons: Sequence[Array]
    """The probabilities for the training rows from a full model without each fold, and last from its own."""
    rounds: int

    @classmethod
    def of(cls, full: TableModel) -> Self | None:
        """None where imitation does not help."""
        study, own = full.study, full.predictor
        if not isinstance(own, Predictor) or not isinstance(own.model, Trees) or own.classes != 2:
            return None
        if len(study.frame) > _MOST_ROWS or full.screened or not full.forecast.evident:
            return None
        frame, fold, y, weights = study.frame, study.fold, study.target.values, study.target.weights
        tuned, _ = cross_fit(frame, y, 2, np.where(fold == 0, 0, -1), weights=weights)
        others = (
            tuned.refit(frame[fold != at], y[fold != at], None if weights is None else weights[fold != at])
            for at in range(1, fold.max() + 1)
        )
        lessons = [full.calibration.laws(each.predict(frame)[:, 1]) for each in (tuned, *others, own)]
        return cls(full, own.schema, own.schema.encode(frame), lessons, max(_LEAST_ROUNDS, own.model.rounds))

    def fit(self, columns: Sequence[str]) -> TableModel:
        """Each fold is scored by the imitation of a model that never saw it."""
        study, schema = self.full.study, Schema(tuple(self.schema.only(columns)))
        matrix = self.matrix[:, np.isin(self.schema.names, columns)]
        predictions = np.empty((len(matrix), 2))
        for at, laws in enumerate(self.lessons):  # the last fold is empty, and gives the predictor
            known = study.fold != at
            weights = (laws * study.target.tally.mass[:, None])[known].T.ravel()
            twice, y = np.tile(matrix[known], (2, 1)), np.repeat([0, 1], known.sum())
            trees = Trees.fit(twice, schema, y, 2, True, self.rounds, weights=weights)
            predictions[~known] = trees.predict(matrix[~known])
        return TableModel.of_scores(study, Predictor(schema, trees, 2), predictions)
