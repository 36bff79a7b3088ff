import json
import math
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, optimize, special

from infobound import InputError, tempered_posterior
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.families.logistic import LogisticFamily
from infobound.bayes.regression.rows import Outcomes
from infobound.bayes.softplus import ERROR, mean_softplus, softplus

FAMILIES = ["logistic", "poisson", "linear"]


def outcomes(family, eta, rng):
    if family == "logistic":
        return (rng.random(len(eta)) < special.expit(eta)).astype(int)
    return rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.standard_normal(len(eta))


def sample(family, n=60, k=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, k)) + rng.standard_normal((n, 1))
    return X, outcomes(family, 0.3 + X.sum(axis=1) / k, rng)


@pytest.mark.parametrize("scale", [1e-9, 0.1, 0.3, 0.31, 1.5, 6, 1e3])
def test_softplus_averages_keep_their_error_bound(scale):
    for mean in (-800, -7, -0.4, 0, 0.05, 2, 40):
        found = mean_softplus(np.array([mean], float), np.array([scale**2]))
        breaks = np.unique(np.clip([-12, 12, *((np.array([-30, 0, 30]) - mean) / scale)], -12, 12))
        for order in range(3):

            def integrand(z, mean=mean, order=order):
                return (
                    softplus(np.array(mean + scale * z))[order]
                    * math.exp(-z * z / 2)
                    / math.sqrt(2 * math.pi)
                )

            true = integrate.quad(integrand, -13, 13, points=breaks, epsabs=1e-11, epsrel=1e-12)[0]
            assert abs(found[order][0] - true) < ERROR / 4


def test_a_predictor_of_800_does_not_overflow():
    for variance in (None, np.array([0.01]), np.array([4.0])):
        assert LogisticFamily().terms(Outcomes(np.zeros(1)), np.array([800.0]), variance)[0] == pytest.approx(
            -800
        )


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_fit_maximises_an_elbo_computed_another_way(family, covariance):
    X, y = sample(family, n=15)
    p = tempered_posterior(X, y, family, 0.7, intercept=False, standardize=False, covariance=covariance)
    size, (nodes, weights) = len(p.mean), np.polynomial.hermite_e.hermegauss(16)
    grid = np.stack(np.meshgrid(*[nodes] * size), -1).reshape(-1, size)
    masses = np.prod(np.meshgrid(*[weights / weights.sum()] * size), axis=0).ravel()

    def elbo(free):
        root = np.diag(np.exp(free[size : 2 * size]))
        root[0, 1] = free[-1] * (covariance == "full")
        theta = free[:size] + grid @ root.T
        eta = theta[:, :2] @ X.T
        rows = {
            "logistic": lambda: y * eta - np.logaddexp(0, eta),
            "poisson": lambda: y * eta - np.exp(eta) - special.gammaln(y + 1),
            "linear": lambda: (
                -np.square((y - eta) / np.exp(theta[:, 2:])) / 2 - theta[:, 2:] - math.log(2 * math.pi) / 2
            ),
        }[family]()
        prior = Gaussian.independent(np.zeros(size), np.array([1, 1, 2.5])[:size])
        return 0.7 * masses @ rows.sum(axis=1) - Gaussian(free[:size], root).kl(prior)

    best = optimize.minimize(lambda free: -elbo(free), np.r_[np.zeros(size), np.full(size, -1.5), 0])
    assert p.converged
    assert p.elbo == pytest.approx(-best.fun, abs=1e-5)
    assert p.mean == pytest.approx(best.x[:size], abs=1e-3)


def test_known_noise_is_exact():
    X, y = sample("linear")
    p = tempered_posterior(X, y, "linear", 0.5, noise=2, prior_scale=3, intercept=False, standardize=False)
    covariance = np.linalg.inv(X.T @ X / 8 + np.eye(2) / 9)
    assert p.covariance == pytest.approx(covariance)
    assert p.mean == pytest.approx(covariance @ X.T @ y / 8)
    check = p.check_fit()
    assert (check.pareto_k, check.reliable) == (-math.inf, True)
    assert check.log_evidence == pytest.approx(p.elbo)
    assert str(p).startswith("Exact")


def test_importance_check_recovers_the_exact_posterior_of_separable_data():
    p = tempered_posterior(
        [-3, -1, 0, 0, 1, 3], [0, 0, 0, 1, 1, 1], temperature=1, intercept=False, standardize=False
    )
    check = p.check_fit(40_000)
    assert p.mean[0] == pytest.approx(1.1150, abs=0.01)
    assert (check.mean[0], check.sd[0]) == pytest.approx((1.1150, 0.6591), abs=0.01)
    assert check.log_evidence > p.elbo


def test_importance_check_flags_mean_field_on_correlated_columns():
    X, y = sample("logistic", n=400, k=1)
    X = X + 0.05 * np.random.default_rng(1).standard_normal((400, 8))
    assert tempered_posterior(X, y).check_fit().reliable
    assert not tempered_posterior(X, y, covariance="diagonal").check_fit().reliable


@pytest.mark.parametrize("family", FAMILIES)
def test_units_of_columns_do_not_matter(family):
    X, y = sample(family)
    scales, shifts = np.array([1e-9, 1e12]), np.array([0, 2e15])
    plain, scaled = tempered_posterior(X, y, family), tempered_posterior(X * scales + shifts, y, family)
    assert scaled.predict(X * scales + shifts) == pytest.approx(plain.predict(X), rel=1e-6)
    assert scaled.mean[1:3] * scales == pytest.approx(plain.mean[1:3], rel=1e-6)
    eta, variance = plain.predictor(X[:1])
    row = np.r_[1, X[0], 0][: len(plain.mean)]
    assert (eta[0], variance[0]) == pytest.approx((row @ plain.mean, row @ plain.covariance @ row))


def test_predictions_are_posterior_means():
    X, y = sample("poisson", n=20)
    p = tempered_posterior(X, y, "poisson")
    rates = np.exp(p.draws(100_000) @ np.column_stack([np.ones(3), X[:3]]).T)
    assert p.predict(X[:3]) == pytest.approx(rates.mean(axis=0), rel=0.01)
    assert p.predict_interval(X[:3], 0.8) == pytest.approx(np.quantile(rates, [0.1, 0.9], axis=0).T, rel=0.02)


def awkward(name, rng):
    x = rng.standard_normal(40)
    return {
        "collinear": np.column_stack([x, 2 * x, x + 1]),
        "constant": np.column_stack([x, np.full(40, 0.1), np.zeros(40)]),
        "badly scaled": np.column_stack([1e-8 * x, 1e8 * rng.random(40)]),
        "near 2,000": 2000 + x[:, None],
        "wide": np.column_stack([x, rng.standard_normal((40, 90))]),
        "outlier": np.r_[1e6, x[1:]][:, None],
    }[name]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", ["collinear", "constant", "badly scaled", "near 2,000", "wide", "outlier"])
@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_columns_give_a_finite_fit_and_certificates(family, name, standardize):
    rng = np.random.default_rng(0)
    X = awkward(name, rng)
    separable = X[:, 0] > np.median(X[:, 0])
    y = separable if family == "logistic" else outcomes(family, 2.0 * separable, rng)
    p = tempered_posterior(X, y, family, standardize=standardize)
    assert np.isfinite(
        [*p.mean, *p.covariance.ravel(), p.elbo, *p.predict(X), p.risk_certificate().bound]
    ).all()
    divergence = p.divergence_certificate()
    assert divergence.reason or 0 < divergence.bound < math.inf
    json.dumps(p.to_dict(), allow_nan=False)


@pytest.mark.parametrize("y", [np.zeros(30), np.full(30, 7.0), 3 * np.arange(30.0) + 1])
def test_an_exact_linear_fit_is_finite_and_has_no_divergence_certificate(y):
    p = tempered_posterior(np.arange(30.0), y, "linear", independent=True)
    assert p.predict(np.arange(30.0)) == pytest.approx(y, abs=1e-6)
    assert "no finite upper bound" in p.divergence_certificate().reason


def test_frames_with_categories_dates_and_gaps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "city": rng.choice(np.array(["Oslo", "Lima", None]), 3000, p=[0.5, 0.3, 0.2]),
            "size": np.where(rng.random(3000) < 0.2, np.nan, rng.standard_normal(3000)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 3000), "D"),
        }
    )
    days = (frame["day"] - frame["day"].min()).dt.days
    eta = (frame["city"] == "Lima") - 2 * frame["city"].isna() + frame["size"].fillna(3) + 0.01 * days
    p = tempered_posterior(frame, eta + 0.1 * rng.standard_normal(3000), "linear")
    expected = {"city = Lima": 1, "city (missing)": -2, "size": 1, "size (missing)": 3, "day (per day)": 0.01}
    assert p.summary()["mean"].iloc[1:-1].to_dict() == pytest.approx(expected, rel=0.03)
    assert "city = Oslo" in str(p)
    assert p.predict(frame[["day", "size", "city"]]) == pytest.approx(p.predict(pl.from_pandas(frame)))
    with pytest.raises(InputError, match="'size'"):
        p.predict(frame.assign(size=1000 * frame["size"]))
    assert p.predict(frame.assign(city="new"), allow_changes=True) == pytest.approx(
        p.predict(frame.assign(city="Oslo"), allow_changes=True)
    )
    assert p.predict(frame.iloc[:0]).shape == (0,)


def test_input_types_agree_and_are_copied():
    X, y = sample("logistic", k=1)
    labels = np.where(y, "yes", "no")
    p = tempered_posterior(X, y)
    for other in (X[:, 0].tolist(), pd.Series(X[:, 0]), X.astype(np.float32)):
        assert tempered_posterior(other, labels[:, None]).mean == pytest.approx(p.mean, rel=1e-5)
    assert tempered_posterior(X, labels).classes == ("no", "yes")
    before = p.risk_certificate()
    X[:], y[:] = 0, 0
    assert p.risk_certificate() == before


def test_memory_stays_near_one_copy_of_the_data(monkeypatch):
    monkeypatch.setattr("infobound.bayes.regression.rows._CACHED_CELLS", 0)
    X, y = sample("logistic", n=60_000, k=40)
    tracemalloc.start()
    tempered_posterior(X, y, independent=True).risk_certificate()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 1, 2, 0]}, "two classes"),
        ({"y": [0, 1, None, 0]}, "missing"),
        ({"y": [0, 1, 0]}, "4 rows"),
        ({"y": [0, 1.5, 0, 2], "family": "poisson"}, "whole counts"),
        ({"y": list("abcd"), "family": "linear"}, "numbers only"),
        ({"X": [0, 1, np.inf, 2]}, "infinite"),
        ({"X": [0, 1, 1e13, 2], "standardize": False}, "rescale"),
        ({"X": np.zeros((4, 2001))}, "limits"),
        ({"X": [f"id{i}" for i in range(100)], "y": [0, 1] * 50}, "like an id"),
        ({"X": pd.Series([1, 2, 3, 4]), "y": pd.Series([0, 1, 0, 1], index=[3, 2, 1, 0])}, "indexes"),
        ({"temperature": 0}, "temperature"),
        ({"family": "probit"}, "family"),
        ({"noise": 1}, "linear family"),
        ({"prior_scale": -1}, "prior_scale"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        tempered_posterior(**{"X": [0, 1, 2, 3], "y": [0, 1, 0, 1]} | change)


@pytest.mark.parametrize("store", [np.array, pd.Categorical])
def test_the_larger_number_is_the_predicted_class_however_it_is_stored(store):
    p = tempered_posterior([3.0, -3, 2, -2], store([10, 2, 10, 2]))
    assert p.classes == (2, 10)
    assert p.predict([3.0])[0] > 0.5


def test_the_plot_shows_the_effect_of_one_standard_deviation():
    X = np.random.default_rng(0).standard_normal((500, 2)) * [100, 1]
    axes = tempered_posterior(X, X @ [0.03, -1], "linear", noise=0.1).plot().axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["x1", "x0"]
    assert axes.containers[0].lines[0].get_xdata() == pytest.approx([-1, 3], rel=0.1)
