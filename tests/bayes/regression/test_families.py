import json
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from infobound import InputError, load, tempered_posterior
from infobound.bayes.gaussian import Gaussian

WEAK = {"temperature": 1, "prior_scale": 100}


def dataset(name):
    data = getattr(sm.datasets, name).load_pandas()
    return data.exog[:5000], data.endog[:5000]


def assert_matches(p, estimates, errors, shift=0.15):
    """A posterior mean differs from a maximum by a part of a standard error that vanishes as rows grow."""
    estimates, errors = np.asarray(estimates), np.asarray(errors)
    assert p.converged
    assert np.abs((p.mean[: len(errors)] - estimates) / errors).max() < shift
    assert p.sd[: len(errors)] == pytest.approx(errors, rel=0.02)


def test_binomial_trials_match_statsmodels():
    X, y = dataset("star98")
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()
    p = tempered_posterior(X, y["NABOVE"], trials=y.sum(axis=1), **WEAK)
    assert_matches(p, peer.params, peer.bse)
    assert p.predict(X) == pytest.approx(peer.predict(), abs=0.002)
    assert 0 <= p.divergence_problem().supremum(np.arange(len(X))) - peer.llf < 1e-3


def test_negative_binomial_matches_statsmodels():
    X, y = dataset("randhie")
    offset = X.pop("lpi") / 20
    peer = sm.NegativeBinomial(y, sm.add_constant(X), offset=offset).fit(method="newton", disp=False)
    *coefficients, dispersion = peer.params
    p = tempered_posterior(X, y, "negative-binomial", offset=offset, independent=True, **WEAK)
    assert_matches(p, [*coefficients, math.log(dispersion)], peer.bse / np.r_[np.ones(9), dispersion])
    assert "not concave" in p.divergence_certificate().reason


def test_multinomial_matches_statsmodels():
    X, y = dataset("anes96")
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False)
    p = tempered_posterior(X, y, "multinomial", **WEAK)
    assert_matches(p, peer.params.T.to_numpy().ravel(), peer.bse.T.to_numpy().ravel(), shift=0.3)
    assert p.names[6:8] == ["2: (intercept)", "2: logpopul"]
    assert p.predict(X) == pytest.approx(peer.predict(), abs=0.01)
    assert 0 <= p.divergence_problem().supremum(np.arange(len(X))) - peer.llf < 1e-3


@pytest.mark.parametrize("family", ["logistic", "poisson", "linear"])
def test_offsets_and_weights_match_statsmodels(family):
    X, y = dataset("randhie")
    offset, weights = X.pop("lpi") / 20, 1 + X.pop("fmde")
    y = (y > 0).astype(float) if family == "logistic" else y
    law = {"logistic": sm.families.Binomial, "poisson": sm.families.Poisson, "linear": sm.families.Gaussian}
    peer = sm.GLM(y, sm.add_constant(X), law[family](), offset, var_weights=weights / weights.mean()).fit()
    p = tempered_posterior(X, y, family, offset=offset, weights=1e6 * weights, independent=True, **WEAK)
    assert_matches(p, peer.params, peer.bse)
    assert p.predict(X, offset=offset) == pytest.approx(np.asarray(peer.fittedvalues), rel=0.02)
    assert "a weighted likelihood" in p.divergence_certificate().statement
    assert "unweighted" in p.risk_certificate().statement


def sample(family, n, rng):
    X = rng.standard_normal((n, 2))
    eta = 0.5 + X[:, 0]
    y = {
        "logistic": rng.logistic(eta) > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "linear": rng.normal(eta),
        "negative-binomial": rng.poisson(rng.exponential(np.exp(eta))),
        "multinomial": rng.gumbel([0 * eta, eta, -X[:, 1]]).argmax(axis=0),
    }
    return X, y[family]


FAMILIES = ["logistic", "poisson", "linear", "negative-binomial", "multinomial"]


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_act_as_repeated_rows(family):
    X, y = sample(family, 90, np.random.default_rng(0))
    copies = np.arange(90) % 3
    weighted = tempered_posterior(X, y, family, 0.75, weights=copies, standardize=False)
    repeated = tempered_posterior(X.repeat(copies, axis=0), y.repeat(copies), family, 0.5, standardize=False)
    assert weighted.mean == pytest.approx(repeated.mean, abs=0.01)
    assert weighted.elbo == pytest.approx(repeated.elbo, abs=0.01)


def test_trials_act_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, results = rng.standard_normal(40), rng.random((40, 5)) < 0.3
    rolled = tempered_posterior(x, results.sum(axis=1), trials=5, temperature=0.5)
    unrolled = tempered_posterior(x.repeat(5), results.ravel(), temperature=0.5)
    assert rolled.mean == pytest.approx(unrolled.mean)
    assert rolled.covariance == pytest.approx(unrolled.covariance, rel=1e-5)


def true_log_likelihoods(family, theta, X, y):
    design = np.column_stack([np.ones(len(X)), X])
    eta = theta[:, : design.shape[1]] @ design.T
    if family == "multinomial":
        logits = np.array([0 * eta, eta, theta[:, design.shape[1] :] @ design.T])
        return np.take_along_axis(special.log_softmax(logits, axis=0), y[None, None], axis=0)[0]
    last = np.exp(theta[:, -1:])
    return {
        "logistic": lambda: stats.bernoulli.logpmf(y, special.expit(eta)),
        "poisson": lambda: stats.poisson.logpmf(y, np.exp(eta)),
        "linear": lambda: stats.norm.logpdf(y, eta, last),
        "negative-binomial": lambda: stats.nbinom.logpmf(y, 1 / last, 1 / (1 + last * np.exp(eta))),
    }[family]()


@pytest.mark.parametrize("family", FAMILIES)
def test_pointwise_log_likelihoods_match_scipy(family):
    X, y = sample(family, 50, np.random.default_rng(0))
    p = tempered_posterior(10 * X + 3, y, family)
    theta = p.draws(7)
    assert p.log_likelihood(theta) == pytest.approx(true_log_likelihoods(family, theta, 10 * X + 3, y))


@pytest.mark.parametrize("family", ["negative-binomial", "multinomial"])
def test_no_gaussian_has_a_larger_elbo(family):
    X, y = sample(family, 25, np.random.default_rng(0))
    p = tempered_posterior(X[:, :1], y, family, 0.7, standardize=False)
    size, (nodes, weights) = len(p.mean), np.polynomial.hermite_e.hermegauss(5)
    grid = np.stack(np.meshgrid(*[nodes] * size), -1).reshape(-1, size)
    masses = np.prod(np.meshgrid(*[weights / weights.sum()] * size), axis=0).ravel()
    upper = np.triu_indices(size)

    def elbo(free):
        root = np.zeros((size, size))
        root[upper] = free[size:]
        fitted = true_log_likelihoods(family, free[:size] + grid @ root.T, X[:, :1], y).sum(axis=1)
        return 0.7 * masses @ fitted - Gaussian(free[:size], root).kl(p.prior)

    start = np.r_[p.mean, p.fit.law.root[upper]]
    assert p.elbo == pytest.approx(elbo(start), abs=0.01)
    assert -optimize.minimize(lambda free: -elbo(free), start, tol=1e-3).fun < elbo(start) + 1e-3


def test_multinomial_predictions_are_posterior_means_whatever_the_batch():
    X, y = sample("multinomial", 40, np.random.default_rng(0))
    p = tempered_posterior(X, np.array(["c", "b", "a"])[y], "multinomial")
    eta = p.draws(200_000).reshape(-1, 2, 3) @ np.column_stack([np.ones(3), X[:3]]).T
    chances = special.softmax(np.pad(eta, ((0, 0), (1, 0), (0, 0))), axis=1).transpose(0, 2, 1)
    assert p.classes == ("a", "b", "c")
    assert p.predict(X[:3]) == pytest.approx(chances.mean(axis=0), abs=0.003)
    ends = np.moveaxis(np.quantile(chances, [0.05, 0.95], axis=0), 0, -1)
    assert p.predict_interval(X[:3], 0.9) == pytest.approx(ends, abs=0.01)
    assert p.predict(X)[2] == pytest.approx(p.predict(X[2:3])[0], abs=1e-14)
    assert p.predict(X[:0]).shape == (0, 3)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("family", ["negative-binomial", "multinomial"])
def test_awkward_data_give_a_finite_fit(family, standardize):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(30)
    separated = np.digitize(x, [-0.5, 0.5])
    for X in (np.column_stack([x, 2 * x, 0 * x]), 2000 + x, np.r_[1e6, x[1:]], rng.standard_normal((30, 35))):
        p = tempered_posterior(X, separated, family, standardize=standardize)
        assert np.isfinite([*p.mean, *p.sd, p.elbo, *p.predict(X).ravel(), p.risk_certificate().bound]).all()
        divergence = p.divergence_certificate()
        assert divergence.reason or 0 < divergence.bound < math.inf


def test_counts_with_no_extra_dispersion_get_the_poisson_fit():
    X, y = sample("poisson", 2000, np.random.default_rng(0))
    p, poisson = (tempered_posterior(X, y, family) for family in ("negative-binomial", "poisson"))
    assert p.converged
    assert p.mean[-1] < -3.5
    assert p.mean[:-1] == pytest.approx(poisson.mean, abs=0.005)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_fit_predicts_and_prints_the_same(family, tmp_path):
    X, y = sample(family, 60, np.random.default_rng(0))
    offset = {} if family == "multinomial" else {"offset": X[:, 1] / 3}
    trials = {"trials": 3} if family == "logistic" else {}
    p = tempered_posterior(X, y, family, weights=1 + X[:, 0] ** 2, **offset, **trials)
    p.save(tmp_path)
    loaded = load(tmp_path)
    assert np.array_equal(loaded.predict(X, **offset), p.predict(X, **offset))
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(p.to_dict())


@pytest.mark.parametrize("standardize", [True, False])
def test_a_constant_column_is_no_second_intercept(standardize):
    X, y = dataset("spector")
    plain, doubled = (
        tempered_posterior(table, y, standardize=standardize) for table in (X, sm.add_constant(X))
    )
    pd.testing.assert_frame_equal(doubled.summary(), plain.summary())
    assert "constant beside the intercept: 'const'" in str(doubled)
    assert tempered_posterior(sm.add_constant(X), y, intercept=False).names[0] == "const"
    gappy = tempered_posterior({"flag": np.where(X["PSI"], 1, np.nan)}, y)
    assert gappy.names == ["(intercept)", "flag (missing)"]
    assert tempered_posterior(np.ones(32), y).risk_certificate().bound < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trials": [1, 1, 1, 1]}, "more successes than trials, first in row 3"),
        ({"trials": [0, 2, 2, 2]}, "trials must hold whole counts from 1"),
        ({"trials": 2, "family": "poisson"}, "trials belongs to the logistic family"),
        ({"offset": 0, "family": "multinomial"}, "offset belongs to"),
        ({"offset": [1, 2, 3], "family": "poisson"}, "offset has 3"),
        ({"offset": [0, 0, -np.inf, 0], "family": "poisson"}, "offset has a missing or infinite"),
        ({"offset": [365, 365, 30, 365], "family": "poisson"}, "log of an exposure"),
        ({"weights": [1, -1, 1, 1], "family": "poisson"}, "negative"),
        ({"weights": [0, 0, 0, 0], "family": "poisson"}, "Every weight is 0"),
        ({"weights": [1, None, 1, 1], "family": "poisson"}, "weights"),
        ({"y": [1, 1, 1, 1], "family": "multinomial"}, "2 to 50 classes"),
        ({}, "multinomial family, or give the trials"),
        ({"temperature": "hot"}, "'auto'"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        tempered_posterior(**{"X": [0, 1, 2, 3], "y": [0, 1, 0, 2]} | change)


def test_predictions_need_an_offset_exactly_if_the_fit_had_one():
    X, y = sample("poisson", 30, np.random.default_rng(0))
    p = tempered_posterior(X, y, "poisson", offset=X[:, 1])
    assert p.predict(X, offset=math.log(3)) == pytest.approx(3 * p.predict(X, offset=0))
    for fit, offset, message in [
        (p, None, "with an"),
        (p, [0, 1], "has 2"),
        (tempered_posterior(X, y > 0), 0, "without"),
    ]:
        with pytest.raises(InputError, match=message):
            fit.predict(X, offset=offset)
