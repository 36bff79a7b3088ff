"""Each metric at the boundary, where the truth only just misses the level; and its power further in."""

from dataclasses import replace

import numpy as np
import pytest

from infobound.betting.games import ScoreGame
from infobound.metrics.catalogue import at_least, within_baseline
from infobound.metrics.predictions import Accuracy
from infobound.metrics.requirement import Requirement

RUNS, DELTA = 120, 0.2


def share_of(level):
    return Requirement.of(f"{100 * level}%", "nats")


def passes(world, requirements, rows, runs=RUNS, **settings):
    rng = np.random.default_rng(0)
    return sum(bool(world.certify(requirements, rows, rng, DELTA, **settings).certified) for _ in range(runs))


@pytest.mark.parametrize(
    ("name", "rows", "exact_depth"),
    [
        ("graded", 1000, True),
        ("graded", 1000, False),
        ("miscalibrated", 1000, True),
        ("weighted", 2000, True),
        ("case-control", 1000, True),
        ("hidden region", 1500, True),
        ("hidden region", 1500, False),
        ("rare label", 30_000, True),
    ],
)
def test_a_share_just_above_the_truth_seldom_passes(name, rows, exact_depth, worlds, at_most):
    world, runs = worlds[name], RUNS if rows < 10_000 else 25
    assert world.share < 1
    found = passes(world, [share_of(world.share + 1e-6)], rows, runs, exact_depth=exact_depth)
    assert at_most(found, runs, DELTA)


@pytest.mark.parametrize(
    ("name", "rows", "margin"),
    [("graded", 3000, 0.1), ("weighted", 6000, 0.12), ("rare label", 300_000, 0.2)],
)
def test_a_share_clearly_below_the_truth_passes(name, rows, margin, worlds):
    runs = 20 if rows < 10_000 else 2
    assert passes(worlds[name], [share_of(worlds[name].share - margin)], rows, runs) >= 0.85 * runs


def test_no_share_of_a_baseline_that_knows_nothing_passes(worlds, at_most):
    world = worlds["ignorant baseline"]
    assert world.extracted(world.baseline) <= 0 < world.information
    assert at_most(passes(world, [share_of(0.95)], 1000, 60), 60, DELTA)


@pytest.mark.parametrize("name", ["graded", "weighted"])
def test_what_is_left_of_a_missed_level_is_true_and_close(name, worlds, at_most):
    world, rng = worlds[name], np.random.default_rng(1)
    for asked, truth in [
        (share_of(world.share + 0.04), world.share),
        (Requirement.of(world.information + 0.02, "nats"), world.information),
    ]:
        results = [world.certify([asked], 2000, rng, DELTA) for _ in range(50)]
        shown = [each.choose("code").requirements[0].level for each in results if each.available]
        assert at_most(sum(level > truth for level in shown), 50, DELTA)
        assert len(shown) > 35
        assert np.median(shown) > 0.7 * truth


@pytest.mark.parametrize("name", ["graded", "weighted", "hidden region"])
def test_a_menus_bounds_on_information_and_share_hold_together(name, worlds, at_most):
    world, rng, information = worlds[name], np.random.default_rng(2), Requirement.of(None, "nats")
    asked = [information, replace(information, metric="share")]
    outcomes = [world.certify(asked, 2000, rng, DELTA).candidates[0] for _ in range(80)]
    bounds = np.array([[each.lower, *each.other_bounds] for each in outcomes if each.tested])
    assert at_most((bounds > [world.information, world.share]).any(axis=1).sum(), 80, DELTA)
    if name != "hidden region":
        assert (np.median(bounds, axis=0) > [0.7 * world.information, 0.8 * world.share]).all()


@pytest.mark.parametrize("name", ["graded", "weighted", "case-control"])
@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_a_floor_on_a_metric(metric, name, worlds, at_most):
    world = worlds[name]
    truth = world.value(metric, world.decoder)
    assert at_most(passes(world, [at_least(metric, truth + 1e-9, "")], 600, 80), 80, DELTA)
    assert passes(world, [at_least(metric, truth - 0.05, "")], 10_000, 10) >= 9


@pytest.mark.parametrize("name", ["miscalibrated", "weighted"])
@pytest.mark.parametrize("metric", ["accuracy", "auc", "brier", "log_loss"])
def test_a_margin_to_the_baseline(metric, name, worlds, at_most):
    world = worlds[name]
    loss = -world.lead(metric)
    assert at_most(passes(world, [within_baseline(metric, loss - 1e-9)], 600, 80), 80, DELTA)
    assert passes(world, [within_baseline(metric, loss + 0.04)], 12_000, 10) >= 9


def test_auc_with_a_rare_label(worlds, at_most):
    world = worlds["rare label"]
    truth = world.value("auc", world.decoder)
    assert at_most(passes(world, [at_least("auc", truth + 1e-9, "")], 20_000, 40), 40, DELTA)


@pytest.mark.parametrize("short", range(4))
def test_many_requirements_share_one_delta(short, worlds, at_most):
    """One of them is just out of reach and the others are easy, which is the worst case."""
    world, slack = worlds["weighted"], np.where(np.arange(4) == short, -1e-6, 0.12)
    asked = [
        share_of(world.share - 2 * slack[0]),
        at_least("auc", world.value("auc", world.decoder) - slack[1], ""),
        at_least("accuracy", world.value("accuracy", world.decoder) - slack[2], ""),
        within_baseline("brier", slack[3] - world.lead("brier")),
    ]
    assert at_most(passes(world, asked, 1500, 50), 50, DELTA)


def test_weighted_information_is_that_of_the_weighted_population(worlds, at_most):
    world = worlds["weighted"]
    assert at_most(passes(world, [Requirement.of(world.information + 1e-9, "nats")], 1500), RUNS, DELTA)
    assert passes(world, [Requirement.of(0.7 * world.information, "nats")], 6000, 10) >= 9


def test_a_menu_with_shares_halves_delta(worlds):
    information = Requirement.of(None, "nats")
    both, alone = (
        worlds["graded"].certify(asked, 1000, np.random.default_rng(0), delta).candidates[0]
        for asked, delta in [([information, replace(information, metric="share")], 0.2), ([information], 0.1)]
    )
    assert both.lower == alone.lower > 0


def test_a_requirement_that_looked_easy_is_still_tested(worlds, monkeypatch):
    monkeypatch.setattr(Accuracy, "evidence", lambda *_: ScoreGame(np.zeros(100), 10))
    assert passes(worlds["graded"], [share_of(0.5), at_least("accuracy", 0.1, "")], 3000, 3) == 0


@pytest.mark.parametrize("name", ["miscalibrated", "weighted"])
@pytest.mark.parametrize("metric", ["accuracy", "auc", "brier", "log_loss"])
def test_each_metric_measures_what_its_name_says(metric, name, worlds):
    world = worlds[name]
    outcome = world.certify([within_baseline(metric, 0.2)], 200_000, np.random.default_rng(0)).candidates[0]
    assert outcome.estimate == pytest.approx(abs(world.value(metric, world.decoder)), abs=0.007)
    assert [*outcome.others.values()] == pytest.approx([world.lead(metric)], rel=0.3)


def test_a_failure_names_the_requirement_that_was_missed(worlds, monkeypatch):
    monkeypatch.setattr(Accuracy, "evidence", lambda *_: ScoreGame(np.zeros(100), 10))
    asked = [share_of(0.5), at_least("accuracy", 0.1, "")]
    result = worlds["graded"].certify(asked, 3000, np.random.default_rng(0), DELTA)
    assert "could not show accuracy ≥ 0.1" in result.reason
    assert [each.level for each in result.fallback.requirements] == [0.5, None]
