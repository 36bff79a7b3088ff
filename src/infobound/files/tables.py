"""One reader for tables in every format."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.checks import as_frame
from infobound.data.errors import InputError
from infobound.data.schema import kind_of
from infobound.files.arrays import read_arrays, table_arrays
from infobound.files.cells import as_labels, is_text, is_usable, tidy, to_frame, without_words
from infobound.files.columns import ReadColumn, read_column, settle_column
from infobound.files.filler import data_rows
from infobound.files.formats import find_format, open_source
from infobound.files.layout import Expected
from infobound.files.names import find_columns, fold, listing
from infobound.files.options import ReadOptions
from infobound.files.packing import ordinary_file
from infobound.files.source import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_MAPPED_CELLS,
    Source,
    WrongGuess,
    check_size,
    is_list,
    spread,
)
from infobound.files.vectors import written_vectors

__all__ = ["ReadOptions", "Table", "read_arrays", "read_table"]

_KIND_WORDS = {"number": "numbers", "date": "dates", "category": "text"}
_STYLE_WORDS = {",": "a decimal comma", "day": "the day first", "month": "the month first"}
_COMPARED_VALUES = 2000
_ROWS_FOR_THREADS = 50_000
_NO_LABEL = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    source: str
    notes: tuple[str, ...] = ()
    """Sentences on what was skipped, assumed or taken as missing."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How each column was read, as JSON, so that later files can be read the same way."""
    vectors: dict[str, list[str]] = field(default_factory=dict)
    """The columns that each 2-D array or list column was spread over."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a column could not be read with confidence. The frame holds it as text."""

    def require(self, names: Iterable[str]) -> None:
        """Fail if one of these columns has a problem."""
        for name in names:
            if name in self.problems:
                raise InputError(self.problems[name])

    def require_labels(self, name: str, remedy: str) -> None:
        """Fail if classes include a word such as R's NA, which may be a class or the lack of one."""
        values = self.frame[name]
        if kind_of(values) == "category" and len(gaps := values[values.isin(_NO_LABEL)]):
            word = gaps.iloc[0]
            raise InputError(
                f"The label {name!r} is {word!r} in {(gaps == word).sum():,} row(s), first data row "
                f"{gaps.index[0] + 1:,}: {remedy.replace('WORD', repr(word), 1)}."
            )

    def describe(self) -> str:
        """What was read: rows, column types, and anything dropped or assumed."""
        lines = [f"Read {len(self.frame):,} rows and {self.frame.shape[1]:,} columns from {self.source}."]
        for kind, word in _KIND_WORDS.items():
            if names := [
                name for name in self.frame.columns if self.reading["columns"][name]["kind"] == kind
            ]:
                lines.append(f"{word}: {listing(names, 12)}")
        return "\n  ".join([*lines, *self.notes])


def read_table(path: str | Path, options: ReadOptions | None = None, *, strict: bool = True) -> Table:
    """Read a table in any known format, from a file, a folder of Parquet parts or, for "-", standard input.

    A column that can be read in two ways raises `InputError`. Without ``strict`` it is listed in
    `Table.problems` instead, so that a column nobody uses stops nothing.
    """
    with ordinary_file(Path(path)) as file:
        table = _read(file, options or ReadOptions(), lasting=file == Path(path))
    table.require(table.problems if strict else ())
    pa.default_memory_pool().release_unused()
    return table


def _read(path: Path, options: ReadOptions, lasting: bool) -> Table:
    """Only a ``lasting`` file, and no temporary one, can be mapped into memory."""
    unchanged = lasting and not (options.text or options.missing)
    if unchanged and find_format(path) == "npy" and (mapped := _map_matrix(path)):
        return mapped
    source, collected = _collect(path, options)
    notes = source.notes
    raw, vectors = _plain_columns(collected, options.text, notes)
    threads = pa.cpu_count() if collected.num_rows > _ROWS_FOR_THREADS else 1
    del collected
    order = list(raw)
    forced = set(find_columns(options.text, order, path.name))
    with ThreadPoolExecutor(threads) as pool:

        def tidied(name: str) -> pa.Array:
            return raw.pop(name) if name in source.decimal_marks else tidy(raw.pop(name), options.missing)

        each = pool.map if threads > 1 else map
        cells = dict(zip(order, each(tidied, order), strict=True))
        if not source.typed:
            _drop_filler(cells, notes)
        if not any(map(len, cells.values())):
            raise InputError(f"{path.name} has no rows of data.")

        def read(name: str) -> ReadColumn:
            values = cells.pop(name)
            if name in source.decimal_marks:
                return ReadColumn(values, {"style": source.decimal_marks[name]})
            if name in forced or (source.typed and is_text(values)):
                return ReadColumn(as_labels(values))
            return read_column(name, values, options.last_year)

        names = list(cells)
        columns = dict(zip(names, each(read, names), strict=True))
    _settle_styles(columns, options, source.separator)
    frame = to_frame(
        {name: without_words(column.values, options.missing) for name, column in columns.items()}
    )
    kinds = {name: kind_of(values) for name, values in frame.items()}
    rules = {name: {"kind": kinds[name], **column.rule} for name, column in columns.items()}
    for name, column in columns.items():
        rules[name] |= {"missing": column.missing} if column.missing else {}
        rules[name] |= {"header": source.headers[name]} if name in source.headers else {}
    reading = {
        "header": source.named,
        "separator": source.separator,
        "missing": list(options.missing),
        "last_year": options.last_year,
        "columns": {name: rules.get(name, {"kind": "blank"}) for name in order},
    }
    problems = {name: column.problem for name, column in columns.items() if column.problem}
    return Table(frame, path.name, (*notes, *_column_notes(columns)), reading, vectors, problems)


def _map_matrix(path: Path) -> Table | None:
    """A plain array of numbers as a frame over the mapped file, with no copy."""
    arrays, _ = table_arrays(path, bare=True)
    if list(arrays) != ["x"] or arrays["x"].dtype.kind not in "iuf" or not arrays["x"].dtype.isnative:
        return None
    check_size(path.name, arrays["x"].size, MAX_MAPPED_CELLS, "cells")
    frame = as_frame(arrays["x"], path.name)
    columns = {name: {"kind": "number"} for name in frame.columns}
    return Table(frame, path.name, reading={"header": False, "columns": columns})


def _collect(path: Path, options: ReadOptions) -> tuple[Source, pa.Table]:
    with suppress(WrongGuess):
        source = open_source(path, options, Expected(like_its_start=True), whole=True)
        return source, _all_rows(source, path.name)
    source = open_source(path, options, Expected(), whole=True)
    return source, _all_rows(source, path.name)


def _all_rows(source: Source, name: str) -> pa.Table:
    batches, cells, size = [], 0, 0
    for batch in source.batches:
        batches.append(batch)
        cells += batch.num_rows * batch.num_columns
        size += batch.get_total_buffer_size()
        check_size(name, cells, MAX_CELLS, "cells")
        check_size(name, size - 8 * cells, MAX_BYTES, "bytes")  # Less the offsets that Arrow adds to text.
    if not cells:
        raise InputError(f"{name} has no rows of data.")
    return pa.concat_tables(batches)


def _plain_columns(
    table: pa.Table, text: Sequence[str], notes: list[str]
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The columns with lists spread out, and the names that each list column gave."""
    columns, vectors = {}, {}
    names = set(table.column_names)
    kept_as_text = {fold(name) for item in text for name in (item, *item.split(","))}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if fold(name) not in kept_as_text and (lists := written_vectors(values)) is not None:
            values = lists
            notes.append(f"Read {name!r} as vectors (--text keeps a column as text).")
        if is_usable(values.type):
            columns[name] = values
        elif is_list(values.type) and (parts := spread(name, values)):
            if clash := sorted(names.intersection(parts)):
                raise InputError(f"The lists in {name!r} would repeat the column {clash[0]!r}: rename one.")
            columns |= parts
            vectors[name] = list(parts)
        else:
            notes.append(f"Left out {name!r}: it holds neither single values nor lists of one length.")
    return columns, vectors


def _drop_filler(cells: dict[str, pa.Array], notes: list[str]) -> None:
    """Drop what a spreadsheet has besides data: blank columns, blank rows, and totals at the foot."""
    blank = [name for name, values in cells.items() if values.null_count == len(values)]
    for name in blank:
        del cells[name]
    if blank:
        notes.append(f"Left out the blank column(s) {listing(blank)}.")
    if cells and not (kept := data_rows(cells, notes)).all():
        cells.update({name: values.filter(kept) for name, values in cells.items()})


def _settle_styles(columns: dict[str, ReadColumn], options: ReadOptions, separator: str | None) -> None:
    shown = {column.rule.get("style") for column in columns.values()}
    for column in columns.values():
        if column.written is not None:
            settle_column(column, shown, options, separator)


def _column_notes(columns: dict[str, ReadColumn]) -> list[str]:
    notes = []
    if gaps := [name for name, column in columns.items() if column.missing]:
        words = sorted({word for name in gaps for word in columns[name].missing})
        notes.append(f"Took {listing(words)} as missing in {listing(gaps)} (--text keeps a column as text).")
    for style, words_for_it in _STYLE_WORDS.items():
        if names := [name for name, column in columns.items() if column.rule.get("style") == style]:
            notes.append(f"Read {listing(names)} with {words_for_it}.")
    for unit in sorted({column.rule.get("unit", "") for column in columns.values()} - {""}):
        names = [name for name, column in columns.items() if column.rule.get("unit") == unit]
        notes.append(
            f"Read {listing(names)} as {'fractions' if unit == '%' else 'numbers'}, without {unit!r}."
        )
    notes += [note for name, column in columns.items() if (note := _respelling(name, column.values))]
    return notes + [column.note for column in columns.values() if column.note]


def _respelling(name: str, values: pa.Array) -> str | None:
    """Values that differ only in case or a full stop stay apart, as codes may, so the user is told."""
    if not is_text(values):
        return None
    for part in (values[: 2 * _COMPARED_VALUES], values):  # Counting all of a column of ids would be slow.
        if len(distinct := pc.unique(part).drop_null()) > _COMPARED_VALUES:
            return None
    spellings: dict[str, str] = {}
    for value in distinct.to_pylist():
        if (first := spellings.setdefault(fold(value).removesuffix("."), value)) != value:
            return f"Column {name!r} holds both {listing([first, value])}, which count as different values."
    return None
