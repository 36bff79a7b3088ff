"""Decide whether a column of cells holds numbers, dates or text, and read it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.errors import InputError
from infobound.data.levels import GAP_WORDS
from infobound.files import dates, numbers
from infobound.files.cells import MISSING, as_labels, is_text, without_missing
from infobound.files.names import listing, quoted
from infobound.files.options import ReadOptions
from infobound.files.source import blank_out, first_true, mostly, sample_of, try_cast

_FLAGS = {"number": "--decimal '.' or --decimal ','", "date": "--day-first or --month-first"}
_STYLES = {"number": (".", ","), "date": ("day", "month")}


@dataclass
class Written:
    """Cells that should be numbers or dates, and the style that they are written in.

    A style is the decimal mark of numbers, or "day" or "month" for what comes first in a date.
    """

    name: str
    kind: str
    cells: pa.Array
    """Tidy. Spellings of a missing value are made null, and listed in ``missing``."""
    unit: str = ""
    first_row: int = 0
    last_year: int | None = None
    style: str | None = field(init=False)
    """What the cells themselves show."""
    doubt: int | None = field(init=False)
    """If they show none: a row whose value depends on it."""

    def __post_init__(self) -> None:
        self.styles, self.flags = _STYLES[self.kind], _FLAGS[self.kind]
        self.plain = try_cast(self.cells, pa.float64()) if self.kind == "number" and not self.unit else None
        self.missing: list[str] = []
        if self.plain is None or pc.any(pc.is_nan(self.plain)).as_py():
            self.cells, found = without_missing(self.cells)
            self.plain, self.missing = None, pc.unique(found).to_pylist()
        self.bare = numbers.strip_unit(self.cells, self.unit)
        self.style, self.doubt = (numbers.find_mark if self.kind == "number" else dates.find_order)(self.bare)

    def cite(self, row: int) -> str:
        cell = quoted(self.cells[row].as_py())
        return f"Column {self.name!r} has {cell} in data row {self.first_row + row + 1:,}"

    def settle(self, shown: Collection[str | None], options: ReadOptions, separator: str | None) -> str:
        """The style of doubtful cells: as the user says, or else as the rest of the file has ``shown``."""
        assert self.doubt is not None
        if self.kind == "number" and options.decimal:
            return options.decimal
        if self.kind == "date" and options.day_first is not None:
            return "day" if options.day_first else "month"
        styles = {style for style in self.styles if style in shown}
        if self.kind == "number" and separator != ";" and "." in self.bare[self.doubt].as_py():
            styles.add(".")
        if len(styles) != 1:
            raise InputError(f"{self.cite(self.doubt)}, which can be read two ways: pass {self.flags}.")
        return styles.pop()

    def parse(self, style: str | None) -> pa.Array:
        """The values, with null where a cell cannot be read."""
        if self.kind == "date":
            return dates.parse_dates(self.bare, style or "day", self.last_year)
        if self.plain is not None and style != ",":
            return self.plain
        values = numbers.parse_numbers(self.bare, style or ".")
        return pc.if_else(self.lacks_unit(), values, pc.divide(values, 100.0)) if self.unit == "%" else values

    def lacks_unit(self) -> pa.Array:
        return pc.invert(pc.match_substring(self.cells, self.unit))

    def century_doubt(self) -> str:
        """A question to the user, if a two-digit year may well be of either century."""
        row = dates.find_doubtful_century(self.cells) if self.kind == "date" and not self.last_year else None
        if row is None:
            return ""
        return (
            f"{self.cite(row)}, whose century is in doubt: name the latest year that a date may have with "
            f"--last-year, such as {date.today().year} for dates of birth."
        )

    def unread(self, values: pa.Array) -> pa.Array:
        return pc.and_(values.is_null(), self.cells.is_valid())


@dataclass
class ReadColumn:
    """A column as read. One with a ``problem`` is left as text."""

    values: pa.Array
    rule: dict[str, Any] = field(default_factory=dict)
    """The style and unit that it was read with."""
    missing: list[str] = field(default_factory=list)
    """The spellings that were taken as missing."""
    note: str = ""
    problem: str = ""
    written: Written | None = None
    """Kept while the style is in doubt."""


def read_column(name: str, cells: pa.Array, last_year: int | None = None) -> ReadColumn:
    """Read tidy cells. A column whose style is in doubt is finished by `settle_column`."""
    if not is_text(cells):
        return ReadColumn(cells)
    if (integers := numbers.plain_integers(cells)) is not None:
        return ReadColumn(integers)
    sample = [cell for cell in sample_of(cells) if cell not in MISSING]
    if len(sample) < 20:
        sample = sample_of(without_missing(cells)[0])
    if sample and {cell.lower() for cell in sample} <= {"true", "false"}:
        known, words = without_missing(cells)
        lower, gaps = pc.ascii_lower(known), pc.unique(words).to_pylist()
        if set(pc.unique(lower).drop_null().to_pylist()) <= {"true", "false"} and set(gaps) <= set(GAP_WORDS):
            return ReadColumn(pc.equal(lower, "true"), {"boolean": True}, gaps)
    if sum(map(numbers.looks_numeric, sample)) > len(sample) / 5:
        written = Written(name, "number", cells, numbers.find_unit(sample))
    elif mostly(dates.looks_dated, sample):
        written = Written(name, "date", cells, last_year=last_year)
    else:
        return ReadColumn(as_labels(cells))
    values = written.parse(written.style)
    if written.unit:  # A bare 5 among kilograms may be anything.
        values = blank_out(values, pc.and_(written.lacks_unit(), pc.not_equal(values, 0)))
    exact = values
    if written.kind == "number" and numbers.is_whole(values):
        exact = numbers.exact_integers(written.bare, values)
    if exact is None:
        return ReadColumn(
            as_labels(cells),
            note=f"Column {name!r} holds codes (a leading zero or over 18 digits), so is text.",
        )
    if values.null_count > written.cells.null_count:
        clocks = written.kind == "date" and dates.are_clock_times(written.cells)
        return ReadColumn(as_labels(cells)) if clocks else _mixed(written, cells, values)
    if doubt := written.century_doubt():
        return ReadColumn(as_labels(cells), problem=doubt)
    rule = {key: value for key, value in (("style", written.style), ("unit", written.unit)) if value}
    doubtful = written if written.doubt is not None else None
    return ReadColumn(exact, rule, written.missing, written=doubtful)


def settle_column(
    column: ReadColumn, shown: Collection[str | None], options: ReadOptions, separator: str | None
) -> None:
    """Finish a column in doubt, given the styles that the file's other columns show."""
    written = column.written
    assert written is not None
    try:
        style = written.settle(shown, options, separator)
    except InputError as error:
        column.values, column.rule, column.problem = as_labels(written.cells), {}, str(error)
        return
    column.values, column.rule["style"] = written.parse(style), style
    if written.kind == "number" and numbers.is_whole(column.values):
        column.values = column.values.cast(pa.int64(), safe=False)


def _mixed(written: Written, cells: pa.Array, values: pa.Array) -> ReadColumn:
    """Numbers or dates beside words: a category if that is plausible, or else a question to the user."""
    unread = written.unread(values)
    strays = written.cells.filter(unread)
    words = pc.unique(strays)
    read = len(values) - values.null_count
    distinct = pc.count_distinct(values).as_py()
    mostly_read = read >= 4 * len(strays) and (distinct > 10 or len(strays) <= max(1, read / 100))
    alike = numbers.looks_numeric if written.kind == "number" else dates.looks_dated
    two_styles = bool(written.style) and not written.unit and all(map(alike, sample_of(words)))
    column = ReadColumn(as_labels(cells))
    if not read:
        return column
    if mostly_read or two_styles or (distinct > 20 and len(words) <= 3):
        row = first_true(unread) or 0
        column.problem = (
            f"{written.cite(row)} among {read:,} {written.kind}s: correct it, or pass "
            f"--missing {quoted(words[0].as_py())} to take it as missing, "
            f"or --text {written.name!r} to read the column as a category."
        )
        if row < 2:
            column.problem += " If that row belongs to the header, pass --header-rows with their number."
    else:
        examples = listing(words[:3].to_pylist())
        column.note = f"Column {written.name!r} mixes {written.kind}s with {examples}, so is text."
    return column
