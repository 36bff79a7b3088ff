"""`select` on the user's own scores, on shares of a candidate, and with weights."""

import json

import numpy as np
import pandas as pd
import pytest

import infobound as ib


def recalls(mean, rows, rng):
    return rng.beta(5.25 * mean, 5.25 * (1 - mean), rows)


def test_the_cheapest_setting_above_the_floor_wins(tmp_path):
    rng = np.random.default_rng(0)
    means = {"pq8": 0.8, "pq32": 0.93, "int8": 0.98}
    scores, cost = (
        {name: ib.Scores(recalls(mean, 800, rng)) for name, mean in means.items()},
        {"pq8": 8, "pq32": 32, "int8": 384},
    )
    result = ib.select(scores, floor=0.9, cost=cost)
    assert result.statement.startswith("Certified: 'pq32' keeps a mean score ≥ 0.9 on rows unseen")
    result.save(tmp_path / "saved")
    assert ib.load(tmp_path / "saved").statement == result.statement
    assert "I(T;Y)" not in (tmp_path / "saved/report.html").read_text()
    menu = ib.select(scores, cost=cost)
    assert all(
        mean - 0.04 < bound < mean for bound, mean in zip(menu.table.lower, means.values(), strict=True)
    )


@pytest.mark.parametrize("kind", ["beta", "pass or fail", "rare disaster", "ratings"])
def test_a_mean_just_under_the_floor_seldom_passes(kind, at_most):
    rng = np.random.default_rng(1)
    draw, mean, (low, high) = {
        "beta": (lambda: recalls(0.9, 300, rng), 0.9, (0, 1)),
        "pass or fail": (lambda: rng.random(300) < 0.9, 0.9, (0, 1)),
        "rare disaster": (lambda: 0.95 * (rng.random(300) < 0.998), 0.95 * 0.998, (0, 1)),
        "ratings": (lambda: rng.integers(3, 6, 300), 4, (1, 5)),
    }[kind]
    results = [
        ib.select({"a": ib.Scores(draw(), low, high)}, floor=mean + 1e-9, delta=0.2) for _ in range(150)
    ]
    shown = [each.choose("a").floor for each in results if each.available]
    assert at_most(sum(level > mean for level in shown), 150, 0.2)
    assert np.median(shown) > mean - 0.07 * (high - low)


def test_a_margin_is_paired_and_so_needs_few_rows(at_most):
    rng, passed = np.random.default_rng(2), {0.004: 0, 0.02: 0}
    for _ in range(60):
        full = rng.random(1000) < 0.7
        small = full & (rng.random(1000) >= 0.004 / 0.7)
        for margin in passed:
            found = ib.select(
                {"small": ib.Scores(small)}, baseline=ib.Scores(full), within=margin - 1e-9, delta=0.2
            )
            passed[margin] += bool(found.chosen)
    assert at_most(passed[0.004], 60, 0.2)
    assert passed[0.02] >= 57
    assert "no more than 0.02 below that of the baseline" in found.statement


def test_weights_change_the_population_of_scores(at_most):
    rng, passed = np.random.default_rng(3), {0.7: 0, 0.6: 0}
    for _ in range(60):
        heavy = rng.random(1500) < 0.1  # these make up half of the population
        scores = ib.Scores(rng.random(1500) < np.where(heavy, 0.5, 0.9))
        for floor in passed:
            passed[floor] += bool(
                ib.select({"a": scores}, floor=floor, weights=1 + 8 * heavy, delta=0.2).chosen
            )
    assert at_most(passed[0.7], 60, 0.2)
    assert passed[0.6] >= 54


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: ib.Scores([0.5, 1.2]), "outside 0 to 1"),
        (lambda s: ib.Scores([0.5, np.nan]), "missing"),
        (lambda s: ib.Scores([0.5], 1, 0), "low < high"),
        (lambda s: ib.select({"a": s}, floor="90%"), "must be a number"),
        (lambda s: ib.select({"a": s}, floor=90), "between 0 and 1"),
        (lambda s: ib.select({"a": s}, within=0.01), "needs a baseline"),
        (lambda s: ib.select({"a": s}, baseline=s, floor=0.5), "A baseline serves"),
        (lambda s: ib.select({"a": s}, np.arange(50) % 2, floor=0.5), "no label"),
        (lambda s: ib.select({"a": np.ones(50)}, floor=0.5), "needs the label"),
        (lambda s: ib.select({"a": s, "b": s}, floor=0.5), "no default cost"),
        (lambda s: ib.select({"a": s, "b": ib.Scores(np.ones(40))}, floor=0.5), "50 rows"),
        (lambda s: ib.select({"a": s, "b": ib.Scores(np.ones(50), 0, 2)}, floor=0.5), "one low and high"),
    ],
)
def test_bad_scores_are_named(call, message):
    with pytest.raises(ib.InputError, match=message):
        call(ib.Scores(np.ones(50)))


def test_scores_from_a_file(command, tmp_path):
    rng = np.random.default_rng(4)
    full = recalls(0.9, 2000, rng)
    table = pd.DataFrame({"flat": full, "int8": 0.998 * full, "pq": 0.9 * full})
    table.to_csv(tmp_path / "recall.csv", index=False)
    flags = "--scores --baseline flat --within 0.01 --cost int8=384,pq=32 --json"
    status, printed, _ = command("select", tmp_path / "recall.csv", *flags.split())
    assert (status, json.loads(printed)["chosen"]) == (0, "int8")
    status, _, error = command("select", tmp_path / "recall.csv", "--scores", "--high", "0.5")
    assert status == 2
    assert "Column 'flat'" in error


def flipped(y, flip, rng):
    return y ^ (rng.random(len(y)) < flip)


def kept(flip):
    return ib.plugin_mutual_information([[1 - flip, flip], [flip, 1 - flip]])


def test_a_share_of_the_best_candidate_seldom_passes_above_the_truth(at_most):
    rng, truth, passed = np.random.default_rng(5), 100 * kept(0.1) / kept(0.05), {0: 0, 20: 0}
    for _ in range(50):
        y = rng.random(3000) < 0.5
        candidates = {"coarse": flipped(y, 0.1, rng), "fine": flipped(y, 0.05, rng)}
        for slack in passed:
            found = ib.select(
                candidates, y, floor=f"{truth - slack}%", cost={"coarse": 1, "fine": 2}, delta=0.2
            )
            assert "fine" in found.certified
            passed[slack] += found.chosen == "coarse"
    assert at_most(passed[0], 50, 0.2)
    assert passed[20] >= 45


@pytest.mark.parametrize("width", [1, 3])
def test_a_share_of_a_given_baseline_for_numbers_and_vectors(width):
    rng = np.random.default_rng(6)
    x = rng.normal(size=(4000, width))
    y = x + 0.5 * rng.normal(size=x.shape)
    candidates = {"noisy": x + rng.normal(size=x.shape), "rounded": np.round(3 * x)}
    result = ib.select(candidates, y, floor="70%", baseline=x, cost={"noisy": 1, "rounded": 2})
    assert result.certified == ["rounded"]
    assert "of what the baseline knows about the label (in " in result.statement


def test_weighted_information_lies_between_its_bounds(at_most):
    """Rows on which the code is wrong are drawn a quarter as often as they occur."""
    rng, bounds = np.random.default_rng(7), []
    for _ in range(60):
        y = rng.random(2000) < 0.5
        t = flipped(y, 0.05 / 0.85, rng)
        found = ib.mutual_information(t, y, weights=np.where(t == y, 1, 4), side="both", delta=0.2)
        bounds.append((found.lower, found.upper))
    lower, upper = np.transpose(bounds)
    assert at_most(((lower > kept(0.2)) | (upper < kept(0.2))).sum(), 60, 0.2)
    assert np.median(upper - lower) < 0.12
    table = ib.information_by_column({"t": t}, y, weights=np.where(t == y, 1, 4)).table
    assert table.estimate[0] == pytest.approx(kept(0.2), abs=0.04)


@pytest.mark.parametrize(("rate", "floor", "settings"), [(0.7, 0.6, ["a"]), (0.05, 0.01, ["a", "b"])])
def test_a_few_unlucky_ranking_rows_do_not_leave_the_test_unread(rate, floor, settings):
    for seed in range(15):
        passed = ib.Scores(np.random.default_rng(seed).random(1000) < rate)
        asked = {"cost": dict.fromkeys(settings, 1), "ranking_share": None if len(settings) == 1 else 0.02}
        assert ib.select(dict.fromkeys(settings, passed), floor=floor, rng=seed, **asked).certified


def test_a_baseline_is_given_like_a_candidate():
    full = recalls(0.9, 500, np.random.default_rng(0))
    near = {"a": ib.Scores(0.999 * full)}
    assert ib.select(near, baseline=lambda: ib.Scores(full), within=0.02).chosen == "a"
    with pytest.raises(ib.InputError, match="the baseline as infobound"):
        ib.select(near, baseline=full, within=0.02)


def test_the_command_takes_a_cost_for_the_baseline_too(command, tmp_path):
    full = recalls(0.9, 500, np.random.default_rng(0))
    pd.DataFrame({"flat": full, "int8": 0.999 * full}).to_csv(file := tmp_path / "recall.csv", index=False)
    asked = ["--baseline", "flat", "--within", "0.02", "--cost", "flat=1536,int8=384"]
    assert command("select", file, "--scores", *asked)[0] == 0
    status, _, message = command("select", file, "--target", "flat", "--high", "5")
    assert (status, "--scores only" in message) == (2, True)
