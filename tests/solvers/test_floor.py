import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import entr

import infobound as ib
from infobound.measures.plugin import information

PARITY = np.tile(np.eye(2), (2, 1))
BSC = np.array([[0.45, 0.05], [0.05, 0.45]])


def capacity(crossover):
    return math.log(2) - entr(crossover) - entr(1 - crossover)


@pytest.mark.parametrize("cap", [None, 2])
@pytest.mark.parametrize("floor", [0.01, 0.3, math.log(2)])
def test_a_flat_frontier_has_no_gaps(floor, cap):
    found = ib.solve_floor(PARITY, floor, n_clusters=cap)
    assert found.rate == pytest.approx(floor, abs=1e-9)
    assert information(found.encoder.T @ PARITY) == pytest.approx(floor, abs=1e-9)


@pytest.mark.parametrize("noise", [0.0, 0.001, 0.05, 0.2, 0.45])
def test_binary_symmetric_source(noise):
    found = ib.solve_floor(BSC, capacity(0.1 + 0.8 * noise))
    assert found.rate == pytest.approx(capacity(noise), abs=1e-6)
    assert found.encoder.shape == (2, 2)


def test_erasure_channel_keeps_a_fixed_share_of_the_rate():
    found = ib.solve_floor([[0.35, 0.15, 0], [0, 0.15, 0.35]], "40%")
    assert found.rate == pytest.approx(0.4 * math.log(2), abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_the_rate_lies_on_the_hull_of_a_fine_curve(seed):
    joint = np.random.default_rng(seed).gamma(0.3, size=(8, 3))
    curve = ib.bottleneck_curve(joint, np.geomspace(1, 3000, 600))
    for share in (5, 30, 60, 90, 99):
        found = ib.solve_floor(joint, f"{share}%")
        chord = np.interp(found.floor, curve.relevance, curve.rate)
        assert found.rate == pytest.approx(chord, abs=1e-3)
        assert found.rate <= chord * (1 + 2e-4)


def test_the_deterministic_solver_finds_points_that_no_beta_gives():
    found = ib.solve_floor(np.eye(8), 1, gamma=0, unit="bits")
    assert 1 - 1e-9 <= found.entropy < 1.6
    assert set(found.encoder.ravel()) == {0, 1}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    joint=arrays(np.int64, st.tuples(st.integers(1, 7), st.integers(1, 4)), elements=st.integers(0, 1000)),
    share=st.sampled_from([1, 50, 99.99, 100]),
    gamma=st.sampled_from([0, 0.5, 1]),
)
def test_the_floor_is_always_met(joint, share, gamma):
    joint[0, 0] += 1
    found = ib.solve_floor(joint, f"{share}%", gamma)
    np.testing.assert_allclose(found.encoder.sum(axis=1), 1)
    assert found.relevance == pytest.approx(information(found.encoder.T @ joint), abs=1e-12)
    assert found.relevance >= share / 100 * information(joint) - 1e-11


def test_result_prints_and_serialises():
    found = ib.solve_floor(PARITY, "50%", unit="bits")
    assert "the floor is 0.5" in str(found)
    assert "bits" in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["floor"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("floor", "message"),
    [(2, "above the 1.38629 nats"), ("most", "floor"), (None, "needed"), (1, "n_clusters")],
)
def test_floors_that_cannot_be_met(floor, message):
    with pytest.raises(ib.InputError, match=message):
        ib.solve_floor(np.eye(4), floor, n_clusters=2)
