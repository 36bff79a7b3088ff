"""Guessing that a file goes on as it starts may save time, but never changes what is read."""

import gzip

import numpy as np
import pandas as pd
import pytest

from infobound.data.errors import InputError
from infobound.files import dialect, tables
from infobound.files.formats import open_source
from infobound.files.layout import Expected
from infobound.files.tables import ReadOptions, read_table

ROWS = 330
ODD_CELLS = [
    *("", " ", "NA", "nan", "NaN", "inf", "-inf", "?", "oops", "Total", "(3 rows affected)", "é", "7\u00a0"),
    *("007", "-007", "0x1F", "+5", "-0", "1e3", "1e999", "12345678901234567890", "9007199254740993", " 8 "),
    *("1.5", "1,5", "1.234", "1,234", "1,234.5", "1 234", "(4.5)", "4.5-", "5%", "$5", ".5", "5.", "RED"),
    *('"7"', '"1,5"', '"a""b"', '"two\nlines"', '"open', 'in"ch', ' "padded"', "a;b", "a\tb"),
]
COLUMNS = [
    lambda rng: rng.normal(size=ROWS).round(5).astype(str),
    lambda rng: np.char.mod("%.3f", rng.uniform(1, 999, ROWS)),
    lambda rng: np.char.mod("%.1f", rng.integers(0, 9, ROWS)),
    lambda rng: np.where(rng.random(ROWS) < 0.2, "", rng.random(ROWS).round(2).astype(str)),
    lambda rng: rng.integers(-50, 5000, ROWS).astype(str),
    lambda rng: rng.choice(["red", "dark green", "blue"], ROWS),
]


def odd_file(seed):
    """A regular table with up to two odd cells, most often below the rows that the reader samples."""
    rng = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")][rng.integers(5)]
    columns = [COLUMNS[at](rng).tolist() for at in rng.integers(len(COLUMNS), size=rng.integers(1, 6))]
    columns = [[cell.replace(".", mark) for cell in cells] for cells in columns]
    for _ in range(rng.integers(3)):
        columns[rng.integers(len(columns))][rng.choice([5, 310, 320, -1])] = str(rng.choice(ODD_CELLS))
    rows = [[f"c{at}" for at in range(len(columns))], *zip(*columns, strict=True)]
    text = "\n".join(map(separator.join, rows[rng.random() < 0.1 :])) + "\n"
    content = text.encode("cp1252" if rng.random() < 0.2 else "utf-8")
    return gzip.compress(content) if rng.random() < 0.2 else content


def outcome(path):
    try:
        table = read_table(path, strict=False)
    except InputError as error:
        return pd.DataFrame(), str(error)
    return table.frame, (table.notes, table.reading, table.problems)


def test_a_guess_changes_nothing(save, monkeypatch):
    paths = [save(odd_file(seed), f"{seed}.csv") for seed in range(100)]
    guessed = list(map(outcome, paths))
    monkeypatch.setattr(tables, "Expected", lambda **guess: Expected())
    for path, (frame, told) in zip(paths, guessed, strict=True):
        careful_frame, carefully_told = outcome(path)
        pd.testing.assert_frame_equal(frame, careful_frame, check_exact=True, obj=path.name)
        assert told == carefully_told, path.name


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_only_evident_fractions_skip_the_text(save, separator, mark):
    text = "share;count;whole;doubt;word\n" + "0.25;7;3.0;1.234;red\n" * 9
    path = save(text.replace(".", mark).replace(";", separator))
    source = open_source(path, ReadOptions(), Expected(like_its_start=True), whole=True)
    assert source.decimal_marks == {"share": mark}
    assert next(source.batches)["share"].to_pylist() == [0.25] * 9


@pytest.mark.parametrize(
    ("last", "found"),
    [
        ("NA,7,red", "Took 'NA' as missing in 'share'"),
        ("nan,7,red", "Took 'nan' as missing in 'share'"),
        ("oops,7,red", "'oops' in data row 9,001"),
        ("0.5,007,red", "'count' holds codes"),
        ("0.5,0x1F,red", "'0x1F' in data row 9,001"),
        ('0.5,7,"red\n0.5,7,red', "Line 9,002 of table.csv has a quotation mark"),
        ('0.5,7,"RED"', "both 'red', 'RED'"),
        ("0.5,7,rosé", "read as Windows-1252"),
    ],
)
def test_a_late_surprise_is_found(save, last, found):
    path = save("share,count,word\n" + "0.25,7,red\n" * 9000 + last + "\n", encoding="cp1252")
    assert found in str(outcome(path)[1])


def test_a_fraction_in_the_total_alone_leaves_whole_numbers(save):
    frame = read_table(save("shop,sold,kept\na,1,4\nb,2,5\nc,4,6\nTotal,2.25,15\n")).frame
    assert frame["sold"].dtype == np.int64


@pytest.mark.parametrize(
    "lines", [["1,5;2,5;3", "1,5;2,5"], ["a,b,c", "1,2"], ["1,5", "2,5"], ["a", "1,2,3"]]
)
def test_a_separator_in_any_doubt_is_left_to_the_detector(lines):
    assert dialect._evident_separator(lines) is None
