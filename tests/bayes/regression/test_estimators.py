import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from infobound import InputError
from infobound.bayes import TemperedClassifier, TemperedRegressor, tempered_posterior


@parametrize_with_checks([TemperedClassifier(), TemperedRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_frames_keep_their_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.standard_normal(200), "kind": rng.choice(list("abc"), 200)})
    y = pd.Series(np.where(X["x"] + 2 * (X["kind"] == "b") > 1, "high", "low"))
    model, p = TemperedClassifier().fit(X, y), tempered_posterior(X, y)
    assert model.predict_proba(X)[:, 1] == pytest.approx(p.predict(X))
    assert model.posterior_.risk_certificate() == p.risk_certificate()
    assert cross_val_score(model, X, y, cv=2).mean() > 0.85
    assert model.fit(X, y, groups=np.arange(200) // 10).posterior_.risk_certificate().measured == 13
    with pytest.raises(InputError, match="indexes"):
        model.fit(X, y[::-1])


def test_poisson_regressor():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 1))
    model = TemperedRegressor("poisson").fit(X, rng.poisson(np.exp(2 + X[:, 0] / 2)))
    assert (model.intercept_, model.coef_[0]) == pytest.approx((2, 0.5), abs=0.03)


@pytest.mark.parametrize("dtype", ["string", "object", "category"])
def test_missing_labels_are_named(dtype):
    with pytest.raises(InputError, match="y is missing in 1 of 4"):
        TemperedClassifier().fit(np.eye(4), pd.Series(["a", "b", None, "a"], dtype=dtype))


def test_a_polars_frame_is_read_by_position_after_fitting_an_array():
    X = np.random.default_rng(0).standard_normal((20, 2))
    model = TemperedRegressor().fit(X, X[:, 0])
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(pl.DataFrame(X)) == pytest.approx(model.predict(X))
