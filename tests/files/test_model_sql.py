"""A model's segments, as SQL, give each row the code of `transform`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import infobound as ib
from infobound.compression.families import models_sql
from infobound.decoders.calibration import single_score
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.trees import Trees
from infobound.files.sql import SqlWriter, double_literal, summed

SAVED = Path(__file__).parents[1] / "saved"


def table(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "total": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "term": rng.integers(0, 40, rows),
            "the plan": rng.choice(np.array(["basic", "O'Neil", "plus", "007", None], object), rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400_000, rows), unit="s"),
            "online": rng.random(rows) < 0.5,
        }
    )


def label(X, kind, straight):
    rng = np.random.default_rng(0)
    days, number = (X.seen - X.seen.min()) / pd.Timedelta(days=1), X.total.fillna(1.5)
    plan = X["the plan"].isin(["O'Neil", "007"]) - 1.0 * X["the plan"].isna()
    bent = 2 * np.sin(4 * days) + 3 * (number * (X.term - 20) > 0) + 2 * plan * X.online
    signal = (number + days / 2 + plan + X.online if straight else bent).to_numpy()
    noisy = signal + rng.logistic(size=len(X)) / 2
    cuts = {"two": [0.6], "many": [0.25, 0.5, 0.8]}
    return noisy if kind == "number" else np.digitize(noisy, np.quantile(noisy, cuts[kind]))


def odd_rows():
    X = table(300, seed=1)
    X.loc[:4, "the plan"], X.loc[5:9, "seen"], X.loc[10:13, "total"] = "new", pd.NaT, [1e30, -1e30, 50, 0]
    return X


def assert_same_codes(result, X, database):
    codes = result.transform(X, allow_changes=True).tolist()
    assert len(set(codes)) > 1
    typed = pa.Table.from_pandas(X, preserve_index=False)
    assert database.select(typed, [result.to_sql(database.dialect)]) == [codes]


def with_cuts_at_the_scores(result, X):
    """Every row then lies exactly on a border or just beyond one, where any other rounding would show."""
    scores = np.unique(single_score(result.family.predictor.predict(X)))
    cuts = np.concatenate([scores, np.nextafter(scores, -np.inf)])
    return replace(result, family=replace(result.family, borders={result.chosen: np.sort(cuts)}))


@pytest.mark.parametrize("kind", ["two", "many", "number"])
@pytest.mark.parametrize("model", [Trees, Linear])
def test_a_models_segments(model, kind, database):
    X = table(1500, seed=0)
    menu = ib.compress(X, label(X, kind, straight=model is Linear), max_size=5)
    result = menu.choose(menu.certified[-1])
    assert isinstance(result.family.predictor.model, model)
    assert_same_codes(result, odd_rows(), database)
    if kind != "many":
        assert_same_codes(with_cuts_at_the_scores(result, odd_rows()), odd_rows(), database)


def test_segments_that_hide_a_column(database):
    X = table(2500, seed=0)
    result = ib.compress(X, label(X, "two", straight=False), floor="30%", hide=X.total > 1, max_gap=0.3)
    assert_same_codes(result, odd_rows(), database)


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_tiers_of_a_users_model(columns, database):
    rng = np.random.default_rng(0)
    laws = rng.dirichlet(np.full(max(columns, 2), 0.6), 1800)
    y = (laws.cumsum(axis=1) < rng.random((len(laws), 1))).sum(axis=1)
    X = pd.DataFrame(laws[:, :columns].round(3)).add_prefix("p")
    result = ib.compress(X[:1500], y[:1500], baseline=list(X.columns), floor="60%")
    assert_same_codes(result, X[1500:], database)
    if columns < 4:
        assert_same_codes(with_cuts_at_the_scores(result, X[1500:]), X[1500:], database)


@pytest.mark.parametrize("name", ["segments", "segments-linear"])
def test_segments_of_format_1(name, database):
    rows = pd.DataFrame(json.loads((SAVED / "codes.json").read_bytes())["rows"])
    assert_same_codes(ib.load(SAVED / name), rows, database)


def test_long_sums_are_exact_and_stay_within_the_limits_on_depth(database):
    rng = np.random.default_rng(0)
    terms = (rng.normal(size=2500) * 2.0 ** rng.integers(-4, 1, 2500)).astype(np.float32)
    writer = SqlWriter(database.dialect)
    expressions = [writer.single_sum([*map(double_literal, terms)]), summed(["x"] * 2500)]
    expressions.append(writer.greatest([f"x + {at}" for at in range(300)]))
    found = database.select(pa.table({"x": [1]}), expressions)
    assert found == [[float(np.cumsum(terms)[-1])], [2500], [300]]
    assert found[0][0] != float(terms.sum(dtype=np.float64).astype(np.float32))


def test_a_model_too_large_for_sql_is_still_saved(monkeypatch, tmp_path):
    X = table(1000, seed=0)
    result = ib.compress(X, label(X, "two", straight=True), floor="50%")
    result.save(tmp_path / "small")
    assert (tmp_path / "small/segments.duckdb.sql").read_text() == result.to_sql("duckdb") + "\n"
    monkeypatch.setattr(models_sql, "MAX_TERMS", 3)
    with pytest.raises(ib.InputError, match="at most 3: use apply"):
        result.to_sql()
    result.save(tmp_path / "large")
    assert not list((tmp_path / "large").glob("*.sql"))
    assert "at most 3: use apply" in (tmp_path / "large/report.html").read_text(encoding="utf-8")
