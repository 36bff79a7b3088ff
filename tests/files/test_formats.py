"""Compressed files, other formats, pipes, and exports with more than a table in them."""

import bz2
import datetime
import gzip
import io
import lzma
import os
import pickle
import sys
import tempfile
import threading
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.files import packing
from infobound.files.export import write_table
from infobound.files.streaming import stream_table
from infobound.files.tables import ReadOptions, read_table

FRAME = pd.DataFrame(
    {"n": [3, 1, 4, 1, 5, 9], "size": [0.5, 1.5, np.nan, 2.25, 3.5, 7.5], "kind": list("ababcc")}
)
CSV = FRAME.to_csv(index=False).encode()
JSON_LINES = FRAME.to_json(orient="records", lines=True).encode()


def written(write, **settings):
    buffer = io.BytesIO()
    write(buffer, **settings)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMATS = {
    "zip": zipped({"data/table.csv": CSV, "__MACOSX/data/._table.csv": b"\0"}),
    "zipped workbook": zipped({"table.xlsx": written(FRAME.to_excel, index=False)}),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "gzipped parquet": gzip.compress(FRAME.to_parquet()),
    "json lines": JSON_LINES,
    "json list": FRAME.to_json(orient="records", indent=2).encode(),
    "json lines with NaN": JSON_LINES.replace(b"null", b"NaN"),
    "json lines with n/a": JSON_LINES.replace(b"null", b'"n/a"'),
    "gzipped json lines": gzip.compress(JSON_LINES),
    "feather": written(FRAME.to_feather),
    "stata 114": written(FRAME.to_stata, write_index=False),
    "stata 118": written(FRAME.astype({"kind": "category"}).to_stata, write_index=False, version=118),
}


def assert_reads_as_frame(path, **options):
    table = read_table(path, ReadOptions(**options))
    pd.testing.assert_frame_equal(table.frame[FRAME.columns], FRAME, check_dtype=False)
    schema = Schema.fit(FRAME)
    batches = list(stream_table(path, ReadOptions(**options), schema.columns, skip_filler=True))
    np.testing.assert_array_equal(np.vstack([schema.encode(b.frame) for b in batches]), schema.encode(FRAME))
    return table


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_table(name, save, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = save(FORMATS[name], "table")
    assert list(assert_reads_as_frame(path).frame.columns) == list(FRAME.columns)
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(InputError, match="damaged"):
        read_table(save(FORMATS[name][: len(FORMATS[name]) * 3 // 5], "table"))


def test_json_keeps_long_ids_and_vectors(save):
    table = read_table(save('{"id": 9007199254740993, "v": [1, 2.5]}\n\n{"v": [3, 4]}\n'))
    assert (table.frame.id[0], table.frame[table.vectors["v"]].to_numpy().tolist()) == (
        2**53 + 1,
        [[1, 2.5], [3, 4]],
    )


def test_a_folder_of_parquet_parts(tmp_path):
    for kind, rows in (("a", [0]), ("b", [1]), ("c", [2, 3])):
        (tmp_path / f"part={kind}").mkdir()
        pq.write_table(
            pa.table({"n": rows, "late": [None if kind == "a" else "x"] * len(rows)}),
            tmp_path / f"part={kind}/0.parquet",
        )
    (tmp_path / "_SUCCESS").touch()
    frame = read_table(tmp_path).frame
    assert frame.fillna("").to_dict("list") == {
        "n": [0, 1, 2, 3],
        "late": ["", "x", "x", "x"],
        "part": list("abcc"),
    }
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="no Parquet files"):
        read_table(tmp_path / "_delta_log")


@pytest.mark.parametrize("content", [CSV, FORMATS["xz"], FRAME.to_parquet()], ids=["csv", "xz", "parquet"])
def test_standard_input(content, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    table = read_table("-")
    pd.testing.assert_frame_equal(table.frame, FRAME)
    assert table.source == "standard input"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CSV], daemon=True).start()
    pd.testing.assert_frame_equal(read_table(tmp_path / "pipe").frame, FRAME)


def test_an_archive_is_unpacked_only_up_to_the_limit(save, monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES", 20)
    for name in ("zip", "xz"):
        with pytest.raises(InputError, match="more than 20 bytes"):
            read_table(save(FORMATS[name]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), "'a.csv', 'b.csv'"),
        (FRAME.to_json(indent=2), "JSON other than"),
        (pickle.dumps({}), "pickle"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "R data"),
        (b"SQLite format 3\0\x10\0", "SQLite"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        ("% About\n@RELATION iris\n", "ARFF"),
        (FRAME.to_html(), "HTML"),
        ('{"a": 1}\n{"a": }\n', "JSON.*line 2"),
    ],
    ids=range(10),
)
def test_another_format_is_named(content, message, save):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


@pytest.mark.parametrize("first", ["ORCID", "BZh", "PAR1", "{a}", "[id]", "<b>"])
def test_a_header_is_not_taken_for_a_signature(first, save):
    assert list(read_table(save(f"{first},y\n1,2\n3,4\n")).frame.columns) == [first, "y"]


@pytest.mark.parametrize(
    "footer",
    [
        "\n(6 rows affected)\n\nCompletion time: 2024-01-31T12:00:00.1234567+01:00\n",
        "(6 rows)\n",
        "(6 row(s) affected),,\n",
        "Total,15.25,\n,,\n,,\n",
    ],
)
def test_a_count_or_a_total_below_the_table(footer, save):
    assert "Left out the l" in assert_reads_as_frame(save(CSV.decode() + footer)).describe()


HEADER, _, BODY = CSV.decode().partition("\n")
LABELLED = "".join(f"r{row},{line}\n" for row, line in enumerate(BODY.splitlines()))


@pytest.mark.parametrize(
    ("text", "flag", "options"),
    [
        (f"{HEADER}\n{BODY}\nSource: a survey\n\nAs of May, 2024\n", "--skip-footer", {"skip_footer": 2}),
        (f"{HEADER}\ncount,cm,\n{BODY}", "--header-rows 2", {"header_rows": 2}),
        (
            f'{HEADER}\nHow many?,How big?,Which?\n{{"Id":"Q1"}},{{"Id":"Q2"}},Q3\n{BODY}',
            "--header-rows 3",
            {"header_rows": 3},
        ),
        (f"{HEADER}\n--,----,----\n{BODY}", "--header-rows", {"header_rows": 2}),
        (f"{HEADER}\n{LABELLED}", "--row-names", {"row_names": True}),
    ],
)
def test_the_flag_that_is_named_reads_the_file(text, flag, options, save):
    with pytest.raises(InputError, match=flag):
        read_table(save(text))
    assert_reads_as_frame(save(text), **options)


def test_a_sheet_with_units_and_a_footer(tmp_path):
    rows = [["count", "cm", None], *FRAME.to_numpy().tolist(), [None] * 3, ["Source: a survey", None, None]]
    pd.DataFrame(rows, columns=FRAME.columns).to_excel(tmp_path / "a.xlsx", index=False)
    assert_reads_as_frame(tmp_path / "a.xlsx", header_rows=2, skip_footer=1)


def test_what_r_writes_by_default(save):
    rows = (
        f'"{at + 1}" {n} {size} "{kind}"\n'.replace("nan", "NA") for at, n, size, kind in FRAME.itertuples()
    )
    assert assert_reads_as_frame(save('"n" "size" "kind"\n' + "".join(rows))).frame.x0.tolist() == [
        *range(1, 7)
    ]


@pytest.mark.parametrize("spell", [np.ndarray.tolist, np.asarray])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_vectors_written_as_text(spell, separator, save):
    vectors = np.random.default_rng(0).normal(size=(30, 400)).round(4)
    frame = pd.DataFrame({"id": range(30), "v": [str(spell(row)) for row in vectors], "y": ["a", "b"] * 15})
    path = save(frame.to_csv(index=False, sep=separator))
    table = read_table(path)
    np.testing.assert_array_equal(table.frame[table.vectors["v"]], vectors)
    [batch] = stream_table(path, None, Schema.fit(table.frame[table.vectors["v"]]).columns, table.reading)
    np.testing.assert_array_equal(batch.frame, vectors)
    assert batch.sources == ("v",)
    assert read_table(path, ReadOptions(text=("v",))).frame.v.tolist() == frame.v.tolist()


@pytest.mark.parametrize("cells", [["[1, 2]", "[3]"], ["[a, b]", "[c, d]"], ["[0, 10)", "[10, 20]"]])
def test_other_text_in_brackets_stays_text(cells, save):
    assert (
        read_table(save(pd.DataFrame({"n": [1, 2], "v": cells}).to_csv(index=False))).frame.v.tolist()
        == cells
    )


def test_wide_decimals_are_numbers(tmp_path):
    wide = pa.decimal128(38, 0)
    columns = {
        "income": pa.array([52_000, None, 2**60 + 1], wide),
        "id": pa.array([10**30, 10**30 + 1, 1], wide),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    frame = read_table(tmp_path / "a.parquet").frame
    assert (frame.income[0], frame.income[2], frame.id[1]) == (52_000, 2**60 + 1, str(10**30 + 1))


@pytest.mark.parametrize(
    ("index", "kept"),
    [
        (pd.RangeIndex(100, 112, 2, name="id"), "id"),
        (pd.RangeIndex(6, name="id"), "id"),
        (pd.RangeIndex(100, 106), "index"),
        (pd.Index(list("uvwxyz")), "index"),
        (pd.RangeIndex(6), None),
    ],
)
def test_the_row_labels_of_a_data_frame_stay_with_new_rows(index, kept, tmp_path):
    FRAME.set_axis(index).to_parquet(tmp_path / "a.parquet")
    [batch] = stream_table(tmp_path / "a.parquet", None, Schema.fit(FRAME).columns)
    assert batch.cells.drop_columns(list(FRAME.columns)).to_pydict() == ({kept: list(index)} if kept else {})
    assert read_table(tmp_path / "a.parquet").frame.shape[1] == 3 + (kept == "id")


def test_a_sheet_keeps_as_text_what_it_cannot_hold(tmp_path):
    columns = {
        "id": [Decimal(10**18 + 1), Decimal(12)],
        "amount": [Decimal("1234567890.123456789"), Decimal("2.5")],
        "day": [datetime.date(1850, 5, 1), datetime.date(2024, 1, 2)],
        "time": [datetime.datetime(1900, 1, 1, 12), datetime.datetime(2024, 1, 2, 12)],
    }
    write_table(tmp_path / "a.xlsx", [pa.table(columns)])
    _, first, second = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert first == ("1000000000000000001", "1234567890.123456789", "1850-05-01", "1900-01-01T12:00:00")
    assert second == (12, 2.5, datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 12))
    for character in "\ufffe\uffff\x01":
        with pytest.raises(InputError, match=f"U.{ord(character):04X}"):
            write_table(tmp_path / "b.xlsx", [pa.table({"text": [f"a{character}"]})])
