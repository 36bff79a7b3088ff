"""What the commands that end in a certificate share: workers, costs and the ending."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from infobound.cli.inputs import FileColumns
from infobound.cli.options import Delta, Force, Independent, Seed
from infobound.cli.output import note, print_json, print_sections, print_text, progress_bar
from infobound.data.errors import InputError, needs_extra
from infobound.files.folder import check_free
from infobound.results.base import Result
from infobound.results.page import Section

NOTHING_CERTIFIED = 3
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Guarantee:
    delta: Delta = 0.05
    unit: Annotated[Literal["nats", "bits"], Option(help="The unit of information.")] = "nats"
    seed: Seed = 0
    independent: Independent = False

    @property
    def arguments(self) -> dict[str, Any]:
        """As the library names them."""
        return {"delta": self.delta, "unit": self.unit, "rng": self.seed, "independent": self.independent}


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int, Option(help="How many processes share the work; -1 uses every core.")] = 1
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Share the work among the workers of this Dask scheduler.")
    ] = None

    @contextmanager
    def started(self) -> Iterator[dict[str, Any]]:
        """Yields the library's n_jobs and progress. With a scheduler, sweeps run on its cluster."""
        with (
            progress_bar() as progress,
            nullcontext() if self.scheduler is None else _cluster(self.scheduler),
        ):
            yield {"n_jobs": self.jobs if self.scheduler is None else -1, "progress": progress}


@contextmanager
def _cluster(scheduler: str) -> Iterator[None]:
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
        yield


@dataclass(frozen=True)
class Ending:
    """What becomes of the result. A folder that it could not be saved in is refused before the work."""

    out: Annotated[Path | None, Option(metavar="DIR", help="Save the result and its report here.")] = None
    force: Force = False
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False

    def __post_init__(self) -> None:
        if self.out is not None:
            check_free(self.out, self.force)

    def finish(
        self, result: Result, sections: Iterable[Section] | None = None, certified: bool = True
    ) -> None:
        """Save, print with these sections or all, and exit with the status that fits."""
        if self.out is not None:
            result.save(self.out, force=self.force)
        if self.json:
            print_json(result.to_dict())
        else:
            print_text(result)
            print_sections(result.sections() if sections is None else sections)
        if self.out is not None:
            note(f"\nSaved in {self.out}; the report is {self.out / 'report.html'}.")
        if not certified:
            raise typer.Exit(NOTHING_CERTIFIED)


def parse_pairs(given: Sequence[str] | None, flag: str, example: str) -> dict[str, float] | None:
    """A flag's values such as a=1,b=2.5 as a dict."""
    pairs = {}
    for item in ",".join(given).split(",") if given else ():
        name, _, number = item.rpartition("=")
        try:
            pairs[name] = float(number if name else "")
        except ValueError:
            raise InputError(f"{flag} takes NAME=NUMBER pairs, such as {example}, not {item!r}.") from None
    return pairs or None


def parse_costs(
    given: Sequence[str] | None, data: FileColumns, among: Collection[str]
) -> dict[str, float] | None:
    costs = parse_pairs(given, "--cost", "age=1,income=2.5")
    return costs and {data.find(name, among): cost for name, cost in costs.items()}
