"""With groups, a guarantee is about a random row of a random group, and a group is one draw."""

import numpy as np
import pandas as pd

import infobound as ib


def lopsided_groups(seed, count=1000):
    """A fifth of the groups have 40 rows, in which T = Y. The others have one, in which Y is a coin flip."""
    rng = np.random.default_rng(seed)
    large = rng.random(count) < 0.2
    groups = rng.permutation(np.repeat(np.arange(count), np.where(large, 40, 1)))
    t = rng.integers(0, 2, len(groups))
    return pd.DataFrame({"t": t}), np.where(large[groups], t, rng.integers(0, 2, len(groups))), groups


# T agrees with Y in 60% of the groups, which is 0.02 nats, and in 95% of the rows, which is 0.5.
TRUTH = ib.plugin_mutual_information([[6, 4], [4, 6]])


def test_compress_tests_one_row_of_each_group():
    X, y, groups = lopsided_groups(0)
    menu = ib.compress(X, y, groups=groups, delta=0.01)
    assert menu.to_dict()["test_rows"] < 1000
    assert all((each["lower"] or 0) <= TRUTH for each in menu.to_dict()["candidates"])
    assert ib.compress(X, y, groups=groups, floor=0.1).chosen is None


def test_check_tests_one_row_of_each_group():
    t = np.random.default_rng(0).integers(0, 2, 500)
    code = ib.compress(pd.DataFrame({"t": t}), t, floor=0.3)
    X, y, groups = lopsided_groups(1)
    checked = code.check(X, y, groups=groups, delta=0.01)
    assert checked.rows == 1000
    assert checked.lower <= TRUTH <= checked.upper
    assert checked.verdict == "fails"


def test_a_bound_and_a_selection_use_one_row_of_each_group():
    X, y, groups = lopsided_groups(2)
    found = ib.mutual_information(X, y, groups=groups, delta=0.01)
    assert (found.rows, found.lower <= TRUTH) == (1000, True)
    chosen = ib.select({"t": X.t}, y, groups=groups, floor=0.1)
    assert (chosen.chosen, chosen.to_dict()["test_rows"] < 1000) == (None, True)
