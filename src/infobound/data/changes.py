"""Notice new rows that are evidently in another unit or spelling than the fitted ones.

Rows are only counted as they come, and judged all together, so that neither their order nor the size of a
batch matters. A change must be large, and also more than chance would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.levels import GAP_WORDS, level_name, skeleton
from infobound.data.profiles import CategoryProfile, NumberProfile
from infobound.data.schema import Column, Schema

GO_ON = "pass allow_changes=True (--allow-changes) to go on"

_CHANCE = 1e-6
"""Of a false alarm from one sign, over all columns, when the new rows are drawn like the fitted ones."""
_MARGIN = 1.5
_FAR_SHARE = 0.2
_COMMON_SHARE = 0.01
_WEIGHED_ROWS = 2000
_BLOCK_CELLS = 1 << 18
_WIDE = 64
_SHOWN = 3


def _beyond_chance(found: int, rows: int, before: int, fitted: int, columns: int) -> bool:
    """Whether ``found`` of ``rows`` are too many for an event that ``before`` of the ``fitted`` rows showed.

    If the event is to pass the fitted value of rank ``before``, this is the exact law for any distribution.
    """
    if found * (fitted + 1) <= before * rows:
        return False
    from scipy.stats import betabinom

    weighed = min(rows, _WEIGHED_ROWS)
    tail = betabinom.pmf(
        np.arange(found * weighed // rows, weighed + 1), weighed, before, fitted + 1 - before
    )
    return bool(tail.sum() < _CHANCE / columns)


class _NumberWatch:
    """Counts the values that are far larger or smaller than nearly all fitted ones."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.schema = Schema(tuple(columns))
        self.profiles = [column.profile for column in columns if isinstance(column.profile, NumberProfile)]
        self.low = np.array([profile.low / _MARGIN for profile in self.profiles])
        self.high = np.array([profile.high * _MARGIN for profile in self.profiles])
        self.rows, self.small, self.large = np.zeros((3, len(columns)), np.int64)

    def add(self, frame: pd.DataFrame) -> None:
        frame = self.schema.match(frame)
        if frame.shape[1] > _WIDE and len(frame) > _WEIGHED_ROWS:  # Or this would outlast coding vectors.
            frame = frame.iloc[::8]
        step = max(1024, _BLOCK_CELLS // frame.shape[1])
        for start in range(0, len(frame), step):
            sizes = np.abs(self.schema.encode(frame.iloc[start : start + step]))
            counted = (sizes > 0) & (sizes < np.inf)
            self.rows += counted.sum(axis=0)
            self.small += (counted & (sizes < self.low)).sum(axis=0)
            self.large += (counted & (sizes > self.high)).sum(axis=0)

    def changes(self, columns: int) -> list[str]:
        far, found = np.maximum(self.small, self.large), []
        # Among counts from 1, the small values are fractions, of which far fewer give a larger unit away.
        counts = np.array([profile.low == 1 for profile in self.profiles]) & (self.small > self.large)
        shares = np.where(counts, _FAR_SHARE / 4, _FAR_SHARE)
        for at in np.flatnonzero((far > 0) & (far >= shares * self.rows)):
            profile, rows = self.profiles[at], int(self.rows[at])
            if _beyond_chance(int(far[at]), rows, profile.rank, profile.rows, columns):
                side = (
                    f"above {self.high[at]:.4g}" if far[at] == self.large[at] else f"below {self.low[at]:.4g}"
                )
                found.append(
                    f"Column {self.schema.columns[at].name!r} seems to be in another unit: "
                    f"{far[at] / rows:.0%} of its nonzero values are {side} in size, but at fitting nearly "
                    f"all were from {profile.low:.4g} to {profile.high:.4g}."
                )
        return found


@dataclass
class _CategoryWatch:
    """Counts each level, the values that are none, and those among them that resemble one."""

    column: Column
    profile: CategoryProfile
    counts: Array = field(init=False)
    """Of each level, then of other values, and last of gaps."""
    respelled: int = 0
    example: str = ""
    respelling: tuple[str, str] = ("", "")

    def __post_init__(self) -> None:
        self.counts = np.zeros(len(self.column.levels) + 2, np.int64)

    def add(self, frame: pd.DataFrame) -> None:
        codes, values, positions = self.column.locate(frame[self.column.name])
        rows = np.bincount(np.where(codes < 0, len(values), codes), minlength=len(values) + 1)
        np.add.at(self.counts, positions, rows)
        others = np.flatnonzero(positions == len(self.column.levels))
        if not len(others):
            return
        others = others[np.argsort(-rows[others], kind="stable")]
        self.example = self.example or level_name(values[others[0]])
        alike = {skeleton(level): level for level in self.column.levels}
        for at in others:
            text = level_name(values[at])
            if level := alike.get(skeleton(text)):
                self.respelling = self.respelling if self.respelled else (text, level)
                self.respelled += int(rows[at])

    def change(self, columns: int) -> str | None:
        rows, (others, gaps) = int(self.counts.sum()), self.counts[-2:].tolist()
        fitted, counts = self.profile.rows, np.array(self.profile.counts, np.int64)
        unlisted = fitted - self.profile.gaps - int(counts.sum())
        # After Good and Turing: values that were never met are about as common as those that were met once.
        novel = unlisted + int((counts == 1).sum()) + 1
        rare = max(novel, unlisted + int(counts[counts < _COMMON_SHARE * fitted].sum()))
        common = (counts >= _COMMON_SHARE * fitted) & (counts * rows >= 5 * fitted)
        absent = np.flatnonzero(common & (self.counts[:-2] == 0))
        gone = [self.column.levels[at] for at in absent]

        def evident(found: int, before: int) -> bool:
            return found >= _COMMON_SHARE * rows and _beyond_chance(found, rows, before, fitted, columns)

        start = f"Column {self.column.name!r} seems to be spelled in another way:"
        if evident(self.respelled, novel):
            return f"{start} it has {self.respelling[0]!r} where it had {self.respelling[1]!r}."
        new = f"{others / max(rows, 1):.0%} of its values are new, such as {self.example!r}"
        if gone and others / rows >= counts[absent].sum() / fitted / 2 and evident(others, rare):
            return f"{start} {new}, and {gone[0]!r} is gone."
        if rows >= 10 and others / rows >= (1 + novel / fitted) / 2 and evident(others, novel):
            return f"{start} {new}."
        lost = [level for level in gone if level in GAP_WORDS]
        either = self.profile.gaps + sum(counts[self.column.levels.index(level)] for level in lost)
        if lost and _beyond_chance(gaps, gaps, self.profile.gaps + 1, either, columns):
            return (
                f"{start} {lost[0]!r} was a value of its own, and now seems to be missing "
                "(pandas.read_csv keeps it with keep_default_na=False)."
            )
        return None


class ChangeWatch:
    """Give it all the new rows, in any batches, and then ask for `changes`. Dates are expected to move on."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = len(columns)
        numbers = [column for column in columns if isinstance(column.profile, NumberProfile)]
        self.numbers = _NumberWatch(numbers) if numbers else None
        self.categories = [
            _CategoryWatch(column, column.profile)
            for column in columns
            if isinstance(column.profile, CategoryProfile) and column.levels
        ]

    def add(self, frame: pd.DataFrame) -> None:
        if self.numbers:
            self.numbers.add(frame)
        for watch in self.categories:
            watch.add(frame)

    def changes(self) -> list[str]:
        """A sentence for each column that has evidently changed."""
        found = self.numbers.changes(self.columns) if self.numbers else []
        return found + [change for watch in self.categories if (change := watch.change(self.columns))]

    def stop_if_changed(self) -> None:
        if changes := self.changes():
            more = [f"So do {len(changes) - _SHOWN:,} more column(s)."] if len(changes) > _SHOWN else []
            advice = f"The certificate is not about such rows: convert them, or {GO_ON}."
            raise InputError(" ".join([*changes[:_SHOWN], *more, advice]))
