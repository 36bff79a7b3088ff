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
    """`tempered_posterior` as a scikit-learn classifier: logistic, or multinomial for over two classes.

    The certificates of ``posterior_`` hold only if no earlier step of a pipeline, and no search over
    settings, was fitted on the same rows.

    Parameters
    ----------
    temperature
        The power on the likelihood, in (0, 1]. "auto" is ½, or less where the model is too sure.
    prior_scale
        The standard deviation of each coefficient's normal prior.
    fit_intercept
        Whether to fit an intercept.
    standardize
        Put the prior on standardised numbers, and centre it on the outcome.
    covariance
        "full", or "diagonal" for a mean-field fit.
    holdout
        The share of rows to keep from the fit, so that the predictions can be certified.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    allow_changes
        Predict although a column is evidently in another unit or spelling than in the fit.
    random_state
        Seeds the splits.

    Attributes
    ----------
    posterior_
        The `TemperedPosterior`, with the intervals and certificates.
    classes_
        In order. With ``holdout``, only those of the rows that were fitted.
    coef_
        Posterior means: one row for two classes, and otherwise one for each, of which the first is 0. It has
        a column for each number, level and gap that has a coefficient, and 0 for a constant column.
    intercept_
        One for each row of ``coef_``.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = rng.logistic(3 * X[:, 0]) > 0
    >>> model = ib.TemperedClassifier(holdout=0.3).fit(X, y)
    >>> model.predict([[-2, 0], [2, 0]]).tolist()
    [False, True]
    >>> model.posterior_.holdout_certificate().beats_guessing
    True
    """

    temperature: float | str = "auto"

    def fit(self, X: Any, y: Any, groups: Any = None, *, offset: Any = None, weights: Any = None) -> Self:
        """Fit the posterior.

        Parameters
        ----------
        X
            A data frame of numbers, text and dates, or an array of numbers. Values may be missing.
        y
            Each row's class; 2 to 50 in all.
        groups
            A label for each row, where rows are not independent.
        offset
            For two classes: added to each row's log odds.
        weights
            A sampling weight for each row; not a count of identical rows.

        Returns
        -------
        TemperedClassifier
            This estimator.
        """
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
        """Give each class's chance, averaged over the posterior.

        Parameters
        ----------
        X
            Rows with the fitted columns, in order.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.

        Returns
        -------
        array
            A column for each of ``classes_``.
        """
        chances = self._mean(X, offset)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Give each row's likeliest class. A tie goes to the first.

        Parameters
        ----------
        X
            Rows with the fitted columns, in order.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.

        Returns
        -------
        array
            One of ``classes_`` for each row.
        """
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        return self.classes_[likeliest]


@dataclass(eq=False, repr=False)
class TemperedRegressor(RegressorMixin, _TemperedEstimator):
    """`tempered_posterior` as a scikit-learn regressor, for numbers or counts.

    The certificates of ``posterior_`` hold only if no earlier step of a pipeline, and no search over
    settings, was fitted on the same rows.

    Parameters
    ----------
    family
        "linear", "poisson", "negative-binomial", or "logistic" for counts of successes among ``trials``.
    noise
        A linear model's noise standard deviation, if known.
    temperature
        The power on the likelihood, in (0, 1]. "auto" is ½, or less where the model is too sure.
    prior_scale
        The standard deviation of each coefficient's normal prior.
    fit_intercept
        Whether to fit an intercept.
    standardize
        Put the prior on standardised numbers, and centre it on the outcome.
    covariance
        "full", or "diagonal" for a mean-field fit.
    holdout
        The share of rows to keep from the fit, so that the predictions can be certified.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    allow_changes
        Predict although a column is evidently in another unit or spelling than in the fit.
    random_state
        Seeds the splits.

    Attributes
    ----------
    posterior_
        The `TemperedPosterior`, with the intervals and certificates.
    coef_
        Posterior means: one for each number, level and gap that has a coefficient, and 0 for a constant
        column.
    intercept_
        The intercept's posterior mean, or 0.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 1))
    >>> counts = rng.poisson(np.exp(2 + X[:, 0] / 2))
    >>> ib.TemperedRegressor("poisson").fit(X, counts).coef_.round(1).tolist()
    [0.5]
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
        """Fit the posterior.

        Parameters
        ----------
        X
            A data frame of numbers, text and dates, or an array of numbers. Values may be missing.
        y
            Each row's number or count.
        groups
            A label for each row, where rows are not independent.
        offset
            Added to the linear predictor, such as the log of each row's exposure.
        trials
            For the logistic family: among how many trials ``y`` counts the successes.
        weights
            A sampling weight for each row; not a count of identical rows.

        Returns
        -------
        TemperedRegressor
            This estimator.
        """
        outcomes, family = (
            self._outcomes(X, y, groups),
            family_named(check_choice(self.family, FAMILY_NAMES, "family")),
        )
        if trials is None and "absolute" not in family.loss_names:
            raise InputError(f"The {self.family} family predicts classes: use TemperedClassifier.")
        return self._fit(X, outcomes, groups=groups, offset=offset, trials=trials, weights=weights)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Predict each row's outcome, averaged over the posterior.

        Parameters
        ----------
        X
            Rows with the fitted columns, in order.
        offset
            The new rows' offset, as one number or one for each. It is needed if the fit had one.

        Returns
        -------
        array
            The mean outcome or, for the logistic family, the chance of a success in one trial.
        """
        return self._mean(X, offset)
