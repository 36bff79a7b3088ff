import math

import numpy as np
import polars as pl
import pytest
from scipy import special

from infobound import InputError, bayes

HALF_LOG_2PI = math.log(2 * math.pi) / 2


class Logistic:
    def __init__(self, size):
        self.names = [f"b{i}" for i in range(size)]

    def log_prior(self, theta):
        return -theta @ theta / 2 - len(theta) * HALF_LOG_2PI

    def log_likelihood(self, theta, data):
        return special.log_expit((2 * data[1] - 1) * (data[0] @ theta))


class Mean(Logistic):
    def log_likelihood(self, theta, data):
        return -np.square(data - theta) / 2 - HALF_LOG_2PI

    def supremum(self, data):
        return self.log_likelihood(data.mean(), data).sum()

    def rival(self, seen, new):
        return self.log_likelihood(0, (new - seen.mean()) / seen.std()) - math.log(seen.std())


def test_importance_sampling_finds_the_exact_posterior_of_separable_data():
    data = (np.array([[-3], [-1], [0], [0], [1], [3]]), [0, 0, 0, 1, 1, 1])
    p = bayes.model_posterior(Logistic(1), data, 1, method="importance", draws=20_000)
    assert (p.mean[0], p.sd[0]) == pytest.approx((1.1150, 0.6591), abs=0.012)
    assert p.check_fit().reliable
    assert p.draws(5000).mean() == pytest.approx(p.mean[0], abs=0.04)
    assert "Pareto k" in str(p)


@pytest.mark.parametrize(("method", "covariance"), [("variational", "full"), ("mean-field", "diagonal")])
def test_variational_fits_match_the_built_in_ones(method, covariance):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((80, 3)) + rng.standard_normal((80, 1))) * [1, 1, 100]
    y = (rng.random(80) < special.expit(X[:, 0])).astype(int)
    built_in = bayes.tempered_posterior(X, y, intercept=False, standardize=False, covariance=covariance)
    p = bayes.model_posterior(Logistic(3), (X, y), method=method)
    assert p.converged
    assert (p.mean - built_in.mean) / p.sd == pytest.approx(0, abs=0.05)
    assert p.sd == pytest.approx(built_in.sd, rel=0.02)
    assert p.elbo == pytest.approx(built_in.elbo, abs=0.06)


@pytest.mark.parametrize("method", ["variational", "importance"])
def test_certificates_match_the_conjugate_ones(method):
    y = np.random.default_rng(0).normal(1, 1, 500)
    p, exact = bayes.model_posterior(Mean(1), y, method=method), bayes.gaussian_mean_posterior(y)
    c = p.divergence_certificate()
    assert c.bound == pytest.approx(exact.divergence_certificate().bound, rel=0.02)
    assert c.bound > p.predict(lambda theta: (theta[0] - 1) ** 2 / 4)
    assert "particles" in str(c)
    risk = p.risk_certificate(loss=lambda theta, data: np.minimum(np.abs(data - theta) / 3, 1))
    assert 3 * risk.bound == pytest.approx(exact.risk_certificate(scale=3).bound, rel=0.02)


def test_divergence_certificates_that_must_not_be_issued():
    rng = np.random.default_rng(0)
    assert "refute" in bayes.model_posterior(Mean(1), rng.normal(1, 2, 300)).divergence_certificate().reason
    unbounded = bayes.model_posterior(Logistic(1), (rng.random((9, 1)), np.arange(9) % 2))
    assert "supremum" in unbounded.divergence_certificate().reason
    local = Mean(1)
    local.supremum = lambda data: local.log_likelihood(0, data).sum()
    with pytest.raises(InputError, match="log-likelihood reaches"):
        bayes.model_posterior(local, rng.normal(1, 1, 50)).divergence_certificate()


def test_bad_models_and_losses():
    y = np.arange(8.0)
    with pytest.raises(InputError, match="between 0 and 1"):
        bayes.model_posterior(Mean(1), y).risk_certificate(loss=lambda theta, data: np.abs(data - theta))
    summed, bounded = Mean(1), Mean(1)
    summed.log_likelihood = lambda theta, data: 0.0
    bounded.log_prior = lambda theta: 0.0 if theta[0] > 0 else -math.inf
    for model, message in (
        (object(), "lacks"),
        (summed, "each of 8 rows"),
        (bounded, "unconstrained"),
        (Mean(31), "30"),
    ):
        with pytest.raises(InputError, match=message):
            bayes.model_posterior(model, y)


def test_a_polars_frame_keeps_its_column_names():
    class Named(Mean):
        def log_likelihood(self, theta, data):
            return super().log_likelihood(theta, data["height"].to_numpy())

    p = bayes.model_posterior(Named(1), pl.DataFrame({"height": [0.5, 2.5] * 4}), draws=100)
    assert p.mean == pytest.approx([1.2], abs=1e-3)
    with pytest.raises(InputError, match="must be a function"):
        p.risk_certificate(loss="brier")
