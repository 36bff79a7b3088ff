import math

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from infobound import InputError
from infobound.bayes import hellinger_distance, kl_divergence, renyi_divergence

weights = st.lists(st.floats(1e-6, 1), min_size=4, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(weights, weights, st.floats(0.05, 0.9))
def test_inequalities_between_divergences(p, q, order):
    kl, renyi, slack = kl_divergence(p, q), renyi_divergence(p, q, order), 1e-12
    assert renyi <= renyi_divergence(p, q, order + 0.05) + slack <= kl + 2 * slack
    assert renyi == pytest.approx(order / (1 - order) * renyi_divergence(q, p, 1 - order), abs=1e-12)
    assert 2 * hellinger_distance(p, q) ** 2 <= renyi_divergence(p, q) + slack
    merged = [[law[0] + law[1], *law[2:]] for law in (p, q)]
    assert renyi_divergence(*merged, order) <= renyi + slack


def test_tables():
    assert kl_divergence([1, 0], [1, 1], unit="bits") == pytest.approx(1)
    assert kl_divergence([1, 1], [1, 0]) == math.inf
    assert renyi_divergence([1, 1], [1, 0]) == pytest.approx(math.log(2))
    assert renyi_divergence([0, 1], [1, 0]) == math.inf
    assert hellinger_distance([0, 1], [1, 0]) == 1


@pytest.mark.parametrize("order", [0.25, 0.5, 0.9])
def test_quadrature_agrees_with_closed_forms(order):
    # A skew of zero hides a normal law from the closed form.
    pairs = [(stats.norm(1, 2), stats.norm(-3, 0.7)), (stats.skewnorm(0, 1, 2), stats.skewnorm(0, -3, 0.7))]
    assert renyi_divergence(*pairs[1], order) == pytest.approx(renyi_divergence(*pairs[0], order), rel=1e-8)
    assert kl_divergence(*pairs[1]) == pytest.approx(kl_divergence(*pairs[0]), rel=1e-8)
    closed, shifted = ((stats.poisson(2, loc), stats.poisson(7, loc)) for loc in (0, 1))
    assert renyi_divergence(*shifted, order) == pytest.approx(renyi_divergence(*closed, order))
    assert kl_divergence(*shifted) == pytest.approx(kl_divergence(*closed))


def test_independent_coordinates_add_up():
    p, q = stats.multivariate_normal([0, 1], [1, 4]), stats.multivariate_normal([1, 1], [2, 1])
    parts = [(stats.norm(0, 1), stats.norm(1, 2**0.5)), (stats.norm(1, 2), stats.norm(1, 1))]
    assert kl_divergence(p, q) == pytest.approx(sum(kl_divergence(*part) for part in parts))
    assert renyi_divergence(p, q, 0.3) == pytest.approx(sum(renyi_divergence(*part, 0.3) for part in parts))


def test_supports_and_tails():
    assert kl_divergence(stats.uniform(0, 1), stats.uniform(0, 2)) == pytest.approx(math.log(2))
    assert kl_divergence(stats.uniform(0, 2), stats.uniform(0, 1)) == math.inf
    assert kl_divergence(stats.cauchy(), stats.norm()) == math.inf
    assert kl_divergence(stats.t(2), stats.norm()) == math.inf
    assert kl_divergence(stats.expon(), stats.expon(scale=3)) == pytest.approx(math.log(3) - 2 / 3)
    assert kl_divergence(stats.beta(0.5, 0.5), stats.uniform()) == pytest.approx(
        math.log(4 / math.pi), abs=1e-4
    )
    assert renyi_divergence(stats.poisson(1), stats.norm()) == math.inf


@pytest.mark.parametrize(
    ("p", "q"),
    [([1, 2], [1, 2, 3]), ([1, -1], [1, 1]), ([1, 1], stats.norm()), (stats.norm(0, -1), stats.norm())],
)
def test_bad_laws(p, q):
    with pytest.raises(InputError):
        kl_divergence(p, q)


def test_labelled_counts_are_matched_by_label():
    first, second = (pd.Series(list(text)).value_counts() for text in ("aaaaaaaaab", "abbbbbbbbb"))
    assert kl_divergence(first, second) == pytest.approx(0.8 * math.log(9))
