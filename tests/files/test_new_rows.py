"""`transform`, `apply` and `check` on new rows that differ from the fitted ones, as users run them."""

import json

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.cli.main import main
from infobound.data.schema import Column
from infobound.files import delimited
from infobound.files.fitted import fitted_rows
from infobound.files.streaming import stream_table
from infobound.files.tables import ReadOptions, read_table
from infobound.files.upgrades import upgraded


def table(rows, seed):
    rng = np.random.default_rng(seed)
    rate, months, plan = rng.integers(1, 100, rows), rng.integers(1, 73, rows), rng.choice(list("abcd"), rows)
    months[rng.random(rows) < 0.25] = -999
    y = np.where((rate > 50) ^ (months < 0) & (plan < "c") | (months > 60), ">50K", "<=50K")
    columns = {"rate": [f"{value}%" for value in rate], "months": months, "plan": plan, "y": y}
    return pd.DataFrame({**columns, "site": np.arange(rows) % 40, "person": np.arange(rows) // 80})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    table(3000, 0).to_csv(folder / "old.csv", index=False)
    flags = "--target y --missing -999 --groups site,person --drop site,person --floor 0.3 --out"
    with pytest.raises(SystemExit):
        main(["compress", str(folder / "old.csv"), *flags.split(), str(folder / "code")])
    return folder / "code"


@pytest.fixture
def apply(saved, command, save, tmp_path):
    def run(rows, *flags):
        out = tmp_path / "codes.npy"
        out.unlink(missing_ok=True)
        status, _, notes = command("apply", saved, save(rows.to_csv(index=False)), "--out", out, *flags)
        assert out.exists() == (status == 0)
        return np.load(out).ravel().tolist() if status == 0 else None, notes

    return run


def test_a_word_for_gaps_and_a_unit_hold_on_every_route(saved, apply):
    new, result = table(400, 1), ib.load(saved)
    clean = new.assign(rate=new.rate.str[:-1].astype(int) / 100, months=new.months.replace(-999, np.nan))
    codes = result.family.encode(clean, result.chosen).tolist()
    for rows in (new, new.astype({"months": float})):
        assert apply(rows)[0] == result.transform(rows).tolist() == codes
    fractions = new.assign(rate=clean.rate)
    assert "'rate'" in apply(fractions)[1].splitlines()[-1]
    assert apply(fractions, "--allow-changes")[0] == result.transform(clean).tolist() == codes


@pytest.mark.parametrize("name", ["months", "plan"])
def test_a_change_stops_each_job_unless_allowed(name, saved, apply, command, save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 2048)
    new, result = table(400, 1), ib.load(saved)
    new[name] = new.months.abs() * 30 if name == "months" else new.plan.replace({"a": "x", "b": "z"})
    codes, notes = apply(new)
    assert codes is None
    assert notes.splitlines()[-1].startswith(f"Error: Column {name!r}")
    assert command("check", saved, save(new.to_csv(index=False)))[0] == 2
    for job in (lambda: result.transform(new), lambda: result.check(new, new.y, groups=new.index)):
        with pytest.raises(ib.InputError, match=f"{name}.*allow_changes"):
            job()
    codes, notes = apply(new, "--allow-changes")
    assert codes == result.transform(new, allow_changes=True).tolist()
    assert f"Column {name!r} seems" in notes


def test_a_pipeline_step_can_allow_changes():
    X = np.random.default_rng(0).normal(size=(400, 1))
    step = ib.Compressor(floor=0.2).fit(X, X[:, 0] > 0)
    with pytest.raises(ib.InputError, match="another unit"):
        step.transform(X * 100)
    assert step.set_params(allow_changes=True).transform(X * 100).shape == (400, 1)


def test_check_takes_several_groups_respelled_labels_and_filler(saved, command, save):
    new = table(1600, 2)

    def check(text, *flags):
        return json.loads(command("check", saved, save(text), "--json", *flags)[1])

    clean = check(new.to_csv(index=False))
    assert (clean["verdict"], clean["rows"]) == ("holds", 800)
    untidy = new.assign(y=new.y.where(new.index % 2 == 0, new.y + ".")).to_csv(index=False)
    assert check(untidy + "Total,5,,,,\n,,,,,\n,,,,,\n") == clean
    assert check(new.to_csv(index=False), "--groups", "person", "--groups", "site")["rows"] == 800
    assert check(new.to_csv(index=False), "--groups", "site")["rows"] == 40


def test_measurements_that_mark_copies_stay_inputs(command, save, tmp_path):
    def copies(seed):
        x = np.random.default_rng(seed).normal(size=300).repeat(2)
        return save(pd.DataFrame({"x": x, "y": x > 0}).to_csv(index=False))

    flags = ["--target", "y", "--groups", "x", "--floor", "0.2", "--out", tmp_path / "code"]
    assert command("compress", copies(0), *flags)[0] == 0
    checked = json.loads(command("check", tmp_path / "code", copies(1), "--json")[1])
    assert (checked["verdict"], checked["rows"]) == ("holds", 300)


def test_an_earlier_folder_names_one_column_of_groups():
    assert upgraded({"format_version": 1, "reading": {"groups": "a,b"}})["reading"]["groups"] == ["a,b"]


def test_na_among_classes_is_a_question(command, save):
    path = save("x,y\n" + "1,yes\n2,no\n3,NA\n" * 30)
    status, _, error = command("mi", path, "--target", "y")
    assert status == 2
    assert "--missing 'NA' --drop-missing" in error
    for flags, rows in (("--missing NA --drop-missing", 60), ("--text y", 90)):
        assert json.loads(command("mi", path, "--target", "y", "--json", *flags.split())[1])["rows"] == rows


def second_column(save, fitted, new):
    """Of new rows without a header, after a fit whose target came first."""
    reading = {**read_table(save(fitted * 3)).reading, "target": ["x0"]}
    [batch] = stream_table(save(new), None, [Column("x1", "number")], reading)
    return batch.frame.x1.fillna(0).tolist()


@pytest.mark.parametrize("title", ["|1x3 Cross validator\n", "sep=,\n", "Report,,\n", "Report,,\n,,\n"])
def test_a_title_above_new_rows_without_a_header(save, title):
    assert second_column(save, "1,39,7\n", title + "1,25,9\n0,38,6\n") == [25, 38]


def test_a_title_above_categories_is_a_word_that_they_lack(save):
    rows = "yes,25,9\nno,38,6\n" * 2
    assert second_column(save, rows, "Report,,\n" + rows) == [25, 38, 25, 38]
    assert second_column(save, rows, "no,,\n" + rows) == [0, 25, 38, 25, 38]


def test_a_sparse_first_row_is_no_title(save):
    assert second_column(save, "1,39,7\n", "1,,\n,,\n1,25,9\n0,38,6\n") == [0, 0, 25, 38]


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ("1,39,7,4\n", "1,25,9,5,\n"),
        ("1,39,7,4,\n", "1,25,9,5\n"),
        ("1,39,7,4,\n", "1,25,9,5,\n"),
        ("1,39,7,4,\n", "25,9,5\n"),
        ("1,39,7,4,\n", "25,9,5,\n"),
    ],
)
def test_a_separator_at_the_end_of_each_line_shifts_no_column(save, fitted, new):
    assert second_column(save, fitted, new * 2) == [25, 25]


def test_a_last_separator_that_may_mean_a_blank_column_is_a_question(save):
    with pytest.raises(ib.InputError, match="end in a separator"):
        second_column(save, "1,39,7,4\n", "25,9,5,\n" * 2)


def test_the_century_is_that_of_the_fit(save):
    path, columns = save("born,n\n03/25/68,1\n"), [Column("born", "date")]
    reading = read_table(path, ReadOptions(last_year=2026)).reading
    earlier = {key: value for key, value in reading.items() if key != "last_year"}
    for read_as, year in ((reading, 1968), (earlier, 2068)):
        assert fitted_rows(pd.read_csv(path), columns, ["born"], read_as).born[0].year == year
    with pytest.raises(ib.InputError, match="--last-year"):
        list(stream_table(path, None, columns, {**reading, "last_year": None}))


def test_headers_that_differ_only_in_spaces_are_not_confused(save):
    path = save("a  b,a b\n1,2\n")
    fitted, raw = read_table(path), pd.read_csv(path)
    for frame, reading in ((fitted.frame, fitted.reading), (raw, None)):
        for name, value in zip(frame.columns, (1, 2), strict=True):
            columns = [Column(name, "number")]
            [batch] = stream_table(path, None, columns, reading)
            assert batch.cells.column_names == ["a  b", "a b"]
            read = [
                batch.frame,
                *(fitted_rows(rows, columns, frame.columns, reading) for rows in (frame, raw)),
            ]
            assert [rows[name][0] for rows in read] == [value] * 3
