"""`Holdout`: the one place that splits rows, and that knows which of them belong together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_floats, as_frame, no_missing, row_codes
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.schema import as_numbers, kind_of
from infobound.data.streams import Hashed, Seed, Streams

_NO_ROWS = np.empty(0, np.int64)
_LATEST_SHARE = 0.2
_Value = TypeVar("_Value")


def group_codes(groups: Any) -> Array | None:
    if groups is None:
        return None
    frame = as_frame(groups, "groups")
    no_missing(frame, "groups")
    return row_codes(frame)


def _split_by_time(time: Any) -> tuple[Array, Array]:
    """The earlier rows and the latest fifth, each in time order."""
    column = as_frame(time, "time")
    no_missing(column, "time")
    if column.shape[1] > 1 or kind_of(column.iloc[:, 0]) == "category":
        raise InputError("time must be one column of dates or numbers.")
    times = as_numbers(column.iloc[:, 0])
    second = times[times > times.min()].min(initial=np.inf)
    earlier = np.count_nonzero(times < max(np.quantile(times, 1 - _LATEST_SHARE, method="higher"), second))
    if len(times) - earlier < 2:
        raise InputError("time must set at least two rows after the others, but it barely varies.")
    order = np.argsort(times, kind="stable")
    return order[:earlier], order[earlier:]


def sampling_weights(weights: Any) -> Array | None:
    if weights is None:
        return None
    values = as_floats(weights, "weights").astype(np.float64)
    if values.size != len(values):
        raise InputError(f"weights must hold one number a row, but its shape is {values.shape}.")
    if (values < 0).any():
        raise InputError(f"weights must not be negative, but row {values.argmin()} has {values.min():g}.")
    return values.ravel()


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
    streams: Streams
    is_test: bool = False
    weights: Array | None = None
    """Sampling weights, scaled so that none is above 1."""

    def __len__(self) -> int:
        return len(self.rows)

    def noise(self, encoder: str) -> np.random.Generator:
        """The same each time for one encoder on this part, and unrelated to any other."""
        return self.streams(f"noise/{'test' if self.is_test else 'rank'}/{encoder}")


def cached_by_part(method: Callable[[Any, Part], _Value]) -> Callable[[Any, Part], _Value]:
    """Compute a method once for each part, and keep the value for as long as its object lives."""

    @wraps(method)
    def cached(self: Any, part: Part) -> _Value:
        values = vars(self).setdefault(f"_cached_{method.__name__}", {})
        if part not in values:
            values[part] = method(self, part)
        return values[part]

    return cached


@dataclass(frozen=True, eq=False)
class Holdout:
    """A job's rows: those that train encoders, those that rank them, and those that test them.

    No group lies on both sides of the test, and the rank and test parts hold one random row of each group.
    """

    rows: int
    streams: Streams
    groups: Array | None = None
    """Each row's group, numbered from 0."""
    sampling: Sampling = field(default_factory=Sampling)
    """A job replaces this with what `review_rows` finds, before it certifies."""
    earlier: Array | None = None
    """With a time for each row: those that the certificate is about, in time order."""
    latest: Array = field(default_factory=_NO_ROWS.copy)
    """The others, in time order. They neither train, rank nor test."""
    weights: Array | None = None
    """Each row's sampling weight, as given."""
    train: Array = field(default_factory=_NO_ROWS.copy)
    """In random order, with every row of each group."""
    held: Array = field(default_factory=_NO_ROWS.copy)
    """The independent rows that do not train. Encoders may be run on them, but never fitted."""
    _rank: Array = field(default_factory=_NO_ROWS.copy)
    _test: Array = field(default_factory=_NO_ROWS.copy)

    @classmethod
    def of(
        cls, rows: int, rng: Seed, *data: Hashed, groups: Any = None, weights: Any = None, time: Any = None
    ) -> Self:
        """Rows that are not split yet. ``data`` is hashed with the seed: see `Streams`."""
        codes, weighing = group_codes(groups), sampling_weights(weights)
        earlier, latest = (None, _NO_ROWS) if time is None else _split_by_time(time)
        return cls(
            rows,
            Streams.of(rng, *data, codes, weighing),
            codes,
            Sampling(codes is not None),
            earlier,
            latest,
            weighing,
        )

    @property
    def grouped(self) -> bool:
        return self.groups is not None

    @property
    def units(self) -> int:
        """How many independent draws there are: groups, or else rows."""
        if self.groups is None:
            return self.rows - len(self.latest)
        return int(np.count_nonzero(np.bincount(np.delete(self.groups, self.latest))))

    @property
    def test_rows(self) -> int:
        return len(self._test)

    @cached_property
    def rank(self) -> Part:
        return Part(self._rank, self.streams, weights=self.weights_of(self._rank))

    @cached_property
    def weight_cap(self) -> float | None:
        """The largest weight before the test. A bet needs a known limit, so larger ones are cut to this."""
        if self.weights is None:
            return None
        cap = float(self.weights[self.train if len(self.train) else self._rank].max(initial=0))
        if cap == 0:
            raise InputError("Nearly every weight is zero: leave out the rows that do not count.")
        return cap

    @property
    def drawn(self) -> Sampling:
        """What a certificate from these rows says about them."""
        return replace(self.sampling, weight_cap=self.weight_cap)

    def weights_of(self, rows: Array) -> Array | None:
        """Capped, and scaled so that none is above 1."""
        return None if self.weights is None else np.minimum(self.weights[rows] / self.weight_cap, 1.0)

    def independent(self, rows: Array | None = None, purpose: str = "one of each group") -> Array:
        """One random row of each group among ``rows``, in random order. By default, among all rows."""
        rows = self.streams("order").permutation(self.rows) if rows is None else rows
        return one_per_group(rows, self.groups, self.streams(purpose))

    def _groups_of(self, rows: Array) -> Array | None:
        return None if self.groups is None else pd.factorize(self.groups[rows])[0]

    def split(
        self,
        train: float = 0.0,
        *,
        most_train: int | None = None,
        most_held: int | None = None,
        always_train: Array = _NO_ROWS,
    ) -> Self:
        """That share of the units trains, and the others are held for the test.

        The rows ``always_train`` are whole groups. They take no part in the draw, and come last.
        """
        free = np.delete(np.arange(self.rows), np.concatenate([always_train, self.latest]))
        rng = self.streams("split")
        parts = [
            free[part] for part in split_rows(len(free), [train] * (train > 0), rng, self._groups_of(free))
        ]
        training = np.concatenate([*parts[:-1], always_train])[:most_train]
        held = self.independent(parts[-1], "test rows")[:most_held]
        return replace(self, train=training, held=held, _test=held)

    def ranked_on_held(self, share: float) -> Self:
        """That share of the held rows ranks the candidates, and the others test them."""
        if len(self.held) < 2:
            what = "groups" if self.grouped else "rows"
            raise InputError(f"At least 2 {what} are needed to rank and to test, but there is 1.")
        cut = int(np.clip(np.rint(share * len(self.held)), 1, len(self.held) - 1))
        return self.in_sequence(self.held, cut)

    def in_sequence(self, order: Array, pilot: int) -> Self:
        """Of these `independent` rows, the first so many are learnt from and the others test."""
        return replace(self, held=order, _rank=order[:pilot], _test=order[pilot:])

    def folds(self, count: int, purpose: str) -> Array:
        """A fold for each training row. No group spans two."""
        return folds(len(self.train), count, self.streams(purpose), self._groups_of(self.train))

    def ranked_on_train(self, unseen: Array) -> tuple[Self, Array]:
        """Rank on the training rows that ``unseen`` marks, which a family keeps from their models.

        Also returns each ranking row's place among the training rows.
        """
        rng = self.streams("ranking rows")
        places = one_per_group(np.flatnonzero(unseen), self._groups_of(self.train), rng)
        return replace(self, _rank=self.train[places]), places

    def unseen_latest(self) -> Array:
        """Independent rows among the latest, in random order, from groups that did not train."""
        rows = self.streams("latest rows").permutation(self.latest)
        if self.groups is not None:
            rows = rows[~np.isin(self.groups[rows], self.groups[self.train])]
        return self.independent(rows, "latest groups")

    def _with_groups(self, rows: Array) -> Array:
        """For every row of the job, whether it is one of these or shares a group with one."""
        units = np.arange(self.rows) if self.groups is None else self.groups
        return np.isin(units, units[rows])

    def searchable(self) -> tuple[Array, Array]:
        """The rows that a test query may search among, and which of them a ranking query may, too.

        They are independent of the queries: no query finds itself or its own group.
        """
        rows = np.setdiff1d(np.flatnonzero(~self._with_groups(self._test)), self.latest, assume_unique=True)
        return rows, ~self._with_groups(self._rank)[rows]

    def open_test(self) -> Part:
        """The test rows, for `certify` alone. Nothing may be fitted, ranked or chosen after this."""
        return Part(self._test, self.streams, is_test=True, weights=self.weights_of(self._test))
