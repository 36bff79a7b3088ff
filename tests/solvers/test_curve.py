import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize, minimize_scalar
from scipy.special import entr, softmax

import infobound as ib
from infobound.measures.plugin import entropy, information
from infobound.solvers import simd

BSC = np.array([[0.45, 0.05], [0.05, 0.45]])


def h2(p):
    return entr(p) + entr(1 - p)


def random_table(seed, shape, concentration=1.0):
    return np.random.default_rng(seed).dirichlet(np.full(math.prod(shape), concentration)).reshape(shape)


def measures(joint, encoder):
    joint = joint / joint.sum()
    table = encoder.T @ joint
    return information(joint.sum(axis=1)[:, None] * encoder), information(table), entropy(table.sum(axis=1))


def test_vectorised_exp_and_log():
    for x in np.geomspace(1e-250, 1e10, 300):
        assert simd.log(x) == pytest.approx(math.log(x), rel=1e-14)
    for x in np.linspace(-199, 0, 300):
        assert simd.exp(x) == pytest.approx(math.exp(x), rel=1e-13, abs=0)
    assert simd.exp(-1e200) == simd.xlogx(0.0) == 0


def test_binary_symmetric_source_matches_its_closed_form():
    betas = np.array([1.6, 1.7, 2, 3, 5, 10])
    curve = ib.bottleneck_curve(BSC, betas)
    for beta, objective, rate in zip(betas, curve.objective, curve.rate, strict=True):
        best = minimize_scalar(
            lambda a, beta=beta: math.log(2) - h2(a) - beta * (math.log(2) - h2(0.1 + 0.8 * a)),
            bounds=(0, 0.5),
            options={"xatol": 1e-12},
        )
        assert objective == pytest.approx(best.fun, abs=1e-8)
        assert rate == pytest.approx(math.log(2) - h2(best.x), abs=1e-4)
    assert curve.converged.all()


@pytest.mark.parametrize("unit", ["nats", "bits"])
def test_the_curve_leaves_zero_at_the_critical_beta(unit):
    rate = ib.bottleneck_curve(BSC, [1.1, 1.56, 1.565], unit=unit).rate
    assert rate[0] == rate[1] == 0 < rate[2]


def test_bits_only_rescale():
    nats, bits = (ib.bottleneck_curve(BSC, [2, 5], unit=unit) for unit in ("nats", "bits"))
    np.testing.assert_allclose(bits.objective * math.log(2), nats.objective)
    assert "bits" in str(bits)


@pytest.mark.parametrize("cap", [2, 3, None])
@pytest.mark.parametrize("seed", range(5))
def test_deterministic_curve_matches_brute_force(seed, cap):
    joint, betas = random_table(seed, (6, 3), 0.5), np.geomspace(1, 100, 20)
    partitions = itertools.product(*(range(min(row + 1, cap or 6)) for row in range(6)))
    points = np.array([measures(joint, np.eye(6)[list(labels)]) for labels in partitions])
    best = (points[:, 2] - betas[:, None] * points[:, 1]).min(axis=1)
    np.testing.assert_allclose(ib.bottleneck_curve(joint, betas, 0, cap).objective, best, atol=1e-10)


@pytest.mark.parametrize("gamma", [1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_soft_curve_is_no_worse_than_a_general_optimiser(seed, gamma):
    joint, rng = random_table(seed, (4, 3), 0.5), np.random.default_rng(seed)

    def objective(logits, beta):
        rate, relevance, spread = measures(joint, softmax(logits.reshape(4, 3), axis=1))
        return (1 - gamma) * spread + gamma * rate - beta * relevance

    curve = ib.bottleneck_curve(joint, [3, 8], gamma, 3)
    for beta, found in zip(curve.betas, curve.objective, strict=True):
        assert found <= min(minimize(objective, rng.normal(size=12), (beta,)).fun for _ in range(2)) + 1e-6


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    joint=arrays(np.int32, st.tuples(st.integers(1, 9), st.integers(1, 4)), elements=st.integers(0, 60_000)),
    gamma=st.sampled_from([0, 1e-200, 1e-6, 0.3, 1]),
    cap=st.sampled_from([None, 1, 2, 4]),
)
def test_reported_measures_are_those_of_the_encoders(joint, gamma, cap):
    joint[0, 0] += 1
    before, betas = joint.copy(), [10_000, 0, 1, 1.5, 40, 4, 4, 1e9]
    curve = ib.bottleneck_curve(joint, betas, gamma, cap)
    np.testing.assert_array_equal(joint, before)
    for index in range(len(betas)):
        encoder = curve.encoder(index)
        assert encoder.shape == (len(joint), curve.n_clusters[index])
        assert encoder.shape[1] <= (cap or len(joint))
        np.testing.assert_allclose(encoder.sum(axis=1), 1)
        reported = curve.rate[index], curve.relevance[index], curve.entropy[index]
        np.testing.assert_allclose(measures(joint, encoder), reported, atol=1e-7)
    assert (curve.objective <= 0).all()
    assert (curve.relevance <= np.minimum(curve.rate, curve.information) + 1e-12).all()
    assert (np.diff(curve.relevance[np.argsort(betas)]) >= -1e-12).all()


def test_a_large_table_ends_at_a_fixed_point():
    joint = random_table(0, (300, 7))
    curve = ib.bottleneck_curve(joint, [12, 30], n_clusters=9, tol=1e-12)
    for index, beta in enumerate(curve.betas):
        encoder = curve.encoder(index)
        table = encoder.T @ joint
        mass = table.sum(axis=1)
        scores = np.log(mass) + beta * (joint / joint.sum(axis=1)[:, None]) @ np.log(table.T / mass)
        np.testing.assert_allclose(softmax(scores, axis=1), encoder, atol=1e-3)
        assert measures(joint, encoder)[0] == pytest.approx(curve.rate[index], abs=1e-10)


def test_the_order_of_betas_does_not_matter_and_a_rising_list_does_not_stick():
    joint, betas = random_table(0, (16, 4)), np.linspace(0, 40, 30)
    rising, falling = (ib.bottleneck_curve(joint, b, n_clusters=4) for b in (betas, betas[::-1]))
    np.testing.assert_array_equal(rising.objective, falling.objective[::-1])
    assert (rising.n_clusters[0], rising.n_clusters[-1]) == (1, 4)


def test_zeros_do_not_trap_the_iteration():
    # For the Z channel each row starts in a cluster that the other row's labels rule out.
    joint = np.array([[0.5, 0], [0.1, 0.4]])
    grid = np.linspace(0, 1, 81)
    points = np.array(
        [measures(joint, np.array([[a, 1 - a], [b, 1 - b]])) for a in grid for b in grid if a < b]
    )
    curve = ib.bottleneck_curve(joint, [1.6, 2, 1000], restarts=0)
    assert (curve.objective <= (points[:, 0] - curve.betas[:, None] * points[:, 1]).min(axis=1) + 1e-9).all()


def test_running_out_of_steps_is_reported():
    curve = ib.bottleneck_curve(random_table(0, (16, 4)), [10], max_iter=1)
    assert not curve.converged[0]
    assert "did not converge" in str(curve)


def test_result_prints_draws_and_serialises():
    steps = []
    curve = ib.bottleneck_curve(pd.DataFrame(BSC), range(20), progress=lambda *step: steps.append(step))
    assert steps[-1] == ("bottleneck", 20, 20)
    assert json.loads(json.dumps(curve.to_dict(), allow_nan=False))["rate"] == curve.rate.tolist()
    assert curve.plot().axes[0].get_xlabel() == "Rate I(X;T), nats"
    assert "<img" in curve._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"joint": [[1, -1]]}, "negative"),
        ({"joint": [[0, 0]]}, "no positive"),
        ({"joint": [1, 2]}, "2 dimension"),
        ({"joint": [[1, np.nan]]}, "missing"),
        ({"joint": np.random.default_rng(0).random((20_000, 2))}, "smaller n_clusters"),
        ({"betas": []}, "betas must hold"),
        ({"betas": [-1]}, "Each β"),
        ({"betas": [np.inf]}, "infinite"),
        ({"gamma": 2}, "gamma"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"unit": "bans"}, "unit"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ib.InputError, match=message):
        ib.bottleneck_curve(**{"joint": BSC, "betas": [2]} | arguments)
