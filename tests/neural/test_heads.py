import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from infobound.neural.heads import CODES, CategoricalHeads, GaussianHeads
from infobound.neural.runtime import seeded
from infobound.neural.sweep import Population


def random_heads(code, seed=0):
    with seeded(np.random.default_rng(seed), torch.device("cpu")), torch.no_grad():
        heads = CODES[code](3, 5, 4, 3).eval()
        features = 10 * torch.randn(30, 5)
        return heads, features, heads(features)


@pytest.mark.parametrize("rows", [1, 64])
def test_gaussian_rate_is_per_row(rows):
    law = torch.tensor([1, 0, np.log(2), np.log(0.5)]).view(1, 4, 1).expand(1, 4, rows)
    assert GaussianHeads(1, 1, 2, 2).rates(law) == pytest.approx([1.625])


def test_samples_follow_the_law():
    rng = np.random.default_rng(0)
    law = torch.tensor([1, 0, np.log(2), np.log(0.5)]).float().view(1, 4, 1).expand(2, 4, 40_000)
    codes = GaussianHeads(2, 1, 2, 2).sample(law, rng).flatten(0, 1).numpy()
    assert codes.mean(1) == pytest.approx([1, 0, 1, 0], abs=0.04)
    assert np.cov(codes) == pytest.approx(np.diag([4, 0.25, 4, 0.25]), abs=0.1)
    law = torch.tensor([0.2, 0.0, 0.7, 0.1]).log().view(1, 4, 1).expand(1, 4, 40_000)
    symbols = CategoricalHeads(1, 1, 4, 2).sample(law, rng)[0].numpy()
    assert np.bincount(symbols) / 40_000 == pytest.approx([0.2, 0, 0.7, 0.1], abs=0.01)


@pytest.mark.parametrize("code", CODES)
def test_a_decoder_sums_to_one_and_gives_a_new_label_nothing(code):
    heads, _, law = random_heads(code)
    q = [heads.likelihoods(law, np.full(30, label), np.random.default_rng(1)) for label in range(4)]
    assert sum(q[:3]) == pytest.approx(1, abs=1e-12)
    assert not q[3].any()


@pytest.mark.parametrize("code", CODES)
def test_a_head_taken_alone_is_the_same_function(code):
    heads, features, law = random_heads(code)
    alone, codes = heads.take([2]), heads.sample(law, np.random.default_rng(0))
    torch.testing.assert_close(alone(features), law[2:])
    torch.testing.assert_close(alone.decode(codes[2:]), heads.decode(codes)[2:])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_categorical_objective_bounds_the_informations(seed):
    heads, _, law = random_heads("categorical", seed)
    labels = np.arange(30) % 3
    relevance = np.array(Population(list("abc"), heads, law, labels).informations(np.random.default_rng(0)))
    rate = np.array(heads.rates(law))
    distortion, classical = heads.loss_terms(law, torch.tensor(labels), torch.ones(3), 1.0)
    deterministic = heads.loss_terms(law, torch.tensor(labels), torch.zeros(3), 1.0)[1]
    chain = [np.log(3) - distortion.numpy(), relevance, rate, classical.numpy(), deterministic.numpy()]
    assert (np.diff(chain, axis=0) >= -1e-5).all()


def test_population_information_matches_the_binary_gaussian_channel():
    labels = np.arange(3000) % 2
    law = torch.tensor(np.array([[2 * labels - 1, 0 * labels]]), dtype=torch.float32)
    population = Population(["a"], GaussianHeads(1, 1, 1, 2), law, labels)
    t = np.linspace(-9, 11, 20_001)
    density = np.exp(-((t - 1) ** 2) / 2) / np.sqrt(2 * np.pi)
    truth = np.log(2) - np.trapezoid(density * np.logaddexp(0, -2 * t), t)
    assert population.informations(np.random.default_rng(0)) == pytest.approx([truth], abs=0.012)
