"""Tempered regressions as scikit-learn estimators."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from infobound.bayes.models.outcomes import single_column
from infobound.bayes.regression.families import FAMILY_NAMES, family_named
from infobound.bayes.regression.fitting import tempered_posterior
from infobound.data.checks import Array, as_frame, check_choice, same_rows
from infobound.data.errors import InputError
from infobound.data.streams import Seed


@dataclass(eq=False, repr=False, kw_only=True)
class _TemperedEstimator(BaseEstimator):
    prior_scale: float = 1.0
    fit_intercept: bool = True
    standardize: bool = True
    covariance: str = "full"
    holdout: float | None = None
    independent: bool = False
    allow_changes: bool = False
    random_state: Seed = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """Frames keep their categories. Anything else must be numbers, as scikit-learn expects."""
        frame = hasattr(X, "columns")
        return validate_data(self, X, reset=reset, skip_check_array=frame, ensure_all_finite="allow-nan")

    def _outcomes(self, X: Any, y: Any, groups: Any) -> Array:
        outcomes = column_or_1d(y, warn=True)
        same_rows(
            X=X if hasattr(X, "columns") else None, y=y if hasattr(y, "iloc") else outcomes, groups=groups
        )
        single_column(outcomes)  # refuses missing labels, which scikit-learn's checks can trip over
        return outcomes

    def _fit(self, X: Any, y: Array, **fixed: Any) -> Self:
        settings = self.get_params() | fixed
        del settings["allow_changes"]
        settings["rng"], settings["intercept"] = settings.pop("random_state"), settings.pop("fit_intercept")
        self.posterior_ = fitted = tempered_posterior(self._checked(X, reset=True), y, **settings)
        design, first = fitted.design, int(self.fit_intercept)
        mean = fitted.model.outcome.coefficients(fitted.mean, design.size)
        # A constant column has no coefficient in the posterior, but keeps its place here.
        self.coef_: Array = np.insert(
            mean[..., first:], np.searchsorted(design.source, design.left_out), 0, axis=-1
        )
        self.intercept_: Any = first * mean.T[0]
        return self

    def _mean(self, X: Any, offset: Any) -> Array:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if np.ndim(offset):
            same_rows(X=X, offset=offset)
            offset = np.asarray(offset)
        names = self.posterior_.design.schema.names
        # scikit-learn matches columns by position once it has checked their names.
        frame = as_frame(X, "X").set_axis(names, axis=1)
        return self.posterior_.predict(frame, offset=offset, allow_changes=self.allow_changes)


@dataclass(eq=False, repr=False)
class TemperedClassifier(ClassifierMixin, _TemperedEstimator):
    """Logistic regression, or multinomial for more than two classes. ``posterior_`` gives the certificates.

    They hold only if no earlier step of a pipeline, and no search over settings, was fitted on the same rows.
    """

    temperature: float | str = "auto"

    def fit(self, X: Any, y: Any, groups: Any = None, *, offset: Any = None, weights: Any = None) -> Self:
        outcomes = self._outcomes(X, y, groups)
        assert_all_finite(outcomes, input_name="y")
        check_classification_targets(outcomes)
        classes = np.unique(outcomes)
        self._checked(X, reset=True)
        if len(classes) < 2:
            raise InputError("y has only one class, but a classifier needs two.")
        self._fit(
            X,
            outcomes,
            family="multinomial" if len(classes) > 2 else "logistic",
            groups=groups,
            offset=offset,
            weights=weights,
        )
        # A rare class may have had all its rows held out.
        self.classes_ = np.array(self.posterior_.classes, classes.dtype)
        several = len(self.classes_) > 2
        # As in scikit-learn: one row for two classes, and otherwise one for each, of which the first is 0.
        self.coef_ = np.pad(np.atleast_2d(self.coef_), ((int(several), 0), (0, 0)))
        self.intercept_ = np.pad(np.atleast_1d(self.intercept_), (int(several), 0))
        return self

    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        chances = self._mean(X, offset)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        return self.classes_[likeliest]


@dataclass(eq=False, repr=False)
class TemperedRegressor(RegressorMixin, _TemperedEstimator):
    """Regression of numbers or counts. ``posterior_`` is as in `TemperedClassifier`, with the same caution.

    With ``trials``, the logistic family fits counts of successes, and `predict` gives the chance of one.
    """

    family: str = "linear"
    temperature: float | str = "auto"
    noise: float | None = field(default=None, kw_only=True)

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
        weights: Any = None,
    ) -> Self:
        outcomes, family = (
            self._outcomes(X, y, groups),
            family_named(check_choice(self.family, FAMILY_NAMES, "family")),
        )
        if trials is None and "absolute" not in family.loss_names:
            raise InputError(f"The {self.family} family predicts classes: use TemperedClassifier.")
        return self._fit(X, outcomes, groups=groups, offset=offset, trials=trials, weights=weights)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        return self._mean(X, offset)
