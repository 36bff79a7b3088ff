"""Rows that repeat the values of some columns, and the label with them: copies, joins and resampling."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from infobound.data.checks import Array
from infobound.dependence.coded import (
    MANY,
    CodedColumn,
    CodedRows,
    Symptom,
    memorised,
    scrambled,
    squared_distances,
    standard_points,
)

_LEAST_SHARE = 0.15
"""Fewer repeated rows than this, in the table and in each class, are too few to be memorised."""
_LEAST_UNITS = 10
_PURITY = 0.15
_PURITY_OF_PEOPLE = 0.7
"""Draws of one product may share a rate and still be independent. Rows of one customer are not."""
_PROBES = 160
_SEARCHED_ROWS = 4000


def _shared_by_best_matches(sample: CodedRows, columns: list[CodedColumn]) -> tuple[CodedColumn, ...]:
    """The columns in which rows equal the row most like them: in a join, those of the repeated side."""
    probes = sample.probes(np.arange(0, len(sample), 1 + len(sample) // 200), 16)
    likeness = np.zeros((len(probes), len(sample)), np.uint8)
    for column in columns[:40]:
        weight = np.uint8(min(np.log2(column.distinct) / 2 + 1, 6))
        likeness += (column.values[probes, None] == column.values) * weight
    likeness[np.arange(len(probes)), probes] = 0
    best = likeness.argmax(axis=1)
    closest = np.argsort(likeness.max(axis=1))[len(probes) // 4 :]
    return tuple(c for c in columns if (c.values[probes] == c.values[best])[closest].mean() > 0.85)


def _candidates(sample: CodedRows) -> Iterator[tuple[CodedColumn, ...]]:
    """Sets of columns whose values may mark a unit, the fewest first."""
    tied = [column for column in sample.columns if 1 < column.distinct <= 0.95 * len(sample)]
    tied.sort(key=lambda column: (not column.is_id, -column.distinct))
    yield from ((column,) for column in tied[:6] if column.distinct >= MANY or column.names_people)
    # Where the columns have fewer combinations than there are rows, repeats are no news.
    if len(tied) > 1 and sum(np.log(column.distinct) for column in tied) > np.log(len(sample)):
        yield tuple(tied)
        if len(tied) > 2 and 1 < len(shared := _shared_by_best_matches(sample, tied)) < len(tied):
            yield shared


def _runs(ordered: Array) -> Array:
    """The lengths of the runs of equal values."""
    return np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))


def _fixes_label(sample: CodedRows, keys: Array) -> bool:
    """A quick screen: whether enough rows share their key with another, and few keys have two labels."""
    ordered = np.sort(keys << np.uint64(20) | sample.label.view(np.uint64))
    differences = ordered[1:] ^ ordered[:-1]
    copies = differences == 0
    repeated = differences < 2**20
    units, mixed = np.count_nonzero(repeated[1:] > repeated[:-1]), np.count_nonzero(repeated > copies)
    if mixed > 0.5 * (1 - sample.shares @ sample.shares) * units:
        return False
    in_class = np.bincount((ordered[1:][copies] & np.uint64(2**20 - 1)).view(np.int64))
    sizes = len(sample) * sample.shares[: len(in_class)]
    return bool((in_class >= np.maximum(_LEAST_SHARE / 2 * sizes, _LEAST_UNITS)).any())


def _precision(column: CodedColumn) -> int:
    """0 for categories and codes, 1 for whole numbers with gaps between them, 2 for such fractions."""
    if column.kind == "category" or column.distinct <= MANY:
        return 0
    steps = np.diff(column.ordered.astype(np.float64))
    steps = steps[steps > 0]
    if not len(steps) or (steps < 1.5 * steps.min()).mean() > 0.5:
        return 0
    return 1 if column.whole else 2


def _no_lookup(sample: CodedRows, key: Sequence[CodedColumn], sizes: Array, resampled: bool) -> bool:
    """Whether something tells these repeats from independent draws of a vocabulary, such as postcodes."""
    if any(column.is_id for column in key if column in sample.fine):
        return True
    if sum(map(_precision, key)) >= 2:
        return True
    if len(sizes) >= 100 and sizes.var() < (sizes.mean() - 1) / 3:
        return True  # Independent draws would leave the units far less even in size.
    if max(column.distinct for column in key) > 0.8 * len(sizes):
        return resampled
    by_chance = np.prod([((_runs(column.ordered) / len(sample)) ** 2).sum() for column in key])
    return bool((sizes * (sizes - 1.0)).sum() > 10 * by_chance * len(sample) ** 2)


def _missed_outside(sample: CodedRows, key: Sequence[CodedColumn], unit: Array, probes: Array) -> Array:
    """Whether each probe's label differs from its nearest row's in other units, by the best measure."""
    rows = np.concatenate([probes, np.arange(0, len(sample), 1 + len(sample) // _SEARCHED_ROWS)])
    near, first = sample.take(rows), np.arange(len(probes))
    noise = scrambled(np.arange(len(rows) + len(probes) - 1)) / 2.0**70  # breaks ties at random
    mismatches = sliding_window_view(noise.astype(np.float32), len(rows)).copy()
    categories = np.zeros_like(mismatches)
    for column in near.columns:
        differs = column.values[first, None] != column.values
        mismatches += differs
        if column.kind == "category":
            categories += differs
    measures = [mismatches]
    if numbers := [column for column in near.columns if column.kind != "category"]:
        measures.append(2 * categories + squared_distances(standard_points(numbers), first))
    if len(key) == 1 and key[0].kind != "category":  # The label may be a smooth function of the key alone.
        values = standard_points(list(key))[0, rows]
        measures.append(np.abs(values[first, None] - values))
    related = unit[probes, None] == unit[rows]
    nearest = [np.where(related, np.inf, measure).argmin(axis=1) for measure in measures]
    return min((near.label[each] != near.label[first] for each in nearest), key=np.sum)


def _names_people(key: Sequence[CodedColumn]) -> bool:
    return len(key) == 1 and key[0].names_people


def _judge(sample: CodedRows, key: tuple[CodedColumn, ...], keys: Array) -> Symptom | None:
    _, unit, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    people = _names_people(key)
    small = (sizes > 1) & (sizes <= max(len(sample) / (2 if people else MANY), 20))
    in_class = np.bincount(sample.label, small[unit]) / np.maximum(len(sample) * sample.shares, 1)
    in_class = in_class[sample.shares * len(sample) >= 2 * _LEAST_UNITS]
    resampled = len(in_class) > 1 and in_class.max() > 0.6 and in_class.min() < 0.02
    if small.sum() < max(_LEAST_UNITS, 3 * np.count_nonzero(sample.shares)):
        return None  # With about as many units as classes, the units are the classes.
    if not resampled and small[unit].mean() < _LEAST_SHARE:
        return None
    if not people and not _no_lookup(sample, key, sizes, resampled):
        return None

    first, last = np.empty((2, len(sizes)), np.int64)
    first[unit[::-1]], last[unit] = np.arange(len(unit))[::-1], np.arange(len(unit))
    # The name of such a column is evidence in itself, so a few people may lend several probes each.
    probes = sample.probes(np.flatnonzero(small[unit]) if people else first[small], _PROBES)
    related = np.where(last[unit[probes]] == probes, first[unit[probes]], last[unit[probes]])
    inside = sample.label[probes] != sample.label[related]
    purity = _PURITY_OF_PEOPLE if people else _PURITY
    if inside.mean() > purity:
        return None
    outside = _missed_outside(sample, key, unit, probes)
    # Where no repeat has another label, even a small loss shows that the labels were copied too.
    if not memorised(sample, probes, inside, outside, purity, loss=0.25 if inside.any() else 0):
        return None
    names = tuple(column.name for column in key)
    shown = "most columns" if len(names) > 4 else " and ".join(map(repr, names))
    cause = (
        f"{small[unit].mean():.0%} of the rows repeat another row's values in {shown} and tend to share its "
        "label, so a model can learn the labels by heart"
    )
    if resampled:
        return Symptom(
            f"{cause}; some classes repeat and others do not, as after oversampling",
            "Certify on the rows as they were before oversampling",
        )
    return Symptom(cause, "Pass as groups a column that says which rows belong together", (names,))


def find_repeats(sample: CodedRows) -> Symptom | None:
    hashes: dict[CodedColumn, Array] = {}
    for key in _candidates(sample):
        for column in key:
            if column not in hashes:
                hashes[column] = scrambled(column.values) * np.uint64(2 * len(hashes) + 1) >> np.uint64(7)
        keys = np.sum([hashes[column] for column in key], axis=0)
        if (_names_people(key) or _fixes_label(sample, keys)) and (found := _judge(sample, key, keys)):
            return found
    return None
