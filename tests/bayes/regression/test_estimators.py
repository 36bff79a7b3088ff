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


def test_several_classes_offsets_and_trials():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(3000), rng.standard_normal(3000)])
    eta, offset = X[:, 1], rng.standard_normal(3000)
    y = np.array(["a", "b", "c"])[rng.gumbel([0 * eta, eta, 1 - eta]).argmax(axis=0)]
    model = TemperedClassifier().fit(X, y, weights=1 + rng.random(3000))
    assert model.coef_ == pytest.approx(np.array([[0, 0], [0, 1], [0, -1]]), abs=0.15)
    assert model.intercept_ == pytest.approx([0, 0, 1], abs=0.15)
    assert model.predict([[1, 3], [1, -3]]).tolist() == ["b", "c"]
    counts = rng.poisson(rng.exponential(np.exp(eta + offset)))
    model = TemperedRegressor("negative-binomial").fit(X, counts, offset=offset)
    assert model.predict(X[:5], offset=offset[:5]) == pytest.approx(np.exp(eta + offset)[:5], rel=0.15)
    model = TemperedRegressor("logistic").fit(X, rng.binomial(9, 1 / (1 + np.exp(-eta))), trials=9)
    assert model.coef_ == pytest.approx([0, 1], abs=0.05)
    with pytest.raises(InputError, match="TemperedClassifier"):
        TemperedRegressor("multinomial").fit(X, counts)


def test_a_class_that_only_held_out_rows_have_does_not_shift_the_others():
    x = np.random.default_rng(0).standard_normal((200, 1))
    y = np.where(x[:, 0] > 0, "b", "c")
    y[0] = "a"
    models = [TemperedClassifier(holdout=0.7, random_state=seed).fit(x, y) for seed in range(8)]
    assert any(model.posterior_.classes == ("b", "c") for model in models)
    for model in models:
        assert model.score(x, y) > 0.9
        assert model.predict_proba(x).shape[1] == len(model.classes_)
        assert len(model.coef_) == len(model.intercept_) == {2: 1, 3: 3}[len(model.classes_)]


def test_the_held_out_error_breaks_ties_as_the_classifier_does():
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1)) < 0.3) * 1.0
    y = np.where(x[:, 0] == 0, 2, rng.integers(2, size=2000))
    model = TemperedClassifier(fit_intercept=False, holdout=0.5).fit(x, y)
    assert np.ptp(model.predict_proba([[0.0]])) == 0
    assert model.posterior_.holdout_certificate().estimate == pytest.approx(1 - model.score(x, y), abs=0.05)
