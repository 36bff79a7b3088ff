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
from infobound.cli.saved import Choose, batches, open_compression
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
    delta: Annotated[
        float | None, Option(help="The chance of a false verdict; by default as fitted.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Retest a saved code on new labelled rows.

    It holds (exit 0), fails or is undecided (exit 3).
    """
    import pandas as pd

    from infobound.data.schema import Column, Kind
    from infobound.files.folder import read_folder
    from infobound.files.source import MAX_CELLS

    result = open_compression(read_folder(folder), choose)
    label = result.label
    if result.reading and not result.reading["target"] and label.columns and not (target or labels):
        raise InputError(
            "This code was fitted with --labels: give the new rows' labels with --labels or --target."
        )
    targets = [] if labels else [target] if target else list(label.columns)
    groups = groups or (result.reading or {}).get("groups")
    fitted = (result.reading or {}).get("columns", {}).get(label.name, {}).get("kind")
    kind: Kind = "category" if label.kind == "class" else "date" if fitted == "date" else "number"
    more = [Column(name, kind, tuple(label.classes) if len(targets) == 1 else ()) for name in targets]
    more += [Column(groups, "category")] if groups else []
    names = [column.name for column in more]
    if shared := set(names) & set(result.columns):
        raise InputError(f"The code reads column {shared.pop()!r}, so it cannot be the target or the groups.")
    frames, cells = [], 0
    for batch in batches(result, file, flags, more):
        frames.append(batch.frame)
        cells += batch.frame.size
        if cells > MAX_CELLS:
            raise InputError(f"{file.name} has over {MAX_CELLS:,} cells: check a random sample of its rows.")
    frame = labelled_rows(pd.concat(frames, ignore_index=True), names, drop_missing)
    note(f"Read {len(frame):,} rows from {file.name}.")
    y = read_labels(labels, flags, len(frame)) if labels else frame[targets] if targets else None
    verdict = result.check(
        frame[result.columns],
        y,
        groups=frame[groups] if groups else None,
        independent=independent,
        delta=delta,
        rng=seed,
    )
    ending.finish(verdict, [], certified=verdict.verdict == "holds")
