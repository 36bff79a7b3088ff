"""Hard partitions of a joint table's rows that keep the most about its columns.

Tables are non-negative arrays, joint[x, y]. A partition is an array with a cluster number for each row.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.solvers.clusters import TINY, equal_laws, impurity, laws, log, merge_tree, pool, renumber

MAX_ORDERED_WORK = 2 * 10**10
"""Of rows² × (labels + clusters)."""
MAX_STATES = 10**8
"""Of rows × clusters."""

_BLOCK = 2**16
_MAX_PASSES = 200


def _prefix_sums(joint: Array) -> Array:
    """sums[y, i] is the probability of label y in the first i rows."""
    return np.pad(np.cumsum(joint.T / joint.sum(), axis=1), ((0, 0), (1, 0))).copy(order="C")


def _start_table(rows: int, max_clusters: int) -> Array:
    """To hold starts[k, j]: where the last of k + 1 best runs over the first j rows begins."""
    clusters = min(rows, max_clusters)
    if rows * clusters > MAX_STATES:
        raise InputError(f"Rows × clusters must be at most {MAX_STATES:.0e}, not {rows:,} × {clusters:,}.")
    return np.zeros((clusters, rows + 1), np.int32)


def _trace(starts: Array) -> list[Array]:
    partitions = []
    for clusters in range(1, len(starts) + 1):
        edges = [starts.shape[1] - 1]
        for level in reversed(range(clusters)):
            edges.append(starts[level, edges[-1]])
        partitions.append(np.repeat(np.arange(clusters), np.diff(edges[::-1])))
    return partitions


def ordered_partitions(joint: Array, max_clusters: int, least_share: float = 0.0) -> list[Array]:
    """Split the rows, as ordered, into the runs that keep the most about Y: exactly, for each number of runs.

    Parameters
    ----------
    joint
        A non-negative NumPy table, ``joint[x, y]``.
    max_clusters
        The most runs.
    least_share
        The least share of the table in each run.

    Returns
    -------
    list of arrays
        Entry k − 1 has each row's run among k, for every k that is possible.
    """
    rows, labels = joint.shape
    if rows * rows * (labels + min(rows, max_clusters)) > MAX_ORDERED_WORK:
        raise InputError(
            f"A table of {rows:,} × {labels:,} is too large to split exactly: bin its rows first."
        )
    starts, sums = _start_table(rows, max_clusters), _prefix_sums(joint)
    best = np.full(starts.shape, np.inf)
    for end in range(1, rows + 1):
        runs = sums[:, end, None] - sums[:, :end]
        last_run = np.where(runs.sum(axis=0) < least_share - 1e-12, np.inf, impurity(runs, axis=0))
        totals = best[:-1, :end] + last_run
        starts[1:, end] = chosen = totals.argmin(axis=1)
        best[0, end], best[1:, end] = last_run[0], totals[np.arange(len(totals)), chosen]
    return _trace(starts[np.isfinite(best[:, rows])])


def _add_run(sums: Array, best: Array, starts: Array, level: int) -> Array:
    """One level of the binary programme: fills starts[level] and returns the new best costs.

    The best start never falls as the end or the level rises, so ends are solved at halving strides, each
    searching between the starts of its two solved neighbours.
    """
    rows = len(best) - 1
    found, costs = np.full(2 * rows + 2, rows), np.full(rows + 1, np.inf)
    found[level] = level
    stride = 1 << ((rows - level).bit_length() - 1)
    while stride:
        ends = np.arange(level + stride, rows + 1, 2 * stride)
        high = np.minimum(found[ends + stride], ends - 1)
        low = np.minimum(np.maximum(found[ends - stride], starts[level - 1, ends]), high)
        counts = high - low + 1
        offsets = np.cumsum(counts) - counts
        tried = np.arange(counts.sum()) + np.repeat(low - offsets, counts)
        runs = np.repeat(sums[:, ends], counts, axis=1) - sums.take(tried, axis=1)
        totals = best[tried] + impurity(runs, axis=0)
        costs[ends] = np.minimum.reduceat(totals, offsets)
        hits = np.flatnonzero(totals == np.repeat(costs[ends], counts))
        found[ends] = tried[hits[np.searchsorted(hits, offsets)]]
        stride //= 2
    starts[level] = found[: rows + 1]
    return costs


def binary_partitions(joint: Array, max_clusters: int) -> list[Array]:
    """Find the clusters that keep the most about a label with two values: exactly, for each size.

    The best clusters are intervals of p(y = 1 | x) (Burshtein et al., 1992), numbered here in rising order.

    Parameters
    ----------
    joint
        A non-negative NumPy table with two columns, ``joint[x, y]``.
    max_clusters
        The most clusters. Rows with equal laws stay together, so the list stops at the number of laws.

    Returns
    -------
    list of arrays
        Entry k − 1 has each row's cluster among k.
    """
    if joint.shape[1] != 2:
        raise InputError(f"The exact partition needs a label with two values, not {joint.shape[1]}.")
    rank = np.unique(laws(joint)[:, 1].round(13), return_inverse=True)[1]
    used = np.bincount(rank, joint.sum(axis=1)) > 0
    rank = np.maximum(np.cumsum(used) - 1, 0)[rank]
    table = pool(joint, rank)
    starts, sums = _start_table(len(table), max_clusters), _prefix_sums(table)
    best = impurity(sums, axis=0)
    for level in range(1, len(starts)):
        best = _add_run(sums, best, starts, level)
    return [labels[rank] for labels in _trace(starts)]


def _score_blocks(joint: Array, log_laws: Array) -> Iterator[Array]:
    """−mass × KL(row ‖ law), up to a constant a row, in blocks that stay in the cache."""
    step, columns = max(64, _BLOCK // len(log_laws)), log_laws.T.copy()
    return (joint[at : at + step] @ columns for at in range(0, len(joint), step))


def nearest(joint: Array, log_laws: Array) -> Array:
    """For each row, the law of least KL(row ‖ law)."""
    return np.concatenate([scores.argmax(axis=1) for scores in _score_blocks(joint, log_laws)])


def _leads(joint: Array, log_laws: Array, labels: Array) -> Array:
    """By how much each row prefers its own cluster to the best other one."""
    leads, at = np.empty(len(joint)), 0
    for scores in _score_blocks(joint, log_laws):
        block, rows = slice(at, at + len(scores)), np.arange(len(scores))
        leads[block] = scores[rows, labels[block]]
        scores[rows, labels[block]] = -np.inf
        leads[block] -= scores[rows, scores.argmax(axis=1)]
        at = block.stop
    return leads


def _lloyd(joint: Array, labels: Array, table: Array, rounds: int) -> Array:
    """Move rows to their nearest centroid until none moves. ``table``, the clusters' joint, is updated."""
    for _ in range(rounds):
        target = nearest(joint, log(laws(table)))
        moved = np.flatnonzero(target != labels)
        if not len(moved):
            break
        table += pool(joint[moved], target[moved], len(table)) - pool(joint[moved], labels[moved], len(table))
        np.maximum(table, 0, out=table)
        labels = target
    return labels


def settle(joint: Array, labels: Array) -> Array:
    """Refine a partition until each row is in the cluster of least KL(row ‖ centroid).

    Few rows move after the first rounds, so between passes over all rows only those near a border are tried.
    """
    mass = joint.sum(axis=1) + TINY
    for _ in range(_MAX_PASSES):
        labels = renumber(labels)
        table = pool(joint, labels)
        leads = _leads(joint, log(laws(table)), labels) / mass
        unsettled = int((leads < -1e-12).sum())
        if not unsettled:
            break
        count = min(len(joint), max(256, len(joint) // 16 + unsettled))
        border = np.argpartition(leads, count - 1)[:count]
        labels[border] = _lloyd(joint[border], labels[border], table, 10)
    return renumber(labels)


def small_pieces(joint: Array, count: int, rng: np.random.Generator) -> Array:
    """At most ``count`` tight clusters, seeded in batches in proportion to the information still lost."""
    if len(joint) <= count:
        return np.arange(len(joint))
    own, marginal = -impurity(joint), joint.sum(axis=0) / joint.sum()
    fit, labels, seeds = joint @ log(marginal), np.zeros(len(joint), np.intp), 1
    while seeds < count:
        # Exponential clocks draw without replacement, in proportion to the loss.
        batch = min(1 + seeds // 4, count - seeds)
        drawn = np.argpartition((fit - own) / rng.exponential(size=len(joint)), batch)[:batch]
        centres = log(0.999 * laws(joint[drawn]) + 0.001 * marginal)
        closest = nearest(joint, centres)
        offered = np.einsum("xy,xy->x", joint, centres[closest])
        labels, fit = np.where(offered > fit, closest + seeds, labels), np.maximum(offered, fit)
        seeds += batch
    return renumber(_lloyd(joint, labels, pool(joint, labels), 2))


def hard_partitions(joint: Array, sizes: Iterable[int], rng: np.random.Generator) -> list[Array]:
    """Find clusters that keep much about a label with any number of values. Each is a local optimum.

    Rows are gathered into small pieces, the pieces are merged into a tree, and each cut of the tree is
    refined by moving rows to the centroid of least KL(row ‖ centroid).

    Parameters
    ----------
    joint
        A non-negative NumPy table, ``joint[x, y]``.
    sizes
        The most clusters in each partition.
    rng
        Seeds the pieces.

    Returns
    -------
    list of arrays
        For each size, each row's cluster.
    """
    sizes = list(sizes)
    same = equal_laws(joint)
    table = pool(joint / joint.sum(), same)
    pieces = small_pieces(table, max(256, 2 * max(sizes)), rng)
    coarse = pool(table, pieces)
    tree = merge_tree(coarse)
    return [settle(table, settle(coarse, tree.cut(size))[pieces])[same] for size in sizes]
