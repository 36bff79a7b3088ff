"""Where segments end: cuts on a single score, or the log of each segment's law of the classes."""

import numpy as np

from infobound.compression.families.model import TableModel
from infobound.compression.families.numeric_borders import numeric_borders
from infobound.compression.families.ratings import segment_order
from infobound.compression.families.runs import best_cuts, cuts_between, least_share
from infobound.data.checks import Array
from infobound.solvers.clusters import laws, log, pool
from infobound.solvers.partitions import binary_partitions, hard_partitions, nearest

_CLUSTERED_ROWS = 20_000
_BLUNTED_ROWS = 2000


def assign(scores: Array, borders: Array) -> Array:
    """The segment of each row, from the model's output."""
    if len(scores) == 0:
        return np.empty(0, np.int64)
    return np.searchsorted(borders, scores) if scores.ndim == 1 else nearest(scores, borders)


def count_of(borders: Array) -> int:
    return len(borders) + (borders.ndim == 1)


def sizes_up_to(largest: int) -> list[int]:
    """Every small size, and then steps of a sixth."""
    sizes = [min(2, largest)]
    while sizes[-1] < largest:
        sizes.append(min(largest, sizes[-1] + max(1, sizes[-1] // 6)))
    return sizes


def _class_borders(model: TableModel, sizes: list[int]) -> list[Array]:
    scores = model.out_of_fold[:_CLUSTERED_ROWS]
    weights = model.target.tally.mass[:_CLUSTERED_ROWS, None] + 1e-12
    if scores.ndim == 1:
        runs = binary_partitions(model.calibration.laws(scores) * weights, sizes[-1])
        return [cuts_between(scores, runs[min(size, len(runs)) - 1]) for size in sizes]
    # A few rows show few doubtful cases. Faint, blunted copies of them give such cases segments of their own.
    blunted = laws(np.sqrt(scores[:_BLUNTED_ROWS])) * weights[:_BLUNTED_ROWS] / 10
    joint = np.concatenate([scores * weights, blunted])
    streams = model.study.holdout.streams("segments")
    tables = (pool(joint, labels) for labels in hard_partitions(joint, sizes, streams))
    return [log(laws(table[segment_order(table, model.study.labels)])) for table in tables]


def _without_small(model: TableModel, borders: Array, share: float) -> Array:
    """The smallest segment gives its rows to the others, until each has its share."""
    weights = model.target.tally.mass + 1e-12
    while True:
        masses = np.bincount(assign(model.out_of_fold, borders), weights, len(borders))
        if masses.min() >= share * masses.sum():
            return borders
        borders = np.delete(borders, masses.argmin(), axis=0)


def borders_for(model: TableModel, sizes: list[int], share: float = 0.0) -> list[Array]:
    """For each of the rising sizes, at most so many segments, each with at least that share of the rows."""
    if share and model.out_of_fold.ndim == 1:
        joint = model.laws * (model.target.tally.mass[:, None] + 1e-12)
        cuts = best_cuts(model.out_of_fold, joint, sizes[-1], share)
        return [cuts[min(size, len(cuts)) - 1] for size in sizes]
    found = numeric_borders(model, sizes) if model.target.kind == "numeric" else _class_borders(model, sizes)
    return [_without_small(model, borders, share) for borders in found] if share else found


def find_borders(model: TableModel) -> list[Array]:
    """The borders of a partition of each size that is worth a try."""
    study, numeric = model.study, model.target.kind == "numeric"
    demanding = not study.terms.is_menu
    ample = 256 if numeric and demanding else 24
    sizes = sizes_up_to(
        study.max_size or max(ample, 2 * len(study.classes), min(128, 5 * len(study.classes)) * demanding)
    )
    return borders_for(model, sizes, least_share(study))
