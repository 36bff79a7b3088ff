"""Everything is computed in nats and converted and rounded at the edge."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from infobound.data.checks import check_choice

_NATS = {"nats": 1.0, "bits": math.log(2)}


def nats_per(unit: str) -> float:
    """The size of ``unit`` in nats."""
    return _NATS[check_choice(unit, _NATS, "unit")]


def _rounded(value: float, rounding: str) -> str:
    return f"{float(Context(prec=4, rounding=rounding).create_decimal(f'{value:.12g}')):g}"


def rounded_down(value: float) -> str:
    """Four digits that claim no more than a lower bound does."""
    return _rounded(value, ROUND_FLOOR)


def rounded_up(value: float) -> str:
    return _rounded(value, ROUND_CEILING)


def percent_down(share: float) -> str:
    return f"{rounded_down(100 * share)}%"
