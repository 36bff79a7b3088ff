"""Read a file of new rows whole, with their labels, groups and weights, for `check` and `monitor`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from infobound.cli.inputs import labelled_rows, read_labels
from infobound.cli.options import DropMissing, Groups, Independent, Labels, ReadFlags, Seed, Weights
from infobound.cli.output import note
from infobound.cli.saved import AllowChanges, Choose, batches
from infobound.data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from infobound.compression.result import Compression
    from infobound.data.schema import Column

UNDECIDED = 4
"""An exit status. A failed check and an alarm have that of "nothing certified"."""
_LACKS = "lacks the fitted column"


@dataclass(frozen=True)
class NewRowFlags:
    """The columns of groups and weights are by default those of the fitted file."""

    target: Annotated[str | None, Option(metavar="COL", help="The outcome, if its name has changed.")] = None
    labels: Labels = None
    groups: Groups = None
    weights: Weights = None
    independent: Independent = False
    choose: Choose = None
    drop_missing: DropMissing = False
    allow_changes: AllowChanges = False
    seed: Seed = 0


def _named(result: "Compression", given: Sequence[str] | None, role: str) -> list[str]:
    reading = result.reading or {}
    known = reading.get("columns", result.inputs)
    names = [name.strip() for item in given or () for name in ([item] if item in known else item.split(","))]
    return list(dict.fromkeys(names or reading.get(role) or ()))


def _fitted_hidden(result: "Compression") -> list[str]:
    """Of a result that was fitted in Python."""
    from infobound.metrics.gap import gap_columns

    gaps = (each for each in result.selection.requirements if each.metric == "gap" and each.binding)
    return next((gap_columns(each, result.inputs) for each in gaps), [])


def _targets(result: "Compression", given: NewRowFlags) -> list["Column"]:
    from infobound.data.schema import Column, Kind
    from infobound.files.fitted import rule_of

    label, reading = result.label, result.reading
    if reading and not reading["target"] and label.columns and not (given.target or given.labels):
        raise InputError(
            "This code was fitted with --labels: give the new rows' labels with --labels or --target."
        )
    dated = rule_of(reading or {}, str(label.name)).get("kind") == "date"
    kind: Kind = "category" if label.kind == "class" else "date" if dated else "number"
    names = [] if given.labels else [given.target] if given.target else label.columns
    return [Column(name, kind) for name in names]


def _whole(
    result: "Compression",
    file: Path,
    flags: ReadFlags,
    allow_changes: bool,
    more: Sequence["Column"],
    optional: Sequence["Column"],
) -> "pd.DataFrame":
    """With the ``optional`` fitted columns too, if the file has them all."""
    import pandas as pd

    from infobound.files.source import MAX_CELLS

    frames, cells = [], 0
    try:
        for batch in batches(result, file, flags, allow_changes, more, optional):
            frames.append(batch.frame)
            cells += batch.frame.size
            if cells > MAX_CELLS:
                raise InputError(
                    f"{file.name} has over {MAX_CELLS:,} cells: use a random sample of its rows."
                )
    except InputError as error:
        if not optional or _LACKS not in str(error):
            raise
        frame = _whole(result, file, flags, allow_changes, more, ())
        note(f"The baseline cannot be run, so none of its own columns is read: {error}")
        return frame
    return pd.concat(frames, ignore_index=True)


def read_new_rows(
    result: "Compression",
    file: Path,
    flags: ReadFlags,
    given: NewRowFlags,
    *,
    labelled: bool = True,
    baseline: Sequence["Column"] = (),
    hide: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Arguments for `Compression.check` or `Monitor.update`. With ``hide``, the hidden columns are read."""
    from infobound.data.levels import GAP_WORDS
    from infobound.data.schema import Column
    from infobound.files.packing import ordinary_file

    targets = _targets(result, given) if labelled else []
    outcome, groups = [column.name for column in targets], _named(result, given.groups, "groups")
    hidden = [] if hide is None else _named(result, hide, "hide") or _fitted_hidden(result)
    weights = given.weights or (result.reading or {}).get("weights")
    if shared := set(outcome) & {*result.columns, *groups, *hidden, weights}:
        raise InputError(
            f"Column {shared.pop()!r} is an input or has another role, so it cannot be the target."
        )
    fitted = {*result.columns, *(column.name for column in baseline)}
    ids = [name for name in dict.fromkeys([*groups, *hidden]) if name not in fitted]
    more = [*targets, *(Column(name, "category") for name in ids)]
    more += [Column(weights, "number")] if weights and weights not in fitted else []
    roles = list(dict.fromkeys(filter(None, [*outcome, *groups, *hidden, weights])))
    more += [column for column in baseline if column.name in roles and column.name not in result.columns]
    optional = [column for column in baseline if column.name not in {*roles, *result.columns}]
    with ordinary_file(file) as path:  # It may be read twice.
        try:
            frame = _whole(result, path, flags, given.allow_changes, more, optional)
        except InputError as error:
            if hide or not hidden or _LACKS not in str(error):
                raise
            # Without the hidden column, everything but the gap can still be retested.
            return read_new_rows(result, path, flags, given, labelled=labelled, baseline=baseline)
    for name in ids:  # As at fitting, a group may be called NA.
        frame[name] = Column(name, "category", GAP_WORDS).spell(frame[name])
    if outcome:
        frame[outcome] = result.label.respelled(frame[outcome])
    frame = labelled_rows(frame, roles, given.drop_missing)
    note(f"Read {len(frame):,} rows from {file.name}.")
    y = frame[outcome] if outcome else None
    return {
        "X": frame[[name for name in frame.columns if name in fitted]],
        "y": read_labels(given.labels, flags, len(frame)) if given.labels else y,
        "groups": frame[groups] if groups else None,
        "weights": frame[weights] if weights else None,
        **({"hide": frame[hidden]} if hidden else {}),
        "independent": given.independent,
        "allow_changes": True,  # The stream has judged the whole file.
        "rng": given.seed,
    }
