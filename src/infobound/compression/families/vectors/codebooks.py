"""FAISS's product and residual quantisers: each byte names one of 256 centres for what is left to encode.

The nearest centre is found in a fixed order of arithmetic, so that a saved codec gives the same codes on
every processor and with every version of FAISS, or without it.
"""

from dataclasses import dataclass

import numpy as np

from infobound.compression.families.base import counted
from infobound.compression.families.vectors.codec import Codec
from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.solvers.clusters import pool

CENTRES = 256
_LANES = 128
"""Rows that are compared with a centre side by side, which the compiler turns into vector instructions."""
_STEPS = 10
_GROWING_WIDTHS = (8, 24, 64)


@exact
def _nearest(vectors: Array, centres: Array) -> Array:
    rows, width = vectors.shape
    found, lanes = np.empty(rows, np.uint8), np.zeros((width, _LANES), np.float32)
    distances, least = np.empty(_LANES, np.float32), np.empty(_LANES, np.float32)
    nearest = np.empty(_LANES, np.int32)
    for start in range(0, rows, _LANES):
        count = min(_LANES, rows - start)
        for lane in range(count):
            for column in range(width):
                lanes[column, lane] = vectors[start + lane, column]
        least[:], nearest[:] = np.inf, 0
        for centre in range(len(centres)):
            for lane in range(_LANES):
                distances[lane] = 0
            for column in range(width):
                value = centres[centre, column]
                for lane in range(_LANES):
                    gap = lanes[column, lane] - value
                    distances[lane] += gap * gap
            for lane in range(_LANES):
                closer = distances[lane] < least[lane]
                nearest[lane] = np.int32(centre) if closer else nearest[lane]
                least[lane] = distances[lane] if closer else least[lane]
        found[start : start + count] = nearest[:count]
    return found


def nearest(vectors: Array, centres: Array) -> Array:
    return _nearest(np.ascontiguousarray(vectors, np.float32), np.ascontiguousarray(centres, np.float32))


def fit_centres(vectors: Array, rng: np.random.Generator, shrinkage: float = 0.0) -> Array:
    """k-means. Wide vectors, whose leading columns must vary most, are first clustered by those.

    Each centre is drawn toward the mean as if by ``shrinkage`` more rows, which suits vectors to come.
    """
    rows, width = vectors.shape
    centres, mean = vectors[np.resize(rng.permutation(rows), CENTRES)], vectors.mean(axis=0)
    for columns in [each for each in _GROWING_WIDTHS if 2 * each < width] + [width] * _STEPS:
        labels = nearest(vectors[:, :columns], centres[:, :columns]).astype(np.int64)
        sizes = np.bincount(labels, minlength=CENTRES)[:, None]
        means = (pool(vectors, labels, CENTRES) + shrinkage * mean) / np.maximum(sizes + shrinkage, 1)
        centres = np.where(sizes > 0, means, vectors[rng.integers(rows, size=CENTRES)])
    return centres.astype(np.float32)


@dataclass(frozen=True)
class Codebooks(Codec):
    """The first bytes each encode the whole of what is left, and each of the others one slice of it.

    With slices alone it is FAISS's IndexPQ, with one whole byte before them IndexIVFPQ, and with whole
    bytes alone IndexResidualQuantizer.
    """

    whole: Array
    """(bytes, 256, dimensions)"""
    sliced: Array
    """(bytes, 256, dimensions of a slice)"""

    @property
    def size(self) -> int:
        return len(self.whole) + len(self.sliced)

    @property
    def description(self) -> str:
        dimensions = counted(self.project.dimensions, "dimension")
        if not len(self.sliced):
            return f"a residual quantiser of {dimensions}"
        return f"{'a coarse cell, then ' * len(self.whole)}a product quantiser of {dimensions}"

    def encode(self, vectors: Array) -> Array:
        left, columns = self.project(vectors).astype(np.float32), []
        for centres in self.whole:
            columns.append(nearest(left, centres))
            left -= centres[columns[-1]]
        if len(self.sliced):
            columns += map(nearest, np.split(left, len(self.sliced), axis=1), self.sliced)
        return np.column_stack(columns)

    def _decoded(self, codes: Array) -> Array:
        shape = len(codes), self.project.dimensions
        if len(self.sliced):
            entries = codes[:, len(self.whole) :] + CENTRES * np.arange(len(self.sliced))
            vectors = self.sliced.reshape(-1, self.sliced.shape[2]).take(entries, axis=0).reshape(shape)
        else:
            vectors = np.zeros(shape, np.float32)
        for at, centres in enumerate(self.whole):
            vectors += centres[codes[:, at]]
        return vectors
