"""What every format is opened as, and how large a table may be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.checks import Array
from infobound.data.errors import InputError

MAX_CELLS = 250_000_000
MAX_MAPPED_CELLS = 2_000_000_000
MAX_COLUMNS = 50_000
MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
MAX_JSON_BYTES = 1_000_000_000
BATCH_CELLS = 2_000_000

TEXT = pa.large_string()
UNTYPED = {b"infobound": b"untyped"}
"""Marks a column whose cells are text only because its file has no types."""


@dataclass(frozen=True)
class Source:
    """An opened file. Its rows are read only as ``batches`` is consumed."""

    batches: Iterator[pa.Table]
    named: bool = True
    """Whether the column names come from the file."""
    typed: bool = True
    """Whether the file declares its types. If not, text may turn out to be numbers or dates."""
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    """More may be added as the batches are read."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The file's own spelling of each name that was tidied."""
    row_labels: Sequence[str] = ()
    """The columns that only label rows, and have no name in the file."""
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    """Of the columns of a text file that come as floats already."""


class WrongGuess(Exception):
    """A file does not go on as it starts, and must be opened again without that guess."""


def check_size(name: str, amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(
            f"{name} holds more than {limit:,} {what}, the most that can be read at once: use a sample of it."
        )


def text_bytes(cells: pa.Array) -> bytes:
    """The buffer behind text cells. A search in it is far quicker than one cell by cell."""
    buffer = cells.buffers()[2]
    return bytes(buffer) if buffer else b""


def text_codes(cells: pa.Array) -> tuple[Array, Array]:
    """Where each cell starts and the last one ends, and the bytes, which beyond ASCII are negative."""
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64)[cells.offset :][: len(cells) + 1]
    return starts, np.frombuffer(content or b"~", np.int8)


def try_cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:100].cast(kind)  # Arrow is slow to fail on a long column.
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def first_true(mask: pa.Array) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else int(row)


def blank_out(values: pa.Array, mask: pa.Array) -> pa.Array:
    """``values`` with nulls where ``mask`` is true."""
    return pc.if_else(mask, None, values) if pc.any(mask).as_py() else values


def mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    """Whether over half of the cells pass. No more are tested than it takes to tell."""
    return next(islice(filter(test, cells), len(cells) // 2, None), None) is not None


def sample_of(cells: pa.Array, size: int = 40) -> list[str]:
    """Some filled cells, from all over the column."""
    cells = cells.drop_null()
    return list(cells.take(np.linspace(0, len(cells) - 1, min(size, len(cells)), dtype=int)).to_pylist())


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def spread(name: str, lists: Any) -> dict[str, pa.Array]:
    """The columns name_0, name_1, ... of a column of equally long lists, or none if they differ."""
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    lengths = pc.unique(pc.list_value_length(lists)).drop_null().to_pylist()
    if len(lengths) != 1 or pa.types.is_nested(lists.type.value_type):
        return {}
    width, flat = lengths[0], lists.flatten()
    check_size(f"Column {name!r}", width, MAX_COLUMNS, "columns")
    filled = lists.is_valid().to_numpy(zero_copy_only=False)
    starts = pa.array((np.cumsum(filled) - 1) * width, mask=~filled)
    return {f"{name}_{i}": flat.slice(i).take(starts) for i in range(width)}
