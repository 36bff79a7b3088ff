"""The bound on a gap, against laws whose gap is known exactly."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import infobound as ib
from infobound.data.holdout import Holdout
from infobound.decoders.targets import Labels
from infobound.metrics.gap import GroupTable, gap_requirement, hidden_frame
from infobound.metrics.requirement import Requirement
from infobound.selection.candidates import Codes
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms

# One even split carries all of the gap, which is where Hoeffding's inequality is closest.
TWO = np.array([[0.6, 0.4], [0.4, 0.6]])
FIVE = np.array([[0.5, 0.5], [0.52, 0.48], [0.6, 0.4], [0.48, 0.52], [0.4, 0.6]])
GAP = 0.2


def drawn(laws, shares, rows, rng):
    groups = rng.choice(len(laws), rows, p=shares)
    return groups, (rng.random((rows, 1)) > laws.cumsum(axis=1)[groups]).sum(axis=1)


@pytest.mark.parametrize(
    ("laws", "shares"), [(TWO, [0.5, 0.5]), (TWO, [0.9, 0.1]), (FIVE, [0.3, 0.3, 0.05, 0.3, 0.05])]
)
def test_the_bound_holds_at_the_boundary_and_is_not_idle(laws, shares, at_most):
    rng = np.random.default_rng(0)
    tables = [GroupTable.of(*drawn(laws, shares, 2000, rng), None) for _ in range(1500)]
    for delta in (0.05, 0.5):
        assert at_most(sum(table.upper(delta) < GAP for table in tables), len(tables), delta)
    assert sum(table.upper(0.5) < GAP for table in tables) > 0.05 * len(tables)
    assert np.median([table.upper(0.05) for table in tables]) < GAP + 0.2


def test_with_weights_the_bound_is_about_the_weighted_population(at_most):
    """A twentieth of the rows has nearly all the weight, and all of the gap."""
    rng, misses = np.random.default_rng(0), 0
    truth = GAP * 0.05 / (0.05 + 0.95 * 0.001)
    for _ in range(600):
        groups, codes = drawn(TWO, [0.5, 0.5], 8000, rng)
        heavy = rng.random(8000) < 0.05
        table = GroupTable.of(groups, np.where(heavy, codes, 0), np.where(heavy, 1, 0.001))
        misses += table.upper(0.1) < truth
    assert at_most(misses, 600, 0.1)


@pytest.mark.parametrize("seed", range(10))
def test_the_sample_gap_is_that_of_the_best_rule_and_agrees_with_the_p_value(seed):
    rng = np.random.default_rng(seed)
    groups, codes = drawn(rng.dirichlet(np.full(4, 9), 3), [0.2, 0.3, 0.5], 3000, rng)
    weights = rng.uniform(0.5, 1, 3000) if seed % 2 else None
    table = GroupTable.of(groups, codes, weights)
    rules = [(rule >> codes) & 1 for rule in range(16)]
    masses = np.ones(3000) if weights is None else weights
    rates = np.array([np.bincount(groups, masses * rule) / np.bincount(groups, masses) for rule in rules])
    assert table.gaps == pytest.approx(pdist(rates.T, "chebyshev"))
    assert table.p_value(table.upper(0.07)) == pytest.approx(0.07)
    assert GroupTable.of(groups, codes // 2, weights).upper(0.07) <= table.upper(0.07) + 1e-12


@pytest.mark.parametrize(("laws", "shares"), [(TWO, [0.7, 0.3]), (FIVE, [0.2] * 5)])
def test_group_gap_holds_through_certify(laws, shares, at_most):
    rng = np.random.default_rng(1)
    results = [ib.group_gap(*drawn(laws, shares, 2000, rng)[::-1], independent=True) for _ in range(60)]
    assert at_most(sum(each.upper < GAP for each in results), 60, 0.05)
    assert np.median([each.upper for each in results]) < GAP + 0.1
    assert np.mean([each.estimate for each in results]) == pytest.approx(GAP, abs=0.02)


@pytest.mark.parametrize(("laws", "shares"), [(TWO, [0.5, 0.5]), (FIVE, [0.2] * 5)])
def test_a_ceiling_just_under_the_truth_seldom_passes_and_a_higher_one_does(laws, shares, at_most):
    rng, passed = np.random.default_rng(2), {0.199: 0, 0.33: 0}
    for seed, ceiling in product(range(60), passed):
        groups, codes = drawn(laws, shares, 4000, rng)
        hidden = hidden_frame(groups)
        asked, holdout = gap_requirement(hidden, ceiling), Holdout.of(4000, seed).split().ranked_on_held(0.05)
        labels = {None: pd.DataFrame(codes), asked.label: hidden}
        ranking = Ranking.of(
            Terms([Requirement.of(0.01, "nats"), asked]),
            holdout,
            {name: Labels(frame, holdout.rank.rows, "class") for name, frame in labels.items()},
            "codes",
        )
        ranking.add("code", Codes(codes, "code"), 1)
        evidence = ranking.evidence(ranking.contenders[0], 1)
        assert evidence.passes(1 - ceiling, 0.05) == (evidence.reach(1 - ceiling, 0.05) == 1 - ceiling)
        passed[ceiling] += certify(ranking).chosen is not None
    assert at_most(passed[0.199], 60, 0.05)
    assert passed[0.33] > 45


def test_a_group_that_only_the_test_rows_show_still_counts():
    rng = np.random.default_rng(0)
    hide = np.where(np.arange(4000) < 3, "rare", rng.choice(["a", "b"], 4000))
    result = ib.group_gap(np.zeros(4000), hide, independent=True)
    assert result.upper > 0.7
    assert "any two of the 3 groups of the hidden column (a, b, rare)" in result.statement


def test_weights_and_repeated_people_change_the_bound():
    rng = np.random.default_rng(0)
    groups, codes = drawn(TWO, [0.5, 0.5], 4000, rng)
    plain = ib.group_gap(codes, groups)
    evened = ib.group_gap(codes, groups, weights=np.where(groups == codes, 0.4, 0.6))
    assert evened.estimate < 0.04 < evened.upper < GAP < plain.upper
    people = np.repeat(np.arange(400), 10)
    assert ib.group_gap(codes[people], groups[people], groups=people).upper > GAP


def test_the_command_saves_what_load_opens(command, tmp_path):
    groups, codes = drawn(TWO, [0.5, 0.5], 2000, np.random.default_rng(0))
    frame = pd.DataFrame({"tier": codes, "sex": np.array(["f", "m"])[groups], "note": "x"})
    frame.to_csv(file := tmp_path / "rows.csv", index=False)
    status, printed, _ = command("gap", file, "--code", "tier", "--hide", "sex", "--out", tmp_path / "gap")
    assert status == 0
    assert "the two groups of sex (f, m)" in " ".join(printed.split())
    assert ib.load(tmp_path / "gap").statement == ib.group_gap(frame.tier, frame.sex).statement


@pytest.mark.parametrize(
    ("hide", "message"),
    [(["a"] * 100, "no groups to compare"), (range(100), "a few bands"), (["a", None] * 50, "missing")],
)
def test_bad_groups_are_named(hide, message):
    with pytest.raises(ib.InputError, match=message):
        ib.group_gap(np.zeros(100), list(hide))
