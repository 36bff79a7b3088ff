"""Every kind of decoder: its likelihoods form a law, it sees no row early, and it finds what it is for."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group

import infobound as ib
from infobound.betting.forecasts import Tally
from infobound.betting.games import cut
from infobound.data.checks import as_frame
from infobound.data.streams import Streams
from infobound.decoders import plans
from infobound.decoders.base import Problem, Sequenced
from infobound.decoders.kinds.swapped import SwappedPlan
from infobound.decoders.kinds.symbols import SymbolsPlan
from infobound.decoders.models.counts import blur_kernel, fit_counts, fit_tables, tabulate
from infobound.decoders.plans import plan_decoder
from infobound.decoders.row_games import plan_given
from infobound.decoders.smooth_plan import Chain, Entries, SmoothColumnPlan, SmoothPlan
from infobound.decoders.table_games import table_forecasts
from infobound.decoders.targets import Target

PILOT, ROWS = 600, 1000


def gaussian(rho):
    return -math.log1p(-(rho**2)) / 2


def column(rng, rows):
    x = rng.normal(size=rows)
    return x, 0.8 * x + 0.6 * rng.normal(size=rows), gaussian(0.8)


def spread(rng, rows):
    """Scales of 1/3 and 3; the truth is by quadrature."""
    x = rng.normal(size=(rows, 2))
    grid = np.linspace(-25, 25, 20_001)
    mixed = (
        sum(np.exp(-((grid / scale) ** 2) / 2) / scale for scale in (1 / 3, 3)) / 2 / math.sqrt(2 * math.pi)
    )
    truth = -(mixed * np.log(mixed)).sum() * (grid[1] - grid[0]) - math.log(2 * math.pi * math.e) / 2
    return x, np.where(x[:, 0] > 0, 3, 1 / 3) * rng.normal(size=rows), truth


def rotated(rng, rows):
    """Two directions of four matter, and the label's tails are heavy."""
    x, y = rng.normal(size=(2, rows, 4))
    y[:, :2] = 0.8 * x[:, :2] + 0.6 * y[:, :2]
    return (
        x @ ortho_group.rvs(4, random_state=1),
        np.sinh(2 * y @ ortho_group.rvs(4, random_state=2)),
        2 * gaussian(0.8),
    )


def word(rng, rows):
    """The label gives the word away, but not by its mean."""
    t, y = rng.integers(0, 4, rows), rng.normal(size=(rows, 6))
    y[:, 0] = abs(y[:, 0]) * np.where(t % 2, 1, -1)
    y[:, 1] = abs(y[:, 1]) * np.where(t // 2 == t % 2, 1, -1)
    return np.array(list("abcd"))[t], y, math.log(4)


def symbols(rng, rows):
    """The label is the majority of three hidden bits, one in each byte."""
    codes = rng.integers(0, 64, (rows, 3), dtype=np.uint8)
    return codes, (np.random.default_rng(0).permutation(64)[codes] < 32).sum(axis=1) >= 2, math.log(2)


LAWS = {
    "column": (column, SmoothColumnPlan, 0.65),
    "spread": (spread, object, 0.6),
    "rotated": (rotated, SmoothPlan, 0.65),
    "word": (word, SwappedPlan, 0.85),
    "symbols": (symbols, SymbolsPlan, 0.6),
}


def planned(name, weights=None, **fixed):
    t, y, _ = LAWS[name][0](np.random.default_rng(0), ROWS)
    kind = "vector" if y.ndim == 2 else "numeric" if y.dtype.kind == "f" else "class"
    t, y = as_frame(t, "t"), y.astype(np.int64 if kind == "class" else np.float64)
    target = Target(
        kind, y[:PILOT], Streams.of(0), weights=None if weights is None else weights[:PILOT], **fixed
    )
    return plan_decoder(t.iloc[:PILOT], target, ROWS - PILOT), Sequenced(t, y, PILOT, weights=weights), target


@pytest.mark.parametrize("name", LAWS)
def test_a_bet_does_not_depend_on_its_own_block_or_later_ones(name):
    plan, rows, _ = planned(name)
    assert isinstance(plan, LAWS[name][1])
    # Only the first row of the second block stays.
    order = np.r_[:801, np.random.default_rng(1).integers(0, PILOT, ROWS - 801)]
    changed = replace(rows, y=rows.y[order], t=rows.t.iloc[np.r_[:801, 199:398]])
    edges = np.array([PILOT, 800, ROWS])
    for ours, theirs in zip(*(plan.game(each).rounds(edges) for each in (rows, changed)), strict=True):
        assert ours.forecast.means == pytest.approx(theirs.forecast.means)
    assert plan.likelihoods(changed)[:201] == pytest.approx(plan.likelihoods(rows)[:201], rel=1e-4)


def offered(kind):
    """Every plan that any decoder of the list offers for a label of that kind, with the rows."""
    rng = np.random.default_rng(0)
    t = rng.integers(0, 20, (ROWS, 2))
    y = t + 3 * rng.normal(size=t.shape)
    y = {"class": (y[:, 0] > 7) * 1 + (y[:, 1] > 12), "numeric": y[:, 0], "vector": y}[kind]
    t, target = as_frame(t, "t"), Target(kind, y[:300], Streams.of(0))
    problem = Problem(t.iloc[:300], target, ROWS - 300, plans._solve)
    found = [plan for decoder in plans.DECODERS for plan in decoder(problem, None)]
    assert len(found) >= 2
    return found, Sequenced(t, y, 300)


@pytest.mark.parametrize("kind", ["class", "numeric", "vector"])
def test_no_decoder_is_refitted_on_the_rows_that_it_bets_on(kind):
    found, rows = offered(kind)
    changed = replace(rows, y=rows.y[np.r_[:601, ROWS - 1 : 600 : -1]])
    edges = np.array([300, 600, *range(601, 604), ROWS])  # a refit is due at row 600
    for plan in found:
        ours, theirs = (list(plan.game(each).rounds(edges))[1] for each in (rows, changed))
        assert ours.values == pytest.approx(theirs.values, rel=1e-5), type(plan)


@pytest.mark.parametrize("kind", ["class", "numeric", "vector"])
def test_every_decoder_sums_to_at_most_one(kind):
    found, rows = offered(kind)
    for plan in found:
        examples = np.unique(plan.quantiser(rows.y), return_index=True)[1]
        one_code = rows.t.iloc[np.r_[:300, [400] * len(examples)]]
        every_level = Sequenced(one_code, rows.y[np.r_[:300, examples]], 300)
        assert 0.5 < plan.likelihoods(every_level).sum() <= 1 + 1e-6, type(plan)


@pytest.mark.parametrize("case", ["plain", "weights", "strata", "blur"])
def test_tables_fitted_together_are_those_fitted_apart(case):
    rng = np.random.default_rng(0)
    t = rng.integers(0, 9, 400)
    y = np.where(rng.random(400) < 0.4, t % 5, rng.integers(0, 5, 400))
    cells, index = tabulate(t, y, rng.integers(0, 3, 400) if case == "strata" else None)
    if case == "blur":
        cells = replace(cells, blur=(blur_kernel(np.ones(9), 0.3), blur_kernel(np.ones(5), 0.3)))
    weights = rng.random(400) if case == "weights" else None
    tallies = [
        Tally.of_rows(rows, cut(weights, slice(rows))).merged(index[:rows], len(cells.code))
        for rows in (1, 12, 60, 400)
    ]
    together = fit_tables(cells, tallies, to_bet=4)
    for tally, table, forecast in zip(tallies, together, table_forecasts(together), strict=True):
        [alone] = fit_tables(cells, [tally], to_bet=1)
        assert table.likelihood == pytest.approx(alone.likelihood)
        assert table.ratios == pytest.approx(alone.ratios)
        assert forecast.bounds(1000, 0.05) == pytest.approx(table_forecasts([alone])[0].bounds(1000, 0.05))


def test_a_smooth_law_is_refitted_on_earlier_blocks_alone():
    x, y, _ = column(np.random.default_rng(0), 400)
    plan = plan_decoder(as_frame(x[:50], "t"), Target("numeric", y[:50], Streams.of(0)), 350)
    games = (plan.game(Sequenced(as_frame(x, "t"), labels, 50)) for labels in (y, np.r_[y[:201], -y[201:]]))
    ours, theirs = ([*game.rounds(np.array([50, 200, 400]))][-1] for game in games)
    assert ours.values[0] == theirs.values[0]
    assert ours.forecast.rows == 200


@pytest.mark.parametrize("bold", [False, True])
def test_a_chain_of_smooth_laws_sums_to_one_over_its_grid(bold):
    rng, sizes = np.random.default_rng(0), (5, 3, 14, 2)
    levels = rng.integers(0, sizes, (500, 4))
    levels[:, 1] = levels[:, 2] // 5
    entries = Entries((levels + 2 * rng.normal(size=levels.shape))[:, :, None], levels)
    chain = Chain(sizes).fitted(entries, Tally.of_rows(500), bold)[0]
    grid = np.indices(sizes).reshape(4, -1).T
    for scores in (entries.scores[0], np.full((4, 1), np.nan), np.full((4, 1), np.inf)):
        assert chain.likelihoods(Entries(np.tile(scores, (len(grid), 1, 1)), grid)).sum() == pytest.approx(1)


def test_a_bold_table_is_a_law_whichever_cells_later_rows_add():
    rng = np.random.default_rng(0)
    counts = rng.poisson(1.5, 12) * (rng.random(12) < 0.8)
    every, seen = np.indices((3, 4)).reshape(2, -1), counts > 0
    full = fit_tables(tabulate(*every)[0], [Tally.of_counts(counts)], to_bet=1)[0].likelihood
    sparse = fit_tables(tabulate(*every[:, seen])[0], [Tally.of_counts(counts[seen])], to_bet=1)[0].likelihood
    assert not np.allclose(full, fit_counts(tabulate(*every)[0], Tally.of_counts(counts)).likelihood)
    assert full.reshape(3, 4).sum(axis=1) == pytest.approx(1)
    assert full[seen] == pytest.approx(sparse)


@pytest.mark.parametrize("name", ["column", "spread", "rotated", "word"])
def test_fixed_levels_are_kept(name):
    plan, rows, target = planned(name, fixed_levels=6)
    assert np.array_equal(plan.quantiser(rows.y), target.ladder[0][0](rows.y))


@pytest.mark.parametrize("name", LAWS)
def test_bounds_come_near_the_truth_and_stay_below_it(name):
    draw, _, share = LAWS[name]
    t, y, truth = draw(np.random.default_rng(1), 3000)
    assert share * truth < ib.mutual_information(t, y).lower < truth


@pytest.mark.parametrize("name", LAWS)
def test_weights_and_strata_decide_what_is_bounded(name):
    """In half of the rows the label is shuffled. Those hold nothing, and the others the whole truth."""
    rng = np.random.default_rng(2)
    t, y, truth = LAWS[name][0](rng, 2400)
    real = rng.random(2400) < 0.5
    y[~real] = rng.permutation(y[~real])
    assert ib.mutual_information(t, y, weights=~real, delta=0.01).lower == 0
    assert 0.3 * truth < ib.mutual_information(t, y, weights=real).lower < truth
    assert 0 < ib.mutual_information(t, y, given=real).lower < truth / 2


def independent_heavy_tails(rng, rows):
    widths = [(1, 1), (3, 1), (1, 3), (3, 3)][rng.integers(4)]
    return *(rng.standard_cauchy((rows, width)) for width in widths), 0.0


def shuffled(draw):
    def independent(rng, rows):
        t, y, _ = draw(rng, rows)
        return t, rng.permutation(y), 0.0

    return independent


COVERED = {name: law[0] for name, law in LAWS.items()}
COVERED |= {f"independent {name}": shuffled(draw) for name, draw in COVERED.items()}
COVERED["independent heavy tails"] = independent_heavy_tails


@pytest.mark.parametrize("runs", [6, pytest.param(100, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", COVERED)
def test_coverage(name, runs, at_most):
    rng, delta = np.random.default_rng(3), 0.05 if runs < 50 else 0.3
    samples = (COVERED[name](rng, 500) for _ in range(runs))
    misses = sum(
        ib.mutual_information(t, y, delta=delta, independent=True).lower > truth for t, y, truth in samples
    )
    assert at_most(misses, runs, delta)


def test_bold_bets_keep_the_level_on_small_independent_samples(at_most):
    rng = np.random.default_rng(4)
    tables = [
        ib.mutual_information(counts=rng.multinomial(60, [1 / 6] * 6).reshape(2, 3), delta=0.2)
        for _ in range(200)
    ]
    numbers = [ib.mutual_information(*rng.standard_t(1, (2, 60)), delta=0.2) for _ in range(50)]
    assert at_most(sum(each.lower > 0 for each in tables), 200, 0.2)
    assert at_most(sum(each.lower > 0 for each in numbers), 50, 0.2)


def test_small_samples_show_weak_relations():
    rng = np.random.default_rng(5)
    tables = [rng.multinomial(100, [0.35, 0.15, 0.15, 0.35]).reshape(2, 2) for _ in range(200)]
    assert np.mean([ib.mutual_information(counts=table).lower > 0 for table in tables]) > 0.47
    pairs = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], (40, 300))
    assert np.mean([ib.mutual_information(*pair.T).lower > 0 for pair in pairs]) > 0.45
    assert np.median([ib.mutual_information(*column(rng, 100)[:2]).estimate for _ in range(25)]) > 0.35


@pytest.mark.parametrize("width", [1, 2, 9, 25])
def test_a_wider_label_loses_little(width):
    rng = np.random.default_rng(6)
    x, y = rng.normal(size=(4000, 3)), rng.normal(size=(4000, width))
    y[:, 0] = x[:, 0] ** 2 + 0.28 * y[:, 0]
    assert ib.mutual_information(x, y).lower > 0.8


def test_a_shared_scale_is_found():
    rng = np.random.default_rng(7)
    both = rng.normal(size=(3000, 6)) / np.sqrt(rng.chisquare(2, (3000, 1)))
    assert 0.18 < ib.mutual_information(both[:, :3], both[:, 3:]).lower < 0.291


def test_select_ranks_four_bytes_above_one():
    codes, y, _ = symbols(np.random.default_rng(8), 3000)
    found = ib.select({"one": codes[:, 0], "all": codes}, y, floor=0.4, cost={"one": 1, "all": 3})
    assert found.chosen == "all"


def test_an_estimate_that_the_rows_limit_says_so():
    rng = np.random.default_rng(9)
    x = rng.normal(size=(2000, 20))
    assert "may be far higher" in str(ib.mutual_information(x, 0.8 * x + 0.6 * rng.normal(size=x.shape)))
    assert "may be far higher" not in str(ib.mutual_information(*column(rng, 2000)[:2]))
    assert "may be far higher" not in str(ib.mutual_information(counts=10 * np.eye(10)))


@pytest.mark.parametrize("rows", [30, 90, 400])
def test_awkward_columns_do_no_harm(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    t = pd.DataFrame(
        {
            "gaps": np.where(x > 1, np.nan, x),
            "far": np.where(x < -1, np.inf, x * 1e300),
            "flat": 1.0,
            "none": np.nan,
        }
    )
    for y in (x, np.maximum(x, 1), np.column_stack([x, x, 0 * x]), np.column_stack([0 * x, x > 1.5]) + 0.5):
        for code in (t, t["gaps"], t["none"], t[["flat", "none"]]):
            assert 0 <= ib.mutual_information(code, y, target_type="numeric").lower < math.log(rows)


@pytest.mark.parametrize("width", [1, 3])
def test_what_a_stratum_explains_does_not_count(width):
    rng = np.random.default_rng(10)
    given = rng.integers(0, 2, 2000)
    x, y = rng.normal(size=(2000, 2)), rng.normal(size=(2000, width))
    y[:, 0] = 0.8 * x[:, 0] + 0.6 * y[:, 0] + 4 * given
    assert 0.2 < ib.mutual_information(x, y, given=given).lower < gaussian(0.8)


def test_swapped_sides_keep_their_strata():
    plan, rows, _ = planned("word")
    strata = pd.factorize(rows.t.iloc[:, 0])[0]
    table = replace(plan, inner=plan_given(np.ones(PILOT), Target("class", strata[:PILOT], Streams.of(0))))
    assert table.game(replace(rows, strata=strata)).stratum.tolist() == [0, 1, 2, 3]


def test_a_smooth_bet_carries_the_weights():
    weights = np.random.default_rng(0).random(ROWS)
    plan, rows, _ = planned("rotated", weights)
    [played] = plan.game(rows).rounds(np.array([PILOT, ROWS]))
    assert np.array_equal(played.weights, weights[PILOT:])
