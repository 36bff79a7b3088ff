"""At the boundary of each claim, `check` rarely decides and a monitor rarely raises an alarm."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.betting.shares import PairedRows
from infobound.compression.watching import refuting
from infobound.compression.watching.alarm import Alarm

DELTA, RUNS = 0.2, 150
CHANCES = np.array([0.05, 0.2, 0.5, 0.9])
"""Of the label 1, for four equally likely inputs. The code joins the first two and the last two."""
JOINT = np.column_stack([1 - CHANCES, CHANCES]) / 4
BASE, LAWS = JOINT.sum(axis=0), 2 * JOINT.reshape(2, 2, 2).sum(axis=1)
FULL, KEPT = ib.plugin_mutual_information(JOINT), ib.plugin_mutual_information(LAWS)


def sample(rows, rng, weighted):
    """With weights, the label 1 is drawn three times too often."""
    drawn = JOINT * [1, 3 if weighted else 1]
    x, y = np.divmod(rng.choice(8, rows, p=drawn.ravel() / drawn.sum()), 2)
    return x, y, np.where(y == 1, 1 / 3, 1.0) if weighted else None


def refutes_accuracy(x, y, weights, slack):
    truth = (LAWS[0, 0] + LAWS[1, 1]) / 2
    return refuting.mean_is_below(1.0 * (x // 2 == y), 100, weights, 1.0, truth + slack, DELTA)


def refutes_predictions(x, y, weights, slack):
    scored = PairedRows(y, LAWS[x // 2, y], LAWS[x // 2, y], weights=weights)
    return refuting.extracts_less(scored, 100, LAWS.max(axis=0), KEPT + slack, DELTA)


def refutes_share(x, y, weights, slack):
    paired = PairedRows(y, LAWS[x // 2, y], 4 * JOINT[x, y], x // 2, weights)
    return refuting.keeps_less(paired, 100, 2, 0.05, KEPT / FULL + 2 * slack, DELTA)


def refutes_gap(x, y, weights, slack):
    truth = abs(LAWS[0, 0] / BASE[0] - LAWS[0, 1] / BASE[1]) / 2
    return refuting.gap_is_above(y, x // 2, 100, weights, truth - 1.5 * slack, DELTA)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("refutes", [refutes_accuracy, refutes_predictions, refutes_share, refutes_gap])
def test_a_true_claim_is_rarely_refuted_and_a_false_one_is(refutes, weighted, at_most):
    rng, runs = np.random.default_rng(0), 50
    assert at_most(sum(refutes(*sample(1500, rng, weighted), 0.0) for _ in range(runs)), runs, DELTA)
    assert sum(refutes(*sample(1500, rng, weighted), 0.08) for _ in range(10)) >= 9


def table(rows, rng, weighted=False):
    x, y, weights = sample(rows, rng, weighted)
    return pd.DataFrame({"x": x}), y, weights


def on_the_population(code):
    """The true share, accuracy and lead in AUC of a code, whose baseline is saved with it."""
    inputs = pd.DataFrame({"x": range(4)})
    codes, laws = code.transform(inputs, allow_changes=True), code.predict_proba(inputs, allow_changes=True)
    saved = code.reference.baseline
    model = saved.calibration.laws(saved.predictor.predict(inputs)[:, 1])
    kept = ib.plugin_mutual_information([JOINT[codes == each].sum(axis=0) for each in set(codes)])

    def auc(risk):
        return JOINT[:, 1] @ ((np.sign(risk[:, None] - risk) + 1) / 2) @ JOINT[:, 0] / BASE.prod()

    return {
        "share": kept / (JOINT * np.log(model / BASE)).sum(),
        "accuracy": JOINT[range(4), laws.to_numpy().argmax(axis=1)].sum(),
        "auc": auc(laws[1].to_numpy()) - auc(model[:, 1]),
        "information": kept,
    }


def asking(code, metric, level):
    """The same code with one requirement, at another level."""
    first = code.selection.requirements[0]
    asked = next((each for each in code.selection.requirements if each.metric == metric), None)
    asked = asked or replace(first, metric="information", before="", after="")
    return replace(code, selection=replace(code.selection, requirements=(asked.at(level),)))


@pytest.fixture(scope="module")
def code():
    X, y, _ = table(4000, np.random.default_rng(0))
    return ib.compress(X, y, floor="50%", min_accuracy=0.6, within={"auc": 0.2}, max_size=2)


@pytest.mark.parametrize("runs", [12, pytest.param(RUNS, marks=pytest.mark.long)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["share", "accuracy", "auc", "information"])
def test_check_at_the_boundary_and_on_both_sides(metric, weighted, runs, code, at_most):
    rng, truth = np.random.default_rng(1), on_the_population(code)[metric]

    def verdict(level, rows):
        X, y, weights = table(rows, rng, weighted)
        return asking(code, metric, level).check(X, y, weights=weights, independent=True, delta=DELTA).verdict

    verdicts = [verdict(truth, 1000) for _ in range(runs)]
    assert at_most(verdicts.count("holds"), runs, 0.8 * DELTA)
    assert at_most(verdicts.count("fails"), runs, 0.2 * DELTA)
    step = 0.15 if metric == "share" else 0.04
    assert (verdict(truth - step, 8000), verdict(truth + step, 8000)) == ("holds", "fails")


def test_the_saved_level_is_below_what_the_predictions_extract(at_most):
    misses, margins = 0, []
    for seed in range(12):
        X, y, _ = table(600, np.random.default_rng(seed))
        result = ib.compress(X, y, by="rules", floor=0.02, independent=True)
        laws = result.predict_proba(pd.DataFrame({"x": range(4)}), allow_changes=True).to_numpy()
        margins.append(
            (JOINT * np.log(laws / BASE)).sum() - result.reference.expectations[result.chosen].level
        )
        misses += margins[-1] < 0
    assert at_most(misses, 12, result.reference.risk)
    assert np.mean(margins) < 0.15


def alarm_after(rows, rng, level, weighted=False, delta=0.5, trusted=True):
    x, y, weights = sample(rows, rng, weighted)
    scored = PairedRows(y, LAWS[x // 2, y], LAWS[x // 2, y], weights=weights)
    return Alarm.start(BASE).after(scored, BASE, LAWS.max(axis=0), level, delta, trusted)


@pytest.mark.parametrize("weighted", [False, True])
def test_an_alarm_at_the_boundary_is_rare_and_its_capital_is_fair(weighted, at_most):
    rng = np.random.default_rng(0)
    alarms = [alarm_after(1000, rng, KEPT, weighted) for _ in range(RUNS)]
    assert at_most(sum(each.raised_at is not None for each in alarms), RUNS, 0.5)
    assert np.median([each.evidence for each in alarms]) < 0
    assert alarm_after(6000, rng, KEPT + 0.06, weighted, delta=0.01).raised_at


@pytest.mark.long
def test_an_alarm_at_the_boundary_is_rare_however_long_it_runs(at_most):
    rng = np.random.default_rng(0)
    assert at_most(
        sum(bool(alarm_after(20_000, rng, KEPT, delta=0.1).raised_at) for _ in range(200)), 200, 0.1
    )


def test_rows_count_toward_an_alarm_by_their_weights():
    x, y, _ = sample(3000, np.random.default_rng(0), False)
    y[::2] = 1 - y[::2]

    def raised(weights):
        scored = PairedRows(y, LAWS[x // 2, y], LAWS[x // 2, y], weights=np.resize(weights, len(y)))
        return Alarm.start(BASE).after(scored, BASE, LAWS.max(axis=0), KEPT / 2, 0.05).raised_at

    assert raised([0.001, 1]) is None
    assert raised([1, 0.001])


def test_doubted_rows_raise_no_alarm():
    assert alarm_after(2000, np.random.default_rng(0), 1.0, trusted=False).evidence <= 0


def test_a_monitor_leaves_room_for_the_risk_of_its_level(code):
    status = code.monitor(delta=0.02).status
    assert np.exp(-status.threshold) + code.reference.risk == pytest.approx(0.02)


def test_a_batch_that_is_sorted_by_its_label_raises_no_alarm(code):
    X, y, _ = table(20_000, np.random.default_rng(2))
    order = np.argsort(y, kind="stable")
    assert not code.monitor().update(X.take(order), y[order], independent=True).alarm
