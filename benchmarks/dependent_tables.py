"""Tables whose rows are dependent although a new unit has no information, and honest ones that resemble them.

Each maker takes a generator and a number of rows, and returns the columns and the label.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial import KDTree


def table(values):
    return pd.DataFrame(values).add_prefix("x")


def shuffled(rng, X, y):
    order = rng.permutation(len(y))
    return X.take(order).reset_index(drop=True), y[order]


def coins(rng, count):
    return rng.integers(0, 2, count)


def copies(rng, rows, times=5, varying=0, decimals=12, uneven=False):
    units = rows // times
    unit = rng.integers(0, units, rows) if uneven else np.repeat(np.arange(units), times)
    values = np.hstack([rng.normal(size=(units, 4))[unit], rng.normal(size=(len(unit), varying))])
    return shuffled(rng, table(values.round(decimals)), coins(rng, units)[unit])


def copies_with_signal(rng, rows):
    X, y = labelled(rng, rng.normal(size=(rows // 5, 4)), strength=20)
    return shuffled(rng, pd.concat([X] * 5), np.tile(y, 5))


def copied_categories(rng, rows):
    unit = rng.integers(0, rows // 5, rows)
    return table(rng.choice(list("abcd"), (rows // 5, 10))[unit]), coins(rng, rows // 5)[unit]


def oversampled(rng, rows, smote=False, times=10, width=4, decimals=12):
    half = rows // 2
    rare = rng.normal(size=(half // times, width))
    source = rng.integers(0, len(rare), half - len(rare))
    added = rare[source]
    if smote:
        other = KDTree(rare).query(rare, min(6, len(rare)))[1][:, 1:]
        towards = rare[other[source, rng.integers(0, other.shape[1], len(source))]]
        added = added + rng.random((len(source), 1)) * (towards - added)
    values = np.vstack([rng.normal(size=(half, width)), rare, added])
    return shuffled(rng, table(values.round(decimals)), np.repeat([0, 1], half))


def customers(rng, rows, noise=0.05, each=10, in_order=False, named=False, width=4, numeric=False):
    units = rows // each
    unit = np.repeat(np.arange(units), each)
    X = table(rng.normal(size=(units, width))[unit] + noise * rng.normal(size=(len(unit), width)))
    X, y = (
        X.assign(customer=unit) if named else X,
        (rng.normal(size=units) if numeric else coins(rng, units))[unit],
    )
    return (X, y) if in_order else shuffled(rng, X, y)


def fickle_customers(rng, rows, named=True):
    X, y = customers(rng, rows, named=named)
    return X, y ^ (rng.random(len(y)) < 0.1)


def series(rng, rows, memory=1.0, numeric=False, dated=False, signal=0.0):
    values = lfilter([1], [1, -memory], rng.normal(size=(rows, 5)), axis=0)
    X, y = table(values[:, :4]), values[:, 4] + signal * values[:, 0]
    y = y if numeric else (y > np.median(y)).astype(int)
    return shuffled(rng, X.assign(at=pd.date_range("2020", periods=rows, freq="h")), y) if dated else (X, y)


def sorted_with_clock(rng, rows, clock="date"):
    ticks = np.cumsum(rng.exponential(60, rows))
    clocks = {
        "date": pd.Timestamp("2020") + pd.to_timedelta(ticks, "s"),
        "seconds": ticks,
        "row": range(rows),
    }
    return table(rng.normal(size=(rows, 4))).assign(x4=clocks[clock]), np.sort(coins(rng, rows))


def labelled(rng, values, strength=2.0):
    signal = values[:, 0] - values[:, 0].mean()
    return table(values), (strength * signal / signal.std() + rng.logistic(size=len(values)) > 0).astype(int)


def plain(rng, rows, decimals=12, width=4):
    return labelled(rng, rng.normal(size=(rows, width)).round(decimals))


def few_values(rng, rows, exact=False):
    values = rng.integers(0, 4, (rows, 4))
    return (table(values), values.sum(axis=1) % 2) if exact else labelled(rng, values)


def mostly_zeros(rng, rows):
    return labelled(rng, rng.normal(size=(rows, 4)) * (rng.random((rows, 1)) < 0.1))


def products(rng, rows, in_order=False, own_rates=False):
    unit = rng.integers(0, rows // 5, rows)
    unit = np.sort(unit) if in_order else unit
    X, y = labelled(rng, rng.normal(size=(rows // 5, 4))[unit])
    return X, (rng.random(rows) < rng.random(rows // 5)[unit]).astype(int) if own_rates else y


def sorted_rows(rng, rows, by=("y",), strength=2.0, related=False):
    values = rng.normal(size=(rows, 4))
    if related:
        values[:, 1:3] = values[:, :1] ** [1, 2] + 0.03 * values[:, 1:3]
    X, y = labelled(rng, values, strength)
    order = X.assign(y=y, region=np.rint(4 * values[:, 3])).sort_values(list(by)).index
    return X.assign(x3=np.rint(4 * X.x3)).take(order).reset_index(drop=True), y[order]


def lookup(rng, rows, text=False):
    postcodes = rng.choice(90_000, rows // 5, replace=False) + 10_000
    unit = rng.integers(0, len(postcodes), rows)
    X = table(rng.normal(size=(rows, 2))).assign(postcode=postcodes[unit].astype(str if text else int))
    return X, coins(rng, len(postcodes))[unit]


def clustered_classes(rng, rows, classes=50, width=16, in_order=False):
    y = rng.integers(0, classes, rows)
    y = np.sort(y) if in_order else y
    return table(rng.normal(size=(classes, width))[y] + 0.1 * rng.normal(size=(rows, width))), y


def chessboard(rng, rows, width=2):
    values = rng.normal(size=(rows, width))
    return table(values), np.floor(4 * values / width).sum(axis=1).astype(int) % 2


def nested_codes(rng, rows):
    code = rng.integers(0, 256, rows)
    return table(np.column_stack([code, code // 2, code // 16])), coins(rng, 256)[code]


def dated(rng, rows):
    days = rng.integers(0, 900, rows)
    X, y = labelled(rng, np.column_stack([days > 400, rng.normal(size=(rows, 3))]))
    return X.assign(x0=pd.Timestamp("2020") + pd.to_timedelta(days, "D")), y


def random_honest_table(rng):
    """Independent rows of any shape, rounded and sorted at random, with a label that may have no noise."""
    rows, width = rng.choice([30, 100, 200, 600, 1500]), rng.choice([1, 2, 3, 4, 8, 20])
    z = rng.normal(size=(rows, width))
    centres = 3 * rng.normal(size=(6, width))[rng.integers(0, 6, rows)]
    laws = [z, np.exp(2 * z), np.exp(z) * (rng.random(z.shape) < 0.4), centres + z / 3, z[:, :1] + z / 10]
    X = table(laws[rng.integers(len(laws))].round(rng.choice([1, 2, 9])))
    first, last = (2 * X[name].rank(pct=True) - 1 for name in X.columns[[0, -1]])
    signal = [first, first * last, np.sin(6 * first) + last][rng.integers(3)]
    signal = signal + rng.choice([0, 0.05, 0.5]) * rng.normal(size=rows)
    X["y"] = [signal, signal > signal.median(), signal > signal.quantile(0.95)][rng.integers(3)]
    X = X.sort_values([[], ["y"], ["x0"], ["y", "x0"]][rng.integers(4)], ignore_index=True)
    return X.drop(columns="y"), X.y


DEPENDENT = {
    "copies": copies,
    "a join": partial(copies, varying=1),
    "a resampled class": oversampled,
    "SMOTE": partial(oversampled, smote=True),
    "customers": customers,
    "customers, named": partial(customers, named=True),
    "customers in order": partial(customers, in_order=True),
    "customers in order, named": partial(customers, in_order=True, named=True),
    "random walks": series,
    "AR(0.99)": partial(series, memory=0.99),
    "sorted label, timestamp": sorted_with_clock,
    "sorted label, row number": partial(sorted_with_clock, clock="row"),
}

HARDER = {
    "copies, twice": partial(copies, times=2),
    "copies, uneven": partial(copies, uneven=True),
    "a join, rounded to 0.1": partial(copies, varying=2, decimals=1, uneven=True),
    "copies, with a strong real signal": copies_with_signal,
    "copied categories": copied_categories,
    "a class resampled twice": partial(oversampled, times=2),
    "SMOTE, three times": partial(oversampled, smote=True, times=3),
    "SMOTE, 30 columns, 4 decimals": partial(oversampled, smote=True, width=30, decimals=4),
    "customers, 2 rows each": partial(customers, each=2),
    "customers, 40 rows each": partial(customers, each=40),
    "15 customers, named": lambda rng, rows: customers(rng, rows, noise=0.5, each=rows // 15, named=True),
    "15 customers in order": lambda rng, rows: customers(rng, rows, each=rows // 15, in_order=True),
    "customers, numeric label": partial(customers, numeric=True),
    "customers, noise 0.1": partial(customers, noise=0.1),
    "customers, noise 0.2": partial(customers, noise=0.2),
    "customers, noise 0.3": partial(customers, noise=0.3),
    "customers, noise 0.5": partial(customers, noise=0.5),
    "customers, noise 0.5, 64 columns": partial(customers, noise=0.5, width=64),
    "customers, noise 0.5, named": partial(customers, noise=0.5, named=True),
    "customers, noise 0.5, in order": partial(customers, noise=0.5, in_order=True),
    "customers, 10% of labels flipped, named": fickle_customers,
    "customers, 10% of labels flipped": partial(fickle_customers, named=False),
    "random walks, numeric label": partial(series, numeric=True),
    "random walks, shuffled, dated": partial(series, dated=True),
    "random walks, shuffled": lambda rng, rows: shuffled(rng, *series(rng, rows)),
    "AR(0.9)": partial(series, memory=0.9),
    "sorted label, seconds": partial(sorted_with_clock, clock="seconds"),
}

HONEST = {
    "plain": plain,
    "four columns of four values": few_values,
    "the parity of those": partial(few_values, exact=True),
    "90% zeros": mostly_zeros,
    "products": products,
    "products in order, own rates": partial(products, in_order=True, own_rates=True),
    "sorted by label": sorted_rows,
    "sorted by a column": partial(sorted_rows, by=["x0"]),
    "sorted by both": partial(sorted_rows, by=["y", "x0"]),
    "sorted by a column that fixes the label": partial(sorted_rows, by=["x0"], strength=1e9),
    "sorted, with related columns": partial(sorted_rows, by=["x0"], related=True),
    "sorted by region and a column": partial(sorted_rows, by=["region", "x0"]),
    "rounded to 0.1": partial(plain, decimals=1),
    "rounded to 0.01, 2 columns": partial(plain, decimals=2, width=2),
    "a lookup from postcodes": lookup,
    "the same as text": partial(lookup, text=True),
    "clustered classes": clustered_classes,
    "clustered classes in order": partial(clustered_classes, in_order=True),
    "a chessboard": chessboard,
    "a chessboard in 4 columns": partial(chessboard, width=4),
    "nested codes": nested_codes,
    "a date that matters": dated,
    "related AR(0.9) series": partial(series, memory=0.9, signal=1.0),
    "related random walks": partial(series, signal=3.0, numeric=True),
}
