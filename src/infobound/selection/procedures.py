"""The Pareto front, and ways to test many hypotheses with one error budget.

Each procedure rejects a true hypothesis with probability at most δ. Hypotheses are numbered in an order
that was fixed without the test rows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from infobound.data.checks import Array

PROCEDURES = ("fixed-sequence", "multi-start", "holm", "bonferroni")
STARTS = 3


def pareto_front(costs: Sequence[float], gains: Array, names: Sequence[str]) -> list[int]:
    """Candidates that no other matches in every column of ``gains`` at the same or a lower cost.

    They come cheapest first. Of candidates that tie throughout, the first by name stays.
    """
    front: list[int] = []
    kept = np.empty_like(gains)
    for index in sorted(range(len(costs)), key=lambda i: (costs[i], tuple(-gains[i]), names[i])):
        if not (kept[: len(front)] >= gains[index]).all(axis=1).any():
            kept[len(front)] = gains[index]
            front.append(index)
    return front


def fixed_sequence(
    passes: Callable[[int, float], bool], count: int, delta: float, starts: int = 1
) -> dict[int, bool]:
    """Test onward from each of ``starts`` evenly spaced places at δ/starts, until the first failure.

    Returns the outcome of each test that was made.
    """
    places = np.unique(np.linspace(0, count, min(starts, count), endpoint=False).astype(int)).tolist()
    outcomes: dict[int, bool] = {}
    for place in places:
        for index in range(place, count):
            if index in outcomes:
                break
            outcomes[index] = passes(index, delta / len(places))
            if not outcomes[index]:
                break
    return outcomes


def bonferroni(p_values: Array, delta: float) -> Array:
    return p_values <= delta / len(p_values)


def holm(p_values: Array, delta: float) -> Array:
    order = np.argsort(p_values, kind="stable")
    rejected = np.empty(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= delta / np.arange(len(order), 0, -1))
    return rejected
