"""Text cells made tidy, missing values, and columns whose type the file declares."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.files.source import TEXT, blank_out

_MISSING_WORDS = ["na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "<na>", "nat", "\\n"]
_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
MISSING = frozenset(
    [spell(word) for word in _MISSING_WORDS for spell in (str.lower, str.upper, str.title)]
    + [*_SPREADSHEET_ERRORS, "NaN", "NaT", "?", "-", "--", "–", "—", ".", ".."]
)
"""Missing values in a column of numbers or dates. In a column of text they are text."""
_MISSING = pa.array(sorted(MISSING), TEXT)


def is_text(values: pa.Array) -> bool:
    return bool(values.type == TEXT)


def tidy(values: Any, missing: Sequence[str] = ()) -> pa.Array:
    """One array of text, numbers, times or booleans, with text unpadded and blank cells null."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_decimal(kind):
        values = values.cast(pa.int64() if kind.scale == 0 and kind.precision < 19 else TEXT)
        values = values.cast(pa.float64()) if kind.scale else values
    elif pa.types.is_float16(kind):
        values = values.cast(pa.float32())
    elif pa.types.is_date(kind):
        values = values.cast(pa.timestamp("us"))
    elif pa.types.is_time(kind) or kind in (pa.string(), pa.string_view(), pa.null()):
        values = values.cast(TEXT)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if is_text(values):
        codes = np.frombuffer(values.buffers()[2] or b"", np.int8)  # Beyond ASCII they are negative.
        if codes.min(initial=127) <= ord(" "):
            values = pc.utf8_trim_whitespace(values)
        values = blank_out(values, pc.invert(pc.binary_length(values).cast(pa.bool_())))
    for word in missing:
        with suppress(pa.ArrowException):  # The word is no value of this column's type.
            values = blank_out(values, pc.equal(values, pa.scalar(word.strip()).cast(values.type)))
    return values


def is_usable(kind: pa.DataType) -> bool:
    """Whether a column of this type is one plain value a row."""
    binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    return not (binary or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def without_missing(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The cells with the usual spellings of a missing value made null, and those spellings."""
    mask = pc.is_in(cells, _MISSING)
    return blank_out(cells, mask), cells.filter(mask)


def one_spelling(text: str) -> str:
    """Text with its accents composed, and with plain spaces for no-break ones."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def as_labels(values: pa.Array) -> pa.Array:
    """Text in one Unicode spelling. Other values are spelled as Python would: 1, 2.5, True."""
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False").cast(TEXT)
    values = values.cast(TEXT)
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    encoded = values.dictionary_encode()
    composed = [one_spelling(text) for text in encoded.dictionary.to_pylist()]
    return pa.array(composed, TEXT).take(encoded.indices)


def to_frame(columns: dict[str, pa.Array]) -> pd.DataFrame:
    """A data frame. Integers with gaps become floats, unless that would cost them digits."""
    frame = pa.table(columns).to_pandas()
    for name, values in columns.items():
        if pa.types.is_integer(values.type) and values.null_count and frame[name].abs().max() >= 2**53:
            frame[name] = values.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
            )
    return frame
