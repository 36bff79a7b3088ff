import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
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


def test_the_cap_does_not_move_with_the_seed_and_its_choice_is_paid_for():
    data = sm.datasets.cpunish.load_pandas()
    fits = [tempered_posterior(data.exog, data.endog, "poisson", rng=seed) for seed in range(10)]
    assert {p.risk_certificate().scale for p in fits} == {25}
    assert all(p.risk_certificate().kl > p.risk_certificate(scale=25).kl + 0.69 for p in fits)
    # The shares of δ, over every cap that the measured rows can bring about, sum to at most 1.
    seen = [-1.0, 0.0, 1.0]
    outcomes = (np.r_[seen, np.repeat([-size, size], 500)] for size in 10 ** (np.arange(-200, 200) / 5))
    costs = dict(losses.choose_cap(y, np.arange(3), None) for y in outcomes)
    assert 0.98 < np.exp(-np.array(list(costs.values()))).sum() <= 1


def test_the_baseline_comes_from_every_row_and_a_weak_bound_says_so():
    data = sm.datasets.spector.load_pandas()
    c = tempered_posterior(data.exog, data.endog).risk_certificate()
    assert (c.baseline, c.beats_guessing) == (11 / 32, False)
    assert "0.3438 on these data, so this certificate does not show that the model beats guessing" in str(c)


def test_the_multinomial_bound_covers_a_wrong_model_and_is_tight():
    rng = np.random.default_rng(0)

    def draw(n):
        X = rng.standard_normal((n, 2))
        return X, rng.gumbel([np.sin(3 * X[:, 0]), 3 * X[:, 0], 3 * X[:, 1], -4 - X[:, 0]]).argmax(axis=0)

    fresh, fresh_y = draw(40_000)
    for n in (30, 300, 6000):
        p = tempered_posterior(*draw(n), "multinomial", independent=True)
        eta, covariance = p.predictor(fresh)
        drawn = eta + (np.linalg.cholesky(covariance) @ rng.standard_normal((*eta.shape, 1)))[..., 0]
        risk = np.mean(np.take(p.classes, np.pad(drawn, ((0, 0), (1, 0))).argmax(axis=1)) != fresh_y)
        c = p.risk_certificate()
        assert risk < c.bound
    assert c.empirical == pytest.approx(risk, abs=0.02)
    assert c.bound < risk + 0.07
    assert c.beats_guessing


def test_choices_that_measured_rows_can_sway_are_paid_for(monkeypatch):
    monkeypatch.setattr(certify, "prior_split", lambda *_: (np.arange(20), np.arange(20, 60), 0.75))
    monkeypatch.setattr(certify, "mixture_kl", lambda _: 0.0)
    x, y = np.arange(60.0), np.arange(60) % 3
    late = np.arange(60) == 59
    assert tempered_posterior(x, y > 0).risk_certificate().kl == 0
    assert tempered_posterior(np.c_[x, late, 0 * x], y > 0).risk_certificate().kl == pytest.approx(
        2 * np.log(2)
    )
    c = tempered_posterior(x, np.where(late, 9, y), "multinomial").risk_certificate()
    assert c.kl == pytest.approx(np.log(2 * 3 * 4))  # one class is absent, from one of four places
    assert "the outcome holds" in c.caveat


@pytest.mark.parametrize("loss", ["zero-one", "brier"])
def test_the_binomial_bound_is_on_a_trial_of_a_new_row(loss):
    rng = np.random.default_rng(0)
    x, trials = rng.standard_normal(44_000), rng.integers(1, 20, 44_000)
    offset, chance = x**2 - 1, special.expit(2 * x + x**2 - 1 + rng.standard_normal(44_000))
    p = tempered_posterior(
        x[:4000], rng.binomial(trials, chance)[:4000], trials=trials[:4000], offset=offset[:4000]
    )
    eta, variance = p.predictor(x, offset=offset)
    drawn = special.expit(rng.normal(eta, np.sqrt(variance)))
    risk = np.square(
        (drawn > 0.5 if loss == "zero-one" else drawn) - 1.0 * (rng.random(44_000) < chance)
    ).mean()
    c = p.risk_certificate(loss=loss)
    assert c.empirical == pytest.approx(risk, abs=0.015)
    assert risk < c.bound < risk + 0.06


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
    assert tempered_posterior(X, y, independent=True).risk_certificate().bound < 0.1  # false for new groups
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
