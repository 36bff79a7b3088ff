"""infobound apply"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from infobound.cli import networks
from infobound.cli.app import app
from infobound.cli.options import File, Folder, Force, OutFile, ReadFlags, bundled
from infobound.cli.output import note, progress_bar
from infobound.cli.saved import AllowChanges, Choose, batches, open_compression, stream
from infobound.data.errors import InputError

if TYPE_CHECKING:
    from infobound.compression.result import Compression
    from infobound.files.folder import SavedFolder


def _with_predictions(result: "Compression", frame: Any, required: bool) -> tuple[Any, dict[str, Any]]:
    codes, predictions = result.family.encode_and_predict(frame, str(result.chosen))
    if predictions is None and required:
        raise InputError("This result holds no predictions: its label is a vector, or it is of format 1.")
    return codes, {} if predictions is None else result.label.predicted_columns(predictions)


def _encoded(
    result: "Compression", file: Path, flags: ReadFlags, bare: bool, allow_changes: bool, predict: bool | None
) -> Iterator[Any]:
    import pandas as pd

    output = result.family.output
    if predict and bare:
        raise InputError("An .npy file holds the codes alone: write a table to get --predictions.")
    for batch in batches(result, file, flags, allow_changes):
        # The stream judges changes on the whole file.
        if predict or (predict is None and output == "added" and not bare):
            codes, predicted = _with_predictions(result, batch.frame, required=bool(predict))
        else:
            codes, predicted = result.transform(batch.frame, allow_changes=True), {}
        if bare:
            yield codes
        elif output == "kept" and len(batch.sources) == codes.shape[1]:
            yield replace(batch, cells=batch.cells.select(batch.sources)).with_columns(predicted)
        elif output == "kept":
            yield pd.concat([codes, pd.DataFrame(predicted, codes.index)], axis=1)
        else:
            added = dict(zip(result.code_names, codes.reshape(len(codes), -1).T, strict=True))
            yield batch.with_columns(added | predicted, without=batch.sources if output == "replaced" else ())


def _predicted(
    saved: "SavedFolder", file: Path, flags: ReadFlags, bare: bool, allow_changes: bool
) -> Iterator[Any]:
    from infobound.bayes.models.outcomes import offset_from
    from infobound.bayes.regression.posterior import TemperedPosterior
    from infobound.data.schema import Column

    posterior = TemperedPosterior.restore(saved)
    columns, offset = list(posterior.design.schema.columns), posterior.source.get("offset_column")
    if offset:
        columns.append(Column(offset["name"], "number"))
    elif "offset" in posterior.model.given:
        raise InputError(
            f"{saved.path} was fitted in Python with an offset, so no column is known to hold it: "
            "use infobound.load(...).predict(X, offset=...), or fit with --offset or --exposure."
        )
    for batch in stream(file, flags, columns, saved.certificate.get("reading"), allow_changes):
        offsets = offset_from(batch.frame[offset["name"]], offset["exposure"]) if offset else None
        # The stream judges changes on the whole file.
        predictions = posterior.predict(batch.frame, offset=offsets, allow_changes=True)
        names = posterior.model.outcome.predicted
        added = dict(zip(names, predictions.reshape(-1, len(names)).T, strict=True))
        yield predictions if bare else batch.with_columns(added)


@app.command()
@bundled
def apply(
    folder: Folder,
    file: File,
    out: OutFile,
    flags: ReadFlags,
    choose: Choose = None,
    predictions: Annotated[
        bool | None,
        Option(
            help="Write the prediction beside the code. That is the default, except for codes made with "
            "--by columns or --by bytes."
        ),
    ] = None,
    column: networks.TextColumn = None,
    allow_changes: AllowChanges = False,
    force: Force = False,
) -> None:
    """Encode new rows with a saved result.

    Every row is written with its code and prediction after the file's own columns. A result of --by columns
    keeps only the chosen columns, one of --by bytes replaces the vectors, and an .npy file gets the codes
    alone. A posterior gives its predictions, and a distilled student its vectors.
    """
    from infobound.files.export import check_table_free, write_table
    from infobound.files.folder import read_folder

    check_table_free(out, force)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out names the file that is being read: choose another name.")
    saved, bare = read_folder(folder), out.suffix.lower() == ".npy"
    if saved.certificate.get("kind") == "posterior":
        parts, made = _predicted(saved, file, flags, bare, allow_changes), "with the posterior's predictions"
    elif saved.certificate.get("kind") in networks.KINDS:
        if predictions:
            raise InputError("A neural encoder gives codes, and no predictions.")
        network = networks.open_network(saved, choose)
        parts = networks.encoded(network, file, flags, column, bare, allow_changes)
        made = f"encoded with {network.chosen!r}"
    else:
        result = open_compression(saved, choose)
        parts = _encoded(result, file, flags, bare, allow_changes, predictions)
        made = f"encoded with {result.chosen!r}"

    def counted() -> Iterator[Any]:
        rows = 0
        for part in parts:
            rows += len(part)
            progress("Writing rows", rows, 0)
            yield part

    with progress_bar() as progress:
        written = write_table(out, counted(), force)
    note(f"Wrote {written:,} rows to {out}, {made}.")
