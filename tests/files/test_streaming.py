import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from infobound.data.errors import InputError
from infobound.data.schema import Column
from infobound.files import arrays, delimited, export
from infobound.files.export import write_table
from infobound.files.streaming import stream_table
from infobound.files.tables import ReadOptions, read_table

FITTED = "y,Size,code,when\nno,1.5,A1,31/01/2024\nyes,2.25,7,01/02/2024\nno,3,B2,02/02/2024\n"
KINDS = {"Size": "number", "code": "category", "when": "date"}


@pytest.fixture
def reading(save):
    return {**read_table(save(FITTED, "fitted.csv")).reading, "target": ["y"]}


def stream(path, kinds, reading=None, levels=None, notes=None, **options):
    columns = [Column(name, kind, tuple((levels or {}).get(name, ()))) for name, kind in kinds.items()]
    tell = ([] if notes is None else notes).append
    return columns, list(stream_table(path, ReadOptions(**options), columns, reading, tell=tell))


def parsed(*arguments, **options):
    """The fitted columns, with each category as the names of its levels."""
    columns, batches = stream(*arguments, **options)
    frame = pd.concat([batch.frame for batch in batches], ignore_index=True)
    return frame.assign(**{c.name: c.spell(frame[c.name]).tolist() for c in columns if c.kind == "category"})


@pytest.mark.parametrize(
    "text",
    [
        "when,extra, SIZE ,Code\n03/04/2024,x,1.25,7\n,y,NA,007\n",
        "Title\n\nsize;code;when\n1,25;7;2024-04-03\n;007;\n",
        "no,1.25,7,03/04/2024\nno,,007,\n",
        "1.25,7,03/04/2024\n,007,\n",
    ],
)
def test_new_rows_are_read_as_at_fitting(save, reading, text):
    expected = {
        "Size": [1.25, np.nan],
        "code": ["7", "007"],
        "when": pd.to_datetime(["2024-04-03", None]).as_unit("us"),
    }
    pd.testing.assert_frame_equal(parsed(save(text), KINDS, reading), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,when\n1,\n", "lacks the fitted column.*'code'"),
        ("size,code,when\n1,a,\nbig,b,\n", "'big' in data row 2.*numbers"),
        ("size,code,when\n1,a,45000\n", "'45000'.*dates"),
        ("size;code;when\n1.234;a;\n", "--decimal"),
        ("1,2\n3,4\n", "without the fitted names"),
        ("size,code,when\n", "no rows"),
    ],
)
def test_new_rows_that_do_not_fit(save, reading, text, message):
    with pytest.raises(InputError, match=message):
        parsed(save(text), KINDS, reading)


def test_a_doubtful_number_takes_the_fitted_mark(save):
    reading = read_table(save("a;b\n1,5;x\n2;y\n")).reading
    assert list(parsed(save("a;b\n1.234;x\n"), {"a": "number"}, reading)["a"]) == [1234]


def test_later_rows_cannot_contradict_an_assumed_style(save, reading, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 256)
    path = save("when,a\n" + "01/02/2024,a\n" * 100 + "01/13/2024,a\n")
    with pytest.raises(InputError, match=r"data row 101.*--month-first"):
        parsed(path, {"when": "date"}, reading)
    assert set(parsed(path, {"when": "date"}, reading, day_first=False)["when"].dt.month) == {1}


def test_a_headerless_file_follows_a_headerless_fit(save):
    reading = read_table(save("p,x,s\ne,x,y\ne,b,s\np,x,y\n")).reading
    frame = parsed(save("q,r,t\n"), {"x1": "category", "x2": "category"}, reading)
    assert frame.to_numpy().tolist() == [["r", "t"]]
    frame = parsed(save("kind,cap,skin\n" + "q,r,t\n" * 20), {"x1": "category"}, reading)
    assert list(frame["x1"]) == ["r"] * 20


def test_na_is_missing_to_a_model_from_python_unless_it_is_a_level(save):
    frame = parsed(save("a,b\nNA,NA\n"), dict.fromkeys("ab", "category"), None, {"a": ["EU"], "b": ["NA"]})
    assert frame.isna().to_numpy().tolist() == [[True, False]]


def test_levels_fitted_in_python_are_found_in_a_file(save):
    levels = {"a": ["True", "False"], "b": ["1", "2"], "c": [" padded", "007"]}
    frame = parsed(
        save("a,b,c\nTRUE,1.0,padded\nfalse,3,7\n"), dict.fromkeys("abc", "category"), None, levels
    )
    assert frame.to_numpy().tolist() == [["True", "1", " padded"], ["False", "3", "007"]]


@pytest.mark.parametrize("text", ["a\n1\n\n3\n", 'a\r\n1\r\n""\r\n3', "a,b\n1,x\n,\n\n3,y\n"])
def test_a_row_of_empty_cells_is_a_row(save, text):
    notes = []
    np.testing.assert_array_equal(parsed(save(text), {"a": "number"}, notes=notes)["a"], [1, np.nan, 3])
    assert "kept, from data row 2" in notes[-1]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"])
def test_cells_come_back_unchanged_and_in_order(save, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "_BLOCK", 512)
    rows = [[f"{i:04}", f"{i}.5", f'a, "b"\n{i}', "NA"] for i in range(200)]
    frame = pd.DataFrame(rows, columns=["id", "size", "text", "code"])
    _, batches = stream(save(frame.to_csv(index=False)), {"size": "number"})
    assert len(batches) > 5
    out = tmp_path / f"out{suffix}"
    assert write_table(out, (b.with_columns({"code": b.frame["size"] * 2}) for b in batches)) == 200
    again = read_table(out, ReadOptions(text=("size",))).frame
    pd.testing.assert_frame_equal(again[frame.columns], frame)
    assert list(again["code.2"]) == list(range(1, 400, 2))


def test_arrays_stream_in_and_out(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BATCH_CELLS", 100)
    matrix = np.random.default_rng(0).normal(size=(1000, 3)).astype("float32")
    np.save(tmp_path / "in.npy", matrix)
    kinds = dict.fromkeys(["v_0", "v_1", "v_2"], "number")
    write_table(tmp_path / "out.npy", (b.frame.to_numpy() for b in stream(tmp_path / "in.npy", kinds)[1]))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), matrix, strict=True)
    with pytest.raises(InputError, match="3 column"):
        parsed(tmp_path / "in.npy", {"x0": "number"})


def test_parquet_vectors_stream_and_stay_lists(tmp_path):
    pd.DataFrame({"v": [[1.0, 2.0], [3.0, 4.0]], "k": [7, 8]}).to_parquet(tmp_path / "in.parquet")
    _, [batch] = stream(tmp_path / "in.parquet", {"v_1": "number", "k": "category"})
    assert batch.frame.to_dict("list") == {"v_1": [2, 4], "k": [7, 8]}
    write_table(tmp_path / "out.parquet", [batch.cells])
    write_table(tmp_path / "out.csv", [batch.cells])
    assert list(pd.read_parquet(tmp_path / "out.parquet")["v"][1]) == [3, 4]
    assert (tmp_path / "out.csv").read_text() == "v_0,v_1,k\n1,2,7\n3,4,8\n"


def test_text_is_never_a_formula(tmp_path):
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1"]
    harmless = ["-5", "+1.5e-3", "-", "-4.5%", "a=b"]
    table = pa.table({"=name": formulas + harmless})
    write_table(tmp_path / "a.csv.gz", [table])
    lines = gzip.decompress((tmp_path / "a.csv.gz").read_bytes()).decode().splitlines()
    assert lines == ["'=name", *("'" + text for text in formulas), *harmless]
    write_table(tmp_path / "a.xlsx", [table])
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows()]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (t, "s") for t in ["=name", *formulas, *harmless]
    ]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".xlsx", ".npy"])
def test_a_failure_midway_leaves_the_earlier_file(save, tmp_path, suffix):
    def batches():
        yield np.ones((2, 2))
        raise OSError("No space left on device")

    path = save("earlier", f"out{suffix}")
    with pytest.raises(InputError, match="--force"):
        write_table(path, batches())
    with pytest.raises(OSError, match="No space"):
        write_table(path, batches(), force=True)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["earlier"]


def test_what_a_format_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_SHEET_ROWS", 2)
    table = pa.table({"a": ["x", "y"]})
    for name, message in [("a.json", "must end in"), ("a.npy", "numbers only"), ("a.xlsx", "A sheet holds")]:
        with pytest.raises(InputError, match=message):
            write_table(tmp_path / name, [table])
    assert not list(tmp_path.iterdir())


def test_flags_may_come_as_digits_and_spaces_as_no_break_ones(save):
    levels = {"paid": ("False", "True"), "city": ("New York", "Le\u00a0Mans")}
    path = save("paid,city\n1,New\u00a0York\n0,Le Mans\n")
    frame = parsed(path, dict.fromkeys(levels, "category"), levels=levels)
    assert frame.to_dict("list") == {"paid": ["True", "False"], "city": ["New York", "Le\u00a0Mans"]}


def test_a_recoded_or_emptied_column_is_named(save):
    kinds, levels = {"zip": "category", "size": "number"}, {"zip": ("007", "120")}

    def notes(rows):
        told = []
        stream(save("zip,size\n" + rows * 10), kinds, None, levels, told)
        return told

    assert notes("007,1\n120,2\n") == notes("7,1\n120,2\n") == []
    assert notes("8,\n120,\n") == [
        "The first 20 rows have no value for 'size'.",
        "50% of the first 20 rows have a value for 'zip' that was rare or absent at fitting, such as '8'.",
    ]
