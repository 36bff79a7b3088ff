"""Predict a class or a number from a table, with whichever model does better on held-out rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from infobound.data.checks import Array
from infobound.data.parallel import Progress, silent, sweep
from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.trees import DEEP, SHALLOW, Trees
from infobound.decoders.models.weighting import effective
from infobound.files.folder import SavedFolder, pack_arrays

_TREE_WORK = 2000
"""Most columns times trees a round; wider problems, such as embeddings, get the linear model alone."""
_ROWS_A_TREE = 12
_SHALLOW_ROWS = 12_000
"""Up to this many rows, shallow trees often do better than deep ones."""
_SLACKS = (0.003, 0.03, 0.3, 3.0, 30.0)
_BATCH_CELLS = 2_000_000
_STAGE = "Fitting the predictor"


class _Rows(NamedTuple):
    matrix: Array
    y: Array
    weights: Array | None

    def where(self, chosen: Array) -> "_Rows":
        return _Rows(
            self.matrix[chosen], self.y[chosen], None if self.weights is None else self.weights[chosen]
        )


@dataclass(frozen=True)
class Predictor:
    schema: Schema
    model: Linear | Trees
    classes: int | None
    """None for a numeric target."""

    def predict(self, data: Any) -> Array:
        """Class probabilities, one row each, or a score that rises with the number."""
        frame = self.schema.match(data)
        step = max(1, _BATCH_CELLS // max(frame.shape[1], self.classes or 1, 30))
        batches = (self.schema.encode(frame.iloc[at : at + step]) for at in range(0, len(frame), step))
        empty = np.empty((0,) if self.classes is None else (0, self.classes))
        return np.concatenate([empty, *map(self.model.predict, batches)])

    def refit(self, frame: pd.DataFrame, y: Array, weights: Array | None = None) -> "Predictor":
        """The same kind of model, with the same settings, on other rows."""
        rows = _Rows(self.schema.encode(frame), y, weights)
        return Predictor(self.schema, _refit(self, rows), self.classes)

    def pack(self) -> dict[str, bytes]:
        """The model as files; the schema is saved by the caller."""
        name = "linear.npz" if isinstance(self.model, Linear) else "forest.npz"
        return {name: pack_arrays(self.model.to_arrays())}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> "Predictor":
        if "linear.npz" in saved.names:
            linear = Linear.from_arrays(saved.arrays("linear.npz"))
            return cls(schema, linear, len(linear.intercept) if len(linear.intercept) > 1 else None)
        if "trees.json" in saved.names:
            trees = Trees.from_format_1(saved.read("trees.json"), saved.arrays("trees.npz"), schema)
        else:
            trees = Trees.from_arrays(saved.arrays("forest.npz"))
        return cls(schema, trees, trees.classes)


def normal_scores(values: Array) -> Array:
    """Ranks on a normal scale: a regression on these is not led by a few large values."""
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((ties.cumsum() - (ties - 1) / 2) / (len(values) + 1))[position]


def _refit(like: Predictor, rows: _Rows, smooth: bool = False) -> Linear | Trees:
    model, problem = like.model, (rows.matrix, like.schema, rows.y, like.classes)
    if isinstance(model, Trees):
        return Trees.fit(
            *problem, model.rare_levels, model.rounds, smooth=smooth, weights=rows.weights, depth=model.depth
        )
    return Linear.fit(*problem, model.slack, weights=rows.weights)


def _loss(model: Linear | Trees, rows: _Rows) -> float:
    predicted, y = model.predict(rows.matrix), rows.y
    if predicted.ndim == 1:
        losses = (predicted - y) ** 2
    else:
        losses = -np.log(predicted[np.arange(len(y)), y] + 1e-4 / predicted.shape[1])
    return float(np.average(losses, weights=effective(rows.weights, len(y))))


def _tune(schema: Schema, rows: _Rows, classes: int | None, held: Array, trees: bool) -> Predictor:
    train, test = rows.where(~held), rows.where(held)
    problem = train.matrix, schema, train.y, classes
    linear = Linear.fit(*problem, _SLACKS[0], weights=train.weights)
    least = _loss(linear, test)
    for slack in _SLACKS[1:] if classes else ():
        looser = Linear.fit(*problem, slack, linear, train.weights)
        loss = _loss(looser, test)
        if loss > least - 1e-4:
            break
        linear, least = looser, loss
    best: Linear | Trees = linear
    (count, width), each_round = rows.matrix.shape, classes if classes and classes > 2 else 1
    if trees and width * each_round <= _TREE_WORK and count >= _ROWS_A_TREE * each_round:
        levels = max(len(column.levels) for column in schema.columns)
        kinds = [(False, DEEP)]
        kinds += [(False, SHALLOW)] if count <= _SHALLOW_ROWS and each_round == 1 and width > 1 else []
        kinds += [(True, DEEP)] if levels > max(30, count / 300) else []
        for rare_levels, depth in kinds:
            boosted = Trees.fit(*problem, rare_levels, held_out=test, weights=train.weights, depth=depth)
            loss = _loss(boosted, test)
            if loss < least:
                best, least = boosted, loss
    return Predictor(schema, best, classes)


def _fit_without(like: Predictor, rows: _Rows, held: Array) -> tuple[Linear | Trees, Array | float]:
    model = _refit(like, rows.where(~held), smooth=not held.any())
    return model, model.predict(rows.matrix[held]) if held.any() else 0.0


def cross_fit(
    frame: pd.DataFrame,
    y: Array,
    classes: int | None,
    fold: Array,
    n_jobs: int | None = 1,
    progress: Progress = silent,
    trees: bool = True,
    weights: Array | None = None,
) -> tuple[Predictor, Array]:
    """A predictor, and for each row the prediction of a model that did not see it.

    ``y`` holds class numbers below ``classes``, or numbers. Rows of fold -1 are only trained on and get
    no prediction. With a single fold besides them, that fold's model is the predictor. ``weights`` are
    the rows' sampling weights, in any unit; they also weigh the held-out losses that choose the model.
    """
    schema = Schema.fit(frame, max_levels=max(255, min(4096, len(frame) // 5)))
    rows = _Rows(schema.encode(frame), y, weights)
    count = int(fold.max()) + 1
    # The last fit holds out fold `count`, which is empty: it is the predictor.
    others = range(1, count + 1) if count > 1 else range(0)
    progress(_STAGE, 0, len(others) + 1)
    tuned = _tune(schema, rows, classes, fold == 0, trees)
    model = tuned.model
    predictions = np.empty((len(y),) if classes is None else (len(y), classes))
    predictions[fold == 0] = model.predict(rows.matrix[fold == 0])
    progress(_STAGE, 1, len(others) + 1)
    fits = sweep(_fit_without, ((tuned, rows, fold == index) for index in others), n_jobs)
    for index, fit in enumerate(fits, 1):
        model, predictions[fold == index] = fit
        progress(_STAGE, index + 1, len(others) + 1)
    return Predictor(schema, model, classes), predictions[fold >= 0]
