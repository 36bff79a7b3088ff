"""A codec as a candidate: its decoder, its classifier, and the neighbours that it finds."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infobound.compression.families.base import Details, Encoder, Study, counted, these
from infobound.compression.families.vectors.cells import LabelCodec
from infobound.compression.families.vectors.codec import Codec
from infobound.compression.families.vectors.rows import VectorRows
from infobound.data.checks import Array, as_frame
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.calibration import chances
from infobound.decoders.kinds.views import MOST_COLUMNS
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.quantisers import Centroids
from infobound.metrics.base import Decoding, Reading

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

    def reading(self, part: Part) -> Reading | None:
        if self.study.labels.frame.shape[1] > MOST_COLUMNS:
            return None  # Such a label is read best by its centres, as here, and this decoder has more rows.
        return Reading(as_frame(self._vectors(part), "codes"), self.study.labels)

    def predictions(self, part: Part) -> Array:
        assert isinstance(self.decoder, Linear)
        return predictions(self.decoder, self._vectors(part), self.rows.medians)

    @cached_property
    def _indexed_codes(self) -> Array:
        assert self.codec is not None
        return self.rows.index.encode(self.codec)

    @cached_by_part
    def recalls(self, part: Part) -> Array:
        assert self.codec is not None
        return self.rows.index.recalls(self.codec, self._indexed_codes, part)

    def quality(self, test: Part) -> dict[str, float]:
        figures = {} if self.rows.target.kind == "vector" else super().quality(test)
        if self.codec is None:
            return figures
        recalls = self.recalls(test)
        weights = None if test.weights is None else test.weights[: len(recalls)] + 1e-100
        return figures | {self.rows.search.figure: float(np.average(recalls, weights=weights))}

    def describe(self, test: Part) -> Details:
        codec, search = self.codec, self.rows.search
        assert codec is not None
        summary = (
            f"{counted(codec.size, 'byte')} a row: {codec.description}. The codebook takes "
            f"{codec.codebook_bytes:,} bytes besides. Recall is of the {search.k} nearest by "
            f"{search.measure} among {len(self.rows.index.rows):,} vectors, with the codes ranked by their "
            f"{'inner product with' if codec.by_product else 'distance from'} the query."
        )
        return {"summary": summary, "codebook_bytes": codec.codebook_bytes}


@dataclass(frozen=True)
class LabelCells(Packed):
    """Its decoder is the codec's table of laws."""

    codec: LabelCodec
    ranked: Array
    """The cells of the ranking rows, from models that did not see them."""
    ceilings: Array | None
    """The most probability that the baseline can give each label within each cell, if that is known."""

    @cached_by_part
    def _cells(self, part: Part) -> Array:
        return self.codec.cells(self.codec.encode(self.rows.vectors(part))) if part.is_test else self.ranked

    def decoding(self, part: Part) -> Decoding:
        laws, cells, levels = self.codec.laws, self._cells(part), self.rows.levels(part)
        known = levels < laws.shape[1]
        return Decoding(laws[cells, levels * known] * known, levels, laws, self.ceilings, cells)

    def reading(self, part: Part) -> None:
        return None

    def predictions(self, part: Part) -> Array:
        return self.codec.predictions(self._cells(part))
