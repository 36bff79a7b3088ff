"""infobound select"""

from typing import Annotated, Literal

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import finish, parse_costs, reserve, workers
from infobound.cli.options import (
    Costs,
    Delta,
    File,
    Floor,
    Force,
    Jobs,
    Json,
    Method,
    Out,
    Scheduler,
    Seed,
    TableFlags,
    Target,
    Unit,
    bundled,
    parse_floor,
)
from infobound.cli.output import progress_bar


@app.command()
@bundled
def select(
    file: File,
    target: Target,
    flags: TableFlags,
    floor: Floor = None,
    cost: Costs = None,
    out: Out = None,
    force: Force = False,
    json: Json = False,
    method: Method = "betting",
    procedure: Annotated[
        Literal["fixed-sequence", "multi-start", "holm", "bonferroni"], Option(help="How the tests share δ.")
    ] = "fixed-sequence",
    delta: Delta = 0.05,
    unit: Unit = "nats",
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Pick the cheapest of your own codes that keeps a floor.

    Each other column, or array of an .npz, is a candidate. None may have been trained on these rows.
    """
    from infobound.information.by_column import variables_of
    from infobound.selection import select as library

    wanted = parse_floor(floor)
    reserve(out, force)
    data = read_inputs(file, target, flags)
    candidates = variables_of(data.X, data.vectors)
    with workers(jobs, scheduler) as n_jobs, progress_bar() as progress:
        result = library.select(
            candidates,
            data.y,
            floor=wanted,
            delta=delta,
            cost=parse_costs(cost, list(candidates), file.name),
            groups=data.groups,
            method=method,
            procedure=procedure,
            target_type=flags.target_type,
            unit=unit,
            rng=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
    finish(result, [result.candidate_section()], out, force, json, bool(result.certified))
