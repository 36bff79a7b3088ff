"""Check texts, split them so that no held-out text is ever trained on, and score vectors on those texts."""

import json
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from infobound.data.checks import Array, as_array, as_frame, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, group_codes, sampling_weights
from infobound.data.streams import Seed
from infobound.decoders.kinds.views import MOST_COLUMNS
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.quantisers import Centroids, fit_centroids
from infobound.decoders.targets import Labels
from infobound.files.names import fold
from infobound.files.texts import TRIPLE_COLUMNS
from infobound.metrics.neighbours import unit_rows
from infobound.neural.text.heads import LEAST_BATCH, normalised_hsic

LEAST_TEXTS = 50
MOST_TEXTS = 500_000
MOST_LEVELS = 4096
MARKED = 64
"""So many training texts are remembered by their hashes, so that a check can refuse them."""

# Each held-out part's share of the texts, and the count past which more would add little.
_CALIBRATION, _HELD_OUT = (0.1, 2_000), (0.4, 40_000)
_ROWS_PER_LEVEL = 3
_HSIC_ROWS = 1000


def as_texts(value: Any, name: str, columns: int = 1) -> Array:
    """A (rows, columns) array of strings. A missing text becomes an empty one."""
    if isinstance(value, list | tuple) and columns == 1:
        value = pd.Series(value, dtype=object)  # NumPy would pad every text to the longest.
    array = as_array(value, name).astype(object)
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[1:] != (columns,):
        raise InputError(f"{name} must hold {columns} text(s) a row, but its shape is {array.shape}.")
    array[pd.isna(array)] = ""
    for (row, _), text in np.ndenumerate(array):
        if not isinstance(text, str):
            raise InputError(f"{name} must hold text, but row {row} holds a {type(text).__name__}.")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(f"Row {row} of {name} is not valid Unicode: check its encoding.") from None
    return array


def _filled(texts: Array, name: str) -> Array:
    """Which rows have no blank text."""
    if texts.size > MOST_TEXTS:
        raise InputError(
            f"{name} holds {texts.size:,} texts, and the limit is {MOST_TEXTS:,}: take a sample."
        )
    return np.array([all(text.strip() for text in row) for row in texts], bool)


@dataclass(frozen=True)
class GivenTexts:
    """Checked texts and triples, without the empty ones."""

    texts: Array
    groups: Array | None
    triples: Array
    empty_texts: int
    empty_triples: int
    weights: Array | None

    @classmethod
    def of(cls, texts: Any, triples: Any = None, groups: Any = None, weights: Any = None) -> Self:
        same_rows(texts=texts, groups=groups, weights=weights)
        given, codes = as_texts(texts, "texts"), group_codes(groups)
        if set(TRIPLE_COLUMNS) <= set(getattr(triples, "columns", ())):
            triples = triples[list(TRIPLE_COLUMNS)]
        rows = np.empty((0, 3), object) if triples is None else as_texts(triples, "triples", 3)
        kept, whole = _filled(given, "texts"), _filled(rows, "triples")
        if kept.sum() < LEAST_TEXTS:
            raise InputError(f"At least {LEAST_TEXTS} texts are needed, but {kept.sum()} are not empty.")
        if triples is not None and whole.sum() < LEAST_BATCH:
            raise InputError(
                f"At least {LEAST_BATCH} triples with no empty text are needed, not {whole.sum()}."
            )
        weighing = sampling_weights(weights)
        codes = None if codes is None else codes[kept]
        return cls(
            given[kept, 0],
            codes,
            rows[whole],
            int((~kept).sum()),
            int((~whole).sum()),
            None if weighing is None else weighing[kept],
        )


@dataclass(frozen=True)
class Corpus:
    """Distinct texts in three parts, each an array of positions in ``texts``."""

    texts: Array
    training: Array
    """Trains the students, and fits the teacher's quantiser and the decoders."""
    calibration: Array
    """Sets each decoder's sharpness and measures each student's HSIC."""
    held_out: Array
    """These rank and test the students."""
    triples: Array
    """(rows, 3) texts for stage 2. None of them is a calibration or held-out text."""
    test_rows: int
    in_triples: int = 0
    """Texts that went to training unsplit, because they or their groups occur in a triple."""


def first_readings(keys: Sequence[Hashable]) -> Array:
    """The position of each distinct key's first appearance."""
    return np.flatnonzero(~pd.Series(keys, dtype=object).duplicated().to_numpy())


def marks_of(texts: Array) -> list[int]:
    """32 bits for each text, whatever its case and spacing."""
    return [zlib.crc32(fold(text).encode()) for text in texts]


def split_corpus(inputs: GivenTexts, rng: Seed) -> tuple[Corpus, Holdout]:
    """Texts in the triples are set aside for training before the split, so training cannot depend on it.

    Repeats are judged on the whole text. Judged on a student's tokens, the texts that it cannot tell apart
    would be dropped, and they are the ones on which it loses information.
    """
    keys = [fold(text) for text in inputs.texts]
    trained_on = {fold(text) for text in inputs.triples.ravel()}
    units = np.arange(len(keys)) if inputs.groups is None else inputs.groups
    bound = np.isin(units, units[[key in trained_on for key in keys]])
    distinct = first_readings(keys)
    units, bound = units[distinct], bound[distinct]
    found = np.unique(units[~bound])
    if len(found) < LEAST_TEXTS:
        what = "distinct texts" if inputs.groups is None else "groups"
        where = " that occur in no triple" if bound.any() else ""
        raise InputError(f"At least {LEAST_TEXTS} {what}{where} are needed, but there are {len(found)}.")
    calibrating, held = (min(share, most / len(found)) for share, most in (_CALIBRATION, _HELD_OUT))
    content = json.dumps([inputs.texts.tolist(), inputs.triples.tolist()])
    holdout = Holdout.of(
        len(distinct),
        rng,
        content,
        groups=None if inputs.groups is None else units,
        weights=None if inputs.weights is None else inputs.weights[distinct],
    )
    holdout = holdout.split(1 - held, always_train=np.flatnonzero(bound)).ranked_on_held(0.5)
    train = holdout.train
    aside = (holdout.folds(round((1 - held) / calibrating), "calibration") == 0) & ~bound[train]
    parts = train[~aside], train[aside], holdout.held
    return Corpus(
        inputs.texts[distinct], *parts, inputs.triples, holdout.test_rows, int(bound.sum())
    ), holdout


def _rounded(codes: Array) -> Array:
    """A text's vector varies in its last digits with its batch, so no decoder may read those."""
    return codes.astype(np.float16)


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
        directions = unit_rows(vectors)
        teacher = unit_rows(directions - directions[corpus.training].mean(axis=0))
        levels = min(min(corpus.test_rows, len(corpus.training)) // _ROWS_PER_LEVEL, most_levels)
        centroids = fit_centroids(teacher[corpus.training], max(2, levels), rng)
        return cls(corpus, teacher, centroids, centroids(teacher))

    def likelihoods(self, codes: Array) -> Array:
        """q(level | code) on the held-out texts, from a decoder that has seen none of them."""
        codes = _rounded(codes).astype(np.float32)
        training, calibration, held_out = self.corpus.training, self.corpus.calibration, self.corpus.held_out
        decoder = CentroidDecoder.fit(codes[training], self.teacher[training], self.centroids)
        decoder = decoder.tuned(codes[calibration], self.labels[calibration])
        return decoder.likelihood(codes[held_out], self.labels[held_out])

    def narrow(self, codes: Array) -> Array | None:
        """The held-out texts' codes, unless they are too wide for any other decoder to read better."""
        return _rounded(codes[self.corpus.held_out]) if codes.shape[1] <= MOST_COLUMNS else None

    @cached_property
    def vector_labels(self) -> Labels:
        """The teacher's vectors themselves, as the ranking texts show them."""
        ranking = self.corpus.held_out[: len(self.corpus.held_out) - self.corpus.test_rows]
        return Labels(as_frame(self.teacher, "the teacher's vectors"), ranking, "numeric")

    def hsic(self, inputs: Array, codes: Array) -> float:
        rows = self.corpus.calibration[:_HSIC_ROWS]
        return max(0.0, float(normalised_hsic(torch.from_numpy(inputs[rows]), torch.from_numpy(codes[rows]))))
