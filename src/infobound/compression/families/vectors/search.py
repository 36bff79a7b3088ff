"""For each size in bytes, the projection and precision that promise the most."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from infobound.compression.families.vectors.codec import BITS, Codec, Projection
from infobound.data.checks import Array
from infobound.solvers.clusters import pool

_SCREENED_ROWS = 8000
_SHRINKAGE = 0.3


def sizes(largest: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16, ... bytes, and the largest."""
    ladder = sorted(base << shift for base in (1, 3) for shift in range(15))
    return [size for size in ladder if size < largest] + [largest]


def _class_moments(vectors: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Each class's size and mean, and the covariance within classes."""
    counts = np.bincount(labels).astype(np.float64)
    means = pool(vectors.astype(np.float64), labels) / np.maximum(counts, 1)[:, None]
    residuals = vectors - means[labels].astype(vectors.dtype)
    return counts, means, (residuals.T @ residuals).astype(np.float64) / len(vectors)


def _ridged(covariance: Array, share: float) -> Array:
    return covariance + (share * float(np.trace(covariance)) / len(covariance) + 1e-200) * np.eye(
        len(covariance)
    )


@dataclass(frozen=True)
class Screened:
    name: str
    codec: Codec
    fidelity: float
    """The share of the vectors' variance that the code keeps."""
    relevance: float
    """Held-out log-likelihood of the labels under a quick Gaussian decoder; without labels, the fidelity."""


@dataclass(frozen=True)
class CodecSearch:
    """``vectors`` and ``labels`` are training rows; ``held`` are the ranking rows' vectors and labels."""

    vectors: Array
    labels: Array | None
    held: tuple[Array, Array]
    rng: np.random.Generator

    @cached_property
    def _centre(self) -> tuple[Array, Array]:
        centre = self.vectors.mean(axis=0)
        return centre, np.abs(self.vectors - centre).max(axis=0)

    @cached_property
    def _axes(self) -> dict[str, Array]:
        centred = self.vectors - self._centre[0]
        axes = {"pca": np.linalg.eigh(centred.T @ centred)[1][:, ::-1]}
        if self.labels is not None:
            # Discriminant axes: whiten within classes, then order by the spread between them.
            spread = np.maximum(centred.std(axis=0), 1e-100)
            counts, means, within = _class_moments(centred / spread, self.labels)
            strengths, turn = np.linalg.eigh(_ridged(within, _SHRINKAGE) + 1e-6 * np.eye(len(within)))
            whiten = turn / np.sqrt(strengths)
            between = np.linalg.svd(np.sqrt(counts)[:, None] * means @ whiten, full_matrices=False)[2]
            axes["label"] = (whiten @ between[: max(1, len(counts) - 1)].T) / spread[:, None]
        return axes

    def _projections(self, dimensions: int, bits: int) -> Iterator[tuple[str, Projection]]:
        unit = bool(np.allclose(np.linalg.norm(self.vectors[:1000], axis=1), 1, atol=1e-2))
        yield "first", Projection.truncation(dimensions, unit and dimensions > 1)
        for name, axes in self._axes.items():
            used = min(dimensions, axes.shape[1])
            if (
                bits == 1
            ):  # a random turn shares the variance out, and can spend more bits than there are axes
                turn = np.linalg.qr(self.rng.standard_normal((dimensions, used)))[0]
                yield name, Projection.linear(axes[:, :used] @ turn.T, *self._centre)
            elif used > dimensions / 2:
                yield name, Projection.linear(axes[:, :used], *self._centre)

    def _screen(self, name: str, project: Projection, bits: int) -> Screened:
        train, (held, held_labels) = self.vectors[:_SCREENED_ROWS], self.held
        reduced = project(train)
        codec = Codec.fit(project, bits, reduced)
        decoded = codec.decode(codec.pack(reduced))
        shift, scale = decoded.mean(axis=0), np.abs(decoded).max() + np.float32(1e-30)
        decoded = (decoded - shift) / scale
        centred = (train[:2000] - self._centre[0]) / (self._centre[1].max() + 1e-300)
        moments = decoded[:2000].T @ centred
        explained = moments * np.linalg.solve(_ridged(decoded[:2000].T @ decoded[:2000], 1e-5), moments)
        relevance = fidelity = float(explained.sum() / ((centred**2).sum() + 1e-300))
        if self.labels is not None:
            counts, means, within = _class_moments(decoded, self.labels[:_SCREENED_ROWS])
            weights = np.linalg.solve(_ridged(within, 0.02) + 1e-9 * np.eye(len(within)), means.T)
            known = np.flatnonzero((held_labels >= 0) & (held_labels < len(counts)))[:2000]
            logits = (codec.decode(codec.encode(held[known])) - shift) / scale @ weights
            logits -= np.einsum("kd,dk->k", means, weights) / 2
            fits = (log_softmax(logits * sharp + np.log(counts + 0.5), axis=1) for sharp in (0.15, 0.35, 0.8))
            relevance = max(float(fit[np.arange(len(known)), held_labels[known]].sum()) for fit in fits)
        precision = "float16" if bits == 16 else f"{bits}bit"
        return Screened(f"{name}{project.dimensions}-{precision}", codec, fidelity, relevance)

    def finalists(self, size: int, keep_faithful: bool) -> list[Screened]:
        """The most relevant code of at most ``size`` bytes, and if asked the most faithful."""
        width = self.vectors.shape[1]
        fitting = [bits for bits in BITS if bits <= 8 * size < 2 * width * bits] or [1]
        screened = [
            self._screen(name, project, bits)
            for bits in fitting
            for name, project in self._projections(min(width, 8 * size // bits), bits)
        ]
        best = [max(screened, key=lambda each: each.relevance)]
        return best + [max(screened, key=lambda each: each.fidelity)] * keep_faithful
