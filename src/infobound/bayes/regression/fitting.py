"""`tempered_posterior`: from a user's table to a fitted regression."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.bayes.certificates.held_out import HeldOutClasses, HeldOutNumbers
from infobound.bayes.gaussian import COVARIANCES
from infobound.bayes.models.base import MAX_PARAMETERS
from infobound.bayes.models.outcomes import as_counts, single_column
from infobound.bayes.regression.certify import FittedData
from infobound.bayes.regression.design import Design, constant_columns, encode
from infobound.bayes.regression.families import FAMILY_NAMES, family_named
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.posterior import TemperedPosterior
from infobound.bayes.regression.rows import Outcomes
from infobound.bayes.regression.temperature import USUAL_TEMPERATURE, automatic_temperature, variance_ratios
from infobound.bayes.theory.inequalities import check_scale, check_temperature
from infobound.data.checks import Array, as_frame, check_choice, check_fraction, check_range, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, group_codes, sampling_weights
from infobound.data.sampling import Sampling
from infobound.data.schema import Schema
from infobound.data.streams import Seed, Streams
from infobound.decoders.targets import Labels
from infobound.dependence.review import review_rows

MAX_CELLS = 2 * 10**9
"""Rows times features."""


def _check_size(schema: Schema, rows: int, features: int) -> None:
    widest = max(schema.columns, key=lambda column: len(column.levels))
    if len(widest.levels) > min(MAX_PARAMETERS, max(50, 0.9 * rows)):
        raise InputError(
            f"Column {widest.name!r} has too many levels for each to get a coefficient, like an id or free "
            "text: drop it (--drop on the command line), or pool its rare levels."
        )
    if features > MAX_PARAMETERS or rows * features > MAX_CELLS:
        raise InputError(
            f"X gives {features:,} coefficients on {rows:,} rows, but the limits are {MAX_PARAMETERS:,} "
            f"coefficients and {MAX_CELLS:,} rows times coefficients: use fewer columns, levels or rows."
        )


def _check_options(family: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None and option not in family_named(family).options:
            owners = [name for name in FAMILY_NAMES if option in family_named(name).options]
            raise InputError(f"{option} belongs to the {' or '.join(owners)} family, not to {family!r}.")


def _row_options(model: Regression, rows: int, offset: Any, trials: Any, weights: Any) -> dict[str, Array]:
    """Those that were given, as checked arrays."""
    given = {}
    if offset is not None:
        given["offset"] = model.outcome.read_offset(offset, rows)
    if trials is not None:
        trials = np.full(rows, trials) if isinstance(trials, Real) else trials
        given["trials"] = as_counts(single_column(trials, "trials"), "trials", least=1)
    if (weighing := sampling_weights(weights)) is not None:
        if not weighing.any():
            raise InputError("Every weight is 0, so there is nothing to fit.")
        given["weights"] = weighing
    return given


@dataclass(frozen=True, eq=False)
class _RegressionTable:
    """What the user gave for each row."""

    frame: pd.DataFrame
    y: pd.Series
    given: dict[str, Array]
    groups: Array | None

    def take(self, rows: Array) -> Self:
        given = {name: values[rows] for name, values in self.given.items()}
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        return type(self)(self.frame.take(rows).reset_index(drop=True), self.y.take(rows), given, groups)


def _fitted(
    model: Regression, table: _RegressionTable, automatic: bool, seed: int, reviewed: Sampling | None
) -> TemperedPosterior:
    y, classes = model.outcome.read(table.y, table.given.get("trials"))
    model, schema = (
        replace(model, classes=classes, given=tuple(table.given)),
        Schema.fit(table.frame, MAX_PARAMETERS + 1),
    )
    features = sum(max(1, len(column.levels) - model.intercept) for column in schema.columns)
    _check_size(schema, len(y), features * model.outcome.predictors)
    sample = FittedData(
        encode(schema, table.frame), Outcomes(y, **table.given), table.groups, seed, schema, reviewed
    )
    constant = constant_columns(schema, sample.values, slice(None)) if model.intercept else []
    design = Design.fit(schema, sample.values, slice(None), model.intercept, model.standardize, constant)
    rows, temperature, reason = sample.rows(design), model.temperature, ""
    fit = model.fit(rows, temperature)
    if automatic:
        # A mean-field fit does not hold the inverse of the curvature, which the sandwich needs.
        law = fit.law if model.covariance == "full" else model.sketch(rows, temperature)
        ratios = variance_ratios(model.outcome, rows, law, model.unscaling(design), sample.groups)
        temperature, reason = automatic_temperature(*ratios, model.outcome.coefficient_names(design.names))
        fit = fit if temperature == model.temperature else model.fit(rows, temperature)
    return TemperedPosterior(model, design, fit, model.prior(rows), temperature, reason, len(rows), sample)


def _fitted_with_holdout(
    model: Regression, table: _RegressionTable, automatic: bool, seed: int, share: float, independent: bool
) -> TemperedPosterior:
    """Fit to some rows alone, which also fix the levels and the classes, and predict all."""
    trials, offset = table.given.get("trials"), table.given.get("offset")
    y, classes = model.outcome.read(table.y, trials)
    outcome = pd.DataFrame({"y": y if trials is None else y / trials})
    sampling = review_rows(table.frame, outcome, table.groups, independent=independent)
    holdout = Holdout.of(
        len(y), seed, table.frame, outcome, groups=table.groups, weights=table.given.get("weights")
    )
    holdout = replace(holdout, sampling=sampling).split(1 - share)
    holdout = holdout.ranked_on_train(np.ones(len(holdout.train), bool))[0]
    if classes and len(np.unique(y[holdout.train])) < 2:
        raise InputError("The rows left for the fit hold only one class: lower holdout, or leave it out.")
    posterior = _fitted(model, table.take(np.sort(holdout.train)), automatic, seed, sampling)
    predicted = posterior.predict(table.frame, offset=offset, allow_changes=True)
    labels = Labels(outcome, holdout.train, "class" if classes else "numeric")
    if not classes:
        return replace(posterior, held_out=HeldOutNumbers(holdout, labels, predicted, trials is not None))
    predicted = predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
    order = [posterior.classes.index(classes[int(code)]) for code in y[labels.examples]]
    likeliest = np.argsort(order)[predicted.argmax(axis=1)]
    return replace(posterior, held_out=HeldOutClasses(holdout, labels, predicted[:, order], likeliest))


def tempered_posterior(
    X: Any,
    y: Any,
    family: str = "logistic",
    temperature: float | str = "auto",
    *,
    offset: Any = None,
    trials: Any = None,
    weights: Any = None,
    prior_scale: float = 1.0,
    intercept: bool = True,
    standardize: bool = True,
    covariance: str = "full",
    noise: float | None = None,
    holdout: float | None = None,
    groups: Any = None,
    independent: bool = False,
    rng: Seed = 0,
) -> TemperedPosterior:
    """Fit a Bayesian regression whose error on new rows can be certified, even if the model is wrong.

    The result is the Gaussian closest to the law proportional to likelihood^temperature × prior. Its
    intervals are not certificates: ask it for `TemperedPosterior.holdout_certificate`,
    `TemperedPosterior.risk_certificate` or `TemperedPosterior.divergence_certificate`. Those hold only if the
    columns and settings were chosen before the outcomes were seen.

    Separable or collinear columns, and more columns than rows, give a finite fit. With a very wide prior they
    can give an error or ``converged=False``; certificates hold for the fit as it stands.

    Parameters
    ----------
    X
        A table of numbers, text and dates. Text, Boolean and categorical columns get a coefficient for each
        level but the commonest, so convert codes that are stored as numbers. Dates count days. A column's
        gaps get a coefficient of their own. There may be 2,000 coefficients.
    y
        The outcome of each row.
    family
        The law of the outcome.

        - "logistic": two classes or, with ``trials``, counts of successes.
        - "multinomial": 2 to 50 classes, each compared with the first in order.
        - "poisson": counts, with a log link.
        - "negative-binomial": counts with the variance μ + dμ². The last parameter is log d, with the prior
          N(0, 2.5²).
        - "linear": numbers.
    temperature
        The power on the likelihood, in (0, 1]; 1 is ordinary Bayes. "auto" is ½, or less where the sandwich
        variance shows that the model is too sure.
    offset
        Added to the linear predictor, such as the log of each row's exposure. Not for a multinomial.
    trials
        For the logistic family: among how many trials ``y`` counts the successes, as one number or one for
        each row.
    weights
        A sampling weight for each row; not a count of identical rows. They are scaled to a mean of 1, and
        multiply the rows' log-likelihoods. Of the certificates, only the held-out one is about the weighted
        population.
    prior_scale
        The standard deviation of each coefficient's normal prior.
    intercept
        Fit an intercept, and leave out constant columns. Without one, every level has a coefficient.
    standardize
        Put the prior on numbers scaled to unit variance, centre the intercept's on the mean outcome, and
        measure a linear model's in standard deviations of ``y``. When False, the prior is N(0, prior_scale²)
        on every coefficient as it stands.
    covariance
        "full", or "diagonal" for a mean-field fit, whose intervals are too narrow for correlated columns.
    noise
        A linear model's noise standard deviation σ, if known; the posterior is then exact. Otherwise the last
        parameter is log σ, fitted as independent of the coefficients, with a normal prior of standard
        deviation 2.5.
    holdout
        The share of rows, or of groups, to keep from the fit, so that `TemperedPosterior.predict` itself can
        be certified. The levels, classes, scaling and temperature then come from the other rows.
    groups
        A label for each row, where rows are not independent, such as several for one customer. The automatic
        temperature allows for them, and a certificate is then about a random row of a random group.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    rng
        Seeds the splits: a whole number, a NumPy generator, or None for a fresh seed. Without ``holdout``,
        the fit itself is not random.

    Returns
    -------
    TemperedPosterior
        The fit, with its summaries, predictions and certificates.

    Raises
    ------
    InputError
        If the input is bad or past a limit, or an option does not apply to ``family``.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = rng.logistic(3 * X[:, 0]) > 0
    >>> posterior = ib.tempered_posterior(X, y, holdout=0.3)
    >>> posterior.names
    ['(intercept)', 'x0', 'x1']
    >>> print(posterior.holdout_certificate().statement)
    With probability at least 95%, on new rows, the error rate of predict's likeliest class is at most ...
    """
    automatic = isinstance(temperature, str) and bool(
        check_choice(temperature, ["auto"], "temperature, unless it is a number,")
    )
    model = Regression(
        check_choice(family, FAMILY_NAMES, "family"),
        USUAL_TEMPERATURE if isinstance(temperature, str) else check_temperature(temperature),
        check_range(prior_scale, "prior_scale", 1e-12, 1e12),
        bool(intercept),
        bool(standardize),
        check_choice(covariance, COVARIANCES, "covariance"),
        None if noise is None else check_scale(noise, "noise"),
    )
    _check_options(family, noise=noise, offset=offset, trials=trials)
    if X is None or y is None:
        raise InputError("A regression needs both X and y.")
    by_row = {
        name: value
        for name, value in {"offset": offset, "trials": trials}.items()
        if not isinstance(value, Real)
    }
    count = same_rows(X=X, y=y, groups=groups, weights=weights, **by_row)
    given = _row_options(model, count, offset, trials, weights)
    table, seed = (
        _RegressionTable(as_frame(X, "X"), single_column(y), given, group_codes(groups)),
        Streams.of(rng).seed,
    )
    if holdout is not None:
        return _fitted_with_holdout(
            model, table, automatic, seed, check_fraction(holdout, "holdout"), independent
        )
    vouched = review_rows(None, pd.DataFrame(), table.groups, independent=independent)
    return _fitted(model, table, automatic, seed, vouched if independent else None)
