"""The poster's quantities. Reference values come from closed forms and a separate 1,500-node quadrature."""

import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from infobound import InputError, bayes

# Columns: Gaussian with k = 1 and k = 3, Bernoulli, Poisson.
REFERENCE = {
    "information": (0.199454, 0.333520, 0.199110, 0.202175),
    "prior_kl": (1.96111, 12.7479, 1.13069, 1.69416),
    "log_ratio": (0.00499808, 0.00457136, 0.00466266, 0.00501256),
    "renyi": (0.00740100, 0.00188985, 0.00716520, 0.00749924),
    "renyi_bound": (0.00898715, 0.00196848, 0.00864486, 0.00905606),
    "pac_bayes_bound": (0.0442202, 0.0185210, 0.0272765, 0.0388957),
    "ratio": (2, 4, 2.28471, 2.54518),
    "dimension": (0.5, 2.34375, 0.499915, 0.505616),
    "kl": (0.0148020, 0.00755940, 0.0144558, 0.0149874),
    "rate": (0.0554518, 0.0245207, 0.0694154, 0.0837683),
    "poster_rate": (0.16, 0.0666667, 0.208761, 0.262028),
}


def bernoulli(bounds=(0.1, 0.9)):
    return bayes.QuadratureModel(stats.bernoulli, 0.3, bounds, statistic=stats.binom)


def poisson(bounds=(0.5, 5)):
    return bayes.QuadratureModel(stats.poisson, 2, bounds, statistic=lambda n, rate: stats.poisson(n * rate))


@pytest.mark.parametrize("case", "ABCD")
def test_reference_table(case):
    analysis = {
        "A": lambda: bayes.GaussianLocation(1).analyse(100),
        "B": lambda: bayes.GaussianLocation([2, 2, 2]).analyse(1000, 0.25),
        "C": lambda: bernoulli().analyse(100),
        "D": lambda: poisson().analyse(100),
    }[case]()
    for name, values in REFERENCE.items():
        # In C the supremum d is the limit ½, which the reference's range of β stops just short of.
        tolerance = 2e-4 if case == "C" and name in ("dimension", "rate", "poster_rate") else 5e-6
        assert getattr(analysis, name) == pytest.approx(values["ABCD".index(case)], rel=tolerance), name
    assert f"{analysis.information:.4g}" in str(analysis)
    assert json.loads(json.dumps(analysis.to_dict(), allow_nan=False))["rate"] == analysis.rate


def test_hellinger_and_variational_values():
    assert bayes.GaussianLocation(1).analyse(100).squared_hellinger == pytest.approx(0.00368009, rel=1e-5)
    assert bayes.GaussianLocation(1).variational_dimension() == pytest.approx(0.346574, rel=1e-5)
    correlated = bayes.GaussianLocation([0, 0], information=[[1, 0.9], [0.9, 1]])
    fit = correlated.analyse(100, covariance="diagonal")
    assert (fit.dimension, fit.kl, fit.rate) == pytest.approx((1.523513, 0.0279764, 0.487524), rel=1e-5)
    assert bayes.variational_rate(2, fit.dimension, 100) == fit.rate


def test_the_printed_variational_rate_is_false_from_23_rows():
    below = [32 / n**2 < bayes.GaussianLocation(1).analyse(n).kl for n in (22, 23, 100)]
    assert below == [False, True, True]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.floats(-5, 5), min_size=1, max_size=4),
    st.floats(0.1, 10),
    st.integers(1, 10**6),
    st.floats(0.01, 0.99),
    st.sampled_from(["full", "diagonal"]),
)
def test_every_bound_holds_for_gaussians(truth, scale, n, temperature, covariance):
    information = 0.3 * np.eye(len(truth)) + 0.7
    model = bayes.GaussianLocation(truth, prior_scale=scale, information=information)
    a = model.analyse(n, temperature, covariance=covariance)
    assert a.renyi <= a.renyi_bound * (1 + 1e-9) <= a.pac_bayes_bound * (1 + 2e-9)
    assert a.squared_hellinger <= a.hellinger_bound
    assert a.kl <= a.rate <= a.poster_rate
    assert (
        model.variational_dimension()
        <= min(model.dimension(), model.variational_dimension("diagonal")) + 1e-9
    )


def test_quadrature_matches_the_closed_form_for_a_continuous_law():
    exact = bayes.GaussianLocation(1).analyse(100)
    options = {"log_prior": stats.norm.logpdf}
    model = bayes.QuadratureModel(
        stats.norm, 1, (-8, 8), statistic=lambda n, m: stats.norm(m, n**-0.5), **options
    )
    for name in REFERENCE:
        assert getattr(model.analyse(100), name) == pytest.approx(getattr(exact, name), rel=1e-3), name
    assert model.variational_dimension() == pytest.approx(0.346574, rel=1e-3)
    simulated = bayes.QuadratureModel(stats.norm, 1, (-8, 8), **options).analyse(100)
    assert (simulated.information, simulated.kl) == pytest.approx((exact.information, exact.kl), rel=0.08)


def test_two_parameters():
    model = bayes.QuadratureModel(stats.norm, [0, 1], [(-2, 2), (0.5, 2)])
    a = model.analyse(500, samples=200)
    assert a.kl == pytest.approx(3 / 500, rel=0.15)
    assert a.information == pytest.approx(math.log(1.5), rel=0.2)
    assert 0.99 < a.dimension < 1.2
    assert a.kl < a.rate
    assert math.log(2) - 0.01 < model.variational_dimension() < a.dimension


def test_infinite_quantities():
    assert bernoulli((0, 1)).ratio() == poisson((0, 5)).ratio() == bayes.kl_renyi_ratio(0) == math.inf
    assert bernoulli((0, 1)).analyse(50).rate == math.inf
    assert bernoulli((0, 1)).analyse(50).to_dict()["rate"] is None
    assert bernoulli((0.5, 0.9)).dimension() == math.inf
    assert bayes.generalization_bound(math.inf, 10) == bayes.renyi_bound(-0.1, math.inf, 10) == math.inf


def test_ratio_bound():
    assert bayes.kl_renyi_ratio(0.25) == pytest.approx(2.54518, rel=1e-5)
    assert bayes.kl_renyi_ratio(1, order=0.25) == 4
    assert bayes.kl_renyi_ratio(1 - 2e-6) == pytest.approx(bayes.kl_renyi_ratio(1 - 5e-7), rel=1e-6)
    for chance, expected in zip((1e-2, 1e-4, 1e-8, 1e-16), (3.25, 6.26, 13.79, 29.27), strict=True):
        truth, other = [0.3, 0.7], [chance, 1 - chance]
        ratio = bayes.kl_divergence(truth, other) / bayes.renyi_divergence(other, truth)
        assert ratio == pytest.approx(expected, abs=0.005)
        assert ratio <= bayes.kl_renyi_ratio(chance / 0.3)


def test_classic_bound_for_a_majority_vote():
    heads = np.arange(102)
    chances, vote = stats.binom.pmf(heads, 101, 0.5), np.eye(2)[(heads > 50).astype(int)]
    information = bayes.estimator_information(chances, vote)
    training = chances @ np.minimum(heads, 101 - heads) / 101
    assert 0.5 - training == pytest.approx(0.0397946, rel=1e-5)
    assert bayes.generalization_bound(information, 101) == pytest.approx(0.0585783, rel=1e-5)
    assert bayes.pac_bayes_bound(training, information, 101) == pytest.approx(0.5 - 0.0397946 + 0.0585783)


def test_classic_bound_for_a_gaussian_mean():
    gain, variance = 50 / 51, 1 / 51 + (50 / 51) ** 2 / 100
    spreads = 1 + variance - np.array([0, 2 * gain / 100])  # of x − θ, for a new row and a training row
    new, seen = 1 - np.exp(-((1 - gain) ** 2) / (2 + 2 * spreads)) / np.sqrt(1 + spreads)
    assert new - seen == pytest.approx(0.00341542, rel=1e-5)
    information = bayes.GaussianLocation(1).analyse(100).information
    assert bayes.generalization_bound(information, 100) == pytest.approx(0.0315796, rel=1e-5)


def test_pac_bayes_kl():
    assert bayes.pac_bayes_kl(0.1, 5, 1000) == pytest.approx(0.153110, abs=1e-6)
    assert bayes.pac_bayes_kl(0, 0, 1000) == pytest.approx(0.007117, abs=1e-6)
    assert bayes.pac_bayes_kl(1, 0, 5) == bayes.pac_bayes_kl(0.2, math.inf, 5) == 1


def test_pac_bayes_kl_covers_the_best_of_many_coins():
    for n, coins, risk in itertools.product((10, 200), (1, 1000), (0.05, 0.5)):
        false = [e for e in range(n + 1) if bayes.pac_bayes_kl(e / n, math.log(coins), n) < risk]
        assert 1 - stats.binom.sf(max(false, default=-1), n, risk) ** coins <= 0.05


@pytest.mark.parametrize(
    "call",
    [
        lambda: bayes.pac_bayes_kl(1.1, 0, 10),
        lambda: bayes.pac_bayes_kl(0.1, -1, 10),
        lambda: bayes.pac_bayes_kl(math.nan, 1, 10),
        lambda: bayes.pac_bayes_kl(0.1, 1, 0),
        lambda: bayes.renyi_bound(0, 1, 10, order=1),
        lambda: bayes.posterior_rate(0.5, 1, 10),
        lambda: bayes.GaussianLocation([0, 0], information=[[1, 2], [2, 1]]),
        lambda: bayes.QuadratureModel(stats.poisson, 2, (0, math.inf)),
        lambda: bayes.QuadratureModel(stats.poisson, -2, (0, 1)),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(InputError):
        call()
