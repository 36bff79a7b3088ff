"""Read a file of any length in batches, with its columns read as they were when a model was fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.errors import InputError
from infobound.files.cells import MISSING, as_labels, is_text, is_usable, one_spelling, tidy, to_frame
from infobound.files.columns import Written
from infobound.files.formats import open_source
from infobound.files.layout import Expected
from infobound.files.names import column_names, fold, listing, match_name, quoted
from infobound.files.options import ReadOptions
from infobound.files.source import TEXT, UNTYPED, Source, first_true, is_list, spread

_JUDGED_ROWS = 20


@dataclass(frozen=True)
class Batch:
    cells: pa.Table
    """Every column, as it is in the file."""
    frame: pd.DataFrame
    """The fitted columns, under their fitted names."""
    sources: tuple[str, ...]
    """The cells' columns that the fitted ones came from."""
    notes: tuple[str, ...] = ()

    def with_columns(
        self, columns: Mapping[str, Any] | pd.DataFrame, without: Sequence[str] = ()
    ) -> pa.Table:
        """The cells followed by more columns. One whose name is taken gains .2, so nothing is replaced."""
        table = self.cells.drop_columns(list(without))
        names = column_names([*table.column_names, *map(str, columns)])[table.num_columns :]
        for name, (_, values) in zip(names, columns.items(), strict=True):
            table = table.append_column(name, pa.array(values, from_pandas=True))
        return table


def stream_table(
    path: str | Path,
    options: ReadOptions | None,
    kinds: Mapping[str, str],
    reading: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Batch]:
    """Every row of a file, in order.

    Args:
        kinds: "number", "date" or "category" for each fitted column, in the fitted order.
        reading: `Table.reading` of the file that was fitted, if there was one.
        levels: The fitted values of categories. A cell that differs from one only as files make values differ
            (padding, TRUE or 1 for True, 1.0 for 1) is given that value.
    """
    path, options, reading = Path(path), options or ReadOptions(), reading or {}
    source = open_source(path, options, Expected(list(kinds), reading.get("header")), whole=False)
    parser = _Parser(source, options, kinds, reading, levels or {})
    notes = list(source.notes)
    places, told_of_empty = None, False
    for cells in source.batches:
        if not cells.num_rows:
            continue
        columns = dict(zip(cells.column_names, cells.columns, strict=True))
        origins: dict[str, str] = {}
        for name in [name for name, values in columns.items() if is_list(values.type)]:
            parts = spread(name, columns[name])
            origins |= dict.fromkeys(parts.keys() - columns.keys(), name)
            columns = parts | columns
        if places is None:
            fitted_names = reading.get("header", True) or not columns.keys().isdisjoint(kinds)
            locate = _by_name if source.named and fitted_names else _by_position
            places = locate(path.name, list(columns), list(kinds), reading)
        if lost := [
            place for place in places.values() if place not in columns or not is_usable(columns[place].type)
        ]:
            raise InputError(
                f"{path.name} has no single value for {listing(lost)} in some rows after row {parser.rows:,}."
            )
        frame = parser.parse({name: columns[place] for name, place in places.items()}, cells.num_rows)
        if (empty := _first_empty_row(frame)) is not None and not told_of_empty:
            row, told_of_empty = parser.rows - len(frame) + empty + 1, True
            notes.append(f"Rows with no value in any fitted column are kept, from data row {row:,}.")
        if len(frame) == parser.rows:
            notes += _surprises(frame, levels or {})
        if not source.typed:
            labels = {place for name, place in places.items() if kinds[name] == "category"}
            fields = [f if f.name in labels else f.with_metadata(UNTYPED) for f in cells.schema]
            cells = pa.Table.from_arrays(cells.columns, schema=pa.schema(fields))
        sources = dict.fromkeys(origins.get(place, place) for place in places.values())
        yield Batch(cells, frame, tuple(sources), tuple(notes))
        notes.clear()
    if places is None:
        raise InputError(f"{path.name} has no rows of data.")


def _first_empty_row(frame: pd.DataFrame) -> int | None:
    if not frame.iloc[:, :1].isna().to_numpy().any():
        return None
    return first_true(pa.array(frame.isna().all(axis=1)))


def _surprises(frame: pd.DataFrame, levels: Mapping[str, Sequence[str]]) -> list[str]:
    """Signs that a column was emptied or recoded, as when a spreadsheet turns 007 into 7."""
    if len(frame) < _JUDGED_ROWS:
        return []
    blank = list(frame.columns[frame.isna().all()])
    notes = [f"The first {len(frame):,} rows have no value for {listing(blank)}."] if blank else []
    for name in (name for name in frame.columns if levels.get(name)):
        new = frame[name][frame[name].notna() & ~frame[name].isin(levels[name])]
        if len(new) > len(frame) / 10:
            notes.append(
                f"{len(new) / len(frame):.0%} of the first {len(frame):,} rows have a value for {name!r} "
                f"that was rare or absent at fitting, such as {quoted(new.iloc[0])}."
            )
    return notes


def _by_name(source: str, found: list[str], fitted: list[str], reading: Mapping[str, Any]) -> dict[str, str]:
    alike: dict[str, list[str]] = {}
    for name in found:
        alike.setdefault(fold(name), []).append(name)
    # A column that is spelled exactly like one fitted column cannot stand in for another.
    taken = {*fitted, *reading.get("columns", ())}
    places = {
        name: match_name(
            name, [other for other in alike.get(fold(name), []) if other == name or other not in taken]
        )
        for name in fitted
    }
    if absent := [name for name, place in places.items() if place is None]:
        raise InputError(f"{source} lacks the fitted column(s) {listing(absent)}: it has {listing(found)}.")
    return {name: place for name, place in places.items() if place is not None}


def _by_position(
    source: str, found: list[str], fitted: list[str], reading: Mapping[str, Any]
) -> dict[str, str]:
    """Without names, a file must be laid out as the fitted one, with or without its target."""
    recorded = list(reading.get("columns", ()))
    unlabelled = [name for name in recorded if name not in reading.get("target", ())]
    layouts = [names for names in (recorded, unlabelled, fitted) if set(fitted) <= set(names)]
    for names in layouts:
        if len(names) == len(found):
            places = dict(zip(names, found, strict=True))
            return {name: places[name] for name in fitted}
    widths = " or ".join(map(str, dict.fromkeys(map(len, layouts))))
    raise InputError(
        f"{source} has {len(found):,} column(s) without the fitted names, but the model needs {widths}, "
        f"or a header that names {listing(fitted)}."
    )


def _loosely(label: str) -> str:
    label = one_spelling(label.strip())
    if label.lower() in ("true", "false"):
        return label.title()
    whole, _, fraction = label.partition(".")
    return whole if whole.lstrip("-").isdecimal() and not fraction.strip("0") else label


@dataclass
class _Parser:
    """Reads the fitted columns of each batch, and holds every batch to the styles of the earlier ones."""

    source: Source
    options: ReadOptions
    kinds: Mapping[str, str]
    reading: Mapping[str, Any]
    levels: Mapping[str, Sequence[str]]
    rows: int = 0
    styles: dict[str, str] = field(default_factory=dict)
    shown: set[str | None] = field(default_factory=set)

    def rule(self, name: str) -> Mapping[str, Any]:
        return dict(self.reading.get("columns", {}).get(name, {}))

    def parse(self, raw: dict[str, Any], rows: int) -> pd.DataFrame:
        missing = [*self.reading.get("missing", ()), *self.options.missing]
        columns = {name: tidy(values, missing) for name, values in raw.items()}
        written = []
        for name, values in columns.items():
            kind = self.kinds[name]
            if kind == "category":
                columns[name] = self.labels(name, values)
            elif is_text(values) or pa.types.is_timestamp(values.type) != (kind == "date"):
                cells = values if is_text(values) else as_labels(values)
                written.append(Written(name, kind, cells, self.rule(name).get("unit", ""), self.rows))
            elif pa.types.is_boolean(values.type):
                columns[name] = values.cast(pa.int8())
        self.shown |= {column.style for column in written}
        columns |= {column.name: self.values(column) for column in written}
        self.rows += rows
        return to_frame(columns) if columns else pd.DataFrame(index=range(rows))

    def labels(self, name: str, values: pa.Array) -> pa.Array:
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        labels = as_labels(values)
        known = self.levels.get(name) or (("True", "False") if self.rule(name).get("boolean") else ())
        if not known:
            return labels
        # A model fitted in Python has usually seen NA as missing, unless NA is one of its levels.
        spellings: dict[str, str | None] = {} if self.reading else dict.fromkeys(MISSING)
        if set(known) <= {"True", "False"}:
            spellings |= {"1": "True", "0": "False"}
        spellings |= {_loosely(level): level for level in reversed(known)} | {level: level for level in known}
        encoded = labels.dictionary_encode()
        found = [spellings.get(t) or spellings.get(_loosely(t), t) for t in encoded.dictionary.to_pylist()]
        return pa.array(found, TEXT).take(encoded.indices)

    def values(self, column: Written) -> pa.Array:
        style = self.styles.get(column.name) or column.style
        if style is None and column.doubt is not None:
            shown = self.shown & set(column.styles)
            if not shown and self.source.separator == self.reading.get("separator"):
                shown = {self.rule(column.name).get("style")}
            style = column.settle(shown, self.options, self.source.separator)
        if style is not None:
            self.styles[column.name] = style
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
        return values
