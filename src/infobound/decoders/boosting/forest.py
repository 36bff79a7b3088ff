"""Trees as plain arrays, and the walk that evaluates them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import exact
from infobound.data.errors import InputError
from infobound.data.parallel import threads
from infobound.decoders.boosting.bins import TreeBins

_BLOCK = 256
_WALKS_A_THREAD = 500_000
"""Rows times trees that make a thread worth starting."""


class Nodes(NamedTuple):
    """The nodes of one or more trees. A leaf is its own left child, and no bin goes right from it."""

    roots: Array
    """For each tree, its first node."""
    depths: Array
    """For each tree, the most splits on the way to a leaf."""
    column: Array
    """For each node, the column that it splits."""
    left: Array
    """For each node, its left child. The right child is the next node."""
    value: Array
    """For each leaf, what it adds to the margin, in single precision."""
    side_starts: Array
    """For each node, the byte of ``sides`` where its bits start."""
    sides: Array
    """A bit for each bin of a node's column, lowest bit first, set if the bin goes right."""

    @classmethod
    def join(cls, trees: Sequence[Self]) -> Self:
        first_nodes = np.cumsum([0, *(len(tree.left) for tree in trees)]).tolist()
        first_bytes = np.cumsum([0, *(len(tree.sides) for tree in trees)]).tolist()
        shifted = (
            tree._replace(roots=tree.roots + node, left=tree.left + node, side_starts=tree.side_starts + byte)
            for tree, node, byte in zip(trees, first_nodes, first_bytes, strict=False)
        )
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def stay_in_bounds(self, counts: Array) -> bool:
        """Whether every walk stays inside the arrays, given each column's number of bins."""
        indices, size = (self.roots, self.column, self.left, self.side_starts), len(self.left)
        if any(each.dtype != np.uint32 for each in indices) or len(self.depths) != len(self.roots):
            return False
        if {len(self.column), len(self.value), len(self.side_starts)} != {size}:
            return False
        if self.column.max() >= len(counts) or max(self.roots.max(), self.left.max()) >= size:
            return False
        ends = self.side_starts + (counts[self.column] + 7) // 8
        at_end = self.left == size - 1  # no node follows it, so nothing may go right
        spans = zip(self.side_starts[at_end], ends[at_end], strict=True)
        return ends.max() <= len(self.sides) and not any(self.sides[start:end].any() for start, end in spans)

    def add_to(self, margins: Array, binned: Array) -> None:
        """Add each row's leaves to ``margins[output, row]``. The trees take the outputs in turn."""
        rows, walks = len(binned), len(binned) * len(self.roots)
        workers = min(threads(), walks // _WALKS_A_THREAD) if walks >= 2 * _WALKS_A_THREAD else 1
        if workers == 1:
            _walk(*self, binned, margins, 0, rows)
            return
        ends = [rows * part // workers for part in range(workers + 1)]
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda start, stop: _walk(*self, binned, margins, start, stop), ends, ends[1:]))


@dataclass(frozen=True)
class Forest:
    """An output's margin is its ``base`` plus a leaf of each of its trees, added in order as float32."""

    bins: TreeBins
    nodes: Nodes
    base: Array

    @property
    def rounds(self) -> int:
        """Each round has one tree for each output."""
        return len(self.nodes.roots) // len(self.base)

    def first(self, rounds: int) -> "Forest":
        """The forest as it stood after so many rounds."""
        trees = slice(rounds * len(self.base))
        nodes = self.nodes._replace(roots=self.nodes.roots[trees], depths=self.nodes.depths[trees])
        return Forest(self.bins, nodes, self.base)

    def margins(self, matrix: Array) -> Array:
        """margins[output, row]."""
        margins = np.repeat(self.base[:, None], len(matrix), axis=1)
        self.nodes.add_to(margins, self.bins(matrix))
        return margins.astype(np.float64)

    def to_arrays(self) -> dict[str, Array]:
        return {**vars(self.bins), **self.nodes._asdict(), "base": self.base}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        bins = TreeBins(arrays["levels"], arrays["edges"], arrays["edge_starts"])
        nodes = Nodes(*(arrays[name] for name in Nodes._fields))
        if not nodes.stay_in_bounds(bins.counts):  # The compiled walk checks no index.
            raise InputError("The saved trees are damaged: a node points outside them.")
        return cls(bins, nodes, arrays["base"])


@exact
def _walk(
    roots: Array,
    depths: Array,
    column: Array,
    left: Array,
    value: Array,
    side_starts: Array,
    sides: Array,
    binned: Array,
    margins: Array,
    start: int,
    stop: int,
) -> None:
    """A block of rows goes down each tree in step, which leaves the processor no branch to guess.

    Unsigned indices spare Numba's check for negative ones.
    """
    reached = np.empty(_BLOCK, np.uint32)
    for first in range(start, stop, _BLOCK):
        block = binned[first : min(first + _BLOCK, stop)]
        for tree in range(len(roots)):
            for row in range(len(block)):
                reached[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = reached[row]
                    found = block[row, column[node]]
                    byte = sides[np.uint64(side_starts[node] + (found >> 3))]
                    reached[row] = left[node] + ((byte >> (found & 7)) & 1)
            totals = margins[tree % len(margins), first:]
            for row in range(len(block)):
                totals[row] += value[reached[row]]
