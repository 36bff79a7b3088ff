"""The uncompressed model: p(y|x) on the raw columns, cross-fitted over the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import DESCRIBED_ROWS, Details, Encoder, Study
from infobound.compression.families.quality import quality
from infobound.data.checks import Array
from infobound.data.holdout import Holdout, Part, cached_by_part
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.quantisers import fit_bins
from infobound.decoders.row_games import plan_given
from infobound.decoders.table_plan import plan_table
from infobound.decoders.targets import FOLDS, Target
from infobound.selection.ranking import Ranking

_SOFT_LEVELS = 12


def predictor_target(target: Target) -> tuple[Array, int | None]:
    """The label and the number of classes as `cross_fit` takes them."""
    if target.kind == "numeric":
        return normal_scores(target.values), None
    return target.values, max(2, int(target.values.max()) + 1)


def joint_counts(codes: Array, labels: Array) -> Array:
    counts = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    return counts


def held_out_estimate(predictions: Array, target: Target, test_rows: int) -> float:
    """The information in predictions for rows that their model did not see."""
    if predictions.ndim == 1:
        return plan_table(predictions, True, target, test_rows).forecast.estimate
    estimate = plan_given(predictions[np.arange(len(predictions)), target.values], target).forecast.estimate
    # Counting a binned probability also repairs its calibration.
    return max(
        estimate, held_out_estimate(predictions[:, 1], target, test_rows) if predictions.shape[1] == 2 else 0
    )


@dataclass(frozen=True)
class FullModel(Encoder):
    study: Study
    holdout: Holdout
    """Its rank part is the training rows that have an out-of-fold prediction."""
    predictor: Predictor
    out_of_fold: Array

    @classmethod
    def fit(cls, study: Study, trees: bool = True) -> Self:
        rows, holdout = len(study.frame), study.holdout
        fold = holdout.folds(FOLDS, "reference folds")
        if rows > 2 * MAX_PILOT:  # one large fold is as precise, and takes one fit in place of five
            fold = np.where(holdout.folds(max(FOLDS, rows // MAX_PILOT), "reference folds") == 0, 0, -1)
        y, classes = predictor_target(study.target)
        predictor, predictions = cross_fit(study.frame, y, classes, fold, study.n_jobs, study.progress, trees)
        holdout, places = holdout.ranked_on_train(fold >= 0)
        return cls(study, holdout, predictor, predictions[np.searchsorted(np.flatnonzero(fold >= 0), places)])

    @property
    def frame(self) -> pd.DataFrame:
        """The ranking rows."""
        return self.study.inputs(self.holdout.rank)

    @property
    def target(self) -> Target:
        return self.study.labels.target(self.holdout.rank)

    @cached_property
    def estimate(self) -> float:
        return held_out_estimate(self.out_of_fold, self.target, self.holdout.test_rows)

    def ranking(self, cost_name: str) -> Ranking[Encoder]:
        return self.study.ranking(self.holdout, cost_name, self.estimate)

    @cached_by_part
    def predictions(self, part: Part) -> Array:
        return self.predictor.predict(self.study.inputs(part)) if part.is_test else self.out_of_fold

    @cached_property
    def labels(self) -> Array:
        """Classes, or a few levels of a numeric label."""
        return self.target.quantiser(_SOFT_LEVELS)(self.target.values)

    @cached_property
    def laws(self) -> Array:
        """The model's law of `labels` for each row: the labels with most of their noise removed."""
        if self.target.kind == "class":
            return self.out_of_fold
        codes = fit_bins(self.out_of_fold, [int(np.clip(len(self.frame) // 100, 4, 48))])[0](self.out_of_fold)
        counts = joint_counts(codes, self.labels)
        return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[codes]

    def describe(self, test: Part, prepared: Any = None) -> Details:
        predicted, y = self.predictions(test)[:DESCRIBED_ROWS], self.study.labels.on(test)[:DESCRIBED_ROWS]
        return {"quality": quality(self.out_of_fold, self.target, predicted, y)}
