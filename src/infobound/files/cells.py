"""Text cells made tidy, missing values, and columns whose type the file declares."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.levels import GAP_WORDS, PLAIN_NUMBER, as_text, one_spelling
from infobound.files.source import TEXT, blank_out, text_codes, try_cast

_MISSING_WORDS = ["na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "<na>", "nat", "\\n"]
_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
MISSING = frozenset(
    [spell(word) for word in _MISSING_WORDS for spell in (str.lower, str.upper, str.title)]
    + [*_SPREADSHEET_ERRORS, *GAP_WORDS, "NaT", "?", "-", "--", "–", "—", ".", ".."]
)
"""Missing values in a column of numbers or dates. In a column of text they are text."""
_MISSING = pa.array(sorted(MISSING), TEXT)


def is_text(values: pa.Array) -> bool:
    return bool(values.type == TEXT)


def plain(values: Any) -> pa.Array:
    """One array of text, numbers, times or booleans."""
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_decimal(kind):
        digits = values.cast(TEXT)
        numbers = try_cast(digits, pa.float64() if kind.scale else pa.int64())
        values = digits if numbers is None else numbers
    elif pa.types.is_float16(kind):
        values = values.cast(pa.float32())
    elif pa.types.is_date(kind):
        values = values.cast(pa.timestamp("us"))
    elif pa.types.is_time(kind):
        values = pc.replace_substring_regex(values.cast(TEXT), r"\.0+$", "")
    elif kind in (pa.string(), pa.string_view(), pa.null()):
        values = values.cast(TEXT)
    return values


def missing_spellings(words: Sequence[str]) -> set[str]:
    """The words given with --missing. A number among them may also come as -999 or as -999.0."""
    spellings = {word.strip() for word in words}
    numbers = [float(word) for word in spellings if re.match(PLAIN_NUMBER, word) and not _is_code(word)]
    return spellings | {spell(number) for number in numbers for spell in (as_text, repr)}


def _is_code(word: str) -> bool:
    return bool(re.match("0[0-9]", word)) or len(word) > 15


def without_words(values: pa.Array, missing: Sequence[str]) -> pa.Array:
    """The values with null for each that one of the words spells, as text or as a number or date."""
    for word in missing_spellings(missing):
        with suppress(pa.ArrowException):  # The word is no value of this column's type.
            values = blank_out(values, pc.equal(values, pa.scalar(word).cast(values.type)))
    return values


def tidy(values: Any, missing: Sequence[str] = ()) -> pa.Array:
    """`plain` values with text unpadded, and with blank cells and the ``missing`` words null."""
    values = plain(values)
    if is_text(values):
        values = pc.utf8_trim_whitespace(values) if _may_be_padded(values) else values
        offsets, _ = text_codes(values)
        if (blank := offsets[1:] == offsets[:-1]).any():
            values = blank_out(values, pa.array(blank))
    return without_words(values, missing)


def _may_be_padded(cells: pa.Array) -> bool:
    offsets, codes = text_codes(cells)
    ends = (codes.take(offsets - before, mode="clip") for before in (0, 1))
    return codes.min() <= ord(" ") and any(end.min() <= ord(" ") for end in ends)


def is_usable(kind: pa.DataType) -> bool:
    """Whether a column of this type is one plain value a row."""
    binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    return not (binary or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def without_missing(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The cells with the usual spellings of a missing value made null, and those spellings."""
    mask = pc.is_in(cells, _MISSING)
    return blank_out(cells, mask), cells.filter(mask)


def as_labels(values: pa.Array) -> pa.Array:
    """Text in one Unicode spelling. Other values are spelled as Python would: 1, 2.5, True."""
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False").cast(TEXT)
    if pa.types.is_floating(values.type):
        values = blank_out(values, pc.is_nan(values))
    values = values.cast(TEXT)
    if text_codes(values)[1].min() >= 0:  # All is ASCII.
        return values
    encoded = values.dictionary_encode()
    composed = [one_spelling(text) for text in encoded.dictionary.to_pylist()]
    return pa.array(composed, TEXT).take(encoded.indices)


def from_series(values: pd.Series) -> pa.Array:
    """Objects of several types become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(values.map(as_text, na_action="ignore").astype(object), TEXT, from_pandas=True)


def to_frame(columns: dict[str, pa.Array], packed_text: bool = False) -> pd.DataFrame:
    """A data frame. Integers with gaps become floats, unless that would cost them digits.

    With ``packed_text``, text stays in Arrow's memory whatever the version of pandas.
    """
    types = {TEXT: pd.StringDtype("pyarrow")} if packed_text else {}
    frame = pa.table(columns).to_pandas(types_mapper=types.get)
    for name, values in columns.items():
        if pa.types.is_integer(values.type) and values.null_count and frame[name].abs().max() >= 2**53:
            frame[name] = values.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
            )
    return frame
