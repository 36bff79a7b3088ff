"""Familiar held-out figures, to set beside the certificate. They carry no guarantee."""

import numpy as np

from infobound.data.checks import Array


def auc(scores: Array, positive: Array, weights: Array) -> float:
    ranks = np.unique(scores, return_inverse=True)[1]
    above, below = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
    return float(above @ (np.cumsum(below) - below / 2) / (above.sum() * below.sum()))


def quality(predictions: Array, y: Array, weights: Array | None = None) -> dict[str, float]:
    """Of predicted numbers, or of a probability for each class."""
    weights = np.ones(len(y)) if weights is None else weights + 1e-100
    if predictions.ndim == 1:
        return {"mean absolute error": float(np.average(np.abs(predictions - y), weights=weights))}
    figures = {"accuracy": float(np.average(predictions.argmax(axis=1) == y, weights=weights))}
    if predictions.shape[1] == 2 and 0 < (y == 1).sum() < len(y):
        return {"AUC": auc(predictions[:, 1], y == 1, weights), **figures}
    return figures
