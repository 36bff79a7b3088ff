"""Grow one tree on binned rows. `splits` explains slopes and histograms."""

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.decoders.boosting.forest import Nodes
from infobound.decoders.boosting.splits import SplitSearch, best_split


class Grower:
    """Grows trees on the same rows, and keeps its working memory between them."""

    def __init__(
        self, binned: Array, counts: Array, nominal: Array, depth: int, penalty: float, least_leaf: float
    ) -> None:
        offsets, widest = np.cumsum([0, *counts], dtype=np.uint32), int(counts.max())
        order, keys = np.empty(widest, np.uint32), np.empty(widest)
        self.search = SplitSearch(offsets, nominal, float(penalty), float(least_leaf), order, keys)
        self.binned = binned
        self.rows = np.empty((2, len(binned)), np.uint32)
        self.slopes = np.empty(len(binned), np.complex128)
        self.histograms = np.empty((depth + 1, offsets[-1]), np.complex128)
        self.waiting = np.empty((depth + 1, 4), np.int64)
        self.totals = np.empty(2 ** (depth + 1), np.complex128)
        self.links = np.empty((3, len(self.totals)), np.uint32)
        self.sides = np.empty(2**depth * (widest // 8 + 1), np.uint8)

    def grow(
        self, gradient: Array, curvature: Array, chances: Array, ample: float, columns: Array, rate: float
    ) -> Nodes:
        """A tree whose leaves take ``rate`` times a Newton step.

        Node k may split one of ``columns[k]``. `_sample` explains which rows the tree sees.
        """
        count, self.totals[0] = _sample(gradient, curvature, chances, ample, self.rows[0], self.slopes)
        self.waiting[0] = 0, 0, 0, count
        self.sides.fill(0)
        memory = self.histograms, self.waiting, self.totals, self.links, self.sides
        size, depth, used = _grow(self.search, columns, self.binned, self.rows, self.slopes, *memory)
        column, left, side_starts = self.links[:, :size].copy()
        totals = self.totals[:size]
        value = (-rate * totals.real / (totals.imag + self.search.penalty)).astype(np.float32)
        roots, depths = np.array([[0], [depth]], np.uint32)
        return Nodes(roots, depths, column, left, value, side_starts, self.sides[:used].copy())


@exact
def _sample(
    gradient: Array, curvature: Array, chances: Array, ample: float, rows: Array, slopes: Array
) -> tuple[int, complex]:
    """List rows and their slopes; returns their number and total.

    A row whose gradient and curvature are both below ``ample`` is drawn with a chance in proportion to the
    larger, and then weighs more. Rows that are already fitted well so cost little time.
    """
    count, total = 0, 0j
    for row in range(len(gradient)):
        rows[count] = row
        count += min(max(abs(gradient[row]), curvature[row]), ample) > ample * chances[row]
    for row in rows[:count]:
        weight = max(1.0, ample / max(abs(gradient[row]), curvature[row]))
        slopes[row] = complex(gradient[row] * weight, curvature[row] * weight)
        total += slopes[row]
    return count, total


@exact
def _fill(histogram: Array, offsets: Array, binned: Array, rows: Array, slopes: Array) -> None:
    for at in range(len(histogram)):
        histogram[at] = 0
    for row in rows:
        slope = slopes[row]
        for column in range(binned.shape[1]):
            histogram[offsets[column] + binned[row, column]] += slope


@exact
def _partition(binned: Array, column: int, sides: Array, rows: Array, spare: Array) -> int:
    """Move the rows that go left to the front, and count them."""
    lefts = rights = 0
    for at in range(len(rows)):
        row = rows[at]
        found = binned[row, np.uint32(column)]
        right = (sides[np.uint32(found >> 3)] >> (found & 7)) & 1
        rows[np.uint32(lefts)] = spare[np.uint32(rights)] = row
        lefts, rights = lefts + 1 - right, rights + right
    for at in range(rights):
        rows[lefts + at] = spare[at]
    return lefts


@exact
def _grow(
    search: SplitSearch,
    columns: Array,
    binned: Array,
    rows: Array,
    slopes: Array,
    histograms: Array,
    waiting: Array,
    totals: Array,
    links: Array,
    sides: Array,
) -> tuple[int, int, int]:
    """Fill ``totals``, ``links`` and ``sides``; returns the number of nodes, the depth and the bytes used.

    ``waiting`` is a stack of (node, depth, first row, end of rows), each with its histogram.
    """
    offsets, deepest = search.offsets, len(waiting) - 1
    size, reached, used = 1, 0, (offsets[1] + 7) // 8  # Leaves point to these first bytes, which stay 0.
    links[0, 0] = links[1, 0] = links[2, 0] = 0
    _fill(histograms[0], offsets, binned, rows[0][: waiting[0, 3]], slopes)
    top = 0
    while top >= 0:
        node, depth, start, stop = waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3]
        column, kept = best_split(search, columns[node], histograms[top], totals[node], sides[used:])
        if column < 0:
            top -= 1
            continue
        left, bits = size, sides[used:]
        links[0, node], links[1, node], links[2, node] = column, left, used
        totals[left], totals[left + 1] = kept, totals[node] - kept
        for child in range(left, left + 2):
            links[0, child], links[1, child], links[2, child] = 0, child, 0
        size, reached = size + 2, max(reached, depth + 1)
        used += (offsets[column + 1] + 7 - offsets[column]) // 8
        if depth + 1 == deepest:
            top -= 1
            continue
        middle = start + _partition(binned, column, bits, rows[0][start:stop], rows[1])
        # Only the smaller child's rows are summed. What remains of the parent's histogram is the larger's.
        left_smaller = middle - start < stop - middle
        for side in range(2):
            place = top + (side != left_smaller)
            waiting[place, 0], waiting[place, 1] = left + side, depth + 1
            waiting[place, 2], waiting[place, 3] = (middle, stop) if side else (start, middle)
        top += 1
        _fill(histograms[top], offsets, binned, rows[0][waiting[top, 2] : waiting[top, 3]], slopes)
        for at in range(histograms.shape[1]):
            histograms[top - 1, at] -= histograms[top, at]
    return size, reached, used
