"""Every job withholds, names a remedy that works, and records what it assumed."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

import infobound as ib
from benchmarks import dependent_tables as tables


def made(make, rows=1500, seed=0, **settings):
    return make(np.random.default_rng(seed), rows, **settings)


def searched(X, y, **options):
    tree = DecisionTreeClassifier(random_state=0)
    search = ib.CertifiedSearch(tree, {"max_leaf_nodes": [200]}, response="predict_proba", **options)
    return search.fit(X, y).selection_


def checked(X, y, **options):
    fitted = tables.labelled(np.random.default_rng(1), np.random.default_rng(2).normal(size=(1000, 4)))
    return ib.compress(*fitted, by="columns", floor=0.01).check(X, y, **options)


JOBS = {
    "compress": ib.compress,
    "Compressor": lambda X, y, **options: ib.Compressor(floor=0.01, **options).fit(X, y).result_,
    "mutual_information": ib.mutual_information,
    "information_by_column": ib.information_by_column,
    "rows_needed": lambda X, y, **options: ib.rows_needed(X, y, floor=0.01, **options),
    "select": lambda X, y, **options: ib.select({"all": X, "one": lambda: X.x0}, y, **options),
    "CertifiedSearch": searched,
    "check": checked,
}


@pytest.mark.parametrize("job", JOBS)
def test_every_job_withholds_unless_the_user_vouches(job):
    X, y = made(tables.copies)
    refused, vouched = JOBS[job](X, y), JOBS[job](X, y, independent=True)
    assert re.match("(Nothing certified|No plan|Undecided): the rows are not independent", str(refused))
    record = refused.to_dict()
    assert not any(record.get(key) for key in ("certified", "lower", "upper"))
    assert not any(column["lower"] for column in record.get("columns", ()))
    assert "not independent" not in str(vouched)
    assert vouched.to_dict()["sampling"]["vouched"]


def test_a_decoded_candidate_and_other_inputs_are_checked():
    X, y = made(tables.copies)
    chance = 1 / (1 + np.exp(-X.x0.to_numpy()))
    assert ib.select({"a": ib.Decoded(np.column_stack([chance, 1 - chance]))}, y).sampling.withheld
    assert searched(sparse.csr_array(X.to_numpy()), y).sampling.withheld


def test_only_true_or_false_vouches():
    with pytest.raises(ib.InputError, match="independent must be True or False"):
        ib.mutual_information(*made(tables.plain), independent="no")


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (tables.copies, {}),
        (tables.copies, {"varying": 2, "decimals": 1}),
        (tables.copied_categories, {}),
        (tables.customers, {"named": True, "noise": 0.5}),
        (tables.customers, {"named": True, "in_order": True}),
    ],
)
def test_the_named_groups_work(make, settings):
    X, y = made(make, **settings)
    named = re.search(r"Pass the columns? (.*) as groups", str(ib.mutual_information(X, y)))
    groups = X[ast.literal_eval(named[1])]
    found = ib.mutual_information(X, y, groups=groups)
    assert (found.sampling.withheld, found.lower) == (None, 0)
    assert ib.mutual_information(X.assign(real=y), y, groups=groups).lower > 0.3


def test_groups_that_the_user_must_supply_work():
    rng = np.random.default_rng(0)
    walks = [tables.series(rng, 30) for _ in range(100)]
    panel = pd.concat([X for X, _ in walks], ignore_index=True), np.concatenate([y for _, y in walks])
    for (X, y), size in ((made(tables.customers, in_order=True), 10), (panel, 30)):
        assert "as groups a column" in str(ib.mutual_information(X, y))
        found = ib.mutual_information(X, y, groups=np.arange(len(y)) // size)
        assert (found.sampling.withheld, found.lower) == (None, 0)


@pytest.mark.parametrize("smote", [False, True])
def test_the_rows_before_oversampling_work(smote):
    X, y = made(tables.oversampled, smote=smote)
    assert "before oversampling" in str(ib.mutual_information(X, y))
    rng = np.random.default_rng(0)  # the maker's first draws are the rare class
    before = np.vstack([rng.normal(size=(75, 4)), X[y == 0]]), np.arange(825) < 75
    found = ib.mutual_information(*before)
    assert (found.sampling.withheld, found.lower) == (None, 0)


def test_the_changes_of_a_series_work():
    for memory in (1.0, 0.99):
        X, y = made(tables.series, memory=memory, numeric=True)
        assert "changes from row to row" in str(ib.mutual_information(X, y))
        found = ib.mutual_information(X.diff()[1:], np.diff(y))
        assert (found.sampling.withheld, found.sampling.left_out, found.lower) == (None, None, 0)
        assert ib.mutual_information(X.diff()[1:], np.diff(y + X.x0)).lower > 0.1


def test_a_series_sorted_by_its_label_works_in_time_order():
    X, y = made(tables.series, memory=0.98, signal=3.0)
    order = np.argsort(y, kind="stable")
    assert "back in time order" in str(ib.mutual_information(X.to_numpy()[order], y[order]))
    assert ib.mutual_information(X, y).lower > 0.2


def test_leaving_out_the_clock_works():
    X, y = made(tables.sorted_with_clock)
    assert "Leave out 'x4'" in str(ib.compress(X, y))
    found = ib.mutual_information(X.drop(columns="x4"), y)
    assert (found.sampling.withheld, found.lower) == (None, 0)


@pytest.mark.parametrize("block", [2, 5, 10, 25, 50])
@pytest.mark.parametrize("memory", [1.0, 0.99])
def test_short_blocks_of_a_series_give_no_certificate(block, memory):
    for seed in range(2):
        X, y = made(tables.series, seed=seed, memory=memory)
        found = ib.mutual_information(X, y, groups=np.arange(len(y)) // block)
        assert "the groups are not independent" in str(found)


def test_blocks_of_a_series_whose_information_survives_are_about_their_period():
    X, y = made(tables.series, memory=0.9, signal=2.0)
    assert "for the period" in str(ib.mutual_information(X, y, groups=np.arange(len(y)) // 24))


def test_a_day_is_not_named_as_the_groups_of_a_series():
    X, y = made(tables.series)
    assert "--groups" not in str(ib.mutual_information(X.assign(batch_id=np.arange(len(y)) // 5), y))


def test_a_series_whose_information_survives_is_certified_for_its_period(tmp_path):
    X, y = made(tables.series, memory=0.9, signal=2.0)
    code = ib.compress(X, y, floor=0.1)
    assert code.chosen
    assert "for the period that the table covers" in code.statement
    assert f"{code.selection.sampling.left_out:.2g} nats" in code.statement
    assert 0.25 < code.selection.sampling.left_out < 0.4  # the truth is 0.37
    in_bits = ib.mutual_information(X, y, unit="bits").sampling.left_out
    assert in_bits == pytest.approx(code.selection.sampling.left_out / np.log(2))
    code.save(tmp_path / "code")
    assert ib.load(tmp_path / "code").statement == code.statement


def test_time_gives_the_order_of_a_shuffled_series():
    X, y = made(tables.series, dated=True)
    assert ib.compress(X.drop(columns="at"), y, time=X["at"]).selection.sampling.withheld


def test_the_latest_figure_counts_a_group_once():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(1000), 10)
    x = rng.normal(size=1000)
    y = np.where(np.arange(1000) < 800, x > 0, rng.integers(0, 2, 1000))
    for time in (unit, np.where(unit < 800, unit, 800 + 200 * rng.random(len(unit)))):
        code = ib.compress(
            pd.DataFrame({"x": x[unit]}), y[unit], by="columns", floor=0.3, groups=unit, time=time
        )
        earlier, latest = (row["estimate (nats)"] for row in code.details[code.chosen]["latest"])
        assert latest < 0.03 < 0.5 < earlier


def test_the_latest_figure_leaves_out_groups_that_trained():
    rng = np.random.default_rng(0)
    unit, x = np.repeat(np.arange(400), 5), rng.normal(size=2000)
    code = ib.compress(pd.DataFrame({"x": x}), x > 0, floor=0.3, groups=unit, time=np.tile(range(5), 400))
    assert "each of 160 groups that did not train" in str(code)


def test_printing_shows_the_notes():
    X, y = made(tables.plain)
    code = ib.compress(X.assign(id=range(len(y))), y, floor=0.05)
    assert str(code) == f"{code.statement}\nNote: {code.notes[0]}"
    assert code._repr_html_().count("Left out as a row id") == 1


@pytest.mark.parametrize("make", [tables.copies, tables.copied_categories])
def test_the_named_flag_works_and_loses_no_column(make, command, tmp_path):
    X, y = made(make)
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["mi", tmp_path / "rows.csv", "--target", "y"]
    flag = re.search(r"\((--groups \S+)\)", command(*arguments)[1])[1]
    status, printed, _ = command(*arguments, *flag.split())
    assert (status, f"Each of {X.shape[1]} columns" in printed) == (0, True)


@pytest.mark.parametrize("name", ["compress", "mi", "select"])
def test_commands_withhold_and_take_the_remedy(name, command, tmp_path):
    X, y = made(tables.customers, named=True)
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    arguments = [name, tmp_path / "rows.csv", "--target", "y"]
    status, printed, _ = command(*arguments)
    assert (status, "(--groups customer)" in printed) == (3, True)
    assert (
        "not independent"
        not in command(
            *arguments, "--groups", "customer", *["--cost", "x0=1,x1=2,x2=3,x3=4"] * (name == "select")
        )[1]
    )
    status, printed, _ = command(*arguments, "--independent", "--out", tmp_path / "out")
    assert status == 0
    assert "vouched for by the user" in printed
    assert "vouched for by the user" in str(ib.load(tmp_path / "out"))
