"""Codes of several symbols, such as packed bytes, whose numbers are only names.

Each symbol is replaced by what it says about the label, and another decoder reads the sum of these.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from infobound.betting.games import Game, cut
from infobound.data.checks import Array, as_frame
from infobound.data.schema import kind_of
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.models.tabular import normal_scores
from infobound.decoders.models.weighting import effective
from infobound.decoders.table_plan import FEW_VALUES

_MOST_SYMBOLS = 1024
_MOST_CELLS = 50_000_000
"""Rows, or symbols, times the outputs that are summed."""
_PRIOR_ROWS = 2.0
_MOST_JOINT = 8
"""For so few outputs all positions are fitted together, so that none is noise to the others."""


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
    def of(cls, indicators: sparse.csr_array, y: Array, classes: Array | None, weights: Array | None) -> Self:
        if classes is not None:
            outputs = y[:, None] == classes
        else:
            outputs = normal_scores(y)[:, None] if y.ndim == 1 else y
        return cls(indicators, outputs.astype(np.float32), effective(weights, len(y)), classes is not None)

    def meanings(self, used: Array | bool = True) -> Array:
        """For each symbol, from the ``used`` rows: the log of each class's lift, or the shift of the mean."""
        weights = self.weights * used
        overall = weights @ self.outputs / max(weights.sum(), 1e-9)
        if not self.are_classes and len(overall) <= _MOST_JOINT:
            roots = np.sqrt(weights)[:, None]
            inputs, shifts = self.indicators * roots, (self.outputs - overall) * roots
            return np.column_stack(
                [lsqr(inputs, each, _PRIOR_ROWS**0.5, iter_lim=20)[0] for each in shifts.T]
            )
        sums = self.indicators.T @ (weights[:, None] * self.outputs) + _PRIOR_ROWS * overall
        means = sums / (self.indicators.T @ weights + _PRIOR_ROWS)[:, None]
        return np.log((means + 1e-6) / (overall + 1e-6)) if self.are_classes else means - overall


@dataclass(frozen=True)
class SymbolsPlan(Plan):
    alphabets: list[pd.Index]
    classes: Array | None
    held_out: Array
    """The sums for the pilot rows, from meanings that were learnt without them."""
    inner: Plan

    def _summed(self, rows: Sequenced, learns: bool) -> Sequenced:
        """Each test row's sum is from the rows before it: the pilot rows and, if it learns, some more."""
        indicators, sums, known = _indicators(rows.t, self.alphabets), [self.held_out], rows.pilot
        while known < len(rows.y):
            before = slice(known)
            examples = _Examples.of(
                indicators[before], rows.y[before], self.classes, cut(rows.weights, before)
            )
            affordable = known * self.held_out.shape[1] < _MOST_CELLS / 2
            stop = round(1.3 * known) + 1 if learns and affordable else len(rows.y)
            sums.append(indicators[known : min(stop, len(rows.y))] @ examples.meanings())
            known = stop
        return replace(rows, t=as_frame(np.concatenate(sums), "t"))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.inner.likelihoods(self._summed(rows, learns=False))

    def game(self, rows: Sequenced) -> Game:
        return self.inner.game(self._summed(rows, learns=True))


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    t, target = problem.t, problem.target
    if problem.turned or t.shape[1] == 1 or (alphabets := _alphabets(t)) is None:
        return []
    classes = np.unique(target.values) if target.kind == "class" else None
    outputs = target.values[0].size if classes is None else len(classes)
    if outputs * max(len(t), sum(map(len, alphabets))) > _MOST_CELLS:
        return []
    examples = _Examples.of(_indicators(t, alphabets), target.values, classes, target.weights)
    held_out = np.empty(examples.outputs.shape, np.float32)
    for fold in range(target.fold.max() + 1):
        held = target.fold == fold
        held_out[held] = examples.indicators[held] @ examples.meanings(~held)
    inner = problem.solve(replace(problem, t=as_frame(held_out, "t"), turned=True))
    return [SymbolsPlan(inner.quantiser, inner.ratios, inner.forecast, alphabets, classes, held_out, inner)]
