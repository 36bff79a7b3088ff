"""The rows that a fit passes over: their features a block at a time, and what is known of their outcomes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np

from infobound.data.checks import Array

_BLOCK_CELLS = 2**16
_CACHED_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Outcomes, and what goes with them. What was not given is one number, which stands for every row."""

    y: Array
    offset: Array = field(default_factory=partial(np.zeros, ()))
    """Added to the linear predictor."""
    trials: Array = field(default_factory=partial(np.ones, ()))
    weights: Array = field(default_factory=partial(np.ones, ()))
    """Each multiplies its row's log-likelihood."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in self.given.items()})

    @property
    def given(self) -> dict[str, Array]:
        return {name: values for name, values in vars(self).items() if values.ndim}

    def total(self, values: Array | float) -> float:
        """The weighted sum over the rows."""
        return float(np.broadcast_to(self.weights * values, len(self)).sum())

    def average(self, values: Array) -> float:
        return self.total(values) / (self.total(1.0) or 1.0)

    def normalised(self) -> Self:
        """Sampling weights have no unit, so they are scaled to count as many rows as have any weight."""
        if not self.weights.ndim or not self.weights.any():
            return self
        return replace(self, weights=self.weights / self.weights[self.weights > 0].mean())


class FeatureMap(Protocol):
    @property
    def size(self) -> int: ...

    def expand(self, values: Array) -> Array: ...


def feature_blocks(design: FeatureMap, values: Array, index: Array | None = None) -> Iterator[Array]:
    """Features a block of rows at a time, so that the whole design matrix never has to exist."""
    step = max(1024, _BLOCK_CELLS // design.size)
    for start in range(0, values.shape[1] if index is None else len(index), step):
        part = slice(start, start + step)
        yield design.expand(values[:, part] if index is None else values.take(index[part], axis=1))


@dataclass(frozen=True, eq=False)
class RegressionRows:
    """Some rows of a table. Iterating gives blocks of (features by rows, outcomes)."""

    design: FeatureMap
    values: Array
    all_outcomes: Outcomes
    index: Array | None = None

    @cached_property
    def outcomes(self) -> Outcomes:
        return (self.all_outcomes if self.index is None else self.all_outcomes[self.index]).normalised()

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: Array) -> "RegressionRows":
        return replace(self, index=rows if self.index is None else self.index[rows])

    def _blocks(self) -> Iterator[tuple[Array, Outcomes]]:
        start = 0
        for features in feature_blocks(self.design, self.values, self.index):
            yield features, self.outcomes[start : start + features.shape[1]]
            start += features.shape[1]

    @cached_property
    def _kept(self) -> Iterable[tuple[Array, Outcomes]]:
        return list(self._blocks())

    def __iter__(self) -> Iterator[tuple[Array, Outcomes]]:
        return iter(self._kept) if len(self) * self.design.size <= _CACHED_CELLS else self._blocks()

    def predictor(self, coefficients: Array) -> Array:
        """η, with the rows along the last axis."""
        return np.hstack([coefficients @ features for features, _ in self]) + self.outcomes.offset

    @cached_property
    def triangle(self) -> Array:
        """R of the QR factorisation of [features, outcome]: all that least squares needs of the rows."""
        upper = np.zeros((0, self.design.size + 1))
        for features, block in self:
            weighted = np.vstack([features, block.y - block.offset])
            weighted *= np.sqrt(block.weights)
            upper = np.asarray(np.linalg.qr(np.hstack([upper.T, weighted]).T, mode="r"))
        return upper
