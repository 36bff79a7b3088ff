"""infobound mi"""

from infobound.cli.app import app
from infobound.cli.inputs import name_suspects, read_inputs
from infobound.cli.jobs import finish, reserve, workers
from infobound.cli.options import (
    Delta,
    File,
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
)
from infobound.cli.output import progress_bar


@app.command()
@bundled
def mi(
    file: File,
    target: Target,
    flags: TableFlags,
    out: Out = None,
    force: Force = False,
    json: Json = False,
    method: Method = "betting",
    delta: Delta = 0.05,
    unit: Unit = "nats",
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Bound the information that each column holds about the target."""
    from infobound.information.by_column import information_by_column

    reserve(out, force)
    data = read_inputs(file, target, flags)
    name_suspects(data, flags)
    with workers(jobs, scheduler) as n_jobs, progress_bar() as progress:
        result = information_by_column(
            data.X,
            data.y,
            vectors=data.vectors,
            groups=data.groups,
            delta=delta,
            method=method,
            target_type=flags.target_type,
            unit=unit,
            rng=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
    finish(result, result.sections(), out, force, json)
