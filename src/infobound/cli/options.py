"""Flags that commands share.

A command names the single flags that it wants, and takes a family of them as one parameter::

    @app.command()
    @bundled
    def mi(file: File, target: Target, flags: TableFlags, ending: Ending) -> None:
        data = read_inputs(file, target, flags)
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from infobound.data.errors import InputError
from infobound.files.options import ReadOptions

File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table: CSV, Excel, Parquet, JSON lines, NumPy and more, or - for standard input.",
    ),
]
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder that was saved with --out.")]
Target = Annotated[
    str, Option("--target", metavar="COL", help="The outcome: a column's name, or its position from 0.")
]
Floor = Annotated[
    str | None,
    Option(
        "--floor",
        metavar="FLOOR",
        help="How much information about the outcome to keep: an amount such as 0.2, or a share such "
        "as 90% of what a model of all columns knows.",
    ),
]
Delta = Annotated[float, Option("--delta", help="The largest chance that the guarantee is false.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The seed of all random choices.")]
OutFile = Annotated[
    Path,
    Option("--out", metavar="FILE", help="The file to write: .csv, .tsv, .csv.gz, .parquet, .xlsx or .npy."),
]
Force = Annotated[bool, Option("--force", help="Replace what --out names, if it exists.")]
Labels = Annotated[
    Path | None,
    Option("--labels", metavar="FILE", help="The outcome as a file of one column, in place of --target."),
]
Method = Annotated[
    Literal["betting", "stefani"],
    Option("--method", help="How the bound is proved. stefani, the test of the IB-MHT paper, is far weaker."),
]
Costs = Annotated[
    list[str] | None,
    Option(
        "--cost",
        metavar="NAME=NUMBER",
        help="What each column costs, so that the cheapest choice wins (a=1,b=2.5 or repeated).",
    ),
]
Drop = Annotated[
    list[str] | None, Option("--drop", metavar="COLS", help="Leave these columns out (a,b or repeated).")
]
Keep = Annotated[
    list[str] | None, Option("--keep", metavar="COLS", help="Use only these columns (a,b or repeated).")
]
Groups = Annotated[
    list[str] | None,
    Option(
        "--groups",
        metavar="COLS",
        help="Columns that mark related rows, such as a customer's id. Rows that agree in all of them "
        "count as one group, and not as independent.",
    ),
]
Weights = Annotated[
    str | None,
    Option(
        "--weights",
        metavar="COL",
        help="A column of sampling weights. The guarantee is then about the population that they describe.",
    ),
]
TargetType = Annotated[
    Literal["auto", "class", "numeric"],
    Option("--target-type", help="Take the outcome as classes or as numbers."),
]
Independent = Annotated[
    bool, Option("--independent", help="Vouch that the rows are independent, and skip the check for that.")
]
DropMissing = Annotated[
    bool,
    Option(
        "--drop-missing",
        help="Leave out the rows that lack an outcome, group, weight, time or baseline, which are "
        "otherwise an error.",
    ),
]


@dataclass(frozen=True)
class ReadFlags:
    """How to read a file."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="What stands between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[
        str | None,
        Option(metavar="MARK", help="The decimal mark ('.' or ','), where 1,234 could be read two ways."),
    ] = None
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The text encoding, such as shift_jis. UTF-8, UTF-16 and Windows-1252 are recognised.",
        ),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date such as 01/02/2024.")
    ] = None
    skip_rows: Annotated[int | None, Option(metavar="N", help="The number of lines above the table.")] = None
    header_rows: Annotated[
        int | None,
        Option(metavar="N", help="The number of header rows, of which the first names the columns."),
    ] = None
    skip_footer: Annotated[int, Option(metavar="N", help="The number of filled lines below the table.")] = 0
    row_names: Annotated[
        bool, Option("--row-names", help="Each row starts with a label that the header does not name.")
    ] = False
    last_year: Annotated[
        int | None,
        Option(metavar="YEAR", help="The latest year that a two-digit one may mean, as in 03/25/68."),
    ] = None
    text: Annotated[
        list[str] | None,
        Option(metavar="COLS", help="Read these columns as categories, even if they hold numbers or dates."),
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="WORD", help="A cell spelled so is a missing value (repeatable).")
    ] = None

    @property
    def options(self) -> ReadOptions:
        given = {field.name: getattr(self, field.name) for field in fields(ReadFlags)}
        given.update(text=tuple(self.text or ()), missing=tuple(self.missing or ()))
        return ReadOptions(**given)


@dataclass(frozen=True)
class TableFlags(ReadFlags):
    """How to read a file, and which of its columns and rows to use."""

    drop: Drop = None
    keep: Keep = None
    groups: Groups = None
    weights: Weights = None
    target_type: TargetType = "auto"
    drop_missing: DropMissing = False


def bundled(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's dataclass parameters as a flag, those for reading last."""
    own = inspect.signature(command, eval_str=True).parameters
    bundles: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    flags = [flag for bundle in bundles.values() for flag in inspect.signature(bundle).parameters.values()]
    flags.sort(key=lambda flag: hasattr(ReadFlags, flag.name))
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *flags) if p.name not in bundles]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{field.name: given.pop(field.name) for field in fields(bundle)})
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def parse_floor(text: str | None) -> float | str | None:
    """--floor as the library takes it: a number, a percentage such as "90%", or None."""
    if text is None or text.strip().endswith("%"):
        return text and text.strip()
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"--floor must be a number such as 0.5 or a share such as 90%, not {text!r}."
        ) from None


DeviceName = Annotated[
    str | None,
    Option(metavar="NAME", help="Where to train, such as cpu or cuda; by default a GPU if there is one."),
]


@dataclass(frozen=True)
class StudentFlags:
    """How text students are trained. The names are those of the library's arguments."""

    layers: Annotated[
        list[int] | None, Option(metavar="N", help="Cut each student to its first N layers (repeatable).")
    ] = None
    mode: Annotated[
        Literal["fast", "full"],
        Option(help="fast trains only a last layer on top of the student; full fine-tunes all of it."),
    ] = "fast"
    teacher_pooling: Annotated[
        Literal["cls", "mean"] | None,
        Option(help="How the teacher's token vectors become one, if not in its own way."),
    ] = None
    epochs: Annotated[int, Option(metavar="N", min=1, help="Passes over the data in each stage.")] = 3
    cache: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Where vectors and checkpoints are kept; by default ~/.cache/infobound/text."
        ),
    ] = None
    device: DeviceName = None
