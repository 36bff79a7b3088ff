"""What the commands that end in a certificate share: workers, costs and the ending."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from infobound.cli.output import note, print_json, print_sections, print_text
from infobound.data.errors import InputError, needs_extra
from infobound.results.page import Section

NOTHING_CERTIFIED = 3
_CONNECT_SECONDS = 10


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[int]:
    """Yields n_jobs. With a scheduler, sweeps inside the block run on its cluster."""
    if scheduler is None:
        yield jobs
        return
    with needs_extra("dask"):
        import dask
        from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
    quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    with client, quiet, parallel_config(backend="dask"):
        yield -1


def reserve(out: Path | None, force: bool) -> None:
    """Fail before the work, not after it, if the result could not be saved."""
    if out is not None:
        from infobound.files.folder import check_free

        check_free(out, force)


def parse_costs(given: Sequence[str] | None, names: Sequence[str], source: str) -> dict[str, float] | None:
    """--cost a=1,b=2.5 as a dict."""
    from infobound.files.names import find_column

    if not given:
        return None
    costs = {}
    for item in ",".join(given).split(","):
        name, _, number = item.rpartition("=")
        try:
            cost = float(number if name else "")
        except ValueError:
            raise InputError(
                f"--cost takes NAME=NUMBER pairs, such as age=1,income=2.5, not {item!r}."
            ) from None
        costs[find_column(name, list(names), source)] = cost
    return costs


def finish(
    result: Any,
    sections: Iterable[Section],
    out: Path | None,
    force: bool,
    json: bool,
    certified: bool = True,
) -> None:
    """Save, print, and exit with the status that says whether anything was certified."""
    if out is not None:
        result.save(out, force=force)
    if json:
        print_json(result.to_dict())
    else:
        print_text(result)
        print_sections(sections)
    if out is not None:
        note(f"\nSaved in {out}; the report is {out / 'report.html'}.")
    if not certified:
        raise typer.Exit(NOTHING_CERTIFIED)
