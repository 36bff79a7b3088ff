"""The column that `compress` is asked to hide."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.data.checks import row_codes, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.schema import has_names
from infobound.metrics.gap import gap_requirement, group_sizes, hidden_frame
from infobound.metrics.requirement import Requirement


def hidden_values(hide: Any, table: pd.DataFrame) -> Any:
    """``hide`` holds a value for each row, or names columns of the table."""
    names = [hide] if np.isscalar(hide) else hide
    if isinstance(names, list | tuple) and len(names) < min(len(table), table.shape[1] + 2):
        if lacking := [name for name in names if str(name) not in table.columns]:
            raise InputError(f"hide names the column {lacking[0]!r}, which X lacks.")
        return table[[str(name) for name in names]]
    same_rows(X=table, hide=hide)
    return hide


@dataclass(frozen=True)
class HiddenColumn:
    frame: pd.DataFrame
    requirement: Requirement
    named: bool
    """Whether the frame's names are the user's own."""

    @classmethod
    def of(cls, hide: Any, max_gap: Any, table: pd.DataFrame) -> Self | None:
        if hide is None:
            if max_gap is not None:
                raise InputError("max_gap needs hide, the column whose groups it is about.")
            return None
        hide = hidden_values(hide, table)
        frame = hidden_frame(hide)
        return cls(frame, gap_requirement(frame, max_gap), has_names(hide))

    @property
    def note(self) -> str:
        return (
            f"The code does not read {self.requirement.label}, but it may use other columns that give it "
            "away, in order to even out the groups."
        )

    def copies(self, table: pd.DataFrame, holdout: Holdout, predicted: list[str]) -> list[str]:
        """The table's columns that have a hidden one's name or, on the training rows, its groups."""
        training, hidden = table.take(holdout.train), self.frame.take(holdout.train)
        wanted = [row_codes(hidden), *(row_codes(hidden[[name]]) for name in hidden.columns)]
        named = set(hidden.columns) if self.named else set()

        def same(values: pd.Series) -> bool:
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            return any(np.array_equal(codes, each) for each in wanted if each.any())

        copies = [str(name) for name, values in training.items() if name in named or same(values)]
        if len(copies) == table.shape[1] or set(copies) & set(predicted):
            raise InputError(f"{copies[0]!r} is the hidden column, so the code cannot be made from it.")
        return copies

    def obstacle(self, holdout: Holdout, delta: float) -> str | None:
        """Why the ceiling is out of reach. It counts test rows too, which is safe: it only withholds."""
        sizes, level = group_sizes(self.frame), self.requirement.level
        if level is None:
            return None
        needed = math.log(1 / delta) / (2 * level**2)
        tested = sizes.min() * holdout.test_rows / holdout.rows
        if tested >= needed:
            # The proof needs the groups to be known before the test.
            untrained = sizes.index.difference(group_sizes(self.frame.take(holdout.train)).index)
            if untrained.empty:
                return None
            return (
                f"the group {untrained[0]!r} of {self.requirement.label} has no training row. Join it to "
                "another group, or leave its rows out."
            )
        return (
            f"the group {sizes.idxmin()!r} of {self.requirement.label} has only {sizes.min():,} of the "
            f"rows, about {tested:,.0f} of them in the test, and a gap of at most {level:g} needs over "
            f"{needed:,.0f} test rows of each group. Join small groups, leave their rows out, or allow a "
            "larger gap."
        )
