"""Segments that hide a column: each is a set of cells."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.borders import assign, borders_for, count_of, sizes_up_to
from infobound.compression.families.given import GivenModel
from infobound.compression.families.hiding.cells import Cells
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.partitions import Partition, Partitions, Profiler
from infobound.compression.families.runs import least_share
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import single_score
from infobound.decoders.models.tabular import Predictor
from infobound.files.folder import SavedFolder, pack_arrays

CELLS_FILE = "cells.npz"
_MENU_SIZES = (2, 3, 4, 6, 8, 16, 32, 64)


@dataclass(frozen=True)
class _Axis:
    """One side of the grid of cells: a model, and borders on its output."""

    predictor: Predictor | GivenModel
    borders: Array

    def places(self, data: Any) -> Array:
        return assign(single_score(self.predictor.predict(data)), self.borders)

    def pack(self, folder: str) -> dict[str, bytes]:
        files = self.predictor.pack() | {
            "schema.json": json.dumps(self.predictor.schema.to_dict()).encode(),
            "borders.npz": pack_arrays({"borders": self.borders}),
        }
        return {f"{folder}/{name}": content for name, content in files.items()}

    @classmethod
    def unpack(cls, saved: SavedFolder) -> Self:
        schema = Schema.from_dict(json.loads(saved.read("schema.json")))
        predictor = GivenModel.unpack(saved, schema) or Predictor.unpack(saved, schema)
        return cls(predictor, saved.arrays("borders.npz")["borders"])


def _segments_on(cells: Cells, segments: Array, part: Part) -> Array:
    return segments[cells.on(part)]


def _by_size(cells: Cells) -> Iterator[list[Array]]:
    study = cells.model.study
    largest = study.max_size or max(8 if study.terms.is_menu else 16, 2 * len(study.classes))
    sizes = sizes_up_to(largest)
    if study.terms.is_menu:
        sizes = [size for size in _MENU_SIZES if size < largest] + [largest]
    plain = borders_for(cells.model, sizes, least_share(study))
    for borders in {count_of(each): each for each in plain}.values():
        study.progress("Hiding", count_of(borders), largest)
        yield cells.shortlist(borders)


@dataclass(frozen=True)
class HiddenSegments(Partitions):
    kind = "segments"
    schema: Schema
    label: _Axis
    group: _Axis
    segments: dict[str, Array]
    """For each candidate, the segment of each cell."""
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        model = UsersModel.of(study) or TableModel.fit(study)
        cells, profiler = Cells.fit(model), Profiler(model, model)
        columns = {c.name: c for each in (cells.proxy, model) for c in each.predictor.schema.columns}
        axes = _Axis(model.predictor, cells.label_borders), _Axis(cells.proxy.predictor, cells.group_borders)
        family = cls(Schema(tuple(columns.values())), *axes, {}, {})
        ranking, twins = model.ranking(model.holdout, "segments"), Counter[int]()
        for shortlist in _by_size(cells):
            added = []
            for segments in shortlist:
                count = int(segments.max()) + 1
                twins[count] += 1
                name = counted(count, "segment") + (f" #{twins[count]}" if twins[count] > 1 else "")
                family.segments[name] = segments
                codes, ceilings = (
                    partial(_segments_on, cells, segments),
                    cells.ceilings(segments, model.calibration),
                )
                added.append(
                    ranking.add(name, Partition(profiler, codes, count, "segment", (), ceilings), count)
                )
            if any(map(ranking.suffices, added)):
                break
        return Proposal(family, ranking, model)

    def encode(self, data: Any, name: str) -> Array:
        data = self.schema.match(data)
        return self.segments[name][
            self.label.places(data) * count_of(self.group.borders) + self.group.places(data)
        ]

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        segments = pack_arrays({name: self.segments[name] for name in names})
        return {
            **super().pack(names),
            **self.label.pack("label"),
            **self.group.pack("group"),
            CELLS_FILE: segments,
        }

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        label, group = (_Axis.unpack(saved.within(folder)) for folder in ("label", "group"))
        return cls(schema, label, group, saved.arrays(CELLS_FILE), cls.saved_outcomes(saved))
