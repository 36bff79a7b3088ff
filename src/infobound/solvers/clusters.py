"""Clusters of the rows of a joint table: their arithmetic, and the tree that merges them."""

from dataclasses import dataclass

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError

TINY = 1e-300
"""Added inside logarithms. It changes no number that matters, and makes 0 log 0 come out as 0."""
MAX_ROWS = 10_000
MAX_WORK = 10**10
"""Of rows² × labels, which is about a minute."""


def log(values: Array) -> Array:
    return np.log(values + TINY)


def xlogx(values: Array) -> Array:
    result = np.asarray(values + TINY)
    np.log(result, out=result)
    result *= values
    return result


def impurity(weights: Array, axis: int = -1) -> Array:
    """Mass times entropy of the label weights along ``axis``. Summed over clusters, it is H(Y|T)."""
    return xlogx(weights.sum(axis=axis)) - xlogx(weights).sum(axis=axis)


def laws(table: Array) -> Array:
    """Each row divided by its sum; a row of zeros stays so."""
    return table / (table.sum(axis=1, keepdims=True) + TINY)


def pool(joint: Array, labels: Array, clusters: int = 0) -> Array:
    """The joint table of cluster and label, with at least ``clusters`` rows."""
    width = joint.shape[1]
    cells = (labels[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, joint.ravel(), clusters * width).reshape(-1, width)


def one_hot(labels: Array, clusters: int) -> Array:
    return (labels[:, None] == np.arange(clusters)).astype(np.float64)


def renumber(labels: Array) -> Array:
    """The same partition, numbered from 0 with no gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def equal_laws(joint: Array) -> Array:
    """Labels that join rows with the same p(y|x), which loses nothing. Rows of zeros join the heaviest."""
    mass = joint.sum(axis=1)
    rounded = np.ascontiguousarray(laws(joint).round(13) + 0.0)
    rounded[mass == 0] = rounded[mass.argmax()]
    keys = rounded.view(f"V{rounded.shape[1] * rounded.itemsize}").ravel()
    return np.unique(keys, return_inverse=True)[1]


@dataclass(frozen=True)
class MergeTree:
    pairs: Array
    """Step i merges the cluster named pairs[i, 1] into pairs[i, 0]. A cluster is named by one of its rows."""
    costs: Array
    """What each step loses of I(T;Y), times the table's total."""

    def cut(self, clusters: int) -> Array:
        """A label for each row, at the step where ``clusters`` are left."""
        parent = np.arange(len(self.pairs) + 1)
        kept, gone = self.pairs[: max(0, len(parent) - clusters)].T
        parent[gone] = kept
        while not np.array_equal(parent, above := parent[parent]):
            parent = above
        return renumber(parent)

    def children(self) -> Array:
        """The merges as SciPy and scikit-learn name them: step i makes node rows + i."""
        node, children = np.arange(len(self.pairs) + 1), np.empty_like(self.pairs)
        for step, pair in enumerate(self.pairs):
            children[step] = node[pair]
            node[pair[0]] = len(node) + step
        return children


def merge_tree(joint: Array) -> MergeTree:
    """The whole tree of the agglomerative IB (Slonim and Tishby, 1999), in time rows² × labels.

    Each step merges the two clusters that lose least about Y.
    """
    rows, labels = joint.shape
    if rows > MAX_ROWS or rows * rows * labels > MAX_WORK:
        raise InputError(
            f"A merge tree takes at most {MAX_ROWS:,} distinct rows and {MAX_WORK:.0e} rows² × labels, but "
            f"the table is {rows:,} × {labels:,}: bin the values first, or use SequentialIB."
        )
    columns = joint.T.copy()
    own = impurity(columns, axis=0)

    def losses(row: int, others: Array | slice) -> Array:
        return impurity(columns[:, others] + columns[:, row, None], axis=0) - own[others] - own[row]

    # Each pair is held once, in the row of its earlier member.
    loss = np.full((rows, rows), np.inf)
    for row in range(rows - 1):
        loss[row, row + 1 :] = losses(row, slice(row + 1, None))
    partner = loss.argmin(axis=1)
    least = loss.min(axis=1)
    alive = np.arange(rows)
    pairs, costs = np.empty((rows - 1, 2), np.intp), np.empty(rows - 1)
    for step in range(rows - 1):
        kept = int(least.argmin())
        gone = int(partner[kept])
        pairs[step], costs[step] = (kept, gone), least[kept]
        columns[:, kept] += columns[:, gone]
        own[kept] = impurity(columns[:, kept])
        alive = alive[alive != gone]
        loss[:gone, gone] = least[gone] = np.inf
        fresh = losses(kept, alive)
        at = int(np.searchsorted(alive, kept))
        before = alive[:at]
        loss[before, kept], loss[kept, alive[at + 1 :]] = fresh[:at], fresh[at + 1 :]
        stale = (partner[alive] == kept) | (partner[alive] == gone)
        stale[:at] |= fresh[:at] < least[before]
        redo = alive[stale]
        partner[redo] = loss[redo].argmin(axis=1)
        least[redo] = loss[redo, partner[redo]]
    # Rounding leaves about ±1e-16 of the total where equal laws merge.
    return MergeTree(pairs, np.where(costs < 1e-14 * joint.sum(), 0.0, costs))
