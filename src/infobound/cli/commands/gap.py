"""infobound gap"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import Ending
from infobound.cli.options import Delta, File, Independent, Seed, TableFlags, bundled
from infobound.data.errors import InputError
from infobound.files.names import find_columns


@app.command()
@bundled
def gap(
    file: File,
    code: Annotated[list[str], Option(metavar="COLS", help="Your tiers, segments or decisions.")],
    hide: Annotated[list[str], Option(metavar="COLS", help="The column of groups, such as sex.")],
    flags: TableFlags,
    ending: Ending,
    delta: Delta = 0.05,
    seed: Seed = 0,
    independent: Independent = False,
) -> None:
    """Bound how much any rule that reads your code can favour one group."""
    from infobound.compression.group_gap import group_gap

    if flags.keep or flags.drop:
        raise InputError("gap reads only --code and --hide, so --keep and --drop do not apply.")
    data = read_inputs(file, None, replace(flags, keep=[*code, *hide]))
    codes, hidden = (data.X[find_columns(names, list(data.X.columns), file.name)] for names in (code, hide))
    result = group_gap(
        codes,
        hidden,
        delta=delta,
        groups=data.groups,
        weights=data.weights,
        independent=independent,
        rng=seed,
    )
    ending.finish(result, certified=not result.sampling.withheld)
