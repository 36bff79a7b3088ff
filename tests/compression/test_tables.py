"""compress by segments, rules and columns."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import infobound as ib
from infobound.data.streams import Streams

KINDS = ["segments", "rules", "columns"]


def true_information(codes, chance):
    return ib.plugin_mutual_information(
        np.column_stack([np.bincount(codes, chance), np.bincount(codes, 1 - chance)])
    )


@pytest.fixture(scope="module")
def fitted(customers):
    X, y, _ = customers(6000)
    return {by: ib.compress(X, y, by=by, floor="70%") for by in KINDS}


@pytest.mark.parametrize("by", ["segments", "rules"])
def test_the_certified_code_keeps_its_floor_on_the_population(by, fitted, customers):
    X, _, chance = customers(100_000, seed=1)
    codes = fitted[by].transform(X)
    assert fitted[by].floor <= true_information(codes, chance)
    assert codes.max() < {"segments": 4, "rules": 9}[by]
    described = fitted[by].describe()
    np.testing.assert_allclose(described.share, np.bincount(codes) / len(codes), atol=0.04)
    assert described.lift.max() > 1.5
    assert 0.75 < fitted[by].quality.compressed["AUC"] < fitted[by].quality.uncompressed["AUC"]


@pytest.mark.long
@pytest.mark.parametrize("by", ["segments", "rules"])
def test_outage_over_many_tables(by, customers, at_most):
    population, _, chance = customers(100_000, seed=999)
    results = [ib.compress(*customers(1500, seed)[:2], by=by, floor=0.135, delta=0.2) for seed in range(100)]
    answered = [result for result in results if result.chosen]
    assert len(answered) > 30
    assert at_most(sum(true_information(r.transform(population), chance) < 0.135 for r in answered), 100, 0.2)


@pytest.mark.parametrize("by", KINDS)
def test_a_saved_result_gives_the_same_codes(by, fitted, customers, tmp_path):
    X = customers(300, seed=2)[0]
    X.loc[:9, "plan"] = "new"
    fitted[by].save(tmp_path / "saved")
    loaded = ib.load(tmp_path / "saved")
    expected = np.asarray(fitted[by].transform(X)).astype(str)
    np.testing.assert_array_equal(
        np.asarray(loaded.transform(X[X.columns[::-1]].assign(more=1))).astype(str), expected
    )
    np.testing.assert_array_equal(
        np.asarray(loaded.transform(X[loaded.columns][5:6])).astype(str), expected[5:6]
    )
    assert len(loaded.transform(X[:0])) == 0
    assert json.dumps(loaded.to_dict()) == json.dumps(fitted[by].to_dict())
    assert str(loaded) == str(fitted[by])


@pytest.mark.parametrize("by", [*KINDS, "bytes"])
def test_changing_test_rows_changes_nothing_fitted(by, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    y = X[:, 0] + rng.normal(size=900) > 0
    monkeypatch.setattr(Streams, "of", lambda *_: Streams(0, ""))
    monkeypatch.setattr("infobound.data.holdout.split_rows", lambda *_: [np.arange(500), np.arange(500, 900)])
    before = ib.compress(X, y, by=by, floor="50%")
    X[500:], y[500:] = 50 * rng.normal(size=(400, 3)), True
    after = ib.compress(X, y, by=by, floor="50%")
    assert before.chosen is not None
    assert after.chosen is None
    assert before.floor == after.floor
    pd.testing.assert_frame_equal(*(r.selection.table[["name", "estimate", "cost"]] for r in (before, after)))
    for name in before.table.name:
        np.testing.assert_array_equal(before.family.encode(X, name), after.family.encode(X, name))


def test_sql_gives_the_same_codes(customers):
    X, y, _ = customers(8000)
    names = {"plan": 'the "plan"', "age": "select"}
    menu = ib.compress(X.rename(columns=names), y, by="rules", max_size=14)
    new = customers(3000, seed=3)[0]
    new.loc[:99, "plan"], new.loc[100:199, "plan"], new.loc[200:299, "joined"] = "new", None, None
    new = new.assign(joined=new.joined + pd.Timedelta(hours=13), age=new.age.where(new.index % 9 > 0))
    new = new.rename(columns=names)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("rows", database)
        for name in menu.selection.certified:
            result = menu.choose(name)
            codes = [code for (code,) in database.execute(f"SELECT {result.to_sql()} FROM rows")]
            assert codes == result.transform(new).tolist()
    assert all(word in result.to_sql() for word in ("DATETIME(", "IS NULL", "online", '`the "plan"`'))


def test_a_numeric_target():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    result = ib.compress(X, np.exp(X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=4000)), floor="60%")
    assert result.describe()["mean"].is_monotonic_increasing
    assert 0.3 < result.floor < 1
    assert len(result.describe()) <= 5


def test_the_digits_support_eighty_percent():
    X, y = load_digits(return_X_y=True)
    result = ib.compress(X, y, floor="80%")
    assert result.floor > 1.65
    assert len(set(result.transform(X))) <= 10


def test_columns_find_a_pair_whose_xor_is_the_label():
    X = np.random.default_rng(0).integers(0, 2, (10_000, 22))
    result = ib.compress(X, X[:, 3] ^ X[:, 17], by="columns", floor="95%")
    assert result.columns == ["x3", "x17"]


def test_columns_drop_what_became_redundant_and_follow_costs():
    rng = np.random.default_rng(0)
    a, b, noise = rng.integers(0, 3, (3, 5000))
    y = 3 * a + b
    X = pd.DataFrame({"hint": np.where(rng.random(5000) < 0.8, y, rng.integers(0, 9, 5000)), "a": a, "b": b})
    X = X.assign(copy=a + 10, noise=noise)
    assert ib.compress(X, y, by="columns", floor="95%").columns in (["a", "b"], ["b", "copy"])
    cost = {"hint": 1, "a": 50, "b": 2, "copy": 3, "noise": 1}
    assert ib.compress(X, y, by="columns", floor="95%", cost=cost).columns == ["b", "copy"]


def test_compressor_in_a_pipeline(customers):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"), index=np.arange(2000)[::-1])
    y = X.b + X.d > 0
    pipeline = make_pipeline(ib.Compressor(by="columns", floor="80%"), LogisticRegression()).fit(X, y)
    assert pipeline[0].get_support().tolist() == [False, True, False, True]
    assert pipeline[0].get_feature_names_out().tolist() == ["b", "d"]
    assert pipeline[0].transform(X).index.equals(X.index)
    assert pipeline.score(X, y) > 0.98
    segments = ib.Compressor(floor="50%").set_output(transform="pandas").fit_transform(X, y)
    assert list(segments.columns) == ["segment"]


@pytest.mark.parametrize("by", KINDS)
def test_coin_flips_and_tiny_tables_certify_nothing(by):
    rng = np.random.default_rng(0)
    for rows in (5, 12, 600):
        X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.choice(["u", "v"], rows), "gap": np.nan})
        for y in (rng.integers(0, 2, rows), rng.normal(size=rows), np.zeros(rows)):
            result = ib.compress(X, y, by=by, floor="90%")
            assert result.chosen is None
    with pytest.raises(ib.NotCertifiedError, match="Nothing certified"):
        result.transform(X)
    assert "Nothing certified" in result._repr_html_()


def test_groups_stay_on_one_side():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 20)
    X, y = rng.normal(size=(150, 3))[groups], rng.integers(0, 2, 150)[groups]
    assert ib.compress(X, y, floor=0.02, groups=groups).chosen is None


def test_a_row_number_in_a_sorted_file_is_left_out():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"row": np.arange(1000), "noise": rng.normal(size=1000)}), np.arange(1000) >= 500
    result = ib.compress(X, y, floor=0.1)
    assert result.chosen is None
    assert "'row'" in result.notes[0]
    assert ib.compress(X, y, floor=0.1, keep_ids=True).chosen is None
    assert ib.compress(X, y, floor=0.1, keep_ids=True, independent=True).chosen == "2 segments"


def test_leaks_and_copies_are_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["part", "rest", "other"])
    assert "'part', 'rest'." in ib.compress(X, X.part + X.rest, floor="50%").notes[0]
    assert (
        "from 'other'"
        in ib.compress(X.assign(other=X.part * X.rest > 0), X.part * X.rest > 0, floor="50%").notes[0]
    )
    twice = pd.concat([X, X], ignore_index=True)
    assert "repeat another row" in ib.compress(twice, twice.part + twice.rest > 0, floor="50%").statement
    few = twice[:630]  # too few copies to withhold for
    assert "copies" in ib.compress(few, few.part + few.rest > 0, floor="50%").notes[0]


def test_the_latest_rows_show_drift():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(4000, 2)), np.arange(4000)
    y = np.where(time < 3200, X[:, 0] > 0, rng.random(4000) < 0.5)
    result = ib.compress(X, y, floor="60%", time=time)
    overall, latest = (row["estimate (nats)"] for row in result.details[result.chosen]["latest"])
    assert latest < 0.02 < 0.3 < overall


def test_check_holds_fails_or_is_undecided(fitted, customers):
    X, y, _ = customers(20_000, seed=4)
    result = fitted["segments"]
    assert result.check(X, y).verdict == fitted["columns"].check(pl.from_pandas(X), y).verdict == "holds"
    assert result.check(X, y.to_numpy()[::-1]).verdict == "fails"
    assert result.check(X[:30], y[:30]).verdict == "undecided"
    with pytest.raises(ib.InputError, match="was fitted on"):
        result.check(*customers(6000)[:2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "trees"}, "by must be"),
        ({"y": None}, "needs a label"),
        ({"min_recall": 0.5}, "bytes"),
        ({"cost": {"x0": 1}}, "columns"),
        ({"by": "columns", "cost": {"x0": 1}}, "no entry"),
        ({"max_size": 0}, "max_size"),
        ({"y": np.arange(3000).astype(str)}, "is it an id"),
        ({"time": ["a"] * 3000}, "dates or numbers"),
    ],
)
def test_bad_input_is_named(settings, message):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    with pytest.raises(ib.InputError, match=message):
        ib.compress(X, **{"y": X[:, 0] > 0, "floor": "50%", **settings})


@pytest.mark.parametrize("by", ["segments", "rules"])
@pytest.mark.parametrize("fitted_as", ["float32", "float64"])
def test_storage_types_do_not_change_the_codes(by, fitted_as):
    rng = np.random.default_rng(2)
    tenths, flag = rng.integers(1, 10, 3000), rng.random(3000) < 0.5
    X = pd.DataFrame({"price": (tenths / 10).astype(fitted_as), "flag": flag})
    result = ib.compress(X, (tenths % 3 == 0) & flag ^ (rng.random(3000) < 0.03), by=by, floor="70%")
    for dtype in ("float32", "float64"):
        stored = pd.DataFrame({"price": tenths / 10, "flag": flag}).astype(dtype)
        np.testing.assert_array_equal(result.transform(stored), result.transform(X))


def test_a_date_can_be_the_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    due = pd.Series(
        pd.Timestamp("2024-01-01") + pd.to_timedelta(30 * X[:, 0] + rng.normal(size=4000), unit="D")
    )
    result = ib.compress(X[:2000], due[:2000], floor=0.5)
    assert result.check(X[2000:], due[2000:]).verdict == "holds"
    assert result.check(X[2000:], due[:2000].to_numpy()).verdict == "fails"


def test_a_category_with_many_rare_levels_is_used():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 600, 8000)
    X = pd.DataFrame({"shop": shop.astype(str), "noise": rng.normal(size=8000)})
    assert (
        ib.compress(X, (rng.random(600) < 0.5)[shop] ^ (rng.random(8000) < 0.05), floor=0.35).chosen
        == "2 segments"
    )
