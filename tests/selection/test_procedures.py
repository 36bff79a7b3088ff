import numpy as np
import pytest
from mapie.risk_control import FWERBonferroniHolm, FWERFixedSequenceTesting, control_fwer

from infobound.selection.procedures import bonferroni, fixed_sequence, holm, pareto_front


def passing(outcomes):
    return [index for index, passed in sorted(outcomes.items()) if passed]


def test_the_sequence_stops_at_its_first_failure():
    script = [True, False, True]
    assert fixed_sequence(lambda index, _: script[index], 3, 0.05) == {0: True, 1: False}


def test_each_start_gets_its_share_of_delta():
    p_values = [0.5, 0.001, 0.02, 0.04, 0.03, 0.001]
    assert passing(fixed_sequence(lambda at, level: p_values[at] <= level, 6, 0.09, starts=3)) == [2, 4, 5]


@pytest.mark.parametrize("seed", range(20))
def test_agreement_with_mapie(seed):
    p_values = np.random.default_rng(seed).random(12) ** 6
    assert np.flatnonzero(bonferroni(p_values, 0.1)).tolist() == sorted(
        control_fwer(p_values, 0.1, "bonferroni")
    )
    assert np.flatnonzero(holm(p_values, 0.1)).tolist() == sorted(FWERBonferroniHolm().run(p_values, 0.1))
    for starts in (1, 3):
        ours = passing(fixed_sequence(lambda at, level: p_values[at] <= level, 12, 0.1, starts))
        assert ours == sorted(FWERFixedSequenceTesting(n_starts=starts).run(p_values, 0.1))


@pytest.mark.parametrize("seed", range(20))
def test_the_front_is_what_nothing_dominates(seed):
    rng = np.random.default_rng(seed)
    costs, gains = rng.integers(0, 6, 25), rng.integers(0, 5, (25, 1 + seed % 2))
    points = {(cost, *gain) for cost, gain in zip(-costs, gains, strict=True)}
    best = {p for p in points if not any(q != p and np.greater_equal(q, p).all() for q in points)}
    front = pareto_front(costs, gains, list(map(str, range(25))))
    assert sorted((-costs[at], *gains[at]) for at in front) == sorted(best)
