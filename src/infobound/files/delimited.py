"""Open CSV, TSV and the like, plain or compressed, as batches of cells.

Cells come as text. But a file that is read whole is first guessed to go on as it starts: in the same
encoding, without quotation marks if it starts without, and with plain numbers in each column that starts
with fractions, which are then parsed straight to floats. Any cell that differs raises `WrongGuess`.
"""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from infobound.data.errors import InputError
from infobound.files.dialect import MAX_ROW_BYTES, TextFile, find_dialect
from infobound.files.layout import Expected, find_layout
from infobound.files.names import own_headers
from infobound.files.numbers import fractions_mark
from infobound.files.options import ReadOptions
from infobound.files.source import (
    BATCH_CELLS,
    MAX_BYTES,
    MAX_CELLS,
    TEXT,
    Source,
    WrongGuess,
    check_size,
    text_bytes,
)

_BLOCK = MAX_ROW_BYTES
_FOOT_ROWS = 2
"""So many last rows may turn out to be totals."""


@dataclass(frozen=True)
class _Body:
    """The rows below the header, and what is guessed about them."""

    names: list[str]
    first_line: int
    fractions: Sequence[str] = ()
    """The columns to parse as floats."""
    decimal: str = "."
    at_once: bool = False
    """Whether no cell is quoted and all fit in memory, so that each core can take its own lines."""


def open_delimited(path: Path, options: ReadOptions, expected: Expected, whole: bool) -> Source:
    size = path.stat().st_size
    if whole:
        check_size(path.name, size, MAX_BYTES, "bytes")
    skip = options.skip_rows or 0
    text = find_dialect(path, options, guess=expected.like_its_start)
    sample = text.sample(skip)
    rows = [row for _, row in sample]
    if text.separator == " " and not options.separator:
        options = replace(options, row_names=True)
    layout = find_layout(path.name, rows, options, expected)
    data = rows[layout.first_data_row :]
    cells = size * sum(map(len, data)) / (sum(len(",".join(row)) + 1 for row in data) or 1)
    if whole and not text.compression:
        check_size(path.name, cells / 2, MAX_CELLS, "cells")  # Halved, as it is an estimate.
    # Arrow knows neither runs of spaces as a separator nor a space before an opening quotation mark.
    spaced = text.separator == " " or (text.has_quotes(1, sample[-1][0]) and _pads_quotes(text, skip))
    body = _Body(layout.names, sample[layout.first_data_row][0] if data else 0)
    if not data:
        batches: Iterator[pa.Table] = iter(())
    elif spaced or text.footer:
        batches = _slow_batches(text, body)
    else:
        if text.guessed and not (options.text or options.missing):
            body = _with_fractions(body, data)
        if text.guessed and not text.compression and cells <= MAX_CELLS:
            body = replace(body, at_once=not text.has_quotes(body.first_line, sample[-1][0]))
        batches = _batches(text, body)
    if text.encoding == "cp1252" and not options.encoding:
        text.notes.append("The text is not UTF-8, and was read as Windows-1252 (--encoding overrides this).")
    text.notes.extend(layout.notes)
    if len(layout.names) == 1 and not options.separator:
        text.notes.append("No separator was found (--separator names one, such as space).")
    header: list[str] = []
    if layout.header_row is not None:
        _, header = next(islice(text.rows(padded=spaced), layout.header_row, None))
    if options.row_names and len(header) < len(layout.names):
        header = ["", *header]
    headers = own_headers(header, layout.names)
    marks = dict.fromkeys(body.fractions, body.decimal)
    return Source(batches, layout.header, False, text.separator, text.notes, headers, decimal_marks=marks)


def _pads_quotes(text: TextFile, skip: int) -> bool:
    cells = "\0".join("\0".join(["", *row]) for _, row in text.sample(skip, padded=False))
    return bool(re.search('\0 +"', cells))


def _with_fractions(body: _Body, rows: list[list[str]]) -> _Body:
    """Arrow takes one decimal mark, so columns with the other stay text."""
    filled = [row for row in rows if len(row) == len(body.names) and any(map(str.strip, row))]
    marks = dict(zip(body.names, map(fractions_mark, zip(*filled[:-_FOOT_ROWS], strict=True)), strict=False))
    decimal = next(filter(None, marks.values()), ".")
    return replace(body, fractions=[name for name, mark in marks.items() if mark == decimal], decimal=decimal)


def _above_footer(text: TextFile) -> Iterator[tuple[int, list[str]]]:
    """The rows before the last so many filled ones."""
    waiting: deque[tuple[int, list[str]]] = deque()
    filled = 0
    for line, row in text.rows(strict=True):
        waiting.append((line, row))
        filled += any(row)
        while filled > text.footer or (waiting and not text.footer):
            filled -= any(waiting[0][1])
            yield waiting.popleft()


def _checked_rows(text: TextFile, body: _Body) -> Iterator[list[str]]:
    width = len(body.names)
    for line, row in _above_footer(text):
        if text.separator == " " and row[width:] == [""]:
            row.pop()
        if line < body.first_line:
            continue
        if len(row) == width:
            yield row
        elif not text.is_filler(text.separator.join(row)):
            raise text.ragged(line, row, width)
        elif width == 1:
            yield [""]


def _slow_batches(text: TextFile, body: _Body) -> Iterator[pa.Table]:
    rows = _checked_rows(text, body)
    while batch := list(islice(rows, BATCH_CELLS // 10 // len(body.names) + 1)):
        yield pa.table([pa.array(cells, TEXT) for cells in zip(*batch, strict=True)], body.names)


def _arrow_options(text: TextFile, body: _Body) -> dict[str, Any]:
    # Small blocks stay in the processor's cache, but each costs some time for every column.
    block = min(_BLOCK, max(1 << 20, len(body.names) << 14)) if text.guessed else _BLOCK
    return {
        "read_options": pyarrow.csv.ReadOptions(
            column_names=body.names,
            skip_rows=body.first_line - 1,
            block_size=block,
            encoding="utf8" if text.encoding == "utf_8" else text.encoding,
            use_threads=pa.cpu_count() > 1,
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=text.separator,
            quote_char='"' if text.quotes and not body.at_once else False,
            newlines_in_values=not body.at_once,
            ignore_empty_lines=len(body.names) > 1,
            invalid_row_handler=lambda row: "skip" if text.is_filler(row.text) else "error",
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(body.names, TEXT) | dict.fromkeys(body.fractions, pa.float64()),
            null_values=[""],
            decimal_point=body.decimal,
        ),
    }


def _parsed(text: TextFile, body: _Body) -> Iterator[pa.Table]:
    with text.errors(), pa.input_stream(str(text.path), compression=text.compression) as stream:
        if body.at_once:
            yield pyarrow.csv.read_csv(stream, **_arrow_options(text, body))
            return
        with pyarrow.csv.open_csv(stream, **_arrow_options(text, body)) as reader:
            yield from (pa.Table.from_batches([batch]) for batch in reader)


def _holds(table: pa.Table, characters: bytes) -> bool:
    chunks = (chunk for column in table.columns if column.type == TEXT for chunk in column.chunks)
    return any(character in raw for raw in map(text_bytes, chunks) for character in characters)


def _surprises(table: pa.Table, text: TextFile, body: _Body) -> bool:
    """Whether Arrow let something pass that needs a closer look: a "nan", a zero byte or a quotation mark."""
    sums = [pc.sum(table[name], min_count=0).as_py() for name in body.fractions]
    return any(map(math.isnan, sums)) or _holds(table, b'\0"' if body.at_once and text.quotes else b"\0")


def _batches(text: TextFile, body: _Body) -> Iterator[pa.Table]:
    def find_fault() -> None:
        """Arrow names no lines, and lets a stray quotation mark swallow the rows after it."""
        for _ in _checked_rows(text, body):
            pass

    checked = body.at_once
    try:
        for table in _parsed(text, body):
            if text.guessed and _surprises(table, text, body):
                raise WrongGuess
            if not checked and _holds(table, b"\r\n"):
                find_fault()
                checked = True
            yield table
    except (pa.ArrowInvalid, OSError) as error:
        if text.guessed:
            raise WrongGuess from error
        find_fault()
        raise InputError(f"{text.path.name} cannot be read as a table: {error}.") from error
