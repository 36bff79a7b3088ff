"""Plug-in measures: exact for a known law, biased upward when the table holds sampled counts."""

from typing import Any

import numpy as np
from scipy.special import entr

from infobound.data.checks import Array, as_floats, as_frame, row_codes, same_rows
from infobound.data.errors import InputError
from infobound.measures.units import nats_per


def as_weights(table: Any, name: str, ndim: int | None = None) -> Array:
    """A float64 copy of a table of counts or probabilities, checked."""
    weights = as_floats(table, name, ndim).astype(np.float64)
    if (weights < 0).any():
        raise InputError(f"{name} has a negative entry.")
    if not weights.any():
        raise InputError(f"{name} has no positive entry.")
    return weights


def entropy(weights: Array) -> float:
    """Entropy in nats of the law proportional to ``weights``."""
    return float(entr(weights / weights.sum()).sum())


def information(joint: Array) -> float:
    """Mutual information in nats between the rows and columns of the law proportional to ``joint``."""
    return max(0.0, entropy(joint.sum(axis=1)) + entropy(joint.sum(axis=0)) - entropy(joint))


def plugin_entropy(weights: Any, *, unit: str = "nats") -> float:
    """The entropy of a table of counts or probabilities.

    It is exact for a known law. For sampled counts it tends to be too low, and carries no guarantee.

    Parameters
    ----------
    weights
        Counts or probabilities, of any shape. They are scaled to sum to 1.
    unit
        "nats" or "bits".

    Returns
    -------
    float
        The entropy.

    Examples
    --------
    >>> import infobound as ib
    >>> round(ib.plugin_entropy([2, 1, 1], unit="bits"), 3)
    1.5
    """
    return entropy(as_weights(weights, "weights")) / nats_per(unit)


def plugin_mutual_information(t: Any, y: Any = None, *, unit: str = "nats") -> float:
    """The mutual information of a joint table, or of the counts in two discrete samples.

    It is exact for a known law. On samples it is biased upward and carries no guarantee: it reaches H(Y) on
    pure noise when values of ``t`` do not repeat. `mutual_information` gives a bound.

    Parameters
    ----------
    t
        Without ``y``, a table of counts or probabilities, with a row for each value of T and a column for
        each of Y. With ``y``, each row's value of T, in one column or several.
    y
        Each row's value of Y.
    unit
        "nats" or "bits".

    Returns
    -------
    float
        I(T;Y).

    Examples
    --------
    >>> import infobound as ib
    >>> round(ib.plugin_mutual_information([[0.4, 0.1], [0.1, 0.4]]), 4)
    0.1927
    >>> round(ib.plugin_mutual_information(["a", "a", "b", "b"], [0, 0, 1, 1], unit="bits"), 4)
    1.0
    """
    if y is None:
        return information(as_weights(t, "The joint table", 2)) / nats_per(unit)
    same_rows(t=t, y=y)
    rows, columns = row_codes(as_frame(t, "t")), row_codes(as_frame(y, "y"))
    cells = np.unique(rows * (columns.max() + 1) + columns, return_counts=True)[1]
    nats = entropy(np.bincount(rows)) + entropy(np.bincount(columns)) - entropy(cells)
    return max(0.0, nats) / nats_per(unit)
