import itertools

import numpy as np
import pytest

from infobound.data.errors import InputError
from infobound.decoders.boosting import forest as forests
from infobound.decoders.boosting.bins import TreeBins
from infobound.decoders.boosting.boost import Boosting, HeldOut, boost
from infobound.decoders.boosting.forest import Forest

LEVELS = np.array([0, 7, 0])


def table(seed, rows=300):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack(
        [rng.integers(0, 20, rows), rng.integers(0, 6, rows), rng.normal(size=rows).round(1)]
    )
    matrix[rng.random(matrix.shape) < 0.15] = np.nan
    filled = np.where(np.isnan(matrix), rng.integers(0, 9), matrix)
    return matrix, np.sin(filled * rng.random(3)).sum(axis=1) + rng.normal(size=rows) / 4


def regress(matrix, y, settings, levels=LEVELS, held_out=None):
    return boost(
        matrix, lambda margins: (margins - y, np.ones_like(margins)), np.zeros(1), settings, levels, held_out
    )


def walk(arrays, row):
    """The saved arrays, read as their documentation says."""
    total = arrays["base"][0]
    for node in arrays["roots"]:
        while arrays["left"][node] != node:
            column = arrays["column"][node]
            edges = arrays["edges"][arrays["edge_starts"][column] : arrays["edge_starts"][column + 1]]
            value = row[column]
            found = (
                0 if np.isnan(value) else 1 + int(value if arrays["levels"][column] else sum(edges <= value))
            )
            bits = np.unpackbits(arrays["sides"][arrays["side_starts"][node] :], bitorder="little")
            node = arrays["left"][node] + bits[found]
        total += arrays["value"][node]
    return total


def every_split(matrix):
    for column, levels in zip(matrix.T, LEVELS, strict=True):
        missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
        if levels:
            subsets = itertools.product([False, True], repeat=len(values))
            sides = [np.isin(column, values[list(subset)]) for subset in subsets]
        else:
            sides = [column <= value for value in values]
        for side in sides:
            yield from (side, side | missing)


@pytest.mark.parametrize("seed", range(10))
def test_a_stump_is_the_best_of_all_splits(seed):
    matrix, y = table(seed)
    stump = regress(matrix, y, Boosting(1, rate=1.0, depth=1, penalty=0.0))
    errors = [
        y[side].var() * side.sum() + y[~side].var() * (~side).sum()
        for side in every_split(matrix)
        if 0 < side.sum() < len(y)
    ]
    assert np.square(stump.margins(matrix)[0] - y).sum() == pytest.approx(min(errors), rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_each_leaf_is_the_shrunk_mean_of_enough_rows(seed):
    matrix, y = table(seed)
    margins = regress(matrix, y, Boosting(1, rate=0.5, penalty=2.0, least_leaf=5)).margins(matrix)[0]
    assert len(np.unique(margins)) > 10
    for value in np.unique(margins):
        leaf = y[margins == value]
        assert len(leaf) >= 5
        assert value == pytest.approx(0.5 * leaf.sum() / (len(leaf) + 2), abs=1e-5)


def test_the_saved_arrays_say_all_there_is_to_the_model(monkeypatch):
    forest, rows = regress(*table(0), Boosting(8, rate=0.3)), table(1, 600)[0]
    rows[::7, 1], rows[::5, 0], rows[::9, 2] = 6, np.inf, -np.inf
    expected = [walk(forest.to_arrays(), row) for row in rows]
    assert Forest.from_arrays(forest.to_arrays()).margins(rows)[0].tolist() == expected
    monkeypatch.setattr(forests, "_WALKS_A_THREAD", 10)
    monkeypatch.setattr(forests, "threads", lambda: 3)
    assert forest.margins(rows)[0].tolist() == expected


@pytest.mark.parametrize("name", ["roots", "column", "left", "side_starts"])
def test_arrays_that_point_outside_themselves_are_refused(name):
    arrays = regress(*table(0), Boosting(2, rate=0.3)).to_arrays()
    arrays[name][0] = 10**6
    with pytest.raises(InputError, match="damaged"):
        Forest.from_arrays(arrays)


def test_held_out_rows_choose_the_rounds():
    matrix, y = table(0, 600)
    held_out = HeldOut(matrix[300:], lambda margins: np.square(margins - y[300:]).mean())
    stopped = regress(matrix[:300], y[:300], Boosting(60, rate=0.3), held_out=held_out)
    whole = regress(matrix[:300], y[:300], Boosting(60, rate=0.3))
    losses = [held_out.loss(whole.first(rounds).margins(matrix[300:])) for rounds in range(1, 61)]
    assert stopped.rounds == 1 + np.argmin(losses) < 45
    assert held_out.loss(stopped.margins(matrix[300:])) == min(losses)


def test_sampled_rows_are_weighted_back_up():
    """Every curvature is a tenth of an ample one, so a tenth of the rows are drawn."""
    matrix, y = np.zeros((50_000, 1)), np.ones(50_000)
    forest = boost(
        matrix,
        lambda margins: ((margins - y) / 100, np.ones_like(margins) / 100),
        np.zeros(1),
        Boosting(1, rate=1.0, penalty=500.0),
    )
    assert forest.margins(matrix[:1]).item() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "values",
    [[0.1, 0.2, 0.3], 1.7e18 + 256 * np.arange(5), np.arange(5) * 5e-324, [-np.inf, -1e300, 1e300, np.inf]],
)
def test_distinct_numbers_get_distinct_bins_at_any_scale(values):
    column = np.append(np.nan, values)[:, None]
    assert TreeBins.fit(column, np.zeros(1), 255)(column)[:, 0].tolist() == list(range(len(column)))


def test_single_and_double_precision_share_a_bin():
    fitted, new = np.arange(0, 200, 2)[:, None] / 10, np.arange(200)[:, None] / 10
    bins = TreeBins.fit(fitted, np.zeros(1), 255)
    np.testing.assert_array_equal(bins(new), bins(new.astype(np.float32)))


def test_a_common_value_leaves_the_bins_to_the_others():
    column = np.append(np.zeros(9000), np.arange(1, 1001))[:, None]
    sizes = np.bincount(TreeBins.fit(column, np.zeros(1), 100)(column)[:, 0])
    assert 80 <= len(sizes) <= 101
    assert sizes[2:].max() <= 12
