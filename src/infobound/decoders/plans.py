"""The list of decoders, and the choice among them from the pilot rows alone."""

import pandas as pd

from infobound.decoders.base import Decoder, Plan, Problem
from infobound.decoders.kinds import centres, classes, columns, regressions, swapped, symbols, views
from infobound.decoders.targets import Target

MAX_PILOT = 40_000
"""More pilot rows than this cost a fitted decoder time and gain it little."""

DECODERS: tuple[Decoder, ...] = (
    columns.offer,
    regressions.offer,
    centres.offer,
    views.offer,
    classes.offer,
    symbols.offer,
    swapped.offer,
)
"""Tried in this order. The first wins a tie."""


def _solve(problem: Problem) -> Plan:
    best = None
    for decoder in DECODERS:
        for plan in decoder(problem, best):
            best = plan if best is None or plan.merit > best.merit else best
        if best is not None and best.conclusive:
            break
    assert best is not None
    return best


def plan_decoder(t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
    """The decoder that does best on held-out pilot rows. ``t`` and ``target`` hold no test row."""
    return _solve(Problem(t, target, test_rows, _solve))
