"""Familiar held-out figures, to set beside the information. They carry no guarantee."""

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.decoders.quantisers import fit_bins
from infobound.decoders.targets import Target


def _auc(scores: Array, positive: Array) -> float:
    count = int(positive.sum())
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[positive].sum() - count * (count + 1) / 2) / (count * (len(scores) - count)))


def _class_quality(laws: Array, rows: Array, y: Array) -> dict[str, float]:
    figures = {"accuracy": float((laws.argmax(axis=1)[rows] == y).mean())}
    if laws.shape[1] == 2 and 0 < (y == 1).sum() < len(y):
        figures = {"AUC": _auc(laws[rows, 1], y == 1), **figures}
    return figures


def code_quality(known: Array, target: Target, codes: Array, y: Array) -> dict[str, float]:
    """Of predicting ``y`` from ``codes``, by what the codes ``known`` for the target's rows went with."""
    count = int(max(known.max(), codes.max())) + 1
    if target.kind == "numeric":
        medians = pd.Series(target.values).groupby(known).median().reindex(range(count))
        guesses = medians.fillna(np.median(target.values)).to_numpy()
        return {"mean absolute error": float(np.abs(guesses[codes] - y).mean())}
    overall = np.bincount(target.values, minlength=2)
    table = np.tile(overall / overall.sum(), (count, 1))
    np.add.at(table, (known, target.values), 1)
    return _class_quality(table / table.sum(axis=1, keepdims=True), codes, y)


def quality(known: Array, target: Target, predictions: Array, y: Array) -> dict[str, float]:
    """Of a predictor. Its score for a number is turned into the number by the ``known`` scores."""
    if target.kind == "class":
        return _class_quality(predictions, np.arange(len(y)), y)
    bins = fit_bins(known, [max(2, round(len(known) ** 0.5))])[0]
    return code_quality(bins(known), target, bins(predictions), y)
