"""Rows in an order that matters: a series, or a label that follows the clock.

Sorting independent rows makes neighbours alike too, but only through the columns that they were sorted by.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from infobound.data.checks import Array
from infobound.dependence.coded import (
    MANY,
    THIN_ROWS,
    WINDOW,
    CodedColumn,
    CodedRows,
    Symptom,
    count_distinct,
)

_MOST_SORTED = 65_536
_MANY_CLASSES = 8
_MOST_JOINED = 3
_LEAST_BLOCK = 16
_FAR = 41
"""How many rows away the rows are that a neighbour is compared with. No calendar has this period."""


@dataclass(frozen=True)
class OrderedRows:
    """Rows in which neighbours are alike, in the label and in some column."""

    sample: CodedRows
    order: str
    """Words for how they are ordered."""


def _label_persists(sample: CodedRows, pairs: Array | slice = slice(None), evidence: float = 3) -> bool:
    """Whether rows share their label with the next more often than chance, over these ``pairs``."""
    before, after = sample.label[:-1][pairs], sample.label[1:][pairs]
    chance = float(sample.shares @ sample.shares)
    if not len(before) or chance > 1 - 1e-9:
        return False
    excess = np.count_nonzero(before == after) / len(before) - chance
    variance = chance + chance**2 - 2 * float((sample.shares**3).sum())
    return bool(excess > max(0.04 * (1 - chance), evidence * np.sqrt(max(variance, 0) / len(before))))


def _one_way(values: Array, pairs: Array | slice = slice(None)) -> bool:
    """Whether values only rise or only fall over these ``pairs`` of rows, but for a slip in a hundred."""
    before, after = values[:-1][pairs], values[1:][pairs]
    rises, falls = np.count_nonzero(after > before), np.count_nonzero(after < before)
    return bool(min(rises, falls) <= max(rises, falls) / 100 and rises + falls > 0)


def _in_blocks(values: Array) -> bool:
    """Whether each of several values fills one run of rows."""
    changes = values[1:] != values[:-1]
    if not 0 < np.count_nonzero(changes) < len(values) / 2:
        return False
    runs = np.append(values[1:][changes], values[0])
    return count_distinct(np.sort(runs)) == len(runs)


def _sorted_by_label(label: Array) -> bool:
    """Whether the classes come in blocks, or many do in each of two or three files that were joined.

    With few classes, a label that returns to one of them may just as well be a slow series.
    """
    if _in_blocks(label):
        return True
    runs = label[np.append(True, label[1:] != label[:-1])]
    classes = count_distinct(np.sort(runs))
    if classes < _MANY_CLASSES or len(runs) > min(_MOST_JOINED * classes, len(label) / _LEAST_BLOCK):
        return False
    files: list[set[int]] = [set()]
    for each in runs.tolist():
        if each in files[-1]:
            files.append(set())
        files[-1].add(each)
    return len(files) <= _MOST_JOINED


def _is_clock(column: CodedColumn) -> bool:
    """Whether a sorted column counts time or rows. A measurement would thin out at its ends."""
    if column.tells_time:
        return True
    values = column.values.astype(np.float64)
    if column.distinct < 0.5 * len(values):
        return False
    return (
        column.is_id or abs(np.corrcoef(values / np.abs(values).max(), np.arange(len(values)))[0, 1]) > 0.995
    )


def _votes(column: CodedColumn, steps: Array, leaps: Array) -> Array:
    """1 where a row is more like the next than like one further on, and −1 where it is less so."""
    size = np.sign if column.kind == "category" else np.positive
    return np.sign(np.abs(size(leaps)) - np.abs(size(steps)))


def _evident(votes: Array, cast: float, least: float, columns: int) -> bool:
    """Whether the votes lead by a share of at least ``least``, and by more than luck in so many columns."""
    luck = np.sqrt(2 * np.log(200 * (columns + 1)) * (votes**2).sum())
    return bool(votes.sum() > max(least * cast, luck))


def _wanders(
    sample: CodedRows,
    columns: list[CodedColumn],
    length: int,
    is_sorted: bool,
    label_sorted: bool,
    least: float,
) -> bool:
    """Whether columns drift within windows of that ``length``.

    In a sorted file a column must also move as noise does, and not one way, to count.
    """
    far = min(_FAR, max(length // 12, 4))
    # Classes that come in blocks make neighbours alike in every column that tells them apart.
    if label_sorted:  # So only rows of one block are compared, however short the blocks are.
        blocks = 1 + int(np.count_nonzero(sample.label[1:] != sample.label[:-1]))
        far = min(far, max(len(sample) // blocks * 4 // 5, 4))
    total = np.zeros((len(sample) // length, length - far))
    cast = 0.0
    labels = sample.label.reshape(-1, length)
    comparable = labels[:, :-far] == labels[:, far:] if label_sorted else True

    for column in columns:
        moves = column.values[1:] != column.values[:-1]
        # Where the label is new whenever the column is, rows merely repeat a value.
        if not (column.values is sample.label or moves.all() or _label_persists(sample, moves)):
            continue
        values = column.values.astype(np.float64).reshape(-1, length)
        steps, leaps = np.diff(values), values[:, far:] - values[:, :-far]
        if is_sorted:
            onward = leaps[:, far:] * np.sign(leaps[:, :-far]) > 0
            rising = (steps > 0).sum() / max((steps != 0).sum(), 1)
            if moves.mean() < 0.5 or not 0.35 < rising < 0.65 or onward.mean() > 0.65:
                continue
        votes = _votes(column, steps[:, : length - far], leaps) * comparable
        counted = float(np.count_nonzero(votes))
        if _evident(votes, counted, least, len(columns)) and not label_sorted:
            return True
        total, cast = total + votes, cast + counted
    return _evident(total, cast, least, len(columns))


def _judge(sample: CodedRows, length: int, order: str) -> Symptom | OrderedRows | None:
    monotone = [c for c in sample.columns if c.kind != "category" and _one_way(c.values)]
    ordered = [c for c in sample.columns if c in monotone or _in_blocks(c.values)]
    clocks = [c for c in monotone if c.distinct >= MANY and _is_clock(c)]
    label_sorted = _sorted_by_label(sample.label)
    if label_sorted and clocks:
        name = clocks[0].name
        return Symptom(
            f"the label follows {name!r}, which rises or falls from row to row as a timestamp or row number "
            "does, and so gives the label away in this table alone",
            f"Leave out {', '.join(repr(clock.name) for clock in clocks)} (--drop)",
        )
    is_sorted = label_sorted or any(column not in clocks for column in ordered)
    columns = [c for c in sample.columns if c not in ordered and (c.kind == "number" or not is_sorted)]
    if clocks and not is_sorted:
        columns.append(
            CodedColumn("", "category", sample.label)
        )  # A clock can follow any label that wanders.
    least = 0.5 if is_sorted and not any(clock.tells_time for clock in clocks) else 0.15
    if not _wanders(sample, columns, length, is_sorted, label_sorted, least):
        return None
    if not label_sorted:
        return OrderedRows(sample, order)
    in_class = sample.label[1:] == sample.label[:-1]
    if any(c.kind == "number" and not c.tells_time and _one_way(c.values, in_class) for c in sample.fine):
        return None  # Each class is sorted by that column, and others follow it.
    return Symptom(
        "each class comes in one stretch, within which the columns drift, so drift cannot be told from "
        "information about the label",
        "If the rows were sorted by their label, put them back in time order",
    )


def _orders(sample: CodedRows) -> Iterator[tuple[CodedRows, str]]:
    for column in [c for c in sample.fine if c.tells_time and not _one_way(c.values)][:2]:
        rows = np.argsort(column.values[:_MOST_SORTED])
        yield sample.take(rows), f"taken in order of {column.name!r}"
    yield sample, "in order"


def find_order(sample: CodedRows) -> Symptom | OrderedRows | None:
    for rows, order in _orders(sample):
        if not _label_persists(rows):
            continue
        close = rows.in_windows
        found = _judge(close, len(rows) if close is rows else WINDOW, order)
        if not found and len(rows) > 2 * THIN_ROWS and _label_persists(rows.thinned):
            found = _judge(rows.thinned, len(rows.thinned), order)
            found = OrderedRows(close, order) if isinstance(found, OrderedRows) else found
        if found:
            return found
    return None


def rows_at_cuts(groups: Array) -> Array | None:
    """Where groups come in blocks: the last row of each, then the first and the last row of the next."""
    cuts = np.flatnonzero(groups[1:] != groups[:-1])[:THIN_ROWS]
    if not 10 < len(cuts) < len(groups) / 4:
        return None
    return np.column_stack([cuts[:-1], cuts[:-1] + 1, cuts[1:]]).ravel()


def runs_across_cuts(sample: CodedRows) -> bool:
    """Whether each group takes up where the last left off, from the rows of `rows_at_cuts`."""
    if not _label_persists(sample, slice(None, None, 3), evidence=2):
        return False
    votes = []
    for column in sample.columns:
        if not _one_way(column.values):
            last, first, later = column.values.astype(np.float64).reshape(-1, 3).T
            votes.append(_votes(column, first - last, later - last))
    tallies = [(each, np.count_nonzero(each)) for each in votes]
    tallies.append((np.sum(votes, axis=0), np.count_nonzero(votes)))
    return any(_evident(tally, float(cast), 0.5, len(votes)) for tally, cast in tallies)
