"""Arithmetic on clusters of the rows of a joint table, shared by the solvers."""

import numpy as np

from infobound.data.checks import Array

TINY = 1e-300
"""Added inside logarithms. It changes no number that matters, and makes 0 log 0 come out as 0."""


def log(values: Array) -> Array:
    return np.log(values + TINY)


def xlogx(values: Array) -> Array:
    result = np.asarray(values + TINY)
    np.log(result, out=result)
    result *= values
    return result


def impurity(weights: Array, axis: int = -1) -> Array:
    """Mass times entropy of the label weights along ``axis``. Summed over clusters, it is H(Y|T)."""
    return xlogx(weights.sum(axis=axis)) - xlogx(weights).sum(axis=axis)


def laws(table: Array) -> Array:
    """Each row divided by its sum; a row of zeros stays so."""
    return table / (table.sum(axis=1, keepdims=True) + TINY)


def pool(joint: Array, labels: Array, clusters: int = 0) -> Array:
    """The joint table of cluster and label, with at least ``clusters`` rows."""
    width = joint.shape[1]
    cells = (labels[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, joint.ravel(), clusters * width).reshape(-1, width)


def renumber(labels: Array) -> Array:
    """The same partition, numbered from 0 with no gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def equal_laws(joint: Array) -> Array:
    """Labels that join rows with the same p(y|x), which loses nothing. Rows of zeros join the heaviest."""
    mass = joint.sum(axis=1)
    rounded = np.ascontiguousarray(laws(joint).round(13) + 0.0)
    rounded[mass == 0] = rounded[mass.argmax()]
    keys = rounded.view(f"V{rounded.shape[1] * rounded.itemsize}").ravel()
    return np.unique(keys, return_inverse=True)[1]
