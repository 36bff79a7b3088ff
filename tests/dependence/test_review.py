"""Which tables the check withholds, and which it lets through."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import dependent_tables as tables
from infobound.dependence.review import review_rows

SOMETIMES_MISSED = {
    "copies, with a strong real signal",
    "customers, noise 0.3",
    "customers, noise 0.5",
    "customers, 10% of labels flipped",
    "random walks, shuffled",
}
SOMETIMES_WITHHELD = {"related random walks"}
DEPENDENT = {k: make for k, make in (tables.DEPENDENT | tables.HARDER).items() if k not in SOMETIMES_MISSED}
HONEST = {name: make for name, make in tables.HONEST.items() if name not in SOMETIMES_WITHHELD}


def reviewed(X, y, **options):
    return review_rows(pd.DataFrame(X), pd.DataFrame({"y": y}), **options)


def withheld(make, seeds, rows=1500):
    return sum(bool(reviewed(*make(np.random.default_rng(seed), rows)).withheld) for seed in range(seeds))


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_are_withheld(name):
    assert withheld(DEPENDENT[name], 4) == 4


@pytest.mark.parametrize("name", HONEST)
def test_honest_rows_pass(name):
    assert withheld(HONEST[name], 10) == withheld(HONEST[name], 2, rows=6000) == 0


@pytest.mark.long
@pytest.mark.parametrize("rows", [600, 1500, 6000])
def test_the_rates_over_many_seeds(rows):
    assert [name for name, make in tables.DEPENDENT.items() if withheld(make, 40, rows) < 38] == []
    assert [name for name, make in HONEST.items() if withheld(make, 40, rows) > 2] == []


@pytest.mark.parametrize("name", ["digits", "breast_cancer", "wine", "iris", "diabetes"])
def test_public_tables_pass_as_they_are_and_sorted_by_label(name):
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = np.argsort(y, kind="stable")
    assert reviewed(X, y) == reviewed(X[order], y[order]) == reviewed(X, y, rows=order)
    assert (reviewed(X, y).withheld, reviewed(X, y).left_out) == (None, None)


def test_sorting_does_not_make_a_period():
    for name, make in HONEST.items():
        if not name.startswith("related"):
            assert reviewed(*make(np.random.default_rng(0), 1500)).left_out is None, name


@pytest.mark.parametrize("make", [tables.copies, tables.customers, tables.series, tables.plain])
def test_units_and_names_of_values_do_not_matter(make):
    X, y = make(np.random.default_rng(0), 1500)
    rescaled = reviewed(X * [1e-200, 1e200, -3, 1] + [0, 0, 0, 1e6], np.where(y, "yes", "no"))
    assert bool(rescaled.withheld) == bool(reviewed(X, y).withheld) == (make is not tables.plain)


def test_copies_are_withheld_even_where_most_information_is_real():
    assert withheld(tables.copies_with_signal, 10) >= 9


def test_large_units_and_slow_series_are_seen_in_a_large_table():
    rng = np.random.default_rng(0)
    assert reviewed(*tables.customers(rng, 100_000, each=500)).withheld
    assert reviewed(*tables.series(rng, 100_000, memory=0.999)).withheld


def test_two_sticky_codes_are_a_series():
    rng = np.random.default_rng(0)
    t, y = np.cumsum(rng.random((2, 3000)) < 0.02, axis=1) % [[5], [2]]
    assert reviewed(pd.Categorical(t), y).withheld


def test_a_date_alone_follows_a_wandering_label():
    y = tables.series(np.random.default_rng(0), 1500, memory=0.97)[1]
    assert reviewed(pd.date_range("2020", periods=1500), y).withheld


def test_columns_that_inform_only_together_survive_in_a_series():
    X = tables.series(np.random.default_rng(0), 3000, memory=0.9)[0]
    assert reviewed(X, X.x0 * X.x1 > 0).left_out > 0.3


def test_false_alarms_are_rare_on_tables_of_every_shape():
    rng = np.random.default_rng(0)
    assert sum(bool(reviewed(*tables.random_honest_table(rng)).withheld) for _ in range(400)) <= 3


@pytest.mark.parametrize("seed", range(20))
def test_any_table_gets_an_answer(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 29, 30, 31, 45, 130, 700]))
    walk = np.cumsum(rng.normal(size=rows))
    columns = {
        "constant": np.zeros(rows),
        "missing": np.full(rows, np.nan),
        "gaps": np.where(rng.random(rows) < 0.4, np.inf, walk * 1e300),
        "huge": rng.integers(2**62, 2**63, rows, dtype=np.uint64),
        "small": rng.integers(-128, 128, rows).astype(np.int8),
        "nullable": pd.array(rng.choice([1, 2, None], rows), dtype="Int64"),
        "text": rng.choice(["a", "", None], rows),
        "flag": walk > 0,
        "date": pd.to_datetime(rng.choice([*range(50), None], rows), unit="D", utc=True),
        "duration": pd.to_timedelta(np.arange(rows), unit="h"),
        "user_id": np.arange(rows) // 2,
        "walk": walk.astype(np.float32),
    }
    X = pd.DataFrame(columns).sample(int(rng.integers(1, 13)), axis=1, random_state=seed)
    for y in (walk, walk > 0, np.arange(rows), np.arange(rows).astype(str), np.ones(rows), columns["small"]):
        assert reviewed(X, y) == reviewed(X, y)


@pytest.mark.parametrize(("files", "classes"), [((600,), 30), ((1500, 500), 30), ((900, 300, 300), 10)])
def test_files_sorted_by_label_pass_when_joined_unless_their_columns_wander(files, classes):
    rng = np.random.default_rng(0)
    y = np.concatenate([np.sort(rng.integers(0, classes, rows)) for rows in files])
    noise = rng.normal(size=(len(y), 4))
    honest = reviewed(rng.normal(size=(classes, 4))[y] + noise, y.astype(str))
    assert (honest.withheld, honest.left_out) == (None, None)
    assert reviewed(noise.cumsum(axis=0), y.astype(str)).withheld
