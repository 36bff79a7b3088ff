"""mutual_information against known truth."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import infobound as ib
from infobound.measures.plugin import information

BSC = np.array([[0.45, 0.05], [0.05, 0.45]])
WEAK = np.array([[0.3, 0.2], [0.2, 0.3]])
RARE = np.array([[0.4365, 0.0015], [0.0485, 0.0135]] * 2)
WIDE = np.random.default_rng(0).dirichlet(np.full(6, 0.4), 40) / 40
GAUSSIAN = -0.5 * math.log(1 - 0.8**2)


def gaussian_pairs(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return x, 0.8 * x + 0.6 * rng.normal(size=rows)


@pytest.mark.parametrize("joint", [BSC, RARE, WIDE, np.eye(3) / 3], ids=["bsc", "rare", "wide", "perfect"])
@pytest.mark.parametrize("rows", [40, 3000])
def test_two_sided_coverage(joint, rows, draw, at_most):
    rng, truth = np.random.default_rng(1), information(joint)
    labels = range(joint.shape[1])
    found = [
        ib.mutual_information(*draw(joint, rows, rng), delta=0.4, side="both", labels=labels)
        for _ in range(150)
    ]
    assert at_most(sum(each.lower > truth for each in found), 150, 0.2)
    assert at_most(sum(each.upper < truth - 1e-12 for each in found), 150, 0.2)


@pytest.mark.parametrize(
    ("joint", "gap"), [(BSC, 0.024), (WEAK, 0.0075), (RARE, 0.015), (np.eye(10) / 10, 0.011)]
)
def test_power(joint, gap, draw):
    rng = np.random.default_rng(2)
    bounds = [ib.mutual_information(*draw(joint, 5000, rng), delta=0.1).lower for _ in range(200)]
    assert information(joint) - np.median(bounds) <= gap


def test_conditional_coverage_and_power(at_most):
    rng, truth = np.random.default_rng(3), (information(BSC) + 0) / 2
    found = []
    for _ in range(150):
        c, t = rng.integers(0, 2, (2, 2000))
        y = np.where(c == 0, t ^ (rng.random(2000) < 0.1), rng.random(2000) < 0.8).astype(bool)
        found.append(ib.mutual_information(t, y, given=c, side="both", delta=0.2))
    assert at_most(sum(not each.lower <= truth <= each.upper for each in found), 150, 0.2)
    assert np.median([each.upper - each.lower for each in found]) < 0.08


def test_conditioning_removes_and_reveals_information():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, (2, 3000))
    assert ib.mutual_information(a, a ^ b).lower == 0
    assert ib.mutual_information(a, a ^ b, given=b).lower > 0.65
    assert ib.mutual_information(b + rng.normal(size=(2, 3000)).T[:, 0], b, given=b).lower == 0
    assert ib.mutual_information(b[:, None] + rng.normal(size=(3000, 2)), b ^ (a & b), given=b).lower == 0


@pytest.mark.parametrize("conditional", [False, True])
def test_widths_shrink_as_root_n(conditional, draw):
    rng, widths = np.random.default_rng(4), []
    for rows in (4000, 64000):
        samples = [
            (*draw(BSC, rows, rng), rng.integers(0, 3, rows) if conditional else None) for _ in range(7)
        ]
        found = [ib.mutual_information(t, y, given=c, side="both", labels=[0, 1]) for t, y, c in samples]
        widths.append(np.median([each.upper - each.lower for each in found]))
    assert 3.4 < widths[0] / widths[1] < 4.8


def test_an_upper_bound_allows_for_a_label_that_was_never_drawn():
    assert (
        ib.mutual_information(np.zeros(50, int), np.zeros(50, int), side="both", labels=[0, 1]).upper > 0.05
    )
    with pytest.raises(ib.InputError, match="labels="):
        ib.mutual_information([0, 1] * 9, [0, 1] * 9, side="both")
    with pytest.raises(ib.InputError, match="not among labels"):
        ib.mutual_information([0, 1] * 9, [0, 2] * 9, side="both", labels=[0, 1])
    with pytest.raises(ib.InputError, match="discrete"):
        ib.mutual_information(np.linspace(0, 1, 18), [True, False] * 9, side="both")


def test_sorted_rows_keep_the_level(draw, at_most):
    rng, misses = np.random.default_rng(5), 0
    for _ in range(200):
        t, y = draw(WEAK, 600, rng)
        order = np.lexsort((t, y))
        misses += ib.mutual_information(
            t[order], y[order], given=np.zeros(600), delta=0.1
        ).lower > information(WEAK)
    assert at_most(misses, 200, 0.1)


def test_continuous_coverage(at_most):
    found = [ib.mutual_information(*gaussian_pairs(3000, seed), delta=0.2).lower for seed in range(30)]
    assert at_most(sum(bound > GAUSSIAN for bound in found), 30, 0.2)
    assert np.median(found) > 0.38


def test_scale_and_storage_do_not_matter():
    x, y = gaussian_pairs(5000)
    plain = ib.mutual_information(x, y)
    assert ib.mutual_information(x * 1e4, np.exp(y)) == plain == ib.mutual_information(x[:, None], y[:, None])
    assert ib.mutual_information((x * 1e4).astype(int), y).lower == pytest.approx(plain.lower, abs=0.03)
    assert plain.lower < GAUSSIAN
    assert plain.estimate == pytest.approx(GAUSSIAN, abs=0.04)


def test_names_order_and_container_do_not_matter(draw):
    t, y = draw(RARE * [[1], [2], [3], [4]], 2000, np.random.default_rng(0))
    plain, names = ib.mutual_information(t, y), np.array(list("dbca"))
    assert plain == ib.mutual_information(names[t], list(names[y])) == ib.mutual_information(t[::-1], y[::-1])
    assert plain == ib.mutual_information(pl.Series(-t), pd.Series(y == 1))
    assert plain == ib.mutual_information(counts=pd.crosstab(t, y))
    assert ib.mutual_information(t, y, unit="bits").lower == pytest.approx(plain.lower / math.log(2))
    assert json.loads(json.dumps(plain.to_dict()))["lower"] == plain.lower
    assert "nats" in str(plain)


@pytest.mark.parametrize("label", ["classes", "number", "vector"])
def test_vectors_and_mixed_columns(label):
    rng = np.random.default_rng(0)
    x, y = gaussian_pairs(3000)
    t = pd.DataFrame(
        {"x": np.where(rng.random(3000) < 0.02, np.nan, x), "word": rng.choice(["a", "b"], 3000)}
    )
    y = {"classes": y > 0, "number": y, "vector": np.column_stack([y, rng.normal(size=3000)])}[label]
    assert 0.17 < ib.mutual_information(t, y).lower < GAUSSIAN
    assert ib.mutual_information(rng.normal(size=(3000, 5)), y).lower == 0


def test_an_interaction_needs_no_hint():
    t = np.random.default_rng(0).normal(size=(3000, 2))
    assert ib.mutual_information(t, t[:, 0] * t[:, 1] > 0).lower > 0.55


@pytest.mark.parametrize(
    "t", [np.random.default_rng(0).normal(size=200), np.arange(200), np.arange(200).astype(str)]
)
def test_values_that_never_repeat_show_nothing(t):
    found = ib.mutual_information(t, np.arange(200) % 2)
    assert found.lower == 0
    assert found.estimate < 0.02


def test_a_constant_column_gives_exactly_zero():
    found = ib.mutual_information(np.ones(100_000), np.arange(100_000) < 50)
    assert (found.estimate, found.lower) == (0, 0)


def test_missing_is_a_value_and_rare_labels_are_harmless():
    y = np.random.default_rng(0).integers(0, 2, 1000)
    assert ib.mutual_information(np.where(y, np.nan, 1.0), y).lower > 0.6
    assert ib.mutual_information(y, np.where(np.arange(1000) < 5, np.arange(1000) + 2, y)).lower > 0.55


def test_groups_count_once():
    t, y = np.repeat(np.arange(60), 50), np.repeat(np.random.default_rng(0).integers(0, 2, 60), 50)
    found = ib.mutual_information(t, y, groups=t)
    assert (found.lower, found.rows) == (0, 60)
    assert "group" in str(found)


def test_the_papers_bound_is_valid_and_far_looser(draw):
    t, y = draw(BSC, 100_000, np.random.default_rng(0))
    loose, tight = (ib.mutual_information(t, y, method=method).lower for method in ("stefani", "betting"))
    assert 0 < loose < information(BSC) - 10 * (information(BSC) - tight)


def test_rows_needed_gives_about_the_power_asked_for(draw):
    rng = np.random.default_rng(0)
    plan = ib.rows_needed(*draw(BSC, 200_000, rng), floor=0.34)
    reached = [ib.mutual_information(*draw(BSC, plan.rows, rng)).lower >= 0.34 for _ in range(100)]
    assert 0.6 <= np.mean(reached) <= 0.95
    assert ib.rows_needed(*draw(BSC, 2000, rng), floor=0.6).rows is None


def test_columns_share_delta(draw):
    t, y = draw(BSC, 2000, np.random.default_rng(0))
    found = ib.information_by_column({"noise": np.arange(2000) % 3, "signal": t}, y)
    assert list(found.table.name) == ["signal", "noise"]
    assert found.table.lower[0] == ib.mutual_information(t, y, delta=0.025).lower


def test_plug_in_measures():
    assert ib.plugin_mutual_information(np.array([[6e4, 2e4], [2e4, 6e4]], np.int32)) == pytest.approx(
        0.130812, abs=1e-6
    )
    assert ib.plugin_mutual_information([[0.4, 0.1], [0.1, 0.4]], unit="bits") == pytest.approx(
        0.278072, abs=1e-6
    )
    assert ib.plugin_mutual_information(list("aabb"), [0, 0, 1, 1]) == pytest.approx(
        ib.plugin_entropy([1, 1])
    )


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (([0, 1, 0], [0, 1]), {}, "3 rows but y has 2"),
        ((pd.Series([0, 1]), pd.Series([0, 1], index=[1, 0])), {}, "indexes"),
        (([0, 1, 0], ["a", None, "b"]), {}, "missing in 1 of 3"),
        (([0, 1], [0, np.inf]), {}, "infinite"),
        (([], []), {}, "no rows"),
        (([1], [1]), {}, "At least 2"),
        ((3, [0, 1]), {}, "one entry a row"),
        (([0, 1], [0, 1]), {"delta": 1}, "delta"),
        (([0, 1], [0, 1]), {"unit": "bytes"}, "unit"),
        (([0, 1], [0, 1]), {"rng": "x"}, "rng"),
        (([0, 1, 1], [0, 1, 0]), {"given": [0.1, 0.2, 0.3]}, "discrete"),
        ((), {"counts": [[0.4, 0.1], [0.1, 0.4]]}, "whole numbers"),
        ((), {"counts": [[1e9, 1], [1, 1]]}, "limit"),
    ],
)
def test_bad_input_is_named(arguments, settings, message):
    with pytest.raises(ib.InputError, match=message):
        ib.mutual_information(*arguments, **settings)


@pytest.mark.parametrize("rows", [2, 3, 5, 13, 45])
@pytest.mark.parametrize("widths", [(1, 1), (3, 1), (1, 3), (3, 3)])
def test_tiny_samples_give_zero(rows, widths):
    rng = np.random.default_rng(rows)
    assert ib.mutual_information(*(rng.normal(size=(rows, width)) for width in widths)).lower == 0


@pytest.mark.parametrize("form", ["category", "table"])
def test_labels_taken_from_the_data_still_give_an_upper_bound(form, at_most):
    rng, misses = np.random.default_rng(0), 0
    truth = ib.plugin_entropy([0.001, 0.999])
    for _ in range(40):
        y = pd.Series(rng.random(1000) < 0.001).astype(int)
        given = {"t": y, "y": y.astype("category")} if form == "category" else {"counts": pd.crosstab(y, y)}
        found = ib.mutual_information(**given, side="both")
        misses += found.upper < truth
    assert at_most(misses, 40, 0.025)
    assert found.upper < 0.1
    assert "89 random rows did not show counted as one" in str(found)
    assert "counted as one" not in str(ib.mutual_information(y, y, side="both", labels=[0, 1]))


@pytest.mark.parametrize("seed", range(12))
def test_plain_integers_give_what_a_table_of_them_gives(seed):
    rng = np.random.default_rng(seed)
    rows, dtype = int(rng.integers(40, 3000)), [np.uint8, np.int32, np.int64][seed % 3]
    t = rng.integers(0, rng.integers(2, 200), rows).astype(dtype)
    y = (t // 2 + rng.integers(0, rng.integers(1, 40), rows)) * (-1) ** seed
    assert ib.mutual_information(t, y) == ib.mutual_information(
        pd.DataFrame({"a": t}), pd.DataFrame({"y": y})
    )


def test_plain_integers_are_checked_for_dependence():
    rng = np.random.default_rng(0)
    customer = pd.Series(rng.permutation(np.arange(1500) // 10), name="customer_id")
    found = ib.mutual_information(customer, rng.integers(0, 2, 150)[customer])
    assert found.lower == 0
    assert "customer_id" in found.statement
