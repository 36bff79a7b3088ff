import numpy as np
import pytest
from scipy import stats

from infobound import InputError, bayes, load, tempered_posterior
from infobound.bayes.models.importance import pareto_k

# ArviZ 0.x announces its next version when it is imported.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def arviz():
    import arviz

    return arviz


def elpd(arviz, posterior):
    found = arviz.loo(posterior.to_arviz(), pointwise=True)
    return float(found.elpd if hasattr(found, "elpd") else found.elpd_loo)


def test_draws_are_labelled(arviz):
    X = np.random.default_rng(0).standard_normal((60, 2))
    p = tempered_posterior(X, X[:, 1] > 0)
    theta = p.to_arviz().posterior["theta"]
    assert theta.shape == (4, 1000, 3)
    assert float(theta.sel(parameter="x1").mean()) == pytest.approx(p.mean[2], abs=0.1 * p.sd[2])


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_k_finds_a_known_tail(shape):
    weights = stats.pareto.ppf((np.arange(40_000) + 0.5) / 40_000, 1 / shape)
    assert pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.015)


@pytest.mark.parametrize("temperature", [1, 0.5, 0.2])
def test_loo_is_what_refitting_without_each_row_gives(arviz, temperature):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 3))
    y, settings = rng.normal(X[:, 0]), {"noise": 1, "standardize": False}
    exact = 0
    for row in range(80):
        without = tempered_posterior(
            np.delete(X, row, 0), np.delete(y, row), "linear", temperature, **settings
        )
        mean, variance = without.predictor(X[row : row + 1])
        exact += stats.norm.logpdf(y[row], mean[0], np.sqrt(1 + variance[0]))
    assert elpd(arviz, tempered_posterior(X, y, "linear", temperature, **settings)) == pytest.approx(
        exact, abs=0.4
    )


def test_at_temperature_one_the_export_is_the_plain_log_likelihood(arviz):
    y = np.random.default_rng(0).poisson(3, 300)
    data = bayes.poisson_posterior(y, 1).to_arviz(10)
    assert data.log_likelihood["y"].values == pytest.approx(
        stats.poisson.logpmf(y, data.posterior["theta"].values)
    )


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # from within ArviZ 0.x
def test_compare_prefers_the_right_family(arviz):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(300)
    y = rng.poisson(rng.exponential(np.exp(1 + x / 2)))
    fits = {
        family: tempered_posterior(x, y, family).to_arviz(250) for family in ("poisson", "negative-binomial")
    }
    assert list(arviz.compare(fits).index) == ["negative-binomial", "poisson"]


def test_exact_posteriors_give_their_log_likelihoods():
    y = np.array([0, 1, 1, 2])
    chances = bayes.categorical_posterior(y).log_likelihood([0.2, 0.3, 0.5])
    assert np.exp(chances[0]) == pytest.approx([0.2, 0.3, 0.3, 0.5])
    assert np.exp(bayes.bernoulli_posterior(y > 0).log_likelihood([0.9])[0]) == pytest.approx(
        [0.1, 0.9, 0.9, 0.9]
    )
    assert bayes.gaussian_mean_posterior(y, noise=2).log_likelihood([1])[0] == pytest.approx(
        stats.norm.logpdf(y, 1, 2)
    )


def test_without_the_rows_or_the_room_only_draws_are_exported(arviz, tmp_path, monkeypatch):
    p = tempered_posterior(np.arange(40), np.arange(40) % 2)
    p.save(tmp_path)
    monkeypatch.setattr("infobound.bayes.models.base.MAX_DRAWN_CELLS", 1000)
    for posterior, draws, message in [(load(tmp_path), 5, "holds no data"), (p, 10, "fewer draws")]:
        assert not hasattr(posterior.to_arviz(draws), "log_likelihood")
        with pytest.raises(InputError, match=message):
            posterior.to_arviz(draws, log_likelihood=True)
