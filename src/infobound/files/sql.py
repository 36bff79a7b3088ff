"""SQL that reads a table's raw columns as `infobound.files.fitted` and `Column.encode` do.

`SqlWriter.value` is one column's value, and `within`, `among` and `is_missing` test it. Build any expression
from those, and hand it to `SqlWriter.finish`::

    writer = SqlWriter(dialect, reading)
    sql = writer.finish(f"CASE WHEN {writer.within(age, None, 30)} THEN 1 ELSE 0 END")
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import check_choice
from infobound.data.errors import InputError
from infobound.data.levels import GAP, ISO_DATE, PLAIN_NUMBER
from infobound.data.schema import Column
from infobound.files.cells import missing_spellings
from infobound.files.fitted import Reading, rule_of

_USUAL_GAPS = ("", "na", "n/a", "nan", "null", "none")
"""Among numbers and dates, in lower case. Any other word makes the query fail."""
_MAX_NAMED = 1600
"""PostgreSQL allows 1,664 values in one SELECT, and SQLite 2,000."""
_FAN = 32
"""Long sums and lists are written in groups of so many: databases limit both depth and arguments."""


@dataclass(frozen=True)
class Dialect:
    """Templates in which {x} is a value and {text} is that value as trimmed text."""

    quote: str
    character: str
    padding: str
    is_text: str
    number: str
    """Fails on what is no number, where `number_or_null` gives NULL."""
    number_or_null: str
    time: str
    """In UTC, as text like 2024-01-31 12:00:00."""
    time_or_null: str
    days: str
    """The same time as a number of days from 1970."""
    let: str
    """The {body}, in which {name}.v0, {name}.v1 and so on are the {values}, each computed once."""
    binding: str
    single_sum: str
    """The {terms} added in order, with each sum rounded to single precision."""
    greatest: str = "GREATEST"
    names_values: bool = True
    """Whether each column is read once, in a subquery."""


def _postgresql_like(matches: str, formatted: str, **rest: Any) -> Dialect:
    zoned = matches.format(pattern=":.*[-+ZU]")
    moment = (
        f"CASE WHEN {zoned} THEN CAST({{text}} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' "
        "ELSE CAST({text} AS TIMESTAMP) END"
    )
    time = formatted.format(time=moment)
    number = "CAST({text} AS DOUBLE PRECISION)"
    iso_date = ISO_DATE.replace("{", "{{").replace("}", "}}")
    return Dialect(
        quote='"',
        character="CHR",
        number=number,
        number_or_null=f"CASE WHEN {matches.format(pattern=PLAIN_NUMBER)} THEN {number} END",
        time=time,
        time_or_null=f"CASE WHEN {matches.format(pattern=iso_date)} THEN {time} END",
        days=f"CAST(EXTRACT(EPOCH FROM {moment}) AS DOUBLE PRECISION) / 86400",
        **rest,
    )


def rounded_to_single(value: str) -> str:
    """By Veltkamp's split, which needs only doubles and rounds a tie to even."""
    spread = f"{value} * {2**29 + 1}"
    return f"({spread} - ({spread} - {value}))"


# SQLite takes an unknown name in double quotes for text, and any text for a number. It has no way to raise an
# error either, but a bad JSON path does so, and is quoted in the message.
_SQLITE_NUMBER = "CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL)"
_SQLITE_TIME = "CASE WHEN {text} LIKE '____-__-__%' THEN DATETIME({text}) END"
_SQLITE_DATE = f"COALESCE({_SQLITE_TIME}, JSON_EXTRACT(0, 'no ISO date: ' || {{x}}))"

DIALECTS = {
    "sqlite": Dialect(
        quote="`",
        character="CHAR",
        padding="CHAR(9, 10, 13, 32, 160)",
        is_text="TYPEOF({x}) = 'text'",
        number=_SQLITE_NUMBER + " WHEN {text} LIKE '%inf' THEN REPLACE(LOWER({text}), 'inf', '9e999') + 0"
        " ELSE JSON_EXTRACT(0, 'no number: ' || {x}) END",
        number_or_null=_SQLITE_NUMBER + " END",
        time=_SQLITE_DATE,
        time_or_null=_SQLITE_TIME,
        days=f"(STRFTIME('%s', {_SQLITE_DATE})"
        " + (STRFTIME('%f', {text}) - STRFTIME('%S', {text}))) / 86400.0",
        let="(SELECT {body}\nFROM (SELECT\n{values}\n) AS {name})",
        binding="{value} AS {name}",
        # SQLite has no single precision, so a recursion rounds after each term.
        single_sum="(WITH RECURSIVE walk(place, total, term) AS (SELECT 0, 0.0, 0.0 UNION ALL\n"
        f"SELECT place + 1, {rounded_to_single('total')} + {rounded_to_single('term')},\n"
        "{by_place}\nFROM walk WHERE place <= {count})\n"
        f"SELECT {rounded_to_single('total')} FROM walk WHERE place > {{count}})",
        greatest="MAX",
    ),
    "postgresql": _postgresql_like(
        "{{text}} ~ '{pattern}'",
        "TO_CHAR({time}, 'YYYY-MM-DD HH24:MI:SS')",
        padding=r"E' \t\n\r\u00a0'",
        is_text="PG_TYPEOF({x}) IN ('text', 'varchar')",
        let="(SELECT {body}\nFROM (SELECT\n{values}\nOFFSET 0) AS {name})",
        binding="{value} AS {name}",
        single_sum="(SELECT CAST(SUM(term ORDER BY place) AS DOUBLE PRECISION)\n"
        "FROM UNNEST(CAST(ARRAY[\n{terms}\n] AS REAL[])) WITH ORDINALITY AS walk(term, place))",
    ),
    "duckdb": _postgresql_like(
        "REGEXP_MATCHES({{text}}, '{pattern}')",
        "STRFTIME({time}, '%Y-%m-%d %H:%M:%S')",
        padding=r"E' \t\n\r' || CHR(160)",
        is_text="TYPEOF({x}) = 'VARCHAR'",
        let="LIST_TRANSFORM([STRUCT_PACK(\n{values}\n)], LAMBDA {name}: {body})[1]",
        binding="{name} := {value}",
        single_sum="CAST(LIST_REDUCE(CAST([\n{terms}\n] AS FLOAT[]),\n"
        "LAMBDA total, term: total + term) AS DOUBLE)",
        names_values=False,  # DuckDB would run the subquery as a join, which reorders the rows.
    ),
}


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(_quoted, dict.fromkeys(texts)))


def number_literal(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def double_literal(number: float) -> str:
    """With an exponent, lest it be read as a decimal. A single-precision number gets its own few digits."""
    text = str(number)
    return text if "e" in text else f"{text}e0"


def _in_groups(terms: Sequence[str], joined: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[at : at + _FAN] for at in range(0, len(terms), _FAN))
        terms = [joined(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def summed(terms: Sequence[str]) -> str:
    return _in_groups(terms, lambda group: f"({' + '.join(group)})")


def _by_place(terms: Sequence[str]) -> str:
    """The term whose number is ``place``, found in two steps."""
    cases = [f"WHEN {place} THEN {term}\n" for place, term in enumerate(terms)]
    groups = (
        f"WHEN {at // _FAN} THEN CASE place\n{''.join(cases[at : at + _FAN])}END\n"
        for at in range(0, len(cases), _FAN)
    )
    return f"CASE place / {_FAN} {''.join(groups)}END"


def _check_named(values: int) -> None:
    if values > _MAX_NAMED:
        raise InputError(
            f"This code reads {values:,} values, and a query can name about {_MAX_NAMED:,}: use apply."
        )


class SqlWriter:
    """Writes one expression over a table that has the fitted file's own column names."""

    def __init__(self, dialect: str = "sqlite", reading: Reading | None = None) -> None:
        self.dialect = DIALECTS[check_choice(dialect, DIALECTS, "dialect")]
        self.reading = reading or {}
        self.missing = sorted(missing_spellings(self.reading.get("missing", ())))
        self._aliases: dict[str, str] = {}
        self._steps = count(1)

    def value(self, column: Column) -> str:
        """A float, or a day as ISO text, with NULL for a gap. For a category, its text and never NULL."""
        if column.kind == "category":
            return self._named(column.name, self._category_text(column))
        return (
            self.number(column)
            if column.kind == "number"
            else self._unless_gap(column, self._day(self._raw(column)))
        )

    def number(self, column: Column) -> str:
        """A float, with NULL for a gap. A date counts days from 1970, with its time of day as a fraction."""
        raw = self._raw(column)
        if column.kind != "date":
            return self._unless_gap(column, self._number(raw, rule_of(self.reading, column.name)))
        days = f"CASE WHEN {self._day(raw)} IS NOT NULL THEN {self._fill(self.dialect.days, raw)} END"
        return self._unless_gap(column, days)

    def _unless_gap(self, column: Column, value: str) -> str:
        words = (*rule_of(self.reading, column.name).get("missing", ()), *self.missing)
        gaps, text = _listed([*_USUAL_GAPS, *(word.lower() for word in words)]), self._text(self._raw(column))
        return self._named(column.name, f"CASE WHEN LOWER({text}) NOT IN ({gaps}) THEN {value} END")

    def double(self, number: float) -> str:
        """A constant that makes a sum of literals one of doubles."""
        return f"CAST({double_literal(number)} AS DOUBLE PRECISION)"

    def greatest(self, values: Sequence[str]) -> str:
        return _in_groups(values, lambda group: f"{self.dialect.greatest}({', '.join(group)})")

    def single_sum(self, terms: Sequence[str]) -> str:
        """The sum as float32 arithmetic gives it, term after term."""
        return self.dialect.single_sum.format(
            terms=",\n".join(terms), by_place=_by_place(terms), count=len(terms)
        )

    def let(self, values: Sequence[str], body: Callable[[Sequence[str]], str]) -> str:
        """What ``body`` makes of names for these values, each of which is computed once a row."""
        if not values:
            return body([])
        _check_named(len(values))
        step = f"ib_{next(self._steps)}"  # DuckDB would take a column of the same name for it.
        bound = (self.dialect.binding.format(name=f"v{at}", value=value) for at, value in enumerate(values))
        inner = body([f"{step}.v{at}" for at in range(len(values))])
        return self.dialect.let.format(name=step, values=",\n".join(bound), body=inner)

    def is_missing(self, column: Column) -> str:
        if column.kind == "category":
            return self.among(column, (), missing=True)
        return f"{self.value(column)} IS NULL"

    def within(self, column: Column, low: float | None, high: float | None, missing: bool = False) -> str:
        """Whether low < value <= high, for numbers or for days counted from 1970. A gap gives ``missing``."""
        value, tests = self.value(column), []
        for sign, bound in ((">", low), ("<=", high)):
            if bound is not None and column.kind == "date":
                tests.append(f"{value} {sign} '{np.datetime64(int(bound), 'D')}'")
            elif bound is not None:
                tests.append(f"{value} {sign} {number_literal(bound)}")
        test = " AND ".join(tests) or f"{value} IS NOT NULL"
        return f"({test} OR {value} IS NULL)" if missing else test

    def among(
        self, column: Column, levels: Collection[str], negated: bool = False, missing: bool = False
    ) -> str:
        """Whether a category is one of the levels or, if ``negated``, none. A gap gives ``missing``."""
        matcher = column.matcher
        wanted = [column.levels.index(level) for level in levels] + [GAP] * (missing != negated)
        spellings = matcher.spellings | dict.fromkeys(self.missing, matcher.gap)
        texts = [
            text for at in wanted if at != matcher.gap for text, found in spellings.items() if found == at
        ]
        # Files are read with their accents composed, but a database keeps what it is given.
        texts += [unicodedata.normalize("NFD", text) for text in texts]
        tests = [f"{self.value(column)} IN ({_listed(texts)})"] if texts else []
        if matcher.gap in wanted:
            gaps = _listed(text for text, found in spellings.items() if found == matcher.gap)
            tests.append(self._named(f"{column.name} is blank", f"{self._category_text(column)} IN ({gaps})"))
        if spans := [matcher.spans[at] for at in wanted if at in matcher.spans]:
            number = self._typed(column, "number", self.dialect.number_or_null)
            ranges = (
                f"{number} = {number_literal(low)}"
                if low == high
                else f"{number} BETWEEN {number_literal(low)} AND {number_literal(high)}"
                for low, high in spans
            )
            tests.append(f"COALESCE({' OR '.join(ranges)}, FALSE)")
        if moments := [moment for moment, at in matcher.moments.items() if at in wanted]:
            time = self._typed(column, "time", self.dialect.time_or_null)
            tests.append(f"COALESCE({time} IN ({_listed(moments)}), FALSE)")
        test = tests[0] if len(tests) == 1 else f"({' OR '.join(tests) or 'FALSE'})"
        return f"NOT {test}" if negated else test

    def finish(self, expression: str) -> str:
        """The expression, followed by the values that it names."""
        if not self._aliases:
            return expression
        _check_named(len(self._aliases))
        values = ",\n".join(f"  {value} AS {alias}" for value, alias in self._aliases.items())
        return f"(SELECT {expression}\nFROM (SELECT\n{values}\n) AS fitted)"

    def _named(self, name: str, value: str) -> str:
        if not self.dialect.names_values:
            return value
        if value not in self._aliases:
            # SQLite ignores the case of names, and PostgreSQL cuts long ones short.
            stem = re.sub(r"\W+", "_", name.lower()).encode()[:48].decode(errors="ignore")
            names = (_quoted(stem + f"_{copy}" * (copy > 1), self.dialect.quote) for copy in count(1))
            self._aliases[value] = next(alias for alias in names if alias not in self._aliases.values())
        return self._aliases[value]

    def _raw(self, column: Column) -> str:
        return _quoted(rule_of(self.reading, column.name).get("header", column.name), self.dialect.quote)

    def _text(self, raw: str) -> str:
        return f"TRIM(CAST({raw} AS TEXT), {self.dialect.padding})"

    def _fill(self, template: str, raw: str) -> str:
        return template.format(x=raw, text=f"TRIM(CAST({raw} AS TEXT))")

    def _typed(self, column: Column, what: str, template: str) -> str:
        return self._named(f"{column.name} as {what}", self._fill(template, self._raw(column)))

    def _category_text(self, column: Column) -> str:
        raw, matcher = self._raw(column), column.matcher
        gap = _quoted(next((text for text, at in matcher.spellings.items() if at == matcher.gap), ""))
        # Only results saved in format 1 have levels with padding or no-break spaces.
        if any(level != level.strip() for level in column.levels):
            return f"COALESCE(CAST({raw} AS TEXT), {gap})"
        text = self._text(raw)
        characters = set("".join(column.levels))
        if " " in characters and "\u00a0" not in characters:
            text = f"REPLACE({text}, {self.dialect.character}(160), ' ')"
        return f"COALESCE({text}, {gap})"

    def _day(self, raw: str) -> str:
        time = self._fill(self.dialect.time, raw)
        for word in self.missing:
            if re.match(ISO_DATE, word):
                time = f"NULLIF({time}, '{pd.Timestamp(word).isoformat(' ', 'seconds')}')"
        return f"SUBSTR({time}, 1, 10)"

    def _number(self, raw: str, rule: Reading) -> str:
        number, unit = self._fill(self.dialect.number, raw), rule.get("unit", "")
        if unit or rule.get("style") == ",":
            marks = [(".", ""), (",", ".")] if rule.get("style") == "," else [(",", "")]
            bare = f"REPLACE(CAST({raw} AS TEXT), {self.dialect.character}(160), '')"
            for old, new in [*[(unit, "")] * bool(unit), (" ", ""), *marks]:
                bare = f"REPLACE({bare}, {_quoted(old)}, {_quoted(new)})"
            written = self._fill(self.dialect.number, bare)
            if unit == "%":
                written += f" / CASE WHEN CAST({raw} AS TEXT) LIKE '%!%%' ESCAPE '!' THEN 100 ELSE 1 END"
            number = f"CASE WHEN {self._fill(self.dialect.is_text, raw)} THEN {written} ELSE {number} END"
        for gap in sorted({float(word) for word in self.missing if re.match(PLAIN_NUMBER, word)}):
            number = f"NULLIF({number}, {number_literal(gap)})"
        return number
