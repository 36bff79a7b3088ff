"""Turn numbers and vectors into a finite set of levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from infobound.data.checks import Array

# From this width on, k-means shrinks the centres of large clusters so far that they attract most new
# rows. Centres of equal length keep the levels balanced.
_SPHERICAL_WIDTH = 16
_BATCH = 4096

Quantiser = Callable[[Array], Array]


@dataclass(frozen=True)
class Bins:
    """Level i holds edges[i-1] < value <= edges[i]. Missing values get one more level."""

    edges: Array

    def __call__(self, values: Array) -> Array:
        levels = self.edges.searchsorted(values)
        if values.dtype.kind == "f":
            levels[np.isnan(values)] = len(self.edges) + 1
        return levels


@cache
def _shares_below(count: int, stretch: float) -> Array:
    shares = np.arange(1, count) / count
    return shares if stretch == 1 else ndtr(stretch * ndtri(shares))


def fit_bins(
    values: Array, counts: Sequence[int], rows: Array | None = None, stretch: float = 1.0
) -> list[Bins]:
    """Bins of near-equal size for each count, leaving out a count that adds no edge.

    ``rows`` says how many rows hold each value, if not one. Edges are data values, so any rising change of
    scale gives the same levels. A ``stretch`` above 1 makes the bins smaller toward both ends.
    """
    order = values.argsort()[: np.count_nonzero(values == values)]  # missing values come last
    ordered = values[order]
    ends = np.concatenate([ordered[1:] != ordered[:-1], [True]])[: len(order)].nonzero()[0]
    distinct = ordered[ends]
    if len(distinct) < 2:
        return [Bins(distinct[:0])]
    below = ends + 1.0 if rows is None else rows[order].cumsum()[ends]
    halfway = (below[:-2] + below[1:-1]) / (2 * below[-1])
    ladder: list[Bins] = []
    for count in counts:
        edges = distinct[:-1]
        if count < len(distinct):
            edges = distinct[np.bincount(halfway.searchsorted(_shares_below(count, stretch))).nonzero()[0]]
        if not ladder or len(edges) > len(ladder[-1].edges):
            ladder.append(Bins(edges))
    return ladder


def normal_places(shares: Array) -> Array:
    """The mean of a standard normal variable within each of the bins that hold these shares of it."""
    heights = np.exp(-(ndtri(np.minimum(np.concatenate([[0], shares]).cumsum(), 1)) ** 2) / 2)
    return ((heights[:-1] - heights[1:]) / np.maximum(shares, 1e-9) / (2 * np.pi) ** 0.5).clip(-5, 5)


@dataclass(frozen=True)
class NormalScale:
    """The normal score of a value's rank among some earlier ones. A missing value gets 0."""

    bins: Bins
    places: Array

    @classmethod
    def fit(cls, values: Array, rows: Array | None = None) -> Self:
        bins = fit_bins(values, [256], rows, stretch=1.5)[0]
        sizes = np.bincount(bins(values), rows, len(bins.edges) + 2)[:-1] + 1e-9
        return cls(bins, np.append(normal_places(sizes / sizes.sum()), 0.0))

    def __call__(self, values: Array) -> Array:
        return self.places[self.bins(values)]


@dataclass(frozen=True)
class Centroids:
    """Each vector's level is its nearest centre."""

    centres: Array

    def __call__(self, vectors: Array) -> Array:
        offsets = (self.centres**2).sum(axis=1) / 2
        batches = np.split(vectors, range(_BATCH, len(vectors), _BATCH))
        return np.concatenate([(batch @ self.centres.T - offsets).argmax(axis=1) for batch in batches])


def fit_centroids(vectors: Array, levels: int, rng: np.random.Generator, steps: int = 8) -> Centroids:
    """A few steps of k-means from random rows. Levels that attract no row are dropped."""
    vectors = np.asarray(vectors, np.float32)
    sample = vectors[rng.permutation(len(vectors))[: 64 * levels + 2000]]
    length = np.linalg.norm(sample, axis=1).mean()
    nearest = np.arange(min(levels, len(sample)))
    for _ in range(steps):
        order = np.argsort(nearest, kind="stable")
        _, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
        centres = np.add.reduceat(sample[order], starts) / sizes[:, None].astype(np.float32)
        if vectors.shape[1] >= _SPHERICAL_WIDTH:
            centres *= length / np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-30)
        quantiser = Centroids(centres)
        previous, nearest = nearest, quantiser(sample)
        if np.array_equal(previous, nearest):
            break
    return quantiser


def medians_by(codes: Array, values: Array, weights: Array | None = None, count: int = 0) -> Array:
    """The weighted median of the values that have each code; of all values, for a code that has none."""
    weights = np.ones(len(values)) if weights is None else weights + 1e-9 * (weights.mean() or 1)
    order = np.lexsort((values, codes))
    sizes = np.bincount(codes, weights, count)
    middles = np.searchsorted(np.cumsum(weights[order]), np.cumsum(sizes) - sizes / 2)
    return np.where(sizes > 0, values[order][np.minimum(middles, len(values) - 1)], np.median(values))
