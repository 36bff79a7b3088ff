"""`compress` as a step of a scikit-learn Pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from infobound.compression.compress import MIN_ROWS, compress
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.families.given import BaselineColumns
from infobound.data.checks import Array, as_array
from infobound.data.errors import InputError
from infobound.data.schema import has_names
from infobound.data.streams import Seed
from infobound.metrics.requirement import Floor
from infobound.selection.conventions import check_input_features, row_indexable
from infobound.selection.encoder import HasSelection
from infobound.selection.result import Selection


def _checked(X: Any, **rules: Any) -> Any:
    """A table with names is read by `compress`. An array's shape is checked as scikit-learn users expect."""
    if not issparse(X) and (has_names(X) or isinstance(X, pd.Series | pd.Categorical | pd.Index)):
        return X
    try:
        return check_array(as_array(X, "X"), dtype=None, ensure_all_finite=False, **rules)
    except ValueError as error:
        raise InputError(str(error)) from error


@dataclass(eq=False, repr=False)
class Compressor(HasSelection, TransformerMixin, BaseEstimator):
    """`compress` as a step of a scikit-learn pipeline.

    The chance that a code is certified and misses any requirement is at most ``delta``, if the rows are
    independent draws from one source and no earlier step of the pipeline was fitted on them. `fit` succeeds
    even if nothing is certified; `transform` then raises `NotCertifiedError`. `compress` describes the
    parameters in full.

    Parameters
    ----------
    by
        The kind of code: "segments", "rules", "scorecard", "columns" or "bytes".
    floor
        The information to keep: a share of what the full model knows, or an amount in ``unit``. Unlike in
        `compress` it is "90%" by default, so pass None to ask only for other requirements, or for a menu.
    delta
        The largest chance that the guarantee is false.
    cost
        With ``by="columns"``, a cost for each column's name.
    max_size
        The most segments, rules, cuts, columns or bytes to consider.
    min_share
        The least share of the rows in a segment, a rule, a tier or a scorecard's bin. It is not certified.
    monotone
        With ``by="scorecard"``, 1 or -1 for each column whose points may only rise or only fall.
    tiers
        With ``by="scorecard"``, cut the total into at most so many tiers, which are then the code.
    hide
        The name of a column, or a list of names, that the code may not read and whose groups it must treat
        nearly alike. To give values in place of names, pass them to `fit`.
    max_gap
        The most by which a rule that reads only the code may select one such group more often than another.
    min_accuracy
        A floor on the accuracy of ``result_.predict``.
    min_auc
        A floor on the AUC of ``result_.predict_proba``, for two classes.
    min_recall
        With ``by="bytes"``, a floor on the share of a query's ``k`` nearest vectors that a search finds.
    queries
        With ``by="bytes"``, vectors like those that you will search with.
    metric
        That of the search: "euclidean" (the default), "cosine" or "inner-product".
    k
        How many neighbours a query asks for; 10 by default.
    codec
        Try only one kind of bytes: "product", "residual", "scalar" or "label".
    within
        By how much the code's predictions may be worse than the full model's, such as ``{"auc": 0.01}``.
    baseline
        The column or columns with your own model's predictions, which stand in for the full model.
    keep_ids
        Use columns that look like row numbers or unique ids.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    allow_changes
        Let `transform` go on although a column is evidently in another unit or spelling than in the fit.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers.
    unit
        "nats" or "bits", for every amount of information, a floor included.
    n_jobs
        How many processes share the work, as in joblib.
    random_state
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Attributes
    ----------
    result_
        The `Compression`, with its certificate.
    n_features_in_
        The number of columns in the fit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 2, (2000, 3))
    >>> y = rng.random(2000) < np.where(X[:, 1], 0.9, 0.1)
    >>> step = ib.Compressor(by="columns", floor="80%")
    >>> model = make_pipeline(step, LogisticRegression()).fit(X, y)
    >>> step.get_support()
    array([False,  True, False])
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
        if self.by != "columns":
            tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None, weights: Any = None, hide: Any = None) -> Self:
        """Run `compress` on the rows.

        Parameters
        ----------
        X
            A table of numbers, text and dates, with or without missing values; for bytes, vectors.
        y
            The label: classes or numbers. With ``by="bytes"`` it may be vectors, or None.
        groups
            A label for each row, where rows are not independent, such as several for one customer. The
            guarantee is then about a random row of a random group.
        weights
            A sampling weight for each row; not a count of identical rows. The guarantee is then about the
            population that the weights describe, with none above the largest seen before the test.
        hide
            Each row's group, for a hidden column that ``X`` lacks. It replaces the parameter ``hide``.

        Returns
        -------
        Compressor
            Itself, fitted.
        """
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise InputError(f"Compressing by {self.by} requires y to be passed, but the target y is None.")
        X, y = _checked(X, ensure_2d=False, ensure_min_samples=MIN_ROWS), row_indexable(y, "y")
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
        """The names of the columns in the fit, if it was on a data frame."""
        if not self._named:
            raise AttributeError("feature_names_in_ needs a fit on named columns.")
        return np.array(self.result_.inputs, dtype=object)

    @property
    def selection(self) -> Selection:  # type: ignore[override]
        """The certificate, with every candidate's outcome."""
        check_is_fitted(self)
        return self.result_.selection

    def choose(self, name: str) -> Self:
        """Make another certified candidate the winner. The guarantee holds whichever you take.

        Parameters
        ----------
        name
            One of `certified`, such as "4 segments".

        Returns
        -------
        Compressor
            Itself, changed in place.
        """
        check_is_fitted(self)
        self.result_ = self.result_.choose(name)
        return self

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Save ``result_``, with its report.

        Parameters
        ----------
        folder
            Where to write. `infobound.load` opens it as a `Compression`.
        force
            Replace an earlier result in ``folder``.
        """
        check_is_fitted(self)
        self.result_.save(folder, force)

    def transform(self, X: Any) -> Any:
        """Encode rows with the winner.

        Parameters
        ----------
        X
            Rows like those of the fit. A data frame's columns are matched by name, an array's by position.

        Returns
        -------
        ndarray or DataFrame
            One column of codes, a column for each byte, or the kept columns. Those come as a data frame if
            ``X`` is one.

        Raises
        ------
        NotCertifiedError
            If there is no winner.
        """
        check_is_fitted(self)
        X = _checked(X, ensure_2d=self.n_features_in_ > 1)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input."
            )
        codes = self.result_.transform(X, allow_changes=self.allow_changes)
        if isinstance(codes, pd.DataFrame):
            return codes if hasattr(X, "columns") else codes.to_numpy()
        return codes[:, None] if codes.ndim == 1 else codes

    def get_support(self, indices: bool = False) -> Array:
        """Say which of the input columns the certified code reads.

        Parameters
        ----------
        indices
            Give their positions, in place of a mask.

        Returns
        -------
        ndarray
            True or False for each input column, or the positions.
        """
        check_is_fitted(self)
        mask = np.isin(self.result_.inputs, self.result_.columns)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features
            Names for the fitted columns, in place of their own.

        Returns
        -------
        ndarray
            The names of the kept columns, or those of the code, such as "segment".
        """
        check_is_fitted(self)
        check_input_features(self, input_features)
        if self.result_.family.output == "kept":
            names = self.result_.inputs if input_features is None else input_features
            return np.array(names, dtype=object)[self.get_support()]
        return np.array(self.result_.code_names, dtype=object)
