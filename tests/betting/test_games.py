"""The arithmetic of the bounds, against worked values and exact enumeration."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import ScoreGame
from infobound.betting.stakes import choose_stake
from infobound.betting.stefani import StefaniEvidence, stefani_margin
from infobound.betting.wealth import Bets, solve_bound, worst_case
from infobound.decoders.models.counts import blur_kernel, fit_counts, tabulate
from infobound.decoders.table_games import BlockCounts, TableGame, UpperGame, draw_counts
from infobound.measures.plugin import information


def bets(counts, q, stake=0.25, mix=0.05):
    counts = np.asarray(counts, float)
    labels = np.tile(np.arange(counts.shape[1]), len(counts))
    return Bets(
        labels,
        np.ravel(q),
        counts.ravel(),
        np.full(counts.size, stake),
        np.full(counts.size, mix),
        np.zeros(counts.size),
        np.ones(counts.size),
    )


def test_worked_example():
    wealth, law = worst_case(bets([[45, 5], [10, 40]], [[0.9, 0.1], [0.2, 0.8]]))
    assert wealth == pytest.approx(5.523785, abs=1e-6)
    assert law[0] == pytest.approx(0.557300, abs=1e-6)
    bound = solve_bound(wealth + math.log(0.1), np.array([100.0]), np.array([0.25]))
    assert bound == pytest.approx(0.130946, abs=1e-6)
    assert 1.025**100 * math.exp(-wealth) == pytest.approx(0.047145, abs=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_an_unfinished_minimisation_errs_low(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, 30)
    q = rng.dirichlet(np.full(labels, 0.05), 8) * (rng.random((8, labels)) < 0.9)
    problem = bets(rng.poisson(3, (8, labels)) + 1, q, stake=0.19, mix=0.01)
    converged, law = worst_case(problem)
    live = problem.likelihoods >= 1e-100
    ratios = np.divide(problem.likelihoods, law[problem.labels], where=live, out=np.zeros(live.size))
    assert converged == pytest.approx(
        problem.counts @ np.log1p(0.19 * np.log(0.01 + 0.99 * ratios)), abs=1e-6
    )
    assert all(worst_case(problem, steps=steps)[0] <= converged + 1e-9 for steps in (1, 2, 3, 5))


def test_the_minimum_matches_a_direct_search():
    problem = bets([[30, 2], [1, 7]], [[0.99, 0.01], [0.3, 0.7]])

    def total(p):
        ratios = problem.likelihoods / np.array([p, 1 - p])[problem.labels]
        return problem.counts @ np.log1p(0.25 * np.log(0.05 + 0.95 * ratios))

    assert worst_case(problem)[0] == pytest.approx(minimize_scalar(total, bounds=(0, 1)).fun, abs=1e-6)


def test_labels_that_the_decoder_never_saw_cost_the_floor_score():
    assert worst_case(bets([[4, 6]], [[0.0, 0.0]]))[0] == pytest.approx(
        10 * math.log1p(0.25 * math.log(0.05))
    )


def all_samples(joint, rows):
    flat = joint.ravel()
    for cells in itertools.product(range(flat.size), repeat=rows):
        yield np.divmod(np.array(cells), joint.shape[1]), flat[list(cells)].prod()


@pytest.mark.parametrize("joint", [[[0.45, 0.05], [0.05, 0.45]], [[0.72, 0.08], [0.18, 0.02]]])
def test_mean_evidence_at_the_truth_is_at_most_one(joint):
    joint, mean = np.array(joint), 0.0
    q = joint / joint.sum(axis=1, keepdims=True)
    for (t, y), chance in all_samples(joint, 5):
        counts = np.bincount(2 * t + y, minlength=4)
        met = counts > 0
        problem = Bets(*(column[met] for column in vars(bets(counts.reshape(2, 2), q, stake=0.3)).values()))
        mean += chance * math.exp(worst_case(problem)[0]) / (1 + 0.3 * information(joint)) ** 5
    assert 0.3 < mean <= 1


JOINT = np.array([[0.4, 0.1], [0.1, 0.4]])
CELLS = tabulate(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))[0]


def dealt(counts, rng):
    return BlockCounts.of_counts(draw_counts(counts, counts.sum() // 10, rng), counts, rng)


def test_a_game_aimed_at_the_truth_spends_most_of_its_level_and_no_more(at_most):
    rng, runs, delta = np.random.default_rng(0), 150, 0.25
    games = (TableGame(CELLS, dealt(rng.multinomial(20_000, JOINT.ravel()), rng)) for _ in range(runs))
    passed = sum(game.passes(information(JOINT), delta) for game in games)
    assert passed > runs * delta / 2
    assert at_most(passed, runs, delta)


def test_whole_games_leave_the_margin_that_their_level_needs():
    """Evidence of 1/δ from n rows takes a margin of √(2 v ln(1/δ)/n), for scores of variance v."""
    rng, rows, delta, truth = np.random.default_rng(0), 10**6, 0.01, information(JOINT)
    variance = (JOINT * np.log(4 * JOINT) ** 2).sum() - truth**2
    margin = math.sqrt(2 * variance * math.log(1 / delta) / (0.9 * rows))
    counts = np.rint(rows * JOINT.ravel()).astype(np.int64)
    lower = np.mean([TableGame(CELLS, dealt(counts, rng)).lower(delta) for _ in range(10)])
    upper = np.mean([-UpperGame(CELLS, dealt(counts, rng), 2).lower(delta) for _ in range(10)])
    assert truth - lower == pytest.approx(margin, rel=0.1)
    assert upper - truth == pytest.approx(margin, rel=0.1)


def test_a_block_is_decoded_from_earlier_rows_alone():
    rng = np.random.default_rng(0)
    t = rng.integers(0, 4, 400)
    y = np.where(rng.random(400) < 0.8, t, 0)
    changed = np.concatenate([y[:200], rng.integers(0, 9, 200)])
    edges = np.array([50, 100, 200, 400])
    played = []
    for labels in (y, changed):
        cells, index = tabulate(t, labels)
        played.append(list(TableGame(cells, BlockCounts.of_rows(index, 50)).rounds(edges)))
    for first, second in zip(*played, strict=True):
        np.testing.assert_allclose(first.forecast.means, second.forecast.means)
    np.testing.assert_allclose(played[0][1].values, played[1][1].values)


@pytest.mark.parametrize("seed", range(10))
def test_a_count_table_is_a_decoder(seed):
    rng = np.random.default_rng(seed)
    t, y, strata = np.indices((5, 4, 3)).reshape(3, -1)
    cells, index = tabulate(t, y, strata)
    table = fit_counts(cells, Tally.of_counts(np.bincount(index, rng.poisson(0.7, len(t)))))
    assert np.bincount(cells.code, table.likelihood).max() <= 1 + 1e-12
    cells, index = tabulate(t, y)
    kernels = (blur_kernel(rng.poisson(5, size), rng.random()) for size in (4, 4))
    blurred = fit_counts(
        replace(cells, blur=tuple(kernels)), Tally.of_counts(np.bincount(index, rng.poisson(0.7, len(t))))
    )
    assert np.bincount(cells.code, blurred.likelihood).max() <= 1 + 1e-12


@pytest.mark.parametrize("seed", range(40))
def test_no_stake_can_lose_everything(seed):
    rng = np.random.default_rng(seed)
    forecast = Forecast.of_ratios(rng.lognormal(rng.normal(), rng.random(), 30), deficit=rng.random() ** 4)
    edges = np.cumsum(rng.integers(1, 50, 6))
    for aim in (None, (rng.lognormal(0, 2), -rng.lognormal(0, 3))):
        for block in range(5):
            stake, mix = choose_stake(forecast, edges, block, rng.random() / 2, aim)
            assert 0 <= stake * abs(math.log(mix)) <= 0.9 + 1e-12


def test_a_bounded_score_keeps_its_level_and_has_power(at_most):
    rng = np.random.default_rng(0)
    games = [ScoreGame(rng.random(600) < 0.9, 100) for _ in range(300)]
    assert at_most(sum(game.passes(0.9, 0.1) for game in games), 300, 0.1)
    assert np.mean([game.passes(0.85, 0.1) for game in games]) > 0.85


@pytest.mark.parametrize(
    ("sizes", "margin"),
    [
        ((2, 2, 2500), 0.453652),
        ((10, 10, 2500), 2.174742),
        ((16, 10, 2500), 2.771385),
        ((10, 16, 10**6), 0.207890),
    ],
)
def test_stefani_margins(sizes, margin):
    assert stefani_margin(*sizes, 0.1) == pytest.approx(margin, abs=1e-6)


def test_stefani_p_value_inverts_its_bound():
    evidence = StefaniEvidence(0.6, 2, 2, 2500)
    assert evidence.p_value(evidence.lower(0.03)) == pytest.approx(0.03)
    assert evidence.p_value(0.59) == 1
    assert stefani_margin(5000, 5000, 100, 0.1) == math.log(5000)


@pytest.mark.parametrize("least", [0.0, -1.0])
def test_the_lowest_score_cannot_ruin_a_bet(least):
    game = ScoreGame(np.append(np.full(100, 0.01), np.full(3, least)), 100, least=least)
    forecast = next(game.rounds(np.array([100, 103]))).forecast
    stake, _ = choose_stake(forecast, np.array([100, 103]), 0, 1e-9, (0.0, 0.0))
    assert 1 + stake * least >= 0.01


def test_a_rare_miss_does_not_ruin_a_bound_and_a_steady_score_is_bet_on_boldly():
    rng = np.random.default_rng(0)
    assert np.mean([ScoreGame(rng.random(220) < 0.97, 20).lower(0.05) for _ in range(200)]) > 0.915
    assert np.mean([ScoreGame(rng.uniform(0.88, 0.92, 220), 20).lower(0.05) for _ in range(20)]) > 0.885
