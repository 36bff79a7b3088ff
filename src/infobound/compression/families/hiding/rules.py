"""Rules that hide a column. A rule by itself cannot, so several rules give the same code."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from infobound.compression.families.base import counted, these
from infobound.compression.families.hiding.cells import HidingCells
from infobound.compression.families.model import TableModel
from infobound.compression.families.partitions import Partition, Profiler
from infobound.data.checks import Array
from infobound.data.holdout import Part

_CODES = (2, 3, 5)


@dataclass(frozen=True)
class SharedCodes(Partition):
    rule_count: int = 0

    def lead(self, name: Hashable) -> str:
        return these(self.count, "code", f"from {counted(self.rule_count, 'rule')}")


def laws_to_follow(model: TableModel, proxy: TableModel) -> Array:
    """Rules must tell the groups apart as well as the labels, or codes could not be evened out from them."""
    return np.column_stack([model.laws, proxy.laws / 2]) / 1.5


def shared_codes(
    profiler: Profiler, proxy: TableModel, first_met: Callable[[Part], Array], rule_count: int
) -> Iterator[tuple[Array, SharedCodes]]:
    """A few ways to give each rule of one list a code, each with its candidate."""
    cells = HidingCells(profiler.model, proxy, first_met, (rule_count, 1))
    for codes in cells.shortlist(cells.annealed(sorted({min(count, rule_count) for count in _CODES}))):
        members = [np.flatnonzero(codes == code) + 1 for code in range(codes.max() + 1)]
        texts = [f"number {', '.join(map(str, numbers))}" for numbers in members]
        assign = partial(cells.joined, codes)
        yield codes, SharedCodes(profiler, assign, len(members), "code", texts, rule_count=rule_count)
