"""The Typer applications that each module of `infobound.cli.commands` registers with."""

from typing import Annotated

import typer

from infobound import __version__

app = typer.Typer(
    name="infobound",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done; 2 bad input; 3 nothing certified, a failed check or an alarm; 4 undecided.",
)
reproduce = typer.Typer(
    help="Run an experiment from the papers.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(reproduce, name="reproduce")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"infobound {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """The smallest representation that provably keeps what matters, and the proof.

    Try `infobound demo`, then `infobound compress FILE --target COL --floor 90%` on a table of your own.
    `infobound COMMAND --help` explains a command.
    """
