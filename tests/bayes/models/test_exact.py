import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from infobound import InputError, bayes


def test_gaussian_mean():
    p = bayes.gaussian_mean_posterior(1.5 + np.tile([-1, 1], 4), 0.5)
    assert (p.mean[0], p.covariance[0, 0]) == pytest.approx((1.2, 0.2))
    assert p.summary().loc["mean", "upper"] == pytest.approx(1.2 + 1.959964 * 0.2**0.5)


@pytest.mark.parametrize(
    ("fit", "law", "prior"),
    [
        (lambda y: bayes.bernoulli_posterior(y, 0.3, prior=(2, 5)), stats.bernoulli.logpmf, stats.beta(2, 5)),
        (
            lambda y: bayes.poisson_posterior(y, 0.3, prior_shape=2, prior_rate=4),
            stats.poisson.logpmf,
            stats.gamma(2, scale=0.25),
        ),
        (
            lambda y: bayes.gaussian_mean_posterior(y, 0.3, noise=2, prior_mean=1, prior_scale=3),
            lambda y, mean: stats.norm.logpdf(y, mean, 2),
            stats.norm(1, 3),
        ),
    ],
)
def test_moments_and_evidence_match_quadrature(fit, law, prior):
    y = np.array([1, 0, 1, 1, 0, 1, 1])
    p, grid = fit(y), np.linspace(*prior.interval(1 - 1e-12), 20_001)
    density = np.exp(0.3 * law(y[:, None], grid).sum(axis=0)) * prior.pdf(grid)
    evidence, first, second = (integrate.simpson(density * grid**power, x=grid) for power in range(3))
    mean = first / evidence
    assert (p.elbo, p.mean[0], p.sd[0] ** 2) == pytest.approx(
        (math.log(evidence), mean, second / evidence - mean**2)
    )
    draws = p.draws(40_000)
    assert p.summary(0.5).iloc[0, 2:].tolist() == pytest.approx(
        np.quantile(draws, [0.25, 0.75]), abs=0.03 * p.sd[0]
    )
    assert p.predict() == pytest.approx(draws.mean(), abs=0.02 * p.sd[0])


def test_categories():
    p = bayes.categorical_posterior(list("bbab"), 0.5, categories=list("abc"))
    assert p.summary()["mean"].to_dict() == pytest.approx({"a": 0.3, "b": 0.5, "c": 0.2})
    with pytest.raises(InputError, match="categories="):
        bayes.categorical_posterior(list("bbab")).divergence_certificate()
    with pytest.raises(InputError, match="'b'"):
        bayes.categorical_posterior(list("bbab"), categories=list("ac"))


SHARES = np.array([0.7, 0.2, 0.1])
CASES = {
    "gaussian": (
        lambda n, rng: rng.normal([1, -1], 1, (n, 2)),
        bayes.gaussian_mean_posterior,
        lambda theta: np.square(theta - [1, -1]).sum(axis=1) / 4,
        lambda theta, y, cap: np.minimum(np.abs(theta - y), cap),
    ),
    "poisson": (
        lambda n, rng: rng.poisson(4, n),
        bayes.poisson_posterior,
        lambda theta: np.square(np.sqrt(theta) - 2),
        lambda theta, y, cap: np.minimum(np.abs(theta[:, 0] - y), cap),
    ),
    "bernoulli": (
        lambda n, rng: np.sort(rng.random(n) < 0.3),
        bayes.bernoulli_posterior,
        lambda theta: -2 * np.log(np.sqrt(0.3 * theta) + np.sqrt(0.7 * (1 - theta))),
        lambda theta, y, cap: np.square(theta[:, 0] - y),
    ),
    "categorical": (
        lambda n, rng: rng.choice(3, n, p=SHARES),
        lambda y: bayes.categorical_posterior(y, categories=range(3)),
        lambda theta: -2 * np.log(np.sqrt(theta * SHARES).sum(axis=1)),
        lambda theta, y, cap: np.square(theta - np.eye(3)[y]).sum(axis=1) / 2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_certificates_cover_and_are_tight(name):
    (draw, fit, divergence, loss), rng = CASES[name], np.random.default_rng(0)
    for n in (20, 200, 5000, 5000):
        p = fit(draw(n, rng))
        theta, risk, bound = p.draws(20_000), p.risk_certificate(), p.divergence_certificate().bound
        true_risk = loss(theta, draw(20_000, rng), risk.scale).mean()
        assert divergence(theta).mean() < bound < 20 / n
        assert true_risk < risk.bound
    assert risk.bound < true_risk + 0.06 * risk.scale
    assert risk.empirical == pytest.approx(risk.baseline, rel=0.1)


def test_wrong_conjugate_models_are_refuted():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((1000, 1))
    for p in (
        bayes.poisson_posterior(rng.negative_binomial(2, 0.4, 1000)),
        bayes.gaussian_mean_posterior(rng.normal(0, 1.5, 1000)),
        bayes.gaussian_mean_posterior(0.8 * shared + rng.normal(0, 0.6, (1000, 2))),
    ):
        assert "refute" in p.divergence_certificate().reason


@pytest.mark.parametrize(
    "call",
    [
        lambda: bayes.bernoulli_posterior([0, 2]),
        lambda: bayes.bernoulli_posterior([0, 1], prior=(0, 1)),
        lambda: bayes.poisson_posterior([-1, 2]),
        lambda: bayes.poisson_posterior([]),
        lambda: bayes.gaussian_mean_posterior([1, np.nan]),
        lambda: bayes.gaussian_mean_posterior([1, 2], prior_mean=[0, 0]),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()


def test_draws_of_two_posteriors_are_unrelated():
    first, second = (bayes.gaussian_mean_posterior([value] * 8).draws(4000)[:, 0] for value in (1.0, 1.1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06


def test_a_prior_with_names_is_matched_by_name():
    def fit(prior, categories=("a", "b", "c")):
        return bayes.categorical_posterior(list("bbab"), categories=categories, prior=prior).mean.tolist()

    named = {"c": 30, "a": 10, "b": 20}
    assert fit(named) == fit(pd.Series(named)) == fit([10, 20, 30]) == fit([10, 20, 30], set("cab"))
    with pytest.raises(InputError, match="must name each"):
        fit(pd.Series({"c": 30, "a": 10, "d": 20}))
    with pytest.raises(InputError, match="must list"):
        fit(1, categories=3)
    frame = pd.DataFrame({"u": [5.0] * 4, "v": [-5.0] * 4})
    assert bayes.gaussian_mean_posterior(frame, prior_mean=frame.mean()[::-1]).mean == pytest.approx([5, -5])


def test_numbered_categories_come_in_order_of_size():
    assert bayes.categorical_posterior([10, 2, 1, 2]).names == ["1", "2", "10"]


def test_dates_have_no_gaussian_mean():
    with pytest.raises(InputError, match="not dates"):
        bayes.gaussian_mean_posterior(pd.date_range("2020", periods=5))


def test_the_risk_certificate_names_the_loss_that_it_bounds():
    rng = np.random.default_rng(0)
    two, three = (
        bayes.categorical_posterior(rng.integers(size, size=2000), categories=range(size)).risk_certificate()
        for size in (2, 3)
    )
    assert "the Brier score on new rows" in two.statement
    assert three.bound < 2 / 3  # the least Brier score that three even chances allow
    assert "half the Brier score on new rows" in three.statement
    vectors = bayes.gaussian_mean_posterior(rng.standard_normal((50, 3))).risk_certificate()
    assert "the mean over its columns" in vectors.statement
