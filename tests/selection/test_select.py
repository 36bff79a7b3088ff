"""select against known truth, and the mistakes that coverage alone would not catch."""

import json
import math
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import infobound as ib
from infobound.data.streams import Streams
from infobound.decoders.methods import method_named
from infobound.measures.plugin import entropy
from infobound.selection.candidates import Codes, as_output


def kept(flip):
    return math.log(2) - entropy(np.array([flip, 1 - flip]))


def noisy_copies(flips, rows, rng):
    y = rng.integers(0, 2, rows)
    return {flip: y ^ (rng.random(rows) < flip) for flip in flips}, y


@pytest.fixture(scope="module")
def ladder():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 8, 4000)
    seen = np.where(rng.random(4000) < 0.05, rng.integers(0, 8, 4000), y)
    return {"two": seen % 2, "four": seen % 4, "eight": seen, "noise": rng.integers(0, 16, 4000)}, y


@pytest.mark.parametrize("procedure", ["fixed-sequence", "multi-start", "holm", "bonferroni"])
def test_candidates_crowded_under_the_floor_are_rarely_certified(procedure, at_most):
    rng, flips, misses = np.random.default_rng(1), 0.1 + np.arange(1, 13) * 1e-4, 0
    for _ in range(120):
        candidates, y = noisy_copies([0.02, *flips], 800, rng)
        cost = {flip: -flip for flip in candidates}
        result = ib.select(candidates, y, floor=kept(0.1), delta=0.15, cost=cost, procedure=procedure)
        misses += any(flip > 0.1 for flip in result.certified)
        assert result.chosen is not None
    assert at_most(misses, 120, 0.15)


@pytest.mark.parametrize("sort", [False, True])
def test_size_at_the_floor_and_power_beside_it(sort, at_most):
    rng, rows, answers = np.random.default_rng(2), 10_000, []
    margin = 1.6 * 1.2816 * 0.659 / math.sqrt(rows)
    for _ in range(200):
        candidates, y = noisy_copies([0.1], rows, rng)
        order = np.lexsort((candidates[0.1], y)) if sort else slice(None)
        data = {"t": candidates[0.1][order]}, y[order]
        answers.append(
            [ib.select(*data, floor=kept(0.1) - gap, delta=0.1).chosen == "t" for gap in (0, margin)]
        )
    false, true = np.sum(answers, axis=0)
    assert at_most(false, 200, 0.1)
    assert true >= 100


@pytest.mark.long
@pytest.mark.parametrize("flip", [0.1, 0.4])
def test_half_power_near_the_normal_margin(flip, at_most):
    rng, rows, runs = np.random.default_rng(3), 100_000, 1500
    spread = math.sqrt(flip * (1 - flip)) * math.log((1 - flip) / flip)
    floors, answers = kept(flip) - np.array([0, 1.35]) * 1.2816 * spread / math.sqrt(rows), []
    for _ in range(runs):
        data = noisy_copies([flip], rows, rng)
        answers.append([ib.select(*data, floor=floor, delta=0.1).chosen == flip for floor in floors])
    false, true = np.sum(answers, axis=0)
    assert at_most(false, runs, 0.1)
    assert true >= runs / 2


def test_a_menus_bounds_hold_together(at_most):
    rng, flips, misses = np.random.default_rng(4), np.linspace(0.02, 0.3, 10).tolist(), 0
    for _ in range(100):
        table = ib.select(*noisy_copies(flips, 1000, rng), delta=0.2, cost={f: -f for f in flips}).table
        misses += (table.lower > table.name.map(kept)).any()
    assert at_most(misses, 100, 0.2)


def test_the_cheapest_passing_candidate_wins(ladder):
    result = ib.select(*ladder, floor=1.0)
    assert (result.chosen, result.certified) == ("four", ["four", "eight"])
    assert result.table.set_index("name").front.to_dict() == {
        "two": True,
        "four": True,
        "eight": True,
        "noise": False,
    }
    assert "lower" not in result.table
    assert "on rows unseen in training" in str(result)
    assert ib.select(*ladder, floor=1.0 / math.log(2), unit="bits").table.passed.equals(result.table.passed)
    assert ib.select(*ladder, floor=1.0, cost={"two": 1, "four": 3, "eight": 2, "noise": 0}).chosen == "eight"
    assert ib.select(*ladder, floor=1.0, n_jobs=2).to_dict() == result.to_dict()


def test_a_percentage_is_of_the_best_candidate(ladder):
    result = ib.select(*ladder, floor="50%")
    assert result.floor == pytest.approx(result.table.estimate.max() / 2, rel=1e-3)
    assert "50% of what the best candidate, 'eight', knows" in result.statement
    assert result.chosen == "four"


def test_a_menu_lets_the_user_choose(ladder, tmp_path):
    menu = ib.select(*ladder)
    assert (menu.chosen, menu.floor, menu.certified) == (None, None, ["two", "four", "eight"])
    menu.save(tmp_path / "menu")
    picked = ib.load(tmp_path / "menu").choose("four")
    assert picked.floor == menu.table.lower[1] > 1.1
    with pytest.raises(ib.NotCertifiedError):
        menu.choose("noise")
    with pytest.raises(ib.InputError, match="no candidate"):
        menu.choose("five")


def test_nothing_certified_says_why(ladder):
    candidates, y = ladder
    assert "8 classes" in str(ib.select(candidates, y, floor=2.2))
    assert "unlikely to help" in str(ib.select(candidates, y, floor=2.0))
    assert "no candidate shows any" in str(ib.select({"constant": np.zeros(4000)}, y, floor="90%"))
    short = ib.select(candidates, y, floor=1.79)
    assert short.chosen is None
    assert short.rows_needed > 4000
    assert 1.6 < short.supported_floor < short.floor
    assert json.loads(json.dumps(short.to_dict(), allow_nan=False))["certified"] == []


def test_independent_codes_certify_nothing():
    rng = np.random.default_rng(0)
    for _ in range(20):
        assert not ib.select(
            {"t": rng.integers(0, 100, 1000)}, rng.integers(0, 10, 1000), floor=1e-4
        ).certified


@pytest.mark.parametrize("floor", [1e-6, 0.5, 5.0, 500.0])
def test_a_constant_encoder_on_five_rows_never_passes(floor):
    assert all(
        ib.select({"t": [0] * 5}, [0, 1, 0, 1, 1], floor=floor, delta=0.5, rng=s).chosen is None
        for s in range(10)
    )


def test_channel_noise_is_unrelated_to_labels_drawn_with_the_same_seed():
    y = np.random.default_rng(0).random(4000) < 0.5
    assert ib.select({"coin": ib.CategoricalChannel(np.full((4000, 2), 0.5))}, y, floor=1e-3).chosen is None


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("label", ["classes", "number", "vector"])
def test_changing_test_rows_changes_nothing_fitted(width, label, monkeypatch):
    monkeypatch.setattr(Streams, "of", lambda *_: Streams(0, ""))
    monkeypatch.setattr("infobound.data.holdout.split_rows", lambda *_: [np.arange(600)])
    rng, tables = np.random.default_rng(0), []
    t = rng.normal(size=(600, width))
    y = t[:, :1] + rng.normal(size=(600, 2 if label == "vector" else 1))
    for _ in range(2):
        found = ib.select({"t": t}, np.sign(y) if label == "classes" else y, floor=0.01, ranking_share=0.5)
        tables.append(found.table)
        t[300:], y[300:] = 100 * rng.normal(size=t[300:].shape), 0
    assert [table.passed[0] for table in tables] == [True, False]
    pd.testing.assert_frame_equal(*(table[["estimate", "cost"]] for table in tables))


def test_channels_are_certified_with_their_noise():
    y = np.random.default_rng(0).integers(0, 2, 6000)
    flip = brentq(lambda flip: kept(flip) - 0.3, 0.01, 0.5)
    candidates = {
        "categorical": ib.CategoricalChannel(np.where(np.eye(2)[y], 1 - flip, flip)),
        "gaussian": ib.GaussianChannel(2.0 * y - 1, 1.0),  # keeps 0.3368 nats
    }
    for name, channel in candidates.items():
        assert ib.select({name: channel}, y, floor=0.24).chosen == name
        assert ib.select({name: channel}, y, floor=0.36).chosen is None
    assert ib.select(candidates, y, floor=0.2).table.cost.tolist() == pytest.approx([0.3, 0.5], abs=0.002)


@pytest.mark.parametrize("rows", [1, 64])
def test_a_gaussian_rate_is_per_row(rows):
    channel = ib.GaussianChannel(np.tile([1.0, 0.0], (rows, 1)), [2, 0.5])
    output = as_output(channel, "the channel", None, method_named("betting"))
    assert output.cost(np.arange(rows), None).value == pytest.approx(1.625)


def test_default_costs():
    rng = np.random.default_rng(0)
    x, rows = rng.integers(0, 4, 5000), np.arange(5000)
    assert Codes(x, "t").cost(rows, None).value == pytest.approx(math.log(4), abs=0.01)
    assert Codes(x + 4 * rng.integers(0, 2, 5000), "t").cost(rows, x).value == pytest.approx(
        math.log(4), abs=0.01
    )
    assert Codes(rng.integers(0, 2, (5000, 40)), "t").cost(rows, None).value == pytest.approx(
        40 * math.log(2), rel=0.01
    )
    assert Codes(rng.normal(size=(5000, 3)).astype(np.float16), "t").cost(rows, None) == (6, "bytes a row")


def test_a_solvers_own_decoder(ladder):
    candidates, y = ladder
    probs = np.eye(8)[candidates["eight"]] * 0.95 + 0.05 / 8
    names = np.array(list("abcdefgh"))
    assert ib.select({"own": ib.Decoded(probs, names)}, names[y], floor=1.7).chosen == "own"
    assert ib.select({"own": ib.Decoded(probs, names[::-1])}, names[y], floor=0.1).chosen is None
    with pytest.raises(ib.InputError, match="logits"):
        ib.select({"own": ib.Decoded(probs * 2)}, y, floor=1.0)


def test_ties_follow_one_rule_whatever_the_order(ladder):
    t, y = ladder[0]["eight"], ladder[1]
    assert (
        ib.select({"b": t, "a": t}, y, floor=1.0).chosen
        == ib.select({"a": t, "b": t}, y, floor=1.0).chosen
        == "a"
    )
    vectors = np.random.default_rng(0).normal(size=(2, 4000))
    with pytest.raises(ib.InputError, match="same default cost"):
        ib.select({"a": vectors[0], "b": vectors[1] + t}, y, floor=1.0)


def test_callables_are_evaluated_once_and_one_at_a_time(ladder):
    candidates, y = ladder
    alive, most = [], []

    def lazy(codes):
        def call():
            most.append(sum(ref() is not None for ref in alive))
            alive.append(weakref.ref(copy := codes.copy()))
            return copy

        return call

    result = ib.select({name: lazy(codes) for name, codes in candidates.items()}, y, floor=1.0)
    assert result.to_dict() == ib.select(candidates, y, floor=1.0).to_dict()
    assert most == [0] * 4


def test_groups_stop_an_encoder_that_only_remembers():
    groups = np.repeat(np.arange(200), 20)
    y = np.random.default_rng(0).integers(0, 2, 200)[groups]
    assert ib.select({"id": groups.astype(str)}, y, floor=0.05, groups=groups).chosen is None
    grouped = ib.select({"y": y}, y, floor=0.3, groups=groups)
    assert (grouped.chosen, grouped.ranking_rows + grouped.test_rows) == ("y", 200)


def test_several_floors_must_all_hold(ladder):
    candidates, y = ladder
    labels = pd.DataFrame({"low": y % 2, "high": y // 4})
    assert ib.select(candidates, labels, floor={"low": 0.4}).chosen == "two"
    both = ib.select(candidates, labels, floor={"low": 0.4, "high": "50%"})
    assert (both.chosen, list(both.floor)) == ("eight", ["low", "high"])


def test_the_papers_test_needs_far_more_rows():
    rng = np.random.default_rng(0)
    assert ib.select(*noisy_copies([0.02], 5000, rng), floor=0.3, method="stefani").chosen is None
    assert ib.select(*noisy_copies([0.02], 200_000, rng), floor=0.3, method="stefani").chosen == 0.02


def test_names_stay_text_in_the_page_and_the_plot(ladder):
    name = "<script>$\\frac$ 名"
    page = ib.select({name: ladder[0]["eight"]}, ladder[1], floor=1.0)._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"floor": -1}, "positive"),
        ({"floor": "120%"}, "percentage"),
        ({"floor": float("nan")}, "positive"),
        ({"floor": {"a": 1}}, "label for each"),
        ({"cost": {"two": 1}}, "no entry"),
        ({"procedure": "fdr"}, "procedure"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": np.zeros(4000)}, "At least 2 groups"),
    ],
)
def test_bad_input_is_named(ladder, settings, message):
    with pytest.raises(ib.InputError, match=message):
        ib.select(*ladder, **settings)
