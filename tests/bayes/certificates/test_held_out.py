import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

from infobound import InputError, load, tempered_posterior
from infobound.data.holdout import Holdout

CELLS = pd.DataFrame({"x": np.linspace(-2, 2, 9)})
CHANCES = special.expit(CELLS["x"] + np.cos(2 * CELLS["x"])).to_numpy()
"""x is uniform on nine values, so every truth is a sum. The logit is curved, so the model is wrong."""


def true_values(predicted, shares):
    """Of each metric, when the cells have these shares."""
    joint = shares[:, None] * np.column_stack([1 - CHANCES, CHANCES])
    base, laws = joint.sum(axis=0), np.column_stack([1 - predicted, predicted])
    won = (np.sign(predicted[:, None] - predicted) + 1) / 2
    blends = np.linspace(0, 1, 201)[:, None, None]
    return {
        "error": joint[np.arange(9), (predicted <= 0.5).astype(int)].sum(),
        "auc": joint[:, 1] @ won @ joint[:, 0] / base.prod(),
        "log-loss": (joint * np.log(blends + (1 - blends) * laws / base)).sum(axis=(1, 2)).max(),
    }


def misses_and_slack(runs, rows, delta, weighted=False, copies=1):
    rng, slack = np.random.default_rng(0), []
    weights = 1 + 4.0 * (np.abs(CELLS["x"].to_numpy()) < 1) * weighted
    for _ in range(runs):
        cells = rng.integers(9, size=rows)
        y, each = rng.random(rows) < CHANCES[cells], np.arange(rows).repeat(copies)
        p = tempered_posterior(
            CELLS.take(cells[each]),
            y[each],
            holdout=0.5,
            weights=weights[cells[each]] if weighted else None,
            groups=each if copies > 1 else None,
        )
        truth = true_values(p.predict(CELLS), weights / weights.sum())
        found = {metric: p.holdout_certificate(delta, metric=metric).bound for metric in truth}
        slack.append([(truth[m] - found[m]) * (-1 if m == "error" else 1) for m in truth])
    return (np.array(slack) < 0).mean(axis=0), np.mean(slack, axis=0)


@pytest.mark.parametrize("design", [{}, {"weighted": True}, {"copies": 8}])
def test_every_metric_is_valid_against_the_truth(design):
    misses, _ = misses_and_slack(80, 300, 0.1, **design)
    assert (misses <= stats.binom.ppf(0.99, 80, 0.1) / 80).all()


@pytest.mark.long
@pytest.mark.parametrize("design", [{}, {"weighted": True}, {"copies": 8}])
def test_the_miss_rate_in_many_runs(design):
    misses, _ = misses_and_slack(2000, 300, 0.05, **design)
    assert (misses <= stats.binom.ppf(0.99, 2000, 0.05) / 2000).all()


def test_every_metric_is_tight():
    assert (misses_and_slack(3, 20_000, 0.05)[1] < [0.015, 0.02, 0.02]).all()


@pytest.mark.parametrize("name", ["anes96", "fair"])
def test_the_error_bound_is_that_of_clopper_and_pearson(name):
    table = getattr(sm.datasets, name).load_pandas().data
    y = table.pop("vote" if name == "anes96" else "affairs") > 0
    p = tempered_posterior(table, y, holdout=0.3)
    held = p.held_out.holdout.held
    errors = int(((p.predict(table) > 0.5) != y).to_numpy()[held].sum())
    c = p.holdout_certificate()
    assert c.bound == pytest.approx(stats.beta.ppf(0.95, errors + 1, len(held) - errors))
    assert (c.estimate, c.baseline) == pytest.approx((errors / len(held), min(y.mean(), 1 - y.mean())))
    assert c.beats_guessing


def test_overdispersed_counts_beat_guessing_on_log_loss_and_stay_below_the_truth():
    rng, rates = np.random.default_rng(0), np.exp(1 + CELLS["x"].to_numpy() / 2)
    laws = stats.nbinom.pmf(np.arange(500), 0.5, 0.5 / (0.5 + rates[:, None]))
    information = special.rel_entr(laws, laws.mean(axis=0)).sum() / 9
    for rows in (100, 100, 1000, 1000, 20_000):
        cells = rng.integers(9, size=rows)
        y = rng.negative_binomial(0.5, 0.5 / (0.5 + rates[cells]))
        p = tempered_posterior(CELLS.take(cells), y, "poisson", holdout=0.5)
        gain, error = p.holdout_certificate(), p.holdout_certificate(metric="error")
        assert gain.bound < information
        cap = p.held_out.claim("error", "nats").top
        assert (
            laws * np.minimum(np.abs(np.arange(500) - p.predict(CELLS)[:, None]), cap)
        ).sum() / 9 < error.bound
    assert gain.bound > 0.7 * information
    assert (gain.metric, gain.beats_guessing, error.beats_guessing) == ("log-loss", True, False)
    assert "does not show that the model beats guessing" in error.statement
    assert p.holdout_certificate(unit="bits").bound == pytest.approx(gain.bound / np.log(2))


def test_the_error_of_trials_is_the_share_misjudged():
    rng = np.random.default_rng(0)
    cells = rng.integers(9, size=4000)
    p = tempered_posterior(CELLS.take(cells), rng.binomial(10, CHANCES[cells]), trials=10, holdout=0.5)
    truth = true_values(p.predict(CELLS), np.full(9, 1 / 9))["error"]
    assert truth < p.holdout_certificate(metric="error").bound < truth + 0.02


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
def test_memorised_noise_certifies_nothing(family):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((120, 70)), rng.integers(2 if family == "logistic" else 3, size=120)
    p = tempered_posterior(X, y, family, 1, holdout=0.5)
    assert not any(p.holdout_certificate(metric=metric).beats_guessing for metric in p.held_out.offered)


def test_the_fit_owes_nothing_to_the_held_out_rows(monkeypatch):
    rng, of = np.random.default_rng(0), Holdout.of
    monkeypatch.setattr(Holdout, "of", lambda rows, *_, **__: of(rows, 0))
    X = pd.DataFrame({"x": rng.standard_normal(200), "kind": rng.choice(["a", "b"], 200)})
    y = pd.Series(rng.choice(["u", "v", "w"], 200))
    p = tempered_posterior(X, y, "multinomial", holdout=0.25)
    held = p.held_out.holdout.held
    X.loc[held, "x"], X.loc[held, "kind"], y[held] = 50 * X["x"][held], "new", "another"
    other = tempered_posterior(X, y, "multinomial", holdout=0.25, independent=True)
    pd.testing.assert_frame_equal(other.summary(), p.summary())
    assert (other.rows, other.holdout_certificate().bound) == (150, 1)


def test_an_auc_says_that_it_leaves_out_a_class_that_was_not_fitted():
    x = np.random.default_rng(0).standard_normal(200)
    y = np.r_[2, x[1:] > 0]
    fits = (tempered_posterior(x, y, "multinomial", holdout=0.7, rng=seed) for seed in range(20))
    p = next(fit for fit in fits if len(fit.classes) == 2)
    assert "between the two classes" in p.holdout_certificate(metric="auc").statement


def test_dependent_rows_get_no_certificate():
    rng = np.random.default_rng(0)
    each = rng.permutation(np.arange(60).repeat(20))
    p = tempered_posterior(rng.standard_normal((60, 40))[each], (rng.random(60) < 0.5)[each], holdout=0.3)
    c = p.holdout_certificate()
    assert (c.bound, c.estimate, c.beats_guessing) == (None, None, False)
    assert "not independent" in c.statement


def test_a_saved_fit_keeps_its_certificates(tmp_path):
    x = np.random.default_rng(0).standard_normal(100)
    p = tempered_posterior(x, x > 0.5, holdout=0.4)
    p.save(tmp_path)
    loaded = load(tmp_path)
    assert json.dumps(loaded.to_dict()) == json.dumps(p.to_dict())
    assert loaded.holdout_certificate(metric="auc") == p.holdout_certificate(metric="auc")
    assert "Held-out certificate: log-loss" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="holds no data"):
        loaded.holdout_certificate(0.01)


def test_bad_settings():
    x = np.arange(40) % 7
    for call, message in [
        (lambda: tempered_posterior(x, x > 2).holdout_certificate(), "No rows were set aside"),
        (lambda: tempered_posterior(x, x > 2, holdout=30), "holdout must be"),
        (lambda: tempered_posterior([0, 1], ["a", "b"], holdout=0.5), "only one class"),
        (
            lambda: tempered_posterior(x, x, "poisson", holdout=0.3).holdout_certificate(metric="auc"),
            "metric",
        ),
        (lambda: tempered_posterior(x, x > 2, holdout=0.3).holdout_certificate(2), "delta"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
