"""Columns for the check to read, from inputs that need not be one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_array, as_frame
from infobound.data.errors import InputError

MOST_COLUMNS = 48


def evenly_spaced(count: int, most: int = MOST_COLUMNS) -> Array:
    """At most so many of the numbers below ``count``."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def readable_columns(X: Any) -> pd.DataFrame | None:
    """Columns of whatever a user's estimator may take: a table, images, a sparse matrix. Else None."""
    try:
        if hasattr(X, "tocsc"):
            X = X.tocsc()
            X = X[:, np.argsort(-np.diff(X.indptr))[:MOST_COLUMNS]].toarray()
        elif len(getattr(X, "shape", ())) > 2:
            X = as_array(X, "X").reshape(len(X), -1)
        frame = as_frame(X, "X")
    except (InputError, TypeError):
        return None
    # Objects such as dicts cannot be compared as they are.
    return frame.astype({name: str for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)})


def side_by_side(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame | None:
    """Several outputs as one table, each single column under its output's name."""
    columns: dict[str, pd.Series] = {}
    for name, frame in frames.items():
        for label, values in frame.items():
            own = name if frame.shape[1] == 1 else str(label)
            columns[f"{name}: {label}" if own in columns else own] = values
    return pd.DataFrame(columns, copy=False) if columns else None
