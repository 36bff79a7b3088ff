"""The rows as the check reads them: each column as plain numbers, and the label as a few classes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array, row_codes
from infobound.data.schema import Kind, as_numbers, kind_of
from infobound.decoders.targets import looks_like_classes
from infobound.dependence.inputs import MOST_COLUMNS, evenly_spaced

MANY = 30
"""So many values make a column fine, and a unit that holds over one row in so many is a kind of row."""
WINDOW = 128
THIN_ROWS = 2000

_SERIES_ROWS = 64 * WINDOW
_QUARTILES = np.array([0.25, 0.5, 0.75])


def _name_with(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:{words})$")


ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z]I[dD]$")
_PERSON_NAME = _name_with(
    r"(customer|client|user|patient|subject|participant|person|account|household|session)"
    r"([\W_]?(id|uuid|key|no|number|name))?"
)
_TIME_NAME = _name_with("time|timestamp|datetime|date|day|step|epoch|ts")


@dataclass(frozen=True)
class Symptom:
    """Why the rows are not independent, and what to do if no column can serve as groups."""

    cause: str
    remedy: str
    groups: tuple[tuple[str, ...], ...] = ()
    """Sets of columns that may mark the related rows, the likeliest first."""


def count_distinct(ordered: Array) -> int:
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


@dataclass(frozen=True, eq=False)
class CodedColumn:
    name: str
    kind: Kind
    values: Array
    """Finite numbers, or a category's codes."""

    @classmethod
    def of(cls, name: str, series: pd.Series, rows: Array | slice) -> Self:
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iu":
            return cls(name, "number", series.to_numpy()[rows])
        kind = kind_of(series)
        series = series if isinstance(rows, slice) else series.take(rows)
        if kind == "category":
            return cls(name, kind, pd.factorize(series)[0] + 1)
        values = as_numbers(series)
        known = np.isfinite(values)
        if not known.all():
            values = np.where(known, values, np.median(values[known]) if known.any() else 0.0)
        return cls(name, kind, values)

    @property
    def ordered(self) -> Array:
        return np.sort(self.values)

    @cached_property
    def distinct(self) -> int:
        return count_distinct(self.ordered)

    @property
    def whole(self) -> bool:
        head = self.values[:THIN_ROWS]
        return head.dtype.kind != "f" or bool((head == np.rint(head)).all())

    @property
    def names_people(self) -> bool:
        return bool(_PERSON_NAME.search(self.name))

    @property
    def is_id(self) -> bool:
        return self.names_people or bool(ID_NAME.search(self.name))

    @property
    def tells_time(self) -> bool:
        return self.kind == "date" or (self.kind == "number" and bool(_TIME_NAME.search(self.name)))


def windows(rows: int, most: int) -> Array:
    """At most so many row numbers, in evenly spaced runs of `WINDOW` neighbours."""
    count = most // WINDOW
    starts = np.arange(count) * (rows - WINDOW) // (count - 1)
    return (starts[:, None] + np.arange(WINDOW)).ravel()


def _some_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Of a wide table, evenly spaced columns of each type, so that an id beside an embedding is kept."""
    if frame.shape[1] <= MOST_COLUMNS:
        return frame
    types = np.array([dtype.kind for dtype in frame.dtypes])
    alike = (np.flatnonzero(types == each) for each in set(types))
    kept = [at[evenly_spaced(len(at))] for at in alike]
    return frame.iloc[:, np.unique(np.concatenate(kept))]


def _classes(labels: pd.DataFrame, rows: Array | slice) -> Array:
    """Class numbers from 0. A number gives its quartile, and a vector that of its first entry."""
    first = next(iter(labels.items()))[1]
    if kind_of(first) == "category":
        return row_codes(labels.iloc[rows])
    return classes_of_numbers(CodedColumn.of("", first, rows).values)


def classes_of_numbers(values: Array) -> Array:
    if (
        values.min() >= 0
        and values.max() < 20
        and (values.dtype.kind != "f" or (values == np.rint(values)).all())
    ):
        return values.astype(np.int64, copy=False)
    some = np.sort(values[:: 1 + len(values) // THIN_ROWS])
    if looks_like_classes(some):
        return pd.factorize(values)[0]
    low, middle, high = some[(_QUARTILES * len(some)).astype(int)]
    return (values > low).astype(np.int64) + (values > middle) + (values > high)


@dataclass(frozen=True, eq=False)
class CodedRows:
    columns: tuple[CodedColumn, ...]
    label: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, labels: pd.DataFrame, rows: Array | None) -> Self:
        """``rows`` are those to read; None stands for all."""
        read = slice(None) if rows is None else rows
        columns = tuple(
            CodedColumn.of(str(name), values, read) for name, values in _some_columns(frame).items()
        )
        return cls(columns, _classes(labels, read))

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: Array | slice) -> Self:
        columns = tuple(CodedColumn(column.name, column.kind, column.values[rows]) for column in self.columns)
        return replace(self, columns=columns, label=self.label[rows])

    @cached_property
    def thinned(self) -> Self:
        """Evenly spaced rows. Units of thousands of rows, and slow series, look ordinary in size here."""
        return self if len(self) <= THIN_ROWS else self.take(slice(None, None, 1 + len(self) // THIN_ROWS))

    @cached_property
    def in_windows(self) -> Self:
        """All rows, or of many only some runs of `WINDOW` neighbours."""
        return self if len(self) <= _SERIES_ROWS else self.take(windows(len(self), _SERIES_ROWS))

    @cached_property
    def shares(self) -> Array:
        """Of each class."""
        return np.bincount(self.label) / len(self)

    @cached_property
    def fine(self) -> list[CodedColumn]:
        """The columns with many values."""
        pairs = zip(self.columns, self.thinned.columns, strict=True)
        return [column for column, thinned in pairs if thinned.distinct >= MANY]

    def probes(self, rows: Array, count: int) -> Array:
        """Some of ``rows``, with the classes about equally often. The same rows give the same probes."""
        ranks = scrambled(rows) * self.shares[self.label[rows]]
        return rows[np.argsort(ranks)[:count]]


def scrambled(numbers: Array) -> Array:
    """A hash of each number, as 64 bits."""
    bits = numbers.view(np.uint64) if numbers.itemsize == 8 else numbers.astype(np.float64).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


def standard_points(columns: list[CodedColumn]) -> Array:
    """One row for each column, with mean 0 and variance 1."""
    points = np.array([column.values for column in columns], np.float64, ndmin=2)
    points /= np.maximum(np.maximum(points.max(axis=1), -points.min(axis=1)), 1e-300)[:, None]
    points -= points.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", points, points) / points.shape[1])
    points /= np.maximum(spread, 1e-300)[:, None]
    return points


def squared_distances(points: Array, probes: Array) -> Array:
    """From each probe to every row, less a constant for each probe, in single precision."""
    rough = points.astype(np.float32)
    distances = (-2 * rough[:, probes].T) @ rough
    distances += np.einsum("ij,ij->j", rough, rough)
    return distances


def memorised(
    sample: CodedRows, probes: Array, inside: Array, outside: Array, purity: float, loss: float
) -> bool:
    """Whether the label is known from a related row, and partly lost when all of those are held out.

    ``inside`` and ``outside`` say whether each probe's label differs from that of a related row, and from
    that of the nearest other row. The first may be at most ``purity`` times as common, and the difference
    must be clear, and at least the share ``loss`` of what a guess would miss.
    """
    missed_inside, missed_outside = int(inside.sum()), int(outside.sum())
    by_chance = (1 - sample.shares[sample.label[probes]]).sum()
    least = max(loss * by_chance, 2.4 * np.sqrt(missed_outside + missed_inside), 1)
    return missed_inside <= purity * missed_outside and missed_outside - missed_inside >= least
