"""Decoding a code, or one binned column, with a count table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from infobound.bounds.stakes import Forecast
from infobound.bounds.stefani import StefaniEvidence, stefani_margin
from infobound.bounds.tables import Deal, TableGame, table_forecast
from infobound.bounds.targets import LEVELS, Quantiser, Target
from infobound.data.checks import Array
from infobound.data.schema import as_numbers, kind_of
from infobound.data.splits import row_codes
from infobound.predictors.counts import Cells, CountTable, fit_counts, tabulate
from infobound.predictors.quantisers import Bins, fit_bins

FEW_VALUES = 16
"""A column with no more values than this is counted as it is."""


def column_values(frame: pd.DataFrame) -> tuple[Array, bool]:
    """One value a row, and whether the values have an order that bins can follow."""
    if frame.shape[1] == 1 and kind_of(frame.iloc[:, 0]) != "category":
        column = frame.iloc[:, 0]
        whole = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"
        return (column.to_numpy() if whole else as_numbers(column)), True
    return row_codes(frame), False


def _codes(values: Array, bins: Bins | None) -> Array:
    return pd.factorize(values, use_na_sentinel=False)[0] if bins is None else bins(values)


@dataclass(frozen=True)
class TablePlan:
    bins: Bins | None
    """None counts each value apart."""
    quantiser: Quantiser
    forecast: Forecast

    def tabulate(self, values: Array, y: Array, strata: Array | None = None) -> tuple[Cells, Array]:
        return tabulate(_codes(values, self.bins), self.quantiser(y), strata)

    def game_on(self, values: Array, y: Array, strata: Array | None, pilot: int) -> TableGame:
        cells, index = self.tabulate(values, y, strata)
        return TableGame(cells, Deal.of_rows(index, pilot))

    def game(self, t: pd.DataFrame, y: Array, strata: Array | None, pilot: int) -> TableGame:
        return self.game_on(column_values(t)[0], y, strata, pilot)


def stefani_evidence(game: TableGame) -> StefaniEvidence:
    return StefaniEvidence.of(game.cells, game.deal.pilot, game.deal.total - game.deal.pilot)


def plan_table(
    values: Array, ordered: bool, target: Target, test_rows: int, method: str = "betting"
) -> TablePlan:
    """Choose the bins and the label's quantiser that promise the highest bound, from the pilot rows."""
    rows = target.rows
    exact = _codes(values, None)
    views: list[tuple[Bins | None, Array]] = [(None, exact)]
    if ordered and exact.max() >= min(FEW_VALUES, rows / 4):
        counts = [count for count in LEVELS if count <= max(2, min(rows / 8, exact.max()))]
        ladder = fit_bins(values, counts, target.weights)
        views = [(bins, bins(values)) for bins in ladder] + (views if exact.max() < 0.7 * rows else [])

    def promise(table: CountTable, codes: int, labels: int) -> float:
        if method == "stefani":
            return table.score - stefani_margin(codes + 1, labels + 1, test_rows, 0.05)
        # A table goes on learning from the test rows, but a sparse one's deficit is no guide to how much.
        dense = rows >= 3 * len(table.weights)
        return table.score + dense * table.deficit * test_rows / (test_rows + 3 * rows)

    best: tuple[float, Bins | None, Quantiser, CountTable] | None = None
    for bins, codes in views:
        previous = -np.inf
        for rung, (quantiser, labels) in enumerate(target.ladder):
            cells, index = tabulate(codes, labels, target.strata)
            table = fit_counts(cells, np.bincount(index, target.weights))
            sizes = [len(np.unique(part)) for part in (cells.code, cells.label)]
            value = promise(table, *sizes)
            if best is None or value > best[0] + 1e-12:
                best = (value, bins, quantiser, table)
            if rung >= 2 and value <= previous:
                break
            previous = value
    assert best is not None
    return TablePlan(best[1], best[2], table_forecast(best[3]))
