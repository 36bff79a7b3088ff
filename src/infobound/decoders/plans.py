"""Choose, from the pilot rows alone, how a candidate will be decoded."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from infobound.betting.games import Game
from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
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


class Plan(Protocol):
    @property
    def forecast(self) -> Forecast:
        """The decoder's held-out scores on the pilot rows."""

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> Game:
        """The rows are the pilot rows, in the order in which the plan saw them, then the test rows."""


def _with_strata(t: pd.DataFrame, strata: Array | None) -> pd.DataFrame:
    if strata is None:
        return t
    t = t.set_axis([f"t{position}" for position in range(t.shape[1])], axis=1)
    return t.assign(stratum=pd.Categorical(strata))


@dataclass(frozen=True)
class _ClassPlan:
    predictor: Predictor
    quantiser: Quantiser
    classes: pd.Index
    ratios: Array
    forecast: Forecast

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> Game:
        t, labels = _with_strata(t, strata), self.quantiser(y)
        position = self.classes.get_indexer(labels)

        def decode(known: int, stop: int) -> Array:
            modelled = np.flatnonzero(position[:known] >= 0)
            predictor = (
                self.predictor.refit(t.iloc[modelled], position[modelled])
                if known > pilot
                else self.predictor
            )
            pieces = np.array_split(np.arange(known, stop), 1 + (stop - known) * len(self.classes) // 10**7)
            chosen = [
                predictor.predict(t.iloc[rows])[np.arange(len(rows)), position[rows]] for rows in pieces
            ]
            return np.concatenate(chosen) * (position[known:stop] >= 0)

        return RowGame(labels, strata, self.ratios, decode, learns=True)


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The label has {count:,} classes or more, and a model of several columns takes at most "
            f"{MAX_CLASSES:,}: is it an id, or a number that was read as text?"
        )


def _plan_classes(t: pd.DataFrame, target: Target, quantiser: Quantiser, labels: Array) -> Plan:
    position, classes = pd.factorize(labels)
    check_classes(len(classes))
    predictor, predicted = cross_fit(t, position, max(2, len(classes)), target.fold)
    ratios = likelihood_ratios(predicted[np.arange(len(t)), position], labels, target.strata)
    return _ClassPlan(predictor, quantiser, pd.Index(classes), ratios, Forecast.of_ratios(ratios))


@dataclass(frozen=True)
class _RegressionPlan:
    """Regress first, then count the binned prediction against the binned label."""

    predictor: Predictor
    held_out: Array
    table: TablePlan

    @property
    def forecast(self) -> Forecast:
        return self.table.forecast

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> Game:
        predicted = self.predictor.predict(_with_strata(t, strata).iloc[pilot:])
        return self.table.game_on(np.concatenate([self.held_out, predicted]), y, strata, pilot)


def _plan_regression(t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
    predictor, predicted = cross_fit(t, normal_scores(target.values), None, target.fold)
    return _RegressionPlan(predictor, predicted, plan_table(predicted, True, target, test_rows))


@dataclass(frozen=True)
class _VectorPlan:
    schema: Schema
    standardiser: Standardiser
    decoder: CentroidDecoder
    ratios: Array
    forecast: Forecast

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> Game:
        dense = self.standardiser(self.schema.encode(_with_strata(t, strata)))
        centroids = self.decoder.centroids
        labels = centroids(y)

        def decode(known: int, stop: int) -> Array:
            decoder = self.decoder
            if known > pilot:
                decoder = CentroidDecoder.fit(dense[:known], y[:known], centroids, decoder.weights)
            return decoder.likelihood(dense[known:stop], labels[known:stop])

        return RowGame(labels, strata, self.ratios, decode, learns=True)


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
        return likelihood_ratios(likelihoods, labels, target.strata)[held], decoder.weights

    levels, (first, weights) = 4, score(4, 0, None)
    while levels < min(1024, len(y) / 8):
        finer = score(4 * levels, 0, weights)
        if Forecast.of_ratios(finer[0]).estimate <= Forecast.of_ratios(first).estimate:
            break
        levels, (first, weights) = 4 * levels, finer
    ratios = np.concatenate([first, *(score(levels, f, weights)[0] for f in range(1, target.fold.max() + 1))])
    decoder = CentroidDecoder.fit(dense, y, target.centroids(levels), weights)
    return _VectorPlan(schema, standardiser, decoder, ratios, Forecast.of_ratios(ratios))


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
