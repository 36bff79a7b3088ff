"""infobound apply"""

from collections.abc import Iterator
from typing import Any

from infobound.cli.app import app
from infobound.cli.options import File, Folder, Force, OutFile, ReadFlags, bundled
from infobound.cli.output import note, progress_bar
from infobound.cli.saved import Choose, batches, open_compression
from infobound.data.errors import InputError


@app.command()
@bundled
def apply(
    folder: Folder, file: File, out: OutFile, flags: ReadFlags, choose: Choose = None, force: Force = False
) -> None:
    """Encode new rows with a saved code, in bounded memory.

    Segments and rules add one column to the file's own. Columns keeps only the certified ones. Bytes takes
    the place of the vectors. An .npy file gets the codes alone.
    """
    from infobound.files.export import check_table_free, write_table

    check_table_free(out, force)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out names the file that is being read: choose another name.")
    result = open_compression(folder, choose)

    def encoded() -> Iterator[Any]:
        rows = 0
        for batch in batches(result, file, flags, {}):
            codes = result.transform(batch.frame)
            if out.suffix.lower() == ".npy":
                yield codes
            elif result.by == "columns":
                yield batch.cells.select(batch.sources) if len(batch.sources) == codes.shape[1] else codes
            else:
                added = dict(zip(result.code_names, codes.reshape(len(codes), -1).T, strict=True))
                yield batch.with_columns(added, without=batch.sources if result.by == "bytes" else ())
            rows += len(codes)
            progress("Encoding rows", rows, 0)

    with progress_bar() as progress:
        written = write_table(out, encoded(), force)
    note(f"Wrote {written:,} rows to {out}, encoded with {result.chosen!r}.")
