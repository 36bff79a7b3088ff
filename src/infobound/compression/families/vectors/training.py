"""The codecs that are worth a try at each size, and how each is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infobound.compression.families.vectors.codebooks import CENTRES, Codebooks, fit_centres, nearest
from infobound.compression.families.vectors.codec import Codec, Projection
from infobound.compression.families.vectors.scalar import BITS, ScalarCodec
from infobound.data.checks import Array
from infobound.data.streams import Streams
from infobound.metrics.neighbours import unit_rows
from infobound.solvers.clusters import pool

_RESIDUAL_BYTES = 4
"""With more, a residual quantiser learns a small index by heart, and FAISS searches it slowly."""
_RESIDUAL_WIDTH = 512
_SHRINKAGE = 0.3


class CodecDesign(NamedTuple):
    kind: str
    axes: str
    """Onto which the vector is projected: "first" (none), "pca" or "label"."""
    dimensions: int
    whole: int = 0
    sliced: int = 0
    bits: int = 0

    @property
    def name(self) -> str:
        endings = {
            "scalar": "float16" if self.bits == 16 else f"{self.bits}bit",
            "residual": f"rq{self.whole}",
            "product": f"{'ivf' * self.whole}pq{self.sliced}",
        }
        return f"{self.axes}{self.dimensions}-{endings[self.kind]}"


def class_moments(vectors: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Each class's size and mean, and the covariance within classes."""
    counts = np.bincount(labels).astype(np.float64)
    means = pool(vectors.astype(np.float64), labels) / np.maximum(counts, 1)[:, None]
    residuals = vectors - means[labels].astype(vectors.dtype)
    return counts, means, (residuals.T @ residuals).astype(np.float64) / len(vectors)


def ridged(covariance: Array, share: float) -> Array:
    ridge = share * float(np.trace(covariance)) / len(covariance) + 1e-200
    return covariance + ridge * np.eye(len(covariance))


def _principal(vectors: Array) -> tuple[Array, Array]:
    """The mean squares along the principal axes, largest first, and those axes."""
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64) / len(vectors))
    return np.maximum(squares[::-1], 1e-12 * squares[-1] + 1e-300), axes[:, ::-1]


def _dimensions_worth_bits(variances: Array, bits: int) -> int:
    """How many of these falling variances a Gaussian source would spend any of its bits on."""
    logs = np.log2(variances)
    spent = (np.cumsum(logs) - np.arange(1, len(logs) + 1) * logs) / 2
    return int(np.searchsorted(spent, bits))


def _balanced(variances: Array, slices: int) -> Array:
    """An order of these falling variances in which all slices have nearly the same product.

    That is the best rotation for a product quantiser of Gaussian data (OPQ's parametric solution).
    """
    totals, dealt = np.zeros(slices), []
    for row in np.arange(len(variances)).reshape(-1, slices):
        dealt.append(row[np.argsort(np.argsort(totals, kind="stable"))])
        totals += np.log(variances[dealt[-1]])
    return np.column_stack(dealt).ravel()


@dataclass(frozen=True)
class Axes:
    """The directions onto which training vectors are projected."""

    vectors: Array
    labels: Array | None
    """Classes or levels, if the codes should keep them."""
    metric: str

    @cached_property
    def _inputs(self) -> Array:
        return unit_rows(self.vectors) if self.metric == "cosine" else self.vectors

    @cached_property
    def rankings(self) -> tuple[bool, ...]:
        """The values of `Codec.by_product` that suit the metric. For unit vectors both do."""
        lengths = np.linalg.norm(self._inputs[:1000], axis=1)
        if np.allclose(lengths[lengths > 0], 1, atol=1e-2):
            return False, True
        return (self.metric == "inner-product",)

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        """A centre, and the vectors less that. Moving a query would change its largest inner products."""
        centre = self._inputs.mean(axis=0) * (True not in self.rankings)
        return centre, self._inputs - centre

    @cached_property
    def _reach(self) -> Array:
        return np.abs(self._centred[1]).max(axis=0)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Principal axes. They also bring huge or tiny values into the range of single precision."""
        variances, axes = _principal(self._centred[1])
        largest = float(self._reach.max()) or 1.0
        return variances, axes / (1.0 if 1e-6 < largest < 1e6 else largest)

    @cached_property
    def _discriminant(self) -> Array:
        """Whiten within classes, then order by the spread between them."""
        assert self.labels is not None
        centred = self._inputs - self._inputs.mean(axis=0)
        spread = np.where(self._reach > 1e-100, centred.std(axis=0), 0)
        spread = np.where(spread > 1e-9 * self._reach, spread, np.inf)
        counts, means, within = class_moments(centred / spread, self.labels)
        strengths, turn = np.linalg.eigh(ridged(within, _SHRINKAGE) + 1e-6 * np.eye(len(within)))
        whiten = turn / np.sqrt(strengths)
        between = np.linalg.svd(np.sqrt(counts)[:, None] * means @ whiten, full_matrices=False)[2]
        return (whiten @ between[: max(1, len(counts) - 1)].T) / spread[:, None]

    def matrix(self, name: str, dimensions: int) -> Array:
        """The leading axes, and columns of zeros where there are too few."""
        axes = (self._discriminant if name == "label" else self.spectrum[1])[:, :dimensions]
        return np.pad(axes, ((0, 0), (0, dimensions - axes.shape[1])))

    def projection(self, name: str, matrix: Array) -> Projection:
        # Distance weighs all columns alike, and a label may depend on one that is far smaller than the rest.
        reach = self._reach if name == "label" else np.full(len(matrix), self._reach.max())
        return Projection.linear(matrix, self._centred[0], reach, self.metric == "cosine")

    def reduced(self, matrix: Array, rows: int) -> Array:
        return (self._centred[1][:rows] @ matrix).astype(np.float32)

    def _scalar_designs(self, size: int, every_precision: bool) -> Iterator[CodecDesign]:
        width = self.vectors.shape[1]
        for bits in BITS:
            dimensions = min(width, 8 * size // bits)
            if dimensions and (every_precision or bits == BITS[0] or 2 * dimensions > width):
                yield CodecDesign("scalar", "pca", dimensions, bits=bits)
            if dimensions == width:
                yield CodecDesign("scalar", "first", width, bits=bits)
            if dimensions and self.labels is not None:
                yield CodecDesign("scalar", "label", min(dimensions, self._discriminant.shape[1]), bits=bits)

    def _product_designs(self, size: int) -> Iterator[CodecDesign]:
        worthwhile = _dimensions_worth_bits(self.spectrum[0], 8 * size)
        for whole, share in ((0, 1.0), (1, 1.0), (1, 0.7)):
            if slices := size - whole:
                each = int(np.ceil(share * worthwhile / slices))
                yield CodecDesign("product", "pca", each * slices, whole, slices)
        if self.labels is not None:
            slices = min(size, most := self._discriminant.shape[1])
            yield CodecDesign("product", "label", slices * min(-(-most // slices), 16), 0, slices)

    def designs(self, size: int, only: str | None) -> list[CodecDesign]:
        """Of at most so many bytes. ``only`` names one kind."""
        width = self.vectors.shape[1]
        found = list(self._scalar_designs(size, every_precision=only == "scalar"))
        found += self._product_designs(size) if size <= width else ()
        if size <= _RESIDUAL_BYTES:
            found.append(CodecDesign("residual", "pca", min(width, _RESIDUAL_WIDTH), size))
        return [design for design in dict.fromkeys(found) if only in (None, design.kind)]


@dataclass(frozen=True)
class Trainer:
    """Fits codecs to the first ``rows`` training vectors."""

    axes: Axes
    rows: int
    streams: Streams

    @cached_property
    def _stages(self) -> list[Array]:
        """The whole bytes' centres that have been fitted so far, on the principal axes."""
        return []

    def _whole(self, count: int, dimensions: int) -> Array:
        """Every codec shares these centres, each cut to its own dimensions."""
        width = min(self.axes.vectors.shape[1], _RESIDUAL_WIDTH)
        while len(self._stages) < count:
            left = _residuals(self.axes.reduced(self.axes.matrix("pca", width), self.rows), self._stages)
            turn = _principal(left - left.mean(axis=0))[1].astype(np.float32)
            rng = self.streams(f"whole byte {len(self._stages)}")
            self._stages.append(fit_centres(left @ turn, rng, shrinkage=1.0) @ turn.T)
        centres = np.array(self._stages[:count], np.float32).reshape(count, CENTRES, width)[..., :dimensions]
        return np.pad(centres, ((0, 0), (0, 0), (0, dimensions - centres.shape[2])))

    def fit(self, design: CodecDesign) -> Codec:
        axes, vectors = self.axes, self.axes.vectors[: self.rows]
        if design.axes == "first":
            identity = Projection.identity(design.dimensions, axes.metric == "cosine")
            return ScalarCodec.fit(identity, design.bits, vectors)
        matrix = axes.matrix(design.axes, design.dimensions)
        if design.kind == "scalar":
            return ScalarCodec.fit(axes.projection(design.axes, matrix), design.bits, vectors)
        whole, sliced = self._whole(design.whole, design.dimensions), np.empty((0, CENTRES, 0), np.float32)
        if design.sliced:
            left = _residuals(axes.reduced(matrix, self.rows), list(whole))
            variances, turn = _principal(left - left.mean(axis=0))
            turn, rng = turn[:, _balanced(variances, design.sliced)], self.streams(design.name)
            slices = np.split(left @ turn.astype(np.float32), design.sliced, axis=1)
            sliced = np.array([fit_centres(np.ascontiguousarray(each), rng) for each in slices])
            matrix, whole = matrix @ turn, (whole @ turn).astype(np.float32)
        return Codebooks(axes.projection(design.axes, matrix), False, whole, sliced)


def _residuals(vectors: Array, stages: list[Array]) -> Array:
    for centres in stages:
        vectors = vectors - centres[nearest(vectors, centres)]
    return vectors
