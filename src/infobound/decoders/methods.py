"""The two tests of information: betting, and the bound of Stefani et al. that the IB-MHT paper uses."""

import numpy as np
import pandas as pd

from infobound.betting.games import Evidence, Game
from infobound.betting.stefani import StefaniEvidence, stefani_margin
from infobound.data.checks import Array, check_choice
from infobound.data.errors import InputError
from infobound.decoders.base import ColumnPlan, Plan
from infobound.decoders.kinds.columns import MIN_MODEL_ROWS, plan_column
from infobound.decoders.models.counts import Cells, CountTable, tabulate
from infobound.decoders.plans import plan_decoder
from infobound.decoders.table_games import TableGame
from infobound.decoders.table_plan import TablePlan, column_values, plan_table
from infobound.decoders.targets import Target
from infobound.measures.plugin import entropy


class Method:
    """The betting test, and what another test may do differently."""

    name = "betting"
    ranking_share: float | None = None
    """The share of rows that rank, if it does not depend on the candidates."""
    advice = ""
    """Ends the explanation of a failed test."""

    def require_betting(self, wanted: str) -> None:
        """Refuse something that only the betting test can do."""

    def read_probabilities(self, probs: Array) -> Array | None:
        """The codes that stand in for a decoder's probabilities, if the test cannot use these as they are."""
        return None

    def plan(self, t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
        return plan_decoder(t, target, test_rows)

    def plan_column(self, values: Array, ordered: bool, target: Target, test_rows: int) -> ColumnPlan:
        return plan_column(values, ordered, target, test_rows)

    def evidence(self, game: Game) -> Evidence:
        return game


class _Stefani(Method):
    name = "stefani"
    ranking_share = 0.5
    advice = " The default method needs far fewer rows than 'stefani'."

    def require_betting(self, wanted: str) -> None:
        raise InputError(f"method='stefani' gives a plain lower bound only, and cannot serve {wanted}.")

    def read_probabilities(self, probs: Array) -> Array:
        return probs.argmax(axis=1)

    def plan(self, t: pd.DataFrame, target: Target, test_rows: int) -> Plan:
        values, ordered = column_values(t)
        if t.shape[1] > 1 and len(t) >= MIN_MODEL_ROWS and values.max() == len(t) - 1:
            raise InputError("method='stefani' needs codes that repeat, or a single column to bin.")
        return self.plan_column(values, ordered, target, test_rows)

    def plan_column(self, values: Array, ordered: bool, target: Target, test_rows: int) -> TablePlan:
        return plan_table(values, ordered, target, test_rows, self._promise)

    @staticmethod
    def _promise(cells: Cells, table: CountTable, test_rows: int) -> float:
        if cells.blur is not None:  # the plug-in counts each cell apart
            return -np.inf
        codes, labels = (len(np.unique(part[table.tally.mass > 0])) + 1 for part in (cells.code, cells.label))
        return table.score - stefani_margin(codes, labels, test_rows, 0.05)

    def evidence(self, game: Game) -> Evidence:
        """The alphabets are the values met in the pilot rows, and one more for all others."""
        assert isinstance(game, TableGame)
        merged, sizes = [], []
        for values in (game.cells.code, game.cells.label):
            met = np.bincount(values, game.counted.pilot.mass) > 0
            merged.append((np.cumsum(met) * met)[values])
            sizes.append(int(met.sum()) + 1)
        cells, index = tabulate(merged[0], merged[1])
        counts = np.bincount(index, game.counted.total.mass - game.counted.pilot.mass)
        apart = entropy(np.bincount(cells.code, counts)) + entropy(np.bincount(cells.label, counts))
        return StefaniEvidence(apart - entropy(counts), sizes[0], sizes[1], game.total - game.pilot)


BETTING: Method = Method()
_METHODS = {method.name: method for method in (BETTING, _Stefani())}


def method_named(name: str) -> Method:
    return _METHODS[check_choice(name, _METHODS, "method")]
