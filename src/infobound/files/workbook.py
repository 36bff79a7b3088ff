"""Open one sheet of an Excel or OpenDocument workbook."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from infobound.data.errors import InputError
from infobound.files.layout import SAMPLE_ROWS, Expected, find_layout
from infobound.files.names import listing, match_name, own_headers
from infobound.files.numbers import is_whole
from infobound.files.options import ReadOptions
from infobound.files.source import MAX_CELLS, MAX_WORKBOOK_BYTES, TEXT, Source, check_size


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    """The sheet asked for, or else the only one that holds more than a few notes."""
    if wanted is not None:
        found = match_name(wanted, book.sheet_names)
        if found is None:
            raise InputError(f"{name} has no sheet {wanted!r}: it has {listing(book.sheet_names)}.")
        return book.get_sheet_by_name(found, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError(f"{name} has no visible sheet of cells.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    rivals = [s.name for s in sheets if s.width > 1 and s.height >= min(20, largest.height * 0.75)]
    if len(rivals) > 1:
        raise InputError(f"{name} has tables in the sheets {listing(rivals)}: choose one with --sheet.")
    return largest


def _spell(cell: Any, decimal: str | None = None) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A stored 1.234 has one value, so its spelling must not look like thousands.
        return (text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text).replace(
            ".", decimal or "."
        )
    return str(cell)


def _column(cells: Sequence[Any], decimal: str | None) -> pa.Array:
    """Cells of one type keep it. A mixture is spelled out, to be read like a text file's."""
    filled = [None if cell == "" else cell for cell in cells]
    types = set(map(type, filled)) - {type(None)}
    if types in ({bool}, {datetime.date}, {datetime.timedelta}):
        return pa.array(filled)
    if types and types <= {int, float}:
        values = pa.array([cell if cell is None else float(cell) for cell in filled])
        small = max(abs(cell) for cell in filled if cell is not None) < 2**53
        return values.cast(pa.int64()) if small and is_whole(values) else values
    if types and types <= {datetime.date, datetime.datetime}:
        return pa.array([cell and cell.isoformat() for cell in filled]).cast(pa.timestamp("us"))
    return pa.array([_spell(cell, decimal) for cell in cells], TEXT)


def open_workbook(path: Path, options: ReadOptions, expected: Expected) -> Source:
    check_size(path.name, path.stat().st_size, MAX_WORKBOOK_BYTES, "bytes of workbook")
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _choose_sheet(book, path.name, options.sheet)
            several = len(book.sheet_names) > 1
    except CalamineError as error:
        raise InputError(f"{path.name} is damaged, has a password, or is no workbook ({error}).") from error
    check_size(path.name, sheet.height * sheet.width, MAX_CELLS, "cells")
    rows: list[Any] = [[""] * sheet.width] * (sheet.start or (0, 0))[0] + sheet.to_python()
    sample = [list(map(_spell, row)) for row in rows[: (options.skip_rows or 0) + SAMPLE_ROWS]]
    layout = find_layout(path.name, sample, options, expected)
    data = rows[max(layout.first_data_row, (sheet.start or (0, 0))[0]) :]
    if options.skip_footer:
        filled = [at for at, row in enumerate(data) if any(cell != "" for cell in row)]
        data = data[: filled[-options.skip_footer :][0]] if filled else []
    columns = [_column(cells, options.decimal) for cells in zip(*data, strict=True)]
    notes = [f"Used the sheet {sheet.name!r} (--sheet names another)."] if several else []
    batches = [pa.table(columns, layout.names)] if data else []
    headers = {} if layout.header_row is None else own_headers(sample[layout.header_row], layout.names)
    return Source(iter(batches), layout.header, typed=False, notes=notes + layout.notes, headers=headers)
