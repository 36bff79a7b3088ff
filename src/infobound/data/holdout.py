"""`Holdout`: the one place that splits rows, and that knows which of them belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame, no_missing, row_codes
from infobound.data.errors import InputError
from infobound.data.streams import Hashed, Seed, Streams


def group_codes(groups: Any) -> Array | None:
    if groups is None:
        return None
    frame = as_frame(groups, "groups")
    no_missing(frame, "groups")
    return row_codes(frame)


def split_rows(
    rows: int, shares: Sequence[float], rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """Shuffled row numbers in len(shares) + 1 parts, the last taking what is left.

    With ``groups`` (from `group_codes`), the shares are of groups and no group spans two parts.
    """
    units = rows if groups is None else int(groups.max()) + 1
    parts = len(shares) + 1
    if units < parts:
        what = "rows" if groups is None else "groups"
        raise InputError(f"At least {parts} {what} are needed to split the data, but there are {units}.")
    steps = np.arange(1, parts)
    cuts = np.rint(np.cumsum(shares) * units).astype(int)
    cuts = np.maximum.accumulate(np.clip(cuts - steps, 0, units - parts)) + steps  # no part is empty
    order = rng.permutation(rows)
    if groups is None:
        return np.split(order, cuts)
    part = np.searchsorted(cuts, rng.permutation(units), side="right")[groups[order]]
    return [order[part == index] for index in range(parts)]


def one_per_group(rows: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """One random row of each group among ``rows``, in random order: these rows are independent."""
    if groups is None:
        return rows
    rows = rng.permutation(rows)
    # The second shuffle matters: by first appearance, large groups would come first.
    return rng.permutation(rows[np.unique(groups[rows], return_index=True)[1]])


def folds(rows: int, count: int, rng: np.random.Generator, groups: Array | None = None) -> Array:
    """A fold number for each row; ``groups`` may be any integer codes."""
    units = np.arange(rows) if groups is None else pd.factorize(groups)[0]
    return (rng.permutation(int(units.max()) + 1) % count)[units]


@dataclass(frozen=True, eq=False)
class Part:
    """Independent rows in random order. Parts compare by identity, so they can key a cache."""

    rows: Array
    """Positions in the job's table."""
    is_test: bool = False

    def __len__(self) -> int:
        return len(self.rows)


_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Holdout:
    """A job's rows: those that train encoders, those that rank them, and those that test them.

    No group lies on both sides of the test, and the rank and test parts hold one random row of each group.
    """

    rows: int
    streams: Streams
    groups: Array | None = None
    """Each row's group, numbered from 0."""
    train: Array = field(default_factory=_NO_ROWS.copy)
    """In random order, with every row of each group."""
    rank: Part = Part(_NO_ROWS)
    _test: Part = Part(_NO_ROWS, is_test=True)

    @classmethod
    def of(cls, rows: int, rng: Seed, *data: Hashed, groups: Any = None) -> Self:
        """Rows that are not split yet. ``data`` is hashed with the seed: see `Streams`."""
        codes = group_codes(groups)
        return cls(rows, Streams.of(rng, *data, codes), codes)

    @property
    def grouped(self) -> bool:
        return self.groups is not None

    @property
    def units(self) -> int:
        """How many independent draws there are: groups, or else rows."""
        return self.rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def test_rows(self) -> int:
        return len(self._test)

    def independent(self, rows: Array | None = None, purpose: str = "one of each group") -> Array:
        """One random row of each group among ``rows``, in random order. By default, among all rows."""
        rows = self.streams("order").permutation(self.rows) if rows is None else rows
        return one_per_group(rows, self.groups, self.streams(purpose))

    def split(
        self,
        *,
        train: float = 0.0,
        rank: float = 0.0,
        most_train: int | None = None,
        most_test: int | None = None,
    ) -> Self:
        """These shares of the units train and rank, and the others test."""
        parts = split_rows(
            self.rows, [share for share in (train, rank) if share], self.streams("split"), self.groups
        )
        return replace(
            self,
            train=parts[0][:most_train] if train else _NO_ROWS,
            rank=Part(self.independent(parts[-2], "ranking rows") if rank else _NO_ROWS),
            _test=Part(self.independent(parts[-1], "test rows")[:most_test], is_test=True),
        )

    def folds(self, count: int, purpose: str) -> Array:
        """A fold for each training row. No group spans two."""
        groups = None if self.groups is None else self.groups[self.train]
        return folds(len(self.train), count, self.streams(purpose), groups)

    def ranked_on(self, held: Array) -> tuple[Self, Array]:
        """Rank on the training rows that ``held`` marks, which cross-fitting has kept from their models.

        Also returns each ranking row's place among the training rows.
        """
        groups = None if self.groups is None else self.groups[self.train]
        places = one_per_group(np.flatnonzero(held), groups, self.streams("ranking rows"))
        return replace(self, rank=Part(self.train[places])), places

    def open_test(self) -> Part:
        """The test rows. Nothing may be fitted, ranked or chosen after this."""
        return self._test
