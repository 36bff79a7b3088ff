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
    """Fit a Gaussian to the posterior proportional to likelihood^temperature × prior.

    Args:
        X: Numbers, dates and categories. A missing value gets an indicator of its own.
        y: Two classes ("logistic"), several ("multinomial"), counts ("poisson" or "negative-binomial") or
            numbers ("linear").
        temperature: A number in (0, 1], where 1 is the ordinary posterior. "auto" is ½, or less where the
            data show that the model is too sure.
        offset: Added to the linear predictor, such as the log of each row's exposure.
        trials: Makes a logistic model binomial: y then counts the successes among so many.
        weights: Sampling weights. Only their ratios matter.
        prior_scale: The standard deviation of each coefficient's normal prior.
        standardize: Put the prior on centred and scaled numbers, and centre and scale it on y too. When
            False, the prior is N(0, prior_scale²) on every coefficient as it stands.
        covariance: "full", or "diagonal" for a mean-field fit.
        noise: A linear model's noise standard deviation, if known. The posterior is then exact.
        holdout: The share of rows to leave out of the fit, so that `predict` itself can be certified.
        groups: Rows with the same value are dependent. The automatic temperature and the certificates
            then count groups.
        independent: Vouch for the rows. Otherwise nothing is certified if they are evidently dependent.
        rng: Seeds the certificates' splits. Without ``holdout``, the fit itself is not random.

    Returns:
        The posterior, with its predictions and certificates.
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
