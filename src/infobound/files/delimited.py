"""Open CSV, TSV and the like, plain or compressed, as batches of text cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from infobound.data.errors import InputError
from infobound.files.filler import ROW_COUNT
from infobound.files.layout import SAMPLE_ROWS, Expected, find_layout
from infobound.files.names import own_headers, quoted
from infobound.files.options import ReadOptions
from infobound.files.packing import compression_of, open_unpacked, unpacking
from infobound.files.source import BATCH_CELLS, MAX_BYTES, MAX_CELLS, TEXT, Source, check_size, text_bytes

_BLOCK = 1 << 22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ONE_COLUMN = "\x1f"
"""The separator of a file that has none."""
_R_HEADER = re.compile('"[^"]*"( "[^"]*")+')
"""As R's write.table leaves it."""


@dataclass(frozen=True)
class _Text:
    """A text file and its dialect."""

    path: Path
    compression: str | None
    encoding: str = "utf_8"
    separator: str = _ONE_COLUMN
    quotes: bool = True
    footer: int = 0
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            with unpacking(self.path.name, self.compression):
                yield
        except UnicodeError as error:
            raise InputError(
                f"{self.path.name} is not {self.encoding} text throughout: name its encoding with --encoding."
            ) from error

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        with self.errors(), io.TextIOWrapper(open_unpacked(self.path), self.encoding, newline="") as stream:
            yield stream

    def rows(self, strict: bool = False, padded: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the number of the line that it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK))
        with self.lines() as stream:
            reader = csv.reader(
                (line if number else line.removeprefix("\ufeff") for number, line in enumerate(stream)),
                delimiter=self.separator,
                quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
                skipinitialspace=padded,
                strict=strict,
            )
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"Line {line:,} of {self.path.name} has a quotation mark that is not closed at the end "
                    'of its cell: write a mark within a cell as "".'
                ) from error

    def is_filler(self, line: str) -> bool:
        """Whether a line of the wrong width is blank, or a database's count of the rows above it."""
        line = line.strip().strip(self.separator)
        if ROW_COUNT.fullmatch(line) and (note := f"Left out the line {quoted(line)}.") not in self.notes:
            self.notes.append(note)
        return bool(ROW_COUNT.fullmatch(line)) or not line.replace(self.separator, "").strip()

    def ragged(self, line: int, row: list[str], width: int) -> InputError:
        return InputError(
            f"Line {line:,} of {self.path.name}, {quoted(self.separator.join(row))}, has {len(row)} cell(s) "
            f"but the table has {width}: correct or delete it, or pass --separator, or --skip-footer "
            "for lines below the table."
        )


def _find_encoding(text: _Text) -> str:
    """Judged on the first stretch of the file that is not plain ASCII."""
    with text.errors(), open_unpacked(text.path) as stream:
        while (block := stream.read(1 << 16)) and block.isascii() and b"\0" not in block:
            pass
        while block[-1:] >= b"\x80" and len(block) < 1 << 17 and (more := stream.read(2)):
            block += more  # End on a whole character.
    if not block:
        return "utf_8"
    from charset_normalizer import from_bytes

    # Tables look like noise to a detector tuned on prose, so ask only which encodings are possible.
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    found = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if found is None or str(found).count("\0") > len(block) / 4:
        raise InputError(
            f"{text.path.name} is not a table in a known format or encoding: "
            "if it is text, name its encoding with --encoding."
        )
    return found.encoding


def _find_separator(text: _Text, skip: int) -> str:
    with text.lines() as stream:
        lines = [line.rstrip("\r\n") for line in islice(stream, skip, skip + 50)]
    if lines and (told := re.fullmatch('\ufeff?"?sep=(.)"?', lines[0])):
        return told[1]
    if lines and _R_HEADER.fullmatch(lines[0]):
        return " "
    from clevercsv import Detector

    sample = "\n".join(line for line in lines if line.strip()).removeprefix("\ufeff").replace("\0", "")
    # The detector would try ', ` and ~ as quotation marks, and count the commas within a vector.
    sample = re.sub(r"\[[-+.,\d\seE]*\]", "v", re.sub("['`~]", "", sample))
    dialect = Detector().detect(sample[:4000] or "x", delimiters=",;\t|")
    return (dialect and dialect.delimiter) or _ONE_COLUMN


def _sample(text: _Text, skip: int, **dialect: bool) -> list[tuple[int, list[str]]]:
    rows, cells = [], 0
    for line, row in islice(text.rows(**dialect), skip + SAMPLE_ROWS):
        rows.append((line, row))
        cells += len(row)
        if cells > 100_000 and len(rows) > skip + 20:
            break
    return rows


def open_delimited(path: Path, options: ReadOptions, expected: Expected, whole: bool) -> Source:
    size = path.stat().st_size
    if whole:
        check_size(path.name, size, MAX_BYTES, "bytes")
    skip = options.skip_rows or 0
    text = _Text(path, compression_of(path), footer=options.skip_footer)
    text = replace(text, encoding=options.encoding or _find_encoding(text))
    text = replace(text, separator=options.separator or _find_separator(text, skip))
    if text.separator in ("\t", _ONE_COLUMN):
        try:
            _sample(text, skip, strict=True)
        except InputError:  # Many programs write tab-separated text with no quoting at all.
            text = replace(text, quotes=False)
    sample = _sample(text, skip)
    rows = [row for _, row in sample]
    if text.separator == " " and not options.separator:
        options = replace(options, row_names=True)
    layout = find_layout(path.name, rows, options, expected)
    if whole and not text.compression:
        cell_bytes = np.mean(
            [len(cell) + 1 for row in rows[layout.first_data_row - 1 :] for cell in row] or [1]
        )
        check_size(path.name, size / cell_bytes / 2, MAX_CELLS, "cells")  # Halved, as it is an estimate.
    batches: Iterator[pa.Table] = iter(())
    # Arrow knows neither runs of spaces as a separator nor a space before an opening quotation mark.
    unpadded = [] if text.separator == " " else [row for _, row in _sample(text, skip, padded=False)]
    spaced = text.separator == " " or any(re.match(r' +"', cell) for row in unpadded for cell in row)
    if layout.first_data_row < len(sample):
        first_line = sample[layout.first_data_row][0]
        batches = (_slow_batches if spaced or text.footer else _batches)(text, layout.names, first_line)
    if text.encoding == "cp1252" and not options.encoding:
        text.notes.append("The text is not UTF-8, and was read as Windows-1252 (--encoding overrides this).")
    text.notes.extend(layout.notes)
    if len(layout.names) == 1 and not options.separator:
        text.notes.append("No separator was found (--separator names one, such as space).")
    header = [] if layout.header_row is None else (rows if spaced else unpadded)[layout.header_row]
    if options.row_names and len(header) < len(layout.names):
        header = ["", *header]
    return Source(
        batches, layout.header, False, text.separator, text.notes, own_headers(header, layout.names)
    )


def _above_footer(text: _Text, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows before the last so many filled ones."""
    waiting: deque[tuple[int, list[str]]] = deque()
    filled = 0
    for line, row in text.rows(strict):
        waiting.append((line, row))
        filled += any(row)
        while filled > text.footer or (waiting and not text.footer):
            filled -= any(waiting[0][1])
            yield waiting.popleft()


def _checked_rows(text: _Text, width: int, first_line: int, strict: bool) -> Iterator[list[str]]:
    for line, row in _above_footer(text, strict):
        if text.separator == " " and row[width:] == [""]:
            row.pop()
        if line < first_line:
            continue
        if len(row) == width:
            yield row
        elif not text.is_filler(text.separator.join(row)):
            raise text.ragged(line, row, width)
        elif width == 1:
            yield [""]


def _slow_batches(text: _Text, names: list[str], first_line: int) -> Iterator[pa.Table]:
    rows = _checked_rows(text, len(names), first_line, strict=True)
    while batch := list(islice(rows, BATCH_CELLS // 10 // len(names) + 1)):
        yield pa.table([pa.array(cells, TEXT) for cells in zip(*batch, strict=True)], names)


def _has_line_break(batch: pa.RecordBatch) -> bool:
    return any(b"\n" in raw or b"\r" in raw for raw in map(text_bytes, batch.columns))


def _batches(text: _Text, names: list[str], first_line: int) -> Iterator[pa.Table]:
    def find_fault() -> None:
        """Arrow names no lines, and lets a stray quotation mark swallow the rows after it."""
        for _ in _checked_rows(text, len(names), first_line, strict=True):
            pass

    checked = False
    try:
        with (
            text.errors(),
            pa.input_stream(str(text.path), compression=text.compression) as stream,
            pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=first_line - 1,
                    block_size=_BLOCK,
                    encoding="utf8" if text.encoding == "utf_8" else text.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=text.separator,
                    quote_char='"' if text.quotes else False,
                    newlines_in_values=True,
                    ignore_empty_lines=len(names) > 1,
                    invalid_row_handler=lambda row: "skip" if text.is_filler(row.text) else "error",
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
            ) as reader,
        ):
            for batch in reader:
                if not checked and _has_line_break(batch):
                    find_fault()
                    checked = True
                yield pa.Table.from_batches([batch])
    except (pa.ArrowInvalid, OSError) as error:
        find_fault()
        raise InputError(f"{text.path.name} cannot be read as a table: {error}.") from error
