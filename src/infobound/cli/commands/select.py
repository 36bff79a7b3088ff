"""infobound select"""

from typing import Annotated, Any, Literal

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import Ending, Guarantee, Workers, parse_costs
from infobound.cli.options import Costs, File, Method, TableFlags, bundled, parse_floor
from infobound.data.errors import InputError


def _scores(name: str, values: Any, low: float, high: float) -> Any:
    from infobound.selection.supplied import Scores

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
        str | None, Option(metavar="COL", help="The outcome that the candidates should tell about.")
    ] = None,
    scores: Annotated[
        bool,
        Option(
            "--scores", help="Each column holds one candidate's score on each row, and there is no --target."
        ),
    ] = False,
    floor: Annotated[
        str | None,
        Option(
            "--floor",
            metavar="FLOOR",
            help="What the winner must reach: an amount of information, a share such as 90% of what the "
            "baseline or the best candidate knows, or with --scores a mean score.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="COL", help="What a percentage or --within is measured against.")
    ] = None,
    within: Annotated[
        float | None, Option(help="With --scores: by how much the mean may fall short of the baseline's.")
    ] = None,
    low: Annotated[float, Option(help="With --scores: the lowest that could occur.")] = 0.0,
    high: Annotated[float, Option(help="With --scores: the highest that could occur.")] = 1.0,
    cost: Costs = None,
    method: Method = "betting",
    procedure: Annotated[
        Literal["fixed-sequence", "multi-start", "holm", "bonferroni"],
        Option(help="How the candidates' tests share --delta."),
    ] = "fixed-sequence",
) -> None:
    """Pick the cheapest of your own candidates that is good enough.

    Each column but the outcome, or each array of an .npz file, is a candidate: an encoder's output on every
    row or, with --scores, a setting's score on it. None may have been trained or tuned on these rows.
    Without --floor or --within you get a menu of lower bounds that all hold together.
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
