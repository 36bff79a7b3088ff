import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from infobound import InputError, bayes, tempered_posterior
from infobound.bayes.certificates import divergence, rivals
from infobound.bayes.certificates.base import prior_temperature
from infobound.bayes.models.conjugate import NormalMean
from infobound.bayes.regression import supremum
from infobound.bayes.regression.rows import Outcomes
from infobound.data.holdout import Holdout
from infobound.experiments.rates import logistic_divergence, logistic_trial

x = np.array([-1.5, -0.5, 0.5, 1.5, -2, -1, 1, 2])
HALVES = np.arange(8).reshape(2, 4)


def rows_of(p):
    return p.sample.rows(p.design)


def ceiling(p):
    return p.divergence_problem().supremum(np.arange(p.rows))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (
            "01110101",
            [0.288269, 0.535340, 0.576161, 0.012547, 0.442599, -3.168175, -4.335286, 0.999066, 1.706508],
        ),
        ("01110011", [0.308344, 1.012219, 0.612534, 0.022230, 0.499325, -2.399827, 0, 1.348890, 1.994019]),
    ],
)
def test_logistic_fixtures(y, expected, monkeypatch):
    monkeypatch.setattr(divergence, "folds", lambda *_: np.repeat([0, 1], 4))
    monkeypatch.setattr(divergence, "fold_count", lambda _: 2)
    p = tempered_posterior(x, list(map(int, y)), standardize=False)
    crossed = p.divergence_certificate()
    plain = bayes.divergence_bound(crossed.supremum - p.fit.log_likelihood, p.fit.law.kl(p.prior), 8)
    found = [*p.mean, *p.covariance[np.triu_indices(2)], p.elbo, crossed.supremum, plain, crossed.bound]
    assert found == pytest.approx(expected, abs=2e-6)


def test_gaussian_fixture():
    folds = np.repeat([[0.9], [1.1]], 50, axis=1)[..., None]
    p, prior = bayes.gaussian_mean_posterior(folds.ravel()), NormalMean(np.zeros(1), 1.0, 1.0)
    shortfall = p.law.supremum(p.y) - p.law.log_likelihood(p.y)
    kl = np.mean([p.law.kl(prior.updated(fold, prior_temperature(0.5, 0.5))) for fold in folds])
    assert bayes.divergence_bound(shortfall, p.law.kl(prior), 100) == pytest.approx(0.109037, abs=1e-6)
    assert bayes.divergence_bound(shortfall, kl, 100, folds=2) == pytest.approx(0.137738, abs=1e-6)


@pytest.mark.parametrize(("leak", "expected", "tolerance"), [(False, 1, 1e-9), (True, 1.320704, 1e-6)])
def test_fold_variables_have_mean_one_over_all_256_outcomes(leak, expected, tolerance):
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    grid = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2)
    masses, total = np.outer(weights, weights).ravel() / weights.sum() ** 2, 0
    for y in map(np.array, itertools.product([0, 1], repeat=8)):
        p, signs = tempered_posterior(x, y, standardize=False), 2 * y - 1
        true = special.expit(signs * (0.3 + 0.8 * x))
        for fold, held in (HALVES, HALVES[::-1]):
            prior = p.model.sketch(rows_of(p) if leak else rows_of(p).take(fold), 2 / 3)
            theta = prior.mean + grid @ prior.root.T
            fitted = special.expit(signs * (theta[:, :1] + theta[:, 1:] * x))
            overlap = np.sqrt(fitted * true) + np.sqrt((1 - fitted) * (1 - true))
            total += true.prod() * masses @ (np.sqrt(fitted / true) / overlap)[:, held].prod(axis=1) / 2
    assert total == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("family", ["logistic", "poisson", "linear"])
def test_a_standardised_fold_prior_sees_no_other_outcome(family):
    first, second = (
        tempered_posterior(x, [0, 1, 1, 0, *rest], family) for rest in ([0, 0, 0, 1], [1, 1, 1, 1])
    )
    priors = [p.model.sketch(rows_of(p).take(HALVES[0]), 2 / 3) for p in (first, second)]
    assert np.array_equal(priors[0].mean, priors[1].mean)
    assert np.array_equal(priors[0].root, priors[1].root)


@pytest.mark.parametrize("kind", ["plain", "collinear", "separated level", "tiny column"])
@pytest.mark.parametrize("family", ["logistic", "poisson", "linear"])
def test_the_supremum_is_above_and_near_what_an_optimiser_finds(family, kind):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((300, 3))
    y = rng.poisson(np.exp(X[:, 0] / 2)).astype(float)
    y = np.minimum(y, 1) if family == "logistic" else y
    if kind == "separated level":
        X[:, 2] = (y == 0) & (rng.random(300) < 0.1)
    shown = {
        "collinear": np.column_stack([X, X[:, 0] - 3 * X[:, 1] + 5]),
        "tiny column": X * [1e-9, 1, 1],
    }.get(kind, X)
    p = tempered_posterior(shown, y, family, standardize=kind != "tiny column")

    def loss(theta):
        eta = theta[0] + X @ theta[1:4]
        if family == "linear":
            return -stats.norm.logpdf(y, eta, np.exp(theta[4])).sum()
        return -(
            y * eta - (np.logaddexp(0, eta) if family == "logistic" else np.exp(eta) + special.gammaln(y + 1))
        ).sum()

    assert 0 <= ceiling(p) + optimize.minimize(loss, np.zeros(5)).fun < 1e-2


def test_a_poor_optimiser_loosens_the_supremum_but_never_breaks_it():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 2))
    p = tempered_posterior(X, rng.random(200) < special.expit(X[:, 0]))
    points = p.fit.law.mean + rng.standard_normal((200, 3)) * np.geomspace(0.01, 3, 200)[:, None]
    bounds = [supremum._dual_bound(rows_of(p), p.model.outcome, point) for point in points]
    assert math.inf in bounds
    assert 0 <= min(bounds) - ceiling(p) < 1


def test_a_signal_in_a_tiny_difference_of_columns_is_not_mistaken_for_collinearity():
    rng = np.random.default_rng(0)
    base, signal = rng.standard_normal((2, 200))
    y = rng.random(200) < special.expit(3 * signal)
    hidden = tempered_posterior(np.column_stack([base, base + 1e-9 * signal]), y)
    assert ceiling(hidden) >= ceiling(tempered_posterior(np.column_stack([base, signal]), y)) - 1e-4


def test_a_sorted_sample_is_certified_tightly():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 2))
    y = rng.random(2000) < special.expit(X @ [1, -1])
    X, y = X[np.argsort(y)], np.sort(y)
    p = tempered_posterior(X, y)
    c = p.divergence_certificate()
    assert logistic_divergence(p, X, X @ [1, -1]) < c.bound < 20 / 2000
    assert p.divergence_certificate(unit="bits").bound == pytest.approx(c.bound / math.log(2))
    assert p.divergence_certificate(unit="bits").hellinger == pytest.approx(c.hellinger)
    assert c.total_variation == pytest.approx(math.sqrt(1 - math.exp(-c.bound)))
    assert p.divergence_certificate(0.001).bound > c.bound
    assert "if the model contains the truth" in str(c)
    assert json.loads(json.dumps(c.to_dict(), allow_nan=False))["hellinger"] == c.hellinger


@pytest.mark.parametrize(("size", "most"), [(2, 13), (10, 32), (50, 115)])
def test_tightness(size, most):
    rng = np.random.default_rng(size)
    truth, plain, crossed = np.array(
        [logistic_trial(1000, size, 0.05, rng) for _ in range(max(15, 600 // (size + 5)))]
    ).T
    assert (truth < crossed).all()
    assert 1000 * crossed.mean() < min(most, 1000 * plain.mean())


def test_linear_and_poisson_bounds_cover_the_truth_within_a_small_factor():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 10)) / 4
    eta, design = 1 + X.sum(axis=1), np.column_stack([np.ones(1000), X])
    p = tempered_posterior(X, rng.poisson(np.exp(eta)), "poisson")
    truth = np.square(np.exp(p.draws(500) @ design.T / 2) - np.exp(eta / 2)).mean()
    assert truth < p.divergence_certificate().bound < 8 * truth
    p = tempered_posterior(X, 100 * rng.normal(eta, 2), "linear")
    theta = p.draws(500)
    noise = np.exp(theta[:, -1:]) / 100
    spread = noise**2 + 4
    truth = (
        np.square(theta[:, :-1] @ design.T / 100 - eta) / (2 * spread) + np.log(spread / (4 * noise))
    ).mean()
    assert truth < p.divergence_certificate().bound < 8 * truth


def test_bounds_with_trials_offsets_and_several_classes_cover_the_truth_within_a_small_factor():
    rng = np.random.default_rng(0)
    X, offset, trials = (
        rng.standard_normal((1000, 5)) / 2,
        rng.standard_normal(1000),
        rng.integers(1, 30, 1000),
    )
    eta, design = X.sum(axis=1) + offset, np.column_stack([np.ones(1000), X])
    p = tempered_posterior(X, rng.binomial(trials, special.expit(eta)), trials=trials, offset=offset)
    drawn = p.draws(500) @ design.T + offset
    overlap = sum(np.sqrt(special.expit(sign * drawn) * special.expit(sign * eta)) for sign in (-1, 1))
    found = [(p, -2 * (trials * np.log(overlap)).mean())]
    p = tempered_posterior(X, rng.poisson(np.exp(eta)), "poisson", offset=offset)
    found.append((p, np.square(np.exp((p.draws(500) @ design.T + offset) / 2) - np.exp(eta / 2)).mean()))
    p = tempered_posterior(X, rng.normal(eta), "linear", offset=offset, noise=1)
    found.append((p, np.square(p.draws(500) @ design.T + offset - eta).mean() / 4))
    logits = np.array([0 * eta, X[:, 0], X[:, 1] - X[:, 2]])
    p = tempered_posterior(X, rng.gumbel(logits).argmax(axis=0), "multinomial")
    drawn = special.softmax(
        np.pad(p.draws(500).reshape(500, 2, 6) @ design.T, ((0, 0), (1, 0), (0, 0))), axis=1
    )
    found.append((p, -2 * np.log(np.sqrt(drawn * special.softmax(logits, axis=0)).sum(axis=1)).mean()))
    for p, truth in found:
        assert truth < p.divergence_certificate().bound < 8 * truth


@pytest.mark.parametrize("n", [20, 2000])
def test_the_multinomial_bounds_enclose_the_mean_and_the_largest_log_likelihood(n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2))
    p = tempered_posterior(X, rng.gumbel([0 * X[:, 0], *X.T]).argmax(axis=0), "multinomial")
    least = p.divergence_problem().log_likelihood
    assert least < p.fit.log_likelihood < least + (0.05 if n > 20 else 2)
    best = -optimize.minimize(lambda theta: -p.log_likelihood(theta).sum(), p.mean).fun
    points = p.fit.law.mean + rng.standard_normal((60, 6)) * np.geomspace(0.01, 3, 60)[:, None]
    assert min(supremum._dual_bound(rows_of(p), p.model.outcome, point) for point in points) >= best
    assert 0 <= ceiling(p) - best < 1e-3


def test_overdispersed_trials_are_refuted_by_a_normalised_rival():
    data = sm.datasets.star98.load_pandas()
    p = tempered_posterior(data.exog, data.endog["NABOVE"], trials=data.endog.sum(axis=1))
    assert "extra dispersion" in p.divergence_certificate().reason
    seen = Outcomes(np.array([0.0, 9, 1, 8]), trials=np.full(4, 9.0))
    scores = [
        p.model.outcome.scorer(seen, Outcomes(np.array([y]), trials=np.array([6.0])), None, None)(
            np.zeros(4), np.ones(1)
        )
        for y in np.arange(7.0)
    ]
    for name in ("", "extra dispersion"):
        assert special.logsumexp([score[name] for score in scores]) == pytest.approx(0, abs=1e-9)


WRONG = {
    "several curved": ("multinomial", lambda u, v, rng: rng.gumbel([0 * u, u * v, v]).argmax(axis=0)),
    "several wavy": (
        "multinomial",
        lambda u, v, rng: rng.gumbel([0 * u, 2 * np.sin(4 * u), v]).argmax(axis=0),
    ),
    "curved": ("logistic", lambda u, v, rng: rng.random(len(u)) < special.expit(u + (u**2 - 1) / 2)),
    "crossed": ("logistic", lambda u, v, rng: rng.random(len(u)) < special.expit(u * v)),
    "wavy": ("logistic", lambda u, v, rng: rng.random(len(u)) < special.expit(2 * np.sin(4 * u))),
    "overdispersed": ("poisson", lambda u, v, rng: rng.poisson(np.exp(u / 2) * rng.gamma(2, 1, len(u)))),
    "underdispersed": ("poisson", lambda u, v, rng: rng.binomial(6, 0.5, len(u))),
    "heavy tails": ("linear", lambda u, v, rng: u + rng.standard_t(3, len(u))),
    "bounded noise": ("linear", lambda u, v, rng: u + rng.random(len(u))),
    "varying noise": ("linear", lambda u, v, rng: u + np.exp(v / 4) * rng.standard_normal(len(u))),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_models_are_refuted(name):
    rng, (family, draw) = np.random.default_rng(0), WRONG[name]
    X = rng.standard_normal((2000, 2))
    c = tempered_posterior(X, draw(*X.T, rng), family).divergence_certificate()
    assert (c.bound, c.hellinger, c.total_variation) == (None, None, None)
    assert "refute" in c.reason
    assert c.reason in str(c)


@pytest.mark.parametrize("seen", [[0, 0, 9, 30, 1, 2], [4, 5, 4, 4, 5, 4], [0] * 6])
def test_count_rivals_are_normalised(seen):
    scores = [
        rivals.count_scores(np.array(seen, float), np.full(6, 1.5), np.array([y]), np.ones(1))
        for y in np.arange(1500.0)
    ]
    assert len(scores[0]) > 1
    for name in scores[0]:
        assert special.logsumexp([score[name] for score in scores]) == pytest.approx(0, abs=1e-9)


def test_noise_rivals_are_normalised():
    seen, step = np.random.default_rng(0).exponential(2, 50) - 2, 0.04
    scores = [rivals.noise_scores(seen, np.array([r]), np.array([0.6])) for r in np.arange(-40, 40, step)]
    for name in scores[0]:
        assert step * np.exp([score[name] for score in scores]).sum() == pytest.approx(1, abs=0.01)


@pytest.mark.long
def test_the_evidence_has_mean_at_most_one_over_all_256_outcomes():
    total = 0
    for y in map(np.array, itertools.product([0, 1], repeat=8)):
        p = tempered_posterior(x, y)
        evidence, _ = replace(p.divergence_problem(), holdout=Holdout.of(8, 0)).evidence()
        total += special.expit((2 * y - 1) * (0.3 + 0.8 * x)).prod() * math.exp(evidence)
    assert 0 < total <= 1


@pytest.mark.long
@pytest.mark.parametrize("bend", [0, 0.5])
def test_false_and_withheld_rates(bend):
    rng, errors = np.random.default_rng(0), 0
    for _ in range(100):
        X = rng.standard_normal((1000, 1))
        logits = X[:, 0] + bend * (X[:, 0] ** 2 - 1)
        p = tempered_posterior(X, rng.random(1000) < special.expit(logits))
        bound = p.divergence_certificate().bound
        errors += not bend if bound is None else bound < logistic_divergence(p, X, logits)
    assert errors <= 5


def test_groups_and_bad_settings():
    y = [0, 1, 1, 0, 0, 1, 0, 1]
    assert "group" in tempered_posterior(x, y, groups=np.arange(8) // 2).divergence_certificate().reason
    assert tempered_posterior(x, y, groups=np.arange(8)).divergence_certificate().bound > 0
    for settings in ({"order": 1}, {"delta": 0}, {"unit": "bans"}):
        with pytest.raises(InputError):
            tempered_posterior(x, y).divergence_certificate(**settings)
    with pytest.raises(InputError, match="at least 4 rows"):
        tempered_posterior(x[:3], y[:3]).divergence_certificate()
