"""Grow an ordered list of rules that keeps the most information. A row takes the first rule that it meets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from infobound.compression.families.conditions import SLOTS, best_masks
from infobound.compression.families.rules.laws import RowLaws
from infobound.data.checks import Array
from infobound.data.compiled import exact

Box = dict[int, Array]
"""For each column that a rule tests, the slots that it accepts."""

MAX_CONDITIONS = 4
_TRIED_SPLITS = 3
_SHORT_LIST = 32
"""A longer list tries one split a step, and redraws only some of its rules in turn."""
_REDRAWN = 6

Split = tuple[float, int, Array]
"""A gain, a column, and the slots on one side."""


@exact
def _box_sums(
    slots: Array, rows: Array, benefits: Array, columns: Array, masks: Array
) -> tuple[Array, float]:
    """The benefits of the rows inside a box, in each slot of each column, and their total.

    A row that fails a single condition counts too, for that condition's column alone.
    """
    sums, total = np.zeros((slots.shape[1], SLOTS)), 0.0
    for at in range(len(rows)):
        row, failures, failed = rows[at], 0, 0
        for place in range(len(columns)):
            fails = not masks[place, slots[row, columns[place]]]
            failures, failed = failures + fails, failed + fails * columns[place]
        if failures == 0:
            total += benefits[at]
            for column in range(slots.shape[1]):
                sums[column, slots[row, column]] += benefits[at]
        elif failures == 1:
            sums[failed, slots[row, failed]] += benefits[at]
    return sums, total


@dataclass(frozen=True)
class RuleProblem:
    slots: Array
    nominal: Array
    laws: RowLaws
    toll: float
    """Nats, summed over rows, that a condition must earn."""
    least: float = 0.0
    """The mass that each rule must hold."""

    def meets(self, box: Box) -> Array:
        met = np.ones(len(self.slots), bool)
        for column, mask in box.items():
            met &= mask[self.slots[:, column]]
        return met

    def climb(self, box: Box, rows: Array, benefits: Array) -> Box:
        """Change one condition at a time to raise the benefit summed over the rows inside the box."""
        box = dict(box)
        for step in range(2 * MAX_CONDITIONS + 1):
            columns, tested = np.array([*box], np.int64), np.array([*box.values()], bool).reshape(-1, SLOTS)
            sums, total = _box_sums(self.slots, rows, benefits, columns, tested)
            worth = {column: total - sums[column].sum() for column in box}
            weakest = min(worth, key=worth.__getitem__, default=0)
            if len(box) > MAX_CONDITIONS or (len(box) > 1 and worth[weakest] < self.toll):
                del box[weakest]
                continue
            masks, values = best_masks(sums, self.nominal, self.toll / 2)
            full = len(box) == MAX_CONDITIONS
            tolls = np.full(len(sums), max(self.toll, full * worth.get(weakest, 0)))
            tolls[columns] = self.toll / 20
            gains = values - total - tolls
            gains[~masks.any(axis=1) | masks.all(axis=1)] = 0
            best = int(gains.argmax())
            if gains[best] <= 0 or step >= 2 * MAX_CONDITIONS - 1:
                break
            box[best] = masks[best]
        return box

    def best_split(self, rows: Array) -> Split:
        """The most informative division of these rows in two."""
        own = self.laws.take(rows)
        width, laws = self.slots.shape[1], own.coarse()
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
        if self.least:
            masses = left.sum(axis=2)
            gains[np.minimum(masses, masses[:, -1:] - masses) < self.least] = 0
        column, cut = np.unravel_index(gains.argmax(), gains.shape)
        mask = np.isin(np.arange(SLOTS), order[column, : cut + 1])
        sides = own.pooled(mask[self.slots[rows, column]].astype(np.int64), 2)
        gain = _fit(sides).sum() - _fit(sides.sum(axis=0)) if gains[column, cut] > 0 else 0.0
        return float(gain), int(column), mask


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
    splits: dict[bytes, Split] = field(default_factory=dict)
    """By the rows that they divide. Most rules keep their rows from one step to the next."""

    @classmethod
    def single(cls, problem: RuleProblem) -> Self:
        codes = np.zeros(len(problem.slots), np.int64)
        return cls(problem, ({},), np.ones((len(codes), 1), bool), codes, problem.laws.pooled(codes, 1))

    def _changed(self, boxes: tuple[Box, ...], met: Array, before: Array, table: Array) -> Self:
        """``table`` is that of the codes ``before``, so only the rows that move are counted again."""
        codes = met.argmax(axis=1)
        moved = np.flatnonzero(codes != before)
        laws = self.problem.laws.take(moved)
        table = table + laws.pooled(codes[moved], len(boxes)) - laws.pooled(before[moved], len(boxes))
        return type(self)(self.problem, boxes, met, codes, np.maximum(table, 0), self.splits)

    @cached_property
    def value(self) -> float:
        if self.table.sum(axis=1).min() < self.problem.least:
            return -np.inf
        return float(_fit(self.table).sum()) - self.problem.toll * sum(map(len, self.boxes))

    def _inserted(self, at: int, box: Box) -> Self:
        met = np.insert(self.met, at, self.problem.meets(box), axis=1)
        boxes, table = (*self.boxes[:at], box, *self.boxes[at:]), np.insert(self.table, at, 0, axis=0)
        return self._changed(boxes, met, self.codes + (self.codes >= at), table)

    def refined(self, at: int) -> Self:
        """With one rule redrawn: a row benefits if that rule's law fits it better than its next rule's."""
        rows = np.flatnonzero(self.codes >= at)
        smoothed = self.table + self.table.sum(axis=0) / self.table.sum() + 1e-9
        logs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        otherwise = self.codes[rows]
        own = otherwise == at
        otherwise[own] = at + 1 + self.met[rows[own], at + 1 :].argmax(axis=1)
        benefits = self.problem.laws.take(rows).expected(logs[at] - logs, otherwise)
        box, before = self.problem.climb(self.boxes[at], rows, benefits), self.boxes[at]
        if box.keys() == before.keys() and all(box[column] is before[column] for column in box):
            return self
        met = self.met.copy()
        met[:, at] = self.problem.meets(box)
        redrawn = self._changed((*self.boxes[:at], box, *self.boxes[at + 1 :]), met, self.codes, self.table)
        return redrawn if redrawn.value > -np.inf else self

    def _best_splits(self, members: list[Array]) -> dict[int, Split]:
        keys = {at: rows.tobytes() for at, rows in enumerate(members) if len(rows) > 1}
        found = {at: self.splits.get(key) or self.problem.best_split(members[at]) for at, key in keys.items()}
        self.splits.clear()
        self.splits.update({keys[at]: split for at, split in found.items()})
        return found

    def grown(self) -> Self | None:
        """With one more rule: part of an existing rule's rows, tried before that rule and before all."""
        count = len(self.boxes)
        members = [np.flatnonzero(self.codes == at) for at in range(count)]
        splits, short, trials = self._best_splits(members), count < _SHORT_LIST, []
        for at in sorted(splits, key=lambda at: -splits[at][0])[: _TRIED_SPLITS if short else 1]:
            gain, column, mask = splits[at]
            for side in (mask, ~mask) if gain > 1e-9 else ():
                allowed = side & self.boxes[at].get(column, True)
                allowed[-1] &= (self.problem.slots[members[at], column] == SLOTS - 1).any()
                box = {**self.boxes[at], column: allowed}
                trials += [self._inserted(place, box).refined(place).refined(place) for place in {0, at}]
        best = max(trials, key=lambda trial: trial.value, default=None)
        if best is None:
            return None
        stride = 1 if short else count // _REDRAWN
        for at in reversed(range(count % stride, count, stride)):
            best = max(best, best.refined(at), key=lambda trial: trial.value)
        return best if best.value > self.value else None


def grow_rules(problem: RuleProblem) -> Iterator[tuple[Box, ...]]:
    """Lists of one rule, two rules and so on, for as long as another rule earns its conditions."""
    rules: RuleList | None = RuleList.single(problem)
    while rules is not None:
        yield rules.boxes
        rules = rules.grown()
