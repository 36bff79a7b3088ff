"""Whether an example still prints what a page shows, on a machine whose last digits differ.

A sentence must have the same words, and numbers that are near. A table must have the same headings and most
of the same cells, in any order: a last digit can break a tie the other way, or add a candidate.
"""

import math
import re
from itertools import pairwise, zip_longest

_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d*)?(?:e[-+]?\d+)?%?"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]+|[^\s-]")
_RELATIVE, _ABSOLUTE = 0.2, 0.02
_CELLS_THAT_AGREE = 0.75


def is_table_line(line: str) -> bool:
    return "  " in line


def _agree(shown: str, printed: str) -> bool:
    if not (re.fullmatch(_NUMBER, shown) and re.fullmatch(_NUMBER, printed)):
        return shown == printed
    values = (float(each.replace(",", "").replace("%", "e-2")) for each in (shown, printed))
    return math.isclose(*values, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


def _difference_in_order(shown: str, printed: str, exact: set[str]) -> str | None:
    old, new = _TOKEN.findall(shown), _TOKEN.findall(printed)
    for at, (before, now) in enumerate(zip_longest(old, new, fillvalue="")):
        if not (before == now if now in exact else _agree(before, now)):
            around = slice(max(at - 5, 0), at + 6)
            return f"the page has {' '.join(old[around])!r}, but the example prints {' '.join(new[around])!r}"
    return None


def _sentences_and_cells(output: str) -> tuple[str, list[str]]:
    """The first line of a table holds its headings, and counts as a sentence. Indented code has none."""
    sentences, cells = [], []
    for above, line in pairwise(["", *output.splitlines()]):
        is_heading = is_table_line(line.strip()) and not is_table_line(above)
        if is_table_line(line) and not is_heading:
            cells += _TOKEN.findall(line)
        else:
            sentences.append(line)
    return "\n".join(sentences), cells


def _most_agree(shown: list[str], printed: list[str]) -> bool:
    left = list(printed)
    for cell in shown:
        if near := [each for each in left if _agree(cell, each)]:
            left.remove(cell if cell in near else near[0])
    return len(printed) - len(left) >= _CELLS_THAT_AGREE * max(len(shown), len(printed))


def difference(shown: str, printed: str, source: str) -> str | None:
    """Where the page is stale, if it is. A level that the ``source`` asks for, such as 90%, must be exact."""
    levels = set(re.findall(r"\d+\.\d+%?|\d+%", source))
    first = _difference_in_order(shown, printed, levels)
    (old, old_cells), (new, new_cells) = _sentences_and_cells(shown), _sentences_and_cells(printed)
    if first and _most_agree(old_cells, new_cells):
        return _difference_in_order(old, new, levels)
    return first
