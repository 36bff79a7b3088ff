"""Find the column that a user means."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Sequence

from infobound.data.errors import InputError


def fold(name: str) -> str:
    """A name without its case, padding, or choice of Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    """The name spelled exactly so, or else the only one that differs in case or padding alone."""
    if wanted in names:
        return wanted
    alike = [name for name in names if fold(name) == fold(wanted)]
    if len(alike) > 1:
        raise InputError(f"{wanted!r} could be any of the columns {listing(alike)}: spell it exactly.")
    return alike[0] if alike else None


def find_column(wanted: str, names: Sequence[str], source: str) -> str:
    """A column by name or, if none has that name, by its position from 0."""
    found = match_name(wanted, names)
    if found is not None:
        return found
    if wanted.isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    folded = {fold(name): name for name in names}
    close = difflib.get_close_matches(fold(wanted), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else f"it has {listing(names)}."
    raise InputError(f"{source} has no column {wanted!r}: {hint}")


def find_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> list[str]:
    """Columns given one by one or as a,b,c. A name that itself holds a comma is taken whole."""
    parts = [part for item in wanted for part in ([item] if match_name(item, names) else item.split(","))]
    return list(dict.fromkeys(find_column(part.strip(), names, source) for part in parts if part.strip()))


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct, unpadded names. A blank one becomes x and its position, and a repeat gains .2, .3, ..."""
    tidy = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    given = set(tidy)
    names: dict[str, None] = {}
    for position, cell in enumerate(tidy):
        name, copies = cell or f"x{position}", 1
        while name in names or (name != cell and name in given):
            copies += 1
            name = f"{cell or f'x{position}'}.{copies}"
        names[name] = None
    return list(names)


def own_headers(header: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The header's own spelling of each of its `column_names` that differs, where that names one column."""
    copies = Counter(header)
    pairs = zip(names, header, strict=False)
    own = {name: cell for name, cell in pairs if cell.strip() and cell != name and copies[cell] == 1}
    return own if len({own.get(name, name) for name in names}) == len(names) else {}
