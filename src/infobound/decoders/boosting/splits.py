"""The best split of a node, by second-order gain (Chen and Guestrin, 2016).

A row's gradient and curvature travel together as the real and imaginary part of one complex number, its
slope. A node's histogram holds the sum of the slopes in each bin of each column.
"""

import math
from typing import NamedTuple

from infobound.data.checks import Array
from infobound.data.compiled import exact

_EMPTY = 1e-9
"""A bin with less curvature holds only the rounding error of a subtraction."""
_LEAST_GAIN = 1e-6


class SplitSearch(NamedTuple):
    """The layout of a histogram, the limits on a split, and working memory."""

    offsets: Array
    """Where each column's bins start in a histogram, and then where the last ones end."""
    nominal: Array
    penalty: float
    least_leaf: float
    order: Array
    keys: Array


@exact
def _arrange(bins: Array, nominal: bool, penalty: float, least_leaf: float, order: Array, keys: Array) -> int:
    """List the occupied bins in ``order``, and count them. A split cuts this list in two.

    A number's bins keep their order, without the missing one. A category's are sorted by ``keys``: the step
    that each would take alone, or 0 if it is too light for a leaf.
    """
    count = 0
    for at in range(0 if nominal else 1, len(bins)):
        order[count] = at
        count += bins[at].imag > _EMPTY
    if nominal:
        for at in range(len(bins)):
            keys[at] = bins[at].real / (bins[at].imag + penalty) if bins[at].imag >= least_leaf else 0.0
        gap = count
        while gap > 1:  # Shell's sort: Numba takes seconds to compile `np.argsort`.
            gap = max(1, gap * 5 // 11)
            for at in range(gap, count):
                level, hole = order[at], at
                while hole >= gap and keys[order[hole - gap]] > keys[level]:
                    order[hole] = order[hole - gap]
                    hole -= gap
                order[hole] = level
    return count


@exact
def best_split(
    search: SplitSearch, columns: Array, histogram: Array, total: complex, sides: Array
) -> tuple[int, complex]:
    """The column, or -1 if no split gains, and the left child's slope. Sets the bits of ``sides``."""
    offsets, nominal, penalty, least_leaf, order, keys = search
    best = total.real * total.real / (total.imag + penalty) + _LEAST_GAIN
    chosen, last, missing_right, kept = -1, 0, False, total
    for column in columns:
        bins = histogram[offsets[column] : offsets[column + 1]]
        count = _arrange(bins, nominal[column], penalty, least_leaf, order, keys)
        gaps = not nominal[column] and bins[0].imag > _EMPTY
        for missing_left in range(1 + gaps):
            below = bins[0] if missing_left else 0j
            for at in range(count):
                below += bins[order[at]]
                above = total - below
                if above.imag < least_leaf:
                    break
                left_weight, right_weight = below.imag + penalty, above.imag + penalty
                gain = below.real * below.real * right_weight + above.real * above.real * left_weight
                if gain > best * left_weight * right_weight and below.imag >= least_leaf:
                    best, chosen, last, kept = gain / (left_weight * right_weight), column, at, below
                    missing_right = not missing_left if gaps else above.imag > below.imag
    if chosen < 0:
        return chosen, kept

    bins = histogram[offsets[chosen] : offsets[chosen + 1]]
    count = _arrange(bins, nominal[chosen], penalty, least_leaf, order, keys)
    if not nominal[chosen]:
        for at in range(len(bins)):
            keys[at] = at
    # An empty bin joins its nearer neighbour in the order.
    border = (keys[order[last]] + keys[order[last + 1]]) / 2 if last + 1 < count else math.inf
    for at in range(len(bins)):
        keys[at] = keys[at] > border
    for at in range(count):
        keys[order[at]] = at > last
    if not nominal[chosen]:
        keys[0] = missing_right
    for at in range(len(bins)):
        sides[at >> 3] |= (keys[at] > 0) << (at & 7)
    return chosen, kept
