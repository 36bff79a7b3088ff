"""What count tables show of single columns and of pairs, such as two whose XOR is the label."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from infobound.compression.families.model import TableModel
from infobound.data.checks import Array
from infobound.decoders.models.counts import fit_counts, pair_codes, tabulate
from infobound.decoders.quantisers import fit_bins
from infobound.decoders.table_plan import FEW_VALUES, column_values
from infobound.decoders.targets import Target

_SEARCHED_ROWS = 12_000
PAIRED_COLUMNS = 120
_EVIDENT_PAIRS = 3


def coarse(values: Array, ordered: bool, bins: int) -> Array:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return (
        fit_bins(values, [bins])[0](values) if ordered and codes.max() >= min(FEW_VALUES, 2 * bins) else codes
    )


class ColumnCounts:
    """Of some columns on the first ranking rows. A column goes by its place among them."""

    def __init__(self, model: TableModel, names: Sequence[str]) -> None:
        rank, rows = model.holdout.rank, slice(_SEARCHED_ROWS)
        self.frame, self.labels = model.study.inputs(rank)[list(names)].iloc[rows], model.labels[rows]
        weights = None if rank.weights is None else rank.weights[rows]
        self.target = Target(model.target.kind, model.target.values[rows], rank.streams, weights=weights)
        bins = int(np.clip(np.sqrt(len(self.frame) / (self.labels.max() + 1)) / 6, 2, 8))
        self.values = [column_values(self.frame[[name]]) for name in names]
        self.codes = [coarse(*each, bins) for each in self.values]
        self.singles = np.array([self.information(codes) for codes in self.codes])
        strongest = sorted(np.argsort(-self.singles, kind="stable")[:PAIRED_COLUMNS].tolist())
        self.pairs = {
            (a, b): self.information(self.codes[a], self.codes[b]) for a, b in combinations(strongest, 2)
        }

    def information(self, codes: Array, more: Array | None = None) -> float:
        """In nats, on rows that are left out one at a time."""
        cells, index = tabulate(codes if more is None else pair_codes(codes, more)[0], self.labels)
        return fit_counts(cells, self.target.tally.merged(index)).score

    def synergy(self, pair: tuple[int, int]) -> float:
        """What a pair says beyond its two columns."""
        return float(self.pairs[pair] - self.singles[pair[0]] - self.singles[pair[1]])

    def evident_pairs(self) -> set[str]:
        """The columns of the pairs with the most synergy, if that is more than luck gives among so many."""
        luck = (math.log(len(self.pairs) + 1) + 1) / max(self.target.tally.effective_rows, 1)
        best = sorted(self.pairs, key=self.synergy, reverse=True)[:_EVIDENT_PAIRS]
        return {self.frame.columns[at] for pair in best if self.synergy(pair) > luck for at in pair}
