"""What the scikit-learn estimators share: reading samples or a joint table, and coding new rows."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from infobound.data.checks import (
    Array,
    as_array,
    as_floats,
    as_frame,
    check_choice,
    no_missing,
    row_codes,
    same_rows,
)
from infobound.data.errors import InputError
from infobound.measures.plugin import entropy, information
from infobound.measures.units import nats_per
from infobound.solvers.clusters import laws, log, one_hot
from infobound.solvers.problem import MAX_ENCODER


def dense(table: sparse.csr_array) -> Array:
    rows, labels = table.shape
    if rows * labels > MAX_ENCODER:
        raise InputError(
            f"The joint table would be {rows:,} × {labels:,}, past the limit of {MAX_ENCODER:.0e} cells: "
            "bin the values first, or use SequentialIB."
        )
    return table.toarray()


def _positions(known: pd.DataFrame, frame: pd.DataFrame) -> Array:
    """For each row of ``frame``, its place among the distinct rows ``known``, or −1."""
    frame = frame.set_axis(known.columns, axis=1)
    # 0.1 as a float32 is not 0.1 as a float64, so such columns are compared at the lower precision.
    narrow = {
        name: np.float32
        for name, old, new in zip(known.columns, known.dtypes, frame.dtypes, strict=True)
        if old.kind == new.kind == "f" and old.itemsize != new.itemsize
    }
    both = pd.concat([known, frame], ignore_index=True)
    with np.errstate(over="ignore"):
        codes = row_codes(both.astype(narrow) if narrow else both)
    first = np.unique(codes, return_index=True)[1][codes[len(known) :]]
    return np.where(first < len(known), first, -1)


def _likeliest(code: Array) -> Array:
    return code if code.ndim == 1 else code.argmax(axis=1)


class Bottleneck(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A solver as a scikit-learn transformer. Subclasses solve a table in `_solve`, and call `_keep`.

    Attributes
    ----------
    labels_
        The likeliest cluster of each row of the fitted ``X``.
    n_clusters_
        How many clusters there are.
    joint_
        The joint law of T and Y, with a row for each cluster.
    rate_
        I(X;T) on the fitted table, in ``unit``.
    relevance_
        I(T;Y) on it. This promises nothing of new rows.
    entropy_
        H(T) on it.
    """

    data: str
    unit: str
    _code: Array
    """For each row of the fitted table, its cluster or its P(T|X)."""
    _fitted_rows: Array
    """That table, for subclasses that use `_code_table` as it stands."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        as_table = self.data == "table"
        tags.input_tags.sparse, tags.input_tags.positive_only = True, as_table
        tags.input_tags.allow_nan = tags.input_tags.string = not as_table
        tags.target_tags.required = self.data == "samples"
        return tags

    def _solve(self, table: sparse.csr_array) -> None:
        raise NotImplementedError

    def _holds_samples(self, X: Any, y: Any) -> bool:
        return y is not None

    def _checked(self, X: Any, reset: bool) -> Any:
        """X with two dimensions, its width and column names recorded or compared as scikit-learn does."""
        if not (hasattr(X, "columns") or sparse.issparse(X)):
            X = X.to_frame() if hasattr(X, "to_frame") else as_array(X, "X")
        if isinstance(X, np.ndarray) and X.ndim == 1:
            if X.dtype.kind == "f" or not self._from_samples:
                raise InputError(
                    "X has one dimension. Reshape your data to rows × columns, as in X.reshape(-1, 1)."
                )
            X = X[:, None]
        dtype = None if self._from_samples else np.float64
        rules = {"dtype": dtype, "accept_sparse": "csr", "ensure_all_finite": False}
        try:
            return validate_data(self, X, reset=reset, skip_check_array=hasattr(X, "columns"), **rules)
        except ValueError as error:
            raise InputError(str(error)) from error

    def _samples(self, X: Any) -> pd.DataFrame:
        return as_frame(dense(X) if sparse.issparse(X) else X, "X")

    def _table(self, X: Any) -> sparse.csr_array:
        table = sparse.csr_array(X if sparse.issparse(X) else as_floats(X, "The joint table", 2), copy=True)
        table = table.astype(np.float64, copy=False)
        table.sum_duplicates()
        if not np.isfinite(table.data).all():
            raise InputError("The joint table has a missing or infinite value.")
        if (table.data < 0).any():
            raise InputError("Negative values in data: a joint table holds counts, and samples need y.")
        return table

    def _count(self, X: Any, y: Any) -> tuple[sparse.csr_array, Array]:
        """The table of distinct rows of X against labels, and each sample's row in it."""
        if y is None:
            raise InputError("Fitting samples requires y to be passed, but the target y is None.")
        frame, target = self._samples(X), as_frame(y, "y")
        same_rows(X=X, y=y if isinstance(y, pd.Series | pd.DataFrame) else target.index)
        no_missing(target, "y")
        rows, labels = row_codes(frame), row_codes(target)
        self._known = frame[~pd.Index(rows).duplicated()]
        too_many = max(500, len(frame) / 2)
        if len(self._known) > too_many:
            warnings.warn(
                f"{len(self._known):,} of the {len(frame):,} rows of X are distinct, so most new rows are "
                "unseen and get no information: bin the columns first, or use infobound.Compressor.",
                stacklevel=3,
            )
        if labels.max() >= too_many:
            warnings.warn(
                f"{labels.max() + 1:,} of the {len(frame):,} values of y are distinct, and each counts as a "
                "class of its own, so the clusters mean little: bin y first, or use infobound.Compressor.",
                stacklevel=3,
            )
        return sparse.csr_array((np.ones(len(rows)), (rows, labels))), rows

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to samples with their labels, or to a joint table.

        Parameters
        ----------
        X
            As samples, each distinct row is one value, and missing is a value: bin continuous columns first.
            As a table, dense or sparse counts or probabilities ``X[x, y]``. The setting ``data`` says which.
        y
            For samples, each row's label. Each distinct value is a class.

        Returns
        -------
        Self
            This estimator.
        """
        nats_per(self.unit)
        data = check_choice(self.data, ("auto", "samples", "table"), "data")
        self._from_samples = self._holds_samples(X, y) if data == "auto" else data == "samples"
        X = self._checked(X, reset=True)
        table, rows = self._count(X, y) if self._from_samples else (self._table(X), slice(None))
        if not table.data.any():
            raise InputError("The joint table has no positive entry.")
        self._solve(table)
        if not getattr(self, "converged_", True):
            message = f"The solver had not converged after max_iter={self.max_iter}: raise it, or raise tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.labels_ = _likeliest(self._code)[rows]
        return self

    def _keep(self, table: sparse.csr_array, code: Array, rate: float | None = None) -> None:
        """Record the encoder of ``table``'s rows. ``rate`` is in nats; a partition's is its entropy."""
        rows = np.arange(len(code))
        encoder = sparse.csr_array((np.ones(len(code)), (rows, code))) if code.ndim == 1 else code
        joint = sparse.csr_array(encoder.T @ table).toarray()
        self._code, self.joint_ = code, joint / joint.sum()
        self.n_clusters_ = self._n_features_out = len(joint)
        spread, scale = entropy(joint.sum(axis=1)), nats_per(self.unit)
        self.entropy_, self.relevance_ = spread / scale, information(joint) / scale
        self.rate_ = self.entropy_ if rate is None else rate / scale

    @property
    def encoder_(self) -> Array:
        """P(T|X) for each row of the table, or each distinct sample in order of first appearance."""
        return one_hot(self._code, self.n_clusters_) if self._code.ndim == 1 else self._code

    def _scores(self, table: Array) -> Array:
        """−KL(row ‖ cluster) up to a constant, finite even for labels that a cluster never had."""
        return laws(table) @ log(laws(self.joint_) + 1e-9 * self.joint_.sum(axis=0)).T

    def _code_new_rows(self, table: Array) -> Array:
        return self._scores(table).argmax(axis=1)

    def _code_table(self, table: sparse.csr_array) -> Array:
        """Fitted rows keep their code, and others go by their own law of Y."""
        rows = dense(table)
        fitted = {row.tobytes(): at for at, row in enumerate(self._fitted_rows)}
        position = np.array([fitted.get(row.tobytes(), -1) for row in rows])
        code = self._code[position]
        code[position < 0] = self._code_new_rows(rows[position < 0])
        return code

    def _encode(self, X: Any) -> tuple[Array, Array]:
        """Each row's code, and whether nothing is known of the row."""
        check_is_fitted(self, "labels_")
        X = self._checked(X, reset=False)
        if self._from_samples:
            position = _positions(self._known, self._samples(X))
            return self._code[position], position < 0
        table = self._table(X)
        return self._code_table(table), table.sum(axis=1) == 0

    def transform(self, X: Any) -> Array:
        """Give P(T|X) for each row.

        Parameters
        ----------
        X
            Samples or rows of a table, as in `fit`. A new row of a table is coded by its own law of Y.

        Returns
        -------
        array
            A column for each cluster. An unseen sample or an empty row gets p(T), which says nothing.
        """
        code, unknown = self._encode(X)
        encoder = one_hot(code, self.n_clusters_) if code.ndim == 1 else code
        encoder[unknown] = self.joint_.sum(axis=1)
        return encoder

    def predict(self, X: Any) -> Array:
        """Give each row's likeliest cluster.

        Parameters
        ----------
        X
            Samples or rows of a table, as in `fit`. A new row of a table is coded by its own law of Y.

        Returns
        -------
        array
            Cluster numbers. An unseen sample or an empty row gets the heaviest cluster.
        """
        code, unknown = self._encode(X)
        return np.where(unknown, self.joint_.sum(axis=1).argmax(), _likeliest(code))

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and give each row's likeliest cluster.

        Parameters
        ----------
        X
            Samples or a joint table, as in `fit`.
        y
            For samples, each row's label.

        Returns
        -------
        array
            ``labels_``.
        """
        return self.fit(X, y).labels_
