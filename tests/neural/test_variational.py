import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy.stats import binom
from torch import nn
from torch.utils.data import TensorDataset

from infobound import InputError, NotCertifiedError, plugin_mutual_information
from infobound.data.holdout import Holdout
from infobound.neural import Jitter, variational_ib

QUICK = {"rate_weights": [0.001, 0.1, 0.3], "epochs": 5, "batch_size": 64}
LONGER = {**QUICK, "epochs": 30}


def weights(result):
    return [tensor for network in result._networks for tensor in network.state_dict().values()]


def same_weights(first, second):
    return all(torch.equal(a, b) for a, b in zip(weights(first), weights(second), strict=True))


@pytest.fixture(scope="module")
def certified(blobs):
    return variational_ib(*blobs, floor=0.3, **QUICK)


@pytest.mark.parametrize(("code", "most_rate"), [("gaussian", 4.5), ("categorical", 2.35)])
def test_digits_are_certified_at_a_low_rate(digits, code, most_rate):
    result = variational_ib(*digits, floor=1.7, code=code, rate_weights=np.geomspace(0.01, 1, 12), epochs=40)
    assert result.selection.table.set_index("name").cost[result.chosen] < most_rate
    codes = result.transform(digits[0])
    if code == "categorical":
        assert plugin_mutual_information(codes, digits[1]) > 1.7
    else:
        assert (codes.shape, codes.dtype) == ((1797, 10), np.float32)


def test_the_result_states_its_guarantee(certified):
    assert "I(T;Y) ≥ 0.3 nats" in str(certified)
    assert json.loads(json.dumps(certified.to_dict(), allow_nan=False))["chosen"] == certified.chosen
    assert "shared trunk" in certified._repr_html_()


def test_noise_is_fresh_for_every_row_and_call(certified, blobs):
    same = np.repeat(blobs[0][:1], 600, axis=0)
    codes = np.vstack([certified.transform(same), certified.transform(same)])
    assert len(np.unique(codes, axis=0)) == 1200


def test_transform_has_the_rate_that_was_reported_even_under_autocast(certified, blobs):
    with torch.autocast("cpu"):
        codes = certified.transform(np.repeat(blobs[0][:300], 200, axis=0)).reshape(300, 200, -1)
    mean, variance = codes.mean(1), codes.var(1)
    rate = ((mean**2 + variance - 1 - np.log(variance)) / 2).sum(1).mean()
    assert rate == pytest.approx(certified.selection.table.set_index("name").cost[certified.chosen], rel=0.15)


def test_a_run_repeats_and_leaves_global_randomness_alone(certified, blobs):
    before = torch.get_rng_state()
    with torch.no_grad():
        again = variational_ib(*blobs, floor=0.3, **QUICK)
    assert again.to_dict() == certified.to_dict()
    assert torch.equal(torch.get_rng_state(), before)


def test_bits_scale_the_floor_and_the_rate(certified, blobs):
    bits = variational_ib(*blobs, floor=0.3 / np.log(2), unit="bits", **QUICK)
    assert bits.chosen == certified.chosen
    assert np.allclose(bits.selection.table.cost * np.log(2), certified.selection.table.cost)


def test_labels_that_the_network_memorises_certify_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 40))
    result = variational_ib(X, rng.integers(2, size=300), floor=0.01, **QUICK | {"epochs": 30})
    assert result.chosen is None
    with pytest.raises(NotCertifiedError, match="Nothing certified"):
        result.transform(X)


def test_copies_of_a_row_stay_in_their_group():
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(100, 20)), rng.integers(2, size=100), np.repeat(np.arange(100), 10)
    options = {**QUICK, "floor": 0.2, "epochs": 20}
    assert variational_ib(X[groups], y[groups], independent=True, **options).chosen is not None
    assert "not independent" in str(variational_ib(X[groups], y[groups], **{**options, "epochs": 1}))
    grouped = variational_ib(X[groups], y[groups], groups=groups, **options)
    assert (grouped.chosen, grouped.selection.test_rows) == (None, 30)


def test_test_rows_change_nothing_that_is_fitted(blobs, monkeypatch):
    monkeypatch.setattr("infobound.data.streams.fingerprint", lambda *parts: "one split")
    opened, open_test = [], Holdout.open_test
    monkeypatch.setattr(Holdout, "open_test", lambda self: opened.append(open_test(self)) or opened[-1])
    X, y = blobs[0].copy(), blobs[0][:, 0].copy()
    first = variational_ib(X, y, floor="10%", **QUICK)
    tested = opened[0].rows
    X[tested[:3]] *= 100
    X[tested[20]] = np.nan
    y[tested[:3]] += 50
    second = variational_ib(X, y, floor="10%", **QUICK)
    assert first.selection.certified == second.selection.certified != []
    assert same_weights(first, second)
    assert first.selection.floor == second.selection.floor
    assert first.selection.table[["estimate", "cost"]].equals(second.selection.table[["estimate", "cost"]])


def test_a_menu_lets_the_user_choose(blobs):
    menu = variational_ib(*blobs, **QUICK)
    with pytest.raises(NotCertifiedError, match="menu"):
        menu.transform(blobs[0])
    spreads = [menu.choose(name).transform(blobs[0]).std() for name in menu.selection.certified]
    assert spreads[0] < spreads[-1]


def test_a_smaller_gamma_gives_a_more_deterministic_code(blobs):
    X, y = blobs[0], np.where(np.arange(1200) % 5, blobs[1], 1 - blobs[1])

    def changes(gamma):
        result = variational_ib(
            X, y, floor=0.005, code="categorical", rate_weights=0.15, gammas=gamma, epochs=30
        )
        return (result.transform(X) != result.transform(X)).mean()

    assert changes(0) < 0.02 < 0.1 < changes(1)


def test_candidates_may_have_a_trunk_each(blobs):
    menu = variational_ib(*blobs, shared=False, **QUICK)
    assert len({id(network.trunk) for network in menu._networks}) == len(menu.selection.certified) > 1
    assert menu.selection.table.lower.max() > 0.4


def test_tables_may_hold_text_gaps_dates_and_any_units(blobs):
    X, y = blobs
    frame = pd.DataFrame(
        {
            "tiny": 5 + X[:, 0] * 1e-9,
            "gaps": np.where(X[:, 1] > 0, np.nan, X[:, 1]),
            "text": np.where(X[:, 2] > 0, "a", None),
            "date": pd.Timestamp("2020") + pd.to_timedelta(np.arange(1200), "D"),
            "constant": 0.1,
        }
    )
    result = variational_ib(frame, np.array(["no", "yes"])[y], floor=0.3, code="categorical", **QUICK)
    new = pl.from_pandas(frame.assign(text="new", constant=1e9).iloc[:, ::-1])
    assert plugin_mutual_information(result.transform(new, allow_changes=True), y) > 0.3
    with pytest.raises(InputError, match="'tiny'"):
        result.transform(frame.drop(columns="tiny"))


def test_vector_labels_and_labels_met_only_once_work(blobs):
    X, y = blobs
    assert variational_ib(X, X[:, :2], floor=0.2, levels=4, **QUICK).chosen
    assert variational_ib(X, np.r_[2:14, y[12:]], floor=0.2, **QUICK).chosen


def test_a_dataset_of_tokens_trains_a_copy_of_the_users_trunk():
    tokens = torch.tensor(np.random.default_rng(0).integers(6, size=(600, 2)))
    trunk = nn.Sequential(nn.Embedding(6, 8), nn.Flatten(), nn.BatchNorm1d(16), nn.Dropout(0.1))
    before = trunk[0].weight.clone()
    result = variational_ib(TensorDataset(tokens, tokens[:, 0] % 2), floor=0.1, trunk=trunk, **LONGER)
    assert torch.equal(trunk[0].weight, before)
    assert result.transform(tokens[:1]).shape == result.transform(TensorDataset(tokens[:1])).shape == (1, 4)


def test_a_trunk_without_weights_works(blobs):
    frame = pd.DataFrame(blobs[0]).assign(flag=True)
    assert variational_ib(frame, blobs[1], floor=0.3, trunk=nn.Identity(), **LONGER).chosen


class Centred(nn.Module):
    def forward(self, batch):
        return batch - batch.mean(0)


class AlwaysDropping(nn.Module):
    def forward(self, batch):
        return nn.functional.dropout(batch)


@pytest.mark.parametrize("trunk", [Centred(), AlwaysDropping(), nn.BatchNorm1d(3, track_running_stats=False)])
def test_a_trunk_that_depends_on_its_batch_is_refused(blobs, trunk):
    with pytest.raises(InputError, match="trunk"):
        variational_ib(*blobs, trunk=trunk)


class KilledError(Exception):
    pass


@pytest.mark.parametrize("code", ["gaussian", "categorical"])
def test_a_killed_run_resumes_to_the_same_weights(digits, tmp_path, code):
    images, y = digits[0][:400].reshape(-1, 8, 8), digits[1][:400] == 0
    options = {**QUICK, "code": code, "epochs": 4, "batch_size": 32, "augment": Jitter(), "floor": 0.001}
    steps = []

    def kill(stage, done, total):
        if done > 0.6 * total:
            raise KilledError

    with pytest.raises(KilledError):
        variational_ib(images, y, checkpoint=tmp_path / "run", progress=kill, **options)
    resumed = variational_ib(
        images, y, checkpoint=tmp_path / "run", progress=lambda *s: steps.append(s), **options
    )
    assert steps[0] == ("Training", 12, 24)
    assert resumed.chosen
    assert same_weights(resumed, variational_ib(images, y, **options))


def test_a_checkpoint_resumes_no_other_run(blobs, tmp_path):
    run = {"X": pd.DataFrame(blobs[0]), "y": blobs[1], **QUICK, "epochs": 1, "checkpoint": tmp_path / "run"}
    variational_ib(**run)
    for change in ({"rng": 1}, {"test_share": 0.5}, {"X": run["X"] ** 3}, {"size": 2}, {"trunk": nn.Tanh()}):
        with pytest.raises(InputError, match="other data"):
            variational_ib(**run | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 1e20}, "not finite"),
        ({"y": None}, "y is needed"),
        ({"y": [0, 1]}, "rows"),
        ({"X": np.full((1200, 2), np.inf)}, "infinite"),
        ({"X": np.full((1200, 2, 2), np.nan)}, "missing"),
        ({"X": np.zeros((1200, 0))}, "no columns"),
        ({"X": [[1], [2]], "y": [0, 1]}, "At least 2"),
        ({"floor": -1}, "floor"),
        ({"code": "binary"}, "code"),
        ({"gammas": [0.5]}, "categorical"),
        ({"code": "categorical", "gammas": [2]}, "from 0 to 1"),
        ({"rate_weights": []}, "rate_weights"),
        ({"rate_weights": np.arange(3000)}, "limit"),
        ({"size": 10**9}, "limit"),
        ({"epochs": 0}, "epochs"),
        ({"trunk": nn.Linear(5, 2)}, "shape"),
        ({"trunk": nn.Linear}, "Module"),
        ({"augment": Jitter()}, "images"),
        ({"checkpoint": "run", "rng": None}, "resumed"),
    ],
)
def test_bad_input_is_named(blobs, change, message):
    with pytest.raises(InputError, match=message):
        variational_ib(**{"X": blobs[0], "y": blobs[1], **QUICK} | change)


def test_without_torch_the_package_imports_and_a_name_gives_the_hint():
    script = (
        "import sys; sys.modules['torch'] = None; import infobound.neural as n; print('ok'); n.variational_ib"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "ok\n"
    assert "'neural' extra" in run.stderr.splitlines()[-1]


@pytest.mark.long
def test_the_floor_holds_on_a_sorted_file_with_known_truth():
    """X is one of four values, so the winner's I(T;Y) follows from what transform returns for each."""
    positive, floor, runs, answers, misses = np.array([0.05, 0.3, 0.7, 0.95]), 0.17, 150, 0, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        x = rng.integers(4, size=1500)
        y = rng.random(1500) < positive[x]
        order = np.lexsort((x, y))
        grid = np.geomspace(0.05, 0.6, 20)
        result = variational_ib(
            x[order], y[order], floor=floor, delta=0.2, code="categorical", rate_weights=grid, epochs=25
        )
        if result.chosen is not None:
            codes = result.transform(np.repeat(np.arange(4), 5000)).reshape(4, -1)
            channel = np.array([np.bincount(row, minlength=8) for row in codes])
            answers += 1
            misses += plugin_mutual_information(channel.T @ np.c_[positive, 1 - positive]) < floor
    assert answers >= 0.8 * runs
    assert misses <= binom.ppf(0.999, runs, 0.2)
