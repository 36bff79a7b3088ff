"""Rules: an ordered list of short conditions on the raw columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.conditions import Condition, Grid, comparable
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.partitions import Partition, Partitions, Profiler
from infobound.compression.families.rules.search import RuleProblem, grow_rules
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder
from infobound.files.sql import SqlWriter

Rule = tuple[Condition, ...]

_SEARCHED_ROWS = 30_000
_SEARCHED_CELLS = 1_000_000


def _text(rule: Rule) -> str:
    return " and ".join(map(str, rule)) or "otherwise"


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
        frame = model.frame.iloc[
            : int(np.clip(_SEARCHED_CELLS // study.frame.shape[1], 5000, _SEARCHED_ROWS))
        ]
        grid = Grid.fit(frame)
        toll = max(0.5, 3e-4 * model.estimate * len(frame))
        weights = model.target.tally.mass
        joint = model.laws * (weights / weights.mean())[:, None]
        problem = RuleProblem(grid.slots(frame), grid.nominal, joint[: len(frame)], toll)
        family, ranking, profiler = (
            cls(grid.schema, {}, {}),
            baseline.ranking(model.holdout, "rules"),
            Profiler(model, baseline),
        )
        largest = study.max_size or min(128, max(32, 2 * len(study.classes)))
        for boxes in islice(grow_rules(problem), largest):
            study.progress("Growing rules", len(boxes), largest)
            name = counted(len(boxes), "rule")
            rules = tuple(tuple(grid.condition(at, mask) for at, mask in box.items()) for box in boxes)
            family.lists[name] = rules
            partition = Partition(
                profiler, partial(family._on, study, name), len(rules), "rule", [*map(_text, rules)]
            )
            if ranking.suffices(ranking.add(name, partition, len(rules))):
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
