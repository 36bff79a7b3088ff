"""infobound check"""

from typing import Annotated

from typer import Option

from infobound.cli.app import app
from infobound.cli.inputs import labelled_rows, read_labels
from infobound.cli.jobs import Ending
from infobound.cli.options import (
    DropMissing,
    File,
    Folder,
    Groups,
    Independent,
    Labels,
    ReadFlags,
    Seed,
    bundled,
)
from infobound.cli.output import note
from infobound.cli.saved import AllowChanges, Choose, batches, open_compression
from infobound.data.errors import InputError


@app.command()
@bundled
def check(
    folder: Folder,
    file: File,
    flags: ReadFlags,
    ending: Ending,
    target: Annotated[str | None, Option(metavar="COL", help="The outcome, if its name has changed.")] = None,
    labels: Labels = None,
    groups: Groups = None,
    independent: Independent = False,
    choose: Choose = None,
    drop_missing: DropMissing = False,
    allow_changes: AllowChanges = False,
    delta: Annotated[
        float | None, Option(help="The chance of a false verdict; by default as fitted.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Retest a saved code on new labelled rows.

    It holds (exit 0), fails or is undecided (exit 3).
    """
    import pandas as pd

    from infobound.data.levels import GAP_WORDS
    from infobound.data.schema import Column, Kind
    from infobound.files.fitted import rule_of
    from infobound.files.folder import read_folder
    from infobound.files.source import MAX_CELLS

    result = open_compression(read_folder(folder), choose)
    label = result.label
    if result.reading and not result.reading["target"] and label.columns and not (target or labels):
        raise InputError(
            "This code was fitted with --labels: give the new rows' labels with --labels or --target."
        )
    targets = [] if labels else [target] if target else list(label.columns)
    reading = result.reading or {}
    known = reading.get("columns", result.inputs)
    groups = [
        name.strip() for item in groups or () for name in ([item] if item in known else item.split(","))
    ]
    groups = list(dict.fromkeys(groups or reading.get("groups", ())))
    dated = rule_of(reading, str(label.name)).get("kind") == "date"
    kind: Kind = "category" if label.kind == "class" else "date" if dated else "number"
    if shared := set(targets) & {*result.columns, *groups}:
        raise InputError(f"Column {shared.pop()!r} is an input or marks groups, so it cannot be the target.")
    ids = [name for name in groups if name not in result.columns]
    more = [*(Column(name, kind) for name in targets), *(Column(name, "category") for name in ids)]
    frames, cells = [], 0
    for batch in batches(result, file, flags, allow_changes, more):
        frames.append(batch.frame)
        cells += batch.frame.size
        if cells > MAX_CELLS:
            raise InputError(f"{file.name} has over {MAX_CELLS:,} cells: check a random sample of its rows.")
    frame = pd.concat(frames, ignore_index=True)
    for name in ids:  # As at fitting, a group may be called NA.
        frame[name] = Column(name, "category", GAP_WORDS).spell(frame[name])
    if targets:
        frame[targets] = label.respelled(frame[targets])
    frame = labelled_rows(frame, [*targets, *groups], drop_missing)
    note(f"Read {len(frame):,} rows from {file.name}.")
    y = read_labels(labels, flags, len(frame)) if labels else frame[targets] if targets else None
    verdict = result.check(
        frame[result.columns],
        y,
        groups=frame[groups] if groups else None,
        independent=independent,
        delta=delta,
        allow_changes=True,  # The stream has judged the whole file.
        rng=seed,
    )
    ending.finish(verdict, [], certified=verdict.verdict == "holds")
