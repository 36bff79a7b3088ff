"""The paired test's arithmetic: no row can ruin a bet, and its evidence has mean at most one."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from infobound.betting.bettor import Bettor, Round
from infobound.betting.forecasts import MAX_LOSS
from infobound.betting.shares import Envelope, PairedRows, ShareEvidence, ShareOutlook
from infobound.betting.wealth import highest_refuted


def every_cell(rng, labels=3):
    """One row for each code and label, with the baseline at its ceiling."""
    envelope = Envelope(rng.dirichlet(np.full(labels, 0.3), 4), rng.uniform(1e-3, 1, (4, labels)))
    codes, y = np.indices((4, labels)).reshape(2, -1)
    return PairedRows(y, envelope.floors.ravel(), envelope.ceilings.ravel(), codes), envelope


@pytest.mark.parametrize("seed", range(20))
def test_the_boldest_bet_is_positive_and_convex_on_the_worst_row(seed):
    rng = np.random.default_rng(seed)
    (rows, envelope), share = every_cell(rng), rng.random()
    evidence = ShareEvidence(rows, ShareOutlook.of(rows, envelope))
    for mix in range(len(envelope.depths(share))):
        played = evidence._game(share, mix).block(slice(None))
        stake = MAX_LOSS / played.forecast.depths[0]
        assert (1 + stake * played.offsets >= max(1 - MAX_LOSS, stake * played.slope) - 1e-12).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_weighted_minimum_matches_a_direct_search(seed):
    rng = np.random.default_rng(seed)
    labels, offsets, weights = np.arange(30) % 2, rng.uniform(-1, 1, 30), rng.random(30)
    played = Round(None, np.ones(30), np.ones(30), labels, weights, offsets, 0.3)

    def total(p):
        scores = offsets - 0.3 * np.log(np.array([p, 1 - p])[labels])
        return np.log(1 + weights * 0.5 * (scores - 0.1) / (1 + 0.5 * 0.1)).sum()

    found = Bettor().step(played, 0.5, 0.0).settled(0.1, tolerance=1e-9).evidence(0.1)
    assert found == pytest.approx(minimize_scalar(total, bounds=(0, 1)).fun, abs=1e-6)


def test_mean_evidence_at_the_true_share_is_at_most_one():
    joint = np.array([[0.45, 0.05], [0.1, 0.1], [0.03, 0.27]])  # the code joins the first two kinds
    baseline, base = joint / joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
    decoder = np.array([joint[:2].sum(axis=0) / 0.7] * 2 + [baseline[2]])
    share = (joint * np.log(decoder / base)).sum() / (joint * np.log(baseline / base)).sum()
    offsets, mean = (np.log(decoder) - share * np.log(baseline)).ravel(), 0.0
    for cells in map(np.array, itertools.combinations_with_replacement(range(6), 6)):
        orders = math.factorial(6) / math.prod(map(math.factorial, np.bincount(cells)))
        played = Round(None, np.ones(6), np.ones(6), cells % 2, None, offsets[cells], 1 - share)
        mean += (
            orders * joint.ravel()[cells].prod() * math.exp(Bettor().step(played, 0.6, 0.0).settled().wealth)
        )
    assert 0.8 < mean <= 1


def test_rising_shares_stop_at_the_first_failure(monkeypatch):
    monkeypatch.setattr(ShareEvidence, "passes", lambda self, share, delta: not 0.85 < share < 0.9)
    assert ShareEvidence(None, None).reach(0.95, 0.05) == 0.8


@pytest.mark.parametrize("root", [-1, 0.013, 0.5, 0.99, 2])
def test_the_level_found_was_itself_refuted(root):
    found = highest_refuted(lambda level: 50 * math.tanh(root - level), 0, 1, 1e-4)
    assert found == pytest.approx(np.clip(root, 0, 1), abs=1e-3)
    assert found <= max(root, 0)
