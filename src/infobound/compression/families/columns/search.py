"""Find sets of columns that say much about the label for their cost.

Count tables screen single columns and pairs, a quick model judges the few that stand out, and columns
that later ones have made redundant are dropped again.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.compression.families.model import TableModel, predictor_target
from infobound.data.checks import Array
from infobound.decoders.models.counts import fit_counts, pair_codes, tabulate
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.quantisers import fit_bins
from infobound.decoders.row_games import plan_given
from infobound.decoders.table_plan import FEW_VALUES, column_values, plan_table
from infobound.decoders.targets import Target, repeats

Subset = tuple[int, ...]

_SEARCHED_ROWS = 12_000
_PAIRED_COLUMNS = 120
_CAREFUL_SIZE = 5
"""Up to this many columns, each step tries several additions and every removal."""


def _coarse(values: Array, ordered: bool, bins: int) -> Array:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return (
        fit_bins(values, [bins])[0](values) if ordered and codes.max() >= min(FEW_VALUES, 2 * bins) else codes
    )


class ColumnSearch:
    def __init__(self, model: TableModel) -> None:
        self.frame, self.labels = model.frame.iloc[:_SEARCHED_ROWS], model.labels[:_SEARCHED_ROWS]
        self.test_rows = model.holdout.test_rows
        self.target = Target(model.target.kind, model.target.values[:_SEARCHED_ROWS], model.target.streams)
        self.judged: dict[Subset, tuple[Forecast, Array]] = {}
        """For each set tried: its held-out scores, and a coarse code of what it predicts."""
        bins = int(np.clip(np.sqrt(len(self.frame) / (self.labels.max() + 1)) / 6, 2, 8))
        self.codes = [_coarse(*column_values(self.frame[[name]]), bins) for name in self.frame.columns]
        self.singles = np.array([self._screen(codes) for codes in self.codes])
        strongest = sorted(np.argsort(-self.singles, kind="stable")[:_PAIRED_COLUMNS].tolist())
        self.pairs = {
            (a, b): self._screen(self.codes[a], self.codes[b]) for a, b in combinations(strongest, 2)
        }

    def _screen(self, codes: Array, more: Array | None = None) -> float:
        cells, index = tabulate(codes if more is None else pair_codes(codes, more)[0], self.labels)
        return fit_counts(cells, self.target.tally.merged(index)).score

    def value(self, subset: Subset) -> float:
        if subset and subset not in self.judged:
            self.judged[subset] = self._judge(self.frame.iloc[:, list(subset)])
        return self.judged[subset][0].estimate if subset else 0.0

    def _judge(self, frame: pd.DataFrame) -> tuple[Forecast, Array]:
        held = np.arange(len(frame)) % 3 == 0
        if frame.shape[1] == 1 or len(frame) < 30 or repeats(frame):
            values, ordered = column_values(frame)
            plan = plan_table(values, ordered, self.target, self.test_rows)
            if (
                frame.shape[1] == 1
                or len(frame) < 30
                or plan.forecast.deficit < 0.02 * plan.forecast.estimate
            ):
                return plan.forecast, _coarse(values, ordered, 8)
        y, classes = predictor_target(self.target)
        predictor, _ = cross_fit(frame, y, classes, np.where(held, 0, -1))
        predicted = predictor.predict(frame)
        target = Target(self.target.kind, self.target.values[held], self.target.streams)
        if classes is None:
            return plan_table(predicted[held], True, target, self.test_rows).forecast, _coarse(
                predicted, True, 8
            )
        forecast = plan_given(predicted[held, target.values], target).forecast
        return forecast, _coarse(predicted[:, 1], True, 8) if classes == 2 else predicted.argmax(axis=1)

    def _moves(self, subset: Subset, prices: Array) -> list[Subset]:
        """Additions worth judging: by what they add to the prediction, and by what they add in a pair."""
        free = [at for at in range(len(self.codes)) if at not in subset]
        gains = self.singles[free]
        if subset:
            state = self.judged[subset][1]
            gains = np.array([self._screen(state, self.codes[at]) for at in free]) - self._screen(state)
        ranked = [
            free[at]
            for at in np.argsort(-np.maximum(gains, 1e-9 * self.singles[free]) / prices[free], kind="stable")
        ]
        careful = len(subset) < _CAREFUL_SIZE
        moves = [(at,) for at in ranked[:3]] if careful else [tuple(ranked[: len(subset) // 4])]
        best = max(self.value(subset), self.singles.max())
        synergy: dict[Subset, float] = {}
        for pair, score in self.pairs.items():
            added = tuple(at for at in pair if at not in subset)
            excess = score - self.singles[list(pair)].sum()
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

    def path(self, prices: Array) -> Iterator[Subset]:
        """Ever larger sets, each step taking the largest gain for its price."""
        subset: Subset = ()
        visited = {subset}
        while len(subset) < len(self.codes):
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
