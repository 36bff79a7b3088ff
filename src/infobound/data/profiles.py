"""What a column's values were like at fitting, kept so that another unit or spelling can be noticed later."""

from dataclasses import dataclass

import numpy as np

from infobound.data.checks import Array

SURVEYED_ROWS = 2000
_TAIL = 0.01


@dataclass(frozen=True)
class NumberProfile:
    """Sizes, without their signs, among ``rows`` values that are neither zero, infinite nor missing."""

    rows: int
    rank: int
    """``low`` is this many places from the smallest, and ``high`` as many from the largest."""
    low: float
    high: float


@dataclass(frozen=True)
class CategoryProfile:
    rows: int
    gaps: int
    counts: tuple[int, ...]
    """The rows of each level."""


def surveyed(rows: int) -> slice:
    """Enough of so many rows for a profile, from all over the table."""
    return slice(None, None, max(1, -(-rows // SURVEYED_ROWS)))


def number_profiles(matrix: Array) -> list[NumberProfile | None]:
    """One for each column of floats that has a size at all."""
    sizes = np.abs(matrix.T, order="C")
    sizes[~np.isfinite(sizes) | (sizes == 0)] = np.inf
    sizes.sort(axis=1)
    profiles: list[NumberProfile | None] = []
    for ordered, rows in zip(sizes, np.isfinite(sizes).sum(axis=1).tolist(), strict=True):
        rank = max(1, round(_TAIL * rows))
        ends = ordered[[rank - 1, rows - rank]].tolist() if rows else []
        profiles.append(NumberProfile(rows, rank, *ends) if ends else None)
    return profiles
