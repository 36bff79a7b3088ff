"""A codec as a candidate: its decoder, its classifier, and the neighbours that it finds."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infobound.compression.families.base import Details, Encoder, Study, counted, these
from infobound.compression.families.vectors.codec import Codec
from infobound.data.checks import Array, as_frame
from infobound.data.holdout import Part, cached_by_part
from infobound.data.schema import Schema
from infobound.decoders.calibration import chances
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.quantisers import Centroids, Quantiser, medians_by
from infobound.decoders.targets import Target
from infobound.metrics.base import Decoding

RECALL = "recall@10"
_QUERIES = 5000
"""Recall is ranked, tested and reported on at most this many."""
_BATCH = 8192


def likelihoods(classifier: Linear, vectors: Array, labels: Array) -> Array:
    blocks = (slice(at, at + _BATCH) for at in range(0, len(labels), _BATCH))
    return np.concatenate([chances(classifier.predict(vectors[rows]), labels[rows]) for rows in blocks])


def predictions(classifier: Linear, vectors: Array, medians: Array) -> Array:
    """Class probabilities or, given the ``medians`` of a number's levels, the median of their law."""
    laws = classifier.predict(vectors)
    if not medians.size:
        return laws
    return medians[np.minimum((laws.cumsum(axis=1) < 0.5).sum(axis=1), len(medians) - 1)]


class VectorRows:
    """The training rows: projections and decoders are fitted on four fifths, and ranked on the rest."""

    def __init__(self, study: Study, schema: Schema, quantiser: Quantiser | None) -> None:
        self.study, self.schema = study, schema
        ranking = study.holdout.folds(5, "training rows") == 0
        self.holdout, _ = study.holdout.ranked_on_train(ranking)
        self.fitting_rows = study.holdout.train[~ranking]
        self.fitting = np.ascontiguousarray(schema.encode(study.frame)[~ranking])
        self.target = Target(study.target.kind, study.target.values[~ranking], study.holdout.streams)
        self.quantiser = quantiser or self.target.quantiser(int(np.clip(len(self.fitting) // 8, 2, 1024)))
        self.fitting_levels = self.quantiser(self.target.values)
        numeric = self.target.kind == "numeric"
        self.medians = (
            medians_by(self.fitting_levels, self.target.values, count=2) if numeric else np.empty(0)
        )
        """Of a numeric label, in each of its levels."""

    @cached_by_part
    def vectors(self, part: Part) -> Array:
        return self.schema.encode(self.study.inputs(part))

    @cached_by_part
    def levels(self, part: Part) -> Array:
        return self.quantiser(self.study.labels.on(part))

    @cached_by_part
    def neighbours(self, part: Part) -> Array:
        return nearest_rows(self.vectors(part)[:_QUERIES], self.fitting[:MAX_INDEXED])


@dataclass(frozen=True)
class Packed(Encoder):
    """Vectors after a round trip through a codec; without one, as they are."""

    rows: VectorRows
    codec: Codec | None

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.rows.study

    def lead(self, name: Hashable) -> str | None:
        return None if self.codec is None else these(self.codec.size, "byte", repr(name))

    def _restored(self, vectors: Array) -> Array:
        return vectors if self.codec is None else self.codec.decode(self.codec.encode(vectors))

    @cached_by_part
    def _vectors(self, part: Part) -> Array:
        return self._restored(self.rows.vectors(part))

    @cached_property
    def _fitting(self) -> Array:
        return self._restored(self.rows.fitting)

    @cached_property
    def decoder(self) -> Linear | CentroidDecoder:
        rows, rank = self.rows, self.rows.holdout.rank
        if isinstance(rows.quantiser, Centroids):
            decoder = CentroidDecoder.fit(self._fitting, rows.target.values, rows.quantiser)
            return decoder.tuned(self._vectors(rank), rows.levels(rank))
        labels = np.concatenate([rows.fitting_levels, rows.levels(rank)])
        weights = rows.holdout.weights_of(np.concatenate([rows.fitting_rows, rank.rows]))
        fold = np.repeat([-1, 0], [len(self._fitting), len(rank)])
        frame = as_frame(np.concatenate([self._fitting, self._vectors(rank)]), "X")
        model = cross_fit(frame, labels, max(2, int(labels.max()) + 1), fold, trees=False, weights=weights)[
            0
        ].model
        assert isinstance(model, Linear)
        return model

    @cached_by_part
    def decoding(self, part: Part) -> Decoding:
        vectors, levels = self._vectors(part), self.rows.levels(part)
        if isinstance(self.decoder, Linear):
            return Decoding(likelihoods(self.decoder, vectors, levels), levels)
        return Decoding(self.decoder.likelihood(vectors, levels), levels)

    def predictions(self, part: Part) -> Array:
        assert isinstance(self.decoder, Linear)
        return predictions(self.decoder, self._vectors(part), self.rows.medians)

    @cached_by_part
    def recalls(self, part: Part) -> Array:
        found = nearest_rows(self._vectors(part)[:_QUERIES], self._fitting[:MAX_INDEXED])
        return recall(self.rows.neighbours(part), found)

    def quality(self, test: Part) -> dict[str, float]:
        figures = {} if self.rows.target.kind == "vector" else super().quality(test)
        return figures | {RECALL: 1.0 if self.codec is None else float(self.recalls(test).mean())}

    def describe(self, test: Part) -> Details:
        assert self.codec is not None
        summary = (
            f"{counted(self.codec.size, 'byte')} a row: "
            f"{counted(self.codec.project.dimensions, 'dimension')} of "
            f"{counted(self.codec.bits, 'bit')} each. "
            f"Recall is of the 10 nearest among {min(len(self._fitting), MAX_INDEXED):,} training vectors."
        )
        return {"summary": summary}


NEIGHBOURS = 10
MAX_INDEXED = 10_000


def nearest_rows(queries: Array, indexed: Array) -> Array:
    """For each query, the rows of its nearest ``indexed`` vectors by Euclidean distance."""
    centre = indexed.mean(axis=0)
    scale = np.abs(indexed - centre).max() + 1e-30
    indexed = ((indexed - centre) / scale).astype(np.float32)
    halves, count = (indexed**2).sum(axis=1) / 2, min(NEIGHBOURS, len(indexed))
    found = np.empty((len(queries), count), np.int64)
    for at in range(0, len(queries), 512):
        distances = halves - ((queries[at : at + 512] - centre) / scale).astype(np.float32) @ indexed.T
        found[at : at + 512] = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return found


def recall(truth: Array, found: Array) -> Array:
    """For each query, the share of its true neighbours that were found."""
    return (truth[:, :, None] == found[:, None, :]).any(axis=2).mean(axis=1)
