"""How much of the teacher a student's vectors keep, and how much of their input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from infobound.data.checks import Array
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.quantisers import Centroids, fit_centroids
from infobound.neural.text.corpus import Corpus
from infobound.neural.text.loss import normalised_hsic

_ROWS_PER_LEVEL = 3
_HSIC_ROWS = 1000


def unit_length(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class TeacherLevels:
    """The teacher's vectors and their levels. Nothing here is fitted on a held-out text."""

    corpus: Corpus
    teacher: Array
    """Centred unit vectors: the raw ones of some models are all nearly parallel."""
    centroids: Centroids
    labels: Array

    @classmethod
    def fit(cls, corpus: Corpus, vectors: Array, most_levels: int, rng: np.random.Generator) -> Self:
        directions = unit_length(vectors)
        teacher = unit_length(directions - directions[corpus.training].mean(axis=0))
        levels = min(min(corpus.test_rows, len(corpus.training)) // _ROWS_PER_LEVEL, most_levels)
        centroids = fit_centroids(teacher[corpus.training], max(2, levels), rng)
        return cls(corpus, teacher, centroids, centroids(teacher))

    def likelihoods(self, codes: Array) -> Array:
        """q(level | code) on the held-out texts, from a decoder that has seen none of them."""
        # A text's vector varies in its last digits with its batch, so the decoder must not read those.
        codes = codes.astype(np.float16).astype(np.float32)
        training, calibration, held_out = self.corpus.training, self.corpus.calibration, self.corpus.held_out
        decoder = CentroidDecoder.fit(codes[training], self.teacher[training], self.centroids)
        decoder = decoder.tuned(codes[calibration], self.labels[calibration])
        return decoder.likelihood(codes[held_out], self.labels[held_out])

    def hsic(self, inputs: Array, codes: Array) -> float:
        rows = self.corpus.calibration[:_HSIC_ROWS]
        return max(0.0, float(normalised_hsic(torch.from_numpy(inputs[rows]), torch.from_numpy(codes[rows]))))
