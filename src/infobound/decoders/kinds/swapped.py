"""Information is symmetric: where the code is simpler than the label, decode the code from the label."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from infobound.betting.games import Game
from infobound.data.checks import Array, as_frame
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.kinds.classes import MAX_CLASSES
from infobound.decoders.table_plan import column_values
from infobound.decoders.targets import Target, TargetKind, repeats

_MOST_CLASSES = MAX_CLASSES // 4


@dataclass(frozen=True)
class SwappedPlan(Plan):
    """Its quantiser and its likelihoods are those of the code."""

    inner: Plan
    kind: TargetKind

    def _swapped(self, rows: Sequenced) -> Sequenced:
        return replace(rows, t=as_frame(rows.y, "y"), y=_label(rows.t, self.kind))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.inner.likelihoods(self._swapped(rows))

    def game(self, rows: Sequenced) -> Game:
        return self.inner.game(self._swapped(rows))


def _label(t: pd.DataFrame, kind: TargetKind) -> Array:
    """Classes are numbered as they first occur, so that later rows change no number."""
    values = column_values(t)[0]
    if kind == "class":
        return pd.factorize(values, use_na_sentinel=False)[0]
    return np.where(np.isnan(values), -np.inf, values)


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    t, target = problem.t, problem.target
    if target.kind != "vector" or target.is_fixed or problem.turned:
        return []
    kind: TargetKind
    if repeats(t) and _label(t, "class").max() < _MOST_CLASSES:
        kind = "class"
    elif t.shape[1] == 1 and column_values(t)[1]:
        kind = "numeric"
    else:
        return []
    code = Target(kind, _label(t, kind), target.streams, strata=target.strata, weights=target.weights)
    inner = problem.solve(replace(problem, t=as_frame(target.values, "y"), target=code, turned=True))
    return [SwappedPlan(inner.quantiser, inner.ratios, inner.forecast, inner, kind)]
