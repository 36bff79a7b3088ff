import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.families.columns.imitation import Imitator
from infobound.compression.families.columns.offers import Offers


def fading(rows, seed=0):
    """Eight columns that matter less and less, and four that do not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 12))).add_prefix("x")
    return X, rng.logistic(size=rows) < X.iloc[:, :8] @ np.linspace(1.5, 0.8, 8)


@pytest.fixture
def fitted_sets(monkeypatch):
    fitted, fit = [], Offers._fit
    monkeypatch.setattr(Offers, "_fit", lambda self, columns: fitted.append(columns) or fit(self, columns))
    return fitted


def test_a_menu_offers_every_useful_size():
    menu = ib.compress(*fading(4000), by="columns")
    assert {each.cost for each in menu.selection.candidates} >= {*range(1, 9)}


def test_only_sizes_near_the_floor_are_fitted(fitted_sets):
    result = ib.compress(*fading(8000), by="columns", floor="55%")
    assert 4 <= len(result.columns) <= 5
    assert min(map(len, fitted_sets)) >= 2
    assert max(map(len, fitted_sets)) <= 6


def test_an_absolute_floor_fits_each_set_once(fitted_sets, monkeypatch):
    monkeypatch.setattr("infobound.decoders.kinds.classes.cross_fit", None)
    X, y = fading(4000)
    result = ib.compress(X, y, by="columns", floor=0.2)
    assert len(fitted_sets) == len(set(fitted_sets))
    assert (result.predict(X) == y).mean() > 0.75


def test_a_pair_that_the_model_of_all_columns_misses_raises_the_baseline():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(800, 60))).add_prefix("x")
    y = (X["x3"] ^ X["x17"] ^ (rng.random(800) < 0.05)).to_numpy()
    result = ib.compress(X, y, by="columns", floor="70%")
    assert result.columns == ["x3", "x17"]
    assert result.baseline["accuracy"] > 0.9


def test_a_column_that_sets_only_the_spread_of_a_number_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = 0.3 * X[:, 0] + rng.normal(size=3000) * np.exp(0.7 * X[:, 1])
    assert ib.compress(X, y, by="columns", floor=0.12).columns == ["x1"]


def test_a_column_that_matters_at_both_ends_is_found_first():
    X = np.random.default_rng(0).normal(size=(900, 12))
    assert ib.compress(X, np.abs(X[:, 7]) > 0.7, by="columns", floor="60%", max_size=1).columns == ["x7"]


def test_an_imitation_is_ranked_on_rows_that_its_teacher_never_saw(monkeypatch):
    made, fit = [], Imitator.fit
    monkeypatch.setattr(Imitator, "fit", lambda self, columns: made.append(fit(self, columns)) or made[-1])
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 5))).add_prefix("x")
    chance = np.where((X.iloc[:, :3].abs() < 1.2).all(axis=1), 0.7, 0.1)
    ib.compress(X, rng.random(1500) < chance, by="columns")
    model = made[-1]
    rows = pd.DataFrame({"score": model.out_of_fold, "label": model.target.values})
    chance_errors = rows - rows.groupby(chance[model.holdout.rank.rows]).transform("mean")
    assert chance_errors["score"].corr(chance_errors["label"]) < 0.03
