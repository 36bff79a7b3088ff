"""`compress` as a step of a scikit-learn Pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infobound.compression.compress import compress
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.families.given import BaselineColumns
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.streams import Seed
from infobound.metrics.requirement import Floor
from infobound.selection.encoder import HasSelection
from infobound.selection.result import Selection


@dataclass(eq=False, repr=False)
class Compressor(HasSelection, TransformerMixin, BaseEstimator):
    """Takes the arguments of `compress` and its result's `transform`, and keeps its result as ``result_``.

    `fit` succeeds even if nothing is certified; `transform` then raises `NotCertifiedError`.
    """

    by: str = "segments"
    floor: Floor = "90%"
    _: KW_ONLY
    delta: float = 0.05
    cost: Mapping[Any, float] | None = None
    max_size: int | None = None
    min_share: float | None = None
    monotone: Mapping[str, float] | None = None
    tiers: int | None = None
    hide: str | Sequence[str] | None = None
    max_gap: float | None = None
    min_accuracy: float | None = None
    min_auc: float | None = None
    min_recall: float | None = None
    queries: Any = None
    metric: str | None = None
    k: int | None = None
    codec: str | None = None
    within: Mapping[str, float] | None = None
    baseline: BaselineColumns = None
    keep_ids: bool = False
    independent: bool = False
    allow_changes: bool = False
    target_type: str = "auto"
    unit: str = "nats"
    n_jobs: int | None = None
    random_state: Seed = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        reads_vectors = self.by in FAMILIES and FAMILIES[self.by].reads_vectors
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.string = not reads_vectors
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None, weights: Any = None, hide: Any = None) -> Self:
        """``hide`` gives each row's group, for a hidden column that X lacks."""
        settings = self.get_params(deep=False)
        del settings["allow_changes"]
        settings["hide"] = self.hide if hide is None else hide
        self.result_ = compress(
            X, y, groups=groups, weights=weights, rng=settings.pop("random_state"), **settings
        )
        self.n_features_in_ = len(self.result_.inputs)
        self._named = hasattr(X, "columns")
        return self

    @property
    def feature_names_in_(self) -> Array:
        if not self._named:
            raise AttributeError("feature_names_in_ needs a fit on named columns.")
        return np.array(self.result_.inputs, dtype=object)

    @property
    def selection(self) -> Selection:  # type: ignore[override]
        check_is_fitted(self)
        return self.result_.selection

    def choose(self, name: str) -> Self:
        """Make another certified candidate the winner."""
        check_is_fitted(self)
        self.result_ = self.result_.choose(name)
        return self

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Save the result, for `infobound.load`."""
        check_is_fitted(self)
        self.result_.save(folder, force)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        codes = self.result_.transform(X, allow_changes=self.allow_changes)
        if isinstance(codes, pd.DataFrame):
            return codes if hasattr(X, "columns") else codes.to_numpy()
        return codes[:, None] if codes.ndim == 1 else codes

    def get_support(self, indices: bool = False) -> Array:
        """Which input columns the certified code reads."""
        check_is_fitted(self)
        mask = np.isin(self.result_.inputs, self.result_.columns)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InputError(f"input_features must name the {self.n_features_in_} fitted columns.")
        if self.result_.family.output == "kept":
            names = self.result_.inputs if input_features is None else input_features
            return np.array(names, dtype=object)[self.get_support()]
        return np.array(self.result_.code_names, dtype=object)
