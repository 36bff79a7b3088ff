"""The log wealth of a bettor, at the worst law of the label. docs/method.md has the proof."""

from dataclasses import dataclass

import numpy as np

from infobound.data.checks import Array

_NEGLIGIBLE = 1e-100


@dataclass(frozen=True)
class Bets:
    """Terms count · ln(1 + stake · ln(mix + (1 − mix) likelihood / p[label])), one an entry."""

    labels: Array
    likelihoods: Array
    counts: Array
    stakes: Array
    mixes: Array

    def __add__(self, more: "Bets") -> "Bets":
        return Bets(*map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True)))


def worst_case(
    bets: Bets,
    stratum: Array | None = None,
    start: Array | None = None,
    tolerance: float = 1e-9,
    steps: int = 200,
) -> tuple[float, Array]:
    """A number no larger than the least sum of the terms over all laws p, and the p reached.

    ``stratum[label]`` groups the labels whose probabilities sum to one; by default all do. The sum is
    convex in p, so its tangent plane lies below it. The plane's least value is what is returned, which
    makes the result safe however early the iteration stops.
    """
    size = len(stratum) if stratum is not None else int(bets.labels.max()) + 1
    law = np.zeros(size)
    dead = bets.likelihoods < _NEGLIGIBLE
    constant = float(bets.counts[dead] @ np.log1p(bets.stakes[dead] * np.log(bets.mixes[dead])))
    labels, likelihoods, counts, stakes, mixes = (a[~dead] if dead.any() else a for a in vars(bets).values())
    if len(labels) == 0:
        return constant, law

    pulls = counts * stakes
    mass = np.bincount(labels, pulls, size)
    live = np.flatnonzero(mass > 0)
    labels = (np.cumsum(mass > 0) - 1)[labels]
    group = np.zeros(len(live), np.int64) if stratum is None else stratum[live]
    p: Array = mass[live]
    if start is not None and (start[live] > 0).all():
        p = start[live]
    scaled = (1 - mixes) * likelihoods
    best = -np.inf
    for step in range(steps):
        p = p / np.bincount(group, p)[group]
        ratios = scaled / p[labels]
        mixed = mixes + ratios
        factors = 1 + stakes * np.log(mixed)
        slopes = np.bincount(labels, pulls * ratios / (mixed * factors))
        steepest = np.zeros(int(group.max()) + 1)
        np.maximum.at(steepest, group, slopes / p)
        gap = max(0.0, float(steepest.sum() - slopes.sum()))
        best = max(best, float(counts @ np.log(factors)) - gap)
        law[live] = p
        if gap < tolerance:
            break
        # At the optimum p is proportional to the slopes. Going straight there is faster but can cycle.
        p = slopes if step % 2 == 0 and step < 8 else np.sqrt(p) * np.sqrt(slopes)
    return constant + best, law


def solve_bound(target: float, rows: Array, stakes: Array, least: float = 0.0) -> float:
    """The value L with Σ rows · ln(1 + stakes · L) = target, or ``least`` if that is larger."""
    value = least
    for _ in range(100):
        # The sum is concave, so Newton's steps approach the root from below, the safe side.
        shortfall = target - float(rows @ np.log1p(stakes * value))
        slope = float(rows @ (stakes / (1 + stakes * value)))
        if slope <= 0 or shortfall < 1e-12 * slope:
            break
        value += shortfall / slope
    return value
