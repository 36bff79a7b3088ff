"""Columns as the standardised, complete numbers that linear models and networks take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.schema import Column, Schema

ONE_HOT_LEVELS = 64
_BLOCK_CELLS = 2**18


def centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, over its finite values and without overflow.

    The spread is exactly 0 for a column that is constant but for rounding.
    """
    finite = np.isfinite(values)
    known = np.maximum(finite.sum(axis=0), 1)
    values = np.where(finite, values, 0.0)
    centre = (values / known).sum(axis=0)
    deviations = np.where(finite, values - centre, 0.0)
    reach = np.abs(deviations).max(axis=0, initial=0.0)
    reach[reach <= 1e-13 * np.abs(centre)] = 0
    return centre, np.sqrt(((deviations / np.where(reach > 0, reach, 1)) ** 2).sum(axis=0) / known) * reach


def column_statistics(matrix: Array) -> tuple[Array, Array, Array]:
    """Each column's centre and spread, and the positions of the columns with missing values."""
    return *centre_and_spread(matrix), np.flatnonzero(np.isnan(matrix).any(axis=0))


def _clip(scaled: Array) -> Array:
    return np.clip(scaled, -8.0, 8.0)


@dataclass(frozen=True)
class Standardiser:
    """Scales numbers, flags their missing values and one-hot encodes categories."""

    numbers: Array
    centre: Array
    scale: Array
    flagged: Array
    """(column, level) of each indicator; the level is -1 for a missing value."""

    @classmethod
    def of(cls, centre: Array, spread: Array, gaps: Array, columns: Sequence[Column] = ()) -> Self:
        """From `column_statistics`. Without ``columns``, all are numbers."""
        categories = [at for at, column in enumerate(columns) if column.kind == "category"]
        numbers = np.delete(np.arange(len(centre)), categories)
        flagged = [(int(at), -1) for at in gaps]
        for at in categories:
            flagged += [(at, level) for level in range(min(len(columns[at].levels), ONE_HOT_LEVELS))]
        # A constant column gets no weight in training, so its later values must count for nothing.
        scale = np.where(spread > 0, spread, np.inf)
        return cls(numbers, centre[numbers], scale[numbers], np.array(flagged, np.int64).reshape(-1, 2))

    @classmethod
    def fit(cls, matrix: Array, schema: Schema) -> Self:
        return cls.of(*column_statistics(matrix), schema.columns)

    def __call__(
        self, matrix: Array, dtype: type = np.float32, tails: Callable[[Array], Array] = _clip
    ) -> Array:
        """``tails`` draws in the numbers that lie far from their centre."""
        count = len(self.numbers)
        dense: Array = np.empty((len(matrix), max(1, count + len(self.flagged))), dtype)
        dense[:, 0] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            scaled = tails((matrix[:, self.numbers] - self.centre) / self.scale)
        dense[:, :count] = np.where(np.isnan(scaled), 0.0, scaled)
        (columns, levels), step = self.flagged.T, 1 + _BLOCK_CELLS // dense.shape[1]
        for start in range(0, len(matrix), step):
            values = matrix[start : start + step, columns]
            dense[start : start + step, count : count + len(levels)] = np.where(
                levels < 0, np.isnan(values), values == levels
            )
        return dense
