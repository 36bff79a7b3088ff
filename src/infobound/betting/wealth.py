"""The log wealth of a bettor, at the worst law of the label. docs/method.md has the proof."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from infobound.data.checks import Array

_NEGLIGIBLE = 1e-100


@dataclass(frozen=True)
class Bets:
    """Terms count · ln(1 + stake · Z), one an entry, for the scores

    Z = offset + slope · ln(mix + (1 − mix) · likelihood / p[label]).
    """

    labels: Array
    likelihoods: Array
    counts: Array
    stakes: Array
    mixes: Array
    offsets: Array
    slopes: Array

    @classmethod
    def joined(cls, parts: Sequence["Bets"]) -> "Bets":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def weighted(self, weights: Array | None, level: float) -> "Bets":
        """A row of sampling weight w scores w·Z + (1 − w)·level."""
        if weights is None:
            return self
        return replace(self, offsets=level + weights * (self.offsets - level), slopes=weights * self.slopes)

    def total(self, law: Array) -> float:
        """The sum of the terms at one law, which is at least their least sum."""
        if self.labels.max() >= len(law) or not (chances := law[self.labels]).all():
            return math.inf
        scores = self.offsets + xlogy(self.slopes, self.mixes + (1 - self.mixes) * self.likelihoods / chances)
        return float(self.counts @ np.log1p(self.stakes * scores))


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
    dead = (bets.likelihoods < _NEGLIGIBLE) | (bets.slopes == 0)  # these terms do not depend on p
    constant, columns = 0.0, list(vars(bets).values())
    if dead.any():
        fixed = bets.offsets[dead] + xlogy(bets.slopes[dead], bets.mixes[dead])
        constant, alive = float(bets.counts[dead] @ np.log1p(bets.stakes[dead] * fixed)), ~dead
        columns = [column[alive] for column in columns]
    labels, likelihoods, counts, stakes, mixes, offsets, slopes = columns
    if len(labels) == 0:
        return constant, law
    bases, stakes = 1 + stakes * offsets, stakes * slopes
    pulls = counts * stakes
    mass = np.bincount(labels, pulls, size)
    live = (mass > 0).nonzero()[0]
    labels = labels if len(live) == size else ((mass > 0).cumsum() - 1)[labels]
    group = np.zeros(len(live), np.int64) if stratum is None else stratum[live]
    p: Array = mass[live]
    if start is not None and len(start) == size and (start[live] > 0).all():
        p = start[live]
    scaled = (1 - mixes) * likelihoods
    best, groups = -np.inf, int(group.max()) + 1
    for step in range(steps):
        p = p / np.bincount(group, p)[group]
        ratios = scaled / p[labels]
        mixed = mixes + ratios
        factors = bases + stakes * np.log(mixed)
        descents = np.bincount(labels, pulls * ratios / (mixed * factors))
        steepest = np.zeros(groups)
        np.maximum.at(steepest, group, descents / p)
        gap = max(0.0, float(steepest.sum() - descents.sum()))
        best = max(best, float(counts @ np.log(factors)) - gap)
        law[live] = p
        if gap < tolerance:
            break
        # At the optimum p is proportional to these descents. Going straight there is faster but can cycle.
        p = descents if step % 2 == 0 and step < 8 else np.sqrt(p) * np.sqrt(descents)
    return constant + best, law


def solve_bound(target: float, rows: Array, stakes: Array, least: float = 0.0) -> float:
    """The value L with Σ rows · ln(1 + stakes · L) = target, or ``least`` if that is larger."""
    value = least
    for _ in range(100):
        # The sum is concave, so Newton's steps approach the root from below, the safe side.
        gains = stakes * value
        shortfall = target - float(rows.dot(np.log1p(gains)))
        slope = float(rows.dot(stakes / (1 + gains)))
        if slope <= 0 or shortfall < 1e-12 * slope:
            break
        value += shortfall / slope
    return value


def highest_refuted(excess: Callable[[float], float], low: float, high: float, tolerance: float) -> float:
    """A level near the highest in [low, high] whose ``excess`` of evidence is at least 0, or else ``low``.

    The excess must change sign at most once. Any level above ``low`` that is returned was itself refuted.
    """
    under, over = excess(low), excess(high)
    if under < 0 or over >= 0:
        return low if under < 0 else high
    for step in range(60):
        if high - low < tolerance or under < 0.01:
            break
        # A chord finds the root of a nearly straight line quickly, and halving bounds the worst case.
        middle = low + (high - low) * (0.5 if step % 3 == 2 else under / (under - over + 0.005))
        value = excess(middle)
        low, under, high, over = (middle, value, high, over) if value >= 0 else (low, under, middle, value)
    return low
