"""Trees or a softmax on the label's classes, or on a few levels of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.models.tabular import Predictor, cross_fit
from infobound.decoders.row_games import ModelPlan, likelihood_ratios

MAX_CLASSES = 1000
_WEAK = 0.1
"""Nats. Decoders of a mean and a spread that find less may be missing a change of shape."""


@dataclass(frozen=True)
class ClassPlan(ModelPlan):
    predictor: Predictor
    classes: pd.Index

    def decode(self, rows: Sequenced, known: int, stop: int) -> Array:
        t, predictor = rows.inputs, self.predictor
        position = self.classes.get_indexer(self.quantiser(rows.y[:stop]))
        if known > rows.pilot:
            modelled = np.flatnonzero(position[:known] >= 0)
            predictor = predictor.refit(
                t.iloc[modelled], position[modelled], None if rows.weights is None else rows.weights[modelled]
            )
        pieces = np.array_split(np.arange(known, stop), 1 + (stop - known) * len(self.classes) // 10**7)
        chosen = [predictor.predict(t.iloc[at])[np.arange(len(at)), position[at]] for at in pieces]
        return np.concatenate(chosen) * (position[known:] >= 0)


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The label has {count:,} classes or more, and a model of several columns takes at most "
            f"{MAX_CLASSES:,}: is it an id, or a number that was read as text?"
        )


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    target = problem.target
    if target.kind == "vector":  # On levels that are fixed, this is the only decoder that is not linear.
        wanted = target.is_fixed and target.values.shape[1] <= 8
    else:
        wanted = target.kind == "class" or best is None or best.forecast.estimate < _WEAK
    if not wanted or problem.t.shape[1] == 1:
        return []
    quantiser, labels = target.ladder[:2][-1]
    position, classes = pd.factorize(labels)
    check_classes(len(classes))
    predictor, predicted = cross_fit(
        problem.inputs, position, max(2, len(classes)), target.fold, weights=target.weights
    )
    ratios = likelihood_ratios(
        predicted[np.arange(len(labels)), position], labels, target.strata, target.weights
    )
    return [
        ClassPlan(quantiser, ratios, Forecast.of_ratios(ratios, target.tally), predictor, pd.Index(classes))
    ]
