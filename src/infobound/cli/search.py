"""The flags that describe a search among vectors."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from infobound.cli.inputs import read_inputs
from infobound.cli.options import ReadFlags, TableFlags
from infobound.data.errors import InputError

Neighbours = Annotated[
    int | None,
    Option("--k", metavar="N", min=1, help="How many nearest neighbours a search asks for; 10 by default."),
]


def _read_queries(file: Path, flags: ReadFlags) -> Any:
    """A file's one array or list column of vectors, or else all its columns."""
    reading = {field.name: getattr(flags, field.name) for field in fields(ReadFlags)}
    data = read_inputs(file, None, replace(TableFlags(**reading), text=None))
    if len(data.vectors) > 1:
        raise InputError(f"{file.name} holds several sets of vectors ({', '.join(data.vectors)}), not one.")
    return data.X[next(iter(data.vectors.values()))] if data.vectors else data.X


@dataclass(frozen=True)
class SearchFlags:
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="With --by bytes: vectors like those you will search with.")
    ] = None
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With --by bytes: search by euclidean (the default), cosine or inner-product.",
        ),
    ] = None
    k: Neighbours = None
    codec: Annotated[
        str | None,
        Option(metavar="KIND", help="With --by bytes: try only product, residual, scalar or label codes."),
    ] = None

    def arguments(self, flags: ReadFlags) -> dict[str, Any]:
        """As the library names them."""
        return vars(self) | {"queries": None if self.queries is None else _read_queries(self.queries, flags)}
