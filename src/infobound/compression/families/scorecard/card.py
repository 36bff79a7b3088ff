"""A card: the points that each bin of each column earns, and the tiers of their total."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from infobound.compression.families.conditions import ComparedRows, Condition, Grid
from infobound.compression.families.scorecard.search import Steps
from infobound.data.checks import Array
from infobound.data.schema import Column
from infobound.files.sql import SqlWriter

_NAMED_BESIDE_OTHERS = 5


def _bin_text(condition: Condition) -> str:
    if condition.column.kind != "category":
        return str(condition)
    named = set(condition.levels or ())
    own = sorted(level for level in condition.column.levels if (level in named) != condition.negated)
    if not condition.negated:
        return ", ".join(own)
    return ", ".join([*(own if len(own) <= _NAMED_BESIDE_OTHERS else ()), "any other value"])


@dataclass(frozen=True)
class Characteristic:
    """One column of a card. Its fewest points are 0."""

    column: Column
    bins: tuple[Condition, ...]
    """Every value that is not missing meets exactly one."""
    points: tuple[int, ...]
    """For each bin, and then for a missing value."""

    @classmethod
    def rounded(cls, grid: Grid, steps: Steps, at: int, scale: float) -> Self:
        """What no training row shows, a gap or a new level, joins the bin that is nearest the average."""
        column, bins, masses = grid.schema.columns[at], steps.bins[at].copy(), steps.problem.masses[at]
        effects = np.array([steps.effects[at, bins == number][0] for number in range(bins.max() + 1)])
        average = np.abs(effects - np.average(effects[bins], weights=masses)).argmin()
        if column.kind == "category":
            bins[masses == 0] = average
        elif masses[-1] == 0:
            bins[-1] = average
        points = np.rint(scale * (effects - effects.min())).astype(int)
        known = len(column.levels) if column.kind == "category" else len(grid.edges[at])
        numbers = list(dict.fromkeys(bins[: known + 1].tolist()))
        if column.kind == "category":
            numbers.sort(key=points.__getitem__)
        conditions = tuple(replace(grid.condition(at, bins == number), missing=False) for number in numbers)
        return cls(column, conditions, tuple(points[[*numbers, bins[-1]]].tolist()))

    def earned(self, values: Array) -> Array:
        return np.select([each.holds(values) for each in self.bins], self.points[:-1], self.points[-1])

    def texts(self) -> list[str]:
        return [*map(_bin_text, self.bins), "missing"]

    def sql(self, writer: SqlWriter) -> str:
        tests = [writer.is_missing(self.column), *(each.sql(writer) for each in self.bins[:-1])]
        earned = [self.points[-1], *self.points[:-2]]
        cases = "".join(f"  WHEN {test} THEN {points}\n" for test, points in zip(tests, earned, strict=True))
        return f"CASE\n{cases}  ELSE {self.points[-2]}\nEND"

    def to_dict(self) -> dict[str, Any]:
        bins = [{"low": e.low, "high": e.high, "levels": e.levels, "negated": e.negated} for e in self.bins]
        return {"column": self.column.name, "bins": bins, "points": self.points}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], columns: Mapping[str, Column]) -> Self:
        column = columns[saved["column"]]
        bins = (each | {"levels": each["levels"] and tuple(each["levels"])} for each in saved["bins"])
        return cls(column, tuple(Condition(column, **each) for each in bins), tuple(saved["points"]))


@dataclass(frozen=True)
class Card:
    characteristics: tuple[Characteristic, ...]
    meaning: str = ""
    """What the total says, in a sentence."""
    tier_ends: tuple[int, ...] | None = None
    """The highest total of each tier but the last; None for a card without tiers."""

    @classmethod
    def rounded(cls, grid: Grid, steps: Steps, scale: float) -> Self:
        """With ``scale`` points for a unit of the sum. The columns that move it most come first."""
        used, masses = np.flatnonzero(steps.bins.any(axis=1)).tolist(), steps.problem.masses
        used.sort(key=lambda at: -float(np.cov(steps.effects[at], aweights=masses[at], ddof=0)))
        return cls(tuple(Characteristic.rounded(grid, steps, at, scale) for at in used))

    @property
    def columns(self) -> list[str]:
        return [each.column.name for each in self.characteristics]

    @property
    def most(self) -> int:
        return sum(max(each.points) for each in self.characteristics)

    def totals(self, rows: ComparedRows) -> Array:
        earned = (each.earned(rows.values(each.column)) for each in self.characteristics)
        return sum(earned, np.zeros(len(rows.frame), np.int64))

    def codes(self, totals: Array) -> Array:
        return totals if self.tier_ends is None else np.searchsorted(self.tier_ends, totals)

    def tier_texts(self) -> Iterator[str]:
        ends = self.tier_ends or ()
        for low, high in zip([0, *(end + 1 for end in ends)], [*ends, self.most], strict=True):
            yield f"{low} to {high} points" if low < high else f"{low} points"

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"column": each.column.name, "bin": text, "points": points}
            for each in self.characteristics
            for text, points in zip(each.texts(), each.points, strict=True)
        ]

    def sql(self, writer: SqlWriter) -> str:
        total = " + ".join(each.sql(writer) for each in self.characteristics) or "0"
        if (ends := self.tier_ends) is None:
            return f"({total})"

        def tier(names: Sequence[str]) -> str:
            cases = "".join(f"  WHEN {names[0]} <= {end} THEN {code}\n" for code, end in enumerate(ends))
            return f"CASE\n{cases}  ELSE {len(ends)}\nEND"

        return writer.let([total], tier) if ends else "0"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"characteristics": [each.to_dict() for each in self.characteristics]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], columns: Mapping[str, Column]) -> Self:
        characteristics = tuple(Characteristic.from_dict(each, columns) for each in saved["characteristics"])
        ends = saved["tier_ends"]
        return cls(characteristics, saved["meaning"], None if ends is None else tuple(ends))
