"""What information survives in a series when whole stretches of it are left out of the fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.decoders.models.tabular import cross_fit
from infobound.dependence.coded import CodedColumn, CodedRows, standard_points

STRETCHES = 5
_BINS = 32
_CLASSES = 12
_PRIOR_ROWS = 10
_TRUST = np.array([0.15, 0.3, 0.5, 0.75, 1.0], np.float32)
_LEAST_NATS = 0.002


class _Stretches:
    """Scores are log likelihood ratios from a fit on the other stretches, by class and row."""

    def __init__(self, label: Array) -> None:
        rank = np.argsort(np.argsort(-np.bincount(label), kind="stable"))
        self.label = np.minimum(rank[label], _CLASSES - 1)
        self.rows, self.classes = len(label), int(self.label.max()) + 1
        self.stretch = np.arange(self.rows) * STRETCHES // self.rows
        self._one_bin = np.zeros(self.rows, np.int64)
        counts = self._counts_elsewhere(self._one_bin, 1) + 0.5
        self.base = counts / counts.sum(axis=0)
        self.log_base = np.log(self.base[:, self.stretch, 0]).astype(np.float32)
        self.label_changes = self._changes(
            (np.arange(self.classes)[:, None] == self.label).astype(np.float32)
        )

    def _counts_elsewhere(self, bins: Array, width: int, weights: Array | None = None) -> Array:
        cells = (self.label * STRETCHES + self.stretch) * width + bins
        counts = np.bincount(cells, weights, self.classes * STRETCHES * width).reshape(-1, STRETCHES, width)
        return counts.sum(axis=1, keepdims=True) - counts

    def _changes(self, values: Array) -> list[Array]:
        """Differences between neighbouring blocks of 1, 2, 4, ... rows.

        However slowly a series moves, these are nearly uncorrelated, so they can be counted as evidence.
        """
        changes = []
        while values.shape[1] >= 32:
            end = values.shape[1] // 2 * 2
            first, second = values[:, 0:end:2], values[:, 1:end:2]
            changes.append(second - first)
            values = first + second
        return changes

    def column_scores(self, column: CodedColumn) -> Array:
        if column.kind == "category":
            bins = column.values % (2 * _BINS)
        else:
            step = max(1 + self.rows // _BINS, min(40, self.rows // 4))
            bins = np.searchsorted(np.unique(column.ordered[step::step]), column.values)
        counts = self._counts_elsewhere(bins, 2 * _BINS) + _PRIOR_ROWS * self.base
        scores = np.log(counts / counts.sum(axis=0) / self.base).astype(np.float32)
        return scores.reshape(self.classes, -1).take(self.stretch * 2 * _BINS + bins, axis=1)

    def trend_scores(self, column: CodedColumn) -> Array:
        """Straight lines, which unlike bins carry on where a series leaves its earlier range."""
        values = standard_points([column])[0]
        rows, sums, squares = (self._counts_elsewhere(self._one_bin, 1, values**power) for power in range(3))
        means = sums / (rows + 1)
        variance = (squares - means * sums).sum(axis=0) / rows.sum(axis=0) + 1e-6
        means, variance = means[:, self.stretch, 0], variance[self.stretch, 0]
        scores = -((values - means) ** 2) / (2 * variance)
        return np.maximum(scores - scores.max(axis=0), -5).astype(np.float32)

    def model_scores(self, columns: tuple[CodedColumn, ...]) -> Array:
        frame = pd.DataFrame(
            {c.name: pd.Categorical(c.values) if c.kind == "category" else c.values for c in columns}
        )
        predicted = cross_fit(frame, self.label, self.classes, self.stretch)[1]
        return (np.log(predicted.T + 1e-3) - self.log_base).astype(np.float32)

    def follows(self, scores: Array, tried: int) -> bool:
        """Whether changes in the scores go with changes in the label, beyond the luck of so many tries."""
        needed = np.sqrt(2 * np.log(15 * tried * max(len(self.label_changes), 1)))
        for change, label_change in zip(self._changes(scores), self.label_changes, strict=True):
            products = np.einsum("ij,ij->j", change, label_change)
            if products.sum() > needed * np.sqrt(products @ products):
                return True
        return False

    def nats(self, scores: Array) -> float:
        """The fall in log loss from the other stretches' base rate, trusting the scores as far as is best."""
        own = self.label, np.arange(self.rows)
        return max(
            float(
                trust * scores[own].mean() - np.log(np.exp(self.log_base + trust * scores).sum(axis=0)).mean()
            )
            for trust in _TRUST
        )


def left_out_nats(sample: CodedRows) -> float | None:
    """What a simple model extracts from stretches that it did not see; None unless that is evident."""
    stretches, columns = _Stretches(sample.label), sample.columns
    models: list[Iterable[Array]] = [
        map(stretches.column_scores, columns),
        (stretches.trend_scores(column) for column in columns if column.kind == "number"),
        map(stretches.model_scores, [columns] if len(columns) > 1 else []),  # they may inform only together
    ]
    for scores in models:  # each is fitted only if those before it found nothing
        linked = [each for each in scores if stretches.follows(each, len(columns) + 1)]
        if linked and (nats := stretches.nats(np.clip(sum(linked), -30, 30))) >= _LEAST_NATS:
            return nats
    return None
