"""infobound select"""

from typing import Annotated, Literal

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import Ending, Guarantee, Workers, parse_costs
from infobound.cli.options import Costs, File, Floor, Method, TableFlags, Target, bundled, parse_floor


@app.command()
@bundled
def select(
    file: File,
    target: Target,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    workers: Workers,
    floor: Floor = None,
    cost: Costs = None,
    method: Method = "betting",
    procedure: Annotated[
        Literal["fixed-sequence", "multi-start", "holm", "bonferroni"], Option(help="How the tests share δ.")
    ] = "fixed-sequence",
) -> None:
    """Pick the cheapest of your own codes that keeps a floor.

    Each other column, or array of an .npz, is a candidate. None may have been trained on these rows.
    """
    from infobound.information.by_column import variables_of
    from infobound.selection import select as library

    wanted = parse_floor(floor)
    data = read_inputs(file, target, flags)
    candidates = variables_of(data.X, data.vectors)
    with workers.started() as running:
        result = library.select(
            candidates,
            data.y,
            floor=wanted,
            cost=parse_costs(cost, list(candidates), file.name),
            groups=data.groups,
            method=method,
            procedure=procedure,
            target_type=flags.target_type,
            **running,
            **guarantee.arguments,
        )
    ending.finish(result, [result.candidate_section()], certified=bool(result.certified))
