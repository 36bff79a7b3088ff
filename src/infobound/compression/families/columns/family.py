"""Columns: the fewest, or the cheapest, of the raw columns."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import (
    Details,
    Encoder,
    Family,
    Proposal,
    Study,
    counted,
    these,
)
from infobound.compression.families.columns.search import ColumnSearch, Subset
from infobound.compression.families.model import TableModel, UsersModel
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import Calibration, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.decoders.quantisers import Quantiser
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Candidate, Decoding
from infobound.selection.costs import checked_costs
from infobound.selection.procedures import pareto_front

_MAX_FINALISTS = 12
_CALIBRATION = "calibration.npz"


def _costs(study: Study) -> Array:
    if study.options["cost"] is None:
        return np.ones(study.frame.shape[1])
    costs = np.array(
        checked_costs({str(k): v for k, v in study.options["cost"].items()}, list(study.frame.columns))
    )
    if (costs < 0).any():
        raise InputError(f"The cost of column {study.frame.columns[costs.argmin()]!r} is negative.")
    return costs


def _finalists(model: TableModel, costs: Array) -> list[Subset]:
    study = model.study
    search, largest = ColumnSearch(model), study.max_size or len(costs)
    # With unequal costs a second path ignores them: one dear column can beat several cheap ones.
    for prices in [costs + 1e-6 * costs.max() + 1e-300, np.ones(len(costs))][: 1 + (np.ptp(costs) > 0)]:
        best, idle = 0.0, 0
        for subset in search.path(prices):
            study.progress("Searching columns", len(subset), len(costs))
            value = search.value(subset)
            best, idle = max(best, value), 0 if value > 1.005 * best else idle + 1
            if idle == 3 or len(subset) >= largest:
                break
    tried = [subset for subset in search.judged if len(subset) <= largest]
    values = np.array([[search.value(subset)] for subset in tried])
    front = [
        tried[at] for at in pareto_front([costs[list(s)].sum() for s in tried], values, list(map(str, tried)))
    ]
    everything = tuple(range(len(costs)))
    return front[-_MAX_FINALISTS:] + (
        [everything] if largest >= len(costs) and everything not in front else []
    )


@dataclass(frozen=True)
class _KeptColumns(Encoder):
    full: TableModel
    columns: list[str]
    bins: Quantiser
    """The baseline's levels of the label."""

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.full.study

    @property
    def _all(self) -> bool:
        return len(self.columns) == self.study.frame.shape[1]

    @cached_property
    def model(self) -> TableModel:
        if self._all and self.bins is self.full.quantiser:
            return self.full
        return replace(self.full if self._all else TableModel.fit(self.study, self.columns), bins=self.bins)

    def lead(self, name: Hashable) -> str:
        return these(len(self.columns), "column", ", ".join(self.columns) if len(self.columns) <= 10 else "")

    def determines(self, baseline: Candidate) -> bool:
        return self._all and baseline is self.full

    def codes(self, part: Part) -> pd.DataFrame:
        return self.study.inputs(part)[self.columns]

    def decoding(self, part: Part) -> Decoding:
        return self.model.decoding(part)._replace(ceilings=None)

    def predictions(self, part: Part) -> Array:
        return self.model.predictions(part)

    def describe(self, test: Part) -> Details:
        return {"summary": ", ".join(self.columns)}


@dataclass(frozen=True)
class Columns(Family):
    kind = "columns"
    options = ("cost",)
    output = "kept"

    schema: Schema
    subsets: dict[str, list[str]]
    models: dict[str, tuple[Predictor, Calibration]]
    """Of the certified candidates."""

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        costs, model = _costs(study), TableModel.fit(study)
        family, baseline = cls(model.predictor.schema, {}, {}), UsersModel.of(study) or model
        ranking = baseline.ranking(model.holdout, "columns" if study.options["cost"] is None else "cost")
        subsets = _finalists(model, costs)
        for done, subset in enumerate(subsets):
            study.progress("Ranking", done, len(subsets))
            twins = sum(len(other) == len(subset) for other in subsets[:done])
            name = counted(len(subset), "column") + (f" #{twins + 1}" if twins else "")
            family.subsets[name] = [family.schema.names[at] for at in subset]
            candidate = _KeptColumns(model, family.subsets[name], baseline.quantiser)
            if ranking.suffices(ranking.add(name, candidate, float(costs[list(subset)].sum()))):
                break
        return Proposal(family, ranking, baseline)

    def keep(self, name: str, encoder: _KeptColumns) -> None:
        assert isinstance(encoder.model.predictor, Predictor)
        self.models[name] = encoder.model.predictor, encoder.model.calibration

    def predict(self, data: Any, name: str) -> Array | None:
        if name not in self.models:
            return None
        predictor, calibration = self.models[name]
        return calibration.predictions(single_score(predictor.predict(self.encode(data, name))))

    def code_names(self, name: str) -> list[str]:
        return self.needs(name)

    def remarks(self, name: str) -> dict[str, str]:
        return {"which": ", ".join(self.subsets.get(name, ()))}

    def needs(self, name: str) -> list[str]:
        return list(self.subsets[name])

    def encode(self, data: Any, name: str) -> pd.DataFrame:
        return self.schema.match(data, self.subsets[name])

    def variables(self, name: str, codes: pd.DataFrame) -> pd.DataFrame:
        return codes

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {"columns.json": json.dumps({name: self.subsets[name] for name in names}).encode()}
        for number, name in enumerate(names):
            if name in self.models:
                predictor, calibration = self.models[name]
                own = predictor.pack() | {_CALIBRATION: pack_arrays(vars(calibration))}
                files |= {f"model-{number}/{file}": content for file, content in own.items()}
        return files

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        family = cls(schema, json.loads(saved.read("columns.json")), {})
        for number, (name, columns) in enumerate(family.subsets.items()):
            if (own := saved.within(f"model-{number}")).names:
                kept = Schema(tuple(column for column in schema.columns if column.name in columns))
                family.models[name] = (
                    Predictor.unpack(own, kept),
                    Calibration.from_arrays(own.arrays(_CALIBRATION)),
                )
        return family
