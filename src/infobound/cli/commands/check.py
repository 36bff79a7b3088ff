"""infobound check"""

from typing import Annotated

from typer import Exit, Option

from infobound.cli import networks
from infobound.cli.app import app
from infobound.cli.jobs import Ending
from infobound.cli.labelled import UNDECIDED, NewRowFlags, read_new_rows
from infobound.cli.options import File, Folder, ReadFlags, bundled
from infobound.cli.saved import open_compression


@app.command()
@bundled
def check(
    folder: Folder,
    file: File,
    flags: ReadFlags,
    given: NewRowFlags,
    ending: Ending,
    hide: Annotated[
        list[str] | None,
        Option(metavar="COLS", help="The column that compress was told to hide, if its name has changed."),
    ] = None,
    column: networks.TextColumn = None,
    delta: Annotated[
        float | None, Option(help="The largest chance of a false verdict; by default as fitted.")
    ] = None,
) -> None:
    """Test a saved guarantee again on new rows.

    The rows need their outcomes. The guarantee holds (exit status 0), fails (3), or is undecided (4) if the
    rows show neither.
    """
    from infobound.compression.watching.check import columns_of_saved_baseline
    from infobound.files.folder import read_folder

    saved = read_folder(folder)
    if saved.certificate.get("kind") in networks.KINDS:
        found = networks.checked(
            networks.open_network(saved, given.choose), file, flags, given, column, delta
        )
    else:
        result = open_compression(saved, given.choose)
        rows = read_new_rows(
            result, file, flags, given, baseline=columns_of_saved_baseline(result), hide=hide or ()
        )
        found = result.check(**rows, delta=delta)
    ending.finish(
        found, [each for each in found.sections() if each.leads], certified=found.verdict != "fails"
    )
    if found.verdict == "undecided":
        raise Exit(UNDECIDED)
