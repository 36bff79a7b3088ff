"""Codes of several symbols, such as packed bytes, whose numbers are only names.

Each symbol is replaced by what it says about the label, these are added up, and another decoder reads the sum.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.data.schema import kind_of
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.models.tabular import normal_scores
from infobound.decoders.models.weighting import effective
from infobound.decoders.table_plan import FEW_VALUES
from infobound.decoders.targets import Target

_MOST_SYMBOLS = 1024
_MOST_CELLS = 50_000_000
"""Rows, or symbols, times the outputs that are summed."""
_PRIOR_ROWS = 2.0


def _alphabets(t: pd.DataFrame) -> list[pd.Index] | None:
    """Each column's values, if all columns may be symbols and some have too many for trees to sort out."""
    alphabets = []
    for _, values in t.items():
        if kind_of(values) == "date":
            return None
        alphabet = pd.Index(values.unique())
        fractional = values.dtype.kind == "f" and (alphabet % 1 > 0).any()
        if fractional or len(alphabet) > min(_MOST_SYMBOLS, len(t) / 2):
            return None
        alphabets.append(alphabet)
    return alphabets if np.median([len(alphabet) for alphabet in alphabets]) >= FEW_VALUES else None


def _indicators(t: pd.DataFrame, alphabets: list[pd.Index]) -> sparse.csr_array:
    """A column for each symbol of each position. A symbol that is new has none."""
    found = np.column_stack([each.get_indexer(t.iloc[:, at]) for at, each in enumerate(alphabets)])
    starts = np.cumsum([0, *map(len, alphabets)])
    rows, positions = np.nonzero(found >= 0)
    symbols = starts[positions] + found[rows, positions]
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, symbols)), shape=(len(t), starts[-1]))


@dataclass(frozen=True)
class _Examples:
    indicators: sparse.csr_array
    outputs: Array
    """The label as numbers: a flag for each class, a normal score or a vector."""
    weights: Array
    are_classes: bool

    @classmethod
    def of(cls, indicators: sparse.csr_array, target: Target) -> Self:
        if target.kind == "class":
            outputs = target.values[:, None] == np.unique(target.values)
        else:
            outputs = normal_scores(target.values)[:, None] if target.kind == "numeric" else target.values
        weights = effective(target.weights, len(outputs))
        return cls(indicators, outputs.astype(np.float32), weights, target.kind == "class")

    def meanings(self, used: Array) -> Array:
        """For each symbol, from the ``used`` rows: the log of each class's lift, or the shift of the mean."""
        weights = self.weights * used
        overall = weights @ self.outputs / max(weights.sum(), 1e-9)
        sums = self.indicators.T @ (weights[:, None] * self.outputs) + _PRIOR_ROWS * overall
        means = sums / (self.indicators.T @ weights + _PRIOR_ROWS)[:, None]
        return np.log((means + 1e-6) / (overall + 1e-6)) if self.are_classes else means - overall


def _frame(sums: Array) -> pd.DataFrame:
    return pd.DataFrame(sums).rename(columns=str)


@dataclass(frozen=True)
class SymbolsPlan(Plan):
    alphabets: list[pd.Index]
    meanings: Array
    held_out: Array
    """The sums for the pilot rows, from meanings that were learnt without them."""
    inner: Plan

    def _summed(self, rows: Sequenced) -> Sequenced:
        sums = _indicators(rows.t.iloc[rows.pilot :], self.alphabets) @ self.meanings
        return replace(rows, t=_frame(np.concatenate([self.held_out, sums])))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.inner.likelihoods(self._summed(rows))

    def game(self, rows: Sequenced) -> Game:
        return self.inner.game(self._summed(rows))


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    t, target = problem.t, problem.target
    if problem.turned or t.shape[1] == 1 or (alphabets := _alphabets(t)) is None:
        return []
    outputs = len(np.unique(target.values)) if target.kind == "class" else target.values[0].size
    if outputs * max(len(t), sum(map(len, alphabets))) > _MOST_CELLS:
        return []
    examples = _Examples.of(_indicators(t, alphabets), target)
    held_out = np.empty(examples.outputs.shape, np.float32)
    for fold in range(target.fold.max() + 1):
        held = target.fold == fold
        held_out[held] = examples.indicators[held] @ examples.meanings(~held)
    inner = problem.solve(replace(problem, t=_frame(held_out), turned=True))
    meanings = examples.meanings(np.ones(len(t), bool))
    return [SymbolsPlan(inner.quantiser, inner.ratios, inner.forecast, alphabets, meanings, held_out, inner)]
