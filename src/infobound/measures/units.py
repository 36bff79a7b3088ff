"""Everything is computed in nats and converted at the edge."""

import math

from infobound.data.checks import check_choice

_NATS = {"nats": 1.0, "bits": math.log(2)}


def nats_per(unit: str) -> float:
    """The size of ``unit`` in nats."""
    return _NATS[check_choice(unit, _NATS, "unit")]
