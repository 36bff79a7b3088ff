"""The laws of the label that a rule search follows, in a size that does not grow with the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.data.checks import Array

_MOST_LABELS = 32
_DRAWS = 12


@dataclass(frozen=True)
class RowLaws:
    """Row i gives the mass ``masses[i, j]`` to the label ``labels[i, j]``."""

    masses: Array
    labels: Array
    width: int

    @classmethod
    def of(cls, laws: Array, rng: np.random.Generator) -> Self:
        """Of many labels, a few evenly spaced draws for each row, which have its law on average."""
        rows, width = laws.shape
        if width <= _MOST_LABELS:
            return cls(laws, np.tile(np.arange(width), (rows, 1)), width)
        totals = laws.sum(axis=1, keepdims=True)
        through, places = np.cumsum(laws, axis=1), (rng.random((rows, 1)) + np.arange(_DRAWS)) / _DRAWS
        labels = np.column_stack([(through[:, :-1] < totals * at[:, None]).sum(axis=1) for at in places.T])
        return cls(np.repeat(totals / _DRAWS, _DRAWS, axis=1), labels, width)

    def take(self, rows: Array) -> Self:
        return type(self)(self.masses.take(rows, 0), self.labels.take(rows, 0), self.width)

    def pooled(self, codes: Array, count: int) -> Array:
        """The joint table of code and label."""
        cells = codes[:, None] * self.width + self.labels
        return np.bincount(cells.ravel(), self.masses.ravel(), count * self.width).reshape(count, -1)

    def expected(self, table: Array, codes: Array) -> Array:
        """For each row, the sum of table[its code, label] over its masses."""
        return np.einsum("ij,ij->i", self.masses, table.take(codes[:, None] * self.width + self.labels))

    def coarse(self) -> Array:
        """A column for each of the heaviest labels, and one for all others."""
        if self.width <= _MOST_LABELS:
            return self.masses
        rows = len(self.masses)
        ranks = np.argsort(np.argsort(-self.pooled(np.zeros(rows, np.int64), 1)[0], kind="stable"))
        merged = RowLaws(self.masses, np.minimum(ranks, _MOST_LABELS)[self.labels], _MOST_LABELS + 1)
        return merged.pooled(np.arange(rows), rows)
