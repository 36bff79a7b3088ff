"""Numbers as people write them: either decimal mark, thousands marks, accountants' negatives, units."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from infobound.files.source import blank_out, first_true, sample_of, text_bytes, text_codes, try_cast

_GAPS = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}
_SIGN = "[-+−]?"
_CURRENCY = "[$€£¥₹₩₽]"


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_GAPS}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    size = f"(?:(?:[0-9]+|{grouped}{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return rf"^(?:{_SIGN}(?:{size}|(?i:inf|infinity))|\({size}\)|{size}-)$"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in _OTHER}
_WITH_UNIT = re.compile(
    rf"[-+−(]?(?:({_CURRENCY})\s?-?[0-9][0-9.,{_GAPS}]*"
    rf"|[0-9.,{_GAPS}]*[0-9](?:\s?(%|°[CF]?|{_CURRENCY})|\s([^\W\d_]{{1,8}}(?:/[^\W\d_]{{1,3}})?)))\)?"
)


_ANY_NUMBER = re.compile("|".join(pattern.pattern for pattern in (*_NUMBER.values(), _WITH_UNIT)))


def looks_numeric(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def fractions_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark of cells that are plain numbers, if one is a fraction that leaves no doubt of it."""
    marks = "".join(cells).encode().translate(None, b"0123456789+-eE ")
    mark = next((mark for mark in _OTHER if not marks.strip(mark.encode())), None)
    if not marks or mark is None:
        return None
    with suppress(ValueError):
        for cell in filter(None, map(str.strip, cells)):
            if float(cell.replace(mark, ".")) % 1 and not _NUMBER[_OTHER[mark]].match(cell):
                return mark
    return None


def find_unit(sample: list[str]) -> str:
    """The currency, percent sign or unit that most cells carry, if any."""
    units = Counter(found[found.lastindex or 0] for cell in sample if (found := _WITH_UNIT.fullmatch(cell)))
    return next((unit for unit, count in units.items() if count > len(sample) / 2), "")


def strip_unit(cells: pa.Array, unit: str) -> pa.Array:
    if not unit:
        return cells
    return pc.replace_substring_regex(cells, rf"\pZ?\Q{unit}\E\pZ?", "", max_replacements=1)


def find_mark(cells: pa.Array) -> tuple[str | None, int | None]:
    """The decimal mark that the cells show; or failing that, the row of one in doubt, such as 1,234."""
    for size in (8, 256):
        sample = [cell for cell in sample_of(cells, size) if "." in cell or "," in cell]
        point, comma = (sum(bool(pattern.match(cell)) for cell in sample) for pattern in _NUMBER.values())
        if point != comma:
            return "." if point > comma else ",", None
        if not sample and not any(mark in text_bytes(cells) for mark in b".,"):
            return None, None
    with_point, with_comma = (
        pc.match_substring_regex(cells, pattern.pattern) for pattern in _NUMBER.values()
    )
    if with_point.equals(with_comma):
        return None, first_true(pc.and_(with_point, pc.match_substring_regex(cells, "[.,]")))
    return "." if with_point.true_count >= with_comma.true_count else ",", None


def _bare(cells: pa.Array, mark: str) -> pa.Array:
    """The cells as a program would spell them, and null where they are no numbers."""
    cells = blank_out(cells, pc.invert(pc.match_substring_regex(cells, _NUMBER[mark].pattern)))
    cells = pc.replace_substring_regex(cells, rf"^\+|[{_OTHER[mark]}{_GAPS}]", "")
    if pc.any(pc.match_substring_regex(cells, "^[(−]|-$")).as_py():
        cells = pc.replace_substring_regex(cells, r"^(?:−(.*)|\((.*)\)|(.*)-)$", r"-\1\2\3")
    return pc.replace_substring(cells, mark, ".")


def parse_numbers(cells: pa.Array, mark: str) -> pa.Array:
    """Floats, with null where a cell is no number."""
    values = None
    if mark == ".":
        values = try_cast(cells, pa.float64())
    elif b"." not in (raw := text_bytes(cells)):
        buffers = [*cells.buffers()[:2], pa.py_buffer(raw.replace(b",", b"."))]
        pointed = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
        values = try_cast(pointed, pa.float64())
    return _bare(cells, mark).cast(pa.float64()) if values is None else values


def is_whole(values: pa.Array) -> bool:
    return all(
        pc.all(pc.and_(pc.equal(pc.floor(part), part), pc.is_finite(part)), min_count=0).as_py()
        for part in (values[:100], values)
    )


def _with_leading_zero(cells: pa.Array) -> pa.Array:
    offsets, codes = text_codes(cells)
    starts = offsets[:-1]
    zeros = (codes.take(starts, mode="clip") == ord("0")) & (offsets[1:] - starts > 1)
    return cells.take(np.flatnonzero(zeros))


def plain_integers(cells: pa.Array) -> pa.Array | None:
    """The cells as integers, if a program would have spelled each so. Most columns need no closer look."""
    values = try_cast(cells, pa.int64())
    return None if values is None or len(_with_leading_zero(cells)) else values


def exact_integers(cells: pa.Array, values: pa.Array) -> pa.Array | None:
    """Whole ``values`` as integers with all the digits of ``cells``, or None where the cells are codes."""
    if pc.any(pc.ascii_is_decimal(_with_leading_zero(cells))).as_py():
        return None
    if (pc.max(pc.abs(values)).as_py() or 0) < 2**53:
        return values.cast(pa.int64())
    if not pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "+-"))).as_py():
        return values
    return try_cast(cells, pa.int64())
