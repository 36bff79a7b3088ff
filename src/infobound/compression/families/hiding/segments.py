"""Segments that hide a column: each is a set of cells."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.borders import assign, borders_for, count_of, sizes_up_to
from infobound.compression.families.given import GivenModel
from infobound.compression.families.hiding.cells import HidingCells, fit_proxy, numbered
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.models_sql import segments_sql
from infobound.compression.families.partitions import Partition, Partitions, Profiler
from infobound.compression.families.runs import least_share
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import ScoreCalibration, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.files.sql import SqlWriter
from infobound.solvers.clusters import one_hot, pool, renumber

CELLS_FILE = "cells.npz"
_MENU_SIZES = (2, 3, 4, 6, 8, 16, 32, 64)
_MANY_ALIKE = 10


@dataclass(frozen=True)
class _Axis:
    """One side of the grid of cells: a model, and borders on its output."""

    predictor: Predictor | GivenModel
    borders: Array

    @property
    def count(self) -> int:
        return count_of(self.borders)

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


def _steady(model: TableModel) -> TableModel:
    """With the final model's score for the ranking rows that share theirs with many others.

    Out of fold, alike rows get slightly different scores. The search would part them, as no new rows are.
    """
    final = single_score(model.predictor.predict(model.study.training))
    final = final[pd.Index(model.study.holdout.train).get_indexer(model.scored_rows)]
    _, alike, counts = np.unique(final, axis=0, return_inverse=True, return_counts=True)
    scored, common = model.scored.copy(), counts[alike.ravel()] >= _MANY_ALIKE
    scored[common] = final[common]
    return replace(model, scored=scored)


def _grid(model: TableModel, proxy: TableModel) -> tuple[_Axis, _Axis, HidingCells]:
    """Rows share a cell if both models say about the same of them."""
    study, fineness = model.study, float(np.clip(np.sqrt(len(model.holdout.rank) / 16_000), 0.25, 1))
    height = max(round(48 * fineness), 2 * len(study.classes), study.max_size or 0)
    width = round(8 * fineness) + len(proxy.study.labels.examples)
    label, group = (
        _Axis(m.predictor, borders_for(m, [size])[0]) for m, size in [(model, height), (proxy, width)]
    )

    def locate(part: Part) -> Array:
        rows = assign(model.output(part), label.borders)
        return rows * group.count + assign(proxy.output(part), group.borders)

    return label, group, HidingCells(model, proxy, locate, (label.count, group.count))


def _starts(cells: HidingCells) -> list[Array]:
    """Plain segments of rising sizes, as partitions of the cells."""
    model, study, (height, width) = cells.model, cells.model.study, cells.shape
    largest = study.max_size or max(8 if study.terms.is_menu else 16, 2 * len(study.classes))
    sizes = sizes_up_to(largest)
    if study.terms.is_menu:
        sizes = [size for size in _MENU_SIZES if size < largest] + [largest]
    starts = {}
    for borders in borders_for(model, sizes, least_share(study)):
        plain = one_hot(assign(model.out_of_fold, borders), count_of(borders))
        start = renumber(pool(plain, cells.on(model.holdout.rank) // width, height).argmax(axis=1))
        starts[start.max()] = np.repeat(start, width)
    return list(starts.values())


def _ceilings(model: TableModel, label: _Axis, segments: Array) -> Array | None:
    """The most probability that the model can give each label within each segment, if that is known."""
    if not isinstance(model.calibration, ScoreCalibration):
        return None
    of_cells = np.repeat(model.calibration.ceilings(label.borders), len(segments) // label.count, axis=0)
    most = np.zeros((segments.max() + 1, of_cells.shape[1]))
    np.maximum.at(most, segments, of_cells)
    return most


@dataclass(frozen=True)
class HiddenSegments(Partitions):
    kind = "segments"
    has_sql = True
    schema: Schema
    label: _Axis
    group: _Axis
    segments: dict[str, Array]
    """For each candidate, the segment of each cell."""
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        model = UsersModel.of(study) or TableModel.fit(study)
        label, group, cells = _grid(_steady(model), _steady(fit_proxy(model)))
        columns = {c.name: c for axis in (group, label) for c in axis.predictor.schema.columns}
        family = cls(Schema(tuple(columns.values())), label, group, {}, {})
        ranking, profiler = model.ranking(model.holdout, "segments"), Profiler(model, model)
        starts = _starts(cells)
        for done, start in enumerate(starts):
            study.progress("Hiding", done, len(starts))
            count, added = int(start.max()) + 1, []
            for place, segments in enumerate(cells.shortlist(cells.path(start))):
                name = numbered(counted(count, "segment"), place)
                family.segments[name], ceilings = segments, _ceilings(model, label, segments)
                partition = Partition(
                    profiler, partial(cells.joined, segments), count, "segment", (), ceilings
                )
                added.append(ranking.add(name, partition, count))
            if any(map(ranking.suffices, added)):
                break
        return Proposal(family, ranking, model)

    def encode(self, data: Any, name: str) -> Array:
        data = self.schema.match(data)
        return self.segments[name][self.label.places(data) * self.group.count + self.group.places(data)]

    def sql(self, name: str, writer: SqlWriter) -> str:
        places = [segments_sql(axis.predictor, axis.borders, writer) for axis in (self.label, self.group)]

        def segment(names: Sequence[str]) -> str:
            cell, segments = f"{names[0]} * {self.group.count} + {names[1]}", self.segments[name]
            members = (np.flatnonzero(segments == code).tolist() for code in range(segments.max() + 1))
            cases = (
                f"  WHEN {cell} IN ({', '.join(map(str, cells))}) THEN {code}\n"
                for code, cells in enumerate(members)
            )
            return f"CASE\n{''.join(cases)}END"

        return writer.let(places, segment)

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
