"""infobound compress"""

from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import FileColumns, read_inputs, read_labels
from infobound.cli.jobs import Ending, Guarantee, Workers, parse_costs
from infobound.cli.options import Costs, File, Floor, Labels, TableFlags, bundled, parse_floor
from infobound.cli.output import note
from infobound.data.errors import InputError


def _vectors(data: FileColumns, flags: TableFlags) -> Any:
    """A file with one array or list column of vectors may hold ids and texts beside it."""
    if len(data.vectors) > 1:
        raise InputError(
            f"The file holds several sets of vectors ({', '.join(data.vectors)}): name one with --keep."
        )
    for name, columns in data.vectors.items() if not flags.keep else ():
        note(f"Compressing the vectors {name!r}.")
        return data.X[columns]
    return data.X


@app.command()
@bundled
def compress(
    file: File,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    workers: Workers,
    target: Annotated[
        str | None, Option(metavar="COL", help="The outcome: a column's name, or its position from 0.")
    ] = None,
    floor: Floor = None,
    by: Annotated[str, Option(metavar="KIND", help="segments, rules, columns or bytes.")] = "segments",
    max_size: Annotated[int | None, Option(min=1, help="The most segments, rules, columns or bytes.")] = None,
    cost: Costs = None,
    labels: Labels = None,
    min_accuracy: Annotated[float | None, Option(help="With --by bytes: also certify this accuracy.")] = None,
    min_recall: Annotated[float | None, Option(help="With --by bytes: also certify this recall@10.")] = None,
    time: Annotated[
        str | None,
        Option(metavar="COL", help="Set the latest fifth aside, and show what the code keeps on it."),
    ] = None,
    keep_ids: Annotated[bool, Option("--keep-ids", help="Use columns that look like row ids.")] = False,
) -> None:
    """Find the smallest code of a table that provably keeps a floor.

    Without --floor, print a menu of codes whose lower bounds hold together.
    """
    from infobound.compression import compress as library
    from infobound.compression.families.catalogue import FAMILIES
    from infobound.data.checks import check_choice

    family = FAMILIES[check_choice(by, FAMILIES, "--by")]
    if target is not None and labels is not None:
        raise InputError("Give the outcome with --target or with --labels, not both.")
    if target is None and labels is None and not family.reads_vectors:
        raise InputError("Name the outcome with --target; only --by bytes works without one.")
    wanted = parse_floor(floor)
    data = read_inputs(file, target, flags, aside=time)
    X = _vectors(data, flags) if family.reads_vectors else data.X
    costs = parse_costs(cost, list(X.columns), file.name)
    with workers.started() as running:
        result = library.compress(
            X,
            data.y if labels is None else read_labels(labels, flags, len(X)),
            by=by,
            floor=wanted,
            groups=data.groups,
            time=data.aside,
            cost=costs and dict.fromkeys(X.columns, 1.0) | costs,
            max_size=max_size,
            min_accuracy=min_accuracy,
            min_recall=min_recall,
            keep_ids=keep_ids,
            target_type=flags.target_type,
            **running,
            **guarantee.arguments,
        )
    if result.label.name is not None:
        classes = f"{len(result.label.classes):,} classes" if result.label.classes else "numbers"
        note(f"The target was taken as {classes}.\n")
    for remark in result.notes if ending.json else ():
        note(remark)
    result = replace(result, reading=data.reading)
    ending.finish(result, certified=bool(result.certified))
