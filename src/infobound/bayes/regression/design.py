"""From columns to the features of a regression."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Column, Schema
from infobound.data.standardiser import centre_and_spread

MISSING = np.inf
"""Stands for a missing value where values are compared. The data hold no infinity."""

_LARGEST = 1e100
_LARGEST_UNSCALED = 1e10


def encoded_blocks(schema: Schema, data: Any) -> Iterator[Array]:
    """The schema's values a block of rows at a time, transposed so that each column is a row."""
    frame = schema.match(data)
    step = max(1024, 2**19 // frame.shape[1])
    for start in range(0, len(frame), step):
        values = schema.encode(frame.iloc[start : start + step]).T
        wild = np.abs(values) > _LARGEST
        if wild.any():
            column, row = np.argwhere(wild)[0]
            name = schema.names[column]
            raise InputError(f"Column {name!r} has a value beyond 1e100, or infinite, in row {start + row}.")
        yield values


def encode(schema: Schema, frame: pd.DataFrame) -> Array:
    """One copy of all the blocks. float32 data stay float32."""
    values = np.empty(frame.shape[::-1], np.float32 if set(frame.dtypes) == {np.dtype("f4")} else np.float64)
    start = 0
    for block in encoded_blocks(schema, frame):
        values[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    return values


def decode(schema: Schema, values: Array) -> pd.DataFrame:
    """The table again, with its numbers shared and its categories as their codes."""
    columns: dict[str, Any] = {}
    for column, held in zip(schema.columns, values, strict=True):
        if column.kind == "category":
            columns[column.name] = pd.Categorical(held)
        else:
            columns[column.name] = (
                np.rint(held * 86_400e6).astype("datetime64[us]") if column.kind == "date" else held
            )
    return pd.DataFrame(columns, copy=False)


def constant_columns(schema: Schema, values: Array, rows: Array | slice) -> list[int]:
    """The positions of the numbers and dates that have at most one value in these rows, gaps aside."""
    return [
        position
        for position, column in enumerate(schema.columns)
        if column.kind != "category"
        and not np.fmin.reduce(held := values[position, rows]) < np.fmax.reduce(held)
    ]


# A feature is (column position, level or NaN for the number itself, value when missing, centre, scale).
Feature = tuple[int, float, float, float, float]


def _number_features(
    position: int, name: str, values: Array, centred: bool, scaled: bool
) -> tuple[float, list[Feature]]:
    missing = np.isnan(values)
    if not scaled and (np.abs(values) > _LARGEST_UNSCALED).any():
        raise InputError(f"Column {name!r} has values beyond 1e10: rescale it, or leave standardize on.")
    mean, spread = (float(moment[0]) for moment in centre_and_spread(values.astype(np.float64)[:, None]))
    centre = mean if centred else 0.0
    scale = math.hypot(spread, mean - centre) if scaled else 1.0
    if scale <= 1 / _LARGEST:
        scale = max(abs(mean), 1.0)
    features = [(position, np.nan, mean, centre, scale)]
    if missing.any():
        features.append((position, MISSING, MISSING, float(missing.mean()) * centred, 1.0))
    return centre, features


def _level_features(
    position: int, column: Column, values: Array, intercept: bool, centred: bool
) -> tuple[float, list[Feature]]:
    last = len(column.levels)
    counts = np.bincount(np.where(np.isnan(values), last, values).astype(np.intp), minlength=last + 1)
    # Order and ties go by name, since the schema's own order reflects rows that this design must not see.
    seen = [code for code in [*sorted(range(last), key=column.levels.__getitem__), last] if counts[code]]
    reference = max(seen, key=counts.__getitem__) if intercept else -1
    levels = {code: MISSING if code == last else float(code) for code in [*seen, -1]}
    shares = counts / len(values) * centred
    features = [(position, levels[code], MISSING, shares[code], 1.0) for code in seen if code != reference]
    return levels[reference], features


@dataclass(frozen=True, eq=False)
class Design:
    """Numbers, and indicators of levels and of missing values. Indicators are centred but never scaled."""

    schema: Schema
    intercept: bool
    source: Array
    level: Array
    fill: Array
    centre: Array
    scale: Array
    origin: Array
    """A value for each column: a category's reference level, or a number's centre."""

    @classmethod
    def fit(
        cls,
        schema: Schema,
        values: Array,
        rows: Array | slice,
        intercept: bool,
        standardize: bool,
        left_out: Collection[int] = (),
    ) -> Self:
        """Levels, centres and scales from the given rows only. Numbers ``left_out`` get no feature."""
        centred = standardize and intercept
        parts = [
            _level_features(position, column, values[position, rows], intercept, centred)
            if column.kind == "category"
            else _number_features(position, column.name, values[position, rows], centred, standardize)
            for position, column in enumerate(schema.columns)
        ]
        features = [f for _, own in parts for f in own if not (f[0] in left_out and math.isnan(f[1]))]
        source, *rest = np.array(features).reshape(-1, 5).T
        level, fill, centre, scale = rest
        origin = np.array([value for value, _ in parts])
        return cls(schema, intercept, source.astype(np.intp), level, fill, centre, scale, origin)

    @property
    def size(self) -> int:
        return len(self.source) + self.intercept

    @property
    def names(self) -> list[str]:
        names = ["(intercept)"] * self.intercept
        for position, level in zip(self.source, self.level, strict=True):
            column = self.schema.columns[position]
            if np.isnan(level):
                names.append(f"{column.name} (per day)" if column.kind == "date" else column.name)
            else:
                names.append(f"{column.name}{_describe(column, level)}")
        return names

    @property
    def left_out(self) -> list[int]:
        """The positions of the numbers and dates that have no feature."""
        kept = set(self.source[np.isnan(self.level)].tolist())
        return [at for at, c in enumerate(self.schema.columns) if c.kind != "category" and at not in kept]

    @property
    def references(self) -> list[str]:
        """The levels that the intercept stands for."""
        pairs = zip(self.schema.columns, self.origin, strict=True)
        return [f"{c.name}{_describe(c, level)}" for c, level in pairs if c.kind == "category" and level >= 0]

    def expand(self, values: Array) -> Array:
        """One row for each feature."""
        features = np.empty((self.size, values.shape[1]))
        features[: int(self.intercept)] = 1
        body = features[int(self.intercept) :]
        body[:] = values[self.source]
        missing = np.isnan(body)
        if missing.any():
            np.copyto(body, self.fill[:, None], where=missing)
        indicator = ~np.isnan(self.level)
        body[indicator] = body[indicator] == self.level[indicator, None]
        body -= self.centre[:, None]
        body /= self.scale[:, None]
        return features

    def unscaling(self) -> Array:
        """The matrix that turns coefficients of the features into coefficients in the columns' own units."""
        if not self.intercept:
            return np.diag(1 / self.scale)
        matrix = np.diag([1, *1 / self.scale])
        matrix[0, 1:] = -self.centre / self.scale
        return matrix

    def unfamiliar(self, values: Array, rows: Array) -> Iterator[tuple[str, Array]]:
        """For each column, which of the rows hold a level, or a gap, that the fitted rows never held."""
        for position, column in enumerate(self.schema.columns):
            held, known = values[position, rows], self.level[self.source == position]
            if column.kind == "category":
                held = np.where(np.isnan(held), MISSING, held)
                yield column.name, ~np.isin(held, [*known, self.origin[position]])
            else:
                yield column.name, np.isnan(held) & (MISSING not in known)

    def translation(self, wider: "Design") -> Array:
        """The matrix M for which Mθ here predicts what θ does in ``wider``, on every familiar row.

        Both designs are additive in the columns, so it is enough that they agree at the origin and at
        one step from it for each feature.
        """
        probes = np.repeat(self.origin[:, None], self.size, axis=1)
        step = self.centre + np.maximum(self.scale, 1e-8 * np.abs(self.centre))
        moved = np.where(np.isnan(self.level), step, self.level)
        probes[self.source, np.arange(len(moved)) + self.intercept] = moved
        probes[probes == MISSING] = np.nan
        return np.linalg.solve(self.expand(probes).T, wider.expand(probes).T)


def _describe(column: Column, level: float) -> str:
    return " (missing)" if level == MISSING else f" = {column.levels[int(level)]}"
