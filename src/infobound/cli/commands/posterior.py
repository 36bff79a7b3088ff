"""infobound posterior: a tempered regression and its certificates."""

from typing import Annotated, Literal

from typer import Option

from infobound.bayes.regression.families import FamilyName
from infobound.cli.app import app
from infobound.cli.inputs import name_suspects, read_inputs
from infobound.cli.jobs import Ending, Guarantee
from infobound.cli.options import File, TableFlags, Target, bundled
from infobound.cli.output import progress_bar
from infobound.data.errors import InputError
from infobound.results.page import Section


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
        Option(help="By default logistic for a target with two values, and linear for other numbers."),
    ] = None,
    temperature: Annotated[float, Option(help="The power on the likelihood; 1 is ordinary Bayes.")] = 0.5,
    prior_scale: Annotated[float, Option(help="The prior's sd for each standardised coefficient.")] = 1.0,
    covariance: Annotated[Literal["full", "diagonal"], Option(help="diagonal is mean-field.")] = "full",
    noise: Annotated[float | None, Option(help="The sd of a linear model's noise, if known.")] = None,
    loss: Annotated[
        Literal["zero-one", "brier", "absolute"] | None,
        Option(help="What the risk certificate bounds: by default zero-one for classes, else absolute."),
    ] = None,
    scale: Annotated[float | None, Option(help="Cap the absolute error here.")] = None,
    assume_model: Annotated[
        bool, Option("--assume-model", help="Add the divergence certificate, which needs a true model.")
    ] = False,
    order: Annotated[float, Option(help="The order of that certificate's Rényi divergence.")] = 0.5,
    check_fit: Annotated[
        bool, Option("--check-fit", help="Check the Gaussian fit by importance sampling (Pareto k).")
    ] = False,
) -> None:
    """Fit a tempered Bayesian regression, and certify its error on new rows."""
    from infobound.bayes.regression.posterior import tempered_posterior
    from infobound.data.checks import check_fraction

    delta, seed = check_fraction(guarantee.delta), guarantee.seed
    check_fraction(order, "order")
    data = read_inputs(file, target, flags)
    name_suspects(data, flags)
    if data.y.ndim > 1:
        raise InputError(f"The target {data.target!r} holds vectors, but a regression needs a single column.")
    numeric = data.y.dtype.kind in "iuf" and (flags.target_type == "numeric" or data.y.nunique() > 2)
    with progress_bar() as progress:
        progress("Fitting", 0, 0)
        result = tempered_posterior(
            data.X,
            data.y,
            family or ("linear" if numeric else "logistic"),
            temperature,
            prior_scale=prior_scale,
            covariance=covariance,
            noise=noise,
            groups=data.groups,
            rng=seed,
        )
        progress("Certifying", 0, 0)
        result.risk_certificate(delta, loss=loss, scale=scale)
        if assume_model:
            result.divergence_certificate(delta, order, unit=guarantee.unit)
        if check_fit:
            result.check_fit(rng=seed)
    result.source.update(target=data.target, reading=data.reading)
    ending.finish(result, [Section(each.title, str(each)) for each in result.issued.values()])
