"""Bounds that are stated together share δ."""

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.watching import check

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
