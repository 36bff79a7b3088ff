import numpy as np
import pandas as pd
import pytest
from scipy import special

from infobound import InputError, tempered_posterior
from infobound.bayes.certificates import losses
from infobound.bayes.regression import certify
from infobound.measures.units import rounded_up


def table(n, rng):
    return pd.DataFrame(
        {
            "level": rng.choice(np.array([*"abcd", None]), n, p=[0.3, 0.3, 0.2, 0.1, 0.1]),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.normal(50, 3, n)),
            "x": rng.standard_normal(n),
        }
    )


def outcomes(family, frame, rng):
    """Not from the model: the mean is curved, and the noise is wrong."""
    eta = (frame["x"] + (frame["level"] == "a") + np.sin(3 * frame["x"])).to_numpy()
    if family == "logistic":
        return (rng.random(len(eta)) < special.expit(2 * eta)).astype(float)
    return (
        rng.poisson(np.exp(eta / 2) * rng.gamma(2, 5, len(eta)))
        if family == "poisson"
        else eta + rng.standard_t(2, len(eta))
    )


@pytest.mark.parametrize(
    ("family", "loss"),
    [("logistic", "zero-one"), ("logistic", "brier"), ("poisson", "absolute"), ("linear", "absolute")],
)
def test_the_bound_covers_a_wrong_model_and_is_tight(family, loss):
    rng = np.random.default_rng(0)
    fresh = table(40_000, rng)
    fresh_y = outcomes(family, fresh, rng)
    for n in (30, 300, 300, 6000):
        frame = table(n, rng)
        p = tempered_posterior(frame, outcomes(family, frame, rng), family)
        c = p.risk_certificate(loss=loss)
        eta, variance = p.predictor(fresh)
        drawn = rng.normal(eta, np.sqrt(variance))
        guess = {"zero-one": drawn > 0, "brier": special.expit(drawn)}.get(
            loss, np.exp(drawn) if family == "poisson" else drawn
        )
        risk = np.mean(np.minimum(np.abs(guess - fresh_y), c.scale) ** (2 if loss == "brier" else 1))
        assert risk < c.bound <= c.scale
    assert c.bound < risk + 0.05 * c.scale
    assert c.empirical == pytest.approx(risk, abs=0.015 * c.scale)
    assert c.empirical < c.baseline


def test_memorised_coin_flips_certify_nothing():
    rng = np.random.default_rng(0)
    for _ in range(5):
        p = tempered_posterior(
            rng.standard_normal((60, 80)), rng.random(60) < 0.5, temperature=1, prior_scale=3
        )
        c = p.risk_certificate()
        assert c.empirical < 0.1
        assert c.bound > 0.5


@pytest.mark.parametrize("intercept", [True, False])
def test_the_prior_sees_nothing_of_the_measured_rows(intercept):
    rng = np.random.default_rng(0)
    frame, y, first = table(90, rng), rng.standard_normal(90), np.arange(30)
    other, other_y = frame.copy(), np.r_[y[:30], 1e3 * y[30:]]
    other.loc[30:, "level"], other.loc[30:, "gappy"], other.loc[30:, "x"] = (
        ["d"] * 50 + ["A"] * 10,
        1e4,
        np.nan,
    )
    found = []
    for X, outcome in ((frame, y), (other, other_y)):
        p = tempered_posterior(X, outcome, "linear", intercept=intercept)
        own, prior = certify.risk_prior(p.model, p.design, p.sample, first, 0.75)
        found.append(
            (own.names, own.centre.tolist(), own.scale.tolist(), prior.mean.tolist(), prior.root.tolist())
        )

        # On the rows that the prior's design knows, the translated posterior is the posterior.
        known = ~np.any([flags for _, flags in own.unfamiliar(p.sample.values, np.arange(90))], axis=0)
        law = p.fit.law.mapped(np.pad(own.translation(p.design), ((0, 0), (0, 1))))
        translated = np.array(law.along(own.expand(p.sample.values)))
        assert translated[:, known] == pytest.approx(np.array(p.predictor(X))[:, known], rel=1e-7)
    assert found[0] == found[1]
    assert known.tolist() == [True] * 30 + [False] * 60


def test_the_cap_comes_from_the_prior_rows(monkeypatch):
    monkeypatch.setattr(certify, "prior_split", lambda *_: (np.arange(20), np.arange(20, 60), 0.75))
    x, y = np.random.default_rng(0).standard_normal((2, 60))
    first, second = (tempered_posterior(x, np.r_[y[:20], f * y[20:]], "linear") for f in (1, 100))
    assert first.risk_certificate().scale == second.risk_certificate().scale
    assert first.risk_certificate(scale=7).scale == 7


def test_unseen_levels_count_as_errors_and_are_named():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(300)
    codes = np.where(np.arange(300) < 90, np.arange(300), -1).astype(str)
    c = tempered_posterior({"x": x, "code": codes}, x > 0).risk_certificate()
    assert c.empirical > 0.25
    assert "column 'code'" in str(c)


def test_groups_are_the_units():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.standard_normal((30, 25)), 100, axis=0), np.repeat(rng.random(30) < 0.5, 100)
    assert tempered_posterior(X, y).risk_certificate().bound < 0.1  # false for new groups
    c = tempered_posterior(X, y, groups=np.repeat(np.arange(30), 100)).risk_certificate()
    assert (c.measured, c.bound > 0.5) == (20, True)
    assert "new group" in str(c)


def test_a_file_sorted_by_label_is_split_at_random():
    rng = np.random.default_rng(0)
    y = np.arange(3000) >= 2000
    c = tempered_posterior(rng.normal(3.0 * y), y).risk_certificate()
    assert c.baseline == pytest.approx(1 / 3, abs=0.02)
    assert c.bound < 0.1
    assert f"commonest label has error {c.baseline:.4g}" in str(c)


@pytest.mark.parametrize("y", [0.0, 1.0, 9.0])
def test_capped_errors_match_simulation(y):
    rng = np.random.default_rng(0)
    normal, mean, variance = rng.normal(0.5, 1.2, 400_000), np.array([0.5]), np.array([1.44])
    for draws, shortfall in (
        (normal, losses.normal_shortfall(mean, variance)),
        (np.exp(normal), losses.lognormal_shortfall(mean, variance)),
        (rng.gamma(3, 2, 400_000), losses.gamma_shortfall(3, 0.5)),
    ):
        simulated = np.minimum(np.abs(y - draws), 2).mean()
        assert losses.capped_error(np.array([y]), shortfall, 2)[0] == pytest.approx(simulated, abs=0.005)


def test_printed_bounds_round_up():
    assert [rounded_up(v) for v in (0.12341, 0.5, 184.71, 1.0)] == ["0.1235", "0.5", "184.8", "1"]


@pytest.mark.parametrize("settings", [{"loss": "absolute"}, {"scale": 2}, {"delta": 1}])
def test_bad_settings(settings):
    with pytest.raises(InputError):
        tempered_posterior([0, 1, 2, 3], [0, 1, 0, 1]).risk_certificate(**settings)


@pytest.mark.parametrize(("delta", "shown"), [(0.05, "95%"), (0.07, "93%"), (1e-13, "99.99999999%")])
def test_the_printed_probability_is_never_rounded_up(delta, shown):
    p = tempered_posterior([3.0, -3, 2, -2], [1, 0, 1, 0])
    assert f"at least {shown}," in str(p.risk_certificate(delta))
