from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.solvers.clusters import impurity, pool
from infobound.solvers.partitions import ordered_partitions


@pytest.fixture(scope="module")
def rated():
    """The commonest rating lies in the middle, so the order of size is not the order of the ratings."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    return X, np.digitize(2 * X.a + rng.normal(size=3000) / 2, [-3, -1.5, 1, 3]) + 1


@pytest.mark.parametrize("words", [False, True])
def test_segments_of_ratings_rise(rated, words):
    X, stars = rated
    names = ["poor", "fair", "good", "fine", "best"]
    y = pd.Series(pd.Categorical.from_codes(stars - 1, names, ordered=True)) if words else stars
    codes = ib.compress(X, y, floor="80%").transform(X)
    assert codes.max() >= 3
    assert pd.Series(stars).groupby(codes).mean().is_monotonic_increasing


@pytest.mark.parametrize("label", ["two classes", "ratings", "number"])
def test_no_segment_is_below_min_share(rated, label):
    X, stars = rated
    y = {"two classes": stars > 4, "ratings": stars, "number": np.exp(X.a) + X.b / 4}[label]

    def smallest(**options):
        menu = ib.compress(X, y, max_size=8, **options)
        return min(np.bincount(menu.choose(name).transform(X)).min() for name in menu.certified) / len(X)

    assert smallest() < 0.15 <= smallest(min_share=0.15)


def test_no_rule_is_below_min_share(rated):
    X, stars = rated
    menu = ib.compress(X, stars > 4, by="rules", min_share=0.15)
    assert np.bincount(menu.choose(menu.certified[-1]).transform(X)).min() >= 0.15 * len(X)


@pytest.mark.parametrize("seed", range(5))
def test_runs_with_a_least_share_are_the_best_that_have_it(seed):
    joint = np.random.default_rng(seed).dirichlet(np.ones(27)).reshape(9, 3)
    found = ordered_partitions(joint, 9, 0.22)
    for count in range(1, 10):
        splits = (np.searchsorted(cuts, range(9), "right") for cuts in combinations(range(1, 9), count - 1))
        tables = [table for labels in splits if (table := pool(joint, labels)).sum(axis=1).min() >= 0.22]
        assert bool(tables) == (count <= len(found))
        if tables:
            best = min(impurity(table).sum() for table in tables)
            assert impurity(pool(joint, found[count - 1])).sum() == pytest.approx(best)
