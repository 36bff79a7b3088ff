"""Outcomes as the models take them: one column of labels, numbers or counts."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_floats, as_frame, no_missing, same_rows
from infobound.data.errors import InputError
from infobound.data.schema import as_text


def single_column(values: Any, name: str = "y") -> pd.Series:
    same_rows(**{name: [] if values is None else values})
    frame = as_frame(values, name)
    if frame.shape[1] != 1:
        raise InputError(f"{name} must be one column, but it has {frame.shape[1]}.")
    no_missing(frame, name)
    return frame.iloc[:, 0]


def in_order(labels: Collection[Any]) -> list[Any]:
    """Numbers by size, however they were stored, and other labels by their text."""
    return sorted(labels, key=None if all(isinstance(label, Real) for label in labels) else as_text)


def as_classes(y: pd.Series) -> tuple[Array, tuple[Any, ...]]:
    """Each row's place, as a float, among the classes in order; and those classes."""
    codes, found = pd.factorize(y)
    labels = found.tolist()
    places = {label: float(place) for place, label in enumerate(in_order(labels))}
    return np.array([places[label] for label in labels])[codes], tuple(places)


def as_measurements(values: pd.Series, name: str, largest: float = 1e100) -> Array:
    if values.dtype.kind in "mM":
        raise InputError(f"{name} must hold numbers, not dates or durations.")
    numbers = as_floats(values, name).astype(np.float64)
    if (np.abs(numbers) > largest).any():
        raise InputError(f"{name} has a value beyond {largest:g}: rescale it.")
    return numbers


def as_counts(values: pd.Series, name: str, least: int = 0) -> Array:
    counts = as_measurements(values, name)
    wrong = (counts < least) | (counts > 1e12) | (counts != np.rint(counts))
    if wrong.any():
        raise InputError(
            f"{name} must hold whole counts from {least} to 1e12, but row {wrong.argmax()} "
            f"holds {as_text(counts[wrong.argmax()])}."
        )
    return counts


def offset_from(column: pd.Series, exposure: bool) -> Array:
    """A column's own values, or the log of an exposure."""
    name = f"Column {column.name!r}"
    values = as_measurements(single_column(column, name), name) if len(column) else np.empty(0)
    if exposure and (values <= 0).any():
        raise InputError(f"{name} is an exposure, so it must be above 0, but it holds {values.min():g}.")
    return np.log(values) if exposure else values
