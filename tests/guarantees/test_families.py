"""Every family of `compress` against a population whose information is known exactly."""

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.families.catalogue import FAMILIES

ROWS = 1500


def population():
    """Rows that are equally likely, and each one's chance of Y = 1.

    One column holds all the information, so every family can come close to it. The other three are there
    to be overfitted.
    """
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40_000, 4)), columns=list("abcd"))
    X["a"] = np.where(X.a > 0, 3.0, -3.0)
    return X, np.where(X.a > 0, 0.85, 0.15)


X, CHANCE = population()


def information(codes):
    """That of a code of the whole population."""
    codes = pd.DataFrame(codes)
    ones = pd.Series(CHANCE).groupby([codes[name].to_numpy() for name in codes]).agg(["sum", "size"])
    joint = np.column_stack([ones["size"] - ones["sum"], ones["sum"]]) / len(CHANCE)
    return float((joint * np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))).sum())


WHOLE = information(X.a)


def compressed(by, seed, **options):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, len(X), ROWS)
    y = rng.random(ROWS) < CHANCE[rows]
    return ib.compress(X.take(rows).reset_index(drop=True), y, by=by, max_size=2, **options)


@pytest.mark.parametrize("by", FAMILIES)
def test_a_floor_just_above_the_truth_seldom_passes(by, at_most):
    passed = [compressed(by, seed, floor=1.001 * WHOLE, delta=0.05).chosen is not None for seed in range(10)]
    assert at_most(sum(passed), len(passed), 0.05)


@pytest.mark.parametrize("by", FAMILIES)
def test_a_menu_comes_near_the_truth_from_below(by, at_most):
    misses, best = 0, []
    for seed in range(4):
        menu = compressed(by, seed, delta=0.05)
        bounds = {each["name"]: each["lower"] for each in menu.to_dict()["candidates"] if each["passed"]}
        misses += any(lower > information(menu.choose(name).transform(X)) for name, lower in bounds.items())
        best.append(max(bounds.values()))
    assert at_most(misses, len(best), 0.05)
    assert np.mean(best) > 0.65 * WHOLE
