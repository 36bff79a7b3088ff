"""Exhaustive search in bounded memory, and the recall of another search against it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.metrics.recall import Search

_BLOCK_CELLS = 1 << 19
_QUERIES_AT_ONCE = 256
_TIE = 1e-9


def unit_rows(vectors: Array) -> Array:
    """A row of zeros stays so."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def blocks_of(rows: int, width: int) -> Iterator[slice]:
    """Slices of so many rows that a block of vectors stays in the processor's cache."""
    step = int(np.clip(_BLOCK_CELLS // width, 1, 2048))
    return (slice(at, at + step) for at in range(0, rows, step))


@exact
def _keep_best(products: Array, tolls: Array, first: int, best: Array, found: Array) -> None:
    """Merge a block's scores, products less tolls, into each query's list. Ties go to earlier rows."""
    last = best.shape[1] - 1
    for query in range(len(products)):
        least = best[query, last]
        for column in range(len(tolls)):
            score = products[query, column] - tolls[column]
            if score > least:
                place = last
                while place > 0 and best[query, place - 1] < score:
                    best[query, place], found[query, place] = best[query, place - 1], found[query, place - 1]
                    place -= 1
                best[query, place], found[query, place] = score, first + column
                least = best[query, last]


def best_matches(queries: Array, blocks: Iterable[Array], k: int, by_product: bool) -> Array:
    """For each query, the positions of the k nearest vectors, or of the k largest inner products.

    ``blocks`` hold the vectors in order. A position is −1 where there are too few finite scores.
    """
    best, found = np.full((len(queries), k), -np.inf, queries.dtype), np.full((len(queries), k), -1)
    first = 0
    for block in blocks:
        tolls = np.zeros(len(block), block.dtype) if by_product else np.einsum("ij,ij->i", block, block) / 2
        for at in range(0, len(queries), _QUERIES_AT_ONCE):
            some = slice(at, at + _QUERIES_AT_ONCE)
            _keep_best(queries[some] @ block.T, tolls, first, best[some], found[some])
        first += len(block)
    return found


@dataclass(frozen=True)
class ExactSearch:
    """The true neighbours of some queries, in double precision."""

    search: Search
    queries: Array
    indexed: Array
    """The rows that the index holds, in order."""
    fetch: Callable[[Array], Array]
    """Gives the vectors of some rows."""

    @classmethod
    def among(cls, search: Search, queries: Array, vectors: Array) -> Self:
        return cls(search, queries, np.arange(len(vectors)), vectors.__getitem__)

    @property
    def k(self) -> int:
        return min(self.search.k, len(self.indexed))

    @cached_property
    def _origin(self) -> Array:
        return self.fetch(self.indexed[:1]).astype(np.float64)

    def _prepared(self, vectors: Array) -> Array:
        vectors = vectors.astype(np.float64, copy=False)
        if self.search.metric == "euclidean":
            return vectors - self._origin  # far from zero, inner products would lose the distances
        return unit_rows(vectors) if self.search.metric == "cosine" else vectors

    def _closeness(self, found: Array) -> Array:
        """Of each query to the vectors at its positions in the index."""
        queries, closeness = self._prepared(self.queries), np.empty(found.shape)
        for some in blocks_of(len(queries), queries.shape[1] * found.shape[1]):
            vectors = self._prepared(self.fetch(self.indexed[found[some].ravel()]))
            vectors, asking = vectors.reshape(*found[some].shape, -1), queries[some, None]
            terms = -np.square(vectors - asking) if self.search.metric == "euclidean" else vectors * asking
            closeness[some] = terms.sum(axis=2)
        return np.where(found < 0, -np.inf, closeness)

    @cached_property
    def _kth_closeness(self) -> Array:
        slices = blocks_of(len(self.indexed), self.queries.shape[1])
        blocks = (self._prepared(self.fetch(self.indexed[some])) for some in slices)
        truth = best_matches(self._prepared(self.queries), blocks, self.k, self.search.metric != "euclidean")
        return self._closeness(truth).min(axis=1, keepdims=True)

    def recalls(self, found: Array) -> Array:
        """For each query, the share of its k ``found`` positions that are as close as its true k-th nearest.

        So either of two copies of a vector counts as the neighbour.
        """
        needed = self._kth_closeness - _TIE * np.abs(self._kth_closeness)
        return (self._closeness(found) >= needed).mean(axis=1)
