"""Cells: rows that are alike in what one model says of the label, and another of the hidden group."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from infobound.compression.families.borders import assign, borders_for, count_of
from infobound.compression.families.hiding.search import hiding_path
from infobound.compression.families.model import TableModel
from infobound.compression.families.ratings import segment_order
from infobound.compression.families.runs import least_share
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.calibration import Calibration, ScoreCalibration, single_score
from infobound.metrics.gap import GapOutlook
from infobound.solvers.clusters import one_hot, pool, renumber

_OBSERVED = 0.5
"""A cell's groups are this much as observed, and otherwise as their model expects."""
_MANY_ALIKE = 10
_PENALTIES = (0.0, *np.geomspace(0.05, 300, 50).tolist())
_MARGINS = (0.5, 1.5, 3.5)
"""Standard errors by which a candidate should clear the ceiling. More is safer, and keeps less."""
_GAP_FRACTIONS = (1.0, 0.6, 0.3, 0.1)
_MENU_BOUNDS = 50
"""About how many share δ in a menu."""


def _steady(model: TableModel) -> TableModel:
    """With the final model's score for the ranking rows that share theirs with many others.

    Out of fold, alike rows get slightly different scores. The search would part them, as no new rows are.
    """
    final = single_score(model.predictor.predict(model.study.training))
    final = final[pd.Index(model.study.holdout.train).get_indexer(model.scored_rows)]
    _, alike, counts = np.unique(final, axis=0, return_inverse=True, return_counts=True)
    scored, common = model.scored.copy(), counts[alike.ravel()] >= _MANY_ALIKE
    scored[common] = final[common]
    return replace(model, scored=scored)


@dataclass(frozen=True)
class Cells:
    model: TableModel
    proxy: TableModel
    """Predicts the group from the other columns."""
    label_borders: Array
    group_borders: Array

    @classmethod
    def fit(cls, model: TableModel) -> Self:
        study, rows = model.study, len(model.holdout.rank)
        assert study.hidden is not None
        # The user's own predictions may be all that there is to tell the groups by.
        unusable = [name for name in study.unusable if name not in model.predictor.schema.names]
        proxy = TableModel.fit(replace(study, labels=study.hidden, unusable=unusable, given=None))
        model, proxy = _steady(model), _steady(proxy)
        groups = len(study.hidden.examples)
        fineness = float(np.clip(np.sqrt(rows / 16_000), 0.25, 1))
        label_bins = max(round(48 * fineness), 2 * len(study.classes), study.max_size or 0)
        group_bins = max(round(8 * fineness), 2) + groups
        [label_borders], [group_borders] = (
            borders_for(model, [label_bins]),
            borders_for(proxy, [group_bins]),
        )
        return cls(model, proxy, label_borders, group_borders)

    @property
    def shape(self) -> tuple[int, int]:
        return count_of(self.label_borders), count_of(self.group_borders)

    @cached_by_part
    def on(self, part: Part) -> Array:
        label = assign(self.model.output(part), self.label_borders)
        return label * self.shape[1] + assign(self.proxy.output(part), self.group_borders)

    def _table(self, row_laws: Array, by_label: bool) -> Array:
        """A cell without rows gets a faint copy of its row or column of the grid."""
        rank, (height, width) = self.model.holdout.rank, self.shape
        weights = self.model.target.tally.mass + 1e-12
        table = pool(row_laws * (weights / weights.mean())[:, None], self.on(rank), height * width)
        grid = table.reshape(height, width, -1)
        around = grid.sum(axis=1 if by_label else 0, keepdims=True) + 1e-9
        return (grid + 0.01 * around / around.sum(axis=2, keepdims=True)).reshape(table.shape)

    @cached_property
    def labels(self) -> Array:
        return self._table(self.model.laws, by_label=True)

    @cached_property
    def groups(self) -> Array:
        rank = self.model.holdout.rank
        expected = self.proxy.calibration.laws(self.proxy.output(rank))
        observed = one_hot(self.proxy.study.labels.on(rank), expected.shape[1])
        return self._table(_OBSERVED * observed + (1 - _OBSERVED) * expected, by_label=False)

    def _path(self, borders: Array) -> Iterator[Array]:
        """A segment for each cell, ever more hidden, starting from the plain segments with these borders."""
        rank, study, (height, width) = self.model.holdout.rank, self.model.study, self.shape
        plain = one_hot(assign(self.model.output(rank), borders), count_of(borders))
        start = renumber(np.repeat(pool(plain, self.on(rank) // width, height).argmax(axis=1), width))
        for segments in hiding_path(self.labels, self.groups, start, _PENALTIES, least_share(study)):
            yield np.argsort(segment_order(pool(self.labels, segments), study.labels))[segments]

    def shortlist(self, borders: Array) -> list[Array]:
        """Of that path: those likely to be just within the ceiling or, without one, a spread of gaps."""
        rank, study, path = self.model.holdout.rank, self.model.study, list(self._path(borders))
        groups, ceiling = self.proxy.study.labels.on(rank), study.options["max_gap"]
        outlooks = [GapOutlook.of(groups, segments[self.on(rank)], rank.weights) for segments in path]
        gaps = np.array([1 - each.estimate for each in outlooks])
        if ceiling is None:
            within = [gaps <= fraction * gaps[0] for fraction in _GAP_FRACTIONS]
        else:
            delta = study.terms.delta / (_MENU_BOUNDS if study.terms.is_menu else 1)
            margins = np.array(
                [each.margin(1 - ceiling, study.holdout.test_rows, delta) for each in outlooks]
            )
            within = [margins >= margin for margin in _MARGINS]
        places = sorted({int(each.argmax() if each.any() else gaps.argmin()) for each in within})
        return [path[place] for place in places]

    def ceilings(self, segments: Array, calibration: Calibration) -> Array | None:
        """The most probability that the model can give each label within each segment, if known."""
        if not isinstance(calibration, ScoreCalibration):
            return None
        of_cells = np.repeat(calibration.ceilings(self.label_borders), self.shape[1], axis=0)
        most = np.zeros((segments.max() + 1, of_cells.shape[1]))
        np.maximum.at(most, segments, of_cells)
        return most
