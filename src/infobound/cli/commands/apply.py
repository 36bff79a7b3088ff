"""infobound apply"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from infobound.cli.app import app
from infobound.cli.options import File, Folder, Force, OutFile, ReadFlags, bundled
from infobound.cli.output import note, progress_bar
from infobound.cli.saved import AllowChanges, Choose, batches, open_compression, stream
from infobound.data.errors import InputError

if TYPE_CHECKING:
    from infobound.compression.result import Compression
    from infobound.files.folder import SavedFolder


def _encoded(
    result: "Compression", file: Path, flags: ReadFlags, bare: bool, allow_changes: bool
) -> Iterator[Any]:
    for batch in batches(result, file, flags, allow_changes):
        codes = result.transform(batch.frame, allow_changes=True)  # The stream judges the whole file.
        if bare:
            yield codes
        elif result.family.output == "kept":
            yield batch.cells.select(batch.sources) if len(batch.sources) == codes.shape[1] else codes
        else:
            added = dict(zip(result.code_names, codes.reshape(len(codes), -1).T, strict=True))
            yield batch.with_columns(
                added, without=batch.sources if result.family.output == "replaced" else ()
            )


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
    allow_changes: AllowChanges = False,
    force: Force = False,
) -> None:
    """Encode new rows with a saved code, in bounded memory.

    Segments, rules and a posterior's prediction add one column to the file's own. Columns keeps only the
    certified ones. Bytes takes the place of the vectors. An .npy file gets the codes alone.
    """
    from infobound.files.export import check_table_free, write_table
    from infobound.files.folder import read_folder

    check_table_free(out, force)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out names the file that is being read: choose another name.")
    saved, bare = read_folder(folder), out.suffix.lower() == ".npy"
    if saved.certificate.get("kind") == "posterior":
        parts, made = _predicted(saved, file, flags, bare, allow_changes), "with the posterior's predictions"
    else:
        result = open_compression(saved, choose)
        parts, made = _encoded(result, file, flags, bare, allow_changes), f"encoded with {result.chosen!r}"

    def counted() -> Iterator[Any]:
        rows = 0
        for part in parts:
            rows += len(part)
            progress("Writing rows", rows, 0)
            yield part

    with progress_bar() as progress:
        written = write_table(out, counted(), force)
    note(f"Wrote {written:,} rows to {out}, {made}.")
