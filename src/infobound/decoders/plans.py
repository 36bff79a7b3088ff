"""Choose, from the pilot rows alone, how a candidate will be decoded."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
from infobound.decoders.base import Plan, Sequenced
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.quantisers import Quantiser
from infobound.decoders.row_games import RowGame, likelihood_ratios
from infobound.decoders.table_plan import TablePlan, column_values, plan_table
from infobound.decoders.targets import Target, repeats

MAX_PILOT = 40_000
"""More pilot rows than this cost a fitted decoder time and gain it little."""
MAX_CLASSES = 1000

MIN_MODEL_ROWS = 12


def _with_strata(t: pd.DataFrame, strata: Array | None) -> pd.DataFrame:
    if strata is None:
        return t
    t = t.set_axis([f"t{position}" for position in range(t.shape[1])], axis=1)
    return t.assign(stratum=pd.Categorical(strata))


@dataclass(frozen=True)
class _ModelPlan(Plan):
    """A model of the level, which can be fitted again on more rows."""

    @abstractmethod
    def _decode(self, rows: Sequenced, known: int, stop: int) -> Array: ...

    def likelihoods(self, rows: Sequenced) -> Array:
        return self._decode(rows, rows.pilot, len(rows.y))

    def game(self, rows: Sequenced) -> Game:
        return RowGame(self, rows, partial(self._decode, rows), learns=True)


@dataclass(frozen=True)
class _ClassPlan(_ModelPlan):
    predictor: Predictor
    classes: pd.Index

    def _decode(self, rows: Sequenced, known: int, stop: int) -> Array:
        t, predictor = _with_strata(rows.t, rows.strata), self.predictor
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


def _plan_classes(t: pd.DataFrame, target: Target, quantiser: Quantiser, labels: Array) -> Plan:
    position, classes = pd.factorize(labels)
    check_classes(len(classes))
    predictor, predicted = cross_fit(t, position, max(2, len(classes)), target.fold, weights=target.weights)
    ratios = likelihood_ratios(predicted[np.arange(len(t)), position], labels, target.strata, target.weights)
    return _ClassPlan(
        quantiser, ratios, Forecast.of_ratios(ratios, target.tally), predictor, pd.Index(classes)
    )


@dataclass(frozen=True)
class _RegressionPlan(Plan):
    """Regress first, then count the binned prediction against the binned label."""

    predictor: Predictor
    held_out: Array
    table: TablePlan

    def _regressed(self, rows: Sequenced) -> Sequenced:
        predicted = self.predictor.predict(_with_strata(rows.t, rows.strata).iloc[rows.pilot :])
        return replace(rows, t=pd.DataFrame(np.concatenate([self.held_out, predicted])))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.table.likelihoods(self._regressed(rows))

    def game(self, rows: Sequenced) -> Game:
        return self.table.game(self._regressed(rows))


def _plan_regression(t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
    predictor, predicted = cross_fit(
        t, normal_scores(target.values), None, target.fold, weights=target.weights
    )
    table = plan_table(predicted, True, target, test_rows)
    return _RegressionPlan(table.quantiser, table.ratios, table.forecast, predictor, predicted, table)


@dataclass(frozen=True)
class _VectorPlan(_ModelPlan):
    schema: Schema
    standardiser: Standardiser
    decoder: CentroidDecoder

    def _decode(self, rows: Sequenced, known: int, stop: int) -> Array:
        dense = self.standardiser(self.schema.encode(_with_strata(rows.t, rows.strata).iloc[:stop]))
        decoder = self.decoder
        if known > rows.pilot:
            decoder = CentroidDecoder.fit(dense[:known], rows.y[:known], decoder.centroids, decoder.weights)
        return decoder.likelihood(dense[known:], self.quantiser(rows.y[known:stop]))


def _plan_vectors(t: pd.DataFrame, target: Target) -> Plan:
    """The centres too are refitted without each fold: a row is always close to a centre that it made."""
    schema = Schema.fit(t)
    matrix = schema.encode(t)
    standardiser = Standardiser.fit(matrix, schema)
    dense, y = standardiser(matrix), target.values

    def score(levels: int, fold: int, weights: Array | None) -> tuple[Array, Array]:
        held, centroids = target.fold == fold, target.centroids(levels, fold)
        labels = centroids(y)
        decoder = CentroidDecoder.fit(dense[~held], y[~held], centroids, weights)
        decoder = decoder if fold else decoder.tuned(dense[held], labels[held])
        likelihoods = np.zeros(len(y))
        likelihoods[held] = decoder.likelihood(dense[held], labels[held])
        return likelihood_ratios(likelihoods, labels, target.strata, target.weights)[held], decoder.weights

    levels = target.fixed_levels or 4
    first, weights = score(levels, 0, None)
    while not target.fixed_levels and levels < min(1024, len(y) / 8):
        finer = score(4 * levels, 0, weights)
        if Forecast.of_ratios(finer[0]).estimate <= Forecast.of_ratios(first).estimate:
            break
        levels, (first, weights) = 4 * levels, finer
    ratios = np.empty(len(y))
    for fold in range(target.fold.max() + 1):
        ratios[target.fold == fold] = score(levels, fold, weights)[0] if fold else first
    decoder = CentroidDecoder.fit(dense, y, target.centroids(levels), weights)
    forecast = Forecast.of_ratios(ratios, target.tally)
    return _VectorPlan(decoder.centroids, ratios, forecast, schema, standardiser, decoder)


def plan_decoder(t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
    """The decoder that does best on held-out pilot rows. ``t`` and ``target`` hold no test row."""
    if t.shape[1] == 1 or len(t) < MIN_MODEL_ROWS:
        return plan_table(*column_values(t), target, test_rows)

    plans: list[Plan] = []
    if repeats(t):
        values = column_values(t)[0]
        plans.append(plan_table(values, False, target, test_rows))
        if plans[0].forecast.deficit < 0.01 * plans[0].forecast.estimate or values.max() < len(t) / 200:
            return plans[0]
    t = _with_strata(t, target.strata)
    if target.kind == "class":
        plans.append(_plan_classes(t, target, *target.ladder[0]))
    elif target.kind == "numeric":
        plans.append(_plan_regression(t, target, test_rows))
        # The columns may move the label's spread more than its mean. Looking costs several fits.
        if plans[-1].forecast.estimate < (0.3 if len(t) <= 10_000 else 0.1):
            plans.append(_plan_classes(t, target, *target.ladder[:2][-1]))
    else:
        plans.append(_plan_vectors(t, target))
        if target.values.shape[1] <= 8:  # few dimensions leave room for a nonlinear decoder
            plans.append(_plan_classes(t, target, *target.ladder[:3][-1]))
    return max(plans, key=lambda plan: plan.forecast.estimate)
