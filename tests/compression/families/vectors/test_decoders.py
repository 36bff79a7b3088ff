"""An amount of information in bytes is read by the shared decoders, where they find more."""

import math

import numpy as np
import pytest

import infobound as ib


def far_from_zero(rng):
    """No linear decoder reads it."""
    x = rng.uniform(-2, 2, (3000, 1))
    return x, abs(x[:, 0]) > 1, math.log(2)


def sharp_number(rng):
    """The few levels of the codec's own decoder show far less of it."""
    x = rng.normal(size=(3000, 2))
    return x, x[:, 0] + 0.1 * rng.normal(size=3000), math.log(101) / 2


@pytest.mark.parametrize(("law", "share"), [(far_from_zero, 0.7), (sharp_number, 0.8)])
def test_bytes_certify_most_of_the_truth_and_no_more(law, share):
    X, y, truth = law(np.random.default_rng(0))
    assert ib.compress(X, y, by="bytes", codec="scalar", floor=share * truth).chosen
    assert ib.compress(X, y, by="bytes", codec="scalar").table["lower"].max() <= truth


@pytest.mark.long
def test_a_false_floor_seldom_passes(at_most):
    runs = [sharp_number(np.random.default_rng(seed)) for seed in range(100)]
    passed = [
        ib.compress(X, y, by="bytes", codec="scalar", floor=truth, delta=0.1).chosen for X, y, truth in runs
    ]
    assert at_most(sum(map(bool, passed)), len(runs), 0.1)
