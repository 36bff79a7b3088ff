import numpy as np
import pytest
from scipy import stats

from infobound.betting.binomial import BinomialEvidence


@pytest.mark.parametrize("trials", [1, 7, 200])
def test_the_exact_chance_of_a_miss_is_at_most_delta_and_nearly_reaches_it(trials):
    counts = np.arange(trials + 1)
    bounds = np.array([BinomialEvidence(count, trials).lower(0.05) for count in counts])
    misses = [stats.binom.pmf(counts, trials, truth) @ (bounds > truth) for truth in bounds[1:] - 1e-9]
    assert 0.0499 < min(misses) <= max(misses) <= 0.05


def test_the_tests_agree_with_the_bound():
    evidence = BinomialEvidence(90, 100)
    bound = evidence.lower(0.05)
    assert evidence.p_value(0.8) == pytest.approx(stats.binomtest(90, 100, 0.8, alternative="greater").pvalue)
    assert (evidence.passes(bound - 1e-6, 0.05), evidence.passes(bound + 1e-6, 0.05)) == (True, False)
    assert (evidence.reach(0.5, 0.05), evidence.reach(0.95, 0.05)) == (0.5, bound)
    assert BinomialEvidence(0, 5).p_value(0.1) == 1
