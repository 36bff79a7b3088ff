"""Readable conditions on one column, and the grid of slots on which good ones are found."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.schema import Column, Schema
from infobound.decoders.quantisers import fit_bins
from infobound.files.sql import SqlWriter, number_literal

SLOTS = 50
"""For each column: bins or levels, then unlisted levels, and last of all missing values."""


def comparable(column: Column, values: pd.Series) -> Array:
    """The numbers that conditions compare. Dates count in whole days, as SQL's date() does."""
    numbers = column.encode(values)
    return np.floor(numbers) if column.kind == "date" else numbers


@dataclass(frozen=True)
class ComparedRows:
    """Rows whose columns are each read once, however many cards or lists of rules compare them."""

    frame: pd.DataFrame
    _read: dict[str, Array] = field(default_factory=dict)

    def values(self, column: Column) -> Array:
        if column.name not in self._read:
            self._read[column.name] = comparable(column, self.frame[column.name])
        return self._read[column.name]


@dataclass(frozen=True)
class Condition:
    """Holds for low < value <= high, or for the listed ``levels`` (all others, if ``negated``)."""

    column: Column
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] | None = None
    negated: bool = False
    missing: bool = False
    """Whether it also holds where the value is missing."""

    def holds(self, values: Array) -> Array:
        """``values`` come from `comparable`."""
        absent = np.isnan(values)
        if self.levels is not None:
            met = np.isin(values, [self.column.levels.index(level) for level in self.levels]) != self.negated
        else:
            met = (self.low is None or values > self.low) & (self.high is None or values <= self.high)
        return np.where(absent, self.missing, met)

    def _bound(self, value: float) -> str:
        return str(np.datetime64(int(value), "D")) if self.column.kind == "date" else number_literal(value)

    def __str__(self) -> str:
        name = self.column.name
        if self.levels == () and not self.negated:
            return f"{name} is missing"
        if self.levels:
            listed = ", ".join(self.levels)
            verb = ("is not", "is") if len(self.levels) == 1 else ("not in", "in")
            text = f"{name} {verb[not self.negated]} " + (listed if len(self.levels) == 1 else f"({listed})")
        elif self.high is not None:
            below = "" if self.low is None else f"{self._bound(self.low)} < "
            text = f"{below}{name} ≤ {self._bound(self.high)}"
        else:
            text = f"{name} is known" if self.low is None else f"{name} > {self._bound(self.low)}"
        return f"({text} or missing)" if self.missing else text

    def sql(self, writer: SqlWriter) -> str:
        if self.column.kind == "category":
            return writer.among(self.column, self.levels or (), self.negated, self.missing)
        if self.levels == ():
            return writer.is_missing(self.column) if self.missing else "FALSE"
        return writer.within(self.column, self.low, self.high, self.missing)


def _shortest(low: float, high: float) -> float:
    """A number with few digits, well inside the interval."""
    if not 1e-300 < high - low < 1e300:
        return low
    coarse, margin = -math.ceil(math.log10(high - low)) - 1, (high - low) / 50
    steps = (round(low / 2 + high / 2, digits) for digits in range(coarse, coarse + 4))
    return next((step for step in steps if low + margin < step < high - margin), low)


def _short_edges(values: Array) -> Array:
    """Quantile edges, each moved up a little to have few digits.

    An edge never lies on a fraction that repeats, since 0.3 is larger in single than in double precision.
    """
    values = values[np.isfinite(values)]
    distinct, counts = np.unique(values, return_counts=True)
    # A very common value, such as 0, needs only one bin, which leaves the others for the rest.
    edges = fit_bins(distinct, [SLOTS - 2], np.minimum(counts, max(1, len(values) // SLOTS)))[0].edges
    shortened = []
    for edge, following in pairwise([*edges.tolist(), *distinct[-1:].tolist()]):
        at = int(np.searchsorted(distinct, edge))
        heavy = counts[at] > len(values) / (2 * SLOTS)
        step = _shortest(edge, max(float(distinct[at + 1]), edge if heavy else edge / 2 + following / 2))
        shortened.append(edge if edge.is_integer() and (heavy or not step.is_integer()) else step)
    return np.array(shortened, np.float64)


@dataclass(frozen=True)
class Grid:
    schema: Schema
    edges: tuple[Array, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        schema = Schema.fit(frame, max_levels=SLOTS - 2)
        numbers = (
            np.empty(0) if c.kind == "category" else comparable(c, frame[c.name]) for c in schema.columns
        )
        return cls(schema, tuple(map(_short_edges, numbers)))

    @property
    def nominal(self) -> Array:
        return np.array([column.kind == "category" for column in self.schema.columns])

    def slots(self, frame: pd.DataFrame) -> Array:
        slots = np.empty((len(frame), len(self.edges)), np.uint8)
        for at, (column, edges) in enumerate(zip(self.schema.columns, self.edges, strict=True)):
            values = comparable(column, frame[column.name])
            found = values if column.kind == "category" else np.searchsorted(edges, values)
            slots[:, at] = np.where(np.isnan(values), SLOTS - 1, found)
        return slots

    def condition(self, at: int, mask: Array) -> Condition:
        """The condition that holds in the slots of column ``at`` that ``mask`` marks."""
        column, edges, missing = self.schema.columns[at], self.edges[at], bool(mask[-1])
        if column.kind == "category":
            negated = bool(mask[len(column.levels)])
            levels = tuple(sorted(v for v, on in zip(column.levels, mask, strict=False) if on != negated))
            return Condition(column, levels=levels, negated=negated, missing=missing)
        inside = np.flatnonzero(mask[: len(edges) + 1])
        if len(inside) == 0:
            return Condition(column, levels=(), missing=missing)
        low = float(edges[inside[0] - 1]) if inside[0] else None
        return Condition(
            column, low, float(edges[inside[-1]]) if inside[-1] < len(edges) else None, missing=missing
        )

    def readable(self, at: int, mask: Array) -> Condition:
        """Where no fitted row has an unlisted level, such rows go whichever way gives the shorter list."""
        known = len(self.schema.columns[at].levels)
        if 0 < known < SLOTS - 2:
            mask = mask.copy()
            mask[known] = 2 * mask[:known].sum() > known
        return self.condition(at, mask)


def slot_sums(slots: Array, weights: Array) -> Array:
    """The rows' weights, summed in each slot of each column."""
    width = slots.shape[1]
    flat = (slots + SLOTS * np.arange(width)).ravel()
    return (
        np.bincount(flat, np.repeat(weights, width), width * SLOTS).reshape(width, SLOTS).astype(np.float64)
    )


def best_masks(sums: Array, nominal: Array, toll: float) -> tuple[Array, Array]:
    """For each column, the slots of the condition with the highest sum, and that sum.

    A number's condition is an interval, and an end that is not open must earn ``toll``. Levels too light
    to matter follow the majority, which keeps the list short.
    """
    known, columns, places = sums[:, :-1], np.arange(len(sums)), np.arange(SLOTS - 1)
    through = np.cumsum(known, axis=1)
    opening = through - known + toll * (places > 0)
    closing = through - toll * (places < SLOTS - 2) - np.minimum.accumulate(opening, axis=1)
    last = SLOTS - 2 - closing[:, ::-1].argmax(axis=1)
    first = np.where(places <= last[:, None], opening, np.inf).argmin(axis=1)
    interval = (places >= first[:, None]) & (places <= last[:, None]) & (closing[columns, last] > 0)[:, None]
    light = toll / 8
    majority = (known > light).sum(axis=1) > (known < -light).sum(axis=1)
    subset = np.where(np.abs(known) <= light, majority[:, None], known > 0)
    masks = np.column_stack([np.where(nominal[:, None], subset, interval), sums[:, -1] > 0])
    return masks, (sums * masks).sum(axis=1)
