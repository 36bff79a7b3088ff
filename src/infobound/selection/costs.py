"""Default costs. They only rank candidates; nothing is guaranteed about them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from infobound.data.checks import Array, row_codes
from infobound.data.errors import InputError
from infobound.decoders.models.counts import pair_codes
from infobound.measures.plugin import entropy
from infobound.measures.units import nats_per

BYTES = "bytes a row"


class Cost(NamedTuple):
    value: float
    """In nats, unless the name is `BYTES`."""
    name: str


def code_length(frame: pd.DataFrame) -> float:
    """H(T) where codes repeat. A code met once pays for an escape and for being spelled out.

    The plug-in would give every code that rarely repeats the same ln n.
    """
    counts = np.bincount(row_codes(frame))
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    if once == 0:
        return entropy(counts)
    spelling = math.log(once + once * (once - 1) / (2 * twice + 2))  # Chao's count of the rare codes
    if frame.shape[1] > 1:
        spelling = max(spelling, sum(code_length(frame[[name]]) for name in frame.columns))
    share = once / len(frame)
    return float(entr(counts[counts > 1] / len(frame)).sum() + entr(share) + share * spelling)


def code_cost(frame: pd.DataFrame, x: Array | None, size: int) -> Cost:
    floats = frame.select_dtypes("floating").to_numpy(np.float64, na_value=0.0)
    fractional = (floats != np.rint(floats)).any()
    if fractional and (frame.shape[1] > 1 or frame.iloc[:, 0].nunique() > len(frame) / 10):
        return Cost(size, BYTES)  # I(X;T) is infinite
    if x is None:
        return Cost(code_length(frame), "H(T)")
    noise = entropy(np.bincount(pair_codes(x, row_codes(frame))[0])) - entropy(np.bincount(x))
    return Cost(max(0.0, code_length(frame) - noise), "I(X;T)")


def common_scale(costs: Sequence[Cost], unit: str) -> tuple[list[float], str]:
    """The costs in one unit, and its name. Beside costs in nats, a byte counts as eight bits."""
    names = {cost.name for cost in costs}
    if names == {BYTES}:
        return [float(cost.value) for cost in costs], BYTES
    values = [cost.value * (8 * math.log(2) if cost.name == BYTES else 1) / nats_per(unit) for cost in costs]
    return values, f"{names.pop() if len(names) == 1 else 'rate'} ({unit})"


def checked_costs(cost: Mapping[Any, Any], names: list[Hashable]) -> list[float]:
    if not isinstance(cost, Mapping | pd.Series):
        raise InputError("cost must be a dict with a number for each name.")
    for name in names:
        if name not in cost:
            raise InputError(f"cost has no entry for the candidate {name!r}.")
        if not isinstance(cost[name], Real) or not math.isfinite(cost[name]):
            raise InputError(f"The cost of {name!r} must be a finite number, not {cost[name]!r}.")
    return [float(cost[name]) for name in names]
