"""infobound select"""

from typing import Annotated, Any, Literal

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import Ending, Guarantee, Workers, parse_costs
from infobound.cli.options import Costs, File, Method, TableFlags, bundled, parse_floor
from infobound.data.errors import InputError


def _scores(name: str, values: Any, low: float, high: float) -> Any:
    from infobound.selection.candidates import Scores

    try:
        return Scores(values, low, high)
    except InputError as error:
        raise InputError(f"Column {name!r}: {error}") from None


@app.command()
@bundled
def select(
    file: File,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    workers: Workers,
    target: Annotated[
        str | None, Option(metavar="COL", help="The outcome that the codes should keep.")
    ] = None,
    scores: Annotated[
        bool, Option("--scores", help="Each column holds a score for each row, and there is no target.")
    ] = False,
    floor: Annotated[
        str | None,
        Option(
            "--floor",
            metavar="FLOOR",
            help="A share of what the baseline or the best code knows (90%), an amount, or a mean score.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="COL", help="What a percentage or --within is measured against.")
    ] = None,
    within: Annotated[
        float | None, Option(help="By how much a mean score may fall short of the baseline's.")
    ] = None,
    low: Annotated[float, Option(help="The lowest score that could occur.")] = 0.0,
    high: Annotated[float, Option(help="The highest score that could occur.")] = 1.0,
    cost: Costs = None,
    method: Method = "betting",
    procedure: Annotated[
        Literal["fixed-sequence", "multi-start", "holm", "bonferroni"], Option(help="How the tests share δ.")
    ] = "fixed-sequence",
) -> None:
    """Pick the cheapest of your own codes, or of your settings by their scores, that keeps a floor.

    Each other column, or array of an .npz, is a candidate. None may have been trained on these rows.
    """
    from infobound.information.by_column import variables_of
    from infobound.selection import select as library

    if scores == (target is not None):
        raise InputError("Name the outcome with --target or, if the columns are scores, give --scores alone.")
    wanted = parse_floor(floor)
    if not scores and (low, high) != (0, 1):
        raise InputError("--low and --high apply to --scores only.")
    data = read_inputs(file, target, flags, roles={"--baseline": None if baseline is None else [baseline]})
    candidates = variables_of(data.X, data.vectors)
    if scores:
        candidates = {name: _scores(name, values, low, high) for name, values in candidates.items()}
    costs, reference = parse_costs(cost, data, candidates), None
    if baseline is not None:
        name = data.find(baseline, candidates)
        reference = candidates.pop(name)
        costs = costs and {each: amount for each, amount in costs.items() if each != name}
    with workers.started() as running:
        result = library.select(
            candidates,
            data.y,
            floor=wanted,
            baseline=reference,
            within=within,
            cost=costs,
            groups=data.groups,
            weights=data.weights,
            method=method,
            procedure=procedure,
            target_type=flags.target_type,
            **running,
            **guarantee.arguments,
        )
    ending.finish(result, [result.candidate_section()], certified=bool(result.certified))
