"""Open a saved compression and stream a file through its columns, for `apply` and `check`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from infobound.cli.options import ReadFlags
from infobound.cli.output import note
from infobound.data.errors import InputError

if TYPE_CHECKING:
    from infobound.compression.result import Compression
    from infobound.files.streaming import Batch

Choose = Annotated[
    str | None, Option("--choose", metavar="NAME", help="Use this certified candidate; a menu needs one.")
]


def open_compression(folder: Path, choose: str | None) -> "Compression":
    """The result, with a winner."""
    from infobound.compression.result import FAMILIES, Compression
    from infobound.files.folder import read_folder

    saved = read_folder(folder)
    if saved.certificate.get("kind") not in FAMILIES:
        raise InputError(f"{folder} was not saved by compress, so it holds no encoder for tables.")
    result = Compression.load(saved)
    result = result if choose is None else result.choose(choose)
    if result.chosen is None and result.selection.certified:
        offered = ", ".join(map(repr, result.selection.certified))
        raise InputError(f"{folder} holds a menu: pick one of {offered} with --choose.")
    result.selection.winner()
    return result


def batches(
    result: "Compression", file: Path, flags: ReadFlags, more: Mapping[str, str], targets: Sequence[str] = ()
) -> Iterator["Batch"]:
    """The file's rows, with the winner's columns and ``more`` (name: kind) read as they were at fitting."""
    from infobound.files.streaming import stream_table

    needed = set(result.columns)
    columns = [column for column in result.family.schema.columns if column.name in needed]
    reading = result.reading or {"columns": {name: {} for name in result.inputs}}
    levels = {column.name: column.levels for column in columns if result.by != "columns"}
    levels |= dict.fromkeys(targets if len(targets) == 1 else (), tuple(result.label.classes))
    for batch in stream_table(
        file, flags.options, {c.name: c.kind for c in columns} | dict(more), reading, levels
    ):
        for remark in batch.notes:
            note(remark)
        yield batch
