"""Cells: small sets of rows, which are joined into codes that say little about the hidden group."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from infobound.compression.families.hiding.search import annealed, hiding_path
from infobound.compression.families.model import TableModel
from infobound.compression.families.ratings import segment_order
from infobound.compression.families.runs import least_share
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part
from infobound.metrics.gap import GapOutlook, GroupTable
from infobound.solvers.clusters import impurity, laws, one_hot, pool

_OBSERVED = 0.5
"""A cell's groups are this much as observed, and otherwise as their model expects."""
_PENALTIES = (0.0, *np.geomspace(0.05, 300, 50).tolist())
_MARGINS = (0.5, 1.5, 3.5)
"""Standard errors by which a candidate should clear the ceiling. More is safer, and keeps less."""
_GAP_FRACTIONS = (1.0, 0.6, 0.3, 0.1)
_MENU_BOUNDS = 50
"""About how many share δ in a menu."""


def fit_proxy(model: TableModel) -> TableModel:
    """A model of the hidden group from the other columns, and from the user's model if that is read."""
    study = model.study
    assert study.hidden is not None
    unusable = [name for name in study.unusable if name not in model.predictor.schema.names]
    return TableModel.fit(replace(study, labels=study.hidden, unusable=unusable, given=None))


@dataclass(frozen=True)
class HidingCells:
    model: TableModel
    proxy: TableModel
    locate: Callable[[Part], Array]
    shape: tuple[int, int]
    """Of their grid. The cells of one row are alike in the label, and those of one column in the group."""

    @cached_by_part
    def on(self, part: Part) -> Array:
        return self.locate(part)

    def joined(self, codes: Array, part: Part) -> Array:
        """Each row's code, from that of each cell."""
        return codes[self.on(part)]

    def _table(self, row_laws: Array, alike_along: int) -> Array:
        """A cell without rows gets a faint copy of the cells that are like it."""
        weights = self.model.target.tally.mass + 1e-12
        joint = row_laws * (weights / weights.mean())[:, None]
        grid = pool(joint, self.on(self.model.holdout.rank), self.shape[0] * self.shape[1])
        grid = grid.reshape(*self.shape, -1)
        alike = grid.sum(axis=alike_along, keepdims=True) + laws(joint.sum(axis=0)[None, :]) / 100 + 1e-100
        return (grid + alike / alike.sum(axis=2, keepdims=True) / 100).reshape(-1, joint.shape[1])

    @cached_property
    def labels(self) -> Array:
        """The joint table of cell and label."""
        return self._table(self.model.laws, alike_along=1)

    @cached_property
    def _groups(self) -> Array:
        observed = one_hot(self.proxy.target.values, self.proxy.laws.shape[1])
        return self._table(_OBSERVED * observed + (1 - _OBSERVED) * self.proxy.laws, alike_along=0)

    @cached_property
    def _observed(self) -> GroupTable:
        rank = self.model.holdout.rank
        seen = np.unique(self.proxy.target.values, return_inverse=True)[1]
        return GroupTable.of(seen, self.on(rank), rank.weights, count=2)

    def _outlook(self, codes: Array) -> GapOutlook:
        masses = self._observed.masses
        table = replace(self._observed, masses=pool(masses.T, codes[: masses.shape[1]]).T)
        return GapOutlook(table, len(self.model.holdout.rank))

    def path(self, start: Array) -> Iterator[Array]:
        """Codes for the cells, which hide ever more than those of ``start`` do."""
        return hiding_path(self.labels, self._groups, start, _PENALTIES, least_share(self.model.study))

    def _limits(self, best: Array) -> list[float]:
        """Gaps on the ranking rows to aim at: clear of the ceiling, or else fractions of the best code's."""
        study, outlook = self.model.study, self._outlook(best)
        gap, ceiling = 1 - outlook.estimate, study.options["max_gap"]
        if ceiling is None:
            return [fraction * gap for fraction in _GAP_FRACTIONS]
        delta = study.terms.delta / (_MENU_BOUNDS if study.terms.is_menu else 1)
        slack = outlook.estimate - outlook.supported(study.holdout.test_rows, delta, power=0.5)
        error = outlook.spread * math.sqrt(1 / study.holdout.test_rows + 1 / outlook.rows)
        return [ceiling - slack - margin * error for margin in _MARGINS]

    def annealed(self, counts: Sequence[int]) -> list[Array]:
        """Codes for a few large cells: of each count, a path and the best found within each limit."""
        share, rng = least_share(self.model.study), self.model.holdout.streams("shared codes")
        plain = [annealed(self.labels, self._groups, count, 1.0, share, rng) for count in counts]
        found = [codes for start in plain for codes in self.path(start)]
        for limit, count in product(self._limits(plain[-1]), counts):
            found.append(annealed(self.labels, self._groups, count, max(0.9 * limit, 0.005), share, rng))
        return found

    def shortlist(self, partitions: Iterable[Array]) -> list[Array]:
        """The best of them within each limit, or else the one that comes closest, with its codes in order."""
        tables = {codes.tobytes(): (codes, pool(self.labels, codes)) for codes in partitions}.values()
        best_first = [
            np.argsort(segment_order(table, self.model.study.labels))[codes]
            for codes, table in sorted(tables, key=lambda each: impurity(each[1]).sum())
        ]
        gaps = np.array([1 - self._outlook(codes).estimate for codes in best_first])
        places = {np.argmax(gaps <= max(limit, gaps.min())) for limit in self._limits(best_first[0])}
        return [best_first[place] for place in sorted(places)]


def numbered(name: str, place: int) -> str:
    """The name of a candidate at that place in a shortlist."""
    return f"{name} #{place + 1}" if place else name
