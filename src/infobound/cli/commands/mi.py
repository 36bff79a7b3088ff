"""infobound mi"""

from infobound.cli.app import app
from infobound.cli.inputs import name_suspects, read_inputs
from infobound.cli.jobs import Ending, Guarantee, Workers
from infobound.cli.options import File, Method, TableFlags, Target, bundled


@app.command()
@bundled
def mi(
    file: File,
    target: Target,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    workers: Workers,
    method: Method = "betting",
) -> None:
    """Bound how much each column tells about the outcome.

    Gives an estimate of each column's mutual information with --target, and lower bounds that all hold
    together.
    """
    from infobound.information.by_column import information_by_column

    data = read_inputs(file, target, flags)
    name_suspects(data, flags)
    with workers.started() as running:
        result = information_by_column(
            data.X,
            data.y,
            vectors=data.vectors,
            groups=data.groups,
            weights=data.weights,
            method=method,
            target_type=flags.target_type,
            **running,
            **guarantee.arguments,
        )
    withheld = result.sampling.withheld
    ending.finish(result, [] if withheld else None, certified=not withheld)
