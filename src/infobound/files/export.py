"""Write a table of any length, batch by batch and atomically, in the format that its name ends in."""

import datetime
import gzip
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.files.arrays import array_table
from infobound.files.cells import as_labels, is_usable
from infobound.files.names import quoted
from infobound.files.source import TEXT, UNTYPED, is_list, spread, text_bytes, try_cast
from infobound.files.writing import atomic_file, check_file_free

Rows: TypeAlias = pa.Table | pd.DataFrame | Array

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^\s*[-=+@]"
_SIGNED_NUMBER = (
    r"^\s*[-+](?:[$€£]?[0-9.,][0-9.,'’ \xa0\x{202f}]*(?:[eE][-+]?[0-9]+)?[%$€£°A-Za-z]{0,8}|(?i:inf)|-)?\s*$"
)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FIRST_SHEET_DAY = (1900, 3, 1)
"""Sheets start in 1900, and programs disagree about its first two months."""


def check_table_free(path: str | Path, force: bool = False) -> None:
    """Fail now if `write_table` would refuse ``path``."""
    _writer(Path(path))
    check_file_free(path, force)


def write_table(path: str | Path, batches: Iterable[Rows], force: bool = False) -> int:
    """Write the batches, which must share their columns, and return the number of rows."""
    write = _writer(Path(path))
    rows = 0

    def counted() -> Iterator[Rows]:
        nonlocal rows
        for batch in batches:
            rows += len(batch)
            yield batch
        if not rows:
            raise InputError(f"There are no rows to write to {path}.")

    with atomic_file(path, force) as stream:
        write(stream, counted())
    return rows


def _writer(path: Path) -> Callable[[BinaryIO, Iterator[Rows]], None]:
    writers: dict[str, Callable[[BinaryIO, Iterator[Rows]], None]] = {
        ".csv": lambda stream, batches: _write_text(stream, batches, ","),
        ".tsv": lambda stream, batches: _write_text(stream, batches, "\t"),
        ".csv.gz": lambda stream, batches: _write_gzipped(stream, batches, ","),
        ".tsv.gz": lambda stream, batches: _write_gzipped(stream, batches, "\t"),
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
        ".npy": _write_array,
    }
    for suffix, write in writers.items():
        if path.name.lower().endswith(suffix):
            return write
    raise InputError(f"The name {path.name} must end in one of {', '.join(writers)}.")


def _as_table(batch: Rows) -> pa.Table:
    if isinstance(batch, pd.DataFrame):
        return pa.Table.from_pandas(batch, preserve_index=False)
    return batch if isinstance(batch, pa.Table) else array_table(np.asarray(batch))


def _flat_tables(batches: Iterator[Rows]) -> Iterator[pa.Table]:
    """Tables of single values, with vectors spread over columns."""
    names = None
    for table in map(_as_table, batches):
        fields, columns = [], []
        for field, values in zip(table.schema, table.columns, strict=True):
            if is_usable(field.type):
                fields.append(field)
                columns.append(values)
            elif is_list(field.type) and (parts := spread(field.name, values)):
                fields += [pa.field(name, part.type) for name, part in parts.items()]
                columns += parts.values()
            else:
                raise InputError(f"Column {field.name!r} does not fit in cells: write a .parquet file.")
        flat = pa.Table.from_arrays(columns, schema=pa.schema(fields))
        if flat.column_names != (names := names or flat.column_names):
            raise InputError("The rows differ in their number of columns: write a .parquet file.")
        yield flat


def _text_cells(values: pa.Array, separator: str, alone: bool) -> pa.Array:
    """Cells quoted where they need it, with an apostrophe before what a spreadsheet would run."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    cells = (as_labels(values) if pa.types.is_boolean(values.type) else values.cast(TEXT)).fill_null("")
    raw = text_bytes(cells)
    signed = any(sign in raw for sign in b"-=+@")
    numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    if signed and not numeric and try_cast(cells, pa.float64()) is None:
        risky = pc.match_substring_regex(cells, _FORMULA)
        if pc.any(risky).as_py():
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
            cells = (
                pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
                if risky.true_count
                else cells
            )
    # Where a spreadsheet splits at semicolons, an unquoted one would start a new cell.
    special = f'{separator};"\r\n'
    if alone or any(character in raw for character in special.encode()):
        enclosed = _join('"', pc.replace_substring(cells, '"', '""'), '"', between="")
        needed = pc.match_substring_regex(cells, f"[{special}]" + ("|^$" if alone else ""))
        cells = pc.if_else(needed, enclosed, cells)
    return cells


def _join(*parts: Any, between: str) -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, between))
    )


def _write_text(stream: Any, batches: Iterator[Rows], separator: str) -> None:
    tables = _flat_tables(batches)
    first = next(tables)
    header = pa.table([[name] for name in first.column_names], first.column_names)
    for table in chain([header, first], tables):
        cells = [
            _text_cells(column.combine_chunks(), separator, table.num_columns == 1)
            for column in table.columns
        ]
        lines = _join(_join(*cells, between=separator), "", between="\n")
        if len(lines):
            stream.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _write_gzipped(stream: BinaryIO, batches: Iterator[Rows], separator: str) -> None:
    with gzip.GzipFile(filename="", mode="wb", compresslevel=3, fileobj=stream, mtime=0) as packed:
        _write_text(packed, batches, separator)


def _write_parquet(stream: BinaryIO, batches: Iterator[Rows]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = map(_as_table, batches)
    first = next(tables)
    schema = pa.schema(
        [(field.name, TEXT if field.type == pa.null() else field.type) for field in first.schema]
    )
    with ParquetWriter(stream, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_array(stream: BinaryIO, batches: Iterator[Rows]) -> None:
    arrays = (np.ascontiguousarray(b.to_pandas() if isinstance(b, pa.Table) else b) for b in batches)
    first = next(arrays)
    if first.dtype.kind not in "biuf":
        raise InputError("An .npy file holds numbers only: write a .csv or .parquet file.")
    header = np.lib.format.header_data_from_array_1_0(first)
    np.lib.format.write_array_header_1_0(stream, header)  # NumPy leaves room for the row count to grow.
    rows = 0
    for array in chain([first], arrays):
        if array.shape[1:] != first.shape[1:] or not np.can_cast(array.dtype, first.dtype):
            raise InputError("The rows differ in their width or type, so do not form one array.")
        stream.write(array.astype(first.dtype, copy=False).tobytes())
        rows += len(array)
    stream.seek(0)
    np.lib.format.write_array_header_1_0(stream, {**header, "shape": (rows, *first.shape[1:])})


def _sheet_value(value: Any, untyped: bool) -> Any:
    """A value that a sheet holds without loss: it has floats, and no time zone, infinity or early date."""
    if isinstance(value, Decimal) or (isinstance(value, str) and untyped and _PLAIN_NUMBER.fullmatch(value)):
        number, exact = float(value), Decimal(value)
        return number if abs(number) < 10**15 and Decimal(repr(number)) == exact else format(exact, "f")
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, int) and abs(value) >= 10**15:
        return str(value)
    if isinstance(value, datetime.date) and (
        getattr(value, "tzinfo", None) or (value.year, value.month, value.day) < _FIRST_SHEET_DAY
    ):
        return value.isoformat()
    return None if value == "" else value


def _write_workbook(stream: BinaryIO, batches: Iterator[Rows]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("data")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(value) > _SHEET_CHARACTERS:
            raise InputError(f"A cell of a sheet holds {_SHEET_CHARACTERS:,} characters: write a .csv file.")
        if illegal := _NOT_IN_XML.search(value):
            raise InputError(
                f"A sheet cannot hold the character U+{ord(illegal[0]):04X} in {quoted(value)}: "
                "write a .csv file."
            )
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # Never a formula or an error code.
        return text

    rows = 0
    try:
        for table in _flat_tables(batches):
            if not rows:
                sheet.append([cell(name) for name in table.column_names])
            rows = (rows or 1) + table.num_rows
            if rows > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns: write a .csv file."
                )
            untyped = [field.metadata == UNTYPED for field in table.schema]
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                sheet.append([cell(_sheet_value(*pair)) for pair in zip(row, untyped, strict=True)])
    except BaseException:
        sheet.close()
        raise
    book.save(stream)
