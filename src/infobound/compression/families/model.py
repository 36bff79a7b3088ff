"""A calibrated model of the label from raw columns: the full model, one of some columns, or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.compression.families.base import VERY_WIDE, Encoder, Study
from infobound.compression.families.given import GivenModel
from infobound.compression.families.regressed import regressed_label
from infobound.data.checks import Array
from infobound.data.holdout import Holdout, Part, cached_by_part
from infobound.data.parallel import silent
from infobound.data.schema import Schema
from infobound.decoders.calibration import Calibration, calibrate, single_score
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.quantisers import Quantiser, fit_bins
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.metrics.base import Baseline, Decoding
from infobound.selection.ranking import Ranking

_SOFT_LEVELS = 12
_WIDE = 100
"""With more columns, a model of the few that stand out is tried beside a model of all."""
_MOST_EVIDENT = 500
_MOST_FITTED = 10_000
"""With more columns, the strongest few thousand stand in for all."""
_CLEAR_GAIN = 4.0
"""Nats over all ranking rows. Calibration that gains less than this on the user's model may be luck."""


def predictor_target(target: Target) -> tuple[Array, int | None]:
    """The label and the number of classes as `cross_fit` takes them."""
    if target.kind == "numeric":
        return normal_scores(target.values), None
    return target.values, max(2, int(target.values.max()) + 1)


def _fitted_label(study: Study) -> tuple[Array, int | None]:
    return (
        (regressed_label(study), None) if study.target.kind == "numeric" else predictor_target(study.target)
    )


def joint_counts(codes: Array, labels: Array, weights: Array | None = None) -> Array:
    width = labels.max() + 1
    return (
        np.bincount(codes * width + labels, weights, (codes.max() + 1) * width)
        .reshape(-1, width)
        .astype(float)
    )


@dataclass(frozen=True)
class TableModel(Encoder):
    study: Study
    holdout: Holdout
    """Its rank part is the training rows that have an out-of-fold score."""
    predictor: Predictor | GivenModel
    scored_rows: pd.Index
    scored: Array
    """The out-of-fold scores of those rows of the table."""
    bins: Quantiser | None = None
    """The levels of a numeric label, if they must be another model's."""
    screened: Sequence[Sequence[str]] = ()
    """If a screening chose its columns: those chosen without each fold, and last its own."""

    title = "the full model"

    @classmethod
    def fit(cls, study: Study, columns: Sequence[str] | None = None, trees: bool = True) -> Self:
        """Without ``columns`` it is the full model, which reads as much of a wide table as serves it best."""
        width, folds = study.frame.shape[1], [*range(study.fold.max() + 1), -1]
        if columns is not None or not trees or width <= _WIDE:
            return cls._fit(study, columns, trees)
        if width <= _MOST_FITTED:
            broad = cls._fit(study, None, trees)
        else:
            count = min(max(VERY_WIDE, 3 * len(study.frame)), _MOST_FITTED)
            broad = cls.of_screened(study, [study.screening.strongest(count, at) for at in folds], False)
        evident = [study.screening.evident(at) for at in folds]
        if len(evident[-1]) > min(width / 3, _MOST_EVIDENT):
            return broad
        narrow = cls.of_screened(study, evident)
        in_vain = width > VERY_WIDE and not broad.forecast.evident
        return narrow if in_vain or narrow.estimate > broad.estimate else broad

    @classmethod
    def _fit(cls, study: Study, columns: Sequence[str] | None, trees: bool) -> Self:
        frame = study.frame if columns is None else study.frame[list(columns)]
        progress = study.progress if columns is None else silent
        y, classes = _fitted_label(study)
        fitted = cross_fit(frame, y, classes, study.fold, study.n_jobs, progress, trees, study.target.weights)
        return cls.of_scores(study, *fitted)

    @classmethod
    def of_screened(cls, study: Study, screened: Sequence[Sequence[str]], trees: bool = True) -> Self:
        """Each fold is scored by a model of columns that were chosen without it, so luck earns nothing."""
        fold, weights, (y, classes) = study.fold, study.target.weights, _fitted_label(study)
        first = study.frame[list(screened[0])]
        tuned, scores = cross_fit(first, y, classes, np.where(fold == 0, 0, -1), trees=trees, weights=weights)
        predictions = np.empty((len(y), *scores.shape[1:]))
        predictions[fold == 0], most_levels = scores, max(255, min(4096, len(y) // 5))
        for at, columns in list(enumerate(screened))[1:]:  # the last fold is empty, and gives the predictor
            frame, known = study.frame[list(columns)], fold != at
            like = replace(tuned, schema=Schema.fit(frame, max_levels=most_levels))
            predictor = like.refit(frame[known], y[known], None if weights is None else weights[known])
            predictions[~known] = predictor.predict(frame[~known])
        return replace(cls.of_scores(study, predictor, predictions[fold >= 0]), screened=screened)

    @classmethod
    def of_scores(cls, study: Study, predictor: Predictor, predictions: Array) -> Self:
        """``predictions`` are as `cross_fit` gives them for the study's folds."""
        holdout, scored = study.holdout, study.fold >= 0
        rows = pd.Index(holdout.train[scored])
        return cls(study, holdout.ranked_on_train(scored)[0], predictor, rows, single_score(predictions))

    @property
    def frame(self) -> pd.DataFrame:
        """The usable columns of the ranking rows, less those that a screening left out."""
        rows = self.study.inputs(self.holdout.rank)
        return rows[list(self.screened[-1])] if self.screened else self.study.usable(rows)

    @property
    def target(self) -> Target:
        return self.study.labels.target(self.holdout.rank)

    @cached_by_part
    def output(self, part: Part) -> Array:
        """The model's score, or its probabilities for many classes, before calibration."""
        if part.is_test:
            return single_score(self.predictor.predict(self.study.inputs(part)))
        return self.scored[self.scored_rows.get_indexer(part.rows)]

    @property
    def out_of_fold(self) -> Array:
        return self.output(self.holdout.rank)

    def _calibrate(self, probabilities: bool = True) -> tuple[Calibration, Quantiser]:
        target = replace(self.target, fixed_bins=self.bins) if self.bins else self.target
        return calibrate(self.out_of_fold, target, self.holdout.test_rows, probabilities)

    @cached_property
    def _calibrated(self) -> tuple[Calibration, Quantiser]:
        return self._calibrate()

    @property
    def calibration(self) -> Calibration:
        return self._calibrated[0]

    @property
    def quantiser(self) -> Quantiser:
        return self._calibrated[1]

    @cached_by_part
    def decoding(self, part: Part) -> Decoding:
        levels = self.quantiser(self.study.labels.on(part))
        likelihoods = self.calibration.likelihoods(self.output(part), levels)
        return Decoding(likelihoods, levels, *self.calibration.bounds())

    def predictions(self, part: Part) -> Array:
        return self.calibration.predictions(self.output(part))

    @cached_property
    def forecast(self) -> Forecast:
        rank = self.holdout.rank
        own = self.decoding(rank)
        assert own.levels is not None
        levels = Target("class", own.levels, rank.streams, weights=rank.weights)
        return plan_given(own.likelihoods, levels).forecast

    @property
    def estimate(self) -> float:
        """What it extracts on the ranking rows, in nats."""
        return self.forecast.estimate

    @cached_property
    def labels(self) -> Array:
        """Classes, or a few levels of a numeric label."""
        return self.target.quantiser(_SOFT_LEVELS)(self.target.values)

    @cached_property
    def laws(self) -> Array:
        """The model's law of `labels` for each ranking row: the labels with most of their noise removed."""
        scores = self.out_of_fold
        if self.target.kind == "class":
            return self.calibration.laws(scores)
        codes = fit_bins(scores, [int(np.clip(len(scores) // 100, 4, 48))])[0](scores)
        counts = joint_counts(codes, self.labels, self.target.weights)
        return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))[codes]

    @property
    def baseline(self) -> Baseline:
        return Baseline(self, self.title)

    def ranking(self, holdout: Holdout, cost_name: str) -> Ranking[Encoder]:
        """An empty ranking on the rank part of ``holdout``, with this model as its baseline."""
        return self.study.ranking(holdout, cost_name, self.baseline)


class UsersModel(TableModel):
    """Its probabilities are taken as they are, unless calibration clearly improves on them."""

    predictor: GivenModel

    @classmethod
    def of(cls, study: Study) -> Self | None:
        if study.given is None:
            return None
        holdout, rows = study.holdout.ranked_on_train(np.ones(len(study.frame), bool))[0], study.holdout.train
        return cls(
            study, holdout, study.given, pd.Index(rows), single_score(study.given.predict(study.training))
        )

    @cached_property
    def _face_value(self) -> Calibration | None:
        return self.predictor.as_probabilities(self.out_of_fold) if self.target.kind == "class" else None

    @cached_property
    def _calibrated(self) -> tuple[Calibration, Quantiser]:
        (fitted, quantiser), plain = self._calibrate(probabilities=False), self._face_value
        if plain is None:
            return fitted, quantiser
        scores, labels, tally = self.out_of_fold, self.target.values, self.target.tally
        fits = [np.log(each.likelihoods(scores, labels) + 0.25 / len(labels)) for each in (fitted, plain)]
        gain = np.average(fits[0] - fits[1], weights=tally.mass) * tally.effective_rows
        return fitted if gain > _CLEAR_GAIN else plain, quantiser

    def predictions(self, part: Part) -> Array:
        """The user's own numbers wherever they are predictions as they stand."""
        if self.target.kind == "numeric":
            return self.output(part)
        return (self._face_value or self.calibration).laws(self.output(part))

    @property
    def baseline(self) -> Baseline:
        title = self.predictor.title
        return Baseline(
            self,
            title if self._face_value or self.target.kind == "numeric" else f"{title} (calibrated)",
            title if self.calibration is self._face_value else f"{title} (calibrated)",
            f"The predictions of {title} were made without the labels of these rows.",
        )
