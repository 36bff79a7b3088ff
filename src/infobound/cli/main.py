"""The entry point: find the commands, run one, and turn errors into a sentence and an exit status."""

import io
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from infobound.cli import commands
from infobound.cli.app import app
from infobound.cli.jobs import NOTHING_CERTIFIED
from infobound.cli.output import note
from infobound.data.errors import InputError, MissingExtraError, NotCertifiedError
from infobound.results.console import SPELL_OUT

BAD_INPUT = 2


def _fail(message: str, status: int) -> NoReturn:
    note(f"Error: {message}")
    raise SystemExit(status)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. Always ends in `SystemExit`; Typer gives Ctrl-C the status 130."""
    for stream in (sys.stdout, sys.stderr):  # Typer writes help and usage errors to them itself.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    try:
        app(args=arguments, prog_name="infobound")
    except (InputError, MissingExtraError) as error:
        _fail(str(error), BAD_INPUT)
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{place}.", BAD_INPUT)
    except MemoryError:
        _fail("This machine has too little memory for the job: use fewer rows or columns.", BAD_INPUT)
    except NotCertifiedError as error:
        _fail(str(error), NOTHING_CERTIFIED)
