"""Segments and rules for a number whose spread, more than its level, depends on the columns."""

import numpy as np
import pandas as pd
import pytest

import infobound as ib


def table(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")), rng


@pytest.mark.parametrize("by", ["segments", "rules"])
def test_a_zero_inflated_loss_is_split_by_its_size(by):
    X, rng = table(20_000)
    loss = (rng.random(len(X)) < 0.1) * np.exp(X.a.to_numpy() + rng.normal(size=len(X)))
    found = ib.compress(X, loss, by=by, floor="60%")
    assert found.certified
    codes = np.ravel(found.transform(X))
    assert X.a.groupby(codes).mean().abs().max() > 0.7


def test_spread_is_followed_unless_errors_are_certified():
    X, rng = table(6000)
    y = 0.25 * X.b.to_numpy() + np.exp(X.a.to_numpy() / 2) * rng.normal(size=len(X))
    codes = np.ravel(ib.compress(X, y, floor=0.08).transform(X))
    assert X.a.groupby(codes).mean().abs().max() > 0.6
    codes = np.ravel(ib.compress(X, y, within={"mae": 0.1}).transform(X))
    assert X.b.groupby(codes).mean().abs().max() > 0.5
