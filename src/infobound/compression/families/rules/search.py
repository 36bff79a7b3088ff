"""Grow an ordered list of rules that keeps the most information. A row takes the first rule that it meets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from infobound.compression.families.conditions import SLOTS, best_masks, slot_sums
from infobound.data.checks import Array
from infobound.solvers.clusters import pool

Box = dict[int, Array]
"""For each column that a rule tests, the slots that it accepts."""

MAX_CONDITIONS = 4
_TRIED_SPLITS = 3


@dataclass(frozen=True)
class RuleProblem:
    slots: Array
    nominal: Array
    laws: Array
    """Each row's law of the label."""
    toll: float
    """Nats, summed over rows, that a condition must earn."""

    def meets(self, box: Box) -> Array:
        met = np.ones(len(self.slots), bool)
        for column, mask in box.items():
            met &= mask[self.slots[:, column]]
        return met

    def climb(self, box: Box, rows: Array, benefits: Array) -> Box:
        """Change one condition at a time to raise the benefit summed over the rows inside the box."""
        box, slots = dict(box), self.slots[rows]
        for step in range(2 * MAX_CONDITIONS + 1):
            fails = {column: ~mask[slots[:, column]] for column, mask in box.items()}
            failures = np.sum([np.zeros(len(rows), np.int8), *fails.values()], axis=0, dtype=np.int8)
            inside = failures == 0
            sums, total = slot_sums(slots[inside], benefits[inside]), benefits[inside].sum()
            for column, failed in fails.items():  # a row that fails only here counts for this column alone
                near = failed & (failures == 1)
                sums[column] += np.bincount(slots[near, column], benefits[near], SLOTS)
            worth = {column: total - sums[column].sum() for column in box}
            weakest = min(worth, key=worth.__getitem__, default=0)
            if len(box) > MAX_CONDITIONS or (len(box) > 1 and worth[weakest] < self.toll):
                del box[weakest]
                continue
            masks, values = best_masks(sums, self.nominal, self.toll / 2)
            new = np.isin(np.arange(len(sums)), list(box), invert=True)
            full = len(box) == MAX_CONDITIONS
            gains = (
                values - total - np.where(new, max(self.toll, full * worth.get(weakest, 0)), self.toll / 20)
            )
            gains[~masks.any(axis=1) | masks.all(axis=1)] = 0
            best = int(gains.argmax())
            if gains[best] <= 0 or step >= 2 * MAX_CONDITIONS - 1:
                break
            box[best] = masks[best]
        return box

    def best_split(self, rows: Array) -> tuple[float, int, Array]:
        """The gain, column and slots of the most informative division of these rows in two."""
        width, laws = self.slots.shape[1], self.laws[rows]
        flat = (self.slots[rows] + SLOTS * np.arange(width)).ravel()
        spread = sparse.csc_array(
            (np.ones(len(flat)), flat, np.arange(0, len(flat) + 1, width)), shape=(width * SLOTS, len(rows))
        )
        tables = (spread @ laws).reshape(width, SLOTS, -1)
        centred = laws - laws.mean(axis=0)
        direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        leaning = tables @ direction / np.maximum(tables.sum(axis=2), 1e-12)
        places = np.where(self.nominal[:, None], leaning, np.arange(SLOTS))
        order = np.argsort(places, axis=1, kind="stable")
        left = np.cumsum(np.take_along_axis(tables, order[:, :, None], axis=1), axis=1)
        gains = _fit(left) + _fit(np.maximum(left[:, -1:] - left, 0)) - _fit(left[:, -1:])
        column, cut = np.unravel_index(gains.argmax(), gains.shape)
        return float(gains[column, cut]), int(column), np.isin(np.arange(SLOTS), order[column, : cut + 1])


def _fit(tables: Array) -> Array:
    """The log-likelihood of each row of counts under its own law."""
    sizes = tables.sum(axis=-1)
    return xlogy(tables, tables).sum(axis=-1) - xlogy(sizes, sizes)


@dataclass(frozen=True)
class RuleList:
    problem: RuleProblem
    boxes: tuple[Box, ...]
    """The last is empty, and takes all rows that are left."""
    met: Array
    codes: Array
    table: Array

    @classmethod
    def of(cls, problem: RuleProblem, boxes: tuple[Box, ...], met: Array) -> Self:
        codes = met.argmax(axis=1)
        return cls(problem, boxes, met, codes, pool(problem.laws, codes, len(boxes)))

    @property
    def value(self) -> float:
        return float(_fit(self.table).sum()) - self.problem.toll * sum(map(len, self.boxes))

    def _inserted(self, at: int, box: Box) -> Self:
        met = np.insert(self.met, at, self.problem.meets(box), axis=1)
        return self.of(self.problem, (*self.boxes[:at], box, *self.boxes[at:]), met)

    def refined(self, at: int) -> Self:
        """With one rule redrawn: a row benefits if that rule's law fits it better than its next rule's."""
        rows = np.flatnonzero(self.codes >= at)
        smoothed = self.table + self.table.sum(axis=0) / self.table.sum() + 1e-9
        logs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        otherwise = self.codes[rows]
        own = otherwise == at
        otherwise[own] = at + 1 + self.met[rows[own], at + 1 :].argmax(axis=1)
        benefits = np.einsum(
            "ij,ij->i", self.problem.laws.take(rows, 0), (logs[at] - logs).take(otherwise, 0)
        )
        box, before = self.problem.climb(self.boxes[at], rows, benefits), self.boxes[at]
        if box.keys() == before.keys() and all(box[column] is before[column] for column in box):
            return self
        met = self.met.copy()
        met[:, at] = self.problem.meets(box)
        return self.of(self.problem, (*self.boxes[:at], box, *self.boxes[at + 1 :]), met)

    def grown(self) -> Self | None:
        """With one more rule: part of an existing rule's rows, tried before that rule and before all."""
        members = {at: np.flatnonzero(self.codes == at) for at in range(len(self.boxes))}
        splits = {at: self.problem.best_split(rows) for at, rows in members.items() if len(rows) > 1}
        trials = []
        for at in sorted(splits, key=lambda at: -splits[at][0])[:_TRIED_SPLITS]:
            gain, column, mask = splits[at]
            for side in (mask, ~mask) if gain > 1e-9 else ():
                allowed = side & self.boxes[at].get(column, True)
                allowed[-1] &= (self.problem.slots[members[at], column] == SLOTS - 1).any()
                box = {**self.boxes[at], column: allowed}
                trials += [self._inserted(place, box).refined(place).refined(place) for place in {0, at}]
        best = max(trials, key=lambda trial: trial.value, default=None)
        if best is None:
            return None
        for at in reversed(range(len(self.boxes))):
            best = max(best, best.refined(at), key=lambda trial: trial.value)
        return best if best.value > self.value else None


def grow_rules(problem: RuleProblem) -> Iterator[tuple[Box, ...]]:
    """Lists of one rule, two rules and so on, for as long as another rule earns its conditions."""
    rules: RuleList | None = RuleList.of(problem, ({},), np.ones((len(problem.slots), 1), bool))
    while rules is not None:
        yield rules.boxes
        rules = rules.grown()
