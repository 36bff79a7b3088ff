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
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import check_is_fitted

from infobound.data.checks import Array, as_array, check_choice, check_fraction, same_rows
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
from infobound.selection.costs import checked_costs
from infobound.selection.encoder import HasSelection
from infobound.selection.pool import Pool
from infobound.selection.ranking import Terms
from infobound.selection.result import Selection
from infobound.solvers.base import Bottleneck

_MAX_DENSE_CELLS = 200_000_000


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
    """The cheapest setting of ``estimator`` whose output provably keeps ``floor`` about the label.

    `fit` splits the rows in three: to train, to rank and to test. The winner is never refitted, since a
    refitted encoder would not be the certified one.

    Args:
        estimator: A transformer, clusterer or pipeline whose output for a row depends on that row alone.
        param_grid: As in ``GridSearchCV``.
        cost: Takes a fitted candidate and returns its cost. By default, as in `select`.
        response: The method that gives the code. "auto" takes a clusterer's ``predict``, and otherwise
            ``transform`` if there is one.
        independent: Vouches for the rows. Otherwise nothing is certified if they are evidently dependent.

    Attributes:
        selection_: The certificate.
        best_estimator_, best_params_: The winner, or None.
        results_: A table of every setting, with the error of each that failed.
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

    def fit(self, X: Any, y: Any, groups: Any = None, weights: Any = None) -> Self:
        """Sampling ``weights`` shape the certificate. The estimator is fitted without them."""
        terms = Terms(
            [Requirement.of(self.floor, self.unit)], self.delta, self.unit, procedure=self.procedure
        )
        check_choice(self.response, ("auto", "transform", "predict", "predict_proba"), "response")
        if self.cost is not None and not callable(self.cost):
            raise InputError("cost must be a function that takes a fitted candidate and returns a number.")
        if y is None:
            raise InputError("CertifiedSearch needs the label y.")
        rows = same_rows(X=X, y=y, groups=groups, weights=weights)
        labels = label_frame(y)
        X, y = indexable(*(as_array(part, "X") if hasattr(part, "detach") else part for part in (X, y)))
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
        return self

    @property
    def selection(self) -> Selection:  # type: ignore[override]
        check_is_fitted(self)
        return self.selection_

    @property
    def results_(self) -> pd.DataFrame:
        table = pd.DataFrame({"name": list(self._params), "params": list(self._params.values())})
        table = table.merge(self.selection_.table, on="name", how="left")
        flags = {flag: table[flag].eq(True).astype(bool) for flag in ("front", "tested", "passed")}
        return table.assign(**flags, error=[self.failures_.get(name) for name in self._params])

    @property
    def best_estimator_(self) -> Any:
        return self._estimators.get(self.selection_.chosen)

    @property
    def best_params_(self) -> dict[str, Any] | None:
        return None if self.selection_.chosen is None else self._params[str(self.selection_.chosen)]

    def choose(self, name: str) -> Self:
        """Make another certified candidate the winner."""
        self.selection_ = self.selection.choose(name)
        return self

    def transform(self, X: Any) -> Any:
        """The winner's codes, with a single code as one column."""
        check_is_fitted(self)
        codes = _encode(self._estimators[self.selection_.winner()], X, self.response)
        return np.asarray(codes)[:, None] if np.ndim(codes) == 1 else codes

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array([f"code{at}" for at in range(self._widths[self.selection_.winner()])], dtype=object)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the certificate and its report. The estimator is the user's own code, and is not saved."""
        self.selection.save(folder, force=force)
