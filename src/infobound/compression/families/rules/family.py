"""Rules: an ordered list of short conditions on the raw columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Encoder, Proposal, Study, counted
from infobound.compression.families.conditions import ComparedRows, Condition, Grid
from infobound.compression.families.hiding.cells import fit_proxy, numbered
from infobound.compression.families.hiding.rules import laws_to_follow, shared_codes
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.partitions import Partitions, Profiler
from infobound.compression.families.rules.laws import RowLaws
from infobound.compression.families.rules.search import RuleProblem, grow_rules
from infobound.compression.families.rules.twins import TwinnedRules, find_twins
from infobound.compression.families.runs import least_share
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder
from infobound.files.sql import SqlWriter
from infobound.results.page import Section
from infobound.selection.ranking import Ranking

Rule = tuple[Condition, ...]

_SEARCHED_ROWS = 30_000
_SEARCHED_CELLS = 1_000_000
_AMPLE_ROWS = 8000
_FEW_COLUMNS = 32
_FRESH_SHARE = 0.15
_EVERY_SIZE = 32
_MENU_LISTS = 6
_SPARE_LISTS = 3
"""Grown after a list seems sure to pass. They are cheap, and all estimates share the luck of one split."""
_SHARED = "shared-codes.json"


def _text(rule: Rule) -> str:
    return " and ".join(map(str, rule)) or "otherwise"


def _first_met(rows: ComparedRows, rules: Sequence[Rule]) -> Array:
    places = np.zeros(len(rows.frame), np.int64)
    for place, rule in reversed(list(enumerate(rules))):
        places[np.all([each.holds(rows.values(each.column)) for each in rule], axis=0)] = place
    return places


def _first_met_in(profiler: Profiler, rules: Sequence[Rule], part: Part) -> Array:
    return _first_met(profiler.rows(part), rules)


def _searched_rows(model: TableModel) -> pd.DataFrame:
    """The first ranking rows. Some are left to be twins if they can be spared, or if they are needed.

    With many classes or columns, rules fit the very values of their rows. Only other rows show by how much.
    """
    frame = model.frame
    frame = frame[model.study.searchable(frame.columns)]
    needed = model.out_of_fold.ndim > 1 or frame.shape[1] > _FEW_COLUMNS
    spared = _FRESH_SHARE * (needed or len(frame) >= _AMPLE_ROWS)
    most = int(np.clip(_SEARCHED_CELLS // frame.shape[1], 5000, _SEARCHED_ROWS))
    return frame.iloc[: min(most, len(frame) - int(spared * len(frame)))]


def grow(
    model: TableModel, frame: pd.DataFrame, grid: Grid, laws: Array, least_share: float = 0.0
) -> Iterator[tuple[Rule, ...]]:
    """Ever longer lists that follow these laws of the ranking rows, of which ``frame`` holds the first."""
    study, weights = model.study, model.target.tally.mass
    joint = (laws * (weights / weights.mean())[:, None])[: len(frame)]
    problem = RuleProblem(
        grid.slots(frame),
        grid.nominal,
        RowLaws.of(joint, study.holdout.streams("rule labels")),
        toll=max(0.5, 3e-4 * model.estimate * len(frame)),
        least=least_share * float(joint.sum()),
    )
    largest = study.max_size or min(128, max(32, 2 * len(study.classes)))
    waiting = None
    for boxes in islice(grow_rules(problem), largest):
        study.progress("Growing rules", len(boxes), largest)
        waiting = tuple(tuple(grid.readable(at, mask) for at, mask in box.items()) for box in boxes)
        if len(boxes) <= _EVERY_SIZE or len(boxes) % (len(boxes) // _EVERY_SIZE * 2) == 0:
            yield waiting
            waiting = None
    if waiting:
        yield waiting


@dataclass(frozen=True)
class Rules(Partitions):
    kind = "rules"
    options = ("min_share", "hide", "max_gap")
    has_sql = True
    schema: Schema
    lists: dict[str, tuple[Rule, ...]]
    outcomes: dict[str, Array]
    shared: dict[str, list[int]] = field(default_factory=dict)
    """For a list that hides a column, the code of each rule. Otherwise each rule has its own."""

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        """The search follows the model's out-of-fold laws, not the labels, and so fits little noise."""
        model = TableModel.fit(study)
        baseline = UsersModel.of(study) or model
        frame = _searched_rows(model)
        grid, twins = Grid.fit(frame), find_twins(model.out_of_fold, len(frame))
        family, ranking = cls(grid.schema, {}, {}), baseline.ranking(model.holdout, "rules")
        profiler = Profiler(model, baseline)
        if study.hidden is not None:
            family._rank_hiding(ranking, profiler, frame, grid)
            return Proposal(family, ranking, baseline)
        sufficient = 0
        for rules in grow(model, frame, grid, model.laws, least_share(study)):
            name = counted(len(rules), "rule")
            family.lists[name] = rules
            candidate = TwinnedRules(
                profiler,
                partial(_first_met_in, profiler, rules),
                len(rules),
                "rule",
                [*map(_text, rules)],
                twins=twins,
                conditions=sum(map(len, rules)),
            )
            sufficient += ranking.suffices(ranking.add(name, candidate, len(rules)))
            if sufficient > _SPARE_LISTS:
                break
        if len(ranking.contenders) > 1:  # a single rule says nothing
            del ranking.contenders[0]
        return Proposal(family, ranking, baseline)

    def _rank_hiding(
        self, ranking: Ranking[Encoder], profiler: Profiler, frame: pd.DataFrame, grid: Grid
    ) -> None:
        model, study = profiler.model, profiler.model.study
        proxy = fit_proxy(model)
        lists = list(grow(model, frame, grid, laws_to_follow(model, proxy)))
        lists = lists[1:] or lists  # a single rule says nothing
        step = 1 + len(lists) // _MENU_LISTS if study.terms.is_menu else 1
        for rules in lists[(len(lists) - 1) % step :: step]:
            first_met, added = partial(_first_met_in, profiler, rules), []
            for place, (codes, candidate) in enumerate(shared_codes(profiler, proxy, first_met, len(rules))):
                name = numbered(counted(len(rules), "rule"), place)
                self.lists[name], self.shared[name] = rules, codes.tolist()
                added.append(ranking.add(name, candidate, len(rules)))
            if any(map(ranking.suffices, added)):
                break

    def _codes(self, name: str) -> list[int]:
        return self.shared.get(name) or list(range(len(self.lists[name])))

    def needs(self, name: str) -> list[str]:
        used = {condition.column.name for rule in self.lists[name] for condition in rule}
        return [column for column in self.schema.names if column in used]

    def encode(self, data: Any, name: str) -> Array:
        rows = ComparedRows(self.schema.match(data, self.needs(name)))
        return np.take(self._codes(name), _first_met(rows, self.lists[name]))

    def sections(self, name: str) -> list[Section]:
        if name not in self.shared:
            return []
        listed = enumerate(zip(self.lists[name], self.shared[name], strict=True), 1)
        table = [{"number": number, "rule": _text(rule), "code": code} for number, (rule, code) in listed]
        return [Section("The rules", "A row gets the code of the first rule that it meets.", table)]

    def sql(self, name: str, writer: SqlWriter) -> str:
        (*rules, _), codes = self.lists[name], self._codes(name)
        tests = ["\n    AND ".join(each.sql(writer) for each in rule) or "TRUE" for rule in rules]
        cases = "".join(f"  WHEN {test} THEN {code}\n" for code, test in zip(codes, tests, strict=False))
        return f"CASE\n{cases}  ELSE {codes[-1]}\nEND" if rules else "0"

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        plain = {
            name: [[{**vars(each), "column": each.column.name} for each in rule] for rule in self.lists[name]]
            for name in names
        }
        shared = (
            {_SHARED: json.dumps({name: self.shared[name] for name in names}).encode()} if self.shared else {}
        )
        return {"rules.json": json.dumps(plain).encode(), **shared, **super().pack(names)}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        columns = {column.name: column for column in schema.columns}

        def condition(fields: dict[str, Any]) -> Condition:
            levels = None if fields["levels"] is None else tuple(fields["levels"])
            return Condition(**{**fields, "column": columns[fields["column"]], "levels": levels})

        lists = json.loads(saved.read("rules.json"))
        return cls(
            schema,
            {name: tuple(tuple(map(condition, r)) for r in rules) for name, rules in lists.items()},
            cls.saved_outcomes(saved),
            json.loads(saved.read(_SHARED)) if _SHARED in saved.names else {},
        )
