"""Random splits of rows, with rows of one group kept together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame, no_missing
from infobound.data.errors import InputError


def row_codes(frame: pd.DataFrame) -> Array:
    """Number the distinct rows from 0 in order of appearance. Missing is a value of its own."""
    codes = np.zeros(len(frame), np.int64)
    for position, (_, values) in enumerate(frame.items()):
        more, found = pd.factorize(values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(found) + more)[0] if position else more
    return codes


def group_codes(groups: Any) -> Array | None:
    if groups is None:
        return None
    frame = as_frame(groups, "groups")
    no_missing(frame, "groups")
    return row_codes(frame)


def split_rows(
    rows: int, shares: Sequence[float], rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """Shuffled row numbers in len(shares) + 1 parts, the last taking what is left.

    With ``groups`` (from `group_codes`), the shares are of groups and no group spans two parts.
    """
    units = rows if groups is None else int(groups.max()) + 1
    parts = len(shares) + 1
    if units < parts:
        what = "rows" if groups is None else "groups"
        raise InputError(f"At least {parts} {what} are needed to split the data, but there are {units}.")
    steps = np.arange(1, parts)
    cuts = np.rint(np.cumsum(shares) * units).astype(int)
    cuts = np.maximum.accumulate(np.clip(cuts - steps, 0, units - parts)) + steps  # no part is empty
    order = rng.permutation(rows)
    if groups is None:
        return np.split(order, cuts)
    part = np.searchsorted(cuts, rng.permutation(units), side="right")[groups[order]]
    return [order[part == index] for index in range(parts)]


def one_per_group(rows: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """One random row of each group among ``rows``, in random order: these rows are independent."""
    if groups is None:
        return rows
    rows = rng.permutation(rows)
    # The second shuffle matters: by first appearance, large groups would come first.
    return rng.permutation(rows[np.unique(groups[rows], return_index=True)[1]])


def folds(rows: int, count: int, rng: np.random.Generator, groups: Array | None = None) -> Array:
    """A fold number for each row; ``groups`` may be any integer codes."""
    units = np.arange(rows) if groups is None else pd.factorize(groups)[0]
    return (rng.permutation(int(units.max()) + 1) % count)[units]
