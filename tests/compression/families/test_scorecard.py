import sqlite3
from itertools import islice

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import entr, logit

import infobound as ib
from infobound.compression.families.conditions import Grid
from infobound.compression.families.scorecard.search import CardProblem, grow_steps


@pytest.fixture(scope="module")
def rows(customers):
    return customers(6000)


@pytest.fixture(scope="module")
def card(rows):
    return ib.compress(*rows[:2], by="scorecard", floor="90%")


@pytest.fixture(scope="module")
def tiered(rows):
    return ib.compress(*rows[:2], by="scorecard", floor="80%", tiers=4, min_share=0.15)


@pytest.fixture(scope="module")
def odd_rows(customers):
    """With gaps and a level that the fitted rows lack."""
    X = customers(500, seed=1)[0]
    X = X.assign(age=X.age.mask(X.index % 50 == 0), joined=X.joined.mask(X.index % 51 == 0))
    return X.assign(plan=X.plan.mask(X.index % 52 == 0).mask(X.index % 53 == 0, "new"))


def test_the_card_finds_the_true_steps(card):
    table = card.card
    assert card.chosen in ("4 cuts", "5 cuts")
    spans = table.groupby("column").points.max() * np.log(2) / 20
    assert spans[["age", "plan", "spend"]].tolist() == pytest.approx([2.5, 2, 2], rel=0.25)
    assert table[table.column == "spend"].set_index("bin").points.idxmax() == "missing"
    assert table.points.dtype.kind == "i"
    assert (table.groupby("column").points.min() == 0).all()


def test_the_printed_table_adds_up_to_the_code(card, rows):
    X, totals = rows[0], 0
    for name, bins in card.card.groupby("column"):
        *known, missing = bins.itertuples()
        earned = pd.Series(missing.points, X.index)
        for each in known:
            if name in ("plan", "online"):
                earned[X[name].astype(str).isin(each.bin.split(", "))] = each.points
            elif each.bin.endswith("is known"):
                earned[X[name].notna()] = each.points
            else:
                _, sign, bound = each.bin.split()
                bound = pd.Timestamp(bound) if name == "joined" else float(bound)
                earned[X[name] > bound if sign == ">" else X[name] <= bound] = each.points
        totals += earned
    assert np.array_equal(totals, card.transform(X))


@pytest.mark.parametrize("flipped", [False, True])
def test_twenty_points_double_the_odds_of_the_last_class(rows, flipped):
    X, y = rows[0][:2000], (rows[1][:2000] == "yes") != flipped
    result = ib.compress(X, y, by="scorecard", floor="60%")
    chances = result.predict_proba(X)[True]
    assert np.ptp(logit(chances) - result.points(X) * np.log(2) / 20) < 1e-9
    assert chances.mean() == pytest.approx(y.mean(), abs=0.03)


def test_tiers_are_runs_of_the_total_and_none_is_small(tiered, rows):
    X = rows[0]
    ranges = pd.Series(tiered.points(X)).groupby(tiered.transform(X)).agg(["min", "max", "size"])
    assert "these 4 tiers of a scorecard" in tiered.statement
    assert (ranges["min"].to_numpy()[1:] > ranges["max"].to_numpy()[:-1]).all()
    assert len(ranges) == len(tiered.describe()) == 4
    assert ranges["size"].min() >= 0.15 * len(X)


@pytest.mark.parametrize("fitted", ["card", "tiered"])
def test_sql_and_a_saved_folder_give_the_same_codes(fitted, odd_rows, request, tmp_path):
    result = request.getfixturevalue(fitted)
    codes = result.transform(odd_rows, allow_changes=True)
    connection = sqlite3.connect(":memory:")
    odd_rows.to_sql("t", connection)
    found = connection.execute(f"SELECT {result.to_sql()} FROM t").fetchall()
    connection.close()
    assert np.array_equal(np.ravel(found), codes)
    found = duckdb.from_df(odd_rows).query("t", f"SELECT {result.to_sql('duckdb')} FROM t").fetchall()
    assert np.array_equal(np.ravel(found), codes)

    result.save(tmp_path / "card")
    loaded = ib.load(tmp_path / "card")
    assert np.array_equal(loaded.transform(odd_rows, allow_changes=True), codes)
    assert loaded.card.equals(result.card)
    assert loaded.predict_proba(odd_rows, allow_changes=True).equals(
        result.predict_proba(odd_rows, allow_changes=True)
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("numeric", [False, True])
def test_a_monotone_column_runs_one_way_though_its_truth_does_not(direction, numeric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (2500, 2)), columns=["wave", "other"])
    y = 2 * np.sin(3 * X.wave) + direction * X.wave + X.other + rng.logistic(size=len(X))
    menu = ib.compress(X, y if numeric else y > 0, by="scorecard", monotone={"wave": direction}, max_size=8)
    sweep = pd.DataFrame({"wave": np.linspace(-2, 2, 200), "other": 0.0})
    for result in map(menu.choose, menu.certified):
        predicted = result.predict(sweep) if numeric else result.predict_proba(sweep)[True]
        assert (direction * np.diff(result.transform(sweep)) >= 0).all()
        assert (direction * np.diff(predicted) >= -1e-12).all()
    assert np.ptp(result.transform(sweep)) > 0


@pytest.mark.parametrize("seed", range(4))
def test_every_step_keeps_intervals_directions_and_shares(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 3)), columns=list("abc"))
    target = 3 * np.sin(X.to_numpy() @ rng.normal(size=3)) + X.a.to_numpy() - X.b.to_numpy()
    X = X.mask(rng.random(X.shape) < 0.1)
    grid, directions = Grid.fit(X), np.array([1, -1, 0])
    problem = CardProblem(grid.slots(X), grid.nominal, directions, target, False, np.ones(len(X)), 0.06)
    path = list(islice(grow_steps(problem), 15))
    assert len(path) > 6
    assert (np.diff([steps.loss for steps in path]) < 0).all()
    for steps in path:
        for at, edges in enumerate(grid.edges):
            bins = steps.bins[at, : len(edges) + 1]
            assert np.count_nonzero(np.diff(bins)) == len(set(bins)) - 1
            assert (directions[at] * np.diff(steps.effects[at, : len(edges) + 1]) >= 0).all()
            assert np.bincount(steps.bins[at], problem.masses[at]).min() >= 0.06 * len(X)


def test_a_cut_is_undone_when_later_ones_turn_it_the_wrong_way():
    """The first column looks best by itself, but beside the others its effect is negative."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (2000, 4)), columns=list("abcd"))
    X["a"] = (X.b + X.c + X.d > 1).astype(int)
    grid, target = Grid.fit(X), (4 * (X.b + X.c + X.d) - X.a).to_numpy()
    problem = CardProblem(grid.slots(X), grid.nominal, np.array([1, 0, 0, 0]), target, False, np.ones(len(X)))
    steps, rises = next(grow_steps(problem)), []
    while steps := steps.grown(toll=1):
        rises.append(steps.effects[0, 1] - steps.effects[0, 0])
    assert rises[0] > 0
    assert min(rises) == rises[-1] == 0


def test_cuts_are_chosen_for_the_sum_so_a_copied_column_gets_none():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"strong": rng.integers(0, 2, 3000), "weak": rng.integers(0, 2, 3000)})
    X["copy"] = X.strong ^ (rng.random(3000) < 0.02)
    y = 3 * X.strong + X.weak - 2 + rng.logistic(size=3000) > 0
    assert ib.compress(X, y, by="scorecard").choose("2 cuts").columns == ["strong", "weak"]


def test_a_cut_is_found_among_the_few_values_of_a_mostly_zero_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"gain": rng.integers(1, 1000, 4000) * (rng.random(4000) < 0.06)})
    card = ib.compress(X, rng.random(4000) < 0.03 + 0.9 * (X.gain > 500), by="scorecard", floor="60%").card
    assert float(card.bin[0].split()[-1]) == pytest.approx(500, abs=50)


def test_ratings_are_read_as_numbers(rows):
    X, _, chance = rows
    stars = np.random.default_rng(0).binomial(4, chance) + 1
    result = ib.compress(X, stars, by="scorecard", floor="70%", within={"mae": 0.15})
    assert "numbers in order" in str(result)
    assert np.abs(result.predict(X) - stars).mean() < 0.65


def test_a_menu_stays_below_the_truth_of_the_rounded_card(customers, at_most):
    population, _, chance = customers(20_000, seed=9)

    def information(codes):
        rates = pd.Series(chance).groupby(codes).transform("mean")
        return float(entr([chance.mean(), 1 - chance.mean()]).sum() - (entr(rates) + entr(1 - rates)).mean())

    misses, reached = 0, []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        drawn = rng.integers(0, len(chance), 1500)
        X, y = population.take(drawn), rng.random(1500) < chance[drawn]
        menu = ib.compress(X, y, by="scorecard", max_size=5, tiers=None if seed else 3, independent=True)
        bounds = menu.table.set_index("name").lower[menu.certified]
        ratios = [
            lower / information(menu.choose(name).transform(population)) for name, lower in bounds.items()
        ]
        misses, reached = misses + (max(ratios) > 1), [*reached, ratios[-1]]
    assert at_most(misses, 5, 0.05)
    assert np.mean(reached) > 0.5


def test_noise_certifies_nothing(rows):
    y = np.random.default_rng(0).random(1000) < 0.3
    assert ib.compress(rows[0][:1000], y, by="scorecard", floor="80%").chosen is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"height": 1}}, "'height', which X lacks"),
        ({"monotone": {"plan": 1}}, "holds categories"),
        ({"monotone": {"age": "up"}}, r"1 \(rising\)"),
        ({"monotone": ["age"]}, "must be a dict"),
        ({"tiers": 1}, "tiers"),
        ({"tiers": 5, "min_share": 0.3}, "cannot each hold"),
        ({"min_share": 5}, "between 0 and 0.5"),
        ({"by": "segments", "tiers": 3}, "by='scorecard' only"),
        ({"y": ["a", "b", "c"] * 100}, "two classes or a number"),
    ],
)
def test_bad_requests_are_named(rows, options, message):
    with pytest.raises(ib.InputError, match=message):
        ib.compress(rows[0][:300], **{"y": rows[1][:300], "by": "scorecard", **options})


def test_the_command_prints_the_card_and_apply_writes_the_tier(rows, command, tmp_path):
    rows[0].assign(churn=rows[1]).to_csv(file := tmp_path / "rows.csv", index=False)
    options = [
        "--by",
        "scorecard",
        "--floor",
        "70%",
        "--monotone",
        "age=-1",
        "--tiers",
        "3",
        "--min-share",
        "0.2",
    ]
    status, printed, _ = command("compress", file, "--target", "churn", *options, "--out", tmp_path / "card")
    assert status == 0
    assert "double the odds that churn is yes" in " ".join(printed.split())
    assert command("apply", tmp_path / "card", file, "--out", tmp_path / "out.csv")[0] == 0
    assert np.array_equal(
        pd.read_csv(tmp_path / "out.csv").tier, ib.load(tmp_path / "card").transform(rows[0])
    )


def test_the_estimator_takes_the_options(rows):
    step = ib.Compressor("scorecard", "50%", monotone={"age": -1}, tiers=3, min_share=0.2)
    assert set(step.fit_transform(rows[0][:2000], rows[1][:2000]).ravel()) == {0, 1, 2}
    assert step.get_feature_names_out().tolist() == ["tier"]
