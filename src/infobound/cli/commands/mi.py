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
    """Bound the information that each column holds about the target."""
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
