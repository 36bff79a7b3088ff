"""The uncompressed model: p(y|x) on the raw columns, cross-fitted over the study's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Study, TestRows
from infobound.compression.families.quality import quality
from infobound.data.checks import Array
from infobound.data.holdout import folds, one_per_group
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.quantisers import fit_bins
from infobound.decoders.row_games import plan_given
from infobound.decoders.table_plan import plan_table
from infobound.decoders.targets import FOLDS, Target

_SOFT_LEVELS = 12
DESCRIBED_ROWS = 100_000
"""Held-out figures and descriptions use at most this many test rows."""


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
class Reference:
    predictor: Predictor
    frame: pd.DataFrame
    """The ranking rows: independent, in random order, each with an out-of-fold prediction."""
    predictions: Array
    target: Target
    estimate: float

    @classmethod
    def fit(cls, study: Study, trees: bool = True) -> Self:
        rows, rng = len(study.frame), study.streams("reference folds")
        fold = folds(rows, FOLDS, rng, study.groups)
        if rows > 2 * MAX_PILOT:  # one large fold is as precise, and takes one fit in place of five
            fold = np.where(folds(rows, max(FOLDS, rows // MAX_PILOT), rng, study.groups) == 0, 0, -1)
        y, classes = predictor_target(Target(study.kind, study.y, study.streams))
        predictor, predictions = cross_fit(study.frame, y, classes, fold, study.n_jobs, study.progress, trees)
        covered = np.flatnonzero(fold >= 0)
        ranking = one_per_group(covered, study.groups, study.streams("ranking rows"))
        predictions = predictions[np.searchsorted(covered, ranking)]
        target = Target(study.kind, study.y[ranking], study.streams)
        estimate = held_out_estimate(predictions, target, study.test_rows)
        return cls(predictor, study.frame.take(ranking), predictions, target, estimate)

    @cached_property
    def labels(self) -> Array:
        """Classes, or a few levels of a numeric label."""
        values = self.target.values
        return values if self.target.kind == "class" else fit_bins(values, [_SOFT_LEVELS])[0](values)

    @cached_property
    def laws(self) -> Array:
        """The model's law of `labels` for each row: the labels with most of their noise removed."""
        if self.target.kind == "class":
            return self.predictions
        codes = fit_bins(self.predictions, [int(np.clip(len(self.frame) // 100, 4, 48))])[0](self.predictions)
        counts = joint_counts(codes, self.labels)
        return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[codes]

    def baseline(self, test: TestRows) -> dict[str, float]:
        predicted = self.predictor.predict(test.frame.iloc[:DESCRIBED_ROWS])
        return quality(self.predictions, self.target, predicted, test.y[:DESCRIBED_ROWS])
