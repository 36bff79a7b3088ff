"""Dates as people write them. Times with an offset are turned to UTC."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.checks import Array
from infobound.files.source import blank_out, first_true

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?"
_TIME = rf"(?:(?:T|,? +){_CLOCK}(?: ?(?:Z|UTC|[-+][0-9:]{{2,5}}))?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_YEAR_FIRST = rf"^[0-9]{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.][0-9]{{1,2}}{_TIME}$"
# With points, a two-digit year needs two-digit days and months: 1.2.10 is a version.
_YEAR_LAST = (
    rf"^(?:[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}|[0-9]{{1,2}}/[0-9]{{1,2}}/[0-9]{{2}}"
    rf"|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}){_TIME}$"
)
_NAMED = rf"^(?:[0-9]{{1,2}}[- /]{_MONTH}[- /]|{_MONTH} [0-9]{{1,2}},? )(?:[0-9]{{2}}){{1,2}}{_TIME}$"
_ANY = re.compile("|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED)))
_OVER_TWELVE = "(?:1[3-9]|2[0-9]|3[01])"
_BEFORE_YEAR = rf"^([0-9]{{1,2}}[-/. ](?:[0-9]{{1,2}}|{_MONTH})[-/. ]|{_MONTH} [0-9]{{1,2}},? )"
_POINTED_CLOCK = r"^(?:[01][0-9]|2[0-4])\.[0-5][0-9]\.[0-5][0-9]$"

USUAL_LAST_YEAR = 2068
"""The latest year that two digits stand for, unless the user names another: the rule of POSIX."""
_YEARS_AHEAD = 10


def looks_dated(cell: str) -> bool:
    return bool(_ANY.match(cell))


def find_order(cells: pa.Array) -> tuple[str | None, int | None]:
    """Whether the cells show "day" or "month" first; or failing that, the row of one such as 01/02/2024."""
    unsure = pc.match_substring_regex(cells, _YEAR_LAST)
    distinct = pc.unique(cells.filter(unsure))
    day = pc.match_substring_regex(distinct, rf"^(?:{_OVER_TWELVE}[-/]|[0-9]+\.)").true_count
    month = pc.match_substring_regex(distinct, rf"^[0-9]+[-/.]{_OVER_TWELVE}[-/.]").true_count
    if day or month:
        return "day" if day > month else "month", None
    return None, first_true(unsure)


def are_clock_times(cells: pa.Array) -> bool:
    """Whether all cells could be times of day such as 18.00.00."""
    return bool(pc.all(pc.match_substring_regex(cells, _POINTED_CLOCK)).as_py())


def _short_years(years: range) -> str:
    """A pattern for a date that ends in the last two digits of one of the years."""
    return rf"{_BEFORE_YEAR}({'|'.join(f'{year % 100:02}' for year in years)})($|[ ,T])"


def find_doubtful_century(cells: pa.Array) -> int | None:
    """The row of a date whose two-digit year would lie far ahead, and so may be a century earlier."""
    far = range(date.today().year + _YEARS_AHEAD + 1, USUAL_LAST_YEAR + 1)
    return first_true(pc.match_substring_regex(cells, _short_years(far))) if far else None


def _full_years(cells: pa.Array, last_year: int) -> pa.Array:
    century = last_year // 100
    for hundreds, years in ((century, range(last_year % 100 + 1)), (century - 1, range(100))):
        cells = pc.replace_substring_regex(cells, _short_years(years), rf"\1{hundreds}\2\3")
    return cells


def _year_first(cells: pa.Array, order: str) -> pa.Array:
    """Dates that end in their year, respelled to start with it."""
    parts = "^([0-9]+)[-/.]([0-9]+)[-/.]([0-9]{4}),?"
    return pc.replace_substring_regex(cells, parts, r"\3-\2-\1" if order == "day" else r"\3-\1-\2")


def parse_dates(cells: pa.Array, order: str, last_year: int | None = None) -> pa.Array:
    """Timestamps, with null where a cell is no date."""
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary
    year_last = pc.match_substring_regex(distinct, _YEAR_LAST)
    distinct = _full_years(distinct, last_year or USUAL_LAST_YEAR)
    if year_last.true_count:
        distinct = pc.if_else(year_last, _year_first(distinct, order), distinct)
    dated = pc.match_substring_regex(distinct, f"{_YEAR_FIRST}|{_NAMED}")
    texts = blank_out(distinct, pc.invert(dated))
    # Before version 3, pandas reads only the years 1677 to 2262. The calendar repeats every 400 years.
    years = pc.struct_field(pc.extract_regex(texts, "(?P<year>[0-9]{4})"), 0).cast(pa.int64())
    cycles = (years.fill_null(2000).to_numpy() - 1800) // 400
    shifted = texts.to_pandas()
    for at in np.flatnonzero(cycles):
        shifted[at] = re.sub("[0-9]{4}", str(years[at].as_py() - 400 * cycles[at]), shifted[at], count=1)
    dates = _to_dates(shifted, "ISO8601")
    rest = np.isnat(dates) & shifted.notna().to_numpy()
    if rest.any():  # Month names and AM/PM take the slow parser.
        dates[rest] = _to_dates(shifted[rest], "mixed")
    return pa.array(dates + cycles * np.timedelta64(146_097, "D"), from_pandas=True).take(encoded.indices)


def _to_dates(texts: pd.Series, form: str) -> Array:
    dates = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
