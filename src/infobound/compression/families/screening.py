"""Rank the columns of a wide table by how plainly each, on its own, is related to the label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, xlogy

from infobound.data.checks import Array
from infobound.data.schema import Column
from infobound.decoders.targets import Target

_CUTS = np.arange(8) / 8
_MISSING = len(_CUTS) + 1
_CODES = _MISSING + 1
_CUT_ROWS = 200
_MOST_LABELS = 12
_MOST_CELLS = 50_000_000
_BLOCK_CELLS = 1_000_000


def _codes(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Each value as an eighth of its column's rows or as a common level; and which columns are ordered."""
    ordered = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    values = np.empty(frame.shape, order="F")
    values[:, ordered] = frame.loc[:, ordered].to_numpy(np.float64, na_value=np.nan)
    for at in np.flatnonzero(~ordered):
        column = Column.fit(frame.iloc[:, at], max_levels=_MISSING - 1)
        values[:, at], ordered[at] = column.encode(frame.iloc[:, at]), column.kind != "category"
    head = np.sort(values[:_CUT_ROWS], axis=0)
    places = (_CUTS[:, None] * np.count_nonzero(~np.isnan(head), axis=0)).astype(np.int64)
    codes = np.zeros_like(values, np.uint8)
    for cut in np.where(ordered, np.take_along_axis(head, places, 0), np.arange(len(_CUTS))[:, None]):
        codes += values > cut
    codes[np.isnan(values)] = _MISSING
    return codes, ordered


def _as_normal(statistic: Array, freedom: Array) -> Array:
    """A chi-squared statistic in standard deviations of a normal, by Wilson and Hilferty's cube root."""
    variance = 2 / (9 * np.maximum(freedom, 1))
    return (np.cbrt(statistic / np.maximum(freedom, 1)) - 1 + variance) / np.sqrt(variance)


def _trend(masses: Array, places: Array) -> Array:
    """The places, with mean 0 and a sum of squares of 1 over the rows."""
    centred = places - (masses @ places / np.maximum(masses.sum(axis=-1), 1e-100))[..., None]
    return centred / np.sqrt(np.maximum((masses * centred**2).sum(axis=-1, keepdims=True), 1e-12))


def _strengths(tables: Array, ordered: Array, numeric: bool) -> Array:
    """From counts[column, code, label]: the stronger of the signs of a trend and of any other shape."""
    by_code, by_label = tables.sum(axis=2), tables[0].sum(axis=0) + 1e-100
    rows, labels = by_label.sum(), np.count_nonzero(by_label > 1e-50)
    fit = xlogy(tables, tables).sum(axis=(1, 2)) - xlogy(by_code, by_code).sum(axis=1)
    fit = np.maximum(fit - xlogy(by_label, by_label / rows).sum(), 0)
    shape = _as_normal(2 * fit, (np.count_nonzero(by_code, axis=1) - 1) * (labels - 1))
    sums = np.einsum("ij,ijk->ik", _trend(by_code[:, :-1], np.arange(_MISSING)), tables[:, :-1])
    if numeric:
        trend = _as_normal(rows * (sums @ _trend(by_label, np.arange(len(by_label)))) ** 2, np.array(1))
    else:
        trend = _as_normal(rows * (sums**2 / by_label).sum(axis=1), np.array(labels - 1))
    return np.where(ordered, np.maximum(shape, trend), shape)


@dataclass(frozen=True)
class Screening:
    """Among thousands of columns some fit the label by luck, so each fold has a screening that omits it."""

    names: pd.Index
    strengths: Array
    """In standard deviations of a useless column: a row without each fold, and last a row from all folds."""

    @classmethod
    def of(cls, frame: pd.DataFrame, target: Target, fold: Array | None = None) -> Self:
        """``fold`` is as in `cross_fit`. The frame may hold only the first of the target's rows."""
        rows = min(len(frame), 50_000, max(2000, _MOST_CELLS // frame.shape[1]))
        labels = target.quantiser(6)(target.values)[:rows] % _MOST_LABELS
        fold = np.full(rows, -1) if fold is None else fold[:rows]
        shape = (-1, int(fold.max()) + 2, _CODES, int(labels.max()) + 1)
        size, cells = int(np.prod(shape[1:])), (fold % shape[1]) * _CODES * shape[3] + labels
        weights = target.weights
        if weights is not None:
            weights = weights[:rows] * target.tally.effective_rows / max(weights.sum(), 1e-100)

        def screened(block: pd.DataFrame) -> Array:
            (codes, ordered), width = _codes(block), block.shape[1]
            flat = codes.T * np.int64(shape[3]) + cells + size * np.arange(width)[:, None]
            masses = None if weights is None else np.tile(weights, width)
            tables = np.bincount(flat.ravel(), masses, width * size).reshape(shape).astype(np.float64)
            whole = tables.sum(axis=1)
            parts = [*(np.maximum(whole - tables[:, at], 0) for at in range(shape[1] - 1)), whole]
            return np.array([_strengths(part, ordered, target.kind == "numeric") for part in parts])

        step = max(1, _BLOCK_CELLS // max(rows, size))
        blocks = (frame.iloc[:, at : at + step].iloc[:rows] for at in range(0, frame.shape[1], step))
        return cls(frame.columns, np.hstack([*map(screened, blocks)]))

    def strongest(self, count: int, without: int = -1) -> list[str]:
        """So many columns, in the table's order, chosen without the rows of one fold or from all."""
        return list(self.names[np.sort(np.argsort(-self.strengths[without], kind="stable")[:count])])

    def evident(self, without: int = -1) -> list[str]:
        """The columns that stand out, among which about one does so by luck. Never none."""
        count = np.count_nonzero(self.strengths[without] > -ndtri(1 / (len(self.names) + 1)))
        return self.strongest(max(1, int(count)), without)
