"""The one way from new raw rows to the fitted columns, for a data frame and for each batch of a file.

It finds each column by name, reads text as numbers or dates, and blanks the words given with --missing.
`Column.encode` then turns the values into the numbers that an encoder takes.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.changes import GO_ON, ChangeWatch
from infobound.data.errors import InputError
from infobound.data.levels import level_name
from infobound.data.schema import Column, kind_of, named_frame, plain_numbers
from infobound.files.cells import (
    MISSING,
    as_labels,
    from_series,
    is_text,
    missing_spellings,
    tidy,
    without_words,
)
from infobound.files.columns import Written
from infobound.files.dates import USUAL_LAST_YEAR
from infobound.files.names import fold, listing, match_name
from infobound.files.options import ReadOptions
from infobound.files.source import first_true

Reading = Mapping[str, Any]
"""`Table.reading` of the fitted file. After a fit to a data frame, it is `frame_reading` or empty."""


def frame_reading(names: Sequence[str]) -> Reading:
    return {"columns": {name: {} for name in names}}


def rule_of(reading: Reading, name: str) -> Mapping[str, Any]:
    """How one column was read: its "header" as written, "style", "unit" and "missing" words, if any."""
    return dict(reading.get("columns", {}).get(name, {}))


def find_by_name(
    source: str, found: Sequence[str], fitted: Sequence[str], reading: Reading
) -> dict[str, str]:
    """The column of ``found`` that each fitted one is: spelled as it was, or else but for case and spaces."""
    present, rules = set(found), reading.get("columns", {})
    headers = {name: rule["header"] for name, rule in rules.items() if "header" in rule}
    if present.isdisjoint(set(headers.values()) - set(rules)):  # The names were tidied already.
        headers = {}
    wanted = {name: headers.get(name, name) for name in fitted}
    if present.issuperset(wanted.values()):
        return wanted
    alike: dict[str, list[str]] = {}
    for name in found:
        alike.setdefault(fold(name), []).append(name)
    # A column that is spelled exactly like one fitted column cannot stand in for another.
    taken = {headers.get(name, name) for name in (*fitted, *rules)}
    places: dict[str, str] = {}
    for name, header in wanted.items():
        free = [other for other in alike.get(fold(header), []) if other == header or other not in taken]
        if (place := match_name(header, free)) is not None:
            places[name] = place
            taken.add(place)
    if absent := [name for name in fitted if name not in places]:
        raise InputError(f"{source} lacks the fitted column(s) {listing(absent)}: it has {listing(found)}.")
    return places


@dataclass
class RowReader:
    """Reads batch after batch, and holds each to the decimal marks and date orders of the earlier ones."""

    columns: Sequence[Column]
    reading: Reading
    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    """Of the file that the rows come from."""
    allow_changes: bool = False
    rows: int = 0
    styles: dict[str, str] = field(default_factory=dict)
    shown: set[str | None] = field(default_factory=set)

    @property
    def missing(self) -> list[str]:
        return [*self.reading.get("missing", ()), *self.options.missing]

    @property
    def last_year(self) -> int | None:
        unasked = USUAL_LAST_YEAR if "header" in self.reading else None
        return self.options.last_year or self.reading.get("last_year", unasked)

    def read(self, raw: pd.DataFrame) -> pd.DataFrame:
        """``raw`` has the fitted columns and their names. Those in the fitted form are not touched."""
        numbers = all(column.kind == "number" for column in self.columns) and plain_numbers(raw)
        changed = {} if numbers and not self.missing else self._changed(raw)
        self.rows += len(raw)
        if not changed:
            return raw
        return pd.DataFrame({name: changed.get(name, values) for name, values in raw.items()}, copy=False)

    def _changed(self, raw: pd.DataFrame) -> dict[str, pd.Series]:
        changed, parsed, written = {}, {}, []
        for column in self.columns:
            name, values = column.name, raw[column.name]
            if column.kind == "category" or column.duration:
                changed[name] = self._without_missing(values, MISSING | {""} if column.duration else set())
                continue
            if kind_of(values) == column.kind and not self.missing:
                continue
            cells = tidy(from_series(values), self.missing)
            if is_text(cells) or pa.types.is_timestamp(cells.type) != (column.kind == "date"):
                cells, unit = cells if is_text(cells) else as_labels(cells), self._rule(name).get("unit", "")
                written.append(Written(name, column.kind, cells, unit, self.rows, self.last_year))
            elif self.missing:
                parsed[name] = cells
        self.shown |= {each.style for each in written}
        parsed |= {each.name: without_words(self._values(each), self.missing) for each in written}
        return changed | {name: cells.to_pandas().set_axis(raw.index) for name, cells in parsed.items()}

    def _rule(self, name: str) -> Mapping[str, Any]:
        return rule_of(self.reading, name)

    def _without_missing(self, values: pd.Series, more: Set[str]) -> pd.Series:
        if not (words := missing_spellings(self.missing) | more):
            return values
        gaps = values.isin([value for value in values.dropna().unique() if level_name(value) in words])
        return values.astype(object).mask(gaps) if gaps.any() else values

    def _style(self, column: Written) -> str | None:
        style = self.styles.get(column.name) or column.style
        if style is None and column.doubt is not None:
            shown = self.shown & set(column.styles)
            if not shown and self.separator == self.reading.get("separator"):
                shown = {self._rule(column.name).get("style")}
            style = column.settle(shown, self.options, self.separator)
        if style is not None:
            self.styles[column.name] = style
        return style

    def _values(self, column: Written) -> pa.Array:
        style = self._style(column)
        values = column.parse(style)
        if values.null_count > column.cells.null_count:
            row = first_true(column.unread(values)) or 0
            if column.style not in (None, style):
                raise InputError(
                    f"{column.cite(row)}, unlike the rows above it: correct it, or pass {column.flags}."
                )
            raise InputError(
                f"{column.cite(row)}, but held {column.kind}s at fitting: "
                "correct it, or take it as missing with --missing."
            )
        if doubt := column.century_doubt():
            raise InputError(doubt)
        if column.unit == "%" and not self.allow_changes:
            bare = first_true(pc.and_(column.lacks_unit(), pc.not_equal(values, 0)))
            if bare is not None:
                raise InputError(
                    f"{column.cite(bare)}, but held percentages at fitting: add the % signs, "
                    f"or if 0.7 means 70%, {GO_ON}."
                )
        return values


def fitted_rows(
    X: Any,
    columns: Sequence[Column],
    inputs: Sequence[str],
    reading: Reading | None = None,
    allow_changes: bool = False,
) -> pd.DataFrame:
    """These fitted columns of a data frame or array, read as `infobound apply` reads them from a file.

    Args:
        inputs: The names of all columns at fitting, which an array's columns take in order.
        allow_changes: Go on even if a column is evidently in another unit or spelling.
    """
    frame, names = named_frame(X, inputs), [column.name for column in columns]
    reading = reading or frame_reading(inputs)
    places = list(find_by_name("X", frame.columns.tolist(), names, reading).values())
    frame = frame if places == frame.columns.tolist() else frame[places]
    reader = RowReader(columns, reading, separator=reading.get("separator"), allow_changes=allow_changes)
    frame = reader.read(frame if places == names else frame.set_axis(names, axis=1))
    if not allow_changes:
        watch = ChangeWatch(columns)
        watch.add(frame)
        watch.stop_if_changed()
    return frame
