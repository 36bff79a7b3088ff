"""infobound compress"""

from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import FileColumns, read_inputs, read_labels
from infobound.cli.jobs import Ending, Guarantee, Workers, parse_costs, parse_pairs
from infobound.cli.options import Costs, File, Floor, Labels, TableFlags, bundled, parse_floor
from infobound.cli.output import note
from infobound.cli.search import SearchFlags
from infobound.data.errors import InputError


def _vectors(data: FileColumns, flags: TableFlags, predicted: list[str]) -> Any:
    """A file with one array or list column of vectors may hold ids and texts beside it."""
    vectors = {name: columns for name, columns in data.vectors.items() if columns != predicted}
    if len(vectors) > 1:
        raise InputError(
            f"The file holds several sets of vectors ({', '.join(vectors)}): name one with --keep."
        )
    for name, columns in vectors.items() if not flags.keep else ():
        note(f"Compressing the vectors {name!r}.")
        return data.X[columns + predicted]
    return data.X


@app.command()
@bundled
def compress(
    file: File,
    search: SearchFlags,
    flags: TableFlags,
    ending: Ending,
    guarantee: Guarantee,
    workers: Workers,
    target: Annotated[
        str | None, Option(metavar="COL", help="The outcome: a column's name, or its position from 0.")
    ] = None,
    floor: Floor = None,
    by: Annotated[
        str,
        Option(
            metavar="KIND",
            help="The kind of code: segments of like rows, a list of rules, a scorecard of points, a few "
            "of the columns, or a vector packed into bytes.",
        ),
    ] = "segments",
    max_size: Annotated[
        int | None, Option(metavar="N", min=1, help="The most segments, rules, cuts, columns or bytes.")
    ] = None,
    min_share: Annotated[
        float | None, Option(help="The least share of rows in a segment, tier or bin.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COL=SIGN", help="With --by scorecard: points only rise (age=1) or fall (age=-1)."),
    ] = None,
    tiers: Annotated[
        int | None, Option(help="With --by scorecard: cut the total into so many tiers.")
    ] = None,
    hide: Annotated[
        list[str] | None,
        Option(
            metavar="COLS",
            help="Keep this column, such as sex, out of the code, and bound the gap: how much more often a "
            "rule on the code can select one of its groups than another.",
        ),
    ] = None,
    max_gap: Annotated[
        float | None, Option(help="With --hide: certify that the gap is at most this, such as 0.1.")
    ] = None,
    cost: Costs = None,
    labels: Labels = None,
    baseline: Annotated[
        list[str] | None,
        Option(
            metavar="COLS",
            help="Compare with your own model's predictions, and not with a model fitted here: one column, "
            "or one for each class in sorted order.",
        ),
    ] = None,
    within: Annotated[
        list[str] | None,
        Option(
            metavar="METRIC=MARGIN",
            help="Certify predictions at most this much worse than those from all columns, such as "
            "auc=0.01. The metrics are auc, accuracy, brier, log_loss and mae.",
        ),
    ] = None,
    min_accuracy: Annotated[float | None, Option(help="Certify at least this accuracy, such as 0.8.")] = None,
    min_auc: Annotated[float | None, Option(help="Certify at least this AUC, for two classes.")] = None,
    min_recall: Annotated[
        float | None,
        Option(
            help="With --by bytes: certify that a search finds this share of the true nearest neighbours."
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column of dates or numbers. The latest fifth of the rows is set aside, to show what "
            "the code keeps there.",
        ),
    ] = None,
    keep_ids: Annotated[
        bool, Option("--keep-ids", help="Use columns that look like row ids, which are otherwise left out.")
    ] = False,
) -> None:
    """Find a table's smallest code that keeps what you ask.

    A code is a short stand-in for a row, such as its segment. Say what it must keep with --floor, --within
    or a --min- flag, and the smallest code that provably does so wins. With no requirement you get a menu:
    several codes with lower bounds that all hold together, so that you may pick after looking.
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
    margins = parse_pairs(within, "--within", "auc=0.01")
    directions = parse_pairs(monotone, "--monotone", "age=-1,income=1")
    data = read_inputs(file, target, flags, time, {"--hide": hide, "--baseline": baseline})
    hidden, predicted = data.find_all(hide), data.find_all(baseline)
    X = _vectors(data, flags, predicted) if family.reads_vectors else data.X
    costs = parse_costs(cost, data, X.columns)
    with workers.started() as running:
        result = library.compress(
            X,
            data.y if labels is None else read_labels(labels, flags, len(X)),
            by=by,
            floor=wanted,
            groups=data.groups,
            weights=data.weights,
            time=data.aside,
            cost=costs and dict.fromkeys(X.columns, 1.0) | costs,
            max_size=max_size,
            min_share=min_share,
            monotone=directions and {data.find(name, X.columns): sign for name, sign in directions.items()},
            tiers=tiers,
            hide=X[hidden] if hidden else None,
            max_gap=max_gap,
            min_accuracy=min_accuracy,
            min_auc=min_auc,
            min_recall=min_recall,
            within=margins,
            baseline=predicted or None,
            keep_ids=keep_ids,
            target_type=flags.target_type,
            **search.arguments(flags),
            **running,
            **guarantee.arguments,
        )
    if result.label.name is not None:
        classes = f"{len(result.label.classes):,} classes" if result.label.classes else "numbers"
        note(f"The target was taken as {classes}.\n")
    for remark in result.notes if ending.json else ():
        note(remark)
    result = replace(result, reading=data.reading | {"hide": hidden})
    ending.finish(result, certified=bool(result.certified))
