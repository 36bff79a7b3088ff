"""New rows in another unit or spelling are stopped, and ordinary ones are not."""

import numpy as np
import pandas as pd
import pytest

from infobound.data.changes import ChangeWatch
from infobound.data.checks import as_frame
from infobound.data.schema import Schema


def table(rows, rng):
    return pd.DataFrame(
        {
            "months": rng.integers(1, 73, rows),
            "share": rng.random(rows),
            "spend": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(4, 1, rows)),
            "gain": rng.pareto(1, rows) * (rng.random(rows) < 0.08),
            "celsius": rng.normal(15, 8, rows),
            "kilograms": rng.normal(75, 14, rows),
            "year": rng.integers(2019, 2024, rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D"),
            "plan": rng.choice(["basic", "plus", "team", "family"], rows),
            "region": rng.choice([f"region {letter}" for letter in "abcdefghijkl"], rows),
            "shop": [f"shop {number}" for number in rng.zipf(1.3, rows)],
            "status": rng.choice(np.array(["open", "None", None]), rows),
        }
    )


def changes(schema, *batches):
    watch = ChangeWatch(schema.columns)
    for batch in batches:
        watch.add(batch)
    return watch.changes()


@pytest.fixture(scope="module")
def schema():
    return Schema.fit(table(1500, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("name", "change", "rows"),
    [
        ("months", lambda values: values * 30, 10),
        ("months", lambda values: values / 12, 300),
        ("share", lambda values: values * 100, 10),
        ("share", lambda values: values / 100, 30),
        ("spend", lambda values: values * 100, 10),
        ("spend", lambda values: values / 1000, 10),
        ("spend", lambda values: values.where(values.index % 3 > 0, -9999), 100),
        ("celsius", lambda values: values * 1.8 + 32, 30),
        ("kilograms", lambda values: values * 2.2, 30),
        ("plan", lambda values: values.replace({"basic": "starter", "plus": "pro"}), 30),
        ("plan", lambda values: values.str.upper(), 5),
        ("plan", lambda values: values.where(values.index % 10 > 0, values + "."), 300),
        ("region", lambda values: values.replace({"region a": "north"}), 300),
        ("shop", lambda values: values.str.replace("shop", "store"), 100),
        ("status", lambda values: values.mask(values == "None"), 100),
    ],
)
def test_a_changed_column_is_named(schema, name, change, rows):
    new = table(rows, np.random.default_rng(1))
    [found] = changes(schema, new.assign(**{name: change(new[name])}))
    assert found.startswith(f"Column {name!r}")


def test_ordinary_drift_and_subsets_go_through(schema):
    new = table(3000, np.random.default_rng(1))
    later = new.assign(year=2026, day=new.day + pd.Timedelta(days=3000), spend=new.spend * 1.5)
    later.loc[:300, "plan"] = "a new product"
    later.loc[later.plan == "family", "plan"] = "basic"
    subsets = [new[new.spend > 250], new[new.months < 4], new[new.plan == "team"], new[new.spend.isna()]]
    assert [changes(schema, rows) for rows in (later, *subsets, new[:0])] == [[]] * 6


def test_neither_order_nor_batches_matter(schema):
    new = table(2000, np.random.default_rng(1)).sort_values("spend")
    assert changes(schema, *(new[start : start + 100] for start in range(0, 2000, 100))) == []
    assert len(changes(schema, new, new[:1000].assign(months=new.months * 30))) == 1


def test_vectors_that_lost_their_scaling_are_stopped():
    vectors = as_frame(np.random.default_rng(0).normal(size=(4000, 100)), "X")
    schema = Schema.fit(vectors[:1000])
    assert (len(changes(schema, vectors[1000:])), len(changes(schema, vectors[1000:] * 10))) == (0, 100)


def count_false_alarms(fits, batches):
    rng, alarms = np.random.default_rng(0), 0
    for fitted_rows in [20, 100, 1000, 10_000] * fits:
        schema = Schema.fit(table(fitted_rows, rng), max_levels=rng.choice([48, 255]))
        alarms += sum(
            bool(changes(schema, table(rows, rng))) for rows in [1, 2, 5, 10, 30, 100, 3000] * batches
        )
    return alarms


def test_chance_stops_nothing():
    assert count_false_alarms(fits=2, batches=2) == 0


@pytest.mark.long
def test_chance_stops_nothing_in_many_batches():
    assert count_false_alarms(fits=50, batches=5) == 0
