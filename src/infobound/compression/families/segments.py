"""Segments: clusters of the predicted law p(y|x)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.borders import assign, count_of, find_borders
from infobound.compression.families.given import GivenModel
from infobound.compression.families.hiding.segments import CELLS_FILE, HiddenSegments
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.models_sql import segments_sql
from infobound.compression.families.partitions import Partition, Partitions, Profiler
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import ScoreCalibration, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.files.sql import SqlWriter


def _segments_on(model: TableModel, borders: Array, part: Part) -> Array:
    return assign(model.output(part), borders)


@dataclass(frozen=True)
class Segments(Partitions):
    kind = "segments"
    options = ("min_share", "hide", "max_gap")
    reads_baseline = True
    has_sql = True
    schema: Schema
    predictor: Predictor | GivenModel
    borders: dict[str, Array]
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        if study.hidden is not None:
            return HiddenSegments.propose(study)
        model = UsersModel.of(study) or TableModel.fit(study)
        family, ranking = (
            cls(model.predictor.schema, model.predictor, {}, {}),
            model.ranking(model.holdout, "segments"),
        )
        by_count = {count_of(each): each for each in find_borders(model)}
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
        return assign(single_score(self.predictor.predict(data)), self.borders[name])

    def sql(self, name: str, writer: SqlWriter) -> str:
        return segments_sql(self.predictor, self.borders[name], writer)

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        return {
            **super().pack(names),
            **self.predictor.pack(),
            "segments.npz": pack_arrays({name: self.borders[name] for name in names}),
        }

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Partitions:  # type: ignore[override]
        if CELLS_FILE in saved.names:
            return HiddenSegments.unpack(saved, schema)
        predictor = GivenModel.unpack(saved, schema) or Predictor.unpack(saved, schema)
        return cls(schema, predictor, saved.arrays("segments.npz"), cls.saved_outcomes(saved))
