"""exp and log as plain arithmetic, so that Numba vectorises the loops that call them.

Numba's own exp and log call the C library one value at a time, which is ten times slower. These agree with
it to about 1e-15.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from infobound.data.compiled import compiled
from infobound.solvers.clusters import TINY

_LN2 = math.log(2)
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(17, 0, -2))


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def _as_bits(context: Any, value: Any) -> Any:
    return types.int64(types.float64), _bitcast


@intrinsic
def _as_float(context: Any, bits: Any) -> Any:
    return types.float64(types.int64), _bitcast


@compiled
def exp(x: float) -> float:
    """For x ≤ 0. Below −200 it is 0, which keeps slow subnormal numbers out of later products."""
    power = math.floor(max(x, -200.0) * (1 / _LN2) + 0.5)
    rest = x - power * _LN2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * _as_float((power + 1023) << 52) if x > -200.0 else 0.0


@compiled
def log(x: float) -> float:
    """log(x + TINY), for x ≥ 0."""
    bits = _as_bits(x + TINY)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _as_float(bits - (power << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return power * _LN2 + ratio * series


@compiled
def xlogx(x: float) -> float:
    return x * log(x)
