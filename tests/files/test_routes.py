"""However a table is fitted, and however new rows arrive, each row gets the same code."""

import csv
import datetime
import io
import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import infobound as ib
from infobound.compression.families.conditions import SLOTS, Grid, comparable
from infobound.data.checks import as_frame
from infobound.data.schema import Column, Schema
from infobound.files.fitted import fitted_rows
from infobound.files.sql import SqlWriter
from infobound.files.streaming import stream_table
from infobound.files.tables import ReadOptions, read_table

GAPS = ["", "NA", "None", "null", "N/A", "NaN"]
NAMES = [
    "{}",
    "{}  wide",
    " {} ",
    "{}\nbelow",
    'the "{}"',
    "{}'s `own`",
    "É{}, %",
    "{}.1",
    "select {}",
    "{}; --",
]
DAYS = pd.date_range("2023-12-29", periods=6)


def choices(*values, dtype=None):
    return lambda rng, rows: pd.Series(values, dtype=dtype).take(rng.integers(0, len(values), rows))


def moments(rng, rows):
    return pd.Series(pd.Timestamp("2023-12-01") + pd.to_timedelta(rng.integers(0, 5 * 10**6, rows), unit="s"))


COLUMNS = {
    "real": lambda rng, rows: pd.Series(rng.normal(size=rows) * 10.0 ** rng.integers(-2, 3, rows)),
    "single": choices(0.1, 0.2, 0.3, 0.7, 12.6, dtype="float32"),
    "endless": choices(-np.inf, -1.5, 0.25, 2.5, np.inf),
    "whole": choices(*range(-3, 40), dtype="Int64"),
    "money": choices(*map(Decimal, ("0.10", "19.99", "250.00", "-3.50")), dtype=object),
    "flag": choices(True, False, dtype="boolean"),
    "word": choices("basic", "O'Neil", "a,b", 'say "hi"', "Zoë", "New York", "=1+1", "1"),
    "untidy": choices("", "a", " a ", "b\t", "Zoe\u0308", "Le\u00a0Mans", " ", dtype=object),
    "code": choices("007", "010", "123", "0"),
    "many": choices(*(f"shop {number}" for number in range(70))),
    "numbered": choices(1, 2, 30, dtype="category"),
    "fractions": choices(0.5, 1.0, 1 / 3, 2.25, 1e-7, dtype="category"),
    "days": choices(*DAYS, dtype="category"),
    "dates": choices(*DAYS.date, dtype="category"),
    "time": moments,
    "zoned": lambda rng, rows: moments(rng, rows).dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "clock": choices(datetime.time(3, 6, 57), datetime.time(18), dtype=object),
    "duration": choices(*pd.to_timedelta([1, 30, 50, 700], unit="h")),
}


@dataclass
class Saved:
    """A table in each form that rows arrive in."""

    frame: pd.DataFrame
    csv: Path
    parquet: Path
    typed: pa.Table
    text: pa.Table

    @classmethod
    def of(cls, frame, gaps, stem):
        cells = pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=object, keep_default_na=False)
        cells = cells.set_axis(frame.columns, axis=1)
        for name, gap in zip(frame.columns, gaps, strict=False):
            cells.loc[frame[name].isna(), name] = gap
        cells.to_csv(stem.with_suffix(".csv"), index=False, quoting=csv.QUOTE_MINIMAL)
        frame.to_parquet(stem.with_suffix(".parquet"))
        typed = pa.Table.from_pandas(frame)
        typed = typed.cast(pa.schema((f.name, getattr(f.type, "value_type", f.type)) for f in typed.schema))
        text = pa.table(
            {name: pa.array(values.tolist(), pa.large_string()) for name, values in cells.items()}
        )
        return cls(frame, stem.with_suffix(".csv"), stem.with_suffix(".parquet"), typed, text)

    def frames(self):
        return {
            "frame": self.frame,
            "read_csv": pd.read_csv(self.csv),
            "read_parquet": pd.read_parquet(self.parquet),
        }


def random_tables(seed, kinds, rows, folder, label=None):
    """Rows to fit on and new rows, with odd names, and one spelling of gaps for each column."""
    rng = np.random.default_rng(seed)
    names = [rng.choice(NAMES).format(kind) for kind in kinds]
    gaps, shares = rng.choice(GAPS, len(kinds)), rng.choice([0, 0.15], len(kinds))
    # Blanks beside a word for gaps would be two values, of which pandas.read_csv makes one.
    gaps = [gap * (kind != "untidy") for gap, kind in zip(gaps.tolist(), kinds, strict=True)]
    for stem, count in zip(("old", "new"), rows, strict=True):
        columns = (COLUMNS[kind](rng, count).reset_index(drop=True) for kind in kinds)
        columns = (
            values.mask(rng.random(count) < share) for values, share in zip(columns, shares, strict=True)
        )
        frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
        yield Saved.of(frame.assign(y=label(frame)) if label else frame, gaps, folder / stem)


def fits(old):
    """The table as each route fits on it, and how it was read."""
    tables = {path.suffix: read_table(path) for path in (old.csv, old.parquet)}
    yield from ((route, table.frame, table.reading) for route, table in tables.items())
    yield from ((route, as_frame(old.frames()[route], "X"), None) for route in ("frame", "read_csv"))


def random_condition(grid, at, rng):
    mask = rng.random(SLOTS) < 0.5
    if grid.schema.columns[at].kind != "category":
        first, last = np.sort(rng.integers(0, len(grid.edges[at]) + 2, 2))
        mask[:-1] = (first <= np.arange(SLOTS - 1)) & (np.arange(SLOTS - 1) < last)
    return grid.condition(at, mask)


def check_every_column(seed, database, folder):
    old, new = random_tables(seed, list(COLUMNS), (300, 120), folder)
    rng, frames = np.random.default_rng(seed), new.frames()
    for fitted_by, frame, reading in fits(old):
        grid = Grid.fit(frame)
        grid = Grid(Schema.from_dict(json.loads(json.dumps(grid.schema.to_dict()))), grid.edges)
        columns, names = grid.schema.columns, grid.schema.names
        # Reading the fitted rows again gives what the certificate was about.
        again = pd.concat(batch.frame for batch in stream_table(old.csv, None, columns, reading))
        np.testing.assert_array_equal(grid.slots(again), grid.slots(frame), fitted_by)

        read = {route: fitted_rows(rows, columns, names, reading) for route, rows in frames.items()}
        for path in (new.csv, new.parquet):
            read[path.suffix] = pd.concat(batch.frame for batch in stream_table(path, None, columns, reading))
        slots = {route: pd.DataFrame(grid.slots(rows), columns=names) for route, rows in read.items()}
        for route, found in slots.items():
            pd.testing.assert_frame_equal(found, slots["frame"], obj=f"fit on {fitted_by}, apply to {route}")

        conditions = [
            random_condition(grid, at, rng) for at, name in enumerate(names) if "duration" not in name
        ]
        writers = [SqlWriter(database.dialect, reading) for _ in conditions]
        pairs = zip(conditions, writers, strict=True)
        expressions = [writer.finish(f"CASE WHEN {c.sql(writer)} THEN 1 ELSE 0 END") for c, writer in pairs]
        for table in (new.typed, new.text):
            for condition, found in zip(conditions, database.select(table, expressions), strict=True):
                values = comparable(condition.column, read["frame"][condition.column.name])
                assert found == condition.holds(values).tolist(), (fitted_by, str(condition))


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_column_reads_alike_by_every_route(seed, database, tmp_path):
    check_every_column(seed, database, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3, 15))
def test_every_kind_of_column_on_more_tables(seed, database, tmp_path):
    check_every_column(seed, database, tmp_path)


def test_sql_follows_units_marks_and_words_for_gaps(database, save):
    text = "rate;price;size;kind;day\n70%;1.234,5 €;-999;-999;1900-01-01\n"
    text += "2,5 %;3 €;-999,0;a;2024-01-02\n?;;4,5;b;\n"
    table = read_table(save(text), ReadOptions(missing=("-999", "1900-01-01")))
    cells = pd.read_csv(io.StringIO(text), sep=";", dtype=object, keep_default_na=False)
    written = pa.table({name: pa.array(values.tolist(), pa.large_string()) for name, values in cells.items()})
    typed = pa.table(
        {
            "rate": [0.7, 0.025, None],
            "price": [1234.5, 3, np.nan],
            "size": [-999, -999.0, 4.5],
            "kind": ["-999.0", "a", "b"],
            "day": [datetime.date(1900, 1, 1), datetime.date(2024, 1, 2), None],
        }
    )
    expressions = []
    for column in Schema.fit(table.frame).columns:
        writer = SqlWriter(database.dialect, table.reading)
        gap = f"CASE WHEN {writer.is_missing(column)} THEN 1 ELSE 0 END"
        expressions.append(writer.finish(gap if column.kind == "category" else writer.value(column)))
    expected = [
        [0.7, 0.025, None],
        [1234.5, 3, None],
        [None, None, 4.5],
        [1, 0, 0],
        [None, "2024-01-02", None],
    ]
    assert database.select(written, expressions) == database.select(typed, expressions) == expected


@pytest.mark.parametrize(
    ("fitted", "table"),
    [
        ([1.5, 2.5], {"renamed": [1.0]}),
        (["a", "b"], {"renamed": ["a"]}),
        (DAYS, {"renamed": ["2024-01-01"]}),
        ([1.5, 2.5], {"x": ["1,234"]}),
        ([1.5, 2.5], {"x": ["many"]}),
        (DAYS, {"x": ["31/01/2024"]}),
        (DAYS, {"x": [45000]}),
    ],
)
def test_sql_fails_on_a_missing_column_or_an_unreadable_value(fitted, table, database):
    [column] = Schema.fit(pd.DataFrame({"x": fitted})).columns
    writer = SqlWriter(database.dialect)
    expression = writer.finish(writer.is_missing(column))
    assert not any(database.select(pa.table({"x": fitted}), [expression])[0])
    with pytest.raises(RuntimeError, match=r"column|number|date|DOUBLE|double|timestamp"):
        database.select(pa.table(table), [expression])


def test_blank_and_padded_levels_of_format_1_stay_apart(database):
    column, cells = Column("x", "category", ("", " a", "a")), ["", " a", "a", None]
    np.testing.assert_array_equal(column.encode(pd.Series(cells)), [0, 1, 2, np.nan])
    writer = SqlWriter(database.dialect)
    cases = "".join(
        f"WHEN {writer.among(column, [level])} THEN {at} " for at, level in enumerate(column.levels)
    )
    sql = writer.finish(f"CASE {cases}WHEN {writer.is_missing(column)} THEN -1 END")
    assert database.select(pa.table({"x": cells}), [sql]) == [[0, 1, 2, -1]]


def check_whole_job(seed, by, database, command, folder):
    kinds = (
        np.random.default_rng(seed).permutation([kind for kind in COLUMNS if kind != "duration"])[:3].tolist()
    )

    def label(frame):
        upper = (
            values.dropna().rank(method="dense", pct=True) > 0.5 for values in map(ordered, frame.items())
        )
        return sum(half.reindex(frame.index, fill_value=True).astype(int) for half in upper).map(
            "class {}".format
        )

    def ordered(item):
        return item[1].astype(object).map(str, na_action="ignore") if item[1].dtype.kind == "O" else item[1]

    old, new = random_tables(seed, kinds, (1200, 1000), folder, label)
    settings = ["--target", "y", "--by", by, "--floor", "0.1", "--out", folder / "file"]
    status, _, notes = command("compress", old.csv, *settings)
    assert status == 0, notes
    ib.compress(old.frame.drop(columns="y"), old.frame.y, by=by, floor=0.1).save(folder / "frame")
    for saved in (folder / "file", folder / "frame"):
        result = ib.load(saved)
        codes = result.transform(new.frame).tolist()
        assert len(set(codes)) > 1
        assert all(result.transform(rows).tolist() == codes for rows in new.frames().values())
        checked = result.check(new.frame, new.frame.y).to_dict()
        for path in (new.csv, new.parquet):
            assert command("apply", saved, path, "--out", folder / "codes.npy", "--force")[0] == 0
            assert np.load(folder / "codes.npy").ravel().tolist() == codes
            assert json.loads(command("check", saved, path, "--json")[1]) == checked
        sql = (saved / f"{by}.{database.dialect}.sql".replace(".sqlite", "")).read_text(encoding="utf-8")
        assert database.select(new.typed, [sql]) == database.select(new.text, [sql]) == [codes]


def test_a_saved_code_is_the_same_by_every_route(database, command, tmp_path):
    check_whole_job(0, "rules", database, command, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 9))
def test_more_saved_codes(seed, database, command, tmp_path):
    by = "segments" if seed % 2 else "rules"
    check_whole_job(seed, by, database, command, tmp_path)
