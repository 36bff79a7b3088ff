import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import infobound as ib

SAVED = Path(__file__).parents[2] / "saved"
OTHER = {"yes": "no", "no": "yes"}


def verdicts(check):
    return {each.name: each.verdict for each in check.findings}


def reloaded(result, folder):
    result.save(folder)
    return ib.load(folder)


@pytest.fixture(scope="module")
def rules(customers):
    return ib.compress(
        *customers(5000)[:2], by="rules", floor="60%", min_accuracy=0.65, within={"brier": 0.05}
    )


@pytest.fixture(scope="module")
def new(customers):
    return customers(8000, seed=1)[:2]


def test_every_requirement_is_retested_after_saving(rules, new, tmp_path):
    check = reloaded(rules, tmp_path / "code").check(*new)
    names = ["share", "accuracy", "Brier score, lead", "predictions"]
    assert (check.verdict, verdicts(check)) == ("holds", dict.fromkeys(names, "holds"))
    assert check.to_dict() == rules.check(*new).to_dict()
    assert check.findings[1].estimate == pytest.approx((rules.predict(new[0]) == new[1]).mean())
    assert "keeps at least 60% of what the full model knows about churn and accuracy ≥ 0.65" in str(check)
    again = reloaded(check, tmp_path / "check")
    assert (again.to_dict(), again.psi) == (json.loads(json.dumps(check.to_dict())), check.psi)


@pytest.mark.parametrize("by", ["segments", "columns"])
def test_reversed_labels_fail_though_they_keep_the_information(by, customers, new):
    result = ib.compress(*customers(3000)[:2], by=by, floor=0.08)
    assert result.check(*new).verdict == "holds"
    check = result.check(new[0], new[1].map(OTHER))
    assert (check.verdict, verdicts(check)["predictions"]) == ("fails", "fails")
    assert verdicts(check)["I(T;Y)"] != "fails"


def test_the_tiers_show_actual_against_expected(rules, new):
    X, y = new
    table, codes = rules.check(X, y).comparison.table, rules.transform(X)
    np.testing.assert_allclose(table.actual, (y == "yes").groupby(codes).mean())
    np.testing.assert_allclose(table.expected, rules.predict_proba(X)["yes"].groupby(codes).mean())
    np.testing.assert_allclose(table["expected share"], rules.describe().share)
    young = X.age < 45
    shares = np.bincount(codes[young]) / young.sum()
    psi = (shares - table["expected share"]) @ np.log(shares / table["expected share"])
    assert rules.check(X[young], y[young]).psi == pytest.approx(psi, rel=0.02)
    assert rules.check(X, y).psi < 0.02 < 0.1 < psi


def test_rows_without_the_baselines_columns_say_what_was_not_retested(rules, new, command, tmp_path):
    X, y = new[0].drop(columns="branch"), new[1]
    check = rules.check(X, y)
    assert (check.verdict, check.untested) == ("undecided", ["share", "Brier score, lead"])
    assert str(check).count("because the rows lack columns that the baseline reads ('branch')") == 2
    assert rules.check(X, y.map(OTHER)).verdict == "fails"
    rules.save(tmp_path / "code")
    X.assign(churn=y).to_csv(tmp_path / "new.csv", index=False)
    status, out, notes = command("check", tmp_path / "code", tmp_path / "new.csv")
    assert (status, out.count("Not retested"), "'branch'" in notes) == (4, 2, True)


def test_a_folder_of_format_1_says_that_it_has_no_predictions():
    X = pd.DataFrame(json.loads((SAVED / "codes.json").read_bytes())["rows"])
    result = ib.load(SAVED / "segments")
    X = X.sample(400, replace=True, random_state=0).assign(a=np.random.default_rng(0).normal(size=400))
    check = result.check(X, np.array(["no", "yes"])[result.transform(X)], independent=True)
    assert (check.verdict, check.untested) == ("holds", ["predictions"])
    assert "reversed labels would go unnoticed" in str(check)
    with pytest.raises(ib.InputError, match="no predictions to watch"):
        result.monitor()


def test_a_users_model_is_the_baseline_again(customers, tmp_path):
    (X, y, chance), (later, outcome, known) = customers(4000), customers(8000, seed=1)
    result = ib.compress(X.assign(score=chance), y, baseline="score", floor="80%", within={"log_loss": 0.05})
    check = reloaded(result, tmp_path / "code").check(later.assign(score=known), outcome)
    own = result.predict_proba(later.assign(score=known))["yes"]
    lead = np.log(np.where(outcome == "yes", own / known, (1 - own) / (1 - known))).mean()
    assert (check.verdict, check.findings[1].estimate) == ("holds", pytest.approx(lead, abs=1e-6))


@pytest.mark.parametrize("by", ["segments", "columns"])
def test_a_number_with_a_margin_alone(by, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 2))
    y = 10 * X[:, 0] + 5 * rng.normal(size=9000)
    result = reloaded(ib.compress(X[:3000], y[:3000], by=by, within={"mae": 1.5}), tmp_path / "code")
    assert verdicts(result.check(X[3000:], y[3000:])) == {
        "mean absolute error, lead": "holds",
        "predictions": "holds",
    }
    assert result.check(X[3000:], -y[3000:]).verdict == "fails"


def test_many_classes_and_a_new_one():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 6000)
    X = 3 * np.eye(4)[y] + rng.normal(size=(6000, 4))
    result = ib.compress(X[:2000], y[:2000], floor="70%")
    assert result.check(X[2000:], np.where(np.arange(4000) < 5, 9, y[2000:])).verdict == "holds"
    assert result.check(X[2000:], (y[2000:] + 1) % 4).verdict == "fails"


def test_weights_and_groups_are_needed_again(customers, new, command, tmp_path):
    X, y, _ = customers(3000)
    X.assign(churn=y, w=1 + X.online).to_csv(tmp_path / "old.csv", index=False)
    new[0].assign(churn=new[1], w=1 + new[0].online).to_csv(tmp_path / "new.csv", index=False)
    command(
        "compress",
        tmp_path / "old.csv",
        "--target",
        "churn",
        "--floor",
        "50%",
        "--weights",
        "w",
        "--out",
        tmp_path / "c",
    )
    status, out, _ = command("check", tmp_path / "c", tmp_path / "new.csv")
    assert (status, "counting by their weights" in out) == (0, True)
    with pytest.raises(ib.InputError, match="need their weights too"):
        ib.load(tmp_path / "c").check(*new)


@pytest.mark.parametrize("rows", [1, 10, 40])
def test_a_few_rows_of_one_class_decide_nothing_wrongly(rows, rules, new):
    X, y = new[0][new[1] == "no"][:rows], new[1][new[1] == "no"][:rows]
    check = rules.check(X, y)
    assert check.verdict != "holds"
    json.dumps(check.to_dict(), allow_nan=False)


def people(rows, seed, shift):
    """The label follows x, and one group's x is higher by ``shift``."""
    rng = np.random.default_rng(seed)
    sex = pd.Series(rng.choice(["f", "m"], rows), name="sex")
    X = pd.DataFrame({"x": rng.normal(size=rows) + shift * (sex == "m"), "z": rng.normal(size=rows)})
    return X, pd.Series(2 * X.x + rng.logistic(size=rows) > 0, name="y"), sex


def test_a_gap_is_retested_with_the_hidden_column(command, tmp_path):
    for name, (X, y, sex) in {
        "old": people(4000, 0, 0),
        "same": people(6000, 1, 0),
        "apart": people(6000, 2, 1),
    }.items():
        X.assign(y=y, sex=sex).to_csv(tmp_path / f"{name}.csv", index=False)
    asked = ["--target", "y", "--floor", "50%", "--hide", "sex", "--max-gap", "0.15"]
    assert command("compress", tmp_path / "old.csv", *asked, "--out", tmp_path / "code")[0] == 0
    assert command("check", tmp_path / "code", tmp_path / "same.csv")[0] == 0
    status, out, _ = command("check", tmp_path / "code", tmp_path / "apart.csv")
    assert (status, "refute that the code keeps a gap of at most 0.15 between" in out) == (3, True)
    result, (X, y, sex) = ib.load(tmp_path / "code"), people(6000, 1, 0)
    assert "it needs sex for the new rows" in str(result.check(X, y))
    regrouped = result.check(X, y, hide=sex.replace("m", "x"))
    assert (regrouped.verdict, regrouped.untested) == ("undecided", ["gap"])


def test_recall_is_retested_among_the_new_vectors():
    rng = np.random.default_rng(0)
    scales = 0.5 ** np.arange(8)
    result = ib.compress(rng.normal(size=(2000, 8)) * scales, by="bytes", min_recall=0.5)
    check = result.check(rng.normal(size=(2000, 8)) * scales)
    assert (check.verdict, check.floor) == ("holds", None)
    assert "in an index of 667 of the new vectors" in str(check)
    assert result.check(rng.normal(size=(2000, 8)) * scales[::-1], allow_changes=True).verdict == "fails"


def test_a_scorecard_is_checked_in_bands_of_its_prediction(customers, new):
    result = ib.compress(*customers(4000)[:2], by="scorecard", floor="70%")
    check = result.check(*new)
    assert (check.verdict, check.comparison.heading) == ("holds", "predicted")
    assert check.comparison.table.expected.is_monotonic_increasing


def test_claims_that_leave_out_a_new_class_say_so():
    rng, among = np.random.default_rng(0), "among rows of the fitted classes"

    def rows(first):
        X = pd.DataFrame({"a": rng.random(6000) < first, "b": rng.random(6000) < 0.5})
        return X, pd.Series(np.where(4 * X.a + 2 * X.b + rng.logistic(size=6000) > 3, "yes", "no"))

    code = ib.compress(*rows(0.5), by="columns", floor="60%")
    X, y = rows(0.01)  # The code's column now says little, and the other one still does.
    assert among not in str(code.check(X, y, allow_changes=True))
    share, predictions = code.check(X, y.mask(rng.random(6000) < 0.02, "paused"), allow_changes=True).findings
    assert (code.columns, share.verdict) == (["a"], "fails")
    assert among in share.claim
    assert among in predictions.claim
