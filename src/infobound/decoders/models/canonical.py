"""Ridge canonical correlation, with each row's variates taken from a fit that did not see it."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from infobound.data.checks import Array

_PENALTIES = (1e-4, 1e-2, 0.3)
_MOST_PAIRS = 12


class Directions(NamedTuple):
    centre: Array
    weights: Array

    def __call__(self, features: Array) -> Array:
        return (features - self.centre) @ self.weights


class Folded:
    """One side's features, centred and weighted, and their second moments without each fold."""

    def __init__(self, features: Array, fold: Array, weights: Array) -> None:
        self.centre = weights @ features / weights.sum()
        self.held = [fold == index for index in range(fold.max() + 1)]
        self.centred = features - self.centre
        roots = np.sqrt(weights / weights.sum())[:, None]
        self.parts = [self.centred[held] * roots[held] for held in self.held]
        self.kept = [max(1 - weights[held].sum() / weights.sum(), 1e-9) for held in self.held]
        self.moments = self.moments_with(self)
        self.whitener = cache(self._whitener)

    def moments_with(self, other: "Folded") -> list[Array]:
        """Without each fold in turn, and last with all rows."""
        each = [mine.T @ theirs for mine, theirs in zip(self.parts, other.parts, strict=True)]
        total = np.sum(each, axis=0)
        return [(total - part) / kept for part, kept in zip(each, self.kept, strict=True)] + [total]

    def _whitener(self, fold: int, penalty: float) -> Array:
        identity = np.eye(len(self.centre))
        lower = np.linalg.cholesky(self.moments[fold] + penalty * identity)
        return solve_triangular(lower, identity, lower=True, check_finite=False).T


def correlations(first: Array, second: Array, weights: Array) -> Array:
    """Of each column of ``first`` with the same column of ``second``."""
    first, second = (part - np.average(part, axis=0, weights=weights) for part in (first, second))
    return weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2) + 1e-300)


@dataclass(frozen=True)
class Canonical:
    """Pairs of variates, the most correlated first."""

    projections: tuple[Directions, Directions]
    held_out: tuple[Array, Array]

    @classmethod
    def fit(cls, first: Folded, second: Folded, weights: Array) -> Self | None:
        """None unless some pair is clearly correlated on the first fold."""
        crossed = first.moments_with(second)

        def directions(fold: int, penalty: float) -> tuple[Array, Array]:
            left, right = first.whitener(fold, penalty), second.whitener(fold, penalty)
            ours, _, theirs = np.linalg.svd(left.T @ crossed[fold] @ right, full_matrices=False)
            return left @ ours[:, :_MOST_PAIRS], right @ theirs[:_MOST_PAIRS].T

        held = first.held[0]
        tried = {penalty: directions(0, penalty) for penalty in _PENALTIES}
        least = 2 / np.sqrt(held.sum())

        def excess(penalty: float) -> Array:
            left, right = tried[penalty]
            found = correlations(first.centred[held] @ left, second.centred[held] @ right, weights[held])
            return -np.log1p(-np.square(found.clip(least, 1 - 1e-9))) + np.log1p(-(min(least, 1 - 1e-9) ** 2))

        penalty = max(_PENALTIES, key=lambda each: excess(each).sum())
        if not (clear := np.flatnonzero(excess(penalty) > 1e-9)).size:
            return None
        count = clear[-1] + 1
        left, right = (part[:, :count] for part in directions(-1, penalty))
        held_out = np.empty((len(weights), count)), np.empty((len(weights), count))
        for fold, held in enumerate(first.held):
            ours, theirs = (
                part[:, :count] for part in (directions(fold, penalty) if fold else tried[penalty])
            )
            # Variates come with any sign, and in any rotation where their correlations are equal.
            before, _, after = np.linalg.svd(theirs.T @ second.moments[-1] @ right)
            held_out[0][held] = first.centred[held] @ ours @ before @ after
            held_out[1][held] = second.centred[held] @ theirs @ before @ after
        return cls((Directions(first.centre, left), Directions(second.centre, right)), held_out)
