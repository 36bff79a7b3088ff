import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from infobound.data.errors import InputError
from infobound.files import arrays, typed
from infobound.files.tables import ReadOptions, read_arrays, read_table

ROWS = [
    ["n", "size", "when", "code", "ok"],
    [1, 1.234, datetime.date(2024, 1, 2), "007", True],
    [2, "n/a", datetime.datetime(2024, 1, 3, 12), "NA", False],
    [3, 2.345, None, 12, True],
]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_beside_a_sheet_of_notes(tmp_path):
    data = [[], [None, "Title"], [], *([None, *row] for row in ROWS)]
    table = read_table(workbook(tmp_path / "a.XLSX", notes=[["About"], ["this"]], data=data))
    expected = {
        "n": [1, 2, 3],
        "size": [1.234, np.nan, 2.345],
        "when": pd.to_datetime(["2024-01-02 00:00", "2024-01-03 12:00", None]).as_unit("us"),
        "code": ["007", "NA", "12"],
        "ok": [True, False, True],
    }
    pd.testing.assert_frame_equal(table.frame, pd.DataFrame(expected))
    assert "sheet 'data'" in table.describe()


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", First=ROWS, Second=[ROWS[0], *ROWS[:0:-1]])
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'third'"):
        read_table(path, ReadOptions(sheet="third"))
    assert list(read_table(path, ReadOptions(sheet="second")).frame["n"]) == [3, 2, 1]


def test_parquet_keeps_its_types_and_spreads_vectors(tmp_path):
    columns = {
        "digits": ["1", "2", None],
        "price": [decimal.Decimal("1.25"), None, decimal.Decimal("2.50")],
        "day": [datetime.date(2024, 1, 2)] * 3,
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "id": [2**60 + 1, None, 2**60],
        "vector": pa.array([[1, 2], None, [5, 6]], pa.list_(pa.float32())),
        "ragged": [[1], [1, 2], []],
        "__index_level_0__": [7, 8, 9],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.bin", row_group_size=2)
    table = read_table(tmp_path / "a.bin")
    kinds = {name: rule["kind"] for name, rule in table.reading["columns"].items()}
    assert kinds == {"digits": "category", "day": "date", "kind": "category"} | dict.fromkeys(
        ["price", "id", "vector_0", "vector_1"], "number"
    )
    vectors = table.frame[table.vectors["vector"]].to_numpy()
    np.testing.assert_array_equal(vectors, np.float32([[1, 2], [np.nan, np.nan], [5, 6]]), strict=True)
    assert (table.frame["id"][0], table.frame["price"][0]) == (2**60 + 1, 1.25)
    assert "'ragged'" in table.describe()


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8", "uint8"])
def test_a_matrix(tmp_path, dtype):
    matrix = np.arange(6).reshape(3, 2).astype(dtype)
    np.save(tmp_path / "a.npy", matrix)
    frame = read_table(tmp_path / "a.npy").frame
    assert list(frame.columns) == ["x0", "x1"]
    np.testing.assert_array_equal(frame, matrix)
    assert isinstance(read_arrays(tmp_path / "a.npy")["x"], np.memmap)


def test_named_arrays(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", v=np.eye(2, dtype="float32"), y=["NA", "007"], seed=3)
    table = read_table(tmp_path / "a.npz")
    assert table.frame.to_dict("list") == {"v_0": [1, 0], "v_1": [0, 1], "y": ["NA", "007"]}
    assert set(read_arrays(tmp_path / "a.npz")) == {"v", "y", "seed"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": np.array([{}, {}])}, "Python objects"),
        ({"a": np.ones(2), "b": np.ones(3)}, "3 rows"),
        ({"a": np.ones((2, 2, 2))}, "2-D"),
        ({"a": np.ones(2, complex)}, "real numbers"),
        ({"a": np.ones((0, 2))}, "no rows"),
    ],
)
def test_arrays_that_are_no_table(tmp_path, content, message):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("kept", [0.001, 0.1, 0.9])
def test_a_file_cut_short(tmp_path, name, kept):
    frame = pd.DataFrame({"a": np.arange(100.0)})
    np.save(tmp_path / "a.npy", frame)
    np.savez(tmp_path / "a.npz", a=frame)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * kept) + 1])
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / name)


def test_limits_come_from_the_metadata(tmp_path, monkeypatch):
    pq.write_table(pa.table({"v": [[1.0] * 100] * 10}), tmp_path / "a.parquet")
    np.savez_compressed(tmp_path / "a.npz", v=np.zeros(1000))
    monkeypatch.setattr(typed, "MAX_CELLS", 999)
    monkeypatch.setattr(arrays, "MAX_BYTES", 999)
    for name in ("a.parquet", "a.npz"):
        with pytest.raises(InputError, match="more than 999"):
            read_table(tmp_path / name)
