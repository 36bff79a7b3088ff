"""Rules: an ordered list of short conditions on the raw columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.conditions import Condition, Grid, comparable
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.partitions import Partitions, Profiler
from infobound.compression.families.rules.laws import RowLaws
from infobound.compression.families.rules.search import RuleProblem, grow_rules
from infobound.compression.families.rules.twins import TwinnedRules, find_twins
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder
from infobound.files.sql import SqlWriter

Rule = tuple[Condition, ...]

_SEARCHED_ROWS = 30_000
_SEARCHED_CELLS = 1_000_000
_AMPLE_ROWS = 8000
_FRESH_SHARE = 0.15
_EVERY_SIZE = 32


def _text(rule: Rule) -> str:
    return " and ".join(map(str, rule)) or "otherwise"


def _searched_rows(model: TableModel) -> pd.DataFrame:
    """The first ranking rows. Some are left to be twins if they can be spared, or if classes are many.

    Rules for many classes fit the very values of their rows, and only other rows can show by how much.
    """
    frame = model.frame
    frame = frame[model.study.searchable(frame.columns)]
    spared = _FRESH_SHARE * (len(frame) >= _AMPLE_ROWS or model.out_of_fold.ndim > 1)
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
        waiting = tuple(tuple(grid.condition(at, mask) for at, mask in box.items()) for box in boxes)
        if len(boxes) <= _EVERY_SIZE or len(boxes) % (len(boxes) // _EVERY_SIZE * 2) == 0:
            yield waiting
            waiting = None
    if waiting:
        yield waiting


@dataclass(frozen=True)
class Rules(Partitions):
    kind = "rules"
    has_sql = True
    schema: Schema
    lists: dict[str, tuple[Rule, ...]]
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        """The search follows the model's out-of-fold laws, not the labels, and so fits little noise."""
        model = TableModel.fit(study)
        baseline = UsersModel.of(study) or model
        frame = _searched_rows(model)
        grid, twins = Grid.fit(frame), find_twins(model.out_of_fold, len(frame))
        family, ranking = cls(grid.schema, {}, {}), baseline.ranking(model.holdout, "rules")
        profiler = Profiler(model, baseline)
        for rules in grow(model, frame, grid, model.laws):
            name = counted(len(rules), "rule")
            family.lists[name] = rules
            candidate = TwinnedRules(
                profiler,
                partial(family._on, study, name),
                len(rules),
                "rule",
                [*map(_text, rules)],
                twins=twins,
                conditions=sum(map(len, rules)),
            )
            if ranking.suffices(ranking.add(name, candidate, len(rules))):
                break
        if len(ranking.contenders) > 1:  # a single rule says nothing
            del ranking.contenders[0]
        return Proposal(family, ranking, baseline)

    def _on(self, study: Study, name: str, part: Part) -> Array:
        return self.encode(study.inputs(part), name)

    def needs(self, name: str) -> list[str]:
        used = {condition.column.name for rule in self.lists[name] for condition in rule}
        return [column for column in self.schema.names if column in used]

    def encode(self, data: Any, name: str) -> Array:
        frame = self.schema.match(data, sorted(self.needs(name)))
        values = {
            c.name: comparable(c, frame[c.name]) for c in self.schema.columns if c.name in frame.columns
        }
        codes = np.zeros(len(frame), np.int64)
        for code, rule in reversed(list(enumerate(self.lists[name]))):
            codes[np.all([each.holds(values[each.column.name]) for each in rule], axis=0)] = code
        return codes

    def sql(self, name: str, writer: SqlWriter) -> str:
        *rules, _ = self.lists[name]
        tests = ["\n    AND ".join(each.sql(writer) for each in rule) or "TRUE" for rule in rules]
        cases = "".join(f"  WHEN {test} THEN {code}\n" for code, test in enumerate(tests))
        return f"CASE\n{cases}  ELSE {len(rules)}\nEND" if rules else "0"

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        plain = {
            name: [[{**vars(each), "column": each.column.name} for each in rule] for rule in self.lists[name]]
            for name in names
        }
        return {"rules.json": json.dumps(plain).encode(), **super().pack(names)}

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
        )
