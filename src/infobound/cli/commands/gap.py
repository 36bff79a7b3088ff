"""infobound gap"""

from typing import Annotated

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import read_inputs
from infobound.cli.jobs import Ending
from infobound.cli.options import (
    Delta,
    DropMissing,
    File,
    Groups,
    Independent,
    ReadFlags,
    Seed,
    TableFlags,
    Weights,
    bundled,
)


@app.command()
@bundled
def gap(
    file: File,
    code: Annotated[
        list[str], Option(metavar="COLS", help="The column(s) of your tiers, segments or decisions.")
    ],
    hide: Annotated[
        list[str], Option(metavar="COLS", help="The column(s) whose groups are compared, such as sex.")
    ],
    flags: ReadFlags,
    ending: Ending,
    groups: Groups = None,
    weights: Weights = None,
    drop_missing: DropMissing = False,
    delta: Delta = 0.05,
    seed: Seed = 0,
    independent: Independent = False,
) -> None:
    """Bound how far your tiers or decisions can favour a group.

    The gap is the most by which any rule that reads only the --code columns can select one group of --hide
    at a higher rate than another.
    """
    from infobound.compression.group_gap import group_gap

    used = TableFlags(**vars(flags), keep=code, groups=groups, weights=weights, drop_missing=drop_missing)
    data = read_inputs(file, None, used, roles={"--hide": hide})
    codes, hidden = (data.X[data.find_all(names)] for names in (code, hide))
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
