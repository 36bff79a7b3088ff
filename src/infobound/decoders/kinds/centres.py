"""A vector label in k-means levels, read by a linear model. It suits wide embeddings."""

from dataclasses import dataclass

import numpy as np

from infobound.betting.forecasts import Forecast
from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.row_games import ModelPlan, likelihood_ratios


@dataclass(frozen=True)
class CentresPlan(ModelPlan):
    schema: Schema
    standardiser: Standardiser
    decoder: CentroidDecoder

    def decode(self, rows: Sequenced, known: int, stop: int) -> Array:
        dense = self.standardiser(self.schema.encode(rows.inputs.iloc[:stop]))
        decoder = self.decoder
        if known > rows.pilot:
            decoder = CentroidDecoder.fit(dense[:known], rows.y[:known], decoder.centroids, decoder.weights)
        return decoder.likelihood(dense[known:], self.quantiser(rows.y[known:stop]))


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    """The centres too are refitted without each fold: a row is always close to a centre that it made."""
    t, target = problem.inputs, problem.target
    if target.kind != "vector" or problem.t.shape[1] == 1:
        return []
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
    return [CentresPlan(decoder.centroids, ratios, forecast, schema, standardiser, decoder)]
