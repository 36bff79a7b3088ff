"""Predict a class or a number from a table, with whichever model does better on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from infobound.data.checks import Array
from infobound.data.parallel import Progress, silent, sweep
from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.trees import Trees
from infobound.files.folder import SavedFolder, pack_arrays

_TREE_WORK = 2000
"""Most columns times trees a round; wider problems, such as embeddings, get the linear model alone."""
_ROWS_A_TREE = 12
_SLACKS = (0.003, 0.03, 0.3, 3.0, 30.0)
_BATCH_CELLS = 2_000_000
_STAGE = "Fitting the predictor"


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

    def refit(self, frame: pd.DataFrame, y: Array) -> "Predictor":
        """The same kind of model, with the same settings, on other rows."""
        return Predictor(self.schema, _refit(self, self.schema.encode(frame), y), self.classes)

    def pack(self) -> dict[str, bytes]:
        """The model as files; the schema is saved by the caller."""
        if isinstance(self.model, Linear):
            return {"linear.npz": pack_arrays(self.model.to_arrays())}
        shape = pack_arrays({"frame": self.model.frame, "classes": self.classes or 0})
        return {"trees.json": self.model.to_json(), "trees.npz": shape}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> "Predictor":
        if "linear.npz" in saved.names:
            linear = Linear.from_arrays(saved.arrays("linear.npz"))
            return cls(schema, linear, len(linear.intercept) if len(linear.intercept) > 1 else None)
        shape = saved.arrays("trees.npz")
        classes = int(shape["classes"]) or None
        return cls(schema, Trees.from_json(saved.read("trees.json"), shape["frame"], classes), classes)


def normal_scores(values: Array) -> Array:
    """Ranks on a normal scale: a regression on these is not led by a few large values."""
    return ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1))


def _refit(like: Predictor, matrix: Array, y: Array, smooth: bool = False) -> Linear | Trees:
    if isinstance(like.model, Trees):
        return Trees.fit(
            matrix, like.schema, y, like.classes, like.model.rare_levels, like.model.rounds, smooth=smooth
        )
    return Linear.fit(matrix, like.schema, y, like.classes, like.model.slack)


def _loss(predicted: Array, y: Array) -> float:
    if predicted.ndim == 1:
        return float(np.mean((predicted - y) ** 2))
    return float(-np.log(predicted[np.arange(len(y)), y] + 1e-4 / predicted.shape[1]).mean())


def _tune(
    schema: Schema, matrix: Array, y: Array, classes: int | None, held: Array, trees: bool
) -> Predictor:
    train, test = (matrix[~held], schema, y[~held], classes), (matrix[held], y[held])
    linear = Linear.fit(*train, _SLACKS[0])
    least = _loss(linear.predict(test[0]), test[1])
    for slack in _SLACKS[1:] if classes else ():
        looser = Linear.fit(*train, slack, linear)
        loss = _loss(looser.predict(test[0]), test[1])
        if loss > least - 1e-4:
            break
        linear, least = looser, loss
    best: Linear | Trees = linear
    each_round = classes if classes and classes > 2 else 1
    if trees and matrix.shape[1] * each_round <= _TREE_WORK and len(y) >= _ROWS_A_TREE * each_round:
        levels = max(len(column.levels) for column in schema.columns)
        for rare_levels in (False, True) if levels > max(30, len(y) / 300) else (False,):
            boosted = Trees.fit(*train, rare_levels, held_out=test)
            loss = _loss(boosted.predict(test[0]), test[1])
            if loss < least:
                best, least = boosted, loss
    return Predictor(schema, best, classes)


def _fit_without(
    like: Predictor, matrix: Array, y: Array, held: Array
) -> tuple[Linear | Trees, Array | float]:
    model = _refit(like, matrix[~held], y[~held], smooth=not held.any())
    return model, model.predict(matrix[held]) if held.any() else 0.0


def cross_fit(
    frame: pd.DataFrame,
    y: Array,
    classes: int | None,
    fold: Array,
    n_jobs: int | None = 1,
    progress: Progress = silent,
    trees: bool = True,
) -> tuple[Predictor, Array]:
    """A predictor, and for each row the prediction of a model that did not see it.

    ``y`` holds class numbers below ``classes``, or numbers. Rows of fold -1 are only trained on and get
    no prediction. With a single fold besides them, that fold's model is the predictor.
    """
    schema = Schema.fit(frame, max_levels=max(255, min(4096, len(frame) // 5)))
    matrix = schema.encode(frame)
    count = int(fold.max()) + 1
    # The last fit holds out fold `count`, which is empty: it is the predictor.
    others = range(1, count + 1) if count > 1 else range(0)
    progress(_STAGE, 0, len(others) + 1)
    tuned = _tune(schema, matrix, y, classes, fold == 0, trees)
    model = tuned.model
    predictions = np.empty((len(y),) if classes is None else (len(y), classes))
    predictions[fold == 0] = model.predict(matrix[fold == 0])
    progress(_STAGE, 1, len(others) + 1)
    fits = sweep(_fit_without, ((tuned, matrix, y, fold == index) for index in others), n_jobs)
    for index, fit in enumerate(fits, 1):
        model, predictions[fold == index] = fit
        progress(_STAGE, index + 1, len(others) + 1)
    return Predictor(schema, model, classes), predictions[fold >= 0]
