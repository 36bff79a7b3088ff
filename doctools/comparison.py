"""Whether an example still prints what a page shows, on a machine whose last digits differ."""

import math
import re
from itertools import zip_longest

_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]+|[^\s-]")
_RELATIVE, _ABSOLUTE = 0.2, 0.02


def is_table_line(line: str) -> bool:
    return "  " in line


def _agree(shown: str, printed: str, asked: set[str]) -> bool:
    if shown in asked or not (re.fullmatch(_NUMBER, shown) and re.fullmatch(_NUMBER, printed)):
        return shown == printed
    values = (float(each.replace(",", "")) for each in (shown, printed))
    return math.isclose(*values, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


def first_difference(shown: str, printed: str, source: str) -> str | None:
    """Words must be the same, as must numbers that stand in the ``source``. Other numbers must be near."""
    old, new, asked = _TOKEN.findall(shown), _TOKEN.findall(printed), set(_TOKEN.findall(source))
    for at, (before, now) in enumerate(zip_longest(old, new, fillvalue="")):
        if not _agree(before, now, asked):
            around = slice(max(at - 5, 0), at + 6)
            return f"the page has {' '.join(old[around])!r}, but the example prints {' '.join(new[around])!r}"
    return None
