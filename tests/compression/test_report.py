"""Descriptions, the page for a manager, and predictions in a file."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import infobound as ib
from infobound.compression.families.tiers import TierSums


def words(result):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", result._repr_html_(), flags=re.S))


@pytest.fixture(scope="module")
def menu(customers):
    return ib.compress(*customers(4000)[:2], max_size=5)


def test_sums_give_the_usual_intervals_and_add_up():
    rng = np.random.default_rng(0)
    tiers, y = rng.integers(0, 2, 60), rng.normal(1e6, 1, 60)
    halves = [TierSums.of(tiers[rows], 3, y[rows], y[rows], None) for rows in (slice(20), slice(20, None))]
    low, high = (halves[0] + halves[1]).intervals(classes=False)
    expected = stats.ttest_1samp(y[tiers == 1] - 1e6, 0).confidence_interval()
    assert (low[1] - 1e6, high[1] - 1e6) == pytest.approx(tuple(expected), abs=1e-6)
    assert np.isnan(low[2])
    low, high = TierSums.of(tiers, 2, np.full((60, 2), 0.5), y > 1e6, np.full(60, 0.1)).intervals(
        classes=True
    )
    expected = stats.binomtest(int((y[tiers == 0] > 1e6).sum()), int((tiers == 0).sum())).proportion_ci(
        method="wilson"
    )
    assert (low[0], high[0]) == pytest.approx(tuple(expected))


def test_describe_gives_numbers_whose_intervals_cover(menu, customers):
    code, (X, _, chance) = menu.choose("4 segments"), customers(50_000, seed=1)
    described, truth = code.describe(), pd.Series(chance).groupby(code.transform(X)).mean()
    assert list(described.select_dtypes("number")) == ["code", "rows", "share", "rate", "low", "high", "lift"]
    assert set(described["class"]) == {"yes"}
    assert truth.between(described.low, described.high).sum() >= 3
    assert (described.high - described.low).max() < 0.12
    assert described.share @ described.lift == pytest.approx(1)


def test_a_page_opens_with_the_finding_and_ends_with_the_proof(menu):
    code = menu.choose("4 segments")
    text, rates = words(code), code.describe().rate
    marks = [f"from {rates.min():.1%} in the lowest tier to {rates.max():.1%}", "The tiers", "Gains"]
    places = [text.index(mark) for mark in (*marks, code.statement, "What this rests on", "Candidates")]
    assert places == sorted(places)


def test_a_menus_page_shows_its_tiers_and_auc(menu):
    [listed] = [section.table for section in menu.sections() if section.title == "The menu"]
    row, code = next(row for row in listed if row["code"] == "3 segments"), menu.choose("3 segments")
    assert row["AUC"] == pytest.approx(code.quality.compressed["AUC"], abs=1e-3)
    assert row["rate of “yes” by tier"] == ", ".join(f"{rate:.1%}" for rate in code.describe().rate)
    assert words(menu).index("The menu") < words(menu).index(menu.statement)


def test_the_latest_rows_show_a_tier_whose_rate_has_moved():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(5000, 2)), np.arange(5000)
    y = rng.random(5000) < np.where(X[:, 0] > 0, 0.7, np.where(time < 4000, 0.05, 0.3))
    code = ib.compress(X, y, floor="70%", time=time)
    assert code.latest.loc["0", ["expected", "actual"]].tolist() == pytest.approx([0.05, 0.3], abs=0.04)
    assert "The latest rows differ from the earlier ones" in code.opening


@pytest.mark.parametrize("by", ["segments", "columns"])
def test_apply_writes_the_prediction(by, customers, command, tmp_path):
    X = customers(200, seed=1)[0]
    code = ib.compress(*customers(2000)[:2], by=by, floor=0.05)
    code.save(tmp_path / "code")
    X.to_csv(tmp_path / "new.csv", index=False)

    def applied(*flags):
        command(
            "apply", tmp_path / "code", tmp_path / "new.csv", "--out", tmp_path / "out.csv", "--force", *flags
        )
        return pd.read_csv(tmp_path / "out.csv")

    written = applied("--predictions")
    assert written.prediction.tolist() == code.predict(X).tolist()
    np.testing.assert_allclose(written["chance of yes"], code.predict_proba(X)["yes"])
    assert list(applied("--no-predictions")) == list(written)[:-2]
    assert ("prediction" in applied()) == (by == "segments")


@pytest.mark.parametrize("by", ["rules", "segments"])
def test_a_column_of_yes_or_no_is_never_negated(by):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["No", "Yes"], (3000, 3), p=[0.3, 0.7]), columns=["paid", "moved", "called"])
    y = (X == "Yes") @ [3, -2, 2] + rng.logistic(size=3000) > 2
    described = ib.compress(X, y, by=by, floor="80%").describe().to_string()
    assert ("paid is" in described, "is not" in described) == (True, False)


def test_a_segment_of_two_classes_shows_both():
    y = np.random.default_rng(0).integers(0, 4, 2000)
    described = ib.compress(pd.DataFrame({"pair": y // 2}), np.array(list("abcd"))[y], floor="50%").describe()
    assert sorted(map(sorted, zip(described["class"], described["next class"], strict=True))) == [
        ["a", "b"],
        ["c", "d"],
    ]
    np.testing.assert_allclose(described.rate + described["next rate"], 1)


def test_a_figure_is_drawn_by_its_name(menu):
    code = menu.choose("4 segments")
    assert [bar.get_height() for bar in code.plot("tiers").axes[0].patches] == pytest.approx(
        list(code.describe().rate)
    )
    assert code.plot().axes[0].get_xlabel() == "segments"
    assert code.plot()._repr_png_().startswith(b"\x89PNG")  # for a notebook
    with pytest.raises(ib.InputError, match="no figure 'card'; it has: 'tiers', 'gains', 'plane'"):
        code.plot("card")


def test_rules_and_points_stand_beside_their_bars(customers):
    X, y, _ = customers(2000)
    rules, card = (ib.compress(X, y, by=by, floor="40%") for by in ("rules", "scorecard"))
    axes = rules.plot("tiers").axes[0]
    assert [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()] == list(
        rules.describe().rule
    )
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(list(rules.describe().rate))
    assert [bar.get_width() for bar in card.plot("card").axes[0].patches] == list(card.card.points)


def test_the_cost_of_hiding_is_drawn_from_the_certified_bounds(customers):
    menu = ib.compress(*customers(2000)[:2], hide="online", max_size=3)
    drawn = [tuple(point) for line in menu.plot("gap").axes[0].lines for point in line.get_xydata()]
    bounds = menu.table.query("passed")[["gap, upper bound", "share, lower bound"]]
    assert sorted(drawn) == sorted(bounds.itertuples(index=False, name=None))
