"""What an export has besides data: blank rows, and a total or a count of rows at the foot."""

import re
from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.checks import Array
from infobound.files.cells import is_text
from infobound.files.numbers import looks_numeric

ROW_COUNT = re.compile(
    r"\([0-9,]+ row(s|\(s\))?( affected)?\)|[0-9,]+ rows? (selected\.?|in set .*)"
    "|Completion time: [-0-9T:.+]+"
)
"""What database clients print below a result."""
_TOTAL = re.compile(r"(grand |overall )?(totals?|sum|summe|gesamt|totale?|totaal):?", re.IGNORECASE)


def data_rows(cells: Mapping[str, pa.Array], notes: list[str], at_foot: bool = True) -> Array:
    """Which rows of these tidy columns hold data. Adds a note on the others."""
    kept = np.ones(len(next(iter(cells.values()))), bool)
    if all(values.null_count for values in cells.values()):
        kept &= np.asarray(reduce(pc.or_, (values.is_valid() for values in cells.values())))
        if not kept.all():
            notes.append(f"Left out {(~kept).sum():,} blank row(s).")
    for row in np.flatnonzero(kept)[:-3:-1].tolist() if at_foot else ():
        last = {name: values[row].as_py() for name, values in cells.items() if is_text(values)}
        words = {name: cell for name, cell in last.items() if cell and not looks_numeric(cell)}
        if len(words) != 1:
            break
        [(name, word)] = words.items()
        total = len(cells) > 1 and _TOTAL.fullmatch(word)
        if not (total or ROW_COUNT.fullmatch(word)) or pc.equal(cells[name], word).true_count > 1:
            break
        kept[row] = False
        notes.append(f"Left out the last row, {word!r}.")
    return kept
