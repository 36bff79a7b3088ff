"""The label as the pilot rows show it: its kind, and the quantisers that may stand in for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame, check_choice, no_missing, row_codes
from infobound.data.errors import InputError
from infobound.data.holdout import folds
from infobound.data.schema import Schema, as_numbers, kind_of
from infobound.data.standardiser import Standardiser
from infobound.data.streams import Streams
from infobound.decoders.quantisers import Centroids, fit_bins, fit_centroids

TargetKind = Literal["class", "numeric", "vector"]
Quantiser = Callable[[Array], Array]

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


def looks_like_classes(values: Array, weights: Array | None = None) -> bool:
    """Whole numbers name classes if they are few, or run from 0 or 1 with none of them rare."""
    if (values != np.rint(values)).any():
        return False
    distinct, position = np.unique(values, return_inverse=True)
    counts = np.bincount(position, weights)
    if len(distinct) <= _FEW_CLASSES:
        return bool(counts.mean() >= 2 or len(distinct) <= 2)
    numbered = distinct[0] in (0, 1) and distinct[-1] <= 1.05 * len(distinct)
    return bool(numbered and counts.mean() >= 5 and np.quantile(counts, 0.1) >= counts.mean() / 4)


def read_target(frame: pd.DataFrame, pilot: int, target_type: str = "auto") -> tuple[TargetKind, Array]:
    """The label's kind, judged on the first ``pilot`` rows, and its class codes, numbers or vectors."""
    check_choice(target_type, ("auto", "class", "numeric"), "target_type")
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


def _unchanged(codes: Array) -> Array:
    return codes


@dataclass(frozen=True)
class Target:
    """Pilot rows only. I(T;Y) is at least I(T;Q(Y)) for any quantiser Q fitted on them."""

    kind: TargetKind
    values: Array
    streams: Streams
    weights: Array | None = None
    strata: Array | None = None
    _centroids: dict[tuple[int, int | None], Centroids] = field(default_factory=dict, repr=False)

    @property
    def rows(self) -> int:
        return len(self.values) if self.weights is None else int(self.weights.sum())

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

    @cached_property
    def ladder(self) -> list[tuple[Quantiser, Array]]:
        """Quantisers from coarse to fine, each with its labels for the pilot rows."""
        counts = [count for count in LEVELS if count <= max(2, self.rows / 8)]
        quantisers: list[Quantiser] = [_unchanged]
        if self.kind == "numeric":
            quantisers = list(fit_bins(self.values, counts, self.weights))
        elif self.kind == "vector":
            quantisers = [self.centroids(count) for count in counts]
        return [(quantiser, quantiser(self.values)) for quantiser in quantisers]
