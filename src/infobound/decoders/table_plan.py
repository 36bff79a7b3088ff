"""Decoding a code, or one binned column, with a count table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from infobound.data.checks import Array, row_codes
from infobound.data.schema import as_numbers, kind_of
from infobound.decoders.base import ColumnPlan, Sequenced
from infobound.decoders.models.counts import Cells, CountTable, blur_kernel, fit_counts, fit_tables, tabulate
from infobound.decoders.quantisers import Bins, Quantiser, fit_bins
from infobound.decoders.table_games import BlockCounts, TableGame, table_forecasts
from infobound.decoders.targets import LEVELS, Target

FEW_VALUES = 16
"""A column with no more values than this is counted as it is."""

# A numeric label is also tried in fine bins that share counts with their neighbours.
_WIDTHS = (0.04, 0.08, 0.15, 0.25, 0.4)
_BLURRED_RUNGS, _BLURRED_CODES = 6, 1000
_BLURRED_FROM = 0.12
"""Nats. Below this, fine bins cost more than they gain."""
_CELLS_SHARED = 520
"""Tables of at most so many cells are fitted together."""

View = tuple[Bins | None, Array]
Promise = Callable[[Cells, CountTable, int], float]
"""The bound to expect of a table, given the number of test rows."""


def column_values(frame: pd.DataFrame) -> tuple[Array, bool]:
    """One value a row, and whether the values have an order that bins can follow."""
    if frame.shape[1] == 1 and kind_of(frame.iloc[:, 0]) != "category":
        column = frame.iloc[:, 0]
        whole = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"
        return (column.to_numpy() if whole else as_numbers(column)), True
    return row_codes(frame), False


def worth_binning(distinct: int, rows: int) -> bool:
    """Whether numbers with so many distinct values among the pilot rows may do better in bins."""
    return distinct - 1 >= min(FEW_VALUES, rows / 4)


def _codes(values: Array, bins: Bins | None) -> Array:
    return pd.factorize(values, use_na_sentinel=False)[0] if bins is None else bins(values)


@dataclass(frozen=True)
class TablePlan(ColumnPlan):
    bins: Bins | None
    """None counts each value apart."""
    blur: tuple[Array | None, Array] | None = None

    @property
    def label_edges(self) -> Array | None:
        """The bins of a numeric label."""
        return self.quantiser.edges if isinstance(self.quantiser, Bins) else None

    def tabulate(self, values: Array, y: Array, strata: Array | None = None) -> tuple[Cells, Array]:
        cells, index = tabulate(_codes(values, self.bins), self.quantiser(y), strata)
        return replace(cells, blur=self.blur), index

    def _counted(self, rows: Sequenced) -> tuple[Cells, Array, BlockCounts]:
        cells, index = self.tabulate(column_values(rows.t)[0], rows.y, rows.strata)
        return cells, index, BlockCounts.of_rows(index, rows.pilot, rows.weights)

    def likelihoods(self, rows: Sequenced) -> Array:
        cells, index, counted = self._counted(rows)
        return fit_counts(cells, counted.pilot).likelihood[index[rows.pilot :]]

    def game(self, rows: Sequenced) -> TableGame:
        cells, _, counted = self._counted(rows)
        return TableGame(cells, counted)

    def counted_game(
        self, values: Array, y: Array, pilot: Array, total: Array, rng: np.random.Generator
    ) -> TableGame:
        cells, index = self.tabulate(values, y)
        before, after = (np.bincount(index, part).astype(np.int64) for part in (pilot, total))
        return TableGame(cells, BlockCounts.of_counts(before, after, rng))

    def table(self, values: Array, target: Target) -> tuple[Array, Array]:
        """For the pilot rows that the plan saw: each row's code, and the law of the level for every code."""
        codes, levels = _codes(values, self.bins), self.quantiser(target.values)
        shape = int(codes.max()) + 1, int(levels.max()) + 1
        code, level = np.indices(shape).reshape(2, -1)
        cells = Cells(code, level, np.zeros(shape[1], np.int64), self.blur)
        table = fit_counts(cells, target.tally.merged(codes * shape[1] + levels, len(code)))
        return codes, table.likelihood.reshape(shape)


def _kernel(bins: Quantiser, levels: Array, counts: Array | None, width: float) -> Array:
    assert isinstance(bins, Bins)
    count = len(bins.edges) + 1
    return blur_kernel(np.bincount(levels, counts, count)[:count], width)


def _betting_promise(cells: Cells, table: CountTable, test_rows: int) -> float:
    # A table goes on learning from the test rows, but a sparse one's deficit is no guide to how much.
    rows = table.tally.effective_rows
    dense = rows >= 3 * np.count_nonzero(table.tally.mass) or (
        cells.blur is not None and table.deficit < table.score / 5
    )
    learnt = table.score + dense * table.deficit * test_rows / (test_rows + 3 * rows)
    return learnt - len(cells.stratum) / (2 * test_rows)  # the price of not knowing p(y)


class _Attempt(NamedTuple):
    promised: float
    view: View
    quantiser: Quantiser
    table: CountTable
    cell_of_row: Array
    blur: tuple[Array | None, Array] | None


def _rose(so_far: list[_Attempt], rung: int) -> bool:
    """Whether the rung before this one was tried, and promised more than the one before that."""
    return len(so_far) == rung and so_far[-1].promised > so_far[-2].promised


def _attempt(
    target: Target, test_rows: int, promise: Promise, group: list[View], rung: int, width: float = 0.0
) -> list[_Attempt]:
    """The views share one set of cells, so that their tables can be fitted together."""
    quantiser, labels = target.ladder[rung]
    cells, index = tabulate(
        np.concatenate([codes for _, codes in group]),
        np.concatenate([labels] * len(group)),
        None if target.strata is None else np.concatenate([target.strata] * len(group)),
    )
    if width:
        [(bins, codes)] = group
        over_codes = None if bins is None else _kernel(bins, codes, target.counts, width)
        cells = replace(cells, blur=(over_codes, _kernel(quantiser, labels, target.counts, width)))
    each = index.reshape(len(group), -1)
    tables = fit_tables(cells, [target.tally.merged(own, len(cells.code)) for own in each])
    return [
        _Attempt(promise(cells, table, test_rows), view, quantiser, table, own, cells.blur)
        for view, table, own in zip(group, tables, each, strict=True)
    ]


def _climb(
    views: list[View], target: Target, attempt: Callable[[list[View], int], list[_Attempt]]
) -> list[_Attempt]:
    """Each view tries ever finer levels of the label, for as long as that pays."""
    climbs: list[list[_Attempt]] = [[] for _ in views]
    for rung, (_, labels) in enumerate(target.ladder):
        going = [at for at, so_far in enumerate(climbs) if rung < 3 or _rose(so_far, rung)]
        most_codes = _CELLS_SHARED // (labels.max() + 1)
        small = [at for at in going if views[at][1].max() < most_codes]
        for group in filter(None, [small, *([at] for at in going if at not in small)]):
            for at, tried in zip(group, attempt([views[at] for at in group], rung), strict=True):
                climbs[at].append(tried)
    return [tried for so_far in climbs for tried in so_far]


def plan_table(
    values: Array, ordered: bool, target: Target, test_rows: int, promise: Promise = _betting_promise
) -> TablePlan:
    """Choose the bins and the label's quantiser that promise the highest bound, from the pilot rows."""
    rows = target.rows
    exact = _codes(values, None)
    views: list[View] = [(None, exact)]
    if ordered and worth_binning(int(exact.max()) + 1, rows):
        most = max(2, min(rows / 8, exact.max()))
        counts = [count for count in LEVELS if count <= most]
        ladder = fit_bins(values, counts, target.counts)
        views = [(bins, bins(values)) for bins in ladder] + (views if exact.max() < 0.7 * rows else [])

    attempt = partial(_attempt, target, test_rows, promise)
    attempts = _climb(views, target, attempt)
    few_codes = views[0][0] is not None or exact.max() < _BLURRED_CODES
    strong = max(tried.promised for tried in attempts) > _BLURRED_FROM
    if target.kind == "numeric" and target.strata is None and few_codes and strong:
        binned = [view for view in views if view[0] is not None][:_BLURRED_RUNGS] or views
        rung = min(_BLURRED_RUNGS, len(target.ladder)) - 1
        attempts += [attempt(binned[-1:], rung, width)[0] for width in _WIDTHS]
    best = max(attempts, key=lambda tried: round(tried.promised, 12))
    [forecast] = table_forecasts([best.table])
    return TablePlan(best.quantiser, best.table.ratios[best.cell_of_row], forecast, best.view[0], best.blur)
