"""Read the trees of a format-1 folder, which holds them as XGBoost's JSON."""

import json
from typing import Any

import numpy as np

from infobound.data.checks import Array
from infobound.decoders.boosting.bins import TreeBins
from infobound.decoders.boosting.forest import Forest, Nodes

_LARGEST = 1e37
_SIGN = np.uint64(1 << 63)


def read_forest(model: bytes, frame: Array, levels: Array) -> Forest:
    """A forest with XGBoost's margins. ``levels`` is as in `TreeBins`.

    XGBoost saw each number less ``frame[0]`` and over ``frame[1]``, in single precision. The forest takes the
    number itself.
    """
    learner = json.loads(model)["learner"]
    trees = learner["gradient_booster"]["model"]["trees"]
    columns, lefts, conditions = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("split_indices", "left_children", "split_conditions")
    )
    numeric = (lefts >= 0) & (levels[columns] == 0)
    cuts = [np.unique(conditions[numeric & (columns == at)].astype(np.float32)) for at in range(len(levels))]
    origin, scale = np.repeat(frame, [len(each) for each in cuts], axis=1)
    edges = _least_reaching(np.concatenate(cuts), origin, scale)
    bins = TreeBins.of(levels, np.split(edges, np.cumsum([len(each) for each in cuts])[:-1]))
    counts = bins.counts
    return Forest(bins, Nodes.join([_nodes(tree, cuts, counts) for tree in trees]), _base(learner))


def _least_reaching(cuts: Array, origin: Array, scale: Array) -> Array:
    """For each cut, the least number that XGBoost sent right, or NaN if it sent none.

    The bisection runs over the doubles' bit patterns, rearranged to rise with the numbers.
    """

    def number(ranks: Array) -> Array:
        return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)

    infinity = np.full(len(cuts), np.inf).view(np.uint64)
    low, high = ~(infinity | _SIGN), (infinity | _SIGN) + np.uint64(1)
    for _ in range(64):
        middle = low + (high - low) // np.uint64(2)
        with np.errstate(over="ignore", invalid="ignore"):
            seen = np.clip((number(middle) - origin) / scale, -_LARGEST, _LARGEST).astype(np.float32)
            left = seen < cuts
        low, high = np.where(left, middle + np.uint64(1), low), np.where(left, high, middle)
    return number(high)


def _nodes(tree: dict[str, Any], cuts: list[Array], counts: Array) -> Nodes:
    value, size = np.array(tree["split_conditions"], np.float32), len(tree["left_children"])
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    right_levels = {node: tree["categories"][start : start + count] for node, start, count in spans}
    column, side_starts, depths = np.zeros((3, size), np.uint32)
    left, sides = np.arange(size, dtype=np.uint32), bytearray(int(counts[0] + 7) // 8)
    for node, child in enumerate(tree["left_children"]):
        if child < 0:
            continue
        at = tree["split_indices"][node]
        right = np.zeros(counts[at], bool)
        right[0] = not tree["default_left"][node]
        if node in right_levels:
            right[1:][right_levels[node]] = True
        else:
            right[2:] = cuts[at] >= value[node]
        column[node], left[node], side_starts[node] = at, child, len(sides)
        depths[child : child + 2] = depths[node] + 1
        sides += np.packbits(right, bitorder="little").tobytes()
    roots, bits = np.zeros(1, np.uint32), np.frombuffer(sides, np.uint8)
    return Nodes(roots, depths.max(keepdims=True), column, left, value, side_starts, bits)


def _base(learner: dict[str, Any]) -> Array:
    parameters = learner["learner_model_param"]
    outputs = max(1, int(parameters["num_class"]))
    score = np.full(outputs, json.loads(parameters["base_score"]), np.float32)
    if learner["objective"]["name"] != "binary:logistic":
        return score
    return -np.log(1 / score - 1, dtype=np.float64).astype(np.float32)
