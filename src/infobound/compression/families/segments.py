"""Segments: clusters of the predicted law p(y|x)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.given import GivenModel
from infobound.compression.families.model import TableModel, UsersModel, joint_counts
from infobound.compression.families.partitions import Partition, Partitions, Profiler
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import ScoreCalibration, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.decoders.quantisers import fit_bins
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.solvers.clusters import laws, log, pool
from infobound.solvers.partitions import binary_partitions, hard_partitions, nearest, ordered_partitions

_CLUSTERED_ROWS = 20_000
_BLUNTED_ROWS = 2000


def _sizes(largest: int) -> list[int]:
    sizes = [min(2, largest)]
    while sizes[-1] < largest:
        sizes.append(min(largest, sizes[-1] + max(1, sizes[-1] // 6)))
    return sizes


def _assign(scores: Array, borders: Array) -> Array:
    """``borders`` are cuts on a single score, or the log of each segment's law."""
    if len(scores) == 0:
        return np.empty(0, np.int64)
    return np.searchsorted(borders, scores) if scores.ndim == 1 else nearest(scores, borders)


def _segments_on(model: TableModel, borders: Array, part: Part) -> Array:
    return _assign(model.output(part), borders)


def _cuts(scores: Array, labels: Array) -> Array:
    order = np.argsort(scores, kind="stable")
    scores, changes = scores[order], np.flatnonzero(np.diff(labels[order]))
    return (scores[changes] + scores[changes + 1]) / 2


def _borders(model: TableModel) -> list[Array]:
    scores, study = model.out_of_fold, model.study
    demanding = any(each.binding for each in study.terms.requirements)
    ample = 256 if model.target.kind == "numeric" and demanding else 24
    sizes = _sizes(
        study.max_size or max(ample, 2 * len(study.classes), min(128, 5 * len(study.classes)) * demanding)
    )
    if model.target.kind == "numeric":
        fine = fit_bins(scores, [int(np.clip(len(scores) // 20, 8, 256))])[0](scores)
        levels = model.target.quantiser(int(np.clip(len(scores) // 200, 4, 64)))(model.target.values)
        runs = ordered_partitions(joint_counts(fine, levels, model.target.weights), sizes[-1])
        return [_cuts(scores, runs[min(size, len(runs)) - 1][fine]) for size in sizes]
    scores = scores[:_CLUSTERED_ROWS]
    weights = model.target.tally.mass[:_CLUSTERED_ROWS, None] + 1e-12
    if scores.ndim == 1:
        runs = binary_partitions(model.calibration.laws(scores) * weights, sizes[-1])
        return [_cuts(scores, runs[min(size, len(runs)) - 1]) for size in sizes]
    # A few rows show few doubtful cases. Faint, blunted copies of them give such cases segments of their own.
    blunted = laws(np.sqrt(scores[:_BLUNTED_ROWS])) * weights[:_BLUNTED_ROWS] / 10
    joint = np.concatenate([scores * weights, blunted])
    tables = (
        pool(joint, labels) for labels in hard_partitions(joint, sizes, study.holdout.streams("segments"))
    )
    return [log(laws(table[np.argsort(-table.sum(axis=1), kind="stable")])) for table in tables]


@dataclass(frozen=True)
class Segments(Partitions):
    kind = "segments"
    reads_baseline = True
    schema: Schema
    predictor: Predictor | GivenModel
    borders: dict[str, Array]
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        model = UsersModel.of(study) or TableModel.fit(study)
        family, ranking = (
            cls(model.predictor.schema, model.predictor, {}, {}),
            model.ranking(model.holdout, "segments"),
        )
        by_count = {len(each) + (each.ndim == 1): each for each in _borders(model)}
        profiler, enough = Profiler(model, model), math.inf
        for count, borders in sorted(by_count.items()):
            if count > 2 * enough:  # a few beyond the first that is sure to pass show where the front goes
                break
            name = counted(count, "segment")
            family.borders[name] = borders
            calibration = model.calibration
            ceilings = calibration.ceilings(borders) if isinstance(calibration, ScoreCalibration) else None
            partition = Partition(
                profiler, partial(_segments_on, model, borders), count, "segment", (), ceilings
            )
            if ranking.suffices(ranking.add(name, partition, count)):
                enough = min(enough, count)
        return Proposal(family, ranking, model)

    def encode(self, data: Any, name: str) -> Array:
        return _assign(single_score(self.predictor.predict(data)), self.borders[name])

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        return {
            **super().pack(names),
            **self.predictor.pack(),
            "segments.npz": pack_arrays({name: self.borders[name] for name in names}),
        }

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        predictor = GivenModel.unpack(saved, schema) or Predictor.unpack(saved, schema)
        return cls(schema, predictor, saved.arrays("segments.npz"), cls.saved_outcomes(saved))
