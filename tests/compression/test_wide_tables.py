import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.families.screening import Screening
from infobound.compression.suspects import id_columns, warnings_about
from infobound.data.streams import Streams
from infobound.decoders.targets import Target

INFORMATIVE = {"g5", "g77", "g900"}


def genes(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    levels = rng.standard_normal((rows, width), np.float32)
    y = (levels[:, [5, 77, 900]].sum(axis=1) + rng.normal(0, 0.5, rows) > 0).astype(int)
    return pd.DataFrame(np.exp(levels)).add_prefix("g"), y


def classes(y, weights=None):
    return Target("class", np.asarray(y, int), Streams.of(0), weights=weights)


def test_screening_sees_trends_bends_levels_and_gaps():
    rng = np.random.default_rng(0)
    frame, y = pd.DataFrame(rng.normal(size=(800, 300))).add_prefix("x"), rng.random(800) < 0.5
    frame["trend"] = rng.normal(size=800) + 0.6 * y
    frame["bend"] = rng.normal(size=800) * (1 + 1.5 * y)
    frame["level"] = np.where(y & (rng.random(800) < 0.3), "c", rng.choice(["a", "b"], 800))
    frame["gap"] = pd.array(np.where(y & (rng.random(800) < 0.3), None, 1), "Int64")
    frame["constant"], frame["empty"] = 1, np.nan
    screening = Screening.of(frame, classes(y))
    assert screening.strongest(4) == ["trend", "bend", "level", "gap"]
    assert len(screening.evident()) <= 8


def test_a_fold_plays_no_part_in_the_screening_that_omits_it():
    X, y = genes(200, 1000)
    fold = np.arange(200) % 4
    before, after = (Screening.of(X, classes(each), fold) for each in (y, np.where(fold == 1, 1 - y, y)))
    np.testing.assert_allclose(before.strengths[1], after.strengths[1])
    assert not np.allclose(before.strengths[0], after.strengths[0])


def test_rows_without_weight_do_not_steer_the_screening():
    X, y = genes(600, 1000)
    counted = np.arange(600) % 2 == 0
    y = np.where(counted, y, X["g1"] > 1)
    assert set(Screening.of(X, classes(y, counted * 1.0)).strongest(3)) == INFORMATIVE


@pytest.mark.parametrize("by", ["segments", "rules", "columns"])
def test_a_few_informative_columns_are_found_among_thousands(by, tmp_path):
    X, y = genes(700, 2500)
    result = ib.compress(X, y, by=by, floor=0.12)
    assert len(INFORMATIVE & set(result.columns)) >= 2
    assert len(result.columns) <= 8
    result.save(tmp_path / "saved")
    np.testing.assert_array_equal(ib.load(tmp_path / "saved").predict(X[result.columns]), result.predict(X))


@pytest.mark.parametrize("by", ["segments", "rules", "columns"])
def test_lucky_columns_do_not_flatter_the_estimates(by):
    X, _ = genes(200, 10_500)
    menu = ib.compress(X, np.random.default_rng(1).integers(2, size=200), by=by)
    assert max(each.estimate for each in menu.selection.candidates) < 0.04


def test_a_diffuse_signal_keeps_every_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 150))
    assert len(ib.compress(X, X.sum(axis=1) > 0, floor=0.3).columns) == 150


def test_ids_and_leaks_are_named_in_a_wide_table():
    X, y = genes(200, 1000)
    X = X.assign(sample=[f"s{at}" for at in range(200)], row=np.arange(200), outcome=3.5 * y)
    assert id_columns(X, np.arange(200), 200) == ["sample", "row"]
    assert "from 'outcome'." in warnings_about(X, classes(y))[0]
    assert "from 'g9'." in warnings_about(X, Target("numeric", np.log(X["g9"].to_numpy()), Streams.of(0)))[0]
