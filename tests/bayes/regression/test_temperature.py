import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

from infobound import tempered_posterior
from infobound.bayes.regression.temperature import variance_ratios

RANDHIE = sm.datasets.randhie.load_pandas()


@pytest.mark.parametrize("grouped", [False, True])
def test_the_ratios_are_those_of_statsmodels_sandwich(grouped, monkeypatch):
    monkeypatch.setattr("infobound.bayes.regression.rows._BLOCK_CELLS", 0)
    X, y = RANDHIE.exog[:5000], RANDHIE.endog[:5000]
    groups = np.arange(5000) // 7 if grouped else None
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson())
    robust = (
        peer.fit(cov_type="cluster", cov_kwds={"groups": groups}) if grouped else peer.fit(cov_type="HC0")
    )
    p = tempered_posterior(X, y, "poisson", 0.5)
    ratios, _ = variance_ratios(
        p.model.outcome, p.sample.rows(p.design), p.fit.law, p.model.unscaling(p.design), groups
    )
    assert ratios[:-1] == pytest.approx(np.square(robust.bse / peer.fit().bse).to_numpy(), rel=0.02)


def wrong_model(name, rng):
    """The arguments of a fit, and the coefficients that it estimates."""
    X = rng.standard_normal((600, 1))
    if name == "groups":
        X = X[:60].repeat(10, axis=0)
    eta = 0.5 + 0.5 * X[:, 0]
    if name == "heteroscedastic":
        return {"X": X, "y": rng.normal(eta, 0.1 + X[:, 0] ** 2), "family": "linear"}
    if name == "groups":
        y = rng.normal(eta + rng.standard_normal(60).repeat(10))
        return {"X": X, "y": y, "family": "linear", "groups": np.arange(600) // 10}
    if name == "counts":
        return {"X": X, "y": rng.poisson(np.exp(eta) * rng.gamma(0.25, 4, 600)), "family": "poisson"}
    if name == "weights":
        return {"X": X, "y": rng.logistic(eta) > 0, "weights": np.where(rng.random(600) < 0.1, 30, 1)}
    return {
        "X": X,
        "y": rng.binomial(50, rng.beta(5 * special.expit(eta), 5 * special.expit(-eta))),
        "trials": 50,
    }


@pytest.mark.parametrize("name", ["heteroscedastic", "groups", "counts", "weights", "binomial"])
def test_intervals_cover_where_those_at_one_half_do_not(name):
    rng, scores = np.random.default_rng(0), []
    for _ in range(100):
        arguments = wrong_model(name, rng)
        fits = (tempered_posterior(**arguments, temperature=value) for value in ("auto", 0.5))
        scores.append([(p.mean[1] - 0.5) / p.sd[1] for p in fits])
    automatic, fixed = np.mean(np.abs(scores) < 1.96, axis=0)
    assert fixed < 0.9 <= automatic
    assert np.std(scores, axis=0)[0] > 0.7  # and they are not needlessly wide


@pytest.mark.parametrize("family", ["linear", "poisson", "logistic"])
def test_a_right_model_stays_at_one_half_even_with_rare_levels(family):
    rng, kept = np.random.default_rng(0), 0
    for _ in range(40):
        X = pd.DataFrame({"x": rng.standard_normal(200), "level": rng.integers(20, size=200).astype(str)})
        y = {
            "linear": rng.normal(X["x"]),
            "poisson": rng.poisson(np.exp(X["x"])),
            "logistic": rng.logistic(X["x"]) > 0,
        }
        kept += tempered_posterior(X, y[family], family).temperature == 0.5
    assert kept >= 38


def test_the_value_and_its_reason_are_printed_and_a_number_fixes_it():
    arguments = RANDHIE.exog[:3000], RANDHIE.endog[:3000], "poisson"
    p, diagonal = tempered_posterior(*arguments), tempered_posterior(*arguments, covariance="diagonal")
    assert p.temperature == p.to_dict()["temperature"] < 0.2
    assert diagonal.temperature == pytest.approx(p.temperature, rel=0.1)
    assert f"lowered to {p.temperature:g}, because the model is too sure" in str(p)
    fixed = tempered_posterior(*arguments, p.temperature)
    assert np.array_equal(fixed.covariance, p.covariance)
    assert "lowered" not in str(fixed)


def test_no_certificate_builds_its_prior_at_a_temperature_that_saw_the_rows(monkeypatch):
    p = tempered_posterior(RANDHIE.exog[:600], RANDHIE.endog[:600], "poisson")
    assert p.temperature < 0.5
    used, sketch = [], type(p.model).sketch
    monkeypatch.setattr(type(p.model), "sketch", lambda *given: used.append(given[2]) or sketch(*given))
    p.risk_certificate()
    assert used == [pytest.approx(0.75)]  # what suits a third of the rows when the posterior is at ½
    assert p.divergence_problem().temperature == 0.5
