"""Dates as people write them. Times with an offset are turned to UTC."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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


def _year_first(cells: pa.Array, order: str) -> pa.Array:
    """Dates that end in their year, respelled to start with it. Years 69 to 99 are in the 1900s."""
    day_and_month = "([0-9]+[-/.][0-9]+[-/.])"
    cells = pc.replace_substring_regex(cells, rf"^{day_and_month}(69|[7-9][0-9])($|[ ,T])", r"\119\2\3")
    cells = pc.replace_substring_regex(cells, rf"^{day_and_month}([0-9]{{2}})($|[ ,T])", r"\120\2\3")
    parts = "^([0-9]+)[-/.]([0-9]+)[-/.]([0-9]{4}),?"
    return pc.replace_substring_regex(cells, parts, r"\3-\2-\1" if order == "day" else r"\3-\1-\2")


def parse_dates(cells: pa.Array, order: str) -> pa.Array:
    """Timestamps, with null where a cell is no date."""
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary
    year_last = pc.match_substring_regex(distinct, _YEAR_LAST)
    if year_last.true_count:
        distinct = pc.if_else(year_last, _year_first(distinct, order), distinct)
    dated = pc.match_substring_regex(distinct, f"{_YEAR_FIRST}|{_NAMED}")
    texts = blank_out(distinct, pc.invert(dated)).to_pandas()
    dates = _to_dates(texts, "ISO8601")
    rest = dates.isna() & texts.notna()
    if rest.any():  # Month names and AM/PM take the slow parser.
        dates[rest] = _to_dates(texts[rest], "mixed")
    return pa.array(dates).take(encoded.indices)


def _to_dates(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, utc=True, errors="coerce").dt.tz_localize(None).dt.as_unit("us")
