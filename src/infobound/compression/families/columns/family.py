"""Columns: the fewest, or the cheapest, of the raw columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Details, Family, Offer, Proposal, Study, TestRows, counted
from infobound.compression.families.columns.search import ColumnSearch, Subset
from infobound.compression.families.quality import quality
from infobound.compression.families.reference import DESCRIBED_ROWS, Reference, predictor_target
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import sweep
from infobound.data.schema import Schema
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.plans import Plan, plan_decoder
from infobound.decoders.table_plan import TablePlan
from infobound.files.folder import SavedFolder
from infobound.selection.procedures import pareto_front
from infobound.selection.select import checked_costs

_MAX_FINALISTS = 12


def _costs(study: Study) -> Array:
    if study.cost is None:
        return np.ones(study.frame.shape[1])
    costs = np.array(checked_costs({str(k): v for k, v in study.cost.items()}, list(study.frame.columns)))
    if (costs < 0).any():
        raise InputError(f"The cost of column {study.frame.columns[costs.argmin()]!r} is negative.")
    return costs


def _finalists(study: Study, reference: Reference, costs: Array) -> list[Subset]:
    search, largest = ColumnSearch(reference, study.test_rows), study.max_size or len(costs)
    enough = False
    # With unequal costs a second path ignores them: one dear column can beat several cheap ones.
    for prices in [costs + 1e-6 * costs.max() + 1e-300, np.ones(len(costs))][: 1 + (np.ptp(costs) > 0)]:
        best, idle = 0.0, 0
        for subset in search.path(prices):
            study.progress("Searching columns", len(subset), len(costs))
            value = search.value(subset)
            best, idle = max(best, value), 0 if value > 1.005 * best else idle + 1
            enough = study.suffices([search.judged[subset][0]], reference.estimate)
            if enough or idle == 3 or len(subset) >= largest:
                break
    tried = [subset for subset in search.judged if len(subset) <= largest]
    values = np.array([[search.value(subset)] for subset in tried])
    front = [
        tried[at] for at in pareto_front([costs[list(s)].sum() for s in tried], values, list(map(str, tried)))
    ]
    if study.requirements[0].binding:
        front = front[-_MAX_FINALISTS:]
    everything = tuple(range(len(costs)))
    lacking = not enough and float(values.max()) < 0.99 * reference.estimate and largest >= len(costs)
    return front + ([everything] if lacking and everything not in front else [])


def _proposal(name: str, cost: float, columns: list[str], plan: Plan, reference: Reference) -> Proposal:
    known, target = reference.frame[columns], reference.target

    def game(test: TestRows, kept: pd.DataFrame, _: int) -> Any:
        rows = pd.concat([known, kept], ignore_index=True)
        return plan.game(rows, np.concatenate([target.values, test.y]), None, len(known))

    def describe(test: TestRows, kept: pd.DataFrame) -> Details:
        held = target.fold == 0
        predictor, _ = cross_fit(known, *predictor_target(target), np.where(held, 0, -1))
        predicted = predictor.predict(kept.iloc[:DESCRIBED_ROWS])
        figures = quality(predictor.predict(known), target, predicted, test.y[:DESCRIBED_ROWS])
        return {"quality": figures, "summary": ", ".join(columns)}

    edges = plan.label_edges if isinstance(plan, TablePlan) else None
    return Proposal(name, cost, [plan.forecast], game, describe, edges)


@dataclass(frozen=True)
class Columns(Family):
    kind = "columns"
    schema: Schema
    subsets: dict[str, list[str]]

    @classmethod
    def offer(cls, study: Study) -> Offer:
        costs = _costs(study)
        reference = Reference.fit(study)
        family, subsets = cls(reference.predictor.schema, {}), _finalists(study, reference, costs)
        jobs = ((reference.frame.iloc[:, list(s)], reference.target, study.test_rows) for s in subsets)
        proposals = []
        for done, (subset, plan) in enumerate(
            zip(subsets, sweep(plan_decoder, jobs, study.n_jobs), strict=True)
        ):
            study.progress("Ranking", done + 1, len(subsets))
            twins = sum(len(other) == len(subset) for other in subsets[:done])
            name = counted(len(subset), "column") + (f" #{twins + 1}" if twins else "")
            family.subsets[name] = [family.schema.names[at] for at in subset]
            proposals.append(
                _proposal(name, float(costs[list(subset)].sum()), family.subsets[name], plan, reference)
            )
        cost_name = "columns" if study.cost is None else "cost"
        return Offer(
            family, proposals, reference.estimate, len(reference.frame), reference.baseline, cost_name
        )

    def needs(self, name: str) -> list[str]:
        return list(self.subsets[name])

    def encode(self, data: Any, names: Sequence[str]) -> list[pd.DataFrame]:
        return [self.schema.match(data, self.subsets[name]) for name in names]

    def variables(self, name: str, codes: pd.DataFrame) -> pd.DataFrame:
        return codes

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        return {"columns.json": json.dumps({name: self.subsets[name] for name in names}).encode()}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        return cls(schema, json.loads(saved.read("columns.json")))
