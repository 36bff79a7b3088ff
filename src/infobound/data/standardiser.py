"""Columns as the standardised, complete numbers that linear models take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.schema import Schema

_ONE_HOT_LEVELS = 64
_CLIP = 8.0


@dataclass(frozen=True)
class Standardiser:
    """Scales numbers, flags their missing values and one-hot encodes categories."""

    numbers: Array
    centre: Array
    scale: Array
    flagged: Array
    """(column, level) of each indicator; the level is -1 for a missing value."""

    @classmethod
    def fit(cls, matrix: Array, schema: Schema) -> Self:
        numbers = np.flatnonzero([column.kind != "category" for column in schema.columns])
        values = matrix[:, numbers]
        finite = np.isfinite(values)
        known = np.maximum(finite.sum(axis=0), 1)
        values = np.where(finite, values, 0.0)
        centre = (values / known).sum(axis=0)
        deviations = np.where(finite, values - centre, 0.0)
        reach = np.abs(deviations).max(axis=0, initial=0.0)
        reach[reach <= 1e-13 * np.abs(centre)] = np.inf  # constant but for rounding
        spread = np.sqrt(((deviations / reach) ** 2).sum(axis=0) / known)
        flagged = [(int(at), -1) for at in np.flatnonzero(np.isnan(matrix).any(axis=0))]
        for at, column in enumerate(schema.columns):
            flagged += [(at, level) for level in range(min(len(column.levels), _ONE_HOT_LEVELS))]
        scale = np.where(spread > 0, spread, 1.0) * reach
        return cls(numbers, centre, scale, np.array(flagged, np.int64).reshape(-1, 2))

    def __call__(self, matrix: Array, dtype: type = np.float32) -> Array:
        dense: Array = np.empty((len(matrix), max(1, len(self.numbers) + len(self.flagged))), dtype)
        dense[:, 0] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            scaled = np.clip((matrix[:, self.numbers] - self.centre) / self.scale, -_CLIP, _CLIP)
        dense[:, : len(self.numbers)] = np.where(np.isnan(scaled), 0.0, scaled)
        for at, (column, level) in enumerate(self.flagged, len(self.numbers)):
            dense[:, at] = np.isnan(matrix[:, column]) if level < 0 else matrix[:, column] == level
        return dense
