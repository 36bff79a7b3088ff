"""Fit and rank the sets of columns that could win, against the best full model that turns up."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from infobound.compression.families.base import Details, Encoder, Study, counted, these
from infobound.compression.families.columns.counts import PAIRED_COLUMNS, ColumnCounts
from infobound.compression.families.columns.imitation import Imitator
from infobound.compression.families.columns.judges import may_miss_the_spread
from infobound.compression.families.columns.search import ColumnSearch
from infobound.compression.families.model import TableModel, UsersModel
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.quantisers import Quantiser
from infobound.decoders.targets import repeats
from infobound.metrics.base import Candidate, Decoding
from infobound.selection.ranking import Contender

Names = tuple[str, ...]

_MENU_SIZE = 12
_MENU_GAIN = 1.01
_OUT_OF_REACH = -2.0
"""Standard errors. If a set misses a level by more, smaller ones are not fitted."""


@dataclass(frozen=True)
class KeptColumns(Encoder):
    fitted: TableModel
    columns: list[str]
    bins: Quantiser
    """The baseline's levels of the label."""

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.fitted.study

    @cached_property
    def model(self) -> TableModel:
        same = self.study.labels.kind == "class" or self.bins is self.fitted.quantiser
        return self.fitted if same else replace(self.fitted, bins=self.bins)

    def lead(self, name: Hashable) -> str:
        return these(len(self.columns), "column", ", ".join(self.columns) if len(self.columns) <= 10 else "")

    def determines(self, baseline: Candidate) -> bool:
        return baseline is self.fitted

    @cached_property
    def _needs_decoder(self) -> bool:
        """Whether a decoder of another kind, such as a count table, may find more than its model does."""
        if self.fitted.screened:  # only its own model is not flattered by the choice of columns
            return False
        return (
            may_miss_the_spread(self.model)
            or len(self.columns) == 1
            or repeats(self.study.frame[self.columns])
        )

    def codes(self, part: Part) -> pd.DataFrame | None:
        return self.study.inputs(part)[self.columns] if self._needs_decoder else None

    def decoding(self, part: Part) -> Decoding:
        return self.model.decoding(part)._replace(ceilings=None)

    def predictions(self, part: Part) -> Array:
        return self.model.predictions(part)

    def describe(self, test: Part) -> Details:
        return {"summary": ", ".join(self.columns)}


def _clearly_beats(challenger: TableModel, full: TableModel) -> bool:
    """By two standard errors on the ranking rows, and a nat for each column that was chosen on them."""
    rank, tally = full.holdout.rank, full.target.tally
    models = replace(challenger, bins=full.quantiser), full
    own, others = (np.log(each.decoding(rank).likelihoods + 0.25 / len(rank)) for each in models)
    mean = np.average(own - others, weights=tally.mass)
    error = math.sqrt((own - others - mean) ** 2 @ tally.squares) / tally.mass.sum()
    return bool(mean > 2 * error + len(challenger.predictor.schema.columns) / tally.effective_rows)


def _strongest_model(study: Study) -> tuple[TableModel, ColumnCounts]:
    """The full model, and counts of its columns. Among much noise a model of all columns misses pairs."""
    full, width = TableModel.fit(study), study.frame.shape[1]
    counts = ColumnCounts(full, study.searchable(full.frame.columns))
    paired = ColumnCounts(full, study.screening.strongest(PAIRED_COLUMNS)) if full.screened else counts
    pairs = paired.evident_pairs()
    chosen = [{*study.screening.evident(at), *pairs} for at in [*range(study.fold.max() + 1), -1]]
    if len(chosen[-1]) > min(2 * width / 3, PAIRED_COLUMNS):
        return full, counts
    rival = TableModel.of_screened(study, [[c for c in study.frame.columns if c in each] for each in chosen])
    return (rival, ColumnCounts(rival, rival.screened[-1])) if _clearly_beats(rival, full) else (full, counts)


class Offers:
    """The ranking of column sets. Each set's model is fitted once, and only if the set could win."""

    def __init__(self, study: Study, costs: Mapping[str, float]) -> None:
        self.study, self.costs = study, costs
        self.full, counts = _strongest_model(study)
        self._screened = self.full.screened
        self._imitator = Imitator.of(self.full)
        self._users = UsersModel.of(study)
        self._models: dict[Names, TableModel] = {tuple(self.full.predictor.schema.names): self.full}
        self._largest = study.max_size or len(costs)
        self.subsets: dict[str, list[str]] = {}
        self._rank_anew()

        names, search = counts.frame.columns, ColumnSearch(self.full, counts)
        front = search.front(np.array([costs[name] for name in names]), self._largest)
        values = {tuple(names[list(subset)]): search.value(subset) for subset in front}
        if self.ranking.levels:
            self._offer_around_the_levels(values)
        else:
            self._offer_a_menu(values)
        if len(whole := tuple(self.full.predictor.schema.names)) <= self._largest:
            self._offer(whole)

    @property
    def baseline(self) -> TableModel:
        return self._users or self.full

    @property
    def schema(self) -> Schema:
        """Of the columns that any of the models reads."""
        read = {c.name: c for model in self._models.values() for c in model.predictor.schema.columns}
        return Schema(tuple(read[name] for name in self.study.frame.columns if name in read))

    def _rank_anew(self) -> None:
        offered, self.subsets, self._contenders = self.subsets, {}, dict[Names, Contender[Encoder]]()
        unit = "columns" if self.study.options["cost"] is None else "cost"
        self.ranking = self.baseline.ranking(self.full.holdout, unit)
        for columns in offered.values():
            self._rank(tuple(columns))

    def _rank(self, columns: Names) -> None:
        twins = Counter(map(len, self.subsets.values()))[len(columns)]
        name = counted(len(columns), "column") + (f" #{twins + 1}" if twins else "")
        self.subsets[name] = list(columns)
        candidate = KeptColumns(self._models[columns], list(columns), self.baseline.quantiser)
        self._contenders[columns] = self.ranking.add(name, candidate, sum(self.costs[c] for c in columns))

    def _fit(self, columns: Names) -> TableModel:
        if self._imitator:
            return self._imitator.fit(columns)
        if not self._screened:
            return TableModel.fit(self.study, columns)
        kept = [[name for name in columns if name in chosen] for chosen in map(set, self._screened)]
        fair = [each or self.study.screening.strongest(1, at) for at, each in enumerate(kept)]
        return TableModel.of_screened(self.study, fair)

    def _offer(self, columns: Names) -> bool:
        """Whether the set's model has become the full model."""
        if columns in self._contenders:
            return False
        if columns not in self._models:
            self._models[columns] = self._fit(columns)
        if better := _clearly_beats(self._models[columns], self.full):
            self.full = self._models[columns]
            self._rank_anew()
        self._rank(columns)
        return better

    def _offer_a_menu(self, values: Mapping[Names, float]) -> None:
        worthwhile: list[Names] = []
        for columns, value in values.items():
            if not worthwhile or value > _MENU_GAIN * values[worthwhile[-1]]:
                worthwhile.append(columns)
        places = np.unique(np.linspace(0, len(worthwhile) - 1, _MENU_SIZE).round().astype(int))
        for done, at in enumerate(places):
            self.study.progress("Ranking", done, len(places))
            self._offer(worthwhile[at])

    def _likely_start(self, values: Sequence[float]) -> int:
        """The place of the first set that the search expects to meet the floor. It only saves time."""
        first, level = self.study.terms.requirements[0], self.ranking.levels.get(0)
        wanted = 0.9 * max(values) if level is None else level
        if level is not None and first.metric == "share":
            wanted = level * max(values)
        return next((at for at, value in enumerate(values) if value >= wanted), len(values) - 1)

    def _out_of_reach(self, columns: Names) -> bool:
        forecasts, rows = self._contenders[columns].forecasts, self.full.holdout.test_rows
        return any(
            forecasts[at].margin(level, rows, self.study.terms.delta) < _OUT_OF_REACH
            for at, level in self.ranking.levels.items()
        )

    def _offer_around_the_levels(self, values: Mapping[Names, float]) -> None:
        """Upward until a set is all but sure to pass, and downward until one is all but sure to fail."""
        sets, start = list(values), self._likely_start(list(values.values()))
        for columns in sets[start:]:
            self.study.progress("Ranking", len(self.subsets), len(sets))
            if not self._offer(columns) and self.ranking.suffices(self._contenders[columns]):
                break
        for at in reversed(range(start)):
            if self._out_of_reach(sets[at + 1]):
                break
            self.study.progress("Ranking", len(self.subsets), len(sets))
            self._offer(sets[at])
