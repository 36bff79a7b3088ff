"""Find sets of columns that say much about the label for their cost.

Cheap screens suggest single columns and pairs, a quick model judges the few that stand out, and columns
that later ones have made redundant are dropped again.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from infobound.compression.families.columns.counts import ColumnCounts
from infobound.compression.families.columns.judges import Subset, Verdict, judge_for
from infobound.compression.families.model import TableModel
from infobound.data.checks import Array
from infobound.selection.procedures import pareto_front

_CAREFUL_SIZE = 5
"""Up to this many columns, each step tries several additions and every removal."""
_SINGLE_STEPS = 10
"""Up to this many columns, each step adds one."""
_IDLE_STEPS = 3


class ColumnSearch:
    def __init__(self, model: TableModel, counts: ColumnCounts) -> None:
        self.counts, self.judge, self.progress = counts, judge_for(model, counts), model.study.progress
        self.judged: dict[Subset, Verdict] = {}

    def value(self, subset: Subset) -> float:
        if subset and subset not in self.judged:
            self.judged[subset] = self.judge.verdict(subset)
        return self.judged[subset].value if subset else 0.0

    def _moves(self, subset: Subset, prices: Array) -> list[Subset]:
        """Additions worth judging: by what they add to the prediction, and by what they add in a pair."""
        singles = self.counts.singles
        free = [at for at in range(len(singles)) if at not in subset]
        gains = self.judge.gains(self.judged[subset].state, free) if subset else self.judge.first_gains()
        order = np.argsort(-np.maximum(gains, 1e-9 * singles[free]) / prices[free], kind="stable")
        ranked = [free[at] for at in order]
        moves: list[Subset] = [tuple(ranked[: len(subset) // 4])]
        if len(subset) < _SINGLE_STEPS:
            moves = [(at,) for at in ranked[: 3 if len(subset) < _CAREFUL_SIZE else 1]]
        best = max(self.value(subset), singles.max())
        synergy: dict[Subset, float] = {}
        for pair, score in self.counts.pairs.items():
            added, excess = tuple(at for at in pair if at not in subset), self.counts.synergy(pair)
            if added and (excess > 0.02 * best or not subset):
                synergy[added] = max(
                    synergy.get(added, -np.inf), (excess if subset else score) / prices[list(added)].sum()
                )
        moves += sorted(synergy, key=lambda added: -synergy[added])[:1]
        return [tuple(sorted(subset + move)) for move in moves]

    def _pruned(self, subset: Subset) -> Subset:
        if not 2 < len(subset) <= _CAREFUL_SIZE + 1:
            return subset
        lean = max(combinations(subset, len(subset) - 1), key=self.value)
        return lean if self.value(lean) >= 0.998 * self.value(subset) else subset

    def _path(self, prices: Array) -> Iterator[Subset]:
        """Ever larger sets, each step taking the largest gain for its price."""
        subset: Subset = ()
        visited = {subset}
        while len(subset) < len(prices):
            before = self.value(subset)
            rates = {
                move: (self.value(move) - before) / (prices[list(move)].sum() - prices[list(subset)].sum())
                for move in self._moves(subset, prices)
            }
            grown = max(rates, key=rates.__getitem__)
            lean = self._pruned(grown)
            subset = grown if lean in visited else lean
            visited.add(subset)
            yield subset

    def front(self, costs: Array, largest: int) -> list[Subset]:
        """The sets of at most so many columns that no cheaper one matches, the cheapest first."""
        # With unequal costs a second path ignores them: one dear column can beat several cheap ones.
        for prices in [costs + 1e-6 * costs.max() + 1e-300, np.ones(len(costs))][: 1 + (np.ptp(costs) > 0)]:
            best, idle = 0.0, 0
            for subset in self._path(prices):
                self.progress("Searching columns", len(subset), len(costs))
                value = self.value(subset)
                best, idle = max(best, value), 0 if value > 1.003 * best else idle + 1
                if idle == _IDLE_STEPS or len(subset) >= largest:
                    break
        tried = [subset for subset in self.judged if len(subset) <= largest]
        values = np.array([[self.value(subset)] for subset in tried])
        spent = [costs[list(subset)].sum() for subset in tried]
        return [tried[at] for at in pareto_front(spent, values, list(map(str, tried)))]
