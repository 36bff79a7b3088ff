"""`tempered_posterior`: from a user's table to a fitted regression."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from infobound.bayes.gaussian import COVARIANCES
from infobound.bayes.models.base import MAX_PARAMETERS
from infobound.bayes.models.outcomes import as_counts, as_measurements, single_column
from infobound.bayes.regression.certify import FittedData
from infobound.bayes.regression.design import Design, constant_columns, encode
from infobound.bayes.regression.families import FAMILY_NAMES, family_named
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.posterior import TemperedPosterior
from infobound.bayes.regression.rows import Outcomes
from infobound.bayes.regression.temperature import USUAL_TEMPERATURE, automatic_temperature, variance_ratios
from infobound.bayes.theory.inequalities import check_scale, check_temperature
from infobound.data.checks import as_frame, check_choice, check_range, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes
from infobound.data.schema import Schema
from infobound.data.streams import Seed, Streams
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


def _read_outcomes(
    model: Regression, y: Any, offset: Any, trials: Any, weights: Any
) -> tuple[Regression, Outcomes]:
    """The outcomes, and the model with what they tell it."""
    labels, given = single_column(y), {}
    if offset is not None:
        given["offset"] = model.outcome.read_offset(offset, len(labels))
    if trials is not None:
        trials = np.full(len(labels), trials) if isinstance(trials, Real) else trials
        given["trials"] = as_counts(single_column(trials, "trials"), "trials", least=1)
    if weights is not None:
        given["weights"] = as_measurements(single_column(weights, "weights"), "weights")
        if given["weights"].min() < 0 or not given["weights"].any():
            raise InputError("weights must not be negative, and not all 0.")
    values, classes = model.outcome.read(labels, given.get("trials"))
    return replace(model, classes=classes, given=tuple(given)), Outcomes(values, **given)


def _fitted(model: Regression, schema: Schema, sample: FittedData, automatic: bool) -> TemperedPosterior:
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
        groups: Rows with the same value are dependent. The automatic temperature and the risk certificate
            then count groups.
        independent: Vouch for the rows. Otherwise nothing is certified if they are evidently dependent.
        rng: Seeds the certificates' splits. The fit itself is not random.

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
    model, outcomes = _read_outcomes(model, y, offset, trials, weights)
    frame = as_frame(X, "X")
    schema = Schema.fit(frame, MAX_PARAMETERS + 1)
    features = sum(max(1, len(column.levels) - model.intercept) for column in schema.columns)
    _check_size(schema, count, features * model.outcome.predictors)
    codes = group_codes(groups)
    vouched = review_rows(None, pd.DataFrame(), codes, independent=independent)
    sample = FittedData(
        encode(schema, frame), outcomes, codes, Streams.of(rng).seed, schema, vouched if independent else None
    )
    return _fitted(model, schema, sample, automatic)
