"""The label as the pilot rows show it: its kind, and the quantisers that may stand in for it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Tally
from infobound.data.checks import Array, as_frame, check_choice, no_missing, row_codes
from infobound.data.errors import InputError
from infobound.data.holdout import Part, cached_by_part, folds
from infobound.data.schema import Schema, as_numbers, kind_of
from infobound.data.standardiser import Standardiser
from infobound.data.streams import Streams
from infobound.decoders.quantisers import Centroids, Quantiser, fit_bins, fit_centroids

TargetKind = Literal["class", "numeric", "vector"]

TARGET_TYPES = ("auto", "class", "numeric")
LEVELS = (2, 4, 8, 16, 32, 64, 128, 256, 1024)
FOLDS = 4
_FEW_CLASSES = 20


def label_frame(y: Any, name: str = "y") -> pd.DataFrame:
    frame = as_frame(y, name)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biu" for dtype in frame.dtypes):
        return frame
    no_missing(frame, f"The label {name}")
    if np.isinf(frame.select_dtypes("floating")).any(axis=None):
        raise InputError(f"The label {name} has an infinite value.")
    return frame


def looks_like_classes(values: Array, rows: Array | None = None) -> bool:
    """Whole numbers name classes if they are few, or run from 0 or 1 with none of them rare."""
    if (values != np.rint(values)).any():
        return False
    distinct = np.unique(values)
    if len(distinct) <= _FEW_CLASSES:
        return bool((len(values) if rows is None else rows.sum()) >= 2 * len(distinct) or len(distinct) <= 2)
    counts = np.bincount(distinct.searchsorted(values), rows)
    numbered = distinct[0] in (0, 1) and distinct[-1] <= 1.05 * len(distinct)
    return bool(numbered and counts.mean() >= 5 and np.quantile(counts, 0.1) >= counts.mean() / 4)


def read_target(frame: pd.DataFrame, pilot: int, target_type: str = "auto") -> tuple[TargetKind, Array]:
    """The label's kind, judged on the first ``pilot`` rows, and its class codes, numbers or vectors."""
    check_choice(target_type, TARGET_TYPES, "target_type")
    head = frame.iloc[:pilot]
    schema = Schema.fit(head)
    nominal = [column.name for column in schema.columns if column.kind == "category"]
    if target_type == "numeric" and nominal:
        raise InputError(f"target_type is 'numeric', but the label {nominal[0]!r} does not hold numbers.")
    if target_type == "class" or len(nominal) == frame.shape[1]:
        return "class", row_codes(frame)
    if frame.shape[1] == 1:
        numbers = as_numbers(frame.iloc[:, 0])
        whole = kind_of(frame.iloc[:, 0]) == "number" and looks_like_classes(numbers[:pilot])
        return ("class", row_codes(frame)) if whole and target_type == "auto" else ("numeric", numbers)
    if target_type == "auto" and repeats(head):
        return "class", row_codes(frame)
    matrix = schema.encode(frame)
    return "vector", Standardiser.fit(matrix[:pilot], schema)(matrix)


def repeats(frame: pd.DataFrame) -> bool:
    """Whether whole rows recur often enough to be counted as the values of one variable."""
    limit = len(frame) / 5
    return bool(frame.iloc[:, 0].nunique() <= limit and row_codes(frame).max() < limit)


def unchanged(codes: Array) -> Array:
    return codes


@dataclass(frozen=True)
class Target:
    """Pilot rows only. I(T;Y) is at least I(T;Q(Y)) for any quantiser Q fitted on them."""

    kind: TargetKind
    values: Array
    streams: Streams
    counts: Array | None = None
    """How many rows hold each value, if not one."""
    strata: Array | None = None
    weights: Array | None = None
    """Sampling weights, for rows that are given one by one."""
    fixed_levels: int | None = None
    """The only number of levels to try, where several decoders must read the label alike."""
    fixed_bins: Quantiser | None = None
    """The same for a number whose levels were chosen elsewhere."""
    _centroids: dict[tuple[int, int | None], Centroids] = field(default_factory=dict, repr=False)

    @cached_property
    def rows(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def is_fixed(self) -> bool:
        """Whether a decoder must read the label in the levels of `ladder`, and in no others."""
        return bool(self.fixed_levels) or self.fixed_bins is not None

    @cached_property
    def tally(self) -> Tally:
        return Tally.of_rows(self.rows, self.weights) if self.counts is None else Tally.of_counts(self.counts)

    @cached_property
    def fold(self) -> Array:
        return folds(len(self.values), FOLDS, self.streams("decoder folds"))

    def centroids(self, levels: int, without_fold: int | None = None) -> Centroids:
        """Shared by all candidates."""
        key = (levels, without_fold)
        if key not in self._centroids:
            vectors = self.values if without_fold is None else self.values[self.fold != without_fold]
            self._centroids[key] = fit_centroids(vectors, levels, self.streams("centroids"))
        return self._centroids[key]

    def quantiser(self, levels: int) -> Quantiser:
        """Classes as they are, or numbers or vectors cut into at most so many levels."""
        if self.kind == "numeric":
            return fit_bins(self.values, [levels], self.counts)[0]
        return self.centroids(levels) if self.kind == "vector" else unchanged

    @cached_property
    def ladder(self) -> list[tuple[Quantiser, Array]]:
        """Quantisers from coarse to fine, each with its labels for the pilot rows."""
        if self.fixed_bins is not None:
            return [(self.fixed_bins, self.fixed_bins(self.values))]
        levels = [count for count in LEVELS if count <= max(2, self.rows / 8)]
        levels = [self.fixed_levels] if self.fixed_levels else levels
        quantisers: list[Quantiser] = [unchanged]
        if self.kind == "numeric":
            quantisers = list(fit_bins(self.values, levels, self.counts))
        elif self.kind == "vector":
            quantisers = [self.centroids(count) for count in levels]
        return [(quantiser, quantiser(self.values)) for quantiser in quantisers]


class Labels:
    """The label of every row of a job, read as the ``known`` rows show it.

    Classes are numbered commonest first, and one that those rows lack gets a higher number than the rest.
    """

    def __init__(self, frame: pd.DataFrame, known: Array, target_type: str = "auto") -> None:
        self.frame, self.known, self.target_type = frame, known, target_type
        self.kind, self.values = read_target(frame.take(known), len(known), target_type)
        self.examples = known[:0]
        """A row of each known class."""
        if self.kind == "class":
            order = np.argsort(-np.bincount(self.values), kind="stable")
            self.examples = known[np.unique(self.values, return_index=True)[1][order]]
            self.values = np.argsort(order)[self.values]

    @property
    def name(self) -> str:
        """As a sentence calls it."""
        name = str(self.frame.columns[0])
        return "the label" if self.frame.shape[1] > 1 or name in ("x0", "0") else name

    @cached_by_part
    def on(self, part: Part) -> Array:
        """Class numbers, numbers or standardised vectors."""
        if part.rows is self.known:
            return self.values
        if self.kind == "class":
            return row_codes(self.frame.take(np.concatenate([self.examples, part.rows])))[
                len(self.examples) :
            ]
        rows, known = self.frame.take(np.concatenate([self.known, part.rows])), len(self.known)
        return read_target(rows, known, self.target_type)[1][known:]

    @cached_by_part
    def target(self, part: Part) -> Target:
        """What decoders are fitted to. ``part`` must hold no test row."""
        return Target(self.kind, self.on(part), part.streams, weights=part.weights)
