import csv
import gzip
import io
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from infobound.data.errors import InputError
from infobound.files import delimited, tables
from infobound.files.tables import ReadOptions, read_table

CLEAN = """id,name,amount,when,code,label
1,Zoë,1234.5,2024-01-15,007,NA
2,Bob,20.25,2024-02-03,012,None
3,Chloé,-4.5,2024-03-28,120,NA
4,Dan,7,2024-04-01,007,yes
5,Eve,13000.75,2024-12-31,300,None
"""
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "name": ["Zoë", "Bob", "Chloé", "Dan", "Eve"],
        "amount": [1234.5, 20.25, -4.5, 7, 13000.75],
        "when": pd.to_datetime(
            ["2024-01-15", "2024-02-03", "2024-03-28", "2024-04-01", "2024-12-31"]
        ).as_unit("us"),
        "code": ["007", "012", "120", "007", "300"],
        "label": ["NA", "None", "NA", "yes", "None"],
    }
)
LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("13000", "13.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234").replace("13000", "13 000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "brackets": CLEAN.replace("-4.5", "(4.5)"),
    "minus sign": CLEAN.replace("-4.5", "−4.5"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "padded": CLEAN.replace(",", " , "),
    "quoted after a space": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
    "title": "Sales, by customer\n\n" + CLEAN,
    "padded title": "Sales;;;;;\n;;;;;\n" + EUROPEAN,
    "title over two lines": '"Sales\nin 2024"\nExported:,today\n' + CLEAN,
    "group headings": "Who,,What,,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n\n" + "\n".join([*LINES[:2], "", ",,,,,", "   ", *LINES[2:], ",,,,,", ""]),
    "blank columns": "\n".join(f",{line},," for line in LINES),
    "trailing separator below the header": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "totals": CLEAN + "Total,,14258,,,\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, variant):
    table = read_table(save(VARIANTS[variant], "table.data"))
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert json.loads(json.dumps(table.reading))["columns"]["when"]["kind"] == "date"


def column(save, cells, separator=";", **options):
    text = f"key{separator}value\n" + "".join(f"k{i % 2}{separator}{cell}\n" for i, cell in enumerate(cells))
    return read_table(save(text), ReadOptions(**options)).frame["value"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "?", "n/a", "#DIV/0!", "", "2.5"], [1, np.nan, np.nan, np.nan, np.nan, np.nan, 2.5]),
        (["$1,200.50", "-$3", "($4.25)"], [1200.5, -3, -4.25]),
        (["12,5 %", "50 %"], [0.125, 0.5]),
        (["12 kg", "0", "3.5 kg"], [12, 0, 3.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,23,456.5", "+2", "1e3", "-inf"], [123456.5, 2, 1000, -np.inf]),
    ],
)
def test_numbers(save, cells, values):
    np.testing.assert_array_equal(column(save, cells), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["31.01.2024", "1.2.2024"],
        ["2024/01/31", "2024/2/1"],
        ["31 Jan 2024", "1-Feb-24"],
        ["January 31, 2024", "Feb 1, 2024"],
        ["1/31/2024 12:00 AM", "2/1/2024 0:00"],
        ["2024-01-31T02:00:00+02:00", "2024-02-01T00:00:00Z"],
    ],
)
def test_dates(save, cells):
    assert list(column(save, cells)) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "None", "null"],
        ["007", "7", "12"],
        ["123456789012345678901234567890", "123456789012345678901234567891"],
        ["1", "2", "3", "4+"] * 30,
        ["1.2.10", "1.3.11"],
        ["0x1F", "0x20"],
        ["+9007199254740993", "+9007199254740992"],
        ["5 kg", "5 lb", "6 kg", "7 lb"],
    ],
)
def test_text_stays_text(save, cells):
    assert list(column(save, cells, header=True)) == cells


def test_long_ids_lose_no_digits(save):
    ids = column(save, ["9007199254740993", "", "9007199254740992"])
    assert (ids[0], ids[2]) == (9007199254740993, 9007199254740992)
    assert ids.nunique() == 2


@pytest.mark.parametrize(
    ("cells", "message", "options", "first"),
    [
        (["1,234", "12"], "'1,234' in data row 1.*--decimal", {"decimal": ","}, 1.234),
        (["1.234", "12"], "'1.234' in data row 1.*--decimal", {"decimal": ","}, 1234),
        (["01/02/2024", "03/04/2024"], "--day-first", {"day_first": False}, pd.Timestamp("2024-01-02")),
        ([*range(50), "tbd"], "'tbd' in data row 51.*--missing", {"missing": ("tbd",)}, 0),
        ([*range(50), *["refused"] * 40], "'refused'.*--text", {"text": ("VALUE",)}, "0"),
        (["1,5", "2,5", "3.5"], "'3.5' in data row 3", {"text": ("value",)}, "1,5"),
        (["13/01/2024"] * 5 + ["01/13/2024"], "in data row", {"text": ("value",)}, "13/01/2024"),
    ],
)
def test_doubt_names_the_cell_and_the_flag_that_settles_it(save, cells, message, options, first):
    with pytest.raises(InputError, match=message):
        column(save, cells)
    assert column(save, cells, **options)[0] == first


def test_other_columns_settle_a_doubt(save):
    frame = read_table(save("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n2;1;02/02/2024;14/02/2024\n")).frame
    assert (frame["a"][0], frame["c"][0].month) == (1234, 2)
    assert column(save, ["1.234", "2"], separator=",")[0] == 1.234


def test_what_shows_only_late_in_a_file_counts(save):
    rows = "".join(f"{i},{i},a\n" for i in range(30_000))
    frame = read_table(save(f"a,b,c\n{rows}0.5,007,é\n", encoding="cp1252")).frame
    assert list(frame.iloc[-1]) == [0.5, "007", "é"]


def test_the_description_says_what_was_read_and_dropped(save):
    text = read_table(save("Title\n\na;b;empty\n1,5;x;\n;;\nNA;y;\n2;x;\n")).describe()
    for part in (
        "3 rows",
        "numbers: 'a'",
        "text: 'b'",
        "'Title'",
        "'empty'",
        "1 blank row",
        "'NA' as missing",
    ):
        assert part in text


@pytest.mark.parametrize(
    "text",
    [
        "p,x,s\ne,x,y\ne,b,s\np,x,y\np,b,s\n",
        "1,2,3\n4,5,6\n7,8,9\n1,1,1\n2,2,2\n",
        "5.1,3.5,setosa\n4.9,3.0,virginica\n4.7,3.2,virginica\n4.6,3.1,setosa\n5,3,setosa\n",
        "5,,\n4,3,1\n4,2,1\n1,3,1\n2,2,2\n",
        "?,1,a\n4,3,b\n4,2,a\n1,3,b\n2,2,a\n",
        "".join(f"A man holds {i} hats.,He has {i} of them.\n" for i in range(5)),
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(save, text):
    table = read_table(save(text))
    assert (len(table.frame), table.frame.columns[0], table.reading["header"]) == (5, "x0", False)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("a,b,y", "p,q,r"),
        ("0,1,2", "0.5,1.5,{}.5"),
        ("land,2019,2020,2021", "x,1,2,{}"),
        ("text,label", "{} a b,x"),
    ],
)
def test_headers(save, header, row):
    frame = read_table(save("\n".join([header, *(row.format(i) for i in range(30))]))).frame
    assert list(frame.columns) == header.split(",")


def test_a_first_row_that_may_be_either_is_a_question(save):
    path = save("x,1,2,3\n" + "5,6,7,8\n" * 5)
    with pytest.raises(InputError, match=r"Row 1.*--header or --no-header"):
        read_table(path)
    assert list(read_table(path, ReadOptions(header=True)).frame.columns) == ["x", "1", "2", "3"]


def test_two_header_rows(save):
    path = save("size,size\nwidth,height\n1,2\n3,4\n5,6\n")
    with pytest.raises(InputError, match="--skip-rows 1"):
        read_table(path)
    assert list(read_table(path, ReadOptions(skip_rows=1)).frame.columns) == ["width", "height"]


def test_repeated_and_blank_names(save):
    assert list(read_table(save(",a,a,a.2\n1,2,3,4\n")).frame.columns) == ["x0", "a", "a.3", "a.2"]


def test_columns_aligned_with_spaces(save):
    frame = read_table(save("  1.5   2 \n 10.5  30 \n"), ReadOptions(separator="space")).frame
    assert frame.to_numpy().tolist() == [[1.5, 2], [10.5, 30]]


@pytest.mark.parametrize("mark", "'`~")
def test_other_marks_are_no_quotation_marks(save, mark):
    header = f'"the ""size""",my {mark}own{mark},your {mark}own{mark},y\n'
    frame = read_table(save(header + "0.2,03:06:57,30,class 1\n" * 50)).frame
    assert list(frame.columns) == ['the "size"', f"my {mark}own{mark}", f"your {mark}own{mark}", "y"]


def test_tabs_without_quoting(save):
    frame = read_table(save('n\ttext\n1\t"Hi, she said\n2\tsix\n3\t5" nails\n')).frame
    assert list(frame["text"]) == ['"Hi, she said', "six", '5" nails']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4.*3 cell"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n1,2", "Line 5.*2 cell"),
        ('a,b\n1,x\n2,y\n3,"z\n4,x\n5,y\n', "Line 4.*quotation mark"),
        (gzip.compress(CLEAN.encode() * 50)[:-20], "gzip"),
        (bytes(range(256)) * 9, "encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (("a,b\né,1\n" + "e,2\n" * 30_000).encode() + b"\xe9,3\n", "--encoding"),
    ],
    ids=range(10),
)
def test_broken_files(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["€", "œuf", "ß", "Å", "½", "’s", "São"])
def test_symbols_do_not_confuse_the_encoding(save, encoding, word):
    frame = read_table(save("a,b\n" + f"{word},1\n" * 50, encoding=encoding)).frame
    assert set(frame["a"]) == {word}


def test_another_encoding_by_name(save):
    path = save("名前,n\n東京,1\n大阪,2\n", encoding="shift_jis")
    assert list(read_table(path, ReadOptions(encoding="shift_jis")).frame["名前"]) == ["東京", "大阪"]


@pytest.mark.parametrize(
    "bad", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "zip"}, {"skip_rows": -1}]
)
def test_bad_options(bad):
    with pytest.raises(InputError, match="--"):
        ReadOptions(**bad)


def test_size_limits(save, monkeypatch):
    text = "a,b\n" + "1,2\n" * 1000
    monkeypatch.setattr(tables, "MAX_CELLS", 500)
    with pytest.raises(InputError, match="more than 500 cells"):
        read_table(save(gzip.compress(text.encode())))
    monkeypatch.setattr(delimited, "MAX_CELLS", 400)
    with pytest.raises(InputError, match="more than 400 cells"):
        read_table(save(text))


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(-(2**63), 2**63 - 1),
            st.text("ab ,;\t\n\"'é=").map("w{}w".format),
        ),
        min_size=3,
        max_size=20,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_whatever_a_csv_writer_wrote_comes_back(save, rows, separator, encoding):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([("real", "whole", "text"), *rows])
    frame = read_table(save(buffer.getvalue(), encoding=encoding), ReadOptions(decimal=".")).frame
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_a_no_break_space_makes_no_new_category(save):
    frame = read_table(save("city,size\nNew York,1\nNew\u00a0York,2\n")).frame
    assert frame["city"].tolist() == ["New York", "New York"]


@pytest.mark.parametrize(
    ("rows", "header"), [("cat\ndog\n", "label\n"), ("cat,tame\nfox,wild\n", "kind,y\n")]
)
def test_a_first_row_that_keeps_recurring_is_data(save, rows, header):
    assert len(read_table(save(rows * 20)).frame) == 40
    assert len(read_table(save(header + rows * 20)).frame) == 40


def test_a_respelled_value_is_named(save):
    table = read_table(save("plan,spend\nbasic,1\nBasic.,2\nplus,3\n"))
    assert table.frame.plan.tolist() == ["basic", "Basic.", "plus"]
    assert "'basic', 'Basic.'" in table.describe()


@pytest.mark.parametrize(
    "cells", [["03/25/68", "12/31/05", "01/02/99"], ["25-Mar-68", "31 Dec 05", "Jan 2, 99"]]
)
def test_a_century_in_doubt_is_a_question(save, cells):
    with pytest.raises(InputError, match=r"68' in data row 1.*--last-year"):
        column(save, cells)
    assert column(save, cells, last_year=2026).dt.year.tolist() == [1968, 2005, 1999]
    assert column(save, cells, last_year=2099).dt.year.tolist() == [2068, 2005, 2099]
    assert column(save, cells[1:]).dt.year.tolist() == [2005, 1999]


@pytest.mark.parametrize("cells", [["18.00.00", "19.00.00"], ["10.05.00"] * 20 + ["18.30.00"]])
def test_times_with_points_are_text(save, cells):
    assert list(column(save, cells)) == cells


def test_a_number_that_marks_gaps_does_so_in_any_spelling(save):
    values = column(save, ["-999", "-999,0", "-999,00", "-9,99e2", "1,5"], missing=("-999",))
    np.testing.assert_array_equal(values, [np.nan] * 4 + [1.5])


def test_dates_far_from_today(save):
    dates = column(save, ["9999-12-31", "29 Feb 1600", "0001-01-01 12:00", "2024-01-31"])
    assert dates.dt.year.tolist() == [9999, 1600, 1, 2024]
    assert dates.dt.day_of_year.tolist() == [365, 60, 1, 31]


def test_flags_may_have_gaps(save):
    assert column(save, ["TRUE", "NA", "FALSE"]).tolist() == [True, None, False]
