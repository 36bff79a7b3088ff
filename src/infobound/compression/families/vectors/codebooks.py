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
_GROUP = 4
"""Columns that are added to a distance in one pass over those rows. Most slices need one pass or two."""
_STEPS = 10
_GROWING_WIDTHS = (8, 24, 64)


@exact
def _four(centres: Array, centre: int, group: int) -> tuple[np.float32, ...]:
    """As a tuple, a group's values stay in registers."""
    values = centres[centre, group]
    return values[0], values[1], values[2], values[3]


@exact
def _with_group(
    total: np.float32, lanes: Array, group: int, lane: int, values: tuple[np.float32, ...]
) -> np.float32:
    """A squared distance so far, with a group's columns added one by one."""
    for column in range(_GROUP):
        gap = lanes[group, column * _LANES + lane] - values[column]
        total += gap * gap
    return total


@exact
def _nearest(vectors: Array, centres: Array) -> Array:
    """``centres`` is (centres, groups, columns of a group), filled up with zeros."""
    (rows, width), groups = vectors.shape, centres.shape[1]
    found, lanes = np.empty(rows, np.uint8), np.zeros((groups, _GROUP * _LANES), np.float32)
    distances, least = np.zeros(_LANES, np.float32), np.empty(_LANES, np.float32)
    nearest = np.empty(_LANES, np.int32)
    for start in range(0, rows, _LANES):
        count = min(_LANES, rows - start)
        for lane in range(count):
            for column in range(width):
                lanes[column // _GROUP, column % _GROUP * _LANES + lane] = vectors[start + lane, column]
        least[:], nearest[:] = np.inf, 0
        for centre in range(len(centres)):
            for group in range(groups):
                values = _four(centres, centre, group)
                if group < groups - 1:
                    for lane in range(_LANES):
                        distances[lane] = _with_group(distances[lane], lanes, group, lane, values)
                    continue
                for lane in range(_LANES):
                    distance = _with_group(distances[lane], lanes, group, lane, values)
                    closer = distance < least[lane]
                    nearest[lane] = np.int32(centre) if closer else nearest[lane]
                    least[lane] = distance if closer else least[lane]
                    distances[lane] = 0
        found[start : start + count] = nearest[:count]
    return found


def nearest(vectors: Array, centres: Array) -> Array:
    count, width = centres.shape
    grouped = np.zeros((count, width + -width % _GROUP), np.float32)
    grouped[:, :width] = centres
    return _nearest(np.ascontiguousarray(vectors, np.float32), grouped.reshape(count, -1, _GROUP))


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
