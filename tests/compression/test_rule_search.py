import numpy as np
import pandas as pd

import infobound as ib
from infobound.compression.families.conditions import SLOTS, Grid, slot_sums
from infobound.compression.families.rules.laws import RowLaws
from infobound.compression.families.rules.search import RuleList, RuleProblem, _box_sums
from infobound.compression.families.rules.twins import find_twins


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    odds = 2 * np.abs(X["x0"]) - 1.6 + X["x1"] * X["x2"] + 0.5 * X["x3"]
    return X, (rng.logistic(size=rows) < odds).to_numpy()


def test_the_longest_list_keeps_on_new_rows_what_its_estimate_says():
    (fresh, labels), gaps = noisy(20_000, 99), []
    for seed in range(3):
        menu = ib.compress(*noisy(2500, seed), by="rules")
        longest = [each for each in menu.selection.candidates if each.passed][-1]
        chance = menu.choose(longest.name).predict_proba(fresh)[True].to_numpy()
        rate = labels.mean()
        kept = np.log(np.where(labels, chance / rate, (1 - chance) / (1 - rate))).mean()
        gaps.append(longest.estimate - kept)
    assert abs(np.mean(gaps)) < 0.018


def test_rules_that_are_the_truth_are_still_found_and_certified():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 20))).add_prefix("x")
    y = rng.random(3000) < np.where((X["x0"] > 0) & (X["x1"] > -0.5), 0.7, 0.25)
    result = ib.compress(X, y, by="rules", floor="85%")
    assert result.chosen == "2 rules"


def test_twins_are_other_rows_with_nearly_the_same_score():
    scores = np.random.default_rng(0).random(1000)
    paired, fresh = find_twins(scores, 1000), find_twins(scores, 800)
    assert (paired != np.arange(1000)).all()
    assert (np.sort(paired) == np.arange(1000)).all()
    assert fresh.min() >= 800
    assert np.abs(scores[[paired, fresh]] - scores).max() < 0.05


def test_twins_agree_on_the_likeliest_class():
    laws = np.random.default_rng(0).dirichlet(np.ones(40), 200)
    np.testing.assert_array_equal(laws[find_twins(laws, 170)].argmax(axis=1), laws.argmax(axis=1))


def test_a_few_draws_stand_for_a_law_of_many_classes():
    rng = np.random.default_rng(0)
    law = rng.dirichlet(np.full(500, 0.05))
    drawn = RowLaws.of(np.tile(2 * law, (3000, 1)), rng)
    assert drawn.masses.shape[1] < 20
    np.testing.assert_allclose(drawn.pooled(np.zeros(3000, int), 1)[0] / 6000, law, atol=0.003)


def test_a_growing_list_keeps_its_table_and_its_least_mass():
    rng = np.random.default_rng(0)
    y = rng.integers(100, size=1500)
    frame = pd.DataFrame(rng.normal(size=(100, 4))[y] + rng.normal(0, 0.1, (1500, 4))).add_prefix("x")
    grid, laws = Grid.fit(frame), RowLaws.of(np.eye(100)[y], rng)
    rules = RuleList.single(RuleProblem(grid.slots(frame), grid.nominal, laws, toll=0.5, least=20))
    for _ in range(40):
        rules = rules.grown()
    np.testing.assert_allclose(rules.table, laws.pooled(rules.codes, 41), atol=1e-9)
    assert np.bincount(rules.codes).min() >= 20


def test_a_column_is_summed_over_the_rows_that_meet_every_other_condition():
    rng = np.random.default_rng(0)
    slots, rows = rng.integers(SLOTS, size=(900, 5), dtype=np.uint8), np.arange(0, 900, 2)
    benefits, columns, masks = rng.normal(size=450), np.array([3, 0, 2]), rng.random((3, SLOTS)) < 0.7
    met = np.array([mask[slots[rows, column]] for column, mask in zip(columns, masks, strict=True)])
    sums, total = _box_sums(slots, rows, benefits, columns, masks)
    np.testing.assert_allclose(total, benefits[met.all(axis=0)].sum())
    for column in range(5):
        others = met[columns != column].all(axis=0)
        np.testing.assert_allclose(sums[column], slot_sums(slots[rows][others], benefits[others])[column])


def test_a_column_of_mostly_zeros_has_many_edges_among_its_other_values():
    rng = np.random.default_rng(0)
    gain = np.where(rng.random(5000) < 0.92, 0, rng.lognormal(8, 1, 5000))
    assert len(Grid.fit(pd.DataFrame({"gain": gain})).edges[0]) > 30
