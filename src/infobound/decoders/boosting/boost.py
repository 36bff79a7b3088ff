"""Gradient boosting for any loss with a gradient and a curvature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from infobound.data.checks import Array
from infobound.decoders.boosting.bins import TreeBins
from infobound.decoders.boosting.forest import Forest, Nodes
from infobound.decoders.boosting.growing import Grower

Slopes = Callable[[Array], tuple[Array, Array]]
"""The gradient and the curvature of each row's loss at margins[output, row], in the same shape."""

_PATIENCE = 15
_LEAST_PROGRESS = 1e-4
_AMPLE_SLOPE = 0.1
_DRAWS = 512
"""Subsets of the columns are drawn once, and each tree starts at a random place among so many."""
_ROWS_A_TREE = 300_000
"""A tree sees a fresh sample of about this many rows at most."""


@dataclass(frozen=True)
class Boosting:
    rounds: int
    rate: float
    depth: int = 6
    penalty: float = 2.0
    """Added to a leaf's curvature, which shrinks its step."""
    least_leaf: float = 1.0
    """The least curvature in a leaf."""
    largest_step: float = np.inf
    """Of a leaf, after the rate is applied."""
    bins: int = 255
    row_share: float = 1.0
    column_share: float = 1.0
    """Each tree sees a share of the rows, and each split a share of the columns, drawn from a fixed seed."""


@dataclass(frozen=True)
class HeldOut:
    """Rows that decide the number of rounds, and their loss as a function of margins[output, row]."""

    matrix: Array
    loss: Callable[[Array], float]


def boost(
    matrix: Array,
    slopes: Slopes,
    start: Array,
    settings: Boosting,
    levels: Array | None = None,
    held_out: HeldOut | None = None,
) -> Forest:
    """Trees that improve on the margins ``start[output, row]``.

    A ``start`` with one value for each output becomes the forest's base. Otherwise the forest gives only the
    correction. ``levels`` is as in `TreeBins`; by default every column is a number.
    """
    bins = TreeBins.fit(matrix, np.zeros(matrix.shape[1], int) if levels is None else levels, settings.bins)
    binned, (rows, width) = bins(matrix), matrix.shape
    grower = Grower(
        binned, bins.counts, bins.levels > 0, settings.depth, settings.penalty, settings.least_leaf
    )
    base = (start if start.ndim == 1 else np.zeros(len(start))).astype(np.float32)
    margins = np.empty((len(base), rows), np.float32)
    margins[:] = start.reshape(len(base), -1)
    watched = bins(held_out.matrix if held_out else matrix[:0])
    watched_margins = np.repeat(base[:, None], len(watched), axis=1)

    rng, most_nodes = np.random.default_rng(0), 2 ** (settings.depth + 1)
    drawn = rng.permuted(np.tile(np.arange(width, dtype=np.uint32), (_DRAWS + most_nodes, 1)), axis=1)
    drawn = np.sort(drawn[:, : max(1, round(settings.column_share * width))], axis=1)
    rounds: list[Nodes] = []
    kept, least = 0, np.inf
    while len(rounds) < min(settings.rounds, kept + _PATIENCE):
        chances, trees = np.float32(1 / settings.row_share) * rng.random((rows,), np.float32), []
        for gradient, curvature in zip(*(np.asarray(s, np.float32) for s in slopes(margins)), strict=True):
            ample = _AMPLE_SLOPE
            if rows > _ROWS_A_TREE:
                ample = max(ample, float(np.maximum(np.abs(gradient), curvature).sum()) / _ROWS_A_TREE)
            columns = drawn[rng.integers(_DRAWS) :]
            trees.append(grower.grow(gradient, curvature, chances, ample, columns, settings.rate))
        nodes = Nodes.join(trees)
        nodes.value.clip(-settings.largest_step, settings.largest_step, out=nodes.value)
        rounds.append(nodes)
        nodes.add_to(margins, binned)
        if held_out:
            nodes.add_to(watched_margins, watched)
            loss = held_out.loss(watched_margins)
            if kept and not loss < least - _LEAST_PROGRESS:
                continue
            least = loss
        kept = len(rounds)
    return Forest(bins, Nodes.join(rounds[:kept]), base)
