"""infobound posterior: a tempered regression and its certificates."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from infobound.bayes.regression.families import FamilyName
from infobound.cli.app import app
from infobound.cli.inputs import FileColumns, name_suspects, read_inputs
from infobound.cli.jobs import Ending, Guarantee
from infobound.cli.options import File, TableFlags, Target, bundled
from infobound.cli.output import progress_bar
from infobound.data.errors import InputError
from infobound.results.page import Section


def _read(
    file: Path, target: str, flags: TableFlags, roles: dict[str, str]
) -> tuple[FileColumns, dict[str, Any]]:
    """The inputs, and apart from them the column for each role."""
    data = read_inputs(file, target, replace(flags, keep=flags.keep and [*flags.keep, *roles.values()]))
    found = {role: data.find(name, data.X.columns) for role, name in roles.items()}
    features = data.X.drop(columns=list(found.values()))
    return replace(data, X=features), {role: data.X[name] for role, name in found.items()}


def _usual_family(y: Any, flags: TableFlags) -> FamilyName:
    several = y.nunique() > 2
    if y.dtype.kind in "iuf" and (several or flags.target_type == "numeric"):
        return "linear"
    return "multinomial" if several else "logistic"


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@app.command()
@bundled
def posterior(
    file: File,
    target: Target,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    family: Annotated[
        FamilyName | None,
        Option(
            help="The kind of regression: by default logistic for two values, linear for other numbers, "
            "and multinomial for text."
        ),
    ] = None,
    temperature: Annotated[
        str,
        Option(
            metavar="NUMBER",
            help="The power on the likelihood; 1 is ordinary Bayes. auto is 0.5, or less if needed.",
        ),
    ] = "auto",
    offset: Annotated[
        str | None, Option(metavar="COL", help="Add this column to the linear predictor.")
    ] = None,
    exposure: Annotated[
        str | None,
        Option(metavar="COL", help="For counts: the time or size at risk, whose logarithm is the offset."),
    ] = None,
    trials: Annotated[
        str | None,
        Option(metavar="COL", help="The number of trials in each row, if the outcome counts successes."),
    ] = None,
    holdout: Annotated[
        float | None,
        Option(metavar="SHARE", help="Set this share of rows aside, and certify the predictions."),
    ] = None,
    prior_scale: Annotated[
        float, Option(help="The prior's standard deviation for each standardised coefficient.")
    ] = 1.0,
    covariance: Annotated[
        Literal["full", "diagonal"],
        Option(
            help="Of the Gaussian that is fitted to the posterior. diagonal (mean-field) leaves out "
            "correlations."
        ),
    ] = "full",
    noise: Annotated[
        float | None, Option(help="The standard deviation of a linear model's noise, if known.")
    ] = None,
    loss: Annotated[
        Literal["zero-one", "brier", "absolute"] | None,
        Option(help="What the risk certificate bounds: by default zero-one for classes, else absolute."),
    ] = None,
    scale: Annotated[
        float | None, Option(help="With the absolute loss: count no error as larger than this.")
    ] = None,
    assume_model: Annotated[
        bool,
        Option(
            "--assume-model",
            help="Also bound the fit's divergence from the truth. That holds only if the data do come from "
            "such a regression.",
        ),
    ] = False,
    order: Annotated[
        float, Option(help="With --assume-model: the order of the Rényi divergence, between 0 and 1.")
    ] = 0.5,
    check_fit: Annotated[
        bool, Option("--check-fit", help="Check the Gaussian fit by importance sampling (Pareto k).")
    ] = False,
) -> None:
    """Fit a Bayesian regression, and certify its error.

    The posterior is tempered: it trusts the data less than ordinary Bayes does. The certificate bounds its
    error on new rows.
    """
    from infobound.bayes.models.outcomes import offset_from
    from infobound.bayes.regression.fitting import tempered_posterior
    from infobound.data.checks import check_fraction

    delta, seed = check_fraction(guarantee.delta), guarantee.seed
    check_fraction(order, "order")
    if offset and exposure:
        raise InputError("--offset and --exposure both set the offset: give one of them.")
    roles = {"offset": offset or exposure, "trials": trials}
    data, columns = _read(file, target, flags, {role: name for role, name in roles.items() if name})
    source: dict[str, Any] = {"target": data.target, "reading": data.reading}
    if "offset" in columns:
        source["offset_column"] = {"name": columns["offset"].name, "exposure": bool(exposure)}
        columns["offset"] = offset_from(columns["offset"], bool(exposure))
    name_suspects(data, flags)
    if data.y.ndim > 1:
        raise InputError(f"The target {data.target!r} holds vectors, but a regression needs a single column.")
    with progress_bar() as progress:
        progress("Fitting", 0, 0)
        result = tempered_posterior(
            data.X,
            data.y,
            family or ("logistic" if trials else _usual_family(data.y, flags)),
            _number_or_text(temperature),
            prior_scale=prior_scale,
            covariance=covariance,
            noise=noise,
            holdout=holdout,
            groups=data.groups,
            weights=data.weights,
            independent=guarantee.independent,
            rng=seed,
            **columns,
        )
        progress("Certifying", 0, 0)
        for metric in result.held_out.offered if result.held_out else ():
            result.holdout_certificate(delta, metric=metric, unit=guarantee.unit)
        if holdout is None or loss is not None or scale is not None:
            result.risk_certificate(delta, loss=loss, scale=scale)
        if assume_model:
            result.divergence_certificate(delta, order, unit=guarantee.unit)
        if check_fit:
            result.check_fit(rng=seed)
    result.source.update(source)
    withheld = result.sampling.withheld  # the posterior's own note then gives the reason, once
    sections = [Section(each.title, str(each)) for each in result.issued.values()]
    ending.finish(result, [] if withheld else sections, certified=not withheld)
