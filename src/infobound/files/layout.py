"""Find where the table starts among the first rows of a file, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress, count, islice, zip_longest

from infobound.data.errors import InputError
from infobound.files.cells import MISSING
from infobound.files.dates import looks_dated
from infobound.files.names import column_names, fold, quoted
from infobound.files.numbers import looks_numeric
from infobound.files.options import ReadOptions
from infobound.files.source import MAX_COLUMNS, check_size, mostly

SAMPLE_ROWS = 300
_MAX_TITLE_ROWS = 30
_MAX_HEADER_ROWS = 4
_COLUMNS_HEARD = 60
_DIGITS = re.compile("[0-9]+")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: bool
    first_data_row: int
    notes: list[str]
    header_row: int | None = None


@dataclass(frozen=True)
class Expected:
    """What we expect of a file, such as the layout of the one that a model was fitted on."""

    names: Collection[str] = ()
    header: bool | None = None
    like_its_start: bool = False
    """That the first rows are typical. Reading is then quicker, but may raise `WrongGuess`."""


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_dated(cell)


def _filled(row: Row) -> set[int]:
    return set(compress(count(), row))


def _filled_anywhere(rows: Sequence[Row]) -> set[int]:
    return set(compress(count(), map(any, zip_longest(*rows))))


def _evidence(row: Row, body: Sequence[Row]) -> Counter[str]:
    """How the row's cells compare with the columns below them.

    Above numbers or dates a cell is a "word" or a "value". Above text it is "seen" below, digits aside,
    or "new" to a column that has few other surprises.
    """
    found: Counter[str] = Counter()
    # A few copies of a row may be a header that is repeated. Many, or those of a lone cell, are data.
    if len(row) > 1 and body.count(row) <= max(2, len(body) / 20):
        body = [other for other in body if other != row]
    columns = list(zip_longest(row, *body, fillvalue=""))[: len(row)]
    for cell, *cells in columns[:_COLUMNS_HEARD] + columns[_COLUMNS_HEARD:][-1:]:
        below = Counter(filter(None, cells))
        known = list(islice((text for text in below if text not in MISSING), 40))
        if not cell or not known:
            continue
        if mostly(_is_value, known):
            if cell not in MISSING:
                found["value" if _is_value(cell) else "word"] += 1
        elif _DIGITS.sub("0", cell) in (_DIGITS.sub("0", text) for text in below):
            found["seen"] += 1
        elif sum(copies == 1 for copies in below.values()) <= below.total() / 10:
            found["new"] += 1
    return found


def _counts_up(row: Row) -> bool:
    """Whether the row's numbers are 0, 1, 2, ... or successive years, as names of columns may be."""
    numbers = [cell for cell in row if _is_value(cell)]
    first = int(numbers[0]) if numbers and numbers[0].isdecimal() else -1
    counted = [str(first + step) for step in range(len(numbers))]
    return (first == 0 or 1800 < first < 2200) and len(numbers) > 2 and numbers == counted


def _is_header(row: Row, body: Sequence[Row]) -> bool | None:
    """None where the rows do not tell."""
    found = _evidence(row, body)
    if found["word"] and found["word"] >= found["value"]:
        return True
    if _counts_up(row):
        repeated = any(a == b for other in body for a, b in zip(row, other, strict=False) if a)
        return True if found["word"] or found["new"] or (body and not repeated) else None
    as_header, as_data = found["word"] + found["new"], found["value"] + found["seen"]
    if found["word"]:
        return None
    if as_header or as_data:
        if as_data >= 3 * as_header:
            return False
        return True if as_header >= 2 * as_data else None
    if any(map(_is_value, row)) or any(len(cell.split()) > 3 and cell[-1] in ".!" for cell in row):
        return False
    return True if all(len(cell.split()) <= 3 for cell in row) else None


def _find_start(rows: dict[int, Row]) -> int:
    """The first row that is no title, export detail or heading over groups of columns."""
    numbers, cells = list(rows), list(rows.values())
    used = _filled_anywhere(cells[min(len(cells) // 3, _MAX_TITLE_ROWS) :])
    top = range(min(_MAX_TITLE_ROWS, len(cells) - 1))
    full = [i for i in top if len(used - _filled(cells[i]) - {0}) <= len(used) // 5]
    after_gap = [i for i in full if 0 < i <= len(cells) / 2 and numbers[i] > numbers[i - 1] + 1]
    for i in after_gap[:3]:
        found = _evidence(cells[i], cells[i + 1 :])
        named = found["word"] or (found["new"] and not found["seen"])
        if named and not found["value"] and cells[i] not in cells[:i]:
            return numbers[i]
    if full and (full[0] == 0 or _is_header(cells[full[0]], cells[full[0] + 1 :])):
        return numbers[full[0]]
    for i in top:
        if len(_filled(cells[i])) > 1:
            # Above data, a row of full width with one filled cell is more data.
            sparse = numbers[i] - numbers[0] == i and all(len(row) == len(cells[i]) for row in cells[:i])
            return numbers[0 if i and sparse and not _is_header(cells[i], cells[i + 1 :]) else i]
    return numbers[0]


def _find_names(rows: dict[int, Row], names: Collection[str]) -> int | None:
    """The row near the top that holds most of the expected names, if it holds half of them."""
    if not (wanted := set(map(fold, names))):
        return None
    hits = {n: len(wanted.intersection(map(fold, rows[n]))) for n in list(rows)[:_MAX_TITLE_ROWS]}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] >= len(wanted) / 2 else None


def _continues_header(row: Row, body: list[Row]) -> bool:
    found = _evidence(row, body)
    return bool(
        found["word"] and not found["value"] and (found["word"] > 1 or not (found["seen"] or all(row)))
    )


def _check_one_header(name: str, numbers: list[int], body: list[Row]) -> None:
    more = 0
    while more < min(len(body), _MAX_HEADER_ROWS) and _continues_header(body[more], body[more + 1 :]):
        more += 1
    if more:
        first, second = numbers[0] + 1, numbers[1] + 1
        raise InputError(
            f"Rows {first} and {second} of {name} both look like headers: pass --header-rows {more + 1} if "
            f"row {first} names the columns, or --skip-rows {second - 1} if row {second} does."
        )


def _below_titles(rows: dict[int, Row]) -> int:
    """Where a table without a header starts. A row that may be sparse data is not taken for a title."""
    numbers, cells = list(rows), list(rows.values())
    width = len(cells[len(cells) // 2])
    for i in range(len(cells) if width > 2 else 0):
        if _filled(cells[i]) != {0} or i == len(cells) - 1:
            return numbers[i]
        found = _evidence(cells[i], cells[i + 1 :])
        if len(cells[i]) == width and not (found["word"] or found["new"]):
            return numbers[i]
    return numbers[0]


def _name_row_labels(rows: dict[int, Row]) -> None:
    """Give a header that is one cell short a blank name for the first column."""
    width = max(map(len, list(rows.values())[len(rows) // 2 :]))
    number = next(number for number, row in rows.items() if len(row) >= width - 1)
    if len(rows[number]) < width:
        rows[number] = ["", *rows[number]]


def find_layout(name: str, sample: Sequence[Row], options: ReadOptions, expected: Expected) -> Layout:
    """``sample`` is the file's first rows, blank ones included."""
    stripped = (list(map(str.strip, row)) for row in sample)
    skip = options.skip_rows or 0
    rows: dict[int, Row] = {n: row for n, row in enumerate(stripped) if any(row) and n >= skip}
    if not rows:
        raise InputError(f"{name} has no rows{' below those skipped' if skip else ''}.")
    check_size(name, max(map(len, rows.values())), MAX_COLUMNS, "columns")
    header = options.header
    if options.row_names:
        _name_row_labels(rows)
    named_row = _find_names(rows, expected.names) if header is not False else None
    if named_row is not None and not any(map(_is_value, expected.names)):
        start, header = named_row, True
    elif options.skip_rows is not None:
        start = min(rows)
    elif header is False or expected.header is False:
        start = _below_titles(rows)
    else:
        start = _find_start(rows)
    numbers = [number for number in rows if number >= start]
    first, *body = (rows[number] for number in numbers)
    if header is None and expected.header is False:
        found = _evidence(first, body)
        header = found["word"] + found["new"] > max(1, 2 * (found["value"] + found["seen"]))
    if header is None:
        header = _is_header(first, body)
    if header is None:
        raise InputError(
            f"Row {start + 1} of {name}, {quoted(', '.join(first))}, may be a header or data: "
            "pass --header or --no-header."
        )
    below = (options.header_rows or 1) - 1
    body = body[below:]
    if header and options.skip_rows is None and options.header_rows is None:
        _check_one_header(name, numbers, body)

    width = Counter(map(len, body or [first])).most_common(1)[0][0]
    used = max(_filled_anywhere([first, *(row for row in body if len(row) == width)])) + 1
    titles = [rows[number] for number in rows if number < start]
    short_title = bool(titles) and not header and len(titles[-1]) == 1 and start - 1 in rows and width == 2
    if used > min(width, len(first)) or short_title:
        number, row = (start, titles[-1]) if short_title else (start + 1, first)
        labelled = "--row-names if each row starts with its label, " if len(row) == width - 1 else ""
        raise InputError(
            f"Row {number} of {name} has {len(row)} cell(s) but the rows below it have {width}: "
            f"name every column, or pass {labelled}--separator or --skip-rows."
        )
    notes = []
    if titles:
        notes.append(f"Skipped {start} row(s) above the table, from {quoted(' '.join(titles[0]).strip())}.")
    if not header and options.header is None:
        notes.append("The first row is data, so the columns are named x0, x1, ... (--header overrides this).")
    names = column_names([*first, *[""] * width][:width] if header else [""] * width)
    renamed = [
        new for old, new in zip(first, names, strict=False) if header and old and fold(old) != fold(new)
    ]
    notes += [f"A repeated column name became {new!r}." for new in renamed[:5]]
    if not header:
        return Layout(names, False, max(skip, start if titles else 0), notes)
    return Layout(names, True, numbers[: below + 1][-1] + 1, notes, start)
