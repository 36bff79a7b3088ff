"""Columns: the fewest, or the cheapest, of the raw columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import (
    DESCRIBED_ROWS,
    Details,
    Encoder,
    Family,
    Proposal,
    Study,
    counted,
    label_bins,
)
from infobound.compression.families.columns.search import ColumnSearch, Subset
from infobound.compression.families.full_model import FullModel, predictor_target
from infobound.compression.families.quality import quality
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.models.tabular import cross_fit
from infobound.files.folder import SavedFolder
from infobound.selection.costs import checked_costs
from infobound.selection.procedures import pareto_front
from infobound.selection.ranking import Ranking

_MAX_FINALISTS = 12


def _costs(study: Study) -> Array:
    if study.cost is None:
        return np.ones(study.frame.shape[1])
    costs = np.array(checked_costs({str(k): v for k, v in study.cost.items()}, list(study.frame.columns)))
    if (costs < 0).any():
        raise InputError(f"The cost of column {study.frame.columns[costs.argmin()]!r} is negative.")
    return costs


def _finalists(model: FullModel, ranking: Ranking[Encoder], costs: Array) -> list[Subset]:
    study = model.study
    search, largest = ColumnSearch(model), study.max_size or len(costs)
    enough = False
    # With unequal costs a second path ignores them: one dear column can beat several cheap ones.
    for prices in [costs + 1e-6 * costs.max() + 1e-300, np.ones(len(costs))][: 1 + (np.ptp(costs) > 0)]:
        best, idle = 0.0, 0
        for subset in search.path(prices):
            study.progress("Searching columns", len(subset), len(costs))
            value = search.value(subset)
            best, idle = max(best, value), 0 if value > 1.005 * best else idle + 1
            enough = ranking.suffices([search.judged[subset][0]])
            if enough or idle == 3 or len(subset) >= largest:
                break
    tried = [subset for subset in search.judged if len(subset) <= largest]
    values = np.array([[search.value(subset)] for subset in tried])
    front = [
        tried[at] for at in pareto_front([costs[list(s)].sum() for s in tried], values, list(map(str, tried)))
    ]
    if study.terms.requirements[0].binding:
        front = front[-_MAX_FINALISTS:]
    everything = tuple(range(len(costs)))
    lacking = not enough and float(values.max()) < 0.99 * model.estimate and largest >= len(costs)
    return front + ([everything] if lacking and everything not in front else [])


@dataclass(frozen=True)
class _KeptColumns(Encoder):
    study: Study
    rank: Part
    columns: list[str]

    def codes(self, part: Part) -> pd.DataFrame:
        return self.study.inputs(part)[self.columns]

    def describe(self, test: Part, prepared: Any) -> Details:
        known, target = self.codes(self.rank), self.study.labels.target(self.rank)
        predictor, _ = cross_fit(known, *predictor_target(target), np.where(target.fold == 0, 0, -1))
        predicted = predictor.predict(self.codes(test).iloc[:DESCRIBED_ROWS])
        figures = quality(
            predictor.predict(known), target, predicted, self.study.labels.on(test)[:DESCRIBED_ROWS]
        )
        return {"quality": figures, "summary": ", ".join(self.columns), **label_bins(prepared)}


@dataclass(frozen=True)
class Columns(Family):
    kind = "columns"
    options = ("cost",)
    output = "kept"
    schema: Schema
    subsets: dict[str, list[str]]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        costs, model = _costs(study), FullModel.fit(study)
        family = cls(model.predictor.schema, {})
        ranking = model.ranking("columns" if study.cost is None else "cost")
        subsets = _finalists(model, ranking, costs)
        for done, subset in enumerate(subsets):
            twins = sum(len(other) == len(subset) for other in subsets[:done])
            name = counted(len(subset), "column") + (f" #{twins + 1}" if twins else "")
            family.subsets[name] = [family.schema.names[at] for at in subset]
        fetchers = {
            name: partial(_KeptColumns, study, model.holdout.rank, columns)
            for name, columns in family.subsets.items()
        }
        ranking.add_all(
            fetchers, [float(costs[list(each)].sum()) for each in subsets], study.n_jobs, study.progress
        )
        return Proposal(family, ranking, model)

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
        return {"columns.json": json.dumps({name: self.subsets[name] for name in names}).encode()}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        return cls(schema, json.loads(saved.read("columns.json")))
