"""Saved students and variational encoders, for `apply` and `check`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from infobound.cli.inputs import read_inputs, read_labels
from infobound.cli.labelled import NewRowFlags
from infobound.cli.options import ReadFlags, TableFlags
from infobound.cli.output import progress_bar
from infobound.cli.saved import stream, with_winner
from infobound.data.errors import InputError

if TYPE_CHECKING:
    from infobound.compression.watching.check import Check
    from infobound.files.folder import SavedFolder

KINDS = ("student", "variational")
TextColumn = Annotated[
    str | None,
    Option(
        "--column",
        metavar="COL",
        help="For a result of distill: the column of texts, if its name has changed.",
    ),
]
_BATCH = 4096


def open_network(saved: "SavedFolder", choose: str | None) -> Any:
    from infobound import neural

    kind: Any = neural.Distillation if saved.certificate["kind"] == "student" else neural.VariationalEncoder
    return with_winner(kind.restore(saved), saved, choose)


def _columns(codes: Any) -> dict[str, Any]:
    return {"code": codes} if codes.ndim == 1 else {f"code_{at}": each for at, each in enumerate(codes.T)}


def _student_parts(
    result: Any, file: Path, flags: ReadFlags, column: str | None, bare: bool
) -> Iterator[Any]:
    import pandas as pd

    from infobound.data.levels import one_spelling
    from infobound.data.schema import Column
    from infobound.files.texts import has_lines, read_texts

    if has_lines(file):
        lines = read_texts(file, flags.options, column)[0]
        for at in range(0, len(lines), _BATCH):
            codes = result.transform(texts := lines.iloc[at : at + _BATCH].tolist())
            yield codes if bare else pd.DataFrame({"text": texts, **_columns(codes)})
        return
    if (column := column or result.run.column) is None:
        raise InputError(f"Name the column of texts in {file.name} with --column.")
    for batch in stream(file, flags, [Column(column, "category")], None, allow_changes=True):
        cells = batch.cells[batch.sources[0]].to_pylist()  # as written: "NA" and "2024" are texts too
        codes = result.transform(["" if each is None else one_spelling(str(each)).strip() for each in cells])
        yield codes if bare else batch.with_columns(_columns(codes))


def _array(result: Any, file: Path) -> Any:
    """The inputs of a network that was trained on an array, such as one of images."""
    from infobound.files.arrays import read_arrays

    arrays = read_arrays(file).values() if file.suffix.lower() in (".npy", ".npz") else ()
    fitting = [each for each in arrays if (each.shape[1:] or (1,)) == result.inputs.shape]
    if len(fitting) != 1:
        raise InputError(
            f"This encoder was trained on an array, so it needs an .npy or .npz file with one array whose "
            f"rows have the shape {result.inputs.shape}."
        )
    return fitting[0]


def _network_parts(
    result: Any, file: Path, flags: ReadFlags, bare: bool, allow_changes: bool
) -> Iterator[Any]:
    import pandas as pd

    from infobound.files.fitted import frame_reading

    if (schema := result.inputs.schema) is None:
        rows = _array(result, file)
        for at in range(0, len(rows), _BATCH):
            codes = result.transform(rows[at : at + _BATCH])
            yield codes if bare else pd.DataFrame(_columns(codes))
        return
    for batch in stream(file, flags, schema.columns, frame_reading(schema.names), allow_changes):
        codes = result.transform(batch.frame, allow_changes=True)  # The stream judges the whole file.
        yield codes if bare else batch.with_columns(_columns(codes))


def encoded(
    result: Any, file: Path, flags: ReadFlags, column: str | None, bare: bool, allow_changes: bool
) -> Iterator[Any]:
    """Batches for `apply` to write."""
    if result.kind == "student":
        return _student_parts(result, file, flags, column, bare)
    return _network_parts(result, file, flags, bare, allow_changes)


def _labelled_inputs(result: Any, file: Path, flags: ReadFlags, given: NewRowFlags) -> dict[str, Any]:
    if (given.target is None) == (given.labels is None):
        raise InputError("Give the new rows' labels with either --target or --labels.")
    if result.inputs.schema is None:
        if given.labels is None or given.groups or given.weights:
            raise InputError("An array has no columns: give its labels with --labels, and no others.")
        rows = _array(result, file)
        return {"X": rows, "y": read_labels(given.labels, flags, len(rows))}
    words = [column.name for column in result.inputs.schema.columns if column.kind == "category"]
    roles = {"groups": given.groups, "weights": given.weights, "drop_missing": given.drop_missing}
    reading = vars(replace(flags, text=[*(flags.text or ()), *words]))
    data = read_inputs(file, given.target, TableFlags(**reading, **roles))  # type: ignore[arg-type]
    y = data.y if given.labels is None else read_labels(given.labels, flags, len(data.X))
    return {"X": data.X, "y": y, "groups": data.groups, "weights": data.weights}


def checked(
    result: Any, file: Path, flags: ReadFlags, given: NewRowFlags, column: str | None, delta: float | None
) -> "Check":
    from infobound.compression.watching.networks import check_network, check_student
    from infobound.files.texts import has_lines, read_texts

    common: dict[str, Any] = {"independent": given.independent, "delta": delta, "rng": given.seed}
    if result.kind != "student":
        rows = _labelled_inputs(result, file, flags, given)
        return check_network(result, **rows, **common, allow_changes=given.allow_changes)
    column = column or (None if has_lines(file) else result.run.column)
    texts, groups = read_texts(file, flags.options, column, given.groups)
    weights = read_texts(file, flags.options, str(texts.name), [given.weights])[1] if given.weights else None
    with progress_bar() as progress:
        return check_student(result, texts, groups=groups, weights=weights, progress=progress, **common)
