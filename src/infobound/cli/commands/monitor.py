"""infobound monitor"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from infobound.cli.app import app
from infobound.cli.jobs import Ending
from infobound.cli.labelled import UNDECIDED, NewRowFlags, read_new_rows
from infobound.cli.options import Folder, ReadFlags, bundled
from infobound.cli.saved import open_compression
from infobound.data.errors import InputError


@app.command()
@bundled
def monitor(
    folder: Folder,
    log: Annotated[
        Path,
        Option("--log", metavar="LOG", help="The file that remembers the batches. The first run makes it."),
    ],
    flags: ReadFlags,
    given: NewRowFlags,
    ending: Ending,
    file: Annotated[
        Path | None,
        Argument(
            metavar="FILE", help="A table with the next batch of rows. Without one, the log is only shown."
        ),
    ] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="The batch's name in the log; by default the file's name.")
    ] = None,
    no_labels: Annotated[
        bool,
        Option(
            "--no-labels",
            help="The outcomes are not known yet: watch only how the rows spread over the code's values.",
        ),
    ] = False,
    allow_repeats: Annotated[
        bool, Option("--allow-repeats", help="Take the rows even if they seem to be an earlier batch's.")
    ] = False,
    delta: Annotated[
        float | None, Option(help="The largest chance of ever raising a false alarm; by default as fitted.")
    ] = None,
) -> None:
    """Watch batches of new rows, and raise an alarm on decay.

    Each run adds a batch to the log, and tests whether the saved predictions have got worse than was
    certified. The exit status is 0 without an alarm, 3 with one, and 4 if the batch's rows are too dependent
    to count.
    """
    from infobound.files.folder import read_folder
    from infobound.files.packing import STANDARD_INPUT

    if no_labels and (given.target or given.labels):
        raise InputError("--no-labels cannot go with --target or --labels.")
    if file is None and not log.exists():
        raise InputError(f"{log} does not exist: name a FILE with the first batch to start it.")
    result = open_compression(read_folder(folder), given.choose)
    watch = result.monitor(log, delta=delta)
    if file is None:
        status = watch.status
    else:
        rows = read_new_rows(result, file, flags, given, labelled=not no_labels)
        name = name or (None if str(file) == STANDARD_INPUT else file.name)
        status = watch.update(**rows, name=name, allow_repeats=allow_repeats)
    ending.finish(status, status.sections()[:2], certified=not status.alarm)
    if file is not None and status.batches[-1].doubt:
        raise Exit(UNDECIDED)
