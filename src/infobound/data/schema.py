"""The columns that a model was fitted on, and how new rows are turned into its numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.levels import GAP, Levels, as_text, level_name
from infobound.data.profiles import CategoryProfile, NumberProfile, number_profiles, surveyed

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


def exceeds_floats(values: pd.Series) -> bool:
    """Whether these are whole numbers so large that floats would round them."""
    return values.dtype.kind in "iu" and bool((np.abs(as_numbers(values)) >= 2**53).any())


def _blurred(values: pd.Series, max_levels: int) -> bool:
    """Whether whole numbers are better told apart as levels, because floats would merge them."""
    if not exceeds_floats(values):
        return False
    distinct = values.dropna().drop_duplicates()
    return len(np.unique(as_numbers(distinct))) < min(len(distinct), max_levels)


def has_names(data: Any) -> bool:
    fields = isinstance(data, np.ndarray) and data.dtype.names
    return bool(hasattr(data, "columns") or isinstance(data, dict) or getattr(data, "name", None) or fields)


def named_frame(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """``data`` as a frame. If it has no column names of its own, it takes these."""
    if isinstance(data, pd.DataFrame) and not data.shape[1]:
        return data  # A constant code, such as a single rule, reads no column.
    frame = as_frame(data, "X")
    if has_names(data):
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
    profile: NumberProfile | CategoryProfile | None = field(default=None, compare=False, repr=False)
    duration: bool = False
    """Whether the numbers were durations, and so count days."""

    @classmethod
    def fit(cls, values: pd.Series, max_levels: int) -> Self:
        name, kind = str(values.name), kind_of(values)
        if kind == "date":
            return cls(name, kind)
        if kind == "number" and not _blurred(values, max_levels):
            [profile] = number_profiles(as_numbers(values.iloc[surveyed(len(values))])[:, None])
            return cls(name, kind, profile=profile, duration=values.dtype.kind == "m")
        codes, found = pd.factorize(values)
        rows = np.bincount(codes[codes >= 0])
        commonest = np.argsort(-rows, kind="stable")[: 2 * max_levels]  # Some may turn out to be one level.
        counts: Counter[str] = Counter()
        for value, count in zip(found[commonest], rows[commonest].tolist(), strict=True):
            counts[level_name(value)] += count
        gaps = int((codes < 0).sum()) + counts.pop("", 0)
        kept = dict(counts.most_common(max_levels))
        return cls(name, "category", tuple(kept), CategoryProfile(len(values), gaps, tuple(kept.values())))

    @cached_property
    def matcher(self) -> Levels:
        return Levels(self.levels, not isinstance(self.profile, CategoryProfile) or self.profile.gaps > 0)

    def locate(self, values: pd.Series) -> tuple[Array, list[Any], Array]:
        """Each row's place among the distinct values, those values, and their levels followed by a gap's."""
        codes, distinct = pd.factorize(values)
        found = distinct.tolist()
        return codes, found, np.array([*map(self.matcher.position, found), self.matcher.gap])

    def spell(self, values: pd.Series) -> pd.Series:
        """A category's values as the names of its levels, as other text, or as missing."""
        codes, found, positions = self.locate(values)
        names = [
            None if at == GAP else self.levels[at] if at < len(self.levels) else level_name(value)
            for value, at in zip([*found, None], positions, strict=True)
        ]
        return pd.Series(np.array(names, object)[codes], values.index, object, values.name)

    def encode(self, values: pd.Series) -> Array:
        """Floats, with NaN for missing. A category gives its level's position, or len(levels) if new."""
        if self.kind == "category":
            codes, found, positions = self.locate(values)
            if found and self.levels and (positions[:-1] == len(self.levels)).all():
                self._refuse_numbers_for_words(found)
            return np.where(positions == GAP, np.nan, positions)[codes]
        if kind_of(values) != self.kind:
            values = self._convert(values)
        return as_numbers(values)

    def _refuse_numbers_for_words(self, found: list[Any]) -> None:
        words = not any(character.isdigit() for level in self.levels for character in level)
        if words and all(isinstance(value, int | float) and not isinstance(value, bool) for value in found):
            raise InputError(
                f"Column {self.name!r} held text such as {self.levels[0]!r} at fitting, but now holds "
                f"numbers such as {as_text(found[0])}."
            )

    def _convert(self, values: pd.Series) -> pd.Series:
        if self.kind == "date":
            converted = pd.to_datetime(values.astype("string"), format="ISO8601", utc=True, errors="coerce")
        else:
            converted = pd.to_numeric(values.astype(object), errors="coerce")
        if self.duration:
            spans = pd.to_timedelta(values.astype(object).where(converted.isna()), errors="coerce")
            converted = converted.astype(float).fillna(pd.Series(as_numbers(spans), values.index))
        unread = converted.isna() & values.notna()
        if unread.any():
            raise InputError(
                f"Column {self.name!r} held {self.kind}s at fitting, but now holds "
                f"{as_text(values[unread].iloc[0])!r}."
            )
        return converted

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        profile = saved.get("profile")
        if profile and saved["kind"] == "category":
            profile = CategoryProfile(**{**profile, "counts": tuple(profile["counts"])})
        elif profile:
            profile = NumberProfile(**profile)
        return cls(**{**saved, "levels": tuple(saved["levels"]), "profile": profile})


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, max_levels: int = 255) -> Self:
        """Learn the columns of ``frame``, which must hold no test row."""
        if plain_numbers(frame):
            sample = frame.iloc[surveyed(len(frame))].to_numpy(np.float64)
            if not (np.abs(sample) >= 2**53).any():
                profiles = zip(frame.columns, number_profiles(sample), strict=True)
                return cls(tuple(Column(name, "number", profile=profile) for name, profile in profiles))
        return cls(tuple(Column.fit(frame[name], max_levels) for name in frame.columns))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def only(self, names: Sequence[str]) -> list[Column]:
        wanted = set(names)
        return [column for column in self.columns if column.name in wanted]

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
        return {"columns": [{**asdict(column), "levels": list(column.levels)} for column in self.columns]}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(map(Column.from_dict, saved["columns"])))
