"""Read texts and triples from a .txt file, one a line, or from the columns of a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from infobound.data.errors import InputError
from infobound.data.levels import one_spelling
from infobound.files.download import MAX_BYTES
from infobound.files.names import find_column, find_columns, listing, match_name
from infobound.files.options import ReadOptions
from infobound.files.packing import ordinary_file, read_unpacked
from infobound.files.tables import Table, read_table

TRIPLE_COLUMNS = ("anchor", "positive", "negative")


def has_lines(path: Path) -> bool:
    return bool(re.search(r"\.txt(\.(gz|bz2|xz|zst|zip))?$", path.name.lower()))


def _read_lines(path: Path, options: ReadOptions) -> list[str]:
    if not (content := read_unpacked(path, MAX_BYTES)):
        raise InputError(f"{path.name} is empty.")
    encoding = options.encoding or "UTF-8"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path.name} is not {encoding} text: name its encoding with --encoding.")
    # str.splitlines would also break a text at a form feed or a Unicode line separator.
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff").rstrip("\r\n"))
    return lines[options.skip_rows or 0 :]


def _as_written(path: Path, options: ReadOptions, names: list[str]) -> Table:
    """The table read again with these columns kept as text, so that "2024" and "NA" stay texts."""
    return read_table(path, replace(options, text=(*options.text, *names)), strict=False)


def read_texts(
    path: str | Path,
    options: ReadOptions | None = None,
    column: str | None = None,
    groups: Sequence[str] | None = None,
) -> tuple[pd.Series, pd.Series | pd.DataFrame | None]:
    """The texts and their groups. A table with several columns of text needs ``column``."""
    with ordinary_file(Path(path)) as file:
        return _read_texts(
            file, options or ReadOptions(), column, [groups] if isinstance(groups, str) else groups or ()
        )


def _read_texts(
    path: Path, options: ReadOptions, column: str | None, groups: Sequence[str]
) -> tuple[pd.Series, pd.Series | pd.DataFrame | None]:
    if has_lines(path):
        if column or groups:
            raise InputError(
                f"{path.name} holds one text a line: --column, --groups and --weights need a table."
            )
        return pd.Series(
            [one_spelling(line).strip() for line in _read_lines(path, options)], dtype=object
        ), None
    table = read_table(path, options, strict=False)
    names = list(table.frame.columns)
    groups = find_columns(groups, names, path.name)
    if column is None:
        found = [n for n in names if table.reading["columns"][n]["kind"] == "category" and n not in groups]
        if len(found) != 1:
            raise InputError(f"Name the column of texts with --column: {path.name} has {listing(names)}.")
        column = found[0]
    column = find_column(column, names, path.name)
    table.require(groups)
    frame = _as_written(path, options, [column]).frame
    for name in groups:
        if (gaps := frame[name].isna()).any():
            raise InputError(
                f"Column {name!r} is blank in {gaps.sum():,} row(s), first data row {gaps.argmax() + 1:,}: "
                "fill them in or delete them."
            )
    return frame[column].astype(object), frame[groups].squeeze("columns") if groups else None


def read_triples(path: str | Path, options: ReadOptions | None = None) -> pd.DataFrame:
    """From lines of three tab-separated texts, or a table's columns anchor, positive and negative.

    In a table of exactly three columns, those with other names fill the remaining roles in order.
    """
    with ordinary_file(Path(path)) as file:
        return _read_triples(file, options or ReadOptions())


def _read_triples(path: Path, options: ReadOptions) -> pd.DataFrame:
    if has_lines(path):
        rows = [(number, line.split("\t")) for number, line in enumerate(_read_lines(path, options), 1)]
        for number, row in rows:
            if len(row) != 3 and row != [""]:
                raise InputError(
                    f"Line {number:,} of {path.name} does not hold three texts with tabs between."
                )
        return pd.DataFrame([row for _, row in rows if len(row) == 3], columns=TRIPLE_COLUMNS, dtype=object)
    table = read_table(path, options, strict=False)
    names = list(table.frame.columns)
    named = {wanted: name for wanted in TRIPLE_COLUMNS if (name := match_name(wanted, names))}
    others = [name for name in names if name not in named.values()]
    if len(named) < 3 and len(names) != 3:
        raise InputError(
            f"{path.name} needs the columns {listing(TRIPLE_COLUMNS)}, but has {listing(names)}."
        )
    columns = [named.get(wanted) or others.pop(0) for wanted in TRIPLE_COLUMNS]
    return _as_written(path, options, columns).frame[columns].astype(object)
