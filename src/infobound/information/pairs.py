"""One column against another, reduced to counts of distinct pairs before anything is drawn or fitted."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_numbers, exceeds_floats, kind_of
from infobound.data.streams import Seed, Streams
from infobound.decoders.methods import Method
from infobound.decoders.models.counts import Cells
from infobound.decoders.table_games import BlockCounts, TableGame, draw_counts
from infobound.decoders.table_plan import FEW_VALUES, worth_binning
from infobound.decoders.targets import Target, looks_like_classes
from infobound.measures.plugin import as_weights

MAX_ROWS = 10**9 - 1
"""The limit of NumPy's hypergeometric draws."""

_CHUNK = 1 << 15
_MAX_DENSE_CELLS = 1 << 18


def first_rows(rows: int) -> int:
    """How many rows a small count table learns from before the betting starts."""
    return max(1, min(round(rows**0.65), rows // 2))


def _count_integers(t: Array, y: Array) -> tuple[Array, Array, Array] | None:
    """Distinct pairs and their counts, in cache-sized chunks; None for large or negative values."""
    table = np.zeros((0, 0), np.int64)
    start = 0
    while start < len(t):
        rows = slice(start, start + max(_CHUNK, 2 * table.size))
        first, second = t[rows].astype(np.int64, copy=False), y[rows].astype(np.int64, copy=False)
        # Read as unsigned, a negative value is huge, so one maximum checks both ends.
        height, width = (int(part.view(np.uint64).max()) + 1 for part in (first, second))
        height, width = max(height, table.shape[0]), max(width, table.shape[1])
        if height * width > _MAX_DENSE_CELLS:
            return None
        keys = first * width
        keys += second
        earlier, table = table, np.bincount(keys, minlength=height * width).reshape(height, width)
        table[: earlier.shape[0], : earlier.shape[1]] += earlier
        start = rows.stop
    codes, labels = table.nonzero()
    return codes, labels, table[codes, labels]


class Coded(NamedTuple):
    """A column as codes that rise with its numbers, if it has any."""

    codes: Array
    numbers: Array | None
    """Of each code."""

    @classmethod
    def of(cls, values: pd.Series | Array) -> Self:
        values = values if isinstance(values, pd.Series) else pd.Series(values)
        if kind_of(values) == "category":
            return cls(pd.factorize(values, use_na_sentinel=False)[0], None)
        if values.dtype.kind == "f":
            numbers, codes = np.unique(as_numbers(values), return_inverse=True)
            return cls(codes, numbers)
        codes, found = pd.factorize(values, sort=True, use_na_sentinel=False)
        numbers = as_numbers(pd.Series(found))
        if exceeds_floats(pd.Series(found)):  # Bins follow the order alone, which floats would lose here.
            numbers = np.where(np.isnan(numbers), np.nan, 2.0**40 + np.arange(len(numbers)))
        return cls(codes, numbers)

    def by_frequency(self, weights: Array | None) -> Self:
        """Codes that do not change when values are renamed or rescaled. Unused ones are dropped."""
        counts = np.bincount(self.codes, weights)
        order = counts.argsort(kind="stable")[len(counts) - np.count_nonzero(counts) :]
        rank = np.empty(len(counts), np.int64)
        rank[order] = np.arange(len(order))
        return type(self)(rank[self.codes], None if self.numbers is None else self.numbers[order])


def _small_integers(values: pd.Series | Array | Coded) -> Array | None:
    if isinstance(values, Coded):
        return values.codes
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub":
        return values.to_numpy() if isinstance(values, pd.Series) else values
    return None


def _counted_part(values: pd.Series | Array | Coded, codes: Array) -> Coded:
    """For some of the `_small_integers` of ``values``."""
    if isinstance(values, Coded):
        return Coded(codes, values.numbers)
    return Coded(codes, np.arange(codes.max() + 1.0))


@dataclass(frozen=True)
class Pairs:
    t: Array
    y: Array
    counts: Array
    t_numbers: Array | None
    """The number that each code of t stands for; None for a category."""
    y_numbers: Array | None

    @classmethod
    def of_columns(cls, t: pd.Series | Array, y: pd.Series | Array | Coded) -> Self:
        """A label that meets many columns may be coded once."""
        first, second = _small_integers(t), _small_integers(y)
        if first is not None and second is not None and (counted := _count_integers(first, second)):
            return cls._of(_counted_part(t, counted[0]), _counted_part(y, counted[1]), counted[2])
        return cls._of(Coded.of(t), y if isinstance(y, Coded) else Coded.of(y), None)

    @classmethod
    def of_table(cls, table: Any) -> Self:
        counts = as_weights(table, "counts", 2)
        if (counts != np.rint(counts)).any():
            raise InputError(
                "counts must hold whole numbers of rows; for a known law use plugin_mutual_information."
            )
        if counts.sum() > MAX_ROWS:
            raise InputError(f"counts holds {counts.sum():,.0f} rows, and the limit is {MAX_ROWS:,}.")
        t, y = (Coded(pd.factorize(part)[0], None) for part in np.nonzero(counts))
        return cls._of(t, y, counts[counts > 0])

    @classmethod
    def _of(cls, t: Coded, y: Coded, weights: Array | None) -> Self:
        (codes, t_numbers), (labels, y_numbers) = t.by_frequency(weights), y.by_frequency(weights)
        width = int(labels.max()) + 1
        keys = codes * width + labels
        if weights is None:
            keys, counts = np.unique(keys, return_counts=True)
        else:
            order = keys.argsort()
            keys, counts = keys[order], weights[order].astype(np.int64)
        codes, labels = np.divmod(keys, width)
        return cls(codes, labels, counts, t_numbers, y_numbers)

    def streams(self, rng: Seed) -> Streams:
        return Streams.of(rng, self.t, self.y, self.counts)

    def game(self, streams: Streams, method: Method, target_type: str) -> Game:
        rng, rows = streams("blocks"), int(self.counts.sum())
        pilot = draw_counts(self.counts, first_rows(rows), rng)
        met = pilot.nonzero()[0]
        distinct, labels = (np.count_nonzero(np.bincount(part[met])) for part in (self.t, self.y))
        if max(distinct, labels) > FEW_VALUES:
            # Choosing bins takes more rows than learning a small table does.
            more = min(round(rows**0.82), rows // 4) - first_rows(rows)
            pilot = pilot + draw_counts(self.counts - pilot, max(more, 0), rng)
            met = pilot.nonzero()[0]
            distinct = np.count_nonzero(np.bincount(self.t[met]))

        y = self.y
        if self.y_numbers is not None and target_type != "class":
            numbers = self.y_numbers[self.y]
            if target_type == "numeric" or not looks_like_classes(numbers[met], pilot[met]):
                y = numbers
        ordered = self.t_numbers is not None
        if y is self.y and not (ordered and worth_binning(int(distinct), int(pilot.sum()))):
            # There is no decoder to choose: the pairs are the cells of the table.
            cells = Cells(self.t, y, np.zeros(int(y.max()) + 1, np.int64))
            return TableGame(cells, BlockCounts.of_counts(pilot, self.counts, rng))

        values = self.t if self.t_numbers is None else self.t_numbers[self.t]
        target = Target("class" if y is self.y else "numeric", y[met], streams, pilot[met])
        plan = method.plan_column(values[met], ordered, target, rows - target.rows)
        return plan.counted_game(values, y, pilot, self.counts, rng)
