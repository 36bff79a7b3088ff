import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.special import expit

import infobound as ib
from infobound.betting.shares import ShareEvidence
from infobound.compression import compress
from infobound.compression.families.hiding.column import HiddenColumn
from infobound.data.holdout import Holdout
from infobound.metrics.gap import GroupTable
from infobound.selection.certify import certify


def people(rows, seed=0, groups=2):
    """The label follows skill and a job that gives the group away. Returns X, y and the true chance."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups, rows)
    job = rng.normal(2 * group / (groups - 1) - 1, 0.7)
    X = pd.DataFrame({"skill": rng.normal(size=rows), "job": job, "sex": np.array(list("fmxyz"))[group]})
    chance = expit(2 * X.skill + job).to_numpy()
    return X, pd.Series(rng.random(rows) < chance, name="hired"), chance


def true_gap(result, groups=2):
    X = people(60_000, 99, groups)[0]
    return pdist(pd.crosstab(X.sex, result.transform(X), normalize="index"), "cityblock").max() / 2


@pytest.fixture(scope="module")
def hidden():
    return ib.compress(*people(8000)[:2], floor="55%", hide="sex", max_gap=0.12)


def test_the_gap_is_closed_though_dropping_the_column_does_not_close_it(hidden):
    X, y, _ = people(8000)
    assert "and a gap of at most 0.12 between the two groups of sex (f, m)" in hidden.statement
    assert true_gap(hidden) < 0.12
    assert true_gap(ib.compress(X.drop(columns="sex"), y, floor="55%")) > 0.2
    assert abs(np.sign(np.diff(y.groupby(hidden.transform(X)).mean())).mean()) == 1


@pytest.fixture(scope="module")
def hidden_rules():
    return ib.compress(*people(8000)[:2], by="rules", floor="45%", hide="sex", max_gap=0.12, min_share=0.1)


def test_rules_share_codes_to_close_the_gap(hidden_rules):
    codes = hidden_rules.transform(people(8000)[0])
    [listed] = [section.table for section in hidden_rules.sections() if section.title == "The rules"]
    assert true_gap(hidden_rules) < 0.12
    assert {rule["code"] for rule in listed} == set(codes)
    assert len(listed) > len(set(codes))
    assert np.bincount(codes).min() >= 0.1 * len(codes)


def test_neither_the_hidden_column_nor_a_copy_is_read():
    X, y, _ = people(3000)
    X["is_male"] = X.sex == "m"
    for hide in ("sex", X.sex, X.sex.to_numpy()):
        menu = ib.compress(X, y, hide=hide, max_size=2)
        assert menu.choose(menu.certified[0]).columns == ["skill", "job"]


@pytest.mark.parametrize("fitted", ["hidden", "hidden_rules"])
def test_sql_and_a_saved_folder_give_the_same_codes(fitted, request, tmp_path):
    hidden, X = request.getfixturevalue(fitted), people(500, 1)[0].drop(columns="sex")
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("t", connection)
        found = connection.execute(f"SELECT {hidden.to_sql()} FROM t").fetchall()
    assert np.array_equal(np.ravel(found), hidden.transform(X))
    found = duckdb.from_df(X).query("t", f"SELECT {hidden.to_sql('duckdb')} FROM t").fetchall()
    assert np.array_equal(np.ravel(found), hidden.transform(X))
    hidden.save(tmp_path / "saved")
    loaded = ib.load(tmp_path / "saved")
    assert loaded.statement == hidden.statement
    assert np.array_equal(loaded.transform(X), hidden.transform(X))
    assert loaded.predict_proba(X).equals(hidden.predict_proba(X))


@pytest.mark.parametrize("groups", [2, 5])
def test_a_menu_shows_the_trade_off_with_true_bounds(groups):
    menu = ib.compress(*people(8000, groups=groups)[:2], hide="sex", max_size=3)
    table = menu.table.set_index("name").loc[menu.certified]
    bounds = table["gap, upper bound"]
    assert all(true_gap(menu.choose(name), groups) < bound for name, bound in bounds.items())
    assert bounds.min() < bounds.max() - 0.15
    assert table.lower[bounds.idxmin()] < table.lower[bounds.idxmax()]
    chosen = menu.choose(bounds.idxmin())
    assert (
        bounds.min() <= float(chosen.statement.split("a gap of at most ")[1].split()[0]) < bounds.min() + 1e-3
    )


def test_a_ceiling_alone_gives_a_menu_of_codes_under_it():
    menu = ib.compress(*people(8000)[:2], hide="sex", max_gap=0.15, max_size=4)
    assert menu.chosen is None
    assert menu.certified
    assert menu.table.query("passed")["gap, upper bound"].max() <= 0.15
    assert not ib.compress(*people(4000)[:2], hide="sex", max_gap=0.05, max_size=2).certified


def test_a_group_with_no_test_row_has_no_bound():
    X, y, _ = people(2000)
    X.loc[1990:, "sex"] = "late"
    menu = ib.compress(X, y, hide="sex", time=range(2000), max_size=2)
    assert set(menu.table.query("tested")["gap, upper bound"]) == {1}


def test_a_ceiling_below_the_true_gap_is_not_certified(at_most):
    """Only one useful code exists, and its gap is 0.2."""
    passed = {0.199: 0, 0.32: 0}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        sex = rng.integers(0, 2, 3000)
        X = pd.DataFrame({"x": rng.random(3000) < 0.4 + 0.2 * sex})
        y = rng.random(3000) < 0.1 + 0.8 * X.x
        for ceiling in passed:
            result = ib.compress(X, y, floor="50%", hide=sex, max_gap=ceiling, independent=True)
            passed[ceiling] += result.chosen is not None
    assert at_most(passed[0.199], 4, 0.05)
    assert passed[0.32] >= 3


def test_the_model_stays_under_each_segments_ceiling(monkeypatch):
    """The test of a share is valid only if it does."""
    rankings = []
    monkeypatch.setattr(
        compress, "certify", lambda ranking, **_: rankings.append(ranking) or certify(ranking)
    )
    ib.compress(*people(2000)[:2], hide="sex", max_size=3)
    [ranking] = rankings
    full = ranking.metrics[0].task.baseline.candidate.predictions(ranking.test)
    for contender in ranking.contenders:
        own = contender.fetch().decoding(ranking.test)
        assert (full <= own.ceilings[own.codes] + 1e-12).all()


def test_what_is_offered_for_a_missed_floor_keeps_under_the_ceiling(monkeypatch):
    monkeypatch.setattr(ShareEvidence, "reach", lambda *_: 0.3)
    X, y, _ = people(4000)
    settings = {"floor": "75%", "hide": "sex", "max_gap": 0.5, "max_size": 3}
    missed = ib.compress(X, y, **settings)
    assert missed.chosen is None
    offered = missed.choose(missed.selection.fallback.name)
    assert (
        "at least 30% of what the full model knows about hired and a gap of at most 0.5" in offered.statement
    )
    monkeypatch.setattr(GroupTable, "upper", lambda *_: 0.6)
    assert ib.compress(X, y, **settings).selection.fallback is None


def test_a_small_group_is_named_and_the_test_stays_unread():
    X, y, _ = people(3000)
    X.loc[:4, "sex"] = "unknown"
    result = ib.compress(X, y, floor="50%", hide="sex", max_gap=0.2)
    assert "the group 'unknown' of sex has only 5 of the rows" in result.statement
    assert not result.table.tested.any()


@pytest.mark.parametrize("case", ["number", "classes", "weights", "baseline"])
def test_other_kinds_of_job_hide_too(case, tmp_path):
    X, y, chance = people(6000)
    noise = np.random.default_rng(1).normal(size=6000)
    options = {
        "number": {"y": 2 * X.skill + X.job + 2 * noise},
        "classes": {"y": np.array(list("cab"))[np.digitize(2 * X.skill + X.job + noise, [-1, 1])]},
        "weights": {"weights": 1 + (noise > 0) / 4},
        "baseline": {"X": X.assign(score=chance)[["score", "job", "sex"]], "baseline": "score"},
    }[case]
    result = ib.compress(**{"X": X, "y": y, **options}, floor="35%", hide="sex", max_gap=0.2)
    result.save(tmp_path / "saved")
    X, _, chance = people(20_000, 5)
    assert ib.group_gap(ib.load(tmp_path / "saved").transform(X.assign(score=chance)), X.sex).estimate < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_gap": 0.1}, "max_gap needs hide"),
        ({"hide": "sex", "floor": "70%"}, "give max_gap too"),
        ({"hide": "sex", "max_gap": 10}, "between 0 and 1"),
        ({"hide": "gender"}, "'gender', which X lacks"),
        ({"hide": ["f", "m"] * 20}, "rows"),
        ({"hide": "sex", "by": "columns"}, "hide applies to"),
        ({"hide": "sex", "X": people(100)[0][["sex"]]}, "is the hidden column"),
    ],
)
def test_bad_requests_are_named(options, message):
    X, y, _ = people(100)
    with pytest.raises(ib.InputError, match=message):
        ib.compress(**{"X": X, "y": y, **options})


def test_the_command_and_the_estimator_hide(command, tmp_path):
    X, y, _ = people(4000)
    X.assign(hired=y).to_csv(file := tmp_path / "rows.csv", index=False)
    options = ["--target", "hired", "--floor", "40%", "--hide", "sex", "--drop", "sex", "--max-gap", "0.2"]
    assert command("compress", file, *options, "--out", tmp_path / "saved")[0] == 0
    assert true_gap(ib.load(tmp_path / "saved")) < 0.2
    step = ib.Compressor(floor="40%", hide="sex", max_gap=0.2).fit(X, y)
    assert step.get_support().tolist() == [True, True, False]
    step = ib.Compressor(floor="40%", max_gap=0.2).fit(X.drop(columns="sex"), y, hide=X.sex)
    assert true_gap(step.result_) < 0.2


def test_check_finds_the_hidden_column_by_its_name(hidden):
    X, y, _ = people(1000, seed=5)
    given = hidden.check(X.drop(columns="sex"), y, hide=X.sex)
    assert given.untested == []
    assert str(hidden.check(X, y)) == str(given)
    assert str(hidden.check(X.rename(columns={"sex": "gender"}), y, hide="gender")) == str(given)


def test_a_menus_printed_bounds_claim_no_more_than_was_shown():
    menu = ib.compress(*people(1500)[:2], hide="sex", max_size=4).selection
    for row, outcome in zip(menu.candidate_section().table, menu.candidates, strict=True):
        if outcome.passed:
            assert (
                row["gap, upper bound"] == float(f"{row['gap, upper bound']:.4g}") >= outcome.other_bounds[1]
            )


def test_the_commands_drop_rows_without_a_group_when_told_to(command, tmp_path):
    X, y, _ = people(1500)
    X.assign(hired=y, sex=X.sex.mask(X.index < 5)).to_csv(file := tmp_path / "people.csv", index=False)
    for asked in (
        ["gap", file, "--code", "hired"],
        ["compress", file, "--target", "hired", "--max-size", "2"],
    ):
        assert "--drop-missing" in command(*asked, "--hide", "sex")[2]
        assert command(*asked, "--hide", "sex", "--drop-missing")[0] == 0


def test_the_check_command_retests_all_else_where_it_cannot_retest_the_gap(hidden, command, tmp_path):
    hidden.save(tmp_path / "code")
    X, y, _ = people(1000, seed=5)
    rows = X.assign(hired=y)
    for name, table in {"whole": rows, "none": rows.drop(columns="sex"), "one": rows[X.sex == "f"]}.items():
        table.to_csv(file := tmp_path / f"{name}.csv", index=False)
        status, printed, _ = command("check", tmp_path / "code", file)
        assert status != 2
        assert ("Not retested" in printed) == (name != "whole")


def test_a_group_that_only_the_test_rows_hold_withholds_the_gap():
    groups = pd.DataFrame({"sex": ["a", "b"] * 500 + ["c"] * 200})
    hidden = HiddenColumn.of("sex", 0.5, groups.assign(age=0))
    holdout = Holdout.of(1200, 0).split(0.5)
    assert hidden.obstacle(holdout, 0.05) is None
    without = replace(holdout, train=holdout.train[holdout.train < 1000])
    assert "the group 'c' of sex has no training row" in hidden.obstacle(without, 0.05)
