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
from infobound.bayes.regression.posterior import tempered_posterior
from infobound.data.checks import Array, as_frame, check_choice, same_rows
from infobound.data.errors import InputError
from infobound.data.streams import Seed


@dataclass(eq=False, repr=False, kw_only=True)
class _TemperedEstimator(BaseEstimator):
    prior_scale: float = 1.0
    fit_intercept: bool = True
    standardize: bool = True
    covariance: str = "full"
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

    def _fit(self, X: Any, y: Array, groups: Any, **fixed: Any) -> Self:
        settings = self.get_params() | fixed
        settings["rng"], settings["intercept"] = settings.pop("random_state"), settings.pop("fit_intercept")
        self.posterior_ = tempered_posterior(self._checked(X, reset=True), y, groups=groups, **settings)
        mean, first = self.posterior_.mean[: self.posterior_.design.size], int(self.fit_intercept)
        self.coef_: Array = mean[first:]
        self.intercept_: Any = float(mean[0]) if first else 0.0
        return self

    def _mean(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        names = self.posterior_.design.schema.names
        # scikit-learn matches columns by position once it has checked their names.
        return self.posterior_.predict(as_frame(X, "X").set_axis(names, axis=1))


@dataclass(eq=False, repr=False)
class TemperedClassifier(ClassifierMixin, _TemperedEstimator):
    """Logistic regression for two classes. ``posterior_`` holds the posterior and gives its certificates.

    They hold only if no earlier step of a pipeline, and no search over settings, was fitted on the same rows.
    """

    temperature: float = 0.5

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        outcomes = self._outcomes(X, y, groups)
        assert_all_finite(outcomes, input_name="y")
        check_classification_targets(outcomes)
        classes = np.unique(outcomes)
        if len(classes) > 2:
            raise InputError(f"Only binary classification is supported. y has {len(classes):,} classes.")
        self._checked(X, reset=True)
        if len(classes) < 2:
            raise InputError("y has only one class, but a classifier needs two.")
        self._fit(X, outcomes, groups, family="logistic")
        self.classes_ = classes
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
        return self

    def predict_proba(self, X: Any) -> Array:
        chance = self._mean(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        second = self._mean(X) > 0.5
        return self.classes_[second.astype(np.intp)]


@dataclass(eq=False, repr=False)
class TemperedRegressor(RegressorMixin, _TemperedEstimator):
    """Linear or Poisson regression. ``posterior_`` is as in `TemperedClassifier`, with the same caution."""

    family: str = "linear"
    temperature: float = 0.5
    noise: float | None = field(default=None, kw_only=True)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        check_choice(
            self.family, [name for name in FAMILY_NAMES if not family_named(name).classifies], "family"
        )
        return self._fit(X, self._outcomes(X, y, groups), groups)

    def predict(self, X: Any) -> Array:
        return self._mean(X)
