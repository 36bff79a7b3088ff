import numpy as np
import pytest

from infobound.data.holdout import Holdout


@pytest.mark.parametrize("seed", range(10))
def test_no_group_lies_in_two_parts_or_twice_in_one(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 60, 400)
    tied = np.flatnonzero(groups < 5)
    holdout = Holdout.of(400, seed, groups=groups).split(rng.uniform(0.2, 0.7), always_train=tied)
    holdout = holdout.ranked_on_held(rng.uniform(0.2, 0.7))
    train, rank, test = (
        groups[rows] for rows in (holdout.train, holdout.rank.rows, holdout.open_test().rows)
    )
    assert sorted([*set(train), *rank, *test]) == sorted(set(groups))
    assert set(tied) <= set(holdout.train)
    folds = holdout.folds(3, "any")
    assert all(len(set(folds[train == group])) == 1 for group in train)


def test_ranking_on_training_rows_takes_one_unseen_row_of_each_group():
    groups = np.arange(300) // 3
    holdout = Holdout.of(300, 0, groups=groups).split(0.5)
    unseen = holdout.folds(5, "any") == 0
    ranked, places = holdout.ranked_on_train(unseen)
    assert unseen[places].all()
    assert sorted(groups[ranked.rank.rows]) == sorted(set(groups[holdout.train[unseen]]))


def test_a_weight_above_any_before_the_test_is_capped():
    holdout = Holdout.of(100, 0, weights=np.ones(100)).split(0.5)
    holdout.weights[holdout.held[0]], holdout.weights[holdout.train[0]] = 50, 4
    assert holdout.drawn.weight_cap == 4
    assert holdout.open_test().weights[:2].tolist() == [1, 0.25]
