"""Notice rows that were met before, from a few hashes of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.schema import Schema

_MARKED, _SURVEYED, _COLUMNS = 64, 50_000, 48


def row_hashes(frame: pd.DataFrame, schema: Schema, names: Sequence[str]) -> Array:
    """32 bits for each row, from its values in single precision, which survive a trip through a file."""
    wanted = set(names[:: 1 + len(names) // _COLUMNS])
    hashes = np.zeros(len(frame), np.uint64)
    for column in (column for column in schema.columns if column.name in wanted):
        values = np.nan_to_num(column.encode(frame[column.name]), nan=np.pi).clip(-1e38, 1e38)
        hashes = (hashes ^ values.astype(np.float32).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes >> np.uint64(32)


def mark_rows(frame: pd.DataFrame, schema: Schema, names: Sequence[str]) -> dict[str, Any]:
    return mark_hashes(row_hashes(frame.iloc[:_SURVEYED], schema, names))


def mark_hashes(every: Array) -> dict[str, Any]:
    """The hashes of a few rows that occur once, and the rate at which chance would repeat such a row."""
    hashes, counts = np.unique(every, return_counts=True)
    once, twice = hashes[counts == 1], int((counts == 2).sum())
    # Good and Turing's estimate of the probability of a value that was met once.
    return {"hashes": once[:_MARKED].tolist(), "rate": 2 * (twice + 1) / (max(len(once), 1) * len(every))}


def share_met(marks: dict[str, Any], hashes: Array) -> float:
    """The share of the marked rows that are among these, or 0 if chance explains them."""
    marked = len(marks["hashes"])
    found = int(np.isin(np.array(marks["hashes"], np.uint64), hashes).sum())
    expected = marked * min(1.0, 1.5 * marks["rate"] * len(hashes))
    return found / marked if found > expected + 4 * np.sqrt(expected) + 2 else 0.0
