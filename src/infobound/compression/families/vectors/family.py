"""Bytes: the fewest bytes for each embedding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.betting.games import Game, ScoreGame
from infobound.compression.families.base import Details, Family, Offer, Proposal, Study, TestRows, counted
from infobound.compression.families.reference import Reference
from infobound.compression.families.vectors.codec import MAX_WIDTH, Codec
from infobound.compression.families.vectors.neighbours import MAX_INDEXED, nearest_rows, recall
from infobound.compression.families.vectors.search import CodecSearch, sizes
from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.holdout import folds, one_per_group
from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.nearest import CentroidDecoder
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.quantisers import fit_bins, fit_centroids
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.files.folder import SavedFolder, pack_arrays

ACCURACY, RECALL = "accuracy", "recall@10"

_BATCH_CELLS = 1 << 18
_SCORED_ROWS = 5000
"""Recall is ranked, tested and reported on at most this many queries."""

Scorer = Callable[[Array, Array], tuple[Array, Array]]
"""From decoded vectors and labels: q(label | vector), and whether the likeliest label is right."""


def _linear_scorer(model: Linear) -> Scorer:
    def score(vectors: Array, labels: Array) -> tuple[Array, Array]:
        likelihoods, right = np.zeros(len(labels)), np.zeros(len(labels), bool)
        for at in range(0, len(labels), 8192):
            laws, own = model.predict(vectors[at : at + 8192]), labels[at : at + 8192]
            likelihoods[at : at + 8192] = laws[np.arange(len(own)), own % laws.shape[1]] * (
                own < laws.shape[1]
            )
            right[at : at + 8192] = laws.argmax(axis=1) == own
        return likelihoods, right

    return score


class _Workshop:
    """The study's rows in two parts: projections and decoders are fitted on one, and ranked on the other."""

    def __init__(self, study: Study, schema: Schema) -> None:
        self.study, self.schema = study, schema
        vectors = schema.encode(study.frame)
        held = folds(len(vectors), 5, study.streams("training rows"), study.groups) == 0
        ranking = one_per_group(np.flatnonzero(held), study.groups, study.streams("ranking rows"))
        self.train, self.held, y = np.ascontiguousarray(vectors[~held]), vectors[ranking], study.y[~held]
        self.y, self.quantiser = y, lambda values: values
        if study.kind == "numeric":
            self.quantiser = fit_bins(y, [int(np.clip(len(y) // 200, 2, 16))])[0]
        elif study.kind == "vector":
            self.quantiser = fit_centroids(y, int(np.clip(len(y) // 8, 2, 1024)), study.streams("centroids"))
        self.labels, self.held_labels = self.quantiser(y), self.quantiser(study.y[ranking])
        self.target = Target("class", self.held_labels, study.streams)
        self.classifiers: dict[str, Linear] = {}
        self._tested: tuple[Array, Array] | None = None

    def decoder(self, name: str, train: Array, held: Array) -> Scorer:
        if self.study.kind == "vector":
            decoder = CentroidDecoder.fit(train, self.y, self.quantiser).tuned(held, self.held_labels)  # type: ignore[arg-type]
            return lambda vectors, labels: (decoder.likelihood(vectors, labels), np.empty(0))
        labels = np.concatenate([self.labels, self.held_labels])
        fold = np.repeat([-1, 0], [len(train), len(held)])
        frame = as_frame(np.concatenate([train, held]), "X")
        model = cross_fit(frame, labels, max(2, int(labels.max()) + 1), fold, trees=False)[0].model
        assert isinstance(model, Linear)
        if self.study.kind == "class":
            self.classifiers[name] = model
        return _linear_scorer(model)

    @cached_property
    def held_neighbours(self) -> Array:
        return nearest_rows(self.held[:_SCORED_ROWS], self.train[:MAX_INDEXED])

    def tested(self, test: TestRows) -> tuple[Array, Array]:
        """The test rows' labels, and the true neighbours of those that serve as queries."""
        if self._tested is None:
            queries = self.schema.encode(test.frame.iloc[:_SCORED_ROWS])
            self._tested = self.quantiser(test.y), nearest_rows(queries, self.train[:MAX_INDEXED])
        return self._tested

    def propose(self, name: str, codec: Codec) -> Proposal:
        train, held = (codec.decode(codec.encode(part)) for part in (self.train, self.held))
        scorer, indexed = self.decoder(name, train, held), train[:MAX_INDEXED]
        likelihoods, right = scorer(held, self.held_labels)
        plan, scores = (
            plan_given(likelihoods, self.target),
            [each.name for each in self.study.requirements[1:]],
        )
        known = {ACCURACY: right}
        if RECALL in scores:
            known[RECALL] = recall(self.held_neighbours, nearest_rows(held[:_SCORED_ROWS], indexed))

        def measure(score: str, test: TestRows, codes: Array) -> Array:
            labels, neighbours = self.tested(test)
            if score == RECALL:
                return recall(neighbours, nearest_rows(codec.decode(codes[:_SCORED_ROWS]), indexed))
            return scorer(codec.decode(codes), labels)[1]

        def game(test: TestRows, codes: Array, at: int) -> Game:
            if at:
                pilot = known[scores[at - 1]]
                return ScoreGame(np.concatenate([pilot, measure(scores[at - 1], test, codes)]), len(pilot))
            labels = self.tested(test)[0]
            rows = pd.DataFrame(np.concatenate([likelihoods, scorer(codec.decode(codes), labels)[0]]))
            return plan.game(rows, np.concatenate([self.held_labels, labels]), None, len(held))

        def describe(test: TestRows, codes: Array) -> Details:
            shown = [ACCURACY] * (self.study.kind == "class") + [RECALL]
            summary = (
                f"{counted(codec.size, 'byte')} a row: {counted(codec.project.dimensions, 'dimension')} of "
                f"{counted(codec.bits, 'bit')} each. "
                f"Recall is of the 10 nearest among {len(indexed):,} training vectors."
            )
            return {"quality": {s: float(measure(s, test, codes).mean()) for s in shown}, "summary": summary}

        forecasts = [plan.forecast, *(ScoreGame.forecast(known[score]) for score in scores)]
        return Proposal(name, codec.size, forecasts, game, describe)

    def reference(self) -> tuple[float, Callable[[TestRows], dict[str, float]]]:
        if self.study.kind != "class":
            likelihoods = self.decoder("", self.train, self.held)(self.held, self.held_labels)[0]
            return plan_given(likelihoods, self.target).forecast.estimate, lambda test: {RECALL: 1.0}
        fitted = Reference.fit(self.study, trees=False)
        return fitted.estimate, lambda test: {ACCURACY: fitted.baseline(test)[ACCURACY], RECALL: 1.0}


def check_vectors(frame: pd.DataFrame) -> None:
    if frame.shape[1] > MAX_WIDTH:
        raise InputError(f"Vectors may have at most {MAX_WIDTH:,} dimensions, not {frame.shape[1]:,}.")
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "iufb":
            raise InputError(f"Compressing to bytes needs columns of numbers, and {name!r} is not one.")
    for at in range(0, len(frame), 65536):
        with np.errstate(over="ignore"):
            finite = np.isfinite(frame.iloc[at : at + 65536].to_numpy(np.float32, na_value=np.nan)).all(
                axis=1
            )
        if not finite.all():
            raise InputError(
                f"The vector at position {at + finite.argmin()} has a value that is missing or beyond 3e38."
            )


@dataclass(frozen=True)
class Bytes(Family):
    kind = "bytes"
    study_shares = (0.7, 0.7)
    max_study_rows = 40_000
    max_test_rows = 50_000
    schema: Schema
    codecs: dict[str, Codec]
    classifiers: dict[str, Linear]

    @classmethod
    def offer(cls, study: Study) -> Offer:
        schema = Schema.fit(study.frame)
        shop = _Workshop(study, schema)
        reference, baseline = shop.reference()
        labels = None if study.kind == "vector" else shop.labels
        search = CodecSearch(shop.train, labels, (shop.held, shop.held_labels), study.streams("rotations"))
        family, proposals = cls(schema, {}, shop.classifiers), []
        faithful = any(each.name == RECALL for each in study.requirements)
        ladder = sizes(min(study.max_size or 2 * MAX_WIDTH, 2 * shop.train.shape[1]))
        for done, size in enumerate(ladder):
            study.progress("Trying sizes", done, len(ladder))
            for found in search.finalists(size, faithful):
                if found.name not in family.codecs:
                    family.codecs[found.name] = found.codec
                    proposals.append(shop.propose(found.name, found.codec))
            if any(study.suffices(proposal.forecasts, reference) for proposal in proposals[-2:]):
                break
        return Offer(family, proposals, reference, len(shop.held), baseline, "bytes a row")

    def _batches(self, data: Any) -> Any:
        frame = self.schema.match(data)
        check_vectors(frame)
        step = max(1, _BATCH_CELLS // frame.shape[1])
        return (frame.iloc[at : at + step].to_numpy(np.float64) for at in range(0, max(len(frame), 1), step))

    def encode(self, data: Any, names: Sequence[str]) -> list[Array]:
        batches = [[self.codecs[name].encode(batch) for name in names] for batch in self._batches(data)]
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]

    def variables(self, name: str, codes: Array) -> pd.DataFrame:
        return as_frame(self.codecs[name].decode(codes), "codes")

    def scorer(self, name: str) -> Scorer | None:
        return _linear_scorer(self.classifiers[name]) if name in self.classifiers else None

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {f"{name}.npz": pack_arrays(self.codecs[name].to_arrays()) for name in names}
        classified = [name for name in names if name in self.classifiers]
        return files | {
            f"classifiers/{n}.npz": pack_arrays(self.classifiers[n].to_arrays()) for n in classified
        }

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        names = saved.certificate["certified"]
        codecs = {name: Codec.from_arrays(saved.arrays(f"{name}.npz")) for name in names}
        paths = {name: f"classifiers/{name}.npz" for name in names}
        return cls(
            schema,
            codecs,
            {n: Linear.from_arrays(saved.arrays(p)) for n, p in paths.items() if p in saved.names},
        )
