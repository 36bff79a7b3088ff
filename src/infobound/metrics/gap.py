"""The gap: the most by which any rule that reads a code can select one group more often than another.

It is the largest total variation between the code's laws in two groups. docs/proofs.md has the proof of its
bound. The inner scale is the overlap, 1 − gap, which is better when higher.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.special import ndtri

from infobound.betting.forecasts import Outlook
from infobound.betting.games import Evidence
from infobound.data.checks import Array, as_frame, no_missing, row_codes
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.data.levels import as_text
from infobound.metrics.base import Candidate, Metric
from infobound.metrics.requirement import Requirement, is_number

MAX_GROUPS = 50
_NAMED_GROUPS = 6
_LEAST_OVERLAP = 1e-9


def hidden_frame(hide: Any) -> pd.DataFrame:
    """The hidden column or columns. Each combination of their values is a group."""
    frame = as_frame(hide, "hide")
    no_missing(frame, "hide")
    groups = row_codes(frame).max() + 1
    if groups < 2:
        raise InputError("hide has the same value in every row, so there are no groups to compare.")
    if groups > MAX_GROUPS:
        raise InputError(
            f"hide has {groups:,} different values, and at most {MAX_GROUPS} groups can be compared: put "
            "them in a few bands first, for example with pandas.cut."
        )
    return frame


def gap_requirement(hidden: pd.DataFrame, max_gap: Any) -> Requirement:
    """With a ``max_gap`` of None, it asks for an upper bound."""
    if max_gap is not None and not (is_number(max_gap) and 0 < max_gap < 1):
        raise InputError(f"max_gap must be a number between 0 and 1, such as 0.1, not {max_gap!r}.")
    name = "the hidden column" if hidden.columns[0] in ("x0", "0") else " and ".join(hidden.columns)
    level = None if max_gap is None else float(max_gap)
    return Requirement("gap", floor=level, metric="gap", label=name, ceiling=True)


def gap_columns(requirement: Requirement, names: Collection[str]) -> list[str]:
    """The hidden columns that a `gap_requirement` names, if all are among these names."""
    spellings = [str(requirement.label)], str(requirement.label).split(" and ")
    return next((wanted for wanted in spellings if set(wanted) <= set(names)), [])


def group_sizes(hidden: pd.DataFrame) -> pd.Series:
    """The rows of each group by its name, in the order of `row_codes`."""
    _, firsts, sizes = np.unique(row_codes(hidden), return_index=True, return_counts=True)
    rows = hidden.take(firsts).astype(object).itertuples(index=False)
    return pd.Series(sizes, [" / ".join(map(as_text, row)) for row in rows])


@dataclass(frozen=True)
class GroupTable:
    """Some rows, by group and code."""

    masses: Array
    """The sum of the rows' weights, none of which is above 1."""
    counts: Array
    """Rows in each group."""
    weighted: bool = False

    @classmethod
    def of(cls, groups: Array, codes: Array, weights: Array | None, count: int = 0) -> Self:
        """With at least ``count`` groups."""
        counts, width = np.bincount(groups, minlength=count), int(codes.max()) + 1
        masses = np.bincount(groups * width + codes, weights, len(counts) * width).reshape(-1, width)
        return cls(masses.astype(np.float64), counts, weights is not None)

    @cached_property
    def _totals(self) -> Array:
        return np.maximum(self.masses.sum(axis=1), 1e-9)

    @cached_property
    def gaps(self) -> Array:
        """Of these rows themselves, for each pair of groups."""
        return pdist(self.masses / self._totals[:, None], "cityblock") / 2

    @cached_property
    def scales(self) -> Array:
        """For each pair, what multiplies the root in Hoeffding's inequality. Huge for an empty group."""
        each = np.sqrt(np.maximum(self.counts, 1)) / self._totals
        first, second = (each[at] for at in np.triu_indices(len(each), 1))
        return first + second if self.weighted else np.hypot(first, second)

    @property
    def _events(self) -> int:
        """With weights, the two groups of a pair are bounded one by one."""
        return 2 if self.weighted else 1

    def slacks(self, delta: float) -> Array:
        return self.scales * math.sqrt(math.log(self._events / delta) / 2)

    def upper(self, delta: float) -> float:
        """Below the largest true gap of a pair with probability at most δ."""
        return min(1.0, float((self.gaps + self.slacks(delta)).max()))

    def p_value(self, ceiling: float) -> float:
        """The least δ at which `upper` is within the ceiling."""
        room = max(0.0, float(((ceiling - self.gaps) / self.scales).min()))
        return min(1.0, self._events * math.exp(-2 * room**2))


@dataclass(frozen=True)
class _GapEvidence(Evidence):
    table: GroupTable

    def lower(self, delta: float) -> float:
        return 1 - self.table.upper(delta)

    def p_value(self, floor: float) -> float:
        return self.table.p_value(1 - floor)

    def passes(self, floor: float, delta: float) -> bool:
        return self.lower(delta) >= floor

    def reach(self, floor: float, delta: float) -> float:
        return min(floor, self.lower(delta))


@dataclass(frozen=True)
class GapOutlook(Outlook):
    """Of the overlap."""

    table: GroupTable
    rows: float
    least: float = 0.0

    @property
    def forecast(self) -> Self:
        return self

    @property
    def estimate(self) -> float:
        return max(_LEAST_OVERLAP, 1 - float(self.table.gaps.max()))

    @cached_property
    def _errors(self) -> Array:
        """Roughly, the standard error of each pair's gap."""
        return self.table.scales / (4 if self.table.weighted else 2)

    @property
    def spread(self) -> float:
        return float(self._errors[(self.table.gaps + 3 * self._errors).argmax()]) * math.sqrt(self.rows)

    @property
    def evident(self) -> bool:
        return True

    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        noise = (self.table.slacks(delta) + ndtri(power) * self._errors) * math.sqrt(self.rows / rows)
        return max(0.0, 1 - float((self.table.gaps + noise).max()))


def _codes(candidate: Candidate, part: Part) -> Array:
    codes = candidate.codes(part)
    assert codes is not None
    return row_codes(codes)


class Gap(Metric):
    """Its label is the hidden column. It covers every group in the table, whichever rows show it."""

    title = "a gap"

    @cached_property
    def _sizes(self) -> pd.Series:
        """These count test rows too, so they say what a certificate covers, but steer nothing."""
        return group_sizes(self.labels.frame)

    def prepare(self, candidate: Candidate) -> GapOutlook:
        rank = self.task.rank
        seen = np.unique(self.labels.on(rank), return_inverse=True)[1]
        return GapOutlook(GroupTable.of(seen, _codes(candidate, rank), rank.weights, count=2), len(rank))

    def evidence(self, prepared: GapOutlook, candidate: Candidate, test: Part) -> Evidence:
        return _GapEvidence(
            GroupTable.of(self.labels.on(test), _codes(candidate, test), test.weights, len(self._sizes))
        )

    def inner(self, level: float) -> float:
        return 1 - level

    def outer(self, value: float) -> float:
        return 1 - value

    def worded(self, requirement: Requirement) -> Requirement:
        names = sorted(self._sizes.index)
        which = "the two groups" if len(names) == 2 else f"any two of the {len(names)} groups"
        listed = f" ({', '.join(names)})" * (len(names) <= _NAMED_GROUPS)
        caveat = (
            "The gap is the most by which any rule that reads only the code can select one group more often "
            "than another. It says nothing about error rates, about people who are alike, about a group that "
            "the table lacks, or about a rule that reads other columns too."
        )
        after = f" between {which} of {requirement.label}{listed}"
        return replace(requirement, before="a gap of at most ", after=after, caveat=caveat)
