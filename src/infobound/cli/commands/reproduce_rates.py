"""infobound reproduce rates."""

from typing import Annotated

from typer import Option

from infobound.cli.app import reproduce
from infobound.cli.jobs import finish, reserve
from infobound.cli.options import Delta, Force, Json, Out, Seed
from infobound.cli.output import note, progress_bar


@reproduce.command()
def rates(
    out: Out = None,
    parameters: Annotated[int, Option(help="The number of parameters, k.")] = 10,
    runs: Annotated[int, Option(help="Samples at each size.")] = 10,
    delta: Delta = 0.05,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Khribch and Alquier: the truth, the information bounds and the certificates as n grows."""
    from infobound.experiments.rates import reproduce_rates

    reserve(out, force)
    with progress_bar() as progress:
        result = reproduce_rates(parameters, runs, delta=delta, rng=seed, progress=progress)
    if out is None:
        note("Pass --out DIR to save the plot.")
    finish(result, result.sections(), out, force, as_json)
