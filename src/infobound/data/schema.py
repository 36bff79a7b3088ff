"""The columns that a model was fitted on, and how new rows are turned into its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError

Kind = Literal["number", "date", "category"]


def kind_of(values: pd.Series) -> Kind:
    """The kind that a column's type declares. Its values play no part."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if values.dtype.kind == "M":
        return "date"
    return "number" if values.dtype.kind in "iufm" else "category"


def as_numbers(values: pd.Series) -> Array:
    """Floats, with NaN for missing. Dates count days from 1970 (UTC), and durations count days."""
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1).as_unit("s")
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def as_text(value: Any) -> str:
    """A category's name. 1 and 1.0 are the same category, as pandas turns one into the other."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _number(text: str) -> float | None:
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None
    return number if abs(number) < 2**53 else None


def named_frame(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """``data`` as a frame. If it has no column names of its own, it takes these."""
    frame = as_frame(data, "X")
    fields = isinstance(data, np.ndarray) and data.dtype.names
    if hasattr(data, "columns") or isinstance(data, dict) or getattr(data, "name", None) or fields:
        return frame
    if frame.shape[1] != len(names):
        raise InputError(f"X has {frame.shape[1]} columns, but {len(names)} were fitted.")
    return frame.set_axis(list(names), axis=1)


def plain_numbers(frame: pd.DataFrame) -> bool:
    """Whether the frame converts as one block, which for embeddings is far faster than by column."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(frame.dtypes))


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """Of a category, commonest first."""

    @classmethod
    def fit(cls, values: pd.Series, max_levels: int) -> Self:
        kind = kind_of(values)
        if kind != "category":
            return cls(str(values.name), kind)
        codes, found = pd.factorize(values)
        commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:max_levels]
        return cls(str(values.name), kind, tuple(dict.fromkeys(as_text(v) for v in found[commonest])))

    def encode(self, values: pd.Series) -> Array:
        """Floats, with NaN for missing. A category gives its level's position, or len(levels) if new."""
        if self.kind == "category":
            codes, found = pd.factorize(values)
            return np.array([*self._positions(found.tolist()), np.nan])[codes]
        if kind_of(values) != self.kind:
            values = self._convert(values)
        return as_numbers(values)

    def _positions(self, values: list[Any]) -> list[int]:
        """Files turn True into 1 and "007" into 7, so a number finds the level that spells it."""
        exact = {level: at for at, level in enumerate(self.levels)}
        if all(as_text(value) in exact for value in values):
            return [exact[as_text(value)] for value in values]
        numbered = {_number(level): at for level, at in reversed(exact.items()) if _number(level) is not None}
        boolean = {"True", "False"}.issuperset(self.levels)
        numeric = all(isinstance(value, int | float) for value in values)
        if numeric and self.levels and not numbered:
            raise InputError(
                f"Column {self.name!r} held text such as {self.levels[0]!r} at fitting, but now holds "
                f"numbers such as {as_text(values[0])}."
            )
        aliases, other = numbered if numeric or boolean else {}, len(self.levels)
        return [
            exact.get(text, aliases.get(_number(text), other) if aliases else other)
            for text in map(as_text, values)
        ]

    def _convert(self, values: pd.Series) -> pd.Series:
        if self.kind == "date":
            converted = pd.to_datetime(values.astype("str"), format="ISO8601", utc=True, errors="coerce")
        else:
            converted = pd.to_numeric(values.astype(object), errors="coerce")
        unread = converted.isna() & values.notna()
        if unread.any():
            raise InputError(
                f"Column {self.name!r} held {self.kind}s at fitting, but now holds "
                f"{as_text(values[unread].iloc[0])!r}."
            )
        return converted


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, max_levels: int = 255) -> Self:
        """Learn the columns of ``frame``, which must hold no test row."""
        if plain_numbers(frame):
            return cls(tuple(Column(name, "number") for name in frame.columns))
        return cls(tuple(Column.fit(frame[name], max_levels) for name in frame.columns))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def match(self, data: Any, only: Sequence[str] | None = None) -> pd.DataFrame:
        """The schema's columns of ``data``, or ``only`` some: by name if it has names, else by position."""
        frame, names = named_frame(data, self.names), self.names if only is None else list(only)
        absent = [name for name in names if name not in frame.columns]
        if absent:
            raise InputError(f"The data lack the fitted column(s) {', '.join(map(repr, absent[:10]))}.")
        return frame if list(frame.columns) == names else frame[names]

    def encode(self, data: Any) -> Array:
        """A float64 matrix with one column for each of the schema's."""
        frame = self.match(data)
        if all(c.kind == "number" for c in self.columns) and plain_numbers(frame):
            return frame.to_numpy(np.float64)
        matrix = np.empty(frame.shape, order="F")
        for position, column in enumerate(self.columns):
            matrix[:, position] = column.encode(frame[column.name])
        return matrix

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [{"name": c.name, "kind": c.kind, "levels": list(c.levels)} for c in self.columns]}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(Column(c["name"], c["kind"], tuple(c["levels"])) for c in saved["columns"]))
