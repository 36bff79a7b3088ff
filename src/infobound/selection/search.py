"""`CertifiedSearch`: a grid search around any scikit-learn encoder, ending in a certificate."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone, is_clusterer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from infobound.data.checks import Array, check_choice, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import sweep
from infobound.data.streams import Seed
from infobound.decoders.targets import label_frame
from infobound.dependence.inputs import readable_columns
from infobound.dependence.review import review_rows
from infobound.metrics.requirement import Floor, Requirement
from infobound.selection.candidates import Codes
from infobound.selection.certify import certify
from infobound.selection.conventions import check_input_features, row_indexable
from infobound.selection.costs import checked_costs
from infobound.selection.encoder import HasSelection
from infobound.selection.pool import Pool
from infobound.selection.ranking import Terms
from infobound.selection.result import Selection
from infobound.solvers.base import Bottleneck

_MAX_DENSE_CELLS = 200_000_000
_ABOUT_INPUTS = ("n_features_in_", "feature_names_in_")


def _encode(estimator: Any, X: Any, response: str) -> Any:
    if response == "auto":
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        clusters = isinstance(last, Bottleneck) or (isinstance(last, BaseEstimator) and is_clusterer(last))
        response = "predict" if clusters or not hasattr(estimator, "transform") else "transform"
    return getattr(estimator, response)(X)


def _attempt(
    estimator: Any,
    params: dict[str, Any],
    train: tuple[Any, Any],
    held: Any,
    rows: Array,
    response: str,
    cost: Any,
) -> tuple[Any, Codes, Any] | str:
    """The fitted candidate, its codes and its cost; or what went wrong."""
    try:
        fitted = clone(estimator)
        fitted.set_params(**clone(params, safe=False))
        fitted.fit(*train)
        codes = _encode(fitted, held, response)
        if hasattr(codes, "toarray") and codes.shape[0] * codes.shape[1] <= _MAX_DENSE_CELLS:
            codes = codes.toarray()
        same_rows(X=held, codes=codes)
        return fitted, Codes(codes, "its output", rows), cost(fitted) if cost else None
    except Exception as error:  # a user's estimator may raise anything, and the search must go on
        return f"{type(error).__name__}: {error}"


def _prefitted(estimator: Any) -> bool:
    """Whether a part keeps a fit made elsewhere, perhaps on these very rows."""
    parts = [estimator, *estimator.get_params(deep=True).values()] if hasattr(estimator, "get_params") else []
    return any(isinstance(part, FrozenEstimator) or getattr(part, "prefit", False) for part in parts)


def _names(grid: list[dict[str, Any]]) -> list[str]:
    names = [", ".join(f"{key}={value}" for key, value in params.items()) or "default" for params in grid]
    return names if len(set(names)) == len(names) else [f"{name} #{at}" for at, name in enumerate(names)]


@dataclass(eq=False, repr=False)
class CertifiedSearch(HasSelection, MetaEstimatorMixin, TransformerMixin, BaseEstimator):
    """A grid search for the cheapest setting of an encoder that provably keeps a floor on information.

    It is ``GridSearchCV`` with a certificate. `fit` splits the rows in three: to train, to rank and to test.
    The chance that a setting is certified and falls short of the floor is at most ``delta``, if the rows are
    independent draws from one source. The winner is never refitted, since a refitted encoder would not be the
    certified one. `fit` succeeds even if nothing is certified; `transform` then raises `NotCertifiedError`.

    Put any step that learns from the rows inside ``estimator``, and not before the search in a pipeline,
    where it would see the test rows. A frozen or prefitted step was trained elsewhere, so the guarantee then
    needs rows that it has not seen, and says so.

    Parameters
    ----------
    estimator
        A transformer, clusterer or pipeline whose output for a row depends on that row alone.
    param_grid
        The settings to try, as in ``GridSearchCV``. If one fails, the search goes on.
    floor
        The information to keep: an amount in ``unit``, or a share such as "90%" of what the best setting
        knows. None gives a menu of bounds that hold together, from which you `choose`.
    delta
        The largest chance that the guarantee is false.
    cost
        A function from a fitted candidate to its cost. By default its codes are costed as in `select`.
    procedure
        How the tests share ``delta``, as in `select`.
    response
        The method that gives the code: "transform", "predict" or "predict_proba". "auto" takes a clusterer's
        ``predict``, and otherwise ``transform`` if there is one.
    train_share
        The share of the rows that trains the estimator.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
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
    selection_
        The certificate, a `Selection`.
    failures_
        A dict from the name of each setting that failed to its error.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> import infobound as ib
    >>> X, y = make_blobs(1500, 4, centers=4, random_state=0)
    >>> clusters = KMeans(n_init=2, random_state=0)
    >>> search = ib.CertifiedSearch(clusters, {"n_clusters": [2, 4, 8]}, floor=1.0).fit(X, y)
    >>> search.best_params_
    {'n_clusters': 4}
    >>> search.transform(X).shape
    (1500, 1)
    """

    estimator: Any
    param_grid: Any
    _: KW_ONLY
    floor: Floor = None
    delta: float = 0.05
    cost: Callable[[Any], float] | None = None
    procedure: str = "fixed-sequence"
    response: str = "auto"
    train_share: float = 0.4
    independent: bool = False
    target_type: str = "auto"
    unit: str = "nats"
    n_jobs: int | None = None
    random_state: Seed = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        if isinstance(self.estimator, BaseEstimator):  # X goes to it as it comes
            tags.input_tags = replace(get_tags(self.estimator).input_tags, pairwise=False)
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, weights: Any = None) -> Self:
        """Train every setting on some of the rows, and rank and test them on the others.

        Parameters
        ----------
        X
            Whatever the estimator takes, with one entry a row.
        y
            The label: classes, numbers or vectors.
        groups
            A label for each row, where rows are not independent, such as several for one customer. The
            guarantee is then about a random row of a random group.
        weights
            A sampling weight for each row. The guarantee is then about the population that the weights
            describe. They shape the ranking and the test; the estimator is fitted without them.

        Returns
        -------
        CertifiedSearch
            Itself, fitted.

        Raises
        ------
        InputError
            If the input is bad, or every setting fails.
        """
        terms = Terms(
            [Requirement.of(self.floor, self.unit)], self.delta, self.unit, procedure=self.procedure
        )
        check_choice(self.response, ("auto", "transform", "predict", "predict_proba"), "response")
        if self.cost is not None and not callable(self.cost):
            raise InputError("cost must be a function that takes a fitted candidate and returns a number.")
        if y is None:
            raise InputError("CertifiedSearch requires y to be passed, but the target y is None.")
        X, y = row_indexable(X, "X"), row_indexable(y, "y")
        rows = same_rows(X=X, y=y, groups=groups, weights=weights)
        labels = label_frame(y)
        holdout = Holdout.of(rows, self.random_state, joblib.hash(X), labels, groups=groups, weights=weights)
        sampling = review_rows(
            readable_columns(X), labels, holdout.groups, independent=self.independent, unit=self.unit
        )
        holdout = replace(holdout, sampling=sampling).split(check_fraction(self.train_share, "train_share"))
        train, held = holdout.train, holdout.held
        try:
            grid = list(ParameterGrid(self.param_grid))
        except (TypeError, ValueError) as error:
            raise InputError(f"param_grid is not a grid: {error}") from error
        self._params = dict(zip(_names(grid), grid, strict=True))
        data = (_safe_indexing(X, train), _safe_indexing(y, train)), _safe_indexing(X, held), held
        jobs = ((self.estimator, params, *data, self.response, self.cost) for params in grid)
        attempts = dict(zip(self._params, sweep(_attempt, jobs, self.n_jobs), strict=True))
        self.failures_ = {name: each for name, each in attempts.items() if isinstance(each, str)}
        fitted = {name: each for name, each in attempts.items() if not isinstance(each, str)}
        if not fitted:
            raise InputError(
                f"Every candidate failed, the first with {next(iter(self.failures_.values()), 'no grid')}"
            )

        pool = Pool()
        for name, (_, codes, _) in fitted.items():
            pool.add(name, codes)
        prices = {name: cost for name, (_, _, cost) in fitted.items()}
        costs = None if self.cost is None else (checked_costs(prices, list(fitted)), "cost")
        ranking = pool.rank(
            terms, holdout, {None: labels}, costs, target_type=self.target_type, n_jobs=self.n_jobs
        )
        own = not any(_prefitted(estimator) for estimator, _, _ in fitted.values())
        self.selection_ = selection = certify(ranking, own_split=own)
        self._widths = {name: fitted[str(name)][1].width for name in selection.available}
        self._estimators = {name: fitted[str(name)][0] for name in selection.available}
        first = next(iter(fitted.values()))[0]
        self._seen = {name: getattr(first, name) for name in _ABOUT_INPUTS if hasattr(first, name)}
        return self

    def _about_inputs(self, name: str) -> Any:
        check_is_fitted(self)
        if name not in self._seen:
            raise AttributeError(f"The fitted estimator has no {name}.")
        return self._seen[name]

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the fit, if the estimator records it."""
        return self._about_inputs("n_features_in_")

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns in the fit, if the estimator records them."""
        return self._about_inputs("feature_names_in_")

    @property
    def selection(self) -> Selection:  # type: ignore[override]
        """The certificate: ``selection_``, under the name that every certified encoder uses."""
        check_is_fitted(self)
        return self.selection_

    @property
    def results_(self) -> pd.DataFrame:
        """A row for each setting, with its "params", its outcome as in `table`, and any "error"."""
        table = pd.DataFrame({"name": list(self._params), "params": list(self._params.values())})
        table = table.merge(self.selection_.table, on="name", how="left")
        flags = {flag: table[flag].eq(True).astype(bool) for flag in ("front", "tested", "passed")}
        return table.assign(**flags, error=[self.failures_.get(name) for name in self._params])

    @property
    def best_estimator_(self) -> Any:
        """The winner, as it was fitted on the training rows and tested; None if there is none."""
        return self._estimators.get(self.selection_.chosen)

    @property
    def best_params_(self) -> dict[str, Any] | None:
        """The winner's settings; None if there is no winner."""
        return None if self.selection_.chosen is None else self._params[str(self.selection_.chosen)]

    def choose(self, name: str) -> Self:
        """Make another certified setting the winner. The guarantee holds whichever you take.

        Parameters
        ----------
        name
            One of `certified`, such as "n_clusters=8".

        Returns
        -------
        CertifiedSearch
            Itself, changed in place.
        """
        self.selection_ = self.selection.choose(name)
        return self

    def transform(self, X: Any) -> Any:
        """Encode rows with the winner.

        Parameters
        ----------
        X
            Rows like those of the fit.

        Returns
        -------
        array
            The output of the winner's ``response``. A single code comes as one column.

        Raises
        ------
        NotCertifiedError
            If there is no winner.
        """
        check_is_fitted(self)
        codes = _encode(self._estimators[self.selection_.winner()], X, self.response)
        return np.asarray(codes)[:, None] if np.ndim(codes) == 1 else codes

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features
            Names for the fitted columns. They do not affect the answer.

        Returns
        -------
        ndarray
            "code0", "code1" and so on.
        """
        check_is_fitted(self)
        check_input_features(self, input_features)
        return np.array([f"code{at}" for at in range(self._widths[self.selection_.winner()])], dtype=object)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the certificate and its report. The estimator is your own code, and is not saved.

        Parameters
        ----------
        folder
            Where to write. `infobound.load` opens it as a `Selection`.
        force
            Replace an earlier result in ``folder``.
        """
        self.selection.save(folder, force=force)
