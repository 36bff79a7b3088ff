"""Outcomes as the models take them: one column of labels, numbers or counts."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_floats, as_frame, no_missing, same_rows
from infobound.data.errors import InputError
from infobound.data.schema import as_text


def single_column(y: Any) -> pd.Series:
    same_rows(y=[] if y is None else y)
    frame = as_frame(y, "y")
    if frame.shape[1] != 1:
        raise InputError(f"y must be one column, but it has {frame.shape[1]}.")
    no_missing(frame, "y")
    return frame.iloc[:, 0]


def in_order(labels: Collection[Any]) -> list[Any]:
    """Numbers by size, however they were stored, and other labels by their text."""
    return sorted(labels, key=None if all(isinstance(label, Real) for label in labels) else as_text)


def as_measurements(y: pd.Series, family: str) -> Array:
    if y.dtype.kind in "mM":
        raise InputError(f"The {family} family needs numbers in y, not dates or durations.")
    values = as_floats(y, f"y, for the {family} family,").astype(np.float64)
    if np.abs(values).max() > 1e100:
        raise InputError("y has a value beyond 1e100: rescale it.")
    return values


def as_counts(y: pd.Series, family: str) -> Array:
    values = as_measurements(y, family)
    wrong = (values < 0) | (values > 1e12) | (values != np.rint(values))
    if wrong.any():
        raise InputError(
            f"The {family} family needs whole counts from 0 to 1e12 in y, but row {wrong.argmax()} "
            f"holds {as_text(values[wrong.argmax()])}."
        )
    return values
