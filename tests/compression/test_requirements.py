"""Shares, metrics, baselines and weights, through `compress` and against known truth."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import infobound as ib
from infobound.data.holdout import Holdout

FAMILIES = ["segments", "rules", "columns", "bytes"]


def applicants(rows, seed=0):
    """Four columns, the true chance of the label as a fifth, and the label."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X["risk"] = expit(2 * X.a + 0.7 * X.b - 1)
    return X, pd.Series(np.where(rng.random(rows) < X.risk, "bad", "good"), name="loan")


def information(codes, chance):
    return ib.plugin_mutual_information(
        np.column_stack([np.bincount(codes, chance), np.bincount(codes, 1 - chance)])
    )


def whole_information(chance):
    return information(np.arange(len(chance)), chance)


@pytest.fixture(scope="module")
def population():
    return applicants(60_000, seed=99)


@pytest.mark.parametrize("by", FAMILIES)
def test_every_family_keeps_what_it_certifies_against_the_users_model(by, population, tmp_path):
    asked = {"floor": "75%", "min_auc": 0.78, "min_accuracy": 0.74}
    within = {"auc": 0.06, "accuracy": 0.05, "brier": 0.03, "log_loss": 0.08}
    result = ib.compress(*applicants(5000), by=by, baseline="risk", within=within, **asked)
    assert "75% of what the model in 'risk' knows about loan and accuracy ≥ 0.74" in result.statement
    assert (result.columns == ["risk"]) if by == "segments" else ("risk" not in result.columns)

    result.save(tmp_path / "saved")
    loaded, (X, y) = ib.load(tmp_path / "saved"), population
    assert json.dumps(loaded.to_dict()) == json.dumps(result.to_dict())
    pd.testing.assert_frame_equal(loaded.predict_proba(X[:200]), result.predict_proba(X[:200]))
    chance, bad = loaded.predict_proba(X).bad, y == "bad"
    base = log_loss(bad, np.full(len(X), bad.mean()))
    assert base - log_loss(bad, chance) >= 0.75 * (base - log_loss(bad, X.risk))
    assert roc_auc_score(bad, chance) >= max(0.78, roc_auc_score(bad, X.risk) - 0.06)
    assert (loaded.predict(X) == y).mean() >= max(0.74, ((X.risk > 0.5) == bad).mean() - 0.05)
    assert brier_score_loss(bad, chance) <= brier_score_loss(bad, X.risk) + 0.03


def test_a_share_leads_in_plain_words_and_its_nats_are_an_estimate(population):
    X, y = applicants(3000)
    result = ib.compress(X.drop(columns="risk"), y, floor="90%")
    assert result.statement.startswith(
        f"Certified: these {result.chosen} keep at least 90% of what the full model"
    )
    assert result.to_dict()["floor_is_estimate"]
    assert result.floor == pytest.approx(0.9 * whole_information(population[0].risk), rel=0.2)
    assert not ib.compress(X, y, floor=0.1).to_dict()["floor_is_estimate"]


def test_tiers_of_the_users_model_seldom_fall_short_of_their_share(population, at_most):
    new, misses, answers = population[0][:20_000], 0, 0
    for seed in range(40):
        result = ib.compress(*applicants(600, seed), baseline="risk", floor="90%", delta=0.2)
        if result.chosen and "calibrated" not in result.statement:
            answers += 1
            misses += information(result.transform(new), new.risk) < 0.9 * whole_information(new.risk)
    assert answers >= 34
    assert at_most(misses, 40, 0.2)


def test_a_baseline_that_is_sure_and_right_on_unseen_rows_is_allowed_for(at_most):
    """One row in 1,500 is of a kind that the top tier then mixes with others."""
    shares, risks = np.array([0.7, 0.3 - 1 / 1500, 1 / 1500]), np.array([0.0005, 0.03, 0.9999])
    kinds = np.repeat([0, 1, 2], np.rint(15_000 * shares).astype(int))
    misses = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"risk": risks[rng.choice(3, 3000, p=shares)]})
        result = ib.compress(
            X, rng.random(3000) < X.risk, baseline="risk", floor="85%", max_size=2, delta=0.1
        )
        if result.chosen:
            codes = result.transform(pd.DataFrame({"risk": risks[kinds]}), allow_changes=True)
            misses += information(codes, risks[kinds]) < 0.85 * whole_information(risks[kinds])
    assert at_most(misses, 40, 0.1)


@pytest.mark.parametrize("by", FAMILIES[:3])
def test_a_baseline_of_noise_has_no_share_to_keep(by):
    X, y = applicants(3000)
    noise = np.random.default_rng(5).random(3000)
    assert not ib.compress(X.assign(risk=noise), y, by=by, baseline="risk", floor="50%").selection.available


@pytest.mark.parametrize("spelling", [lambda p: 1 - p, lambda p: 600 - 40 * np.log(p / (1 - p)), np.sqrt])
def test_any_score_that_orders_the_rows_serves_as_a_baseline(spelling, population):
    X, y = applicants(6000)
    result, new = ib.compress(X.assign(risk=spelling(X.risk)), y, baseline="risk", floor="90%"), population[0]
    codes = result.transform(new.assign(risk=spelling(new.risk)))
    assert codes.max() < 6
    assert information(codes, new.risk) >= 0.9 * whole_information(new.risk)
    assert ("(calibrated)" in result.statement) == (spelling(0.3) != 0.7)


def test_a_baseline_has_a_column_for_each_of_many_classes():
    rng = np.random.default_rng(0)
    laws = softmax(3 * rng.normal(size=(3000, 3)), axis=1)
    y = np.array(["fish", "bird", "cat"])[(laws.cumsum(axis=1) < rng.random((3000, 1))).sum(axis=1)]
    X = pd.DataFrame(laws, columns=["f", "b", "c"])
    listed = ib.compress(X, y, baseline=["b", "c", "f"], floor="80%")
    named = ib.compress(X, y, baseline={"fish": "f", "bird": "b", "cat": "c"}, floor="80%")
    np.testing.assert_array_equal(listed.predict(X), named.predict(X))
    assert (listed.predict(X) == y).mean() > 0.75
    with pytest.raises(ib.InputError, match="3 classes"):
        ib.compress(X, y, baseline="f", floor="80%")


def prices(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return X.assign(guess=10 * X.a + 3 * X.b), (10 * X.a + 3 * X.b + 4 * rng.normal(size=rows)).rename(
        "price"
    )


@pytest.mark.parametrize("by", FAMILIES)
def test_a_number_is_predicted_within_its_margin(by):
    result, (X, y) = (
        ib.compress(*prices(5000, 0), by=by, baseline="guess", floor="60%", within={"mae": 1.2}),
        prices(20_000, 1),
    )
    assert "levels) and a mean absolute error no more than 1.2 above" in result.statement
    assert "error capped at" in result.statement
    assert (result.predict(X) - y).abs().mean() <= (X.guess - y).abs().mean() + 1.2


def test_a_margin_on_absolute_error_seldom_fails(at_most):
    (X, y), misses, answers = prices(30_000, 99), 0, 0
    for seed in range(30):
        result = ib.compress(*prices(2000, seed), baseline="guess", within={"mae": 0.5}, delta=0.2)
        if result.chosen:
            answers += 1
            misses += (result.predict(X) - y).abs().mean() > (X.guess - y).abs().mean() + 0.5
    assert answers >= 27
    assert at_most(misses, 30, 0.2)


@pytest.mark.parametrize("by", FAMILIES)
def test_weights_undo_a_sample_that_favours_one_class(by, population):
    X, y = applicants(16_000)
    kept = (y == "bad") | (np.random.default_rng(1).random(len(y)) < 0.2)
    weights = np.where(y[kept] == "bad", 1, 5)
    result = ib.compress(X[kept].drop(columns="risk"), y[kept], by=by, floor="75%", weights=weights)
    assert (
        "counting by their weights (capped at the largest seen before the test, about 5)" in result.statement
    )
    new = population[0]
    assert result.predict_proba(new).bad.mean() == pytest.approx(new.risk.mean(), abs=0.02)
    assert result.selection.requirements[0].reference == pytest.approx(whole_information(new.risk), rel=0.2)


def test_a_menu_bounds_each_share(population):
    menu, new = ib.compress(*applicants(6000), baseline="risk", max_size=6), population[0]
    for name in menu.certified:
        chosen = menu.choose(name)
        kept = information(chosen.transform(new), new.risk) / whole_information(new.risk)
        assert kept - 0.1 < chosen.selection.requirements[1].share <= kept
    assert "nats and at least" in chosen.statement


def test_a_hopeless_share_leaves_the_test_unread_and_advises_a_share(monkeypatch):
    X, y = applicants(6000)
    with monkeypatch.context() as patched:
        patched.setattr(Holdout, "open_test", None)
        result = ib.compress(X, y, baseline="risk", floor="95%", max_size=2)
    assert "still a first attempt" in result.statement
    assert "max_size" in result.notes[-1]
    assert "nats" not in result.statement
    advice = result.selection.supported_floor
    assert 55 < float(advice.removesuffix("%")) < 75
    assert ib.compress(X, y, baseline="risk", floor=advice, max_size=2).selection.available


@pytest.mark.parametrize("asked", [{"floor": "99.9%"}, {"floor": 0.26}, {"min_auc": 0.88}])
def test_a_missed_level_leaves_a_code_that_can_be_taken(asked, tmp_path):
    X, y = applicants(1500)
    result = ib.compress(X, y, baseline="risk", max_size=8, **asked)
    assert (result.chosen, result.certified) == (None, [])
    assert "The test did show that these" in result.statement
    with pytest.raises(ib.NotCertifiedError, match="choose"):
        result.transform(X)
    result.save(tmp_path / "saved")
    taken = ib.load(tmp_path / "saved").choose(result.selection.fallback.name)
    assert taken.statement.startswith("Certified: these")
    assert len(set(taken.transform(X))) > 2


@pytest.mark.parametrize("floor", ["90%", 0.1, None])
@pytest.mark.parametrize("value", ["no", 2.5])
def test_a_constant_target_is_named(floor, value):
    X = applicants(300)[0]
    assert (
        f"loan is {value} in every row"
        in ib.compress(X, pd.Series(value, X.index, name="loan"), floor=floor).statement
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baseline": "score"}, "which X lacks"),
        ({"baseline": np.zeros(300)}, "names the column or columns"),
        ({"within": 0.01}, "must name a metric"),
        ({"within": {"f1": 0.01}}, "'auc', 'accuracy'"),
        ({"within": {"auc": -0.01}}, "at least 0"),
        ({"within": {"mae": 1}}, "one number"),
        ({"min_auc": 85}, "between 0 and 1"),
        ({"min_auc": "85%"}, "must be a number"),
        ({"min_auc": 0.8, "y": np.arange(300) % 3}, "two classes"),
        ({"weights": -np.ones(300)}, "negative"),
        ({"weights": np.zeros(300)}, "zero"),
        ({"weights": np.full(300, np.nan)}, "missing"),
    ],
)
def test_bad_requirements_are_named(settings, message):
    X, y = applicants(300)
    with pytest.raises(ib.InputError, match=message):
        ib.compress(X, **{"y": y, **settings})


def test_the_flags_ask_for_the_same(command, tmp_path):
    X, y = applicants(4000)
    X.assign(loan=y, w=1 + (X.c > 0)).to_csv(tmp_path / "loans.csv", index=False)
    flags = "--target loan --baseline risk --floor 90% --within auc=0.02,brier=0.01 --min-auc 0.8"
    flags += " --weights w --json"
    status, printed, _ = command("compress", tmp_path / "loans.csv", *flags.split())
    found = json.loads(printed)
    assert (status, found["sampling"]["weight_cap"]) == (0, 2)
    assert [each["metric"] for each in found["requirements"]] == ["share", "auc", "auc", "brier"]
    assert "w" not in found["inputs"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_date_is_predicted_as_a_date(zone):
    X = applicants(600)[0]
    due = (pd.Timestamp("2024-03-01", tz=zone) + pd.to_timedelta(100 * X.risk, unit="D")).rename("due")
    predicted = pd.Series(ib.compress(X, due, floor="70%").predict(X))
    assert predicted.dt.tz == due.dt.tz
    assert (predicted - due).abs().mean() < pd.Timedelta(days=10)


def test_a_failure_blames_a_baseline_that_knows_nothing_or_the_weights():
    X, y = applicants(1000)
    ignorant = ib.compress(X.assign(own=0.3), y, by="rules", baseline="own", floor="50%")
    assert "the model in 'own' shows no clear information" in ignorant.statement
    weighted = ib.compress(X[["c"]], y, floor="50%", weights=np.where(np.arange(1000) % 10, 1, 100))
    assert "their unequal weights make worth about" in weighted.statement


@pytest.mark.parametrize(
    ("limit", "remedy"),
    [({"max_size": 2}, "a larger max_size"), ({"min_share": 0.35}, "a smaller min_share")],
)
def test_a_missed_floor_names_the_limit_that_held_the_code_back(limit, remedy):
    assert remedy in str(ib.compress(*applicants(1500), baseline="risk", floor="95%", **limit))


def test_the_command_keeps_a_baseline_apart_from_other_roles_and_drops_its_gaps(command, tmp_path):
    X, y = applicants(1000)
    X.assign(loan=y, risk=X.risk.mask(X.index < 5)).to_csv(file := tmp_path / "loans.csv", index=False)
    asked = ["compress", file, "--target", "loan", "--floor", "60%", "--baseline"]
    assert "'loan' is not one" in command(*asked, "loan")[2]
    assert "--drop-missing" in command(*asked, "risk")[2]
    assert command(*asked, "risk", "--drop", "risk", "--drop-missing")[0] == 0


def test_auc_says_so_if_only_the_test_rows_have_a_third_class():
    X, y = applicants(500)
    y[0], said = "unsure", []
    for seed in range(6):
        with suppress(ib.InputError):  # where the training rows have it
            said.append(ib.compress(X, y, min_auc=0.6, rng=seed).statement)
    assert said
    assert all("between the two classes that the training rows have" in each for each in said)
