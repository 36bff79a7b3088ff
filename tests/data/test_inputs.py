from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import infobound as ib
from infobound.data.checks import as_frame
from infobound.data.holdout import one_per_group, split_rows
from infobound.data.schema import Schema
from infobound.data.streams import Streams
from infobound.decoders.quantisers import fit_bins


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(0, 9), min_size=3, max_size=60).filter(lambda g: len(set(g)) > 2),
    st.floats(0.01, 0.49),
)
def test_a_split_keeps_every_row_once_and_groups_whole(groups, share):
    groups = pd.factorize(np.array(groups))[0]
    parts = split_rows(len(groups), [share, share], np.random.default_rng(0), groups)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert all(len(part) for part in parts)
    assert sum(len(set(groups[part])) for part in parts) == groups.max() + 1


def test_large_groups_do_not_come_first():
    groups = np.repeat([0, 1], [99, 1])
    firsts = [
        groups[one_per_group(np.arange(100), groups, np.random.default_rng(seed))[0]] for seed in range(200)
    ]
    assert 0.35 < np.mean(firsts) < 0.65


def test_streams_depend_on_seed_data_and_purpose():
    data = pd.Series(np.random.default_rng(0).normal(size=99))
    first = Streams.of(0, data)("a").random()
    assert first == Streams.of(0, data * 1000)("a").random()
    others = [
        Streams.of(1, data)("a"),
        Streams.of(0, data[::-1])("a"),
        Streams.of(0, data)("b"),
        Streams.of(None, data)("a"),
    ]
    assert first not in [rng.random() for rng in [*others, np.random.default_rng(0)]]


def test_the_order_of_columns_does_not_change_the_split():
    frame = as_frame(np.random.default_rng(0).normal(size=(50, 3)), "X")
    assert Streams.of(0, frame) == Streams.of(0, frame[["x2", "x0", "x1"]])


def test_tiny_values_fill_equal_bins():
    values = np.arange(100) * 1e-11
    assert np.bincount(fit_bins(values, [4])[0](values)).tolist() == [25] * 4


def test_a_heavy_value_gets_a_bin_of_its_own():
    values = np.concatenate([np.arange(-50.0, 0), np.zeros(900), np.arange(1.0, 51), [np.nan]])
    levels = fit_bins(values, [4])[0](values)
    assert np.bincount(levels).tolist() == [50, 900, 50, 1]


def test_containers_give_the_same_frame():
    values = np.arange(6.0).reshape(3, 2)
    tensor = torch.tensor(values, requires_grad=True)
    for data in (values.tolist(), tensor, tensor.bfloat16(), pl.DataFrame(values, schema=["x0", "x1"])):
        assert as_frame(data, "X").to_dict() == as_frame(values, "X").to_dict()


def test_a_schema_matches_by_name_and_knows_new_levels():
    schema = Schema.fit(as_frame({"n": [1, 2, 3], "c": pd.Categorical([1, 2, 2])}, "X"))
    encoded = Schema.from_dict(schema.to_dict()).encode(
        pd.DataFrame({"c": [1.0, 7, None], "n": ["4", None, "6"], "z": 0})
    )
    np.testing.assert_array_equal(encoded, [[4, 1], [np.nan, 2], [6, np.nan]])
    with pytest.raises(ib.InputError, match="now holds 'many'"):
        schema.encode({"n": ["many"], "c": [1]})
    with pytest.raises(ib.InputError, match="lack"):
        schema.encode({"n": [1]})


def test_numbers_find_the_levels_that_spell_them():
    schema = Schema.fit(as_frame({"code": ["007", "007", "12"], "word": ["a", "a", "b"]}, "X"))
    assert schema.encode({"code": [7, 12, 5], "word": ["b", "7", "a"]}).tolist() == [[0, 1], [1, 2], [2, 0]]
    assert schema.encode({"code": ["7"], "word": ["a"]})[0, 0] == 0
    with pytest.raises(ib.InputError, match="now holds numbers"):
        schema.encode({"code": [7], "word": [0]})


def test_dates_as_objects_may_be_far_from_today():
    dates = as_frame([date(9999, 12, 31), None, datetime(1500, 1, 1, 12)], "X")
    np.testing.assert_array_equal(Schema.fit(dates).encode(dates)[:, 0], [2_932_896, np.nan, -171_663.5])


def test_arrow_decimals_are_numbers_and_lists_are_refused():
    money = pd.Series([Decimal("1.25"), None], dtype=pd.ArrowDtype(pa.decimal128(5, 2)))
    np.testing.assert_array_equal(as_frame(money, "X").x0, [1.25, np.nan])
    with pytest.raises(ib.InputError, match="lists"):
        as_frame(pd.Series([[1], [2]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))), "X")


@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e300, 0), (1, 1e12)])
def test_extreme_scales_keep_their_information(scale, shift):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 4, 600)
    assert (
        ib.mutual_information({"a": level * scale + shift, "b": rng.normal(size=600)}, level % 2).lower > 0.5
    )


@pytest.mark.parametrize("base", [2**53, -(2**62)])
def test_whole_numbers_beyond_floats_keep_their_information(base):
    rng = np.random.default_rng(0)
    bit, noise = rng.integers(0, 2, 600), rng.normal(size=600)
    gapped = pd.Series([None, *(base + bit[1:]).tolist()], dtype=object)
    for t, y in ((base + bit, bit), (bit, base + bit), (gapped, bit), ({"a": base + bit, "b": noise}, bit)):
        assert ib.mutual_information(t, y).lower > 0.55
    result = ib.compress({"a": base + bit, "b": noise}, bit, by="rules", floor=0.5)
    assert (
        ib.plugin_mutual_information(pd.crosstab(result.transform({"a": base + bit, "b": noise}), bit)) > 0.68
    )
