"""Sampling weights on the scale that a model's penalties assume."""

import numpy as np

from infobound.data.checks import Array


def effective(weights: Array | None, rows: int) -> Array:
    """Weights that add up to Kish's effective number of rows, whatever their unit.

    Without weights, or if none of these rows has any, each row counts once.
    """
    if weights is None or not weights.any():
        return np.ones(rows, np.float32)
    relative = weights / weights.max()
    return (relative * (relative.sum() / np.square(relative).sum())).astype(np.float32)
