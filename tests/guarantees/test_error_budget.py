"""Bounds that are stated together share δ."""

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.bayes.certificates.risk import certify_risk
from infobound.betting.games import Game
from infobound.betting.shares import Envelope, PairedRows, ShareEvidence, ShareOutlook
from infobound.compression.watching import check
from infobound.compression.watching.alarm import Alarm

JOINT = np.array([[0.4, 0.1], [0.1, 0.4]])
RATIOS = np.log(JOINT / 0.25)
TRUTH = float((JOINT * RATIOS).sum())
VARIANCE = float((JOINT * RATIOS**2).sum()) - TRUTH**2

# The margin of a bound at level α grows as √ln(1/α), so at this δ it is 2.8 times as wide for δ/2 as for δ.
DELTA = 0.9


def margin(level, rows):
    """How far from the truth the best bet leaves a bound, on a large sample with the law's own shares."""
    return np.sqrt(2 * VARIANCE * np.log(1 / level) / rows)


def rows_in_proportion(count):
    cells = np.repeat(np.arange(4), np.rint(JOINT.ravel() * count).astype(int))
    t, y = np.divmod(np.random.default_rng(count).permutation(cells), 2)
    return pd.DataFrame({"t": t}), y


def test_a_menu_divides_delta_among_its_bounds():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 6000)
    flips = {"rough": 0.3, "fair": 0.2, "good": 0.1, "best": 0.02}
    codes = {name: y ^ (rng.random(len(y)) < chance) for name, chance in flips.items()}

    def bounds(costs, delta):
        menu = ib.select(codes, y, cost=dict(zip(codes, costs, strict=True)), delta=delta)
        return menu.table.set_index("name").lower.dropna()

    # Costs do not change the split, and the best candidate is alone on the menu when it is the cheapest.
    among_four, alone = bounds([1, 2, 3, 4], 0.2), bounds([4, 3, 2, 1], 0.05)
    assert (len(among_four), len(alone)) == (4, 1)
    assert among_four["best"] == pytest.approx(alone["best"], rel=1e-9)
    assert among_four["best"] < bounds([4, 3, 2, 1], 0.2)["best"]


def test_the_lower_end_of_an_interval_gets_half_of_delta():
    counts = JOINT * 1000
    both = ib.mutual_information(counts=counts, side="both", delta=0.2)
    assert both.lower == pytest.approx(ib.mutual_information(counts=counts, delta=0.1).lower, rel=1e-9)
    assert both.lower < ib.mutual_information(counts=counts, delta=0.2).lower


def test_the_upper_end_of_an_interval_gets_half_of_delta():
    rows = 10**6
    found = [ib.mutual_information(counts=JOINT * rows, side="both", delta=DELTA, rng=s) for s in range(8)]
    assert np.mean([each.upper for each in found]) - TRUTH == pytest.approx(margin(DELTA / 2, rows), rel=0.3)


def test_the_ends_of_a_checks_interval_share_delta():
    """The upper end also refutes the floor, as one of two tests that divide a fifth of δ."""
    rows = 100_000
    code, new = ib.compress(*rows_in_proportion(2000), by="rules", floor=0.1), rows_in_proportion(rows)
    found = [code.check(*new, delta=DELTA, rng=seed) for seed in range(8)]
    assert TRUTH - np.mean([each.lower for each in found]) == pytest.approx(margin(DELTA / 2, rows), rel=0.3)
    assert np.mean([each.upper for each in found]) - TRUTH == pytest.approx(margin(DELTA / 10, rows), rel=0.2)


def test_a_checks_tests_divide_delta(monkeypatch):
    """All must be proved, so they may share one part. Any may be refuted, so each needs its own."""
    spent, decide = [], check.decide
    monkeypatch.setattr(check, "decide", lambda *given: spent.append(given[-2:]) or decide(*given))
    code = ib.compress(*rows_in_proportion(2000), floor="50%", min_accuracy=0.7, min_auc=0.7)
    assert len(code.check(*rows_in_proportion(1000), delta=0.1).findings) == len(spent) == 4
    proving, refuting = np.array(spent).T
    assert proving.max() + refuting.sum() == pytest.approx(0.1)


def test_each_bet_of_a_certificate_gets_delta_and_no_more(monkeypatch):
    """A candidate must pass them all: that the baseline knows something, the share, and each score."""
    spent, aim = [], Game._aim
    monkeypatch.setattr(Game, "_aim", lambda *given: spent.append(given[-1]) or aim(*given))
    assert ib.compress(*rows_in_proportion(2000), floor="50%", min_auc=0.7, delta=0.1).certified
    assert len(spent) >= 3
    assert set(spent) == {0.1}


def test_a_shares_lower_bound_has_the_margin_of_its_delta():
    """The baseline knows the law, and the decoder errs toward the base rate."""
    rows, blurred = 200_000, np.array([[0.7, 0.3], [0.3, 0.7]])
    X, y = rows_in_proportion(rows)
    paired = PairedRows(y, blurred[X.t, y], 2 * JOINT[X.t, y])
    kept, full = np.log(2 * paired.decoder), RATIOS[X.t, y]
    share = kept.mean() / TRUTH
    expected = np.sqrt(2 * np.var(kept - share * full) * np.log(1e6) / rows) / TRUTH
    outlook = ShareOutlook.of(paired, Envelope(np.full((1, 2), 0.3), np.full((1, 2), 0.8)))
    assert share - ShareEvidence(paired, outlook).lower(1e-6) == pytest.approx(expected, rel=0.15)


def test_an_alarm_waits_for_the_evidence_that_delta_asks():
    X, y = rows_in_proportion(20_000)
    base, chances, evidence = np.full(2, 0.5), 2 * JOINT[X.t, y], []
    alarm = Alarm.start(base)
    for block in np.arange(len(y)).reshape(-1, 50):
        scored = PairedRows(y[block], chances[block], chances[block])
        alarm = alarm.after(scored, base, np.full(2, 0.8), TRUTH + 0.05, 1e-4)
        evidence.append(alarm.evidence)
    assert alarm.raised_at == 50 * (1 + np.flatnonzero(np.array(evidence) >= np.log(1e4))[0])


def test_a_monitors_level_and_its_alarm_share_delta(monkeypatch):
    code, spent, after = ib.compress(*rows_in_proportion(2000), floor="50%", delta=0.1), [], Alarm.after
    monkeypatch.setattr(Alarm, "after", lambda *given, **named: spent.append(given[-1]) or after(*given))
    monitor = code.monitor()
    monitor.update(*rows_in_proportion(1000))
    assert monitor._risk > 0
    assert spent == [pytest.approx(0.1 - monitor._risk)]


def test_a_risk_certificate_is_the_pac_bayes_bound_at_its_delta():
    losses = np.arange(500) % 5 == 0
    found = certify_risk(1.0 * losses, 3.0, loss="0-1", scale=1.0, baseline=None, delta=0.05)
    divergence = 0.2 * np.log(0.2 / found.bound) + 0.8 * np.log(0.8 / (1 - found.bound))
    assert divergence == pytest.approx((3.0 + np.log(2 * np.sqrt(500) / 0.05)) / 500, rel=1e-4)
