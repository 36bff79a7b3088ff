"""Open a saved result and stream a file through its columns, for `apply`, `check` and `monitor`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from infobound.cli.options import ReadFlags
from infobound.cli.output import note
from infobound.data.errors import InputError

if TYPE_CHECKING:
    from infobound.compression.result import Compression
    from infobound.data.schema import Column
    from infobound.files.folder import SavedFolder
    from infobound.files.streaming import Batch
    from infobound.selection.encoder import CertifiedEncoder

Encoder = TypeVar("Encoder", bound="CertifiedEncoder")
Choose = Annotated[
    str | None,
    Option(
        "--choose",
        metavar="NAME",
        help="Use this certified code and not the winner. A menu has no winner, so needs this.",
    ),
]
AllowChanges = Annotated[
    bool, Option("--allow-changes", help="Go on even if a column seems to be in another unit or spelling.")
]


def open_compression(saved: "SavedFolder", choose: str | None) -> "Compression":
    """The result, with a winner."""
    from infobound.compression.families.catalogue import FAMILIES
    from infobound.compression.result import Compression

    if saved.certificate.get("kind") not in FAMILIES:
        raise InputError(f"{saved.path} was not saved by compress, so it holds no encoder for tables.")
    return with_winner(Compression.restore(saved), saved, choose)


def with_winner(result: Encoder, saved: "SavedFolder", choose: str | None) -> Encoder:
    result = result if choose is None else result.choose(choose)
    if result.chosen is None and result.selection.certified:
        offered = ", ".join(map(repr, result.selection.certified))
        raise InputError(f"{saved.path} holds a menu: pick one of {offered} with --choose.")
    result.selection.winner()
    return result


def stream(
    file: Path,
    flags: ReadFlags,
    columns: Sequence["Column"],
    reading: Mapping[str, Any] | None,
    allow_changes: bool,
    skip_filler: bool = False,
) -> Iterator["Batch"]:
    """The file's rows, with these columns read as they were at fitting."""
    from infobound.files.streaming import stream_table

    return stream_table(
        file, flags.options, columns, reading, allow_changes=allow_changes, skip_filler=skip_filler, tell=note
    )


def batches(
    result: "Compression",
    file: Path,
    flags: ReadFlags,
    allow_changes: bool,
    more: Sequence["Column"] | None = None,
    also_fitted: Sequence["Column"] = (),
) -> Iterator["Batch"]:
    """The file's rows, with the winner's columns. With ``more`` columns, filler rows are left out."""
    from infobound.compression.watching.rows import columns_read
    from infobound.files.fitted import frame_reading

    columns = [*columns_read(result, also_fitted), *(more or ())]
    reading = result.reading or frame_reading(result.inputs)
    return stream(file, flags, columns, reading, allow_changes, skip_filler=more is not None)
